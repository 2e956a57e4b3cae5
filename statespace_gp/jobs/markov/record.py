"""Reads a series of one or several outputs onto a regular grid, without copying it if possible."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.problem import Array
from ...inputs import Data, Labels, read_data, read_times
from ...inputs.checks import as_floats, is_pandas, refuse
from ...inputs.frames import split_frame

CHUNK = 2**15  # values that are worked on at once
_MONTH = 30.436875  # days
_MOST_VALUES = 100_000_000  # on a grid that has gaps


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """A checked series.

    Attributes
    ----------
    values : ndarray, shape (n, d)
        One row for each step of the grid, with NaN where nothing is observed.
    table : pandas.Series, pandas.DataFrame or None
        What was given, if it has labels.
    rows : slice or ndarray
        Picks the caller's rows from `values`, in the caller's order.
    step : float or None
        The grid's step in default time units, if that is constant.
    """

    values: Array
    table: Any
    rows: Any
    step: float | None

    @property
    def names(self) -> tuple[Hashable, ...]:
        if self.table is None:
            return tuple(range(self.values.shape[1]))
        return (self.table.name,) if self.table.ndim == 1 else tuple(self.table.columns)

    @property
    def index(self) -> Any:
        """The caller's times."""
        return np.arange(len(self.values)) if self.table is None else self.table.index

    def future(self, horizon: Any) -> tuple[Labels, NDArray[np.intp]]:
        """The next times, and their rows after the last: they may skip days that are closed."""
        axis = read_times(self.index)
        t = axis.future(self.index, horizon)
        if not axis.dated or isinstance(self.rows, slice):
            return t, np.arange(len(t))
        known = self.index[[self.rows.argmax()]].append(t)
        if self.step is None and np.diff(axis.measure(known)).min() > 7:  # months
            return t, np.arange(len(t))
        days = axis.measure(known) - axis.measure(known[:1])
        steps = days / self.step if self.step else _weekdays(days, known[0])
        return t, np.rint(steps[1:] - steps[0]).astype(np.intp) - 1

    def column(self, output: int) -> Data:
        return read_data(self.index, self.values[self.rows, output])

    def chunks(self) -> Iterator[tuple[int, Array]]:
        """Views of successive rows, each with the number of its first."""
        length = CHUNK // self.values.shape[1] + 1
        for first in range(0, len(self.values), length):
            yield first, self.values[first : first + length]


def read_record(y: Any) -> Record:
    """Check an array of shape (n,) or (n, d), a Series or a DataFrame."""
    times, values = split_frame(y, None)
    y = times if values is None else values.set_axis(times)
    # While a shallow copy lives, pandas gives the caller new memory for any change.
    table = y.copy(deep=False) if is_pandas(y, "Series") or is_pandas(y, "DataFrame") else None
    if is_pandas(y, "DataFrame"):
        refuse(y.columns.duplicated(), y.columns, "y", "have columns with different names")
    record = Record(_read_values(y), table, slice(None), None)
    for first, chunk in record.chunks():
        if (bad := np.isinf(chunk)).any():
            row, output = np.argwhere(bad)[0]
            raise ValueError(
                f"y must be finite or missing, got {chunk[row, output]} at position {first + row} "
                f"of output {record.names[output]!r}"
            )
    if table is None or len(table) == 1:
        return record
    rows, step = _place(table.index)
    if rows is None:
        return Record(record.values, table, slice(None), step)
    if (size := (int(rows.max()) + 1) * len(record.names)) > _MOST_VALUES:
        raise ValueError(f"the grid of y holds {size:,} values, and the limit is {_MOST_VALUES:,}")
    values = np.full((rows.max() + 1, len(record.names)), np.nan)
    values[rows] = record.values
    return Record(values, table, rows, step)


def _read_values(y: Any) -> Array:
    try:
        array = y if isinstance(y, np.ma.MaskedArray) else np.asarray(y)
    except ValueError as error:
        raise ValueError("y must have shape (n,) or (n, outputs), got ragged rows") from error
    if array.ndim not in (1, 2) or not array.size:
        raise ValueError(f"y must have shape (n,) or (n, outputs), got {array.shape}")
    if array.dtype.kind in "US":
        array = np.asarray(y, dtype=object)
    array = array.reshape(len(array), -1)
    if type(array) is np.ndarray and array.dtype.kind in "fiu":
        return array  # chunks become float64 as they are used
    names = [f"output {i} of y" if array.shape[1] > 1 else "y" for i in range(array.shape[1])]
    return np.column_stack([as_floats(*pair) for pair in zip(array.T, names, strict=True)])


def _place(index: Any) -> tuple[NDArray[np.intp] | None, float | None]:
    """The grid row of each time, or None if they are 0, 1, 2, ...; and the step."""
    name = "the index of y"
    has_frequency = getattr(index, "freq", None) is not None and not is_pandas(index, "PeriodIndex")
    if (has_frequency or is_pandas(index, "RangeIndex")) and index[1] > index[0]:
        gaps = np.diff(read_times(index[:12]).numbers(index[:12]))
        return None, float(gaps[0]) if np.ptp(gaps) < 1e-9 * gaps[0] else None
    axis = read_times(index)
    t = axis.numbers(index, name)
    gaps = np.diff(t)
    if 0 < gaps.max() <= gaps.min() * (1 + 1e-9):
        return None, float(np.median(gaps[:100]))
    refuse(index.duplicated(), index, name, "not repeat a time")
    order = np.argsort(t)
    gaps = np.diff(t[order])
    step = float(np.median(gaps[gaps < 1.5 * gaps.min()]))
    steps, constant = gaps / step, True
    if axis.dated and not is_pandas(index, "TimedeltaIndex"):
        months = np.rint(gaps / _MONTH)
        if months.min() and (gaps % step).any() and np.abs(gaps - months * _MONTH).max() < 6:
            steps, constant = months / months.min(), False
        elif abs(step - 1) < 0.1 and gaps.sum() > 10 and index.day_of_week.max() < 5:
            steps, constant = np.diff(_weekdays(t[order] - t.min(), index[order[0]])), False
    bad, rows = np.zeros(len(t), bool), np.zeros(len(t), np.intp)
    bad[order[1:]] = np.abs(steps - np.rint(steps)) > 0.1
    refuse(bad, index, name, "lie on a regular grid (for other times, use a GP)")
    rows[order[1:]] = np.cumsum(np.minimum(np.rint(steps), _MOST_VALUES))
    return None if (rows == np.arange(len(t))).all() else rows, step if constant else None


def _weekdays(elapsed: Array, first: Any) -> Array:
    """Count the days that have elapsed since the date `first`, without the weekends."""
    days = np.rint(elapsed) + first.day_of_week
    return days - 2 * (days // 7)
