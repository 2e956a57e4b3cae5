"""Read a series in any accepted form into sorted float arrays."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .checks import as_floats, is_pandas, refuse
from .times import Labels, TimeAxis, axis_for, check_finite, read_labels
from .units import TimeUnit

_LARGEST_YERR = 1e154  # its square is still finite


@dataclass(frozen=True, eq=False, repr=False)
class Data:
    """A checked series: N rows were given, and n of them are observed.

    No array shares memory with the caller's.

    Attributes
    ----------
    axis : TimeAxis
        Converts further times in the same way.
    labels : ndarray or pandas.Index, shape (N,)
        Every time given, missing rows too, in the caller's order and form.
    t, y : ndarray, shape (n,)
        The observed rows, stably sorted by time. `t` is in time units.
    variance : ndarray, shape (n,) or (1,), or None
        The square of `yerr`, of shape (1,) if that was a scalar.
    name : hashable or None
        The name of the Series.
    rows : ndarray, shape (n,), or None
        `position`, or None if no row was dropped or moved.
    """

    axis: TimeAxis
    labels: Labels
    t: NDArray[np.float64]
    y: NDArray[np.float64]
    variance: NDArray[np.float64] | None = None
    name: Hashable | None = None
    rows: NDArray[np.intp] | None = None

    @property
    def position(self) -> NDArray[np.intp]:
        """The caller's row of each observed row, shape (n,)."""
        return np.arange(len(self.t)) if self.rows is None else self.rows

    @property
    def observed_labels(self) -> Labels:
        """The label of each entry of `t` and `y`, shape (n,)."""
        return self.labels if self.rows is None else self.labels[self.rows]

    @property
    def start(self) -> float:
        """The earliest time given, in time units, whether or not its value is missing."""
        if len(self.t) == len(self.labels):
            return float(self.t[0])
        return float(self.axis.measure(self.labels).min())

    def __repr__(self) -> str:
        name = "" if self.name is None else f"{self.name!r}: "
        return f"<Data {name}{len(self.t)} observed, {len(self.labels) - len(self.t)} missing>"


def read_data(
    t: Any,
    y: Any = None,
    *,
    yerr: Any = None,
    time_unit: TimeUnit | None = None,
    axis: TimeAxis | None = None,
) -> Data:
    """Check a series, drop its missing rows and sort it by time.

    Parameters
    ----------
    t : array_like, shape (N,)
        Times, in any order. Without `y`, a Series or one-column DataFrame whose index is the
        time, or plain values at times 0, 1, 2, ...
    y : array_like, shape (N,), optional
        Values. NaN, None, ``pd.NA`` and masked entries are missing.
    yerr : float or array_like, shape (N,), optional
        The standard deviation of each value's error. It may be missing where `y` is.
    time_unit : str or timedelta, optional
        What dates count in: days by default. Numbers are taken to be in time units already.
    axis : TimeAxis, optional
        Read the times against the axis of earlier data. It overrides `time_unit`.

    Raises
    ------
    ValueError, TypeError
        Naming the argument, what was wrong and the first bad position.

    Examples
    --------
    >>> data = read_data([3.0, 1.0, 2.0], [30.0, 10.0, None])
    >>> data.t, data.y, data.position
    (array([1., 3.]), array([10., 30.]), array([1, 0]))
    """
    indexed = y is None
    if indexed:
        y = t
    series = None if type(y) is np.ndarray else _as_series(y, "y")
    values = as_floats(y if series is None else series, "y")
    size = len(values)
    if not size:
        raise ValueError("y is empty")
    t_name = "t"
    if indexed and series is not None:
        t, t_name = series.index, "t (the index of y)"
    elif indexed:
        t = np.arange(size)
    labels = read_labels(t, t_name, axis)
    if len(labels) != size:
        raise ValueError(f"t and y must have the same length, got {len(labels)} and {size}")
    if axis is None:
        axis = axis_for(labels, time_unit)
    times = axis.measure(labels)

    # NaN fails every comparison, so ordered times with finite ends are all finite.
    # count_nonzero is several times quicker than all() on short arrays.
    ordered = np.count_nonzero(times[1:] >= times[:-1]) == size - 1
    if not (ordered and isfinite(times[0]) and isfinite(times[-1])):
        check_finite(times, t_name)
    observed = np.isfinite(values)
    rows = None
    if np.count_nonzero(observed) < size:
        refuse(np.isinf(values), values, "y", "be finite or missing")
        rows = np.flatnonzero(observed)
    if not ordered:
        order = np.argsort(times, kind="stable")
        rows = order if rows is None else order[observed[order]]

    variance = None if yerr is None else _read_variance(yerr, observed, rows, series)
    if rows is not None:
        times, values = times[rows], values[rows]
    elif times is labels:
        # Results hand out the labels, and writing to them must not move the times.
        labels = times.view()
        labels.setflags(write=False)
    name = None if series is None else series.name
    return Data(axis, labels, times, values, variance, name, rows)


def _as_series(value: Any, name: str) -> Any:
    """Give the Series that `value` is or holds, or None if it is not a pandas object."""
    if is_pandas(value, "DataFrame"):
        if value.shape[1] != 1:
            raise ValueError(f"{name} must be one column, got a table of shape {value.shape}")
        return value.iloc[:, 0]
    return value if is_pandas(value, "Series") else None


def _read_variance(
    yerr: Any, observed: NDArray[np.bool_], rows: NDArray[np.intp] | None, y: Any
) -> NDArray[np.float64]:
    if isinstance(yerr, float) and 0 <= yerr < _LARGEST_YERR:
        return np.array([yerr * yerr])
    series = None if type(yerr) is np.ndarray else _as_series(yerr, "yerr")
    errors = as_floats(yerr if series is None else series, "yerr")
    if len(errors) == 1 and np.ndim(yerr) == 0:
        if not 0 <= errors[0] < _LARGEST_YERR:
            raise ValueError(f"yerr must be finite and not negative, got {yerr}")
        return errors**2
    if len(errors) != len(observed):
        raise ValueError(
            f"yerr must be a scalar or have y's length {len(observed)}, got length {len(errors)}"
        )
    if series is not None and y is not None and not series.index.equals(y.index):
        differs = np.asarray(series.index, dtype=object) != np.asarray(y.index, dtype=object)
        refuse(differs, series.index, "yerr", "have the same index as y")
    # argmin and argmax stop at a NaN, and cost less than min and max on short arrays.
    if not (errors[errors.argmin()] >= 0 and errors[errors.argmax()] < _LARGEST_YERR):
        refuse(errors < 0, errors, "yerr", "not be negative")
        refuse(observed & ~(errors < _LARGEST_YERR), errors, "yerr", "be finite where y is given")
    if rows is not None:
        errors = errors[rows]
    return np.square(errors, out=errors)
