"""Goes from a vector of parameters to the log-likelihood and its gradient, in one compiled call.

Python takes longer to hand over a model's twenty arrays than the filter takes on a hundred
points. So they are handed over once, and each evaluation finds them at an address.
"""

import math
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numba import typeof, types
from numba.core import cgutils
from numba.extending import intrinsic

from .jit import lean_entry, loop
from .matrix import view
from .pool import make_pool, release, take
from .problem import UNUSED, Array, Model, Series
from .run import LANES, run
from .tape import Program, play, rewind


class Job(NamedTuple):
    program: Program
    model: Model
    series: Series
    constant: float  # of the deviance
    unused: Array
    run: int  # the address of its machine code, which would be compiled again if called by name


def _job_type() -> Any:
    vector, table, indices = np.empty(0), np.empty((0, 0), np.uint32), np.empty(0, np.uint32)
    series = Series(vector, np.empty(0, np.uint8), 0.0, UNUSED, 0, vector, indices, UNUSED, UNUSED)
    model = Model(indices, vector, indices, UNUSED, UNUSED)
    return typeof(Job(Program(vector, table, table, UNUSED, 0), model, series, 0.0, UNUSED, 0))


_JOB = _job_type()
_JOB_WORDS = 256  # ample: an array takes nine at most
_RUN = types.Tuple([types.float64, types.intp, types.intp])(
    _JOB[1], _JOB[2], types.intp, *[_JOB[4]] * 4
)


@intrinsic
def _job_at(typing: Any, address: Any) -> Any:
    kind = types.CPointer(_JOB)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(kind))

    return kind(types.intp), emit


@intrinsic
def _run_at(typing: Any, address: Any, arguments: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, result = context.call_conv, _RUN.return_type
        kind = convention.get_function_type(result, _RUN.args).as_pointer()
        unpacked = [builder.extract_value(values[1], i) for i in range(len(_RUN.args))]
        function = builder.inttoptr(values[0], kind)
        status, found = convention.call_function(builder, function, result, _RUN.args, unpacked)
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)
        return found

    return _RUN.return_type(types.intp, types.Tuple(_RUN.args)), emit


@lean_entry
def _store(address: int, job: Job) -> None:
    _job_at(address)[0] = job


@intrinsic
def _moved(typing: Any, array: Any, address: Any) -> Any:
    """A copy of a contiguous array, at an address."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        copy = context.make_array(array)(context, builder, arguments[0])
        source, copy.data = copy.data, builder.inttoptr(arguments[1], copy.data.type)
        cgutils.raw_memcpy(builder, copy.data, source, copy.nitems, copy.itemsize)
        return copy._getvalue()

    return array(array, types.intp), emit


@loop
def _evaluate(job: Job, x: Array, gradient: Array) -> float:
    (inputs, operations, outputs, constants, total), pool = job.program, make_pool()
    registers, value = _moved(inputs, take(pool, inputs.size)), math.nan
    values = _moved(constants, take(pool, constants.size))
    if play(operations, outputs, x, registers, values):
        edges, spacing, support, start, _ = job.model
        model, unused = Model(edges, spacing, support, start, values), job.unused
        slope = _moved(values, take(pool, values.size)) if gradient.size else unused
        deviance = _run_at(job.run, (model, job.series, LANES, slope, unused, unused, unused))[0]
        value = check = registers[total] - 0.5 * (deviance + job.constant)
        if gradient.size:
            bar = _moved(inputs, take(pool, inputs.size))
            view(bar)[:] = 0.0
            bar[total] = 1.0
            rewind(operations, outputs, slope, registers, bar)
            for i in range(gradient.size):
                gradient[i] = bar[i]
                check += bar[i]
        if not math.isfinite(check):
            value, view(gradient)[:] = -math.inf, 0.0
    release(pool)
    return value


@lean_entry
def _evaluate_one(address: int, x: Array, gradient: Array) -> float:
    return _evaluate(_job_at(address)[0], x, gradient)  # type: ignore[no-any-return]


@lean_entry
def _evaluate_rows(address: int, x: Array, values: Array, gradients: Array) -> None:
    for i in range(values.size):
        if math.isnan(values[i]):
            values[i] = _evaluate(_job_at(address)[0], x[i], gradients[i])


@cache
def _compiled() -> tuple[int, Any, Any]:
    """The address of `run`; and two entries, to be called without a check of their arguments."""
    run.compile(_RUN.args)
    compiled, vector = run.overloads[_RUN.args], _JOB[0][0]
    return (
        compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name),
        _store.compile((types.intp, _JOB)),
        _evaluate_one.compile((types.intp, vector, vector)),
    )


class Frozen:
    """A program that gives a model's values, and a series, ready to be evaluated by any thread.

    A value is the program's total plus the log-likelihood. It is minus infinity, with a zero
    gradient, if there is no valid model; and NaN if the program does not hold for the vector.

    Attributes
    ----------
    one : callable
        Takes a vector, and a gradient to fill or an empty one; returns the value.
    """

    def __init__(self, program: Program, model: Model, series: Series, constant: float) -> None:
        code, store, evaluate = _compiled()
        self._job = Job(program, _plain(model), _plain(series), constant, UNUSED, code)
        self._words = np.empty(_JOB_WORDS)
        self._address = self._words.ctypes.data
        store(self._address, self._job)
        self.one = partial(evaluate, self._address)

    def rows(self, x: Array, values: Array, gradients: Array) -> None:
        """Evaluate the rows of x whose values are NaN. The gradients may have no columns."""
        _evaluate_rows(self._address, x, values, gradients)


def _plain(fields: Any) -> Any:
    """The same named tuple, with contiguous and writable arrays."""
    return fields._make(
        np.require(field, requirements=["C", "W", "E"]) if isinstance(field, np.ndarray) else field
        for field in fields
    )
