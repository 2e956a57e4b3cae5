"""Read dates, periods and timedeltas, and measure them in time units.

The work is done on integers until the origin has been subtracted, so the result is precise and
does not depend on the resolution of the input.
"""

from __future__ import annotations

from datetime import date, datetime, timedelta, tzinfo
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .checks import is_missing, refuse
from .grids import since
from .units import DAY, SECOND, Unit

TICK = {"s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}  # in nanoseconds

_NAIVE, _AWARE, _TIMEDELTAS = "dates without a time zone", "dates with a time zone", "timedeltas"
_INDEXES = {"M": pd.DatetimeIndex, "m": pd.TimedeltaIndex, "O": pd.PeriodIndex}
_DAYS, _MISSING = Unit(DAY), pd.NaT.value


class Clock(NamedTuple):
    """The origin and unit of a dated axis.

    Attributes
    ----------
    origin : pandas.Timestamp or pandas.Timedelta
        The earliest time in the data, which is time zero.
    unit : Unit
        The length of one time unit.
    day : int
        For calendar units, the day of the month on which each whole month is reached.
    period : str or None
        The frequency, if the data's times are periods.
    local : bool
        Whether to count the time that the zone's clocks show, and not elapsed time.
    """

    origin: Any
    unit: Unit
    day: int = 1
    period: str | None = None
    local: bool = False

    @property
    def zone(self) -> tzinfo | None:
        """The data's time zone."""
        return getattr(self.origin, "tz", None)

    def measure(self, labels: Any) -> NDArray[np.float64]:
        """Give the time from the origin to each label, in time units."""
        index = instants(labels)
        if self.local:
            shown = index.tz_convert(self.zone).tz_localize(None)
            return Clock(self.origin.tz_localize(None), self.unit).measure(shown)
        elapsed = self._nanoseconds(index)
        if not self.unit.months or not len(index):
            elapsed /= self.unit.nanoseconds or 1
            return elapsed
        # Months differ in length, so interpolate between the origin's monthly anniversaries.
        start = self.origin.tz_localize(None).asm8
        month = start.astype("M8[M]")
        offsets = (wall_time(index).astype("M8[M]") - month).astype(np.int64)
        counts = np.arange(offsets.min() - 2, offsets.max() + 3)
        days = day_in_month(month + counts, self.day)
        since_midnight = start - start.astype("M8[D]")
        knots = localize(days + since_midnight.astype("m8[us]"), self.zone)
        return np.interp(elapsed, self._nanoseconds(knots), counts) / self.unit.months

    def _nanoseconds(self, index: Any) -> NDArray[np.float64]:
        try:
            origin = self.origin.value
        except OverflowError:  # beyond the years that 64 bits of nanoseconds can hold
            origin = int(self.origin.asm8.view(np.int64)) * TICK[self.origin.unit]
        whole, rest = divmod(origin, tick := TICK[index.unit])
        elapsed = since(index.asi8, whole)
        elapsed *= tick
        return elapsed - rest if rest else elapsed


def clock_for(labels: Any, unit: Unit | None) -> Clock:
    """Make the clock that starts at the earliest label."""
    index, unit = instants(labels), unit or _DAYS
    ticks, day = index.asi8, 1
    if isinstance(index.dtype, np.dtypes.DateTime64DType):  # a fifth of the time of indexing
        origin = pd.Timestamp(np.datetime64(ticks.item(ticks.argmin()), index.unit))
    else:
        origin = index[ticks.argmin()]
    if unit.months:
        if isinstance(index, pd.TimedeltaIndex):
            raise ValueError(f"timedeltas have no calendar, so they cannot count in {unit}")
        day = shared_day(wall_time(index)) or origin.day
    return Clock(origin, unit, day, labels.freqstr if isinstance(labels, pd.PeriodIndex) else None)


def instants(labels: Any) -> Any:
    """Replace periods by their starts."""
    if not isinstance(labels, pd.PeriodIndex):
        return labels
    unit = "ns" if isinstance(labels.freq, pd.offsets.Nano) else "us"
    # `to_timestamp` would also infer a frequency, which takes far longer.
    return pd.DatetimeIndex(labels.array.asfreq(unit, "start").asi8.view(f"M8[{unit}]"))


def wall_time(index: Any) -> NDArray[np.datetime64]:
    """Give what the local clock shows at each date."""
    return np.asarray((index if index.tz is None else index.tz_localize(None)).values)


def localize(wall: NDArray[np.datetime64], zone: tzinfo | None) -> pd.DatetimeIndex:
    """Invert `wall_time`. A repeated time takes its first turn; a skipped one moves forward."""
    if zone is None:
        return pd.DatetimeIndex(wall)
    first = np.ones(len(wall), dtype=bool)
    return pd.DatetimeIndex(wall).tz_localize(zone, ambiguous=first, nonexistent="shift_forward")


def with_ticks(index: Any, ticks: NDArray[np.int64]) -> Any:
    """Make an index of the same type, resolution and zone. A constructor would infer them all."""
    array = index.array.take(np.zeros(len(ticks), np.intp))
    array.asi8[:] = ticks
    return type(index)(array)


def day_in_month(months: NDArray[Any], day: int) -> NDArray[np.datetime64]:
    """Give that day of each month, or its last day if the month is too short."""
    first, following = months.astype("M8[D]"), (months + np.timedelta64(1, "M")).astype("M8[D]")
    days: NDArray[np.datetime64] = np.minimum(first + np.timedelta64(day, "D"), following)
    return days - np.timedelta64(1, "D")


def day_numbers(wall: NDArray[Any]) -> NDArray[np.int64]:
    """Give each date's day of the month, from 1."""
    return np.asarray(wall.astype("M8[D]") - wall.astype("M8[M]")).astype(np.int64) + 1


def shared_day(wall: NDArray[np.datetime64]) -> int | None:
    """Find the day of the month that all dates fall on, if any: 31 for month ends."""
    months, days = wall.astype("M8[M]"), wall.astype("M8[D]")
    candidates = (31, int(day_numbers(wall).max()))
    return next((day for day in candidates if (day_in_month(months, day) == days).all()), None)


def read_dates(values: Any, name: str, clock: Clock | None, copy: bool = True) -> pd.Index[Any]:
    """Copy a 1-D array, Series or Index to a dated Index that is comparable with `clock`."""
    if not len(values):
        return pd.Index([] if clock is None else [clock.origin])[:0]
    if isinstance(values, pd.Index) and not copy:
        index: Any = values
    elif isinstance(values, (pd.Index, pd.Series)):
        # Going by way of its array is quicker, but would lose a frequency.
        source = values.array if getattr(values, "freq", None) is None else values
        index = _INDEXES[values.dtype.kind](source, copy=True, name=values.name)
    elif values.dtype.kind in "mM":
        index = _INDEXES[values.dtype.kind](values, copy=True)
    elif values.dtype.kind in "OT":
        index = _from_objects(values, name, clock)
    else:
        raise TypeError(
            f"{name} must be {_kind(clock and clock.origin)}, like the data's times, "
            "but holds numbers"
        )
    ticks = index.asi8
    if ticks.item(ticks.argmin()) == _MISSING:  # which is the least integer
        refuse(ticks == _MISSING, index, name, "have no missing times")
    if clock is not None and _kind(index) != _kind(clock.origin):
        raise TypeError(
            f"{name} must be {_kind(clock.origin)}, like the data's times, but holds {_kind(index)}"
        )
    return index  # type: ignore[no-any-return]


def parse_iso(text: NDArray[Any], name: str) -> pd.Index[Any]:
    """Read dates that start with a year and a month. Any other spelling could be misread."""
    series = pd.Series(text, dtype=str)
    dates = pd.DatetimeIndex(pd.to_datetime(series, format="ISO8601", errors="coerce"))
    if (bad := dates.isna() | ~series.str.match(r"\d{4}-\d\d", na=False).to_numpy()).any():
        raise TypeError(
            f"{name} must hold numbers, dates or text such as '2024-01-31', got "
            f"{text[bad.argmax()]!r} at position {bad.argmax()}; convert it with pandas.to_datetime"
        )
    return dates


def _kind(value: object) -> str | None:
    """Name the class of times that an entry or an index can be compared with."""
    if isinstance(value, (pd.DatetimeIndex, date, np.datetime64, pd.Period, pd.PeriodIndex)):
        return _NAIVE if getattr(value, "tzinfo", None) is None else _AWARE
    if isinstance(value, (pd.TimedeltaIndex, timedelta, np.timedelta64)):
        return _TIMEDELTAS
    return None


def _from_objects(values: NDArray[Any], name: str, clock: Clock | None) -> Any:
    refuse(np.array([is_missing(value) for value in values]), values, name, "have no missing times")
    entries = list(values)
    expected = _kind(entries[0] if clock is None else clock.origin)
    for position, value in enumerate(values):
        if isinstance(value, str) and clock is not None and expected != _TIMEDELTAS:
            entries[position] = _parse(value, clock, name, position)
        if _kind(entries[position]) != expected:
            like = "its first entry" if clock is None else "the data's times"
            raise TypeError(
                f"{name} must be {expected}, like {like}, got {value!r} at position {position}"
            )
    if expected == _TIMEDELTAS:
        return pd.TimedeltaIndex(entries)
    if expected == _AWARE:
        return pd.to_datetime(entries, utc=True).tz_convert(entries[0].tzinfo)
    if all(isinstance(entry, pd.Period) and entry.freq == entries[0].freq for entry in entries):
        return pd.PeriodIndex(entries)
    if all(type(entry) in (date, datetime) for entry in entries):
        return pd.DatetimeIndex(np.array(entries, "M8[us]"))  # pandas 2 would stop at year 2262
    return pd.DatetimeIndex([getattr(entry, "start_time", entry) for entry in entries])


def _parse(text: str, clock: Clock, name: str, position: int) -> pd.Timestamp | pd.Period:
    """Read an ISO date as the data would write it: in its time zone, or as its period."""
    try:
        if not text[:4].isdigit():  # rules out day/month guesses, "now" and "NaT"
            raise ValueError("write it as '2024-03-31' or '2024-03-31T12:00'")
        stamp = pd.Period(text).start_time if "Q" in text else pd.Timestamp(str(text))
        if clock.zone is not None:
            return stamp.tz_convert(clock.zone) if stamp.tz else stamp.tz_localize(clock.zone)
    except ValueError as error:
        raise ValueError(
            f"{name} must hold ISO dates, got {text!r} at position {position}: {error}"
        ) from error
    if clock.period is not None and stamp.tz is None:
        period = stamp.to_period(clock.period)
        return period if period.start_time == stamp else stamp
    return stamp
