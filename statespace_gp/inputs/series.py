"""Read a series in any accepted form."""

from __future__ import annotations

from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .checks import as_floats, check_finite, refuse
from .codes import LEAST_CODE, refuse_codes
from .data import Data
from .frames import as_series, split_frame
from .grids import is_sorted
from .times import TimeAxis, axis_for, read_labels
from .units import TimeUnit

_LARGEST_YERR = 1e154  # its square is still finite


def read_data(
    t: Any,
    y: Any = None,
    *,
    yerr: Any = None,
    time_unit: TimeUnit | None = None,
    axis: TimeAxis | None = None,
    copy: bool = True,
) -> Data:
    """Check a series, drop its missing rows and sort it by time.

    Parameters
    ----------
    t : array_like, shape (N,)
        Times, in any order. Without `y`, a Series or one-column DataFrame whose index is the
        time, a DataFrame of times and values, or plain values at times 0, 1, 2, ...
    y : array_like, shape (N,), optional
        Values. NaN, None, ``pd.NA`` and masked entries are missing.
    yerr : float or array_like, shape (N,), optional
        The standard deviation of each value's error. It may be missing where `y` is.
    time_unit : str or timedelta, optional
        What dates count in: days by default. Numbers are taken to be in time units already.
    axis : TimeAxis, optional
        Read the times against the axis of earlier data. It overrides `time_unit`.
    copy : bool
        False lets the result share the caller's times, for one that will not be kept.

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
    t_name = "t"
    if y is None:
        t, y = split_frame(t)
    if alone := y is None:
        y = t
    series = None if type(y) is np.ndarray else as_series(y, "y")
    values = as_floats(y if series is None else series.to_numpy(), "y", copy=False)
    if not (size := len(values)):
        raise ValueError("y is empty")
    if alone:
        t, t_name = (
            (np.arange(size), "t") if series is None else (series.index, "t (the index of y)")
        )
    labels = read_labels(t, t_name, axis, copy)
    if len(labels) != size:
        raise ValueError(f"t and y must have the same length, got {len(labels)} and {size}")
    if axis is None:
        axis = axis_for(labels, time_unit)
    times = axis.measure(labels)
    first = times.item(0)

    ordered = is_sorted(times)  # and then, if the ends are finite, all are
    if not (ordered and isfinite(first) and isfinite(times.item(-1))):
        check_finite(times, t_name)
    if first >= LEAST_CODE and axis.clock is None:
        refuse_codes(times, t_name)
    observed = np.isfinite(values)
    rows = None
    if np.count_nonzero(observed) < size:
        refuse(np.isinf(values), values, "y", "be finite or missing")
        (rows,) = observed.nonzero()
    if not ordered:
        order = np.argsort(times, kind="stable")
        rows = order if rows is None else order[observed[order]]

    variance = None if yerr is None else _read_variance(yerr, observed, rows, series)
    values = values.copy() if rows is None else values[rows]
    if rows is not None:
        times = times[rows]
    elif times is labels and copy:
        # Results hand out the labels, and writing to them must not move the times.
        labels = times.view()
        labels.setflags(write=False)
    name = None if series is None else series.name
    return Data(axis, labels, times, values, variance, name, rows)


def _read_variance(
    yerr: Any, observed: NDArray[np.bool_], rows: NDArray[np.intp] | None, y: Any
) -> NDArray[np.float64]:
    if isinstance(yerr, float) and 0 <= yerr < _LARGEST_YERR:
        return np.array([yerr * yerr])
    series = None if type(yerr) is np.ndarray else as_series(yerr, "yerr")
    errors = as_floats(yerr if series is None else series, "yerr", copy=False)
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
    if not (errors.item(errors.argmin()) >= 0 and errors.item(errors.argmax()) < _LARGEST_YERR):
        refuse(errors < 0, errors, "yerr", "not be negative")
        refuse(observed & ~(errors < _LARGEST_YERR), errors, "yerr", "be finite where y is given")
    return np.square(errors if rows is None else errors[rows])
