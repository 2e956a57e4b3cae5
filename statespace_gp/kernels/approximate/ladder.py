"""Approximants of one function at ever tighter tolerances, and the choice between them.

An error E in a covariance matrix K matters in proportion to what it is added to. The *distortion*
is the least d for which -d (K + noise) <= E <= d (K + noise), found on grids like the data's times.
The posterior mean moves by about that many of its standard deviations, and the log-likelihood by
about that times the root of the number of points.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...core.problem import Array
from ...model.tracing import Number
from .approximant import Approximant
from .cascade import Lags
from .search import approximate
from .target import Function, Target

RUNGS = (1e-6, 1e-7, 1e-8, 1e-9, 1e-10, 1e-11, 1e-12, 1e-13)

_WANTED = 5e-4  # distortion
_TOLERATED = 0.02  # distortion, if no rung does better
_LONGEST = 7  # a grid has at most 2 to this power points


class Ladder:
    """A function, and a cache of what has been computed from it."""

    def __init__(self, function: Function) -> None:
        self.target = Target(function)
        self._fitted: dict[float, Approximant] = {}
        self._needs: dict[tuple[float, int, int], tuple[float, float]] = {}

    def fitted(self, tol: float) -> Approximant:
        if tol not in self._fitted:
            self._fitted[tol] = approximate(self.target, tol)
        return self._fitted[tol]

    def forms(self) -> Iterator[Approximant]:
        """The rungs that have more states, and much less error, than the last one given."""
        last = Approximant([], math.inf)
        for tol in RUNGS:
            found = self.fitted(tol)
            if found.states > last.states and found.error < last.error / 5:
                yield (last := found)
            if found.exact or found.error > tol:
                return

    def choose(
        self, noise: Number, variance: Number, stretch: Number, t: Array, strict: bool
    ) -> Approximant:
        """The first rung that is accurate enough for sorted times `t`. Numbers may be symbols."""
        rising = t[1:] > t[:-1]
        distinct = t if rising.all() else t[np.append(True, rising)]
        if self.fitted(RUNGS[0]).exact or len(distinct) < 2:
            return self.fitted(RUNGS[0])
        noise = noise * (len(distinct) / len(t))  # values at one time average their noise
        grids = _grids(distinct, stretch * self.target.scale)
        tried = []
        for tol in RUNGS:
            wanted, tolerated = map(max, zip(*[self._need(tol, *g) for g in grids], strict=True))
            if noise >= wanted * variance:
                return self.fitted(tol)
            tried.append((tolerated, tol))
            if self.fitted(tol).error > tol:
                break
        reserves = self._reserves(len(distinct))
        for least, build in reserves:
            if noise >= least * variance:
                return build()
        if not strict and reserves and noise > 0:  # they are too slow for every noiseless draw
            return reserves[-1][1]()
        tolerated, tol = min(tried)
        if not strict or noise >= tolerated * variance:
            return self.fitted(tol)
        least = min([tolerated, *(need for need, _ in reserves)]) * len(t) / len(distinct)
        raise ValueError(
            "the kernel's closest state-space form would distort the results at these times: it "
            f"needs noise of at least {math.sqrt(least):.1e} times the kernel's sigma. Give the "
            "model more noise, use solver='dense', or accept an error by passing tol"
        )

    def _reserves(self, count: int) -> list[tuple[float, Callable[[], Approximant]]]:
        """Forms beyond the last rung, each after the noise variance it needs at `count` times."""
        return []

    def _need(self, tol: float, spacing: int, size: int) -> tuple[float, float]:
        """The least noise variances for the wanted and the tolerated distortion, on a grid of
        2^size points that are 2^spacing apart."""
        if size > _LONGEST:  # a coarser grid of averages shows the longer lags, if they matter
            merged = min(size - _LONGEST, max(-spacing - 2, 0))
            wanted, tolerated = self._need(tol, spacing + merged, _LONGEST)
            return 2.0**merged * wanted, 2.0**merged * tolerated
        if (key := (tol, spacing, size)) not in self._needs:
            index, found = np.arange(2**size), self.fitted(tol)
            lags = Lags(2.0**spacing * self.target.scale, [2**size] * size)
            apart = np.abs(index[:, None] - index)
            exact = self.target.correlation(lags.t)[apart]
            error = found.at(lags)[apart] - exact
            # Time grows as the cube of the states, so a large model is less eager to grow.
            wanted = min(_WANTED * max(1, found.states / 12) ** 2, _TOLERATED)
            shares = np.outer([wanted, _TOLERATED], [1, -1])[..., None, None]
            needs = np.linalg.eigvalsh(error / shares - exact).max((1, 2), initial=0)
            self._needs[key] = needs.item(0), needs.item(1)
        return self._needs[key]


def _grids(t: Array, unit: Number) -> list[tuple[int, int]]:
    """Base-2 logarithms (spacing, size) of grids like the densest runs of 2, 4, 8, ... times."""
    mean = float(t[-1] - t[0]) / (len(t) - 1)
    spacing, largest, grids = _octave(mean / unit), len(t).bit_length() - 1, []
    for size in range(1, largest + 1):
        gaps = 2**size - 1
        densest = (t[gaps:] - t[:-gaps]).min() / gaps
        grids.append((spacing + round(math.log2(densest / mean)), size))
    # Rounding down has shortened those, so add one that covers the whole span.
    return [*grids, (spacing + 1, largest + 1)]


def _octave(ratio: Any) -> int:
    """The floor of a base-2 logarithm, by comparisons, so that a symbol records where it holds."""
    low, high = -64, 32
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if ratio < 2.0**middle else (middle, high)
    return low
