"""Plots of predictions: a mean, its band and the data."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Protocol

import matplotlib.dates as mdates
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ..inputs import Data, Labels, check_level, read_unit

Floats = NDArray[np.float64]

# Longer curves are cut into this many slices, more than a figure has pixels across.
_SLICES = 2000
# Beyond this many points, error bars merge into a block and markers into a cloud.
_MAX_ERROR_BARS = 2000
_MAX_POINTS = 50_000
# A forecast follows this many times its own length of history, and at least so many points.
_HISTORY_SPANS = 4
_HISTORY_POINTS = 50


class Curve(Protocol):
    """What a result needs in order to be drawn. `Prediction` is the usual one."""

    @property
    def t(self) -> Labels: ...
    @property
    def mean(self) -> Floats: ...
    @property
    def name(self) -> Hashable | None: ...
    @property
    def history(self) -> Data | None: ...
    def interval(self, level: float) -> tuple[Floats, Floats]: ...


def plot_prediction(curve: Curve, ax: Axes | None = None, level: float = 0.95) -> Axes:
    """Draw a mean, its band and any observations.

    Parameters
    ----------
    curve : Prediction
        If it lies wholly after its history, only the recent history is shown.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    level : float
        The fraction of the distribution that the band holds at each time.
    """
    level = check_level(level)
    if ax is None:
        ax = new_panels(1, height=4.0)[0]
    _draw(ax, curve, curve.name, level)
    ax.legend(loc="best")
    return ax


def plot_components(
    components: Mapping[str, Curve], axes: Sequence[Axes] | None = None, level: float = 0.95
) -> Figure:
    """Draw each component in a panel of its own, and return the figure.

    Parameters
    ----------
    components : mapping of str to Prediction
    axes : sequence of matplotlib.axes.Axes, optional
        One for each component. By default, a new figure whose panels share their x axis.
    level : float
        The fraction of the distribution that each band holds at each time.
    """
    level, count = check_level(level), len(components)
    if not count:
        raise ValueError("there are no components to plot")
    if axes is None:
        panels = new_panels(count, height=0.8 + 1.8 * count)
    else:
        panels = list(np.ravel(np.asarray(axes, dtype=object)))
    if len(panels) != count:
        raise ValueError(
            f"axes must hold one Axes for each of {count} components, got {len(panels)}"
        )
    for ax, (name, curve) in zip(panels, components.items(), strict=True):
        _draw(ax, curve, name, level)
        if axes is None:
            ax.label_outer()
    figure = panels[0].figure.figure  # the second step leaves any subfigure
    assert isinstance(figure, Figure)
    figure.align_ylabels(panels)
    return figure


def new_panels(count: int, height: float) -> list[Axes]:
    """Make a figure of `count` panels, one above another, that share their x axis."""
    import matplotlib.pyplot as plt

    figure = plt.figure(figsize=(9, height), layout="constrained")
    return list(figure.subplots(count, sharex=True, squeeze=False)[:, 0])


def _draw(ax: Axes, curve: Curve, name: Hashable | None, level: float) -> None:
    x = coordinates(curve.t, curve.history)
    order = np.argsort(x, kind="stable")
    x, mean, low, high = (values[order] for values in (x, curve.mean, *curve.interval(level)))
    label_time(ax, curve.t, curve.history)
    if name is not None:
        ax.set_ylabel(str(name), parse_math=False, usetex=False)
    if curve.history is not None and len(curve.history.t):
        _draw_history(ax, curve.history, x)

    centre = "median" if getattr(curve, "median", None) is curve.mean else "mean"
    band = f"{100 * level:g}% interval"
    if len(x) and x[0] == x[-1]:  # a line and a band of no width would be invisible
        (line,) = ax.plot(x, mean, "o", label=centre)
        ax.vlines(x, low, high, color=line.get_color(), alpha=0.3, linewidth=6, label=band)
        return
    kept = extremes(x, mean)
    (line,) = ax.plot(x[kept], mean[kept], linewidth=1.2, label=centre, zorder=3)
    x, low, high = _envelope(x, low, high)
    ax.fill_between(x, low, high, color=line.get_color(), alpha=0.25, linewidth=0, label=band)


def _draw_history(ax: Axes, history: Data, predicted: Floats) -> None:
    x, y = coordinates(history.observed_labels, history), history.y
    start = 0
    if forecast := len(predicted) and predicted[0] > x[-1]:
        earliest = x[-1] - _HISTORY_SPANS * (predicted[-1] - x[-1])
        start = max(0, min(int(np.searchsorted(x, earliest)), len(x) - _HISTORY_POINTS))
    shown = np.arange(start, len(x))
    if len(shown) > _MAX_POINTS:  # thin the cloud, but keep its outliers
        sample = shown[:: len(shown) // _MAX_POINTS + 1]
        shown = np.union1d(sample, shown[extremes(x[shown], y[shown])])
    if history.variance is not None and len(shown) <= _MAX_ERROR_BARS:
        yerr = np.sqrt(np.broadcast_to(history.variance, y.shape)[shown])
        ax.vlines(x[shown], y[shown] - yerr, y[shown] + yerr, color="0.6", linewidth=0.7, zorder=0)
    size = float(np.clip(80 / np.sqrt(len(shown)), 1.5, 5))
    shade = "0.25" if len(shown) <= _MAX_ERROR_BARS else "0.6"  # a dark cloud would hide the band
    # With no curve through them, dots alone would hide the season that a forecast continues.
    style = ".-" if forecast and len(shown) <= _MAX_ERROR_BARS else "."
    ax.plot(x[shown], y[shown], style, color=shade, ms=size, lw=0.5, label="data", zorder=0.9)


def _slices(x: Floats) -> NDArray[np.intp]:
    """Cut sorted `x` into slices of equal width, and give the start of each that has points."""
    return np.unique(np.searchsorted(x, np.linspace(x[0], x[-1], _SLICES, endpoint=False)))


def extremes(x: Floats, y: Floats) -> NDArray[np.intp]:
    """Choose points that draw the same line: each slice's first, last, lowest and highest."""
    if len(x) <= 4 * _SLICES:
        return np.arange(len(x))
    starts = _slices(x)
    ends = np.append(starts[1:], len(x))
    peaks = [(a + y[a:b].argmin(), a + y[a:b].argmax()) for a, b in zip(starts, ends, strict=True)]
    return np.unique(np.concatenate([starts, ends - 1, np.ravel(peaks)]))


