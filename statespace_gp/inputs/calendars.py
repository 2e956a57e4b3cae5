"""Continue dates into the future, finding their calendar from the dates themselves.

Steps of a day or more follow the local calendar, and keep the time of day across changes of
daylight saving. So do opening hours. Other steps shorter than a day are elapsed time.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .dates import (
    TICK,
    clock_for,
    day_in_month,
    day_numbers,
    instants,
    localize,
    shared_day,
    wall_time,
    with_ticks,
)
from .grids import MAX_HORIZON, distinct, integer_step
from .units import DAY, Unit

_END = 2_932_897 * DAY  # of the year 9999, in nanoseconds
_WORKING_WEEK = np.arange(7) < 5
_FILLED = 0.8  # the share of a timetable's slots that must hold a time; holidays empty the rest
_RECENT = 20_000  # times enough to show a timetable

# The usual offsets, which pandas would apply one date at a time.
_DAYS = {pd.offsets.Day: 1, pd.offsets.Week: 7}
_MONTHS = {
    getattr(pd.offsets, length + end): (months, day)
    for length, months in (("Month", 1), ("Quarter", 3), ("Year", 12))
    for end, day in (("Begin", 1), ("End", 31))
}


def future_dates(past: Any, count: int) -> pd.Index[Any]:
    """Give the next `count` dates, periods or timedeltas after the latest of `past`."""
    future: pd.Index[Any]
    try:
        if isinstance(past, pd.PeriodIndex):
            future = _by_period(past, count)
        elif past.freq is not None:
            future = _by_frequency(past, count)
        elif isinstance(past, pd.DatetimeIndex):
            future = _by_calendar(past, count)
        else:
            future = _by_elapsed_time(past, count)
    except (OverflowError, pd.errors.OutOfBoundsDatetime, pd.errors.OutOfBoundsTimedelta) as error:
        raise ValueError(
            f"horizon of {count:,} steps goes beyond the last time that {past.dtype} can hold"
        ) from error
    future.name = past.name
    return future


def future_within(past: Any, duration: Unit) -> pd.Index[Any]:
    """Give the steps that fall within `duration` after the latest of `past`."""

    def comparable(labels: Any) -> Any:
        index = instants(labels)
        by_calendar = duration.nanoseconds % DAY == 0 and isinstance(index, pd.DatetimeIndex)
        return index.tz_localize(None) if by_calendar else index

    future = future_dates(past, 1)
    clock = clock_for(comparable(past[[past.argmax()]]), duration)
    while (reached := clock.measure(comparable(future)))[-1] < 1:
        count = int(1.05 * len(future) / max(reached[-1], 1e-12)) + 1
        if count > MAX_HORIZON:
            raise ValueError(f"horizon must be at most {MAX_HORIZON:,} steps, got about {count:,}")
        future = future_dates(past, count)
    if reached[0] > 1:
        raise ValueError(f"horizon is shorter than one step: the next time is {future[0]}")
    return future[reached <= 1]


def _by_period(past: Any, count: int) -> Any:
    ordinals = past.asi8
    step = int(np.gcd.reduce(ordinals - ordinals[0])) or past.freq.n
    if (past.max() + count * step // past.freq.n).year > 9999:
        raise OverflowError
    future = ordinals.max() + step * np.arange(1, count + 1)
    if past.freqstr == "D":
        days = np.unique(ordinals).view("M8[D]")
        if not (week := _open_days(days)).all():
            future = np.busday_offset(days[-1], np.arange(1, count + 1), weekmask=week).view("i8")
    return pd.PeriodIndex.from_ordinals(future, freq=past.freq)


def _by_frequency(past: Any, count: int) -> Any:
    """Follow the index's own frequency."""
    if past.freq.n < 0:
        past = past[::-1]
    offset, kind = past.freq, type(past.freq)
    if kind is pd.offsets.Day and getattr(past, "tz", None) is not None and len(past) > 1:
        return _by_calendar(past, count)  # in pandas 2, these may be the days of another zone
    if isinstance(offset, pd.offsets.Tick) or isinstance(past, pd.TimedeltaIndex):
        return _by_elapsed_time(past, count, offset.nanos // TICK[past.unit])
    last, ahead = wall_time(past)[-1], offset.n * np.arange(1, count + 1)
    day = last.astype("M8[D]")
    if kind in _DAYS:
        days = day + (_DAYS[kind] * ahead).view("m8[D]")
    elif kind in _MONTHS:
        months, number = _MONTHS[kind]
        days = day_in_month(day.astype("M8[M]") + (months * ahead).view("m8[M]"), number)
    elif kind is pd.offsets.BusinessDay and not offset.offset:
        days = np.busday_offset(day, ahead, "backward")
    else:
        return localize(_by_offset(pd.Timestamp(last), offset, count), past.tz).as_unit(past.unit)
    return _on_days(past, days, last - day)


def _by_calendar(past: Any, count: int) -> Any:
    """Find the rule that dates keep to."""
    day = DAY // TICK[past.unit]
    if past.tz is None:
        ticks = distinct(past.asi8)
        gaps = ticks[1:] - ticks[:-1]
        if 0 < (step := gaps.item(gaps.argmin())) == gaps.item(gaps.argmax()) < 28 * day:
            return _by_elapsed_time(past, count, step)  # as every rule would agree
    else:
        ticks = wall_time(past).view(np.int64)[np.unique(past.asi8, return_index=True)[1]]
    numbers, time_of_day = np.divmod(ticks, day)
    wall, days = ticks.view(f"M8[{past.unit}]"), numbers.view("M8[D]")
    alike = np.count_nonzero(time_of_day == time_of_day[-1])
    span = numbers.item(-1) - numbers.item(0)
    sparse = 1 < len(days) <= 2 * (span // 28 + 2)  # no more than two a month
    future = _by_month(days, count) if sparse else None
    if future is None and alike == len(days) and span:
        future = _by_day(days, count)
    if future is not None:
        return _on_days(past, future, wall[-1] - days[-1])
    if alike > 1 and (hours := _opening_hours(wall[-_RECENT:])) is not None:
        clock, week = hours
        future = np.busday_offset(days[-1], np.arange(count // len(clock) + 3), weekmask=week)
        times = _on_days(past, future, clock)
        return times[times > past.max()].unique()[:count]
    return _by_elapsed_time(past, count)


def _on_days(past: Any, days: NDArray[Any], clock: Any) -> Any:
    """Dates like those of `past`, at one or more local times on each of some days."""
    numbers, day = days.view(np.int64), DAY // TICK[past.unit]
    _require_room((numbers.item(-1) + 1) * day - 1, past.unit)
    wall = (numbers[:, None] * day + clock.view(np.int64)).ravel()
    return localize(wall.view(f"M8[{past.unit}]"), past.tz) if past.tz else with_ticks(past, wall)


def _require_room(tick: int, unit: str) -> None:
    """Raise an OverflowError beyond the year 9999, or what the resolution can hold."""
    if tick >= min(_END // TICK[unit], 2**63):
        raise OverflowError


def _opening_hours(wall: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.bool_]] | None:
    """The times of day and days of the week of a timetable that has regular breaks."""
    gaps = wall[1:] - wall[:-1]
    if not np.count_nonzero(gaps != gaps[:1]):
        return None
    days = np.unique(wall.astype("M8[D]"))
    clock, seen = np.unique(wall - wall.astype("M8[D]"), return_counts=True)
    if len(days) < 3 or len(clock) < 2 or seen.min() < max(2, len(days) / 2):
        return None
    week = _open_days(days)
    first, last = np.searchsorted(clock, wall[[0, -1]] - days[[0, -1]])
    slots = np.busday_count(days[0], days[-1], weekmask=week) * len(clock) + last - first + 1
    unbroken = (
        week.all() and not np.diff(np.append(clock, clock[0] + np.timedelta64(1, "D")), 2).any()
    )
    return None if unbroken or len(wall) < _FILLED * slots else (clock, week)


def _open_days(days: NDArray[Any]) -> NDArray[np.bool_]:
    """The days of the week, from Monday, that distinct sorted days keep to."""
    seen = np.bincount((days.view(np.int64) + 3) % 7, minlength=7)
    week = seen > 0
    if np.count_nonzero(week) == 7:
        return week
    if seen[week].min() >= 3 and len(days) > _FILLED * np.busday_count(days[0], days[-1], week):
        return week
    daily = skips_weekends(days) and integer_step(days.view(np.int64)) == 1
    return _WORKING_WEEK if daily else np.ones(7, bool)


def skips_weekends(days: NDArray[Any]) -> bool:
    """Whether sorted days span a weekend, and none falls on one."""
    spanned = np.busday_count(days[0], days[-1]) < (days[-1] - days[0]).astype(np.int64)
    return bool(spanned and np.is_busday(days).all())


def _by_elapsed_time(past: Any, count: int, step: int | None = None) -> Any:
    ticks, unit = past.asi8, past.unit
    step, last = step or integer_step(ticks), ticks.item(ticks.argmax())
    _require_room(last + count * step, unit)
    return with_ticks(past, last + step * np.arange(1, count + 1))


def _by_offset(last: pd.Timestamp, offset: Any, count: int) -> NDArray[np.datetime64]:
    try:
        beyond = (last + count * offset).year > 9999
    except (ValueError, NotImplementedError) as error:
        raise OverflowError from error
    if beyond:
        raise OverflowError
    return np.asarray(pd.date_range(last + offset, periods=count, freq=offset))


def _by_month(days: NDArray[Any], count: int) -> NDArray[Any] | None:
    """Continue dates that have one place in the month. Quarters and years are such dates."""
    months = days.astype("M8[M]")
    if (months[1:] == months[:-1]).any():
        return _by_half_month(days, count)
    future = months[-1] + integer_step(months.view(np.int64)) * np.arange(1, count + 1)
    if day := shared_day(days):
        return day_in_month(future, day)
    if np.ptp(np.diff(days)) == np.timedelta64(0, "D"):  # every four weeks, say
        return None
    for day, roll in ((1, "forward"), (31, "backward")):  # first and last business days
        if (_business_day(months, day, roll) == days).all():
            return _business_day(future, day, roll)
    numbers, week = day_numbers(days), np.arange(7) == (days[0].astype(np.int64) + 3) % 7
    if len(days) > 5 and np.is_busday(days, week).all() and not np.ptp(nth := (numbers - 1) // 7):
        return np.busday_offset(future, nth[0], "forward", week)  # the third Friday, say
    return day_in_month(future, int(np.median(numbers))) if np.ptp(numbers) <= 3 else None


def _by_half_month(days: NDArray[Any], count: int) -> NDArray[Any] | None:
    """Continue dates that keep to two days of the month, such as the 15th and the last."""
    months = days.astype("M8[M]")
    if (
        len(days) < 6
        or (months[2:] == months[:-2]).any()
        or integer_step(months.view(np.int64)) > 1
    ):
        return None
    early = (numbers := day_numbers(days)) == numbers.min()
    pair = [shared_day(half) if len(half) > 2 else None for half in (days[early], days[~early])]
    if None in pair:
        return None
    ahead = months[-1] + np.arange(count // 2 + 2)
    future = np.sort([day_in_month(ahead, day) for day in pair if day], axis=None)
    return future[future > days[-1]][:count]  # type: ignore[no-any-return]


def _business_day(months: NDArray[Any], day: int, roll: Any) -> NDArray[Any]:
    return np.busday_offset(day_in_month(months, day), 0, roll=roll)


def _by_day(days: NDArray[Any], count: int) -> NDArray[Any]:
    numbers, ahead, week = days.view(np.int64), np.arange(1, count + 1), _open_days(days)
    if np.count_nonzero(week) < 7:
        return np.busday_offset(days[-1], ahead, weekmask=week)
    return np.asarray(numbers.item(-1) + integer_step(numbers) * ahead).view("M8[D]")
