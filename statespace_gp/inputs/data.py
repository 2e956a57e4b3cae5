"""A checked series, as sorted float arrays."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .design import NO_DESIGN, NO_SCHEMA, Design, Schema
from .grids import is_sorted
from .times import Labels, TimeAxis
from .units import TimeUnit


@dataclass(eq=False, repr=False)  # frozen, it would take four times as long to make
class Data:
    """A checked series: N rows were given, and n of them are observed.

    It is never changed, and no array shares memory with the caller's.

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
        if (exposure := self.design.exposure) is None:
            if len(self.t) == len(self.labels):
                return self.t.item(0)
            row = self._ticks.argmin()
            if self.rows is not None and len(self.rows) and self.rows[0] == row:
                return self.t.item(0)
            return self.axis.measure(self.labels[row : row + 1]).item(0)
        lengths = np.nan_to_num(exposure, posinf=0.0).clip(0.0)  # a missing row's is unchecked
        ends = self.axis.measure(self.labels) + lengths / 2
        return float((ends - lengths).min())

    @property
    def _ticks(self) -> NDArray[Any]:
        """Numbers in the order of the labels."""
        return self.labels if isinstance(self.labels, np.ndarray) else self.labels.asi8

    def future(self, horizon: int | TimeUnit) -> Labels:
        """Continue the spacing of the labels; see `TimeAxis.future`."""
        return self.axis.following(self.labels, horizon)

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
        if self.rows is None and isinstance(index, slice):  # without numbering every row
            rows = np.arange(*index.indices(len(self.t)))
        else:
            rows = self.position[index]
        t, y = self.t[index], self.y[index]
        return Data(
            self.axis, self.labels, t, y, variance, self.name, rows, self.schema, self.design
        )

    def latest(self, count: int) -> Data:
        """Keep only the `count` latest rows, in arrays that do not hold on to the others."""
        size = len(self.labels)
        if size <= count or self.axis.inputs:
            return self
        kept = np.arange(size - count, size)
        if self.rows is None:
            variance = None if self.variance is None else self.variance[-count:].copy()
            t, y = self.t[-count:].copy(), self.y[-count:].copy()
            rest = replace(self, t=t, y=y, variance=variance)
        else:
            if not is_sorted(self._ticks):
                kept = np.sort(np.argsort(self._ticks, kind="stable")[-count:])
            (later,) = (self.rows >= kept[0]).nonzero()
            places = kept.searchsorted(self.rows[later])
            own = kept.take(places, mode="clip") == self.rows[later]
            rest = replace(self.reordered(later[own]), rows=places[own])
        # A slice keeps the frequency of an index.
        labels = self.labels[-count:] if kept[0] == size - count else self.labels[kept]
        return replace(rest, labels=copy.deepcopy(labels), design=self.design.take(kept))

    def __repr__(self) -> str:
        name = "" if self.name is None else f"{self.name!r}: "
        return f"<Data {name}{len(self.t)} observed, {len(self.labels) - len(self.t)} missing>"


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
    ordered = data.axis.inputs or is_sorted(data.t)
    return data if ordered else data.reordered(np.argsort(data.t, kind="stable"))
