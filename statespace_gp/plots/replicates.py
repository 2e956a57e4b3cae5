"""Plots of simulated series beside the real one."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..inputs import Data, Labels
from .curves import Floats, _draw_history, _envelope, coordinates, extremes, label_time, new_panels

_ACROSS = 4


def plot_replicates(
    ax: Axes | None,
    t: Labels,
    paths: Floats,
    band: tuple[Floats, Floats],
    level: float,
    source: str,
    history: Data | None,
) -> Axes:
    """Draw `paths`, a band and any observations. Of several groups, the first is shown."""
    ax = new_panels(1, height=4.0)[0] if ax is None else ax
    x = coordinates(t, history)
    rows = np.argsort(x, kind="stable")
    if history is not None and history.schema.groups:
        history = history.reordered(history.observed.group == 0)
        rows = rows[np.isin(rows, history.position)]
    x, (low, high) = x[rows], band
    label_time(ax, t, history)
    label = f"{100 * level:g}% of {source} draws"
    ax.fill_between(*_envelope(x, low[rows], high[rows]), color="0.88", label=label, zorder=-1)
    for path in paths[:, rows]:
        kept = extremes(x, path)
        ax.plot(x[kept], path[kept], linewidth=0.8, alpha=0.7, zorder=0.5)
    if history is not None:
        _draw_history(ax, history, x)
        if history.name is not None:
            ax.set_ylabel(str(history.name), parse_math=False, usetex=False)
    ax.legend(loc="best")
    return ax


def plot_statistics(statistics: Mapping[str, tuple[float, Floats]]) -> Figure:
    """Draw a panel for each statistic: its simulated values, and a line at the observed one."""
    import matplotlib.pyplot as plt

    across, down = min(len(statistics), _ACROSS), -(-len(statistics) // _ACROSS)
    figure = plt.figure(figsize=(1 + 2.2 * across, 0.4 + 2 * down), layout="constrained")
    for i, (name, (observed, simulated)) in enumerate(statistics.items()):
        ax = figure.add_subplot(down, across, i + 1, yticks=[])
        ax.hist(simulated, 25, color="C0", alpha=0.5, label="draws")
        ax.axvline(observed, color="k", label="data")
        ax.locator_params("x", nbins=3)
        ax.set_xlabel(name, parse_math=False, usetex=False)
    figure.axes[0].legend(loc="best")
    return figure
