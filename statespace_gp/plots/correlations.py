"""The plot of canonical correlations."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from .curves import Floats, new_panels

_MOST_LEFT_OUT = 20


def plot_correlations(
    correlations: Floats, kept: NDArray[np.bool_], labels: Sequence[str], ax: Axes | None = None
) -> Axes:
    """Draw a bar for each correlation, marking those that gave a state."""
    ax = new_panels(1, height=4.0)[0] if ax is None else ax
    rank = np.arange(1, len(correlations) + 1)
    left_out = ~kept & (np.cumsum(~kept) <= max(_MOST_LEFT_OUT, len(labels)))
    for shown, colour, name in ((kept, "C0", "in the state"), (left_out, "0.7", "left out")):
        if shown.any():
            ax.bar(rank[shown], correlations[shown], color=colour, label=name)
    if labels:
        ax.set_xticks(rank, labels, rotation=30, ha="right", parse_math=False, usetex=False)
        ax.set(xlabel="candidate for the state", ylabel="smallest canonical correlation")
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        ax.set(xlabel="canonical variable", ylabel="correlation of past and future")
    ax.set(xlim=(0.3, max(int(np.sum(kept | left_out)), 1) + 0.7), ylim=(0, 1.02))
    if left_out.any():
        ax.legend(loc="upper right")
    return ax
