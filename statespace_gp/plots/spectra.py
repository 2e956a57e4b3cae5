"""The plot of a posterior spectrum."""

import numpy as np
from matplotlib.axes import Axes

from ..inputs import Data
from .curves import Floats, extremes, new_panels

_MOST_POINTS = 20_000


def plot_spectrum(
    ax: Axes | None,
    freq: Floats,
    median: Floats,
    pointwise: tuple[Floats, Floats],
    simultaneous: tuple[Floats, Floats],
    periodogram: tuple[Floats, Floats],
    level: float,
    data: Data,
    logarithmic: bool,
) -> Axes:
    """Draw a median and two bands over a periodogram, on a linear or `logarithmic` axis."""
    ax = new_panels(1, height=4.5)[0] if ax is None else ax
    x, y = periodogram
    # Thin the cloud, but keep its lines.
    shown = np.union1d(np.arange(0, len(x), len(x) // _MOST_POINTS + 1), extremes(x, y))
    size = 3 if len(x) < 1000 else 1
    ax.plot(x[shown], y[shown], ".", color="0.6", markersize=size, label="periodogram", zorder=0.9)
    (line,) = ax.plot(freq, median, linewidth=1.4, label="median")
    for name, band, alpha in (("pointwise", pointwise, 0.35), ("simultaneous", simultaneous, 0.15)):
        label = f"{100 * level:g}% {name}"
        ax.fill_between(freq, *band, color=line.get_color(), alpha=alpha, linewidth=0, label=label)
    ax.set(yscale="log", xscale="log" if logarithmic else "linear")
    ax.set_xlim(freq[0] if logarithmic else 0.0, freq[-1])
    # Ordinates near zero, and the band's far tails, would squeeze the rest.
    ax.set_ylim(median.min() / 100, 3 * max(min(pointwise[1].max(), 30 * median.max()), y.max()))
    unit = data.axis.unit or "time unit"
    ax.set_xlabel(f"frequency (cycles per {unit if unit[0].isdigit() else unit.removesuffix('s')})")
    label = "spectral density" + ("" if data.name is None else f" of {data.name}")
    ax.set_ylabel(label, parse_math=False, usetex=False)
    ax.legend(loc="best")
    return ax
