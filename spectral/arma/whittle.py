"""Whittle's likelihood, which treats a periodogram's ordinates as independent.

Leakage biases a raw periodogram. The series is therefore whitened by an autoregression, whose gain
is then divided out again.
"""

import math

import numpy as np

from ...core.problem import Array
from ..jit import entry
from .likelihood import innovations, polynomial, predictors

_EVEN, _GEOMETRIC = 256, 120  # edges of bins


def ordinates(y: Array, u: Array) -> Array:
    """The squared cosine transform at each multiple of pi / n but zero, by way of the pilot `u`."""
    from scipy.fft import dct

    colour = np.abs(np.fft.rfft(polynomial(u), 2 * len(y))[1 : len(y)]) ** -2
    return dct(innovations(y, u), norm="ortho")[1:] ** 2 * colour


def binned(power: Array) -> Array:
    """Rows for the cosine and sine of each bin's angle, its count of ordinates, and their sum."""
    n = len(power) + 1
    ends = np.geomspace(1, n / 16, _GEOMETRIC)  # where real roots act
    edges = np.concatenate([np.linspace(1, n, _EVEN), ends, n - ends[::2]])
    edges = np.unique(np.rint(edges).astype(int))
    angles = math.pi / n * (edges[1:] + edges[:-1] - 1) / 2
    sums = np.add.reduceat(power, edges[:-1] - 1)
    return np.array([np.cos(angles), np.sin(angles), np.diff(edges), sums])


@entry
def approximate(bins: Array, u: Array, p: int) -> float:
    """The log-likelihood of an ARMA model, up to a constant, from what `binned` gives."""
    size, squares, logs = bins.shape[1], 0.0, 0.0
    gains = np.empty((2, size))
    for side, own in enumerate((u[:p], u[p:])):
        real, imaginary = np.ones(size), np.zeros(size)
        for c in predictors(own)[len(own), : len(own)]:
            for i in range(size):
                a, b = real[i], imaginary[i]
                real[i] = a * bins[0, i] - b * bins[1, i] - c
                imaginary[i] = a * bins[1, i] + b * bins[0, i]
        for i in range(size):
            gains[side, i] = real[i] ** 2 + imaginary[i] ** 2
    for i in range(size):
        squares += bins[3, i] * gains[0, i] / gains[1, i]
        logs += bins[2, i] * math.log(gains[1, i] / gains[0, i])
    return -0.5 * (logs + bins[2].sum() * math.log(squares))
