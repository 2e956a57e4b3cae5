"""Records arithmetic on parameters, so that the core can replay and differentiate it.

Kernels and priors are written for floats. Handed a `Symbol`, the same code leaves a `Program`.
It may use + - * /, constant powers, np.sqrt, np.exp, np.log, abs and comparisons; a program
holds only where its comparisons come out as they did when it was recorded.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..core import tape
from ..core.problem import Array
from ..core.roots import find_roots

Number = Any  # a float or a Symbol

_FUNCTIONS: dict[int, Callable[[Any, Any], Any]] = {
    tape.ADD: operator.add,
    tape.SUBTRACT: operator.sub,
    tape.MULTIPLY: operator.mul,
    tape.DIVIDE: operator.truediv,
    tape.POWER: operator.pow,
    tape.EXP: lambda a, _: np.exp(a),
    tape.LOG: lambda a, _: np.log(a),
}

_ALLOWED = (
    "on a parameter that is being differentiated, use only + - * / **, abs, < <= > >=, np.sqrt, "
    "np.exp and np.log"
)


@contextmanager
def explained() -> Iterator[None]:
    """Where Python or NumPy finds that a symbol lacks an operation, say which ones it has."""
    try:
        yield
    except (TypeError, AttributeError) as error:
        if not re.search(r"Symbol|ufunc|'float(64)?' object has no attribute", str(error)):
            raise
        raise TypeError(f"{_ALLOWED} ({error})") from error


class Recorder:
    """Collects the operations that are done on its `inputs`."""

    def __init__(self, x: Array) -> None:
        self.registers: list[float] = []
        self.operations: list[tuple[int, int, int, int]] = []
        self.opposites: dict[int, Symbol] = {}  # by register
        self.origins: dict[int, int] = {}  # the register of which each is a constant multiple
        self.inputs = [self.symbol(value) for value in x]

    def symbol(self, number: Number) -> Symbol:
        if isinstance(number, Symbol):
            return number
        self.registers.append(np.float64(number))  # which overflows without raising
        return Symbol(self, len(self.registers) - 1)

    def apply(self, code: int, left: Number, right: Number) -> Number:
        if isinstance(left, np.ndarray) or isinstance(right, np.ndarray):
            return NotImplemented
        a, b = self.symbol(left), self.symbol(right)
        result = self.symbol(_FUNCTIONS[code](a.value, b.value) if code in _FUNCTIONS else 0.0)
        self.operations.append((code, result.index, a.index, b.index))
        if code in (tape.MULTIPLY, tape.DIVIDE) and b is not right:
            self.origins[result.index] = a.origin
        elif code == tape.DIVIDE and a is not left:
            self.origins[result.index] = ~b.origin  # stands for its reciprocal
        return result

    def is_less(self, left: Number, right: Number) -> bool:
        outcome = bool(self.symbol(left).value < self.symbol(right).value)
        self.apply(tape.IS_LESS if outcome else tape.IS_NOT_LESS, left, right)
        return outcome

    def program(self, matrix: np.ndarray, total: Number) -> tape.Program:
        """Finish a program whose results are a matrix of objects and one more number."""
        outputs, constants = [], np.zeros(matrix.shape)
        for row, column in np.argwhere(matrix != 0):
            if isinstance(entry := matrix[row, column], Symbol):
                outputs.append((entry.index, row, column))
            else:
                constants[row, column] = entry
        last = self.symbol(total).index
        return tape.Program(
            np.array(self.registers),
            np.array(self.operations, np.uint32).reshape(-1, 4),
            np.array(outputs, np.uint32).reshape(-1, 3),
            constants,
            last,
        )


class Symbol:
    """A number that remembers how it was computed.

    A symbol cancels its own negative exactly, which keeps the zeros of W = -(F + F') constant.
    Their gradients can be so large that adding and subtracting one would erase the true gradient.
    """

    __slots__ = ("index", "recorder")

    def __init__(self, recorder: Recorder, index: int) -> None:
        self.recorder, self.index = recorder, index

    @property
    def value(self) -> float:
        return self.recorder.registers[self.index]

    @property
    def origin(self) -> int:
        """Symbols with the same origin are constant multiples of one another."""
        return self.recorder.origins.get(self.index, self.index)

    def __add__(self, other: Number) -> Number:
        if other is self.recorder.opposites.get(self.index):
            return 0.0
        return self if _is(other, 0) else self.recorder.apply(tape.ADD, self, other)

    def __mul__(self, other: Number) -> Number:
        if _is(other, 0):
            return 0.0
        return self if _is(other, 1) else self.recorder.apply(tape.MULTIPLY, self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Number) -> Number:
        if other is self:
            return 0.0
        return self if _is(other, 0) else self.recorder.apply(tape.SUBTRACT, self, other)

    def __rsub__(self, other: Number) -> Number:
        return self.recorder.apply(tape.SUBTRACT, other, self)

    def __truediv__(self, other: Number) -> Number:
        return self.recorder.apply(tape.DIVIDE, self, other)

    def __rtruediv__(self, other: Number) -> Number:
        return self.recorder.apply(tape.DIVIDE, other, self)

    def __pow__(self, exponent: Number) -> Number:
        if isinstance(exponent, Symbol):
            return (exponent * self.log()).exp()
        return self * self if exponent == 2 else self.recorder.apply(tape.POWER, self, exponent)

    def __neg__(self) -> Number:
        opposites = self.recorder.opposites
        if self.index not in opposites:
            negative = 0.0 - self
            opposites[self.index], opposites[negative.index] = negative, self
            self.recorder.origins[negative.index] = self.origin
        return opposites[self.index]

    def __abs__(self) -> Number:
        return -self if self < 0.0 else self

    def __lt__(self, other: Number) -> bool:
        return self.recorder.is_less(self, other)

    def __gt__(self, other: Number) -> bool:
        return self.recorder.is_less(other, self)

    def __le__(self, other: Number) -> bool:
        return not self > other

    def __ge__(self, other: Number) -> bool:
        return not self < other

    # NumPy's functions of these names call the methods.
    def sqrt(self) -> Number:
        return self**0.5

    def exp(self) -> Number:
        return self.recorder.apply(tape.EXP, self, self)

    def log(self) -> Number:
        return self.recorder.apply(tape.LOG, self, self)

    def __float__(self) -> float:
        raise TypeError(f"{_ALLOWED}, and not float() or the math module")

    def __format__(self, specification: str) -> str:
        return format(self.value, specification)


def gradient(function: Callable[[list[Symbol]], Number], x: Array) -> Array:
    """The gradient of a scalar function, by running it once on symbols."""
    recorder = Recorder(x)
    program = recorder.program(np.empty((0, 0)), function(recorder.inputs))
    bar = np.zeros(len(program.registers))
    bar[program.total] = 1.0
    tape.rewind(program.operations, program.outputs, program.constants, program.registers, bar)
    return bar[: len(x)]


def roots(coefficients: Sequence[Number]) -> list[tuple[Number, Number]]:
    """The parts of each root, as from `core.roots`. To a gradient they are constants."""
    p, symbols = len(coefficients), [c for c in coefficients if isinstance(c, Symbol)]
    numbers = np.array([getattr(c, "value", c) for c in coefficients] + [0.0] * 2 * p)
    find_roots(numbers, 0, p)
    parts = numbers[p:].tolist()
    if symbols:
        recorder = symbols[0].recorder
        zero, *given = map(recorder.symbol, [0.0, *coefficients])
        first, *_ = [recorder.apply(tape.ADD, c, zero).index for c in given]  # adjacent copies
        parts = [recorder.symbol(part) for part in parts]
        recorder.operations.append((tape.ROOTS, first + p, first, first))
    return list(zip(parts[::2], parts[1::2], strict=True))


def in_proportion(numbers: Iterable[Number]) -> bool:
    """Whether the numbers keep their ratios, whatever the inputs are."""
    return len({x.origin if isinstance(x, Symbol) else None for x in numbers if x != 0}) <= 1


def _is(number: Number, constant: int) -> bool:
    return isinstance(number, float | int) and number == constant
