"""A strided matrix of floats or lanes for compiled code, indexed like a NumPy array.

It exists because NumPy arrays cannot hold lanes, and because their negative indices and clamped
slices cost more than the arithmetic on a 2 x 2 block. Nothing is checked, and it owns no memory.
A vector is a matrix with one row: `m[i, :]` and `m[:, j]` give one, and it takes a single index.
"""

import operator
from types import SimpleNamespace
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_getattr
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    intrinsic,
    lower_builtin,
    make_attribute_wrapper,
    models,
    register_model,
    type_callable,
)

from .jit import inlined, loop
from .lanes import LANES, WIDTH
from .pipeline import PassedWhole
from .pool import Pool, pointer, take

Matrix = Any  # for annotations: the type has no Python counterpart

_int = cgutils.intp_t
_ZERO, _ONE = _int(0), _int(1)
_SHAPE = types.UniTuple(types.intp, 2)
_FIELDS = "data", "rows", "cols", "row_step", "col_step"
_STACK_ENTRIES = 30


class MatrixType(types.Type):
    def __init__(self, element: types.Type) -> None:
        self.element = element
        super().__init__(f"matrix({element})")


FLOATS = MatrixType(types.float64)


@register_model(MatrixType)
class _Model(PassedWhole, models.StructModel):
    def __init__(self, manager: Any, kind: MatrixType) -> None:
        kinds = [types.CPointer(kind.element), *[types.intp] * 4]
        super().__init__(manager, kind, list(zip(_FIELDS, kinds, strict=True)))


make_attribute_wrapper(MatrixType, "rows", "rows")
make_attribute_wrapper(MatrixType, "cols", "cols")


class _View:
    """Emits the code for views of a matrix, and for access to its entries."""

    def __init__(self, context: Any, builder: Any, kind: MatrixType, value: Any = None) -> None:
        self.context, self.code, self.kind = context, builder, kind
        # Numba's struct helpers go through memory, which triples the code for LLVM to tidy.
        parts = [] if value is None else cgutils.unpack_tuple(builder, value, len(_FIELDS))
        self.fields = SimpleNamespace(**dict(zip(_FIELDS, parts, strict=False)))

    def address(self, row: Any, col: Any) -> Any:
        m, times = self.fields, self._times
        return self.code.gep(
            m.data, [self.code.add(times(row, m.row_step), times(col, m.col_step))]
        )

    def _times(self, a: Any, b: Any) -> Any:
        return b if a is _ONE else a if a is _ZERO else self.code.mul(a, b)

    def shape(self, rows: Any, cols: Any, row_step: Any, col_step: Any) -> "_View":
        m = self.fields
        m.rows, m.cols, m.row_step, m.col_step = rows, cols, row_step, col_step
        return self

    def transpose(self) -> "_View":
        m = self.fields
        return self.shape(m.cols, m.rows, m.col_step, m.row_step)

    def select(self, index_type: Any, index: Any) -> "_View":
        if isinstance(index_type, types.BaseTuple):
            kinds, indices = list(index_type), cgutils.unpack_tuple(self.code, index)
        else:
            kinds, indices = [types.intp, index_type], [_ZERO, index]
        m = self.fields
        top, rows, down = self._range(kinds[0], indices[0], m.rows)
        left, cols, across = self._range(kinds[1], indices[1], m.cols)
        m.data = self.address(top, left)
        self.shape(rows, cols, self._times(down, m.row_step), self._times(across, m.col_step))
        return self.transpose() if isinstance(kinds[1], types.Integer) else self

    def _range(self, kind: Any, index: Any, length: Any) -> tuple[Any, Any, Any]:
        code = self.code
        if isinstance(kind, types.Integer):
            return self.context.cast(code, index, kind, types.intp), _ONE, _ONE
        start, stop, step = cgutils.unpack_tuple(code, index, 3)
        is_open = code.icmp_signed("==", stop, _int(types.intp.maxval))
        span = code.sub(code.select(is_open, length, stop), start)
        if not kind.has_step:
            return start, span, _ONE
        return start, code.sdiv(code.add(span, code.sub(step, _ONE)), step), step

    def result(self) -> Any:
        return cgutils.pack_struct(self.code, [getattr(self.fields, name) for name in _FIELDS])


def _is_entry(index: Any) -> bool:
    parts = index if isinstance(index, types.BaseTuple) else [index]
    return all(isinstance(part, types.Integer) for part in parts)


@type_callable(operator.getitem)
def _type_getitem(context: Any) -> Any:
    def typer(matrix: Any, index: Any) -> Any:
        if not isinstance(matrix, MatrixType):
            return None
        return matrix.element if _is_entry(index) else matrix

    return typer


