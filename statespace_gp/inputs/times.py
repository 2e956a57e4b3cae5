"""The time axis: the map from the caller's times to the floats that a model sees."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date, timedelta
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .checks import (
    FLOAT,
    as_floats,
    as_vector,
    check_count,
    check_finite,
    is_missing,
    is_pandas,
)
from .codes import LEAST_CODE, refuse_codes
from .grids import MAX_HORIZON, future_numbers, since
from .units import DAY, TimeUnit, read_unit

if TYPE_CHECKING:
    import pandas as pd

    from .dates import Clock

Labels: TypeAlias = "NDArray[Any] | pd.Index[Any]"


@dataclass(frozen=True)
class TimeAxis:
    """How the times of one data set, and any later ones, become numbers.

    Made by `read_times` or `read_data`.

    Attributes
    ----------
    origin : int
        Subtracted from numeric times. Zero unless they are integers too large for a float.
    clock : Clock or None
        The origin, unit and time zone of dates, periods or timedeltas. None for numbers.
    """

    origin: int = 0
    clock: Clock | None = None
    inputs: tuple[str, ...] = ()  # their names, where a point has several and no time

    def require_time(self, job: str) -> None:
        """Refuse a job that has no meaning for several inputs."""

    @property
    def dated(self) -> bool:
        """Whether the times are dates, periods or timedeltas, and not plain numbers."""
        return self.clock is not None

    @property
    def unit(self) -> str:
        """The time unit for display, such as ``"days"``. Empty for numbers."""
        return "" if self.clock is None else str(self.clock.unit)

    def labels(self, t: Any, name: str = "t") -> Labels:
        """Check times, and return a copy in the form in which results give them back.

        That is a pandas Index on a dated axis and an array otherwise, of shape (m,).
        """
        labels = read_labels(t, name, self)
        if isinstance(labels, np.ndarray):
            check_finite(labels, name)
        return labels

    def numbers(self, t: Any, name: str = "t") -> NDArray[np.float64]:
        """Convert times to a new array of shape (m,), in time units and in the given order."""
        return self.measure(self.labels(t, name))

    def measure(self, labels: Labels) -> NDArray[np.float64]:
        """Convert checked labels to time units. Float labels may be returned as they are."""
        if self.clock is not None:
            return self.clock.measure(labels)
        values = np.asarray(labels)
        if not self.origin:
            return values.astype(np.float64, copy=False)
        if values.dtype.kind == "f":
            return values - float(self.origin)
        return since(values, self.origin)

    def for_grid(self, labels: Any, spacing: float) -> TimeAxis:
        """On a grid of whole days at one local time, a day whose clocks change is still a day."""
        clock = self.clock
        if not (spacing and clock and clock.zone and clock.unit.nanoseconds):
            return self
        local = TimeAxis(0, clock._replace(local=True))
        days = np.append(local.measure(labels), spacing) * (clock.unit.nanoseconds / DAY)
        return local if np.abs(days - np.rint(days)).max() < 1e-7 * min(days[-1], 1.0) else self

    def future(self, labels: Any, horizon: int | TimeUnit) -> Labels:
        """Continue the spacing of `labels` beyond the latest of them.

        Parameters
        ----------
        labels : array_like, shape (n,)
            Past times, in any order, with or without gaps and repeats.
        horizon : int, str or timedelta
            A number of steps or, on a dated axis, a duration such as ``"5 years"``.

        Examples
        --------
        >>> read_times([0, 2, 6]).future([0, 2, 6], 3)
        array([ 8, 10, 12])
        """
        return self.following(self.labels(labels), horizon)

    def following(self, past: Labels, horizon: int | TimeUnit) -> Labels:
        """`future`, for labels that have been checked."""
        self.require_time("forecast")
        if isinstance(horizon, (str, timedelta, np.timedelta64)) and self.dated:
            from .calendars import future_within

            return future_within(past, read_unit(horizon, "horizon"))
        count = check_count(horizon, "horizon")
        if count > MAX_HORIZON:
            raise ValueError(f"horizon must be at most {MAX_HORIZON:,} steps, got {count:,}")
        if isinstance(past, np.ndarray):
            return future_numbers(past, count)
        from .calendars import future_dates

        return future_dates(past, count)


NUMBERS = TimeAxis()


def read_times(t: Any, time_unit: TimeUnit | None = None) -> TimeAxis:
    """Make the axis for times that come without data.

    Parameters
    ----------
    t : array_like, shape (n,)
        Numbers, dates, periods or timedeltas.
    time_unit : str or timedelta, optional
        What dates count in: days by default. Numbers are taken to be in time units already.

    Examples
    --------
    >>> dates = np.array(["2024-01-01", "2024-01-08"], dtype="datetime64[D]")
    >>> read_times(dates, "W").numbers(["2024-01-15"])
    array([2.])
    """
    return read_bare(t, time_unit)[0]


def read_bare(t: Any, time_unit: TimeUnit | None) -> tuple[TimeAxis, Labels]:
    """`read_times`, and the labels, which may be the caller's own array."""
    labels = read_labels(t, "t", None, copy=False)
    if not len(labels):
        raise ValueError("t is empty")
    if isinstance(labels, np.ndarray):
        check_finite(labels, "t")
        if labels.item(0) >= LEAST_CODE:
            refuse_codes(labels, "t")
    return axis_for(labels, time_unit), labels


