"""Catch a period that was meant in steps, such as 12 for monthly dates, but counts in days."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

ENOUGH = 64  # distinct times from which the step is judged

_DAY, _WEEK, _YEAR = _CYCLES = 1.0, 7.0, 365.25  # in days


def may_be_steps(period: float) -> bool:
    """Whether a period looks typed and not fitted, and is not already a cycle of the calendar."""
    return period == round(period, 2) and all(abs(period / c - 1) > 0.03 for c in _CYCLES)


def check_periods(periods: Mapping[str, list[float]], days: NDArray[np.float64]) -> None:
    """Refuse periods that make a day, a week or a year in steps, or that the steps cannot show.

    Parameters
    ----------
    periods : mapping
        Those of each kernel that `may_be_steps`.
    days : ndarray
        Sorted times, which may have gaps and repeats.
    """
    gaps = _latest_gaps(days)
    if len(gaps) < 2:
        return
    unbroken = gaps.searchsorted(1.5 * gaps.item(len(gaps) // 4))  # by missing values
    step = gaps.item(unbroken // 2)
    if 27.9 < step < 31.1:
        step = _YEAR / 12
    for name, own in periods.items():
        for period in own:
            meant = _meaning(period, step, gaps)
            if meant and np.mean(abs(gaps / step - np.rint(gaps / step).clip(1)) < 0.11) > 0.75:
                raise ValueError(
                    f"{name}.period is {period:g} days, as dates count in days, but {period:g} "
                    f"steps of these dates make {meant:g}: write period={meant:g}, or give the GP "
                    f"a time_unit ('D' to keep {period:g} days)"
                )


def _latest_gaps(days: NDArray[np.float64]) -> NDArray[np.float64]:
    """Those between the latest distinct times, shortest first."""
    count = ENOUGH
    while True:
        latest = days[-count:]
        gaps: NDArray[np.float64] = latest[1:] - latest[:-1]
        gaps.sort()
        gaps = gaps[len(gaps) - np.count_nonzero(gaps) :]
        if count >= len(days) or 2 * len(gaps) > ENOUGH:
            return gaps
        count *= 8


def _meaning(period: float, step: float, gaps: NDArray[np.float64]) -> float | None:
    """The days that a period stands for, if it is a count of steps."""
    length = period * step
    for cycle in _CYCLES:
        if abs(length / cycle - 1) < 0.025:
            return cycle
    if period % 1 == 0 and 2 <= period < 1.8 * step and len(gaps) > 4:  # in days, a mere alias
        return length
    if abs(step - _DAY) < 0.05:
        for cycle in (_WEEK, _YEAR):
            if abs(period * 7 / 5 / cycle - 1) < 0.04 and _skip_weekends(gaps):
                return cycle
    return None


def _skip_weekends(gaps: NDArray[np.float64]) -> bool:
    """Whether about one gap in five is three days long or more, and few are two."""
    days = np.rint(gaps)
    return bool(np.mean(days >= 3) > max(0.1, 2 * np.mean(days == 2)))
