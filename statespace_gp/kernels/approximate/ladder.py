"""Approximants of one function at ever tighter tolerances, and the choice between them.

An error in the covariance matters in proportion to what it is added to. On a grid, both matrices
are nearly diagonal in the Fourier basis, so the *distortion* of the model is the largest value of

    |error's spectrum| / (function's spectrum + noise variance).

The posterior mean moves by about that many of its standard deviations, and the log-likelihood by
about that times the root of the number of points.
"""

import math
from typing import Any

import numpy as np

from ...core.problem import Array
from ...model.tracing import Number
from .cascade import Lags
from .search import Approximant, approximate
from .target import Function, Target

RUNGS = (1e-6, 1e-8, 1e-10, 1e-12, 3e-13)

_WANTED = 1e-4  # distortion
_TOLERATED = 0.02  # distortion, if no rung does better
_LONGEST = 10  # a grid has at most 2 to this power points


class Ladder:
    """A function, and a cache of what has been computed from it."""

    def __init__(self, function: Function) -> None:
        self.target = Target(function)
        self._fitted: dict[float, Approximant] = {}
        self._needs: dict[tuple[float, int, int], Array] = {}

    def fitted(self, tol: float) -> Approximant:
        if tol not in self._fitted:
            self._fitted[tol] = approximate(self.target, tol)
        return self._fitted[tol]

    def choose(self, noise: Number, variance: Number, stretch: Number, t: Array) -> Approximant:
        """The first rung that is accurate enough for sorted times `t`. Numbers may be symbols."""
        gaps, unit = np.diff(t), stretch * self.target.scale
        if self.fitted(RUNGS[0]).exact or not (gaps := gaps[gaps > 0]).size:
            return self.fitted(RUNGS[0])
        noise = noise * ((len(gaps) + 1) / len(t))  # values at one time average their noise
        # The denser quarter of the times stands for all, apart from the closest pair.
        typical = float(np.partition(gaps, len(gaps) // 4)[len(gaps) // 4])
        spacing = _octave(typical / unit)
        closest = spacing + math.floor(math.log2(gaps.min() / typical) + 0.01)
        grids = (spacing, len(gaps).bit_length()), (closest, 1)
        tried = []
        for tol in RUNGS:
            wanted, tolerated = np.max([self._need(tol, *grid) for grid in grids], axis=0).tolist()
            if noise >= wanted * variance:
                return self.fitted(tol)
            tried.append((tolerated, tol))
            if self.fitted(tol).error > tol:
                break
        tolerated, tol = min(tried)
        if noise >= tolerated * variance:
            return self.fitted(tol)
        raise ValueError(
            f"the kernel's closest state-space form has a relative error of "
            f"{self.fitted(tol).error:.1e}, which would distort the results at these times: it "
            f"needs noise of at least {math.sqrt(tolerated):.1e} times the kernel's sigma. Give "
            "the model more noise, use solver='dense', or accept an error by passing tol"
        )

    def _need(self, tol: float, spacing: int, size: int) -> Array:
        """The least noise variances for the wanted and the tolerated distortion, on a grid of
        2^size points that are 2^spacing apart."""
        if (key := (tol, spacing, size)) not in self._needs:
            count = 2 ** min(size, _LONGEST)
            lags, taper = Lags(2.0**spacing, [count] * min(size, _LONGEST)), np.ones(count)
            if count > 2:  # a heavy taper, or else the spectrum's peak would leak into its tail
                taper = np.kaiser(count, min(count / 2, 18.0))
            window = np.correlate(taper, taper, "full")[count - 1 :] / (taper @ taper)
            truth = self.target(lags.t)
            curves = window * [truth, self.fitted(tol).at(lags) - truth]
            spectrum, error = 2 * np.fft.rfft(curves, 4 * count).real - curves[:, :1]
            error = np.abs(error) + 2e-16
            need = (error / [[_WANTED], [_TOLERATED]] - np.maximum(spectrum, 0)).max(1)
            if size > _LONGEST:  # longer lags show on a coarser grid, of averages of 16 points
                coarse = 16 * self._need(tol, spacing + 4, size - 4)
                need = np.maximum(need, coarse) if spacing < -8 else need
            self._needs[key] = np.maximum(need, 0.0)
        return self._needs[key]


def _octave(ratio: Any) -> int:
    """The floor of a base-2 logarithm, by comparisons, so that a symbol records where it holds."""
    low, high = -64, 32
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if ratio < 2.0**middle else (middle, high)
    return low