@lower_builtin(operator.getitem, MatrixType, types.Any)
def _getitem(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, index = signature.args
    part = _View(context, builder, kind, arguments[0]).select(index, arguments[1])
    return builder.load(part.fields.data, align=8) if _is_entry(index) else part.result()


@type_callable(operator.setitem)
def _type_setitem(context: Any) -> Any:
    return lambda matrix, index, value: types.none if isinstance(matrix, MatrixType) else None


@lower_builtin(operator.setitem, MatrixType, types.Any, types.Any)
def _setitem(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, index, source = signature.args
    part = _View(context, builder, kind, arguments[0]).select(index, arguments[1])

    def store(row: Any, col: Any) -> None:
        value, element = arguments[2], source
        if isinstance(source, MatrixType):
            address = _View(context, builder, source, value).address(row, col)
            value, element = builder.load(address, align=8), source.element
        value = context.cast(builder, value, element, kind.element)
        builder.store(value, part.address(row, col), align=8)

    if _is_entry(index):
        store(_ZERO, _ZERO)
    else:
        with cgutils.loop_nest(builder, [part.fields.rows, part.fields.cols], _int) as (row, col):
            store(row, col)
    return context.get_dummy_value()


@infer_getattr
class _Attributes(AttributeTemplate):
    key = MatrixType

    def resolve_T(self, matrix: MatrixType) -> MatrixType:
        return matrix

    def resolve_shape(self, matrix: MatrixType) -> Any:
        return _SHAPE


@lower_getattr(MatrixType, "shape")
def _shape(context: Any, builder: Any, kind: MatrixType, value: Any) -> Any:
    m = _View(context, builder, kind, value).fields
    return context.make_tuple(builder, _SHAPE, [m.rows, m.cols])


@lower_getattr(MatrixType, "T")
def _transpose(context: Any, builder: Any, kind: MatrixType, value: Any) -> Any:
    return _View(context, builder, kind, value).transpose().result()


@intrinsic
def view(typing: Any, array: Any) -> Any:
    """A matrix that shares the memory of a C-contiguous float array: a matrix or a vector."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = context.make_array(array)(context, builder, arguments[0])
        rows, cols = [_ONE, *cgutils.unpack_tuple(builder, source.shape)][-2:]
        matrix = _View(context, builder, FLOATS).shape(rows, cols, cols, _ONE)
        matrix.fields.data = source.data
        return matrix.result()

    return FLOATS(array), emit


@intrinsic
def reshape(typing: Any, vector: Any, rows: Any, cols: Any) -> Any:
    """The first `rows * cols` entries of a vector, as a matrix."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        matrix = _View(context, builder, vector, arguments[0])
        (_, rows, cols), step = arguments, matrix.fields.col_step
        return matrix.shape(rows, cols, builder.mul(cols, step), step).result()

    return vector(vector, types.intp, types.intp), emit


@intrinsic
def wide(typing: Any, floats: Any) -> Any:
    """The same memory with each `WIDTH` adjacent columns as the lanes of one."""
    kind = MatrixType(LANES)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        m = _View(context, builder, floats, arguments[0]).fields
        cols, row_step = (builder.sdiv(count, _int(WIDTH)) for count in (m.cols, m.row_step))
        matrix = _View(context, builder, kind).shape(m.rows, cols, row_step, _ONE)
        matrix.fields.data = builder.bitcast(m.data, context.get_value_type(LANES).as_pointer())
        return matrix.result()

    return kind(floats), emit


@intrinsic
def local(typing: Any, spare: Any, rows: Any, cols: Any) -> Any:
    """An uninitialised matrix: in registers if it is small and unrolled, or else in `spare`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _, rows, cols = arguments
        matrix = _View(context, builder, spare, arguments[0]).shape(rows, cols, cols, _ONE)
        element = context.get_value_type(spare.element)
        stack = cgutils.alloca_once(builder, element, size=_STACK_ENTRIES)
        fits = builder.icmp_signed("<=", builder.mul(rows, cols), _int(_STACK_ENTRIES))
        matrix.fields.data = builder.select(fits, stack, matrix.fields.data)
        return matrix.result()

    return spare(spare, types.intp, types.intp), emit


@intrinsic
def packed(typing: Any, matrix: Any) -> Any:
    """The same matrix, with a promise to the compiler that its columns are adjacent."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        promised = _View(context, builder, matrix, arguments[0])
        promised.fields.col_step = _ONE
        return promised.result()

    return matrix(matrix), emit


@intrinsic
def _matrix_at(typing: Any, data: Any, rows: Any, cols: Any) -> Any:
    kind = MatrixType(data.dtype)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data, rows, cols = arguments
        matrix = _View(context, builder, kind).shape(rows, cols, cols, _ONE)
        matrix.fields.data = data
        return matrix.result()

    return kind(data, types.intp, types.intp), emit


@inlined
def empty(pool: Pool, rows: int, cols: int) -> Matrix:
    """An uninitialised matrix of floats."""
    return _matrix_at(pointer(take(pool, rows * cols), np.float64), rows, cols)


@inlined
def integers(pool: Pool, count: int) -> Matrix:
    """An uninitialised vector of integers."""
    return _matrix_at(pointer(take(pool, count), np.intp), 1, count)


@loop
def zeros(pool: Pool, rows: int, cols: int) -> Matrix:
    matrix = empty(pool, 1, rows * cols)
    matrix[:] = 0.0
    return reshape(matrix, rows, cols)
