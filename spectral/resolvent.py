"""The density T W T* of a linear system at many frequencies, where T = H (s I - F)^-1.

Gaussian elimination in the model's own coordinates keeps the digits of a spectrum's far tails,
which a change to a triangular basis would lose. The matrices [s I - F', H'] of many frequencies are
solved side by side: entry (i, j) is a pair of rows, its real and imaginary parts at each frequency.
"""

import math
from typing import Any

import numpy as np

from ..core.jit import entry, inlined
from ..core.problem import Array

_ENTRIES = 4096  # of all the matrices that are worked on at once


@inlined
def _get(pair: Array, k: int) -> complex:
    return complex(pair[0, k], pair[1, k])


@inlined
def _put(pair: Array, k: int, value: complex) -> None:
    pair[0, k], pair[1, k] = value.real, value.imag


@inlined
def _size(value: complex) -> float:
    return value.real**2 + value.imag**2


@entry
def _eliminate(upper: Array, lower: Array, work: Array) -> None:
    """Clear the first entry of the `lower` row, after swapping the rows if it is the larger."""
    for k in range(work.shape[1]):
        a, b = _get(upper[0], k), _get(lower[0], k)
        work[2, k] = swap = _size(b) > _size(a)
        a, b = (b, a) if swap else (a, b)
        _put(work, k, b * a.conjugate() * (1 / (_size(a) + 1e-300)))
    for j in range(len(upper)):
        first, second = upper[j], lower[j]
        for k in range(work.shape[1]):
            a, b = _get(first, k), _get(second, k)
            a, b = (b, a) if work[2, k] else (a, b)
            _put(first, k, a)
            _put(second, k, b - _get(work, k) * a)


@entry
def _solve(system: Array, work: Array) -> None:
    """Replace the columns beyond the square by their solutions."""
    m, width = len(system), work.shape[1]
    for top in range(m):
        for row in range(top + 1, m):
            if system[row, top].any():
                _eliminate(system[top, top:], system[row, top:], work)
    for column in range(m, system.shape[1]):
        for i in range(m - 1, -1, -1):
            x, pivot = system[i, column], system[i, i]
            for j in range(i + 1, m):
                weight, known = system[i, j], system[j, column]
                for k in range(width):
                    _put(x, k, _get(x, k) - _get(weight, k) * _get(known, k))
            for k in range(width):
                _put(x, k, _get(x, k) * _get(pivot, k).conjugate() * (1 / _size(_get(pivot, k))))


@entry
def add_density(F: Array, H: Array, W: Array, step: float, freq: Array, out: Any) -> None:
    """Add T W T* to `out`, of shape (freq, d, d), up to the Nyquist frequency of any `step`."""
    m, d = len(F), len(H)
    width = min(max(_ENTRIES // (m * (m + d)), 8), 128)
    system, work = np.empty((m, m + d, 2, width)), np.empty((3, width))
    for first in range(0, len(freq), width):
        for k in range(width):
            w = math.tau * freq[min(first + k, len(freq) - 1)]
            _put(work, k, complex(math.cos(w * step), math.sin(w * step)) if step else 1j * w)
        for i in range(m):
            for j in range(m + d):
                pair, value = system[i, j], -F[j, i] if j < m else H[j - m, i]
                for k in range(width):
                    _put(pair, k, value + (_get(work, k) if i == j else 0j))
        _solve(system, work)
        for a, b in np.ndindex((d, d)):
            work[:] = 0.0
            for i, j in np.ndindex((m, m)):
                x, y, weight = system[i, m + a], system[j, m + b], W[i, j]
                for k in range(width if weight else 0):
                    _put(work, k, _get(work, k) + weight * _get(x, k) * _get(y, k).conjugate())
            for k in range(min(width, len(freq) - first)):
                if abs(freq[first + k]) * step <= 0.5 + 1e-9:
                    out[first + k, a, b] += _get(work, k)
