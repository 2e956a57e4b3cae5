"""Read a series in any accepted form into sorted float arrays."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .checks import as_floats, is_pandas, refuse
from .design import NO_DESIGN, NO_SCHEMA, Design, Schema
from .frames import split_frame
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
        The observed rows, stably sorted by time. `t` is in time units, and is the end of any
        exposure. With k inputs, `t` and `labels` have k columns and keep the caller's order.
    variance : ndarray, shape (n,) or (1,), or None
        The square of `yerr`, of shape (1,) if that was a scalar.
    name : hashable or None
        The name of the Series.
    rows : ndarray, shape (n,), or None
        `position`, or None if no row was dropped or moved.
    schema : Schema
    design : Design
        The regressors, group and exposure of all N rows.
    """

    axis: TimeAxis
    labels: Labels
    t: NDArray[np.float64]
    y: NDArray[np.float64]
    variance: NDArray[np.float64] | None = None
    name: Hashable | None = None
    rows: NDArray[np.intp] | None = None
    schema: Schema = NO_SCHEMA
    design: Design = NO_DESIGN

    @property
    def observed(self) -> Design:
        """The design of each entry of `t` and `y`."""
        return self.design if self.rows is None else self.design.take(self.rows)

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
        """The earliest time that any row covers, in time units, even if its value is missing."""
        if self.axis.inputs:
            return 0.0
        if (exposure := self.design.exposure) is None and len(self.t) == len(self.labels):
            return float(self.t[0])
        if exposure is None:
            row = self._ticks.argmin()
            return float(self.axis.measure(self.labels[row : row + 1])[0])
        lengths = np.nan_to_num(exposure, posinf=0.0).clip(0.0)  # a missing row's is unchecked
        ends = self.axis.measure(self.labels) + lengths / 2
        return float((ends - lengths).min())

    @property
    def _ticks(self) -> NDArray[Any]:
        """Numbers in the order of the labels."""
        return self.labels if isinstance(self.labels, np.ndarray) else self.labels.asi8

    def polynomials(self, order: int) -> NDArray[np.float64]:
        """The first `order` powers of the share of the span that has elapsed, shape (n, order)."""
        if not order:
            return np.empty((len(self.t), 0))
        self.axis.require_time("a Trend")
        return np.vander((self.t - self.t[0]) / (self.t[-1] - self.t[0] or 1.0), order, True)

    def reordered(self, index: Any) -> Data:
        """Keep these entries of `t` and `y`, and treat the others as missing."""
        variance = self.variance
        if variance is not None and len(variance) == len(self.t):
            variance = variance[index]
        rows = self.rows[index] if self.rows is not None else _positions(len(self.t), index)
        return replace(self, t=self.t[index], y=self.y[index], variance=variance, rows=rows)

    def latest(self, count: int) -> Data:
        """Keep only the `count` latest rows."""
        if len(self.labels) <= count or self.axis.inputs:
            return self
        if self.rows is None:
            kept: Any = slice(-count, None)
            variance = None if self.variance is None else self.variance[kept].copy()
            rest = replace(self, t=self.t[kept].copy(), y=self.y[kept].copy(), variance=variance)
        else:
            kept = np.sort(np.argsort(self._ticks, kind="stable")[-count:])
            rest = self.reordered(np.flatnonzero(np.isin(self.rows, kept)))
            rest = replace(rest, rows=np.searchsorted(kept, rest.position))
        # Copies, so that a stream does not hold on to the whole of its last chunk.
        design = self.design.take(np.arange(-count, 0) if self.rows is None else kept)
        return replace(rest, labels=self.labels[kept].copy(), design=design)

    def __repr__(self) -> str:
        name = "" if self.name is None else f"{self.name!r}: "
        return f"<Data {name}{len(self.t)} observed, {len(self.labels) - len(self.t)} missing>"


def _positions(size: int, index: Any) -> NDArray[np.intp]:
    return np.arange(*index.indices(size)) if isinstance(index, slice) else np.arange(size)[index]


def join(pieces: Sequence[Data]) -> Data:
    """Make one series of several that share an axis and a schema, with their rows in turn."""

    def stack(arrays: list[Any], sizes: list[int]) -> Any:
        if all(array is None for array in arrays):
            return None
        pairs = zip(arrays, sizes, strict=True)
        return np.concatenate(
            [a if np.ndim(a) > 1 else np.full(n, 0 if a is None else a) for a, n in pairs]
        )

    first = pieces[0]
    labels: list[Any] = [piece.labels for piece in pieces]
    sizes, counts = [len(own) for own in labels], [len(piece.t) for piece in pieces]
    design = first.design
    if any(piece.design is not NO_DESIGN for piece in pieces):
        design = Design(*(stack([p.design[i] for p in pieces], sizes) for i in range(len(design))))
    rows = None
    if any(piece.rows is not None for piece in pieces):
        starts = np.cumsum([0, *sizes])
        rows = np.concatenate([p.position + at for p, at in zip(pieces, starts, strict=False)])
    data = replace(
        first,
        labels=np.concatenate(labels)
        if isinstance(labels[0], np.ndarray)
        else labels[0].append(labels[1:]),
        t=np.concatenate([piece.t for piece in pieces]),
        y=np.concatenate([piece.y for piece in pieces]),
        variance=stack([piece.variance for piece in pieces], counts),
        rows=rows,
        design=design,
    )
    ordered = data.axis.inputs or (data.t[1:] >= data.t[:-1]).all()
    return data if ordered else data.reordered(np.argsort(data.t, kind="stable"))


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
        time, a DataFrame of times and values, or plain values at times 0, 1, 2, ...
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
    if y is None:
        t, y = split_frame(t, y)
    indexed = y is None
    if indexed:
        y = t
    series = None if type(y) is np.ndarray else _as_series(y, "y")
    values = as_floats(y if series is None else series.to_numpy(), "y")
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
            raise ValueError(
                f"{name} must be one column, got a table of shape {value.shape}: "
                "pass its columns one by one, as t, y and yerr"
            )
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
