"""The sizes, durations and periods that a series shows: the source of starting values."""

from __future__ import annotations

import copy
import math
from functools import cached_property
from itertools import zip_longest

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
    sizes : dict
        The root mean square of each regressor.
    spreads : ndarray
        The standard deviation of each input, if `t` has several.
    """

    def __init__(self, t: Array, y: Array, order: int, rng: np.random.Generator) -> None:
        self.rng = rng
        self.sizes: dict[str, float] = {}
        self.units: dict[str, tuple[float, float]] = {}  # see `starts.measure`
        self.spreads = np.zeros(0)
        if t.ndim > 1:
            self.spreads, t = np.where(np.ptp(t, axis=0), t.std(axis=0), 1.0), np.arange(len(t))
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

    def with_residual(self, residual: Array) -> Scales:
        """The same scales, with periods suggested first by what a model has left unexplained."""
        other = copy.copy(self)
        fresh = self._find_peaks(residual / (residual.std() or 1.0))
        other.peaks = [p for pair in zip_longest(fresh, self.peaks) for p in pair if p]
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
        rank = self.rng.geometric(0.2) - 1
        if rank < len(self.peaks) and self.rng.random() < 0.75:
            return self.peaks[rank]
        return 2 * self.duration()  # a heavily damped oscillation leaves no peak

    @cached_property
    def peaks(self) -> list[float]:
        """Periods that stand out: in turn the strongest, and the highest above their neighbours."""
        return self._find_peaks(self._residual / self.sd)

    def relatives(self, period: float) -> list[float]:
        """Periods that are easily mistaken for this one: multiples, fractions and aliases."""
        related = [period * factor for factor in (2, 3, 1 / 2, 1 / 3)]
        if rate := self._cadence:
            slowest = abs(math.remainder(1 / period, rate))
            aliases = [slowest, *(k * rate + sign * slowest for k in (1, 2) for sign in (-1, 1))]
            related += [1 / f for f in aliases if f > 0 and abs(f * period - 1) > 1e-6]
        return related

    def _find_peaks(self, values: Array) -> list[float]:
        from scipy.ndimage import maximum_filter1d, uniform_filter1d

        power, duration, padding = self._periodogram(values)
        if self._cadence:  # faster peaks only echo these, and `relatives` will offer them
            power = power[: int(0.5 * self._cadence * duration) + 2]
        local = np.flatnonzero(power == maximum_filter1d(power, 2 * padding + 1))
        local = local[local >= padding]
        background = np.exp(uniform_filter1d(np.log(power + 1e-30), 40 * padding))
        ranks = [local[np.argsort(-score[local])[:_PEAKS]] for score in (power, power / background)]
        return [duration / k for k in dict.fromkeys(np.column_stack(ranks).ravel().tolist())]

    @cached_property
    def _cadence(self) -> float:
        """The frequency at which irregular times nearly repeat, as nightly ones do, or zero."""
        count = len(self._elapsed)
        window, duration, _ = self._periodogram(np.full(count, 1 / count))
        first = int(0.25 * duration / self.step)  # slower peaks come from gaps and seasons
        strong = first + np.flatnonzero(window[first:] > 0.5 + 5 / count)
        strong = strong[strong < 1.2 * strong[0]] if len(strong) and first > 8 else []
        return float(strong[window[strong].argmax()] / duration) if len(strong) else 0.0

    def _periodogram(self, values: Array) -> tuple[Array, float, int]:
        """Give (power, duration, padding): entry k is at the frequency k / duration.

        Times are rounded to a grid, so that one FFT stands in for Lomb and Scargle's sums.
        """
        from scipy.fft import next_fast_len, rfft

        shortest = float(np.quantile(self._gaps, 0.1))
        multiples = self._gaps / shortest
        regular = np.abs(multiples - np.rint(multiples)).max() < 0.15
        cell = max(shortest if regular else shortest / 16, self.span / _MOST_CELLS)
        grid = np.bincount(np.rint(self._elapsed / cell).astype(int), values)
        padding = 8 if len(grid) < _MOST_CELLS / 4 else 2
        size = next_fast_len(padding * len(grid), real=True)
        power = np.abs(rfft(grid, size)[: size // (2 if regular else 8) + 1]) ** 2
        return power, size * cell, padding
