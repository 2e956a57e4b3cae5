"""Reads a series, and finds out how it was sampled."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.problem import Array
from ..inputs import Data, TimeUnit, check_positive, read_data
from ..inputs.units import DAY

_JITTER = 0.01  # of a step: how far times may lie from a grid
_CALENDAR = 0.1  # the same for dates, since months differ in length and so do some days
_MONTH = 30.436875 * DAY


@dataclass(frozen=True, eq=False)
class Sampled:
    """A series in the units that the samplers use.

    Attributes
    ----------
    step : float
        That of the grid, if the times lie on one, and otherwise their median gap.
    t : ndarray
        Steps since the first observation: whole numbers on a grid.
    y : ndarray
        The values, less `mean` and divided by `sd`.
    """

    data: Data
    step: float
    on_grid: bool
    t: Array
    y: Array
    mean: float
    sd: float

    @property
    def share(self) -> float:
        """The fraction of the grid that is observed; zero if there is none."""
        return len(self.t) / (self.t[-1] + 1) if self.on_grid else 0.0

    @property
    def months(self) -> int:
        """How many make a step, if they are counted in a fixed unit and so are uneven; or zero."""
        if not self.on_grid or (clock := self.data.axis.clock) is None:
            return 0
        months = self.step * clock.unit.nanoseconds / _MONTH
        even = np.allclose(self.data.t - self.data.t[0], self.step * self.t, 0, 1e-3 * self.step)
        return round(months) if abs(months - round(months)) < 0.03 and not even else 0

    @property
    def highest(self) -> float:
        """The Nyquist frequency, in cycles a step. Uneven times can see up to 4 times as far."""
        if self.on_grid:
            return 0.5
        gaps, rates = np.diff(self.t), np.linspace(1, 4, 121)
        gaps = gaps[gaps > 0][:: len(gaps) // 2000 + 1]
        aliased = np.cos(2 * np.pi * np.outer(rates, gaps)).mean(1) > 0.35
        return float(rates[aliased].min(initial=4.0)) / 2

    def gridded(self) -> Array:
        """The value at each step, or NaN."""
        values = np.full(int(self.t[-1]) + 1, np.nan)
        values[self.t.astype(int)] = self.y
        return values


def read_series(
    t: Any, y: Any, yerr: Any, rate: float | None, time_unit: TimeUnit | None, least: int
) -> Sampled:
    data = read_data(t, y, yerr=yerr, time_unit=time_unit)
    if rate is not None:
        rate = check_positive(rate, "sampling_rate")
        if y is not None or data.axis.dated or (np.diff(data.t) % 1).any():
            raise ValueError("sampling_rate is for values without times: give one or the other")
        data = replace(data, labels=data.labels / rate, t=data.t / rate)
    if not len(data.y):
        raise ValueError(f"y is all missing: none of its {len(data.labels):,} values is observed")
    gaps = data.t[1:] - data.t[:-1]
    if (count := np.count_nonzero(gaps) + 1) < least:
        raise ValueError(
            f"y is too short: a spectrum needs values at {least} different times, got {count}"
        )
    low, high = data.y.min(), data.y.max()
    if high - low <= 4e-16 * max(high, -low):
        raise ValueError(f"y is constant at {data.y[0]:g}, and so has no spectrum")
    with np.errstate(over="ignore", invalid="ignore"):
        values = data.y - (mean := float(data.y.sum()) / len(data.y))
        sd = math.sqrt(values @ values / len(values))
    if not 1e-140 < sd < 1e140:
        raise ValueError(f"y must have an sd between 1e-140 and 1e140, got {sd:.3g}: rescale it")
    values *= 1 / sd
    return Sampled(data, *_grid(data.t, gaps, data.axis.dated), values, mean, sd)


def _grid(t: Array, gaps: Array, dated: bool) -> tuple[float, bool, Array]:
    """The step, whether the times lie on a grid, and the steps from the first time to each."""
    least = gaps.min()
    if gaps.max() <= least * (1 + 1e-10):
        return float(t[-1] - t[0]) / len(gaps), True, np.arange(len(t), dtype=float)
    if least > 0:
        single = gaps[gaps < 1.5 * least]
        counts = np.append(0.0, np.rint(gaps / single.mean()).cumsum())
        # Daylight saving stretches a few steps of dates, and would spoil their mean.
        steps = [np.median(single)] * dated + [(t[-1] - t[0]) / counts[-1]]
        # Any times fit a fine enough grid, so it must also be fairly full.
        for step in steps if counts[-1] < 50 * len(counts) else ():
            if np.abs((t - t[0]) / step - counts).max() < (_CALENDAR if dated else _JITTER):
                return float(step), True, counts
    step = float(np.median(gaps[gaps > 0]))
    return step, False, (t - t[0]) / step
