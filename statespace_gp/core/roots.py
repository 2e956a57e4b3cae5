"""The roots of a real polynomial, by Aberth's iteration on all of them at once."""

import math

import numpy as np

from .jit import inlined, lean_entry
from .pool import pointer
from .problem import Array

_MOST_SWEEPS = 60
_SETTLED = 1e-7  # a relative step, after which the error is about its cube
_CLOSEST = 1e-4  # that two roots may be, relative to their size


@inlined
def _square(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@inlined
def _inverse(z: complex) -> complex:
    return z.conjugate() * complex(1.0 / _square(z))


@lean_entry
def find_roots(numbers: Array, first: int, stop: int) -> None:
    """Solve s^p + c[0] s^(p-1) + ... + c[p-1] = 0, where c = numbers[first:stop] ends in about 1.

    The next 2 p numbers receive each root's real and imaginary parts, in falling order of the
    latter, which is exactly zero for a real root. They are NaN if two roots nearly coincide.
    """
    p, roots = stop - first, pointer(numbers.ctypes.data + 8 * stop, np.complex128)
    z = 1.0 + 0j
    for i in range(p):
        z = roots[i] = z * (-0.7 + 0.75j)
    change = crowding = 0.0
    for _ in range(_MOST_SWEEPS):
        change = crowding = 0.0
        for i in range(p):
            z, value, slope, repulsion = roots[i], 1.0 + 0j, 0j, 0j
            for j in range(p):
                value, slope = value * z + numbers[first + j], slope * z + value
                repulsion += _inverse(z - roots[j]) if j != i else 0j
            step = value * _inverse(slope - value * repulsion)
            roots[i] = z - step
            change += _square(step) / _square(z)
            crowding += _square(z * repulsion)
        if not change > _SETTLED**2:
            break
    for i in range(p):
        z = roots[i]
        if not (change <= _SETTLED**2 and crowding < _CLOSEST**-2):
            z = complex(math.nan)
        elif abs(z.imag) < 0.1 * _CLOSEST * abs(z.real):
            z = complex(z.real)
        place = i
        while place and roots[place - 1].imag < z.imag:
            roots[place], place = roots[place - 1], place - 1
        roots[place] = z
