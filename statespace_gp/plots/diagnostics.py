"""One figure that shows where a model fails its data."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from .curves import Floats, coordinates, extremes, label_time

_LAGS = 40
_QUANTILES = 2000


def plot_diagnostics(innovations: Any, left_out: Any, break_times: Any, break_z: Floats) -> Figure:
    """Draw two `Residuals`, and the scores of level breaks. Dashed lines bound 95% of the noise."""
    import matplotlib.pyplot as plt
    from scipy.special import ndtri
    from statsmodels.tsa.stattools import acf

    z, history = innovations.standardised, innovations.history
    if len(z) < 3:
        raise ValueError(f"the plot needs 3 innovations, got {len(z)}")
    rows: Any = [["innovations"] * 2, ["quantiles", "correlations"], ["outliers", "breaks"]]
    figure, axes = plt.subplot_mosaic(rows, figsize=(9, 8), layout="constrained")
    limit: dict[str, Any] = {"color": "0.4", "linestyle": "--", "linewidth": 0.8}
    for name, title, labels, values in (
        ("innovations", "Standardised innovations", innovations.t, z),
        ("outliers", "Outliers: leave-one-out z", left_out.t, left_out.standardised),
        ("breaks", "Level breaks: z of a step", break_times, break_z),
    ):
        x = coordinates(labels, history)
        x, values = np.sort(x), values[np.argsort(x)]
        shown, ax = extremes(x, values), axes[name]
        ax.plot(x[shown], values[shown], ".", markersize=np.clip(80 / len(z) ** 0.5, 2, 6))
        bound = ndtri(0.025 / (1 if name == "innovations" else max(len(x), 1)))
        ax.axhline(bound, **limit)
        ax.axhline(-bound, **limit)
        ax.set_title(title)
        label_time(ax, labels, history)

    ranks = np.unique(np.r_[: min(100, len(z)), np.linspace(0, len(z) - 1, _QUANTILES).astype(int)])
    ranks = np.union1d(ranks, len(z) - 1 - ranks)
    axes["quantiles"].plot(ndtri((ranks + 0.5) / len(z)), np.sort(z)[ranks], ".", markersize=4)
    axes["quantiles"].axline((0, 0), slope=1, **limit)
    axes["quantiles"].set(title="Quantiles of the innovations", xlabel="normal quantile")

    correlations = acf(z, nlags=min(_LAGS, len(z) // 2))[1:]
    axes["correlations"].bar(np.arange(1, len(correlations) + 1), correlations, width=0.5)
    for sign in (-1, 1):
        axes["correlations"].axhline(sign * 1.96 / len(z) ** 0.5, **limit)
    axes["correlations"].set(title="Autocorrelation of the innovations", xlabel="lag, in points")
    return figure
