"""Counts a series' times in steps, and says which cycles its calendar suggests."""

from __future__ import annotations

from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np

from ..core.problem import Array
from ..inputs import Data, Labels, is_integer, is_real, read_unit
from ..inputs.grids import float_step
from ..inputs.units import DAY

Periods = tuple[float, ...]  # in steps, shortest first

MOST_STEPS = 1_000_000
_MOST_PERIODS = 4
_YEAR = 365.2425


class Schedule(NamedTuple):
    """Times in steps from the first observation."""

    past: Array  # of the observations
    future: Array
    given: Array  # of every row, in the caller's order
    labels: Labels  # of the future
    step: float  # in the units of numeric times, or else in days
    cycles: tuple[float, ...]  # the calendar's periods, in steps


def future_times(data: Data, horizon: Any) -> Labels:
    """Continue the data's times. A lone number is followed at steps of 1."""
    if is_integer(horizon) and horizon > MOST_STEPS:
        raise ValueError(f"horizon must be at most {MOST_STEPS:,} steps, got {horizon:,}")
    known = data.labels
    if len(known) == 1 and isinstance(known, np.ndarray):
        return data.axis.following(np.append(known - 1, known), horizon)
    if data.t[0] == data.t[-1] and not getattr(known, "freq", None) and (known == known[0]).all():
        raise ValueError(f"t needs two different times, or a freq, to set the step; got {known[0]}")
    return data.future(horizon)


def make_schedule(data: Data, labels: Labels) -> Schedule:
    """Months count alike, as do business days, and days whose clocks change."""
    times = np.append(data.axis.measure(data.labels), data.axis.measure(labels))
    size, days = len(data.labels), 1.0
    cycles: tuple[float, ...] = ()
    if data.axis.dated:
        times, days, cycles = _by_calendar(data.labels.append(labels), times)  # type: ignore[union-attr]
    step = _step(times[:size] if np.ptp(times[:size]) else times)
    times = (times - times[data.position[0]]) / step
    if np.abs(times - (whole := np.rint(times))).max() < 0.05:  # such as rounded decimal years
        times = whole
    cycles = tuple(cycle / step for cycle in cycles if cycle / step > 2 - 1e-6)
    return Schedule(times[data.position], times[size:], times[:size], labels, step * days, cycles)


def _step(times: Array) -> float:
    """The usual step, averaged over any slight unevenness."""
    step, gaps = float_step(times), np.diff(np.sort(times))
    if np.abs(gaps / step - (counts := np.rint(gaps / step))).max() < 0.1:
        return float(gaps.sum() / counts.sum())
    return step


def _by_calendar(labels: Any, elapsed: Array) -> tuple[Array, float, tuple[float, ...]]:
    """Times in the calendar's natural unit, that unit in days, and its cycles in that unit."""
    from ..inputs.calendars import skips_weekends
    from ..inputs.dates import instants, wall_time

    if labels.dtype.kind == "m":
        return elapsed, 1.0, (1.0, 7.0, _YEAR)
    wall = wall_time(instants(labels))
    days = wall.astype("M8[D]")
    order = np.argsort(elapsed, kind="stable")
    apart = np.diff(elapsed[order]) > 0
    gaps = np.diff(days[order]).astype(float)[apart]
    months = days.astype("M8[M]").astype(float)
    four_weekly = (gaps == 28).all()
    if gaps.min() >= 26 and np.diff(months[order])[apart].all() and not four_weekly:
        return months, _YEAR / 12, (12.0,)
    if gaps.min() >= 1 and np.ptp(wall - days) <= np.timedelta64(1, "h"):
        if gaps.min() == 1 and skips_weekends(days[order]):
            return np.busday_count(days.min(), days).astype(float), 1.4, (5.0, _YEAR / 1.4)
        return days.astype(float), 1.0, (7.0, _YEAR)
    if getattr(labels, "tz", None) is not None:  # habits follow the clock, which repeats an hour
        elapsed[order] = np.maximum.accumulate((wall[order] - wall[0]) / np.timedelta64(1, "D"))
    return elapsed, 1.0, (1.0, 7.0, _YEAR)


def read_periods(period: Any, schedule: Schedule, dated: bool) -> Periods:
    """Convert the `period` argument to steps, shortest first."""
    several = np.iterable(period) and not isinstance(period, str)
    found = set()
    for entry in period if several else [period]:
        if dated and isinstance(entry, str | timedelta | np.timedelta64):
            unit = read_unit(entry, "period")
            days = unit.months * _YEAR / 12 or unit.nanoseconds / DAY
            steps = days / schedule.step
        elif is_real(entry):
            steps = float(entry) / (1.0 if dated else schedule.step)
        else:
            raise TypeError(f"period must be a number or, with dates, a duration, got {entry!r}")
        steps = tidy(steps)
        if 2 <= steps < np.inf:
            found.add(steps)
        elif steps != 1 and entry != 1:
            raise ValueError(
                f"period must be finite and at least two steps, or 1 for no season, got {entry!r}"
            )
    if len(found) > _MOST_PERIODS:
        raise ValueError(f"period must list at most {_MOST_PERIODS} periods, got {len(found)}")
    return tuple(sorted(found))


def tidy(steps: float) -> float:
    """Undo the rounding in a period that is a whole number of steps."""
    whole = float(np.rint(steps))
    return whole if abs(steps - whole) < 1e-4 * steps else float(steps)
