"""The sizes, durations and periods that a series shows: the source of starting values."""

from __future__ import annotations

import copy
import math
from functools import cached_property

import numpy as np

from ..core.problem import Array

_PEAKS = 6
_MOST_CELLS = 2**21


class Scales:
    """Draws plausible values for parameters. Every draw scales with the units of `t` and `y`.

    Attributes
    ----------
    step, span : float
        The median gap between distinct times, and the whole duration.
    sd : float
        The scatter about a polynomial with `order` coefficients.
    roughness : float
        The scatter from one point to the next.
    """

    def __init__(self, t: Array, y: Array, order: int, rng: np.random.Generator) -> None:
        self.rng = rng
        gaps = np.diff(t)
        self._gaps = gaps[gaps > 0] if gaps.any() else np.ones(1)
        self.step, self.span = float(np.median(self._gaps)), float(self._gaps.sum())
        self._elapsed, self.mean = t - t[0], float(y.mean())
        basis = np.vander(self._elapsed / self.span, max(order, 1))
        self._residual = y - self.mean - basis @ np.linalg.lstsq(basis, y - self.mean, None)[0]
        self.sd = float(self._residual.std() or abs(self.mean) or 1.0)
        jumps = np.diff(self._residual, append=self._residual[-1])
        self.roughness = min(float(jumps.std()) / math.sqrt(2), self.sd) or self.sd

    def rescaled(self, factor: float) -> Scales:
        """The same scales, with amplitudes multiplied by `factor`."""
        other = copy.copy(self)
        other.sd, other.roughness = self.sd * factor, self.roughness * factor
        other.peaks = self.peaks
        return other

    def between(self, low: float, high: float) -> float:
        """Draw from the log-uniform distribution."""
        return float(low * (high / low) ** self.rng.random())

    def amplitude(self) -> float:
        return self.between(0.3 * math.sqrt(self.roughness * self.sd), 1.5 * self.sd)

    def noise(self) -> float:
        return self.roughness * self.between(0.2, 1.2)

    def level(self) -> float:
        return self.mean + 0.1 * self.sd * self.rng.standard_normal()

    def duration(self) -> float:
        return self.between(self.step, max(self.span / 2, 2 * self.step))

    def period(self) -> float:
        """Mostly a peak of the periodogram, and the stronger ones more often."""
        rank = self.rng.geometric(0.25) - 1
        return self.peaks[rank] if rank < len(self.peaks) else 2 * self.duration()

    @cached_property
    def peaks(self) -> list[float]:
        """Periods that stand out: in turn the strongest, and the highest above their neighbours."""
        from scipy.fft import next_fast_len, rfft
        from scipy.ndimage import maximum_filter1d, uniform_filter1d

        # Times are rounded to a grid, so that one FFT stands in for Lomb and Scargle's sums.
        shortest = float(np.quantile(self._gaps, 0.1))
        multiples = self._gaps / shortest
        regular = np.abs(multiples - np.rint(multiples)).max() < 0.15
        cell = max(shortest if regular else shortest / 16, self.span / _MOST_CELLS)
        grid = np.bincount(np.rint(self._elapsed / cell).astype(int), self._residual / self.sd)
        padding = 8 if len(grid) < _MOST_CELLS / 4 else 2
        size = next_fast_len(padding * len(grid), real=True)
        power = np.abs(rfft(grid, size)[: size // (2 if regular else 8) + 1]) ** 2
        local = np.flatnonzero(power == maximum_filter1d(power, 2 * padding + 1))
        local = local[local >= padding]
        background = np.exp(uniform_filter1d(np.log(power + 1e-30), 40 * padding))
        ranks = [local[np.argsort(-score[local])[:_PEAKS]] for score in (power, power / background)]
        return [size * cell / k for k in dict.fromkeys(np.column_stack(ranks).ravel().tolist())]
