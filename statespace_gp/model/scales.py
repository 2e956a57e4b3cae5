"""The sizes, durations and periods that a series shows: the source of starting values."""

from __future__ import annotations

import copy
import math
from functools import cached_property
from itertools import zip_longest

import numpy as np

from ..core.problem import Array
from .periods import Periods


class Scales:
    """Draws plausible values for parameters. Every draw scales with the units of `t` and `y`.

    Attributes
    ----------
    span : float
        The whole duration.
    sd : float
        The scatter about a polynomial with `order` coefficients.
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
            self.spreads = np.where(np.ptp(t, axis=0), t.std(axis=0), 1.0)
            t = np.arange(0.0, len(t))
        self._elapsed, self.mean = t - t[0], float(y.mean())
        self.span, self._residual = float(self._elapsed[-1]) or 1.0, y - self.mean
        if order > 1:
            basis = np.vander(self._elapsed / self.span, order)
            self._residual -= basis @ np.linalg.lstsq(basis, self._residual, None)[0]
        self.sd = float(self._residual.std() or abs(self.mean) or 1.0)
        self._t = t
        self._fresh: list[float] = []

    @cached_property
    def _gaps(self) -> Array:
        gaps = np.diff(self._t)
        return gaps[gaps > 0] if gaps.any() else np.ones(1)

    @cached_property
    def step(self) -> float:
        """The median gap between distinct times."""
        return float(np.median(self._gaps))

    @cached_property
    def roughness(self) -> float:
        """The scatter from one point to the next."""
        jumps = np.diff(self._residual, append=self._residual[-1])
        return min(float(jumps.std()) / math.sqrt(2), self.sd) or self.sd

    @cached_property
    def periods(self) -> Periods:
        return Periods(self._elapsed, self._gaps, self._residual)

    def rescaled(self, factor: float) -> Scales:
        """The same scales, with amplitudes multiplied by `factor`."""
        other = copy.copy(self)
        other.sd, other.roughness = self.sd * factor, self.roughness * factor
        other.step, other.periods = self.step, self.periods  # so that copies share the work
        return other

    def with_residual(self, residual: Array) -> Scales:
        """The same scales, with periods suggested first by what a model has left unexplained."""
        other = self.rescaled(1.0)
        other._fresh = self.periods.find(residual)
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

    @property
    def peaks(self) -> list[float]:
        """The periods that stand out, most promising first."""
        pairs = zip_longest(self._fresh, self.periods.peaks)
        return [period for pair in pairs for period in pair if period]
