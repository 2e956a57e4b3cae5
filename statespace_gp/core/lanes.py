"""A number type for compiled code that holds `WIDTH` floats and does arithmetic on all at once.

Floats mix freely with it, so one routine compiles both for plain floats and for vector registers.
"""

import math
import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
)

WIDTH = 8

_FLOAT = ir.DoubleType()
_VECTOR = ir.VectorType(_FLOAT, WIDTH)


class LanesType(types.Type):
    def unify(self, context: Any, other: types.Type) -> types.Type | None:
        return self if isinstance(other, types.Float) else None

    def can_convert_from(self, context: Any, other: types.Type) -> Conversion | None:
        return Conversion.safe if isinstance(other, types.Float) else None


LANES = LanesType("lanes")


@register_model(LanesType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: types.Type) -> None:
        super().__init__(manager, numba_type, _VECTOR)


@lower_cast(types.Float, LanesType)
def _broadcast(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, WIDTH)(None))


def _define(emit: Any, *functions: Any) -> None:
    def typer(left: Any, right: Any) -> Any:
        return LANES(LANES, LANES) if LANES in (left, right) else None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(builder, *arguments)

    for function in functions:
        type_callable(function)(lambda context: typer)
        lower_builtin(function, LanesType, LanesType)(lower)


_FUSE = ["contract"]
_define(lambda code, a, b: code.fadd(a, b, flags=_FUSE), operator.add, operator.iadd)
_define(lambda code, a, b: code.fsub(a, b, flags=_FUSE), operator.sub, operator.isub)
_define(lambda code, a, b: code.fmul(a, b, flags=_FUSE), operator.mul, operator.imul)
_define(lambda code, a, b: code.fdiv(a, b), operator.truediv)
_define(lambda code, a, b: code.select(code.fcmp_ordered(">", a, b), a, b), max)


@type_callable(math.sqrt)
def _type_sqrt(context: Any) -> Any:
    return lambda number: LANES if number == LANES else None


@lower_builtin(math.sqrt, LanesType)
def _sqrt(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _call(builder, "sqrt", _VECTOR, arguments)


def _call(code: Any, name: str, result: Any, arguments: Any, *flags: str) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(code.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return code.call(function, arguments, fastmath=flags)


@intrinsic
def lane(typing: Any, number: Any, index: Any) -> Any:
    """One of a number's lanes; a float is its own only lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments) if number == LANES else arguments[0]

    return types.float64(number, types.intp), emit


@intrinsic
def lane_count(typing: Any, number: Any) -> Any:
    """`WIDTH`, or 1 for a float."""
    count = WIDTH if number == LANES else 1
    return types.intp(number), lambda *_: cgutils.intp_t(count)


@intrinsic
def if_known(typing: Any, number: Any, value: Any, otherwise: Any) -> Any:
    """`value` in the lanes where `number` is not NaN, and `otherwise` in the rest."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        number, *choices = arguments
        return builder.select(builder.fcmp_ordered("==", number, number), *choices)

    return LANES(LANES, LANES, LANES), emit


@intrinsic
def if_above(typing: Any, number: Any, limit: Any, value: Any, otherwise: Any) -> Any:
    """`value` in the lanes where `number` is above `limit`, and `otherwise` in the rest."""
    kind = LANES if LANES in (number, limit, value, otherwise) else types.float64

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments[:2]), *arguments[2:])

    return kind(kind, kind, kind, kind), emit


@intrinsic
def any_above(typing: Any, number: Any, limit: Any) -> Any:
    """Whether a number is above a float in any lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        above = builder.fcmp_ordered(">", *arguments)
        if number == LANES:
            return cgutils.is_true(builder, builder.bitcast(above, ir.IntType(WIDTH)))
        return above

    return types.boolean(number, number), emit


@intrinsic
def largest(typing: Any, number: Any) -> Any:
    """The largest of a number's lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if number != LANES:
            return arguments[0]
        return _call(builder, "vector.reduce.fmax", _FLOAT, arguments, "nnan")

    return types.float64(number), emit


@intrinsic
def lane_sum(typing: Any, number: Any) -> Any:
    """The sum of a number's lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "vector.reduce.fadd", _FLOAT, [_FLOAT(0.0), *arguments], "reassoc")

    return types.float64(LANES), emit