def axis_for(labels: Labels, time_unit: TimeUnit | None) -> TimeAxis:
    """Choose the origin and unit for labels that are not empty."""
    unit = None if time_unit is None else read_unit(time_unit)
    if not isinstance(labels, np.ndarray):
        from .dates import clock_for

        return TimeAxis(0, clock_for(labels, unit))
    if labels.dtype.kind != "f" and max(-int(labels.min()), int(labels.max())) > 2**53:
        # An origin that is itself a float, so that float times subtract it exactly too.
        return TimeAxis(origin=int(float(labels.min())))
    return NUMBERS


def as_index(labels: Labels) -> pd.Index[Any]:
    """Copy labels for a table's index, with a level for each input if there are several."""
    import pandas as pd

    if labels.ndim > 1:
        return pd.MultiIndex.from_arrays(list(np.transpose(labels)))
    return pd.Index(labels, name=getattr(labels, "name", "t"), copy=True)


def holds_dates(dtype: Any) -> bool:
    """Tell whether a numpy or pandas type is one of dates, periods or timedeltas."""
    return dtype.kind in "mM" or is_pandas(dtype, "PeriodDtype")


def read_labels(t: Any, name: str, axis: TimeAxis | None, copy: bool = True) -> Labels:
    """Give times as an array or Index that suits `axis`. Floats are not checked for NaN."""
    clock = None if axis is None else axis.clock
    if type(t) is np.ndarray and t.dtype is FLOAT and t.ndim == 1 and clock is None:
        return t.copy() if copy or not t.flags.carray else t  # the core takes no other layout
    typed = is_pandas(t, "Index", "Series") and holds_dates(t.dtype)
    if (
        not typed
        and getattr(t, "ndim", 1) == 2
        and t.shape[1] == 1
        and not isinstance(t, np.matrix)
    ):
        return read_labels(t.iloc[:, 0] if is_pandas(t, "DataFrame") else t[:, 0], name, axis)
    values = t if typed else as_vector(t, name)
    if clock is not None or typed or _starts_with_date(values):
        if axis is not None and clock is None:
            raise TypeError(f"{name} must be numbers, like the data's times, but holds dates")
        from .dates import read_dates

        return read_dates(values, name, clock, copy)
    if values.dtype.kind == "b":
        raise TypeError(f"{name} must hold numbers or dates, got booleans")
    if values.dtype.kind in "iu":
        return values.astype(np.uint64 if values.dtype == np.uint64 else np.int64)
    if axis is None and values.dtype.kind in "OT" and len(values) and isinstance(values[0], str):
        from .dates import parse_iso

        return parse_iso(values, name)
    return as_floats(values, name)


def _starts_with_date(values: NDArray[Any]) -> bool:
    if values.dtype.kind != "O":
        return values.dtype.kind in "mM"
    first = next((value for value in values if not is_missing(value)), None)
    dated = isinstance(first, date | timedelta | np.datetime64 | np.timedelta64)
    return dated or is_pandas(first, "Period")