def _envelope(x: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats, Floats]:
    """Reduce a long band to its widest extent in each slice."""
    if len(x) <= 4 * _SLICES:
        return x, low, high
    starts = _slices(x)
    edges = np.column_stack([x[starts], x[np.append(starts[1:], len(x)) - 1]]).ravel()
    lowest, highest = np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts)
    return edges, lowest.repeat(2), highest.repeat(2)


def coordinates(labels: Any, history: Data | None) -> Floats:
    """Give x positions: numbers, matplotlib's dates, or timedeltas in time units."""
    if isinstance(labels, np.ndarray) and labels.dtype.kind not in "mM":
        return labels.astype(np.float64, copy=False)
    if labels.dtype.kind == "m":
        unit = read_unit(history.axis.unit if history else "days")
        return np.asarray(labels / np.timedelta64(1, "s")) / (unit.nanoseconds / 1e9)
    if hasattr(labels, "to_timestamp"):
        labels = labels.to_timestamp()
    if getattr(labels, "tz", None) is not None:
        labels = labels.tz_convert(None)
    return np.asarray(mdates.date2num(np.asarray(labels)), dtype=np.float64)


def label_time(ax: Axes, labels: Any, history: Data | None) -> None:
    name = getattr(labels, "name", None)
    if labels.dtype.kind in "fiu":
        ax.set_xlabel("t")
    elif labels.dtype.kind == "m":
        unit = history.axis.unit if history else "days"
        ax.set_xlabel(f"{'t' if name is None else name} ({unit})", parse_math=False, usetex=False)
    else:
        zone = getattr(labels, "tz", None)
        ax.xaxis_date(zone)
        locator = mdates.AutoDateLocator(tz=zone)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(mdates.ConciseDateFormatter(locator, tz=zone))
        if zone is not None:
            ax.set_xlabel(f"time ({zone})")
