"""The functions that a set of poles can make, in an orthonormal basis.

A cascade of all-pass filters has a drift F and an input b with F + F' = -b b'. So its states are
uncorrelated, and h' exp(F t) h is a covariance for every h. The entries of exp(F t) b are the
orthonormal functions of Takenaka and Malmquist, which stay distinct where poles coincide.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.problem import Array

_GOLDEN = (math.sqrt(5) - 1) / 2


def cascade(poles: Any) -> tuple[Array, Array]:
    """F and b for stable poles that are real or in conjugate pairs. F is block triangular."""
    F, b, i = np.zeros((len(poles), len(poles))), np.zeros(len(poles)), 0
    for pole in sorted(poles[poles.imag >= 0], key=abs):
        if pole.imag:
            F[i, i + 1], F[i + 1, i] = abs(pole), -abs(pole)
            i += 1
        b[i] = math.sqrt(-pole.real * (4 if pole.imag else 2))
        i += 1
    return F - np.triu(np.outer(b, b), 1) - np.diag(b * b / 2), b


def response(F: Array, b: Array, frequencies: Array) -> Any:
    """(i w - F)^-1 b for each angular frequency w, as rows."""
    s, d = 1j * frequencies, len(b)
    out, passed = np.empty((len(s), d), complex), np.ones(len(s), complex)
    for i in np.flatnonzero(b)[::-1]:
        square = F[i, i - 1] ** 2 if i else 0.0
        out[:, i] = (
            passed * b[i] * (s / (s * (s - F[i, i]) + square) if square else 1 / (s - F[i, i]))
        )
        if square:
            out[:, i - 1] = out[:, i] * F[i - 1, i] / s
        passed = passed - b[i] * out[:, i]
    return out


def _expm1(matrix: Array) -> Array:
    """exp(matrix) - I, which keeps the digits of slow poles while the fast ones are resolved."""
    halvings = max(0, math.frexp(16 * np.abs(matrix).sum(0).max())[1])
    step, change = matrix / 2.0**halvings, np.zeros_like(matrix)
    for k in range(9, 0, -1):
        change = (step + step @ change) / k
    for _ in range(halvings):
        change = change @ change + 2 * change
    return change


def covariance(F: Array, h: Array, t: Array) -> Array:
    """h' exp(F t) h at any lags, one binary digit of them at a time."""
    states, left = np.tile(h, (len(t), 1)), t.copy()
    while left.any():
        step = 2.0 ** (math.frexp(left.max())[1] - 1)
        rows = left >= step
        states[rows] += states[rows] @ _expm1(F * step)
        left[rows] -= step
    return states @ h


class Lags:
    """Lags on which exp(F t) b costs two matrix products an octave.

    Each lag is a power of two times `unit`, plus an earlier lag. Octave j gets at most `counts[j]`
    of them, unevenly spaced so that no oscillation can hide between.
    """

    def __init__(self, unit: float, counts: Sequence[int]) -> None:
        self.unit, self.parents, t = unit, [], np.zeros(1)
        for j, count in enumerate(counts):
            index, width = np.arange(count), unit * 2.0**j
            wanted = (index + index * (index + j) * _GOLDEN % 1) * (width / count)
            nearest = np.searchsorted(t, wanted, "right") - 1
            self.parents.append(np.arange(len(t)) if len(t) <= count else np.unique(nearest))
            t = np.append(t, width + t[self.parents[-1]])
        self.t = t

    def propagate(self, F: Array, b: Array) -> Array:
        """exp(F t) b at each lag, as rows."""
        change = _expm1(F.T * self.unit)
        out, filled = np.empty((len(self.t), len(b))), 1
        out[0] = b
        for parents in self.parents:
            earlier = out.take(parents, 0)
            np.add(earlier, earlier @ change, out=out[filled : filled + len(parents)])
            change, filled = change @ change + 2 * change, filled + len(parents)
        return out
