"""Evaluates and differentiates a recorded list of scalar operations.

This is how a model's parameters become its matrices without compiling anything new.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .jit import lean_entry
from .problem import Array
from .roots import find_roots

ADD, SUBTRACT, MULTIPLY, DIVIDE, POWER, EXP, LOG, IS_LESS, IS_NOT_LESS, ROOTS = range(10)


class Program(NamedTuple):
    registers: Array  # the inputs come first; constants are in place
    operations: NDArray[np.uint32]  # rows of (code, result, left, right)
    outputs: NDArray[np.uint32]  # rows of (register, row, column)
    constants: Array  # the output matrix, but for those entries
    total: int  # the register of a number that is wanted beside the matrix


@lean_entry
def play(
    operations: NDArray[np.uint32], outputs: NDArray[np.uint32], x: Array, r: Array, matrix: Array
) -> bool:
    """Fill the registers `r` and the matrix, unless a comparison differs from the recording."""
    for i in range(x.size):
        r[i] = x[i]
    for i in range(operations.shape[0]):
        code, a, b = operations[i, 0], r[operations[i, 2]], r[operations[i, 3]]
        if code == ADD:
            a += b
        elif code == SUBTRACT:
            a -= b
        elif code == MULTIPLY:
            a *= b
        elif code == DIVIDE:
            a /= b
        elif code == POWER:
            a **= b
        elif code == EXP:
            a = math.exp(a)
        elif code == LOG:
            a = math.log(a)
        elif code == ROOTS:  # of the registers from the left one up to the result; no gradient
            find_roots(r, np.intp(operations[i, 2]), np.intp(operations[i, 1]))
            continue
        elif (a < b) != (code == IS_LESS):
            return False
        r[operations[i, 1]] = a
    for i in range(outputs.shape[0]):
        matrix[outputs[i, 1], outputs[i, 2]] = r[outputs[i, 0]]
    return True


@lean_entry
def rewind(
    operations: NDArray[np.uint32], outputs: NDArray[np.uint32], slope: Array, r: Array, bar: Array
) -> None:
    """Add to `bar` the gradient for each register, given `slope`, that for the matrix."""
    for i in range(outputs.shape[0]):
        bar[outputs[i, 0]] += slope[outputs[i, 1], outputs[i, 2]]
    for i in range(operations.shape[0] - 1, -1, -1):
        code, result = operations[i, 0], operations[i, 1]
        left, right, change = operations[i, 2], operations[i, 3], bar[result]
        if change == 0.0:
            continue
        if code in (ADD, SUBTRACT):
            bar[left] += change
            bar[right] += change if code == ADD else -change
        elif code == MULTIPLY:
            bar[left] += change * r[right]
            bar[right] += change * r[left]
        elif code == DIVIDE:
            bar[left] += change / r[right]
            bar[right] -= change * r[result] / r[right]
        elif code == POWER:  # the exponent is a constant
            bar[left] += change * r[right] * r[left] ** (r[right] - 1.0)
        elif code == EXP:
            bar[left] += change * r[result]
        elif code == LOG:
            bar[left] += change / r[left]
