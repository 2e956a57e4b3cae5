"""Fills the gaps of a series on a grid, which NaN marks."""

import math
from typing import Any

import numpy as np

from ..core.problem import UNUSED, Array, make_series, split
from ..core.run import LANES, run
from ..core.sampler import simulate
from ..kernels import ARMA
from ..model.statespace import assemble

_NEAR = 200  # steps from a gap, within which leaving rows out would save little
_FORGOTTEN = 20.0  # e-folds


def interpolate(y: Array) -> Array:
    """Join the values on either side of each run of NaN."""
    known = np.flatnonzero(~np.isnan(y))
    return y if len(known) == len(y) else np.interp(np.arange(len(y)), known, y[known])


class Gaps:
    """Draws the `count` missing values of `y`, again and again."""

    def __init__(self, y: Array) -> None:
        from scipy.ndimage import distance_transform_cdt

        self.y, self.count = y, int(np.isnan(y).sum())
        self.distances = distance_transform_cdt(y == y) if self.count else np.empty(0)

    def _informative(self, kernel: ARMA) -> Any:
        """The rows within reach of a gap, which the inverse of the moving average sets."""
        if self.distances.max() < _NEAR:
            return slice(None)
        radius = np.abs(np.roots([1.0, *kernel.ma])).max(initial=0.01)
        return self.distances <= 2 * kernel.state_dim + _FORGOTTEN / max(1 - radius, 1e-9)

    def fill(self, kernel: ARMA, mean: float, rng: np.random.Generator) -> Array:
        """Matheron's rule, as in `Posterior.sample`, whose checks would cost most of the time."""
        rows, model = self._informative(kernel), assemble(kernel.blocks())
        y, loading = self.y[rows], split(model.values)[3].copy()
        grid = make_series(np.arange(len(y)).clip(0, 1.0), y[:, None], np.zeros(1))
        draw, smoothed = np.empty((len(y), 1)), np.empty((len(y), 2))
        simulate(model, grid, loading, rng, draw)
        draw += mean
        rest = grid._replace(values=y[:, None] - draw)
        if not math.isfinite(run(model, rest, LANES, UNUSED, loading, smoothed, UNUSED)[0]):
            raise ValueError("y is predictable to rounding error, and so has no spectral density")
        filled = self.y.copy()
        filled[rows] = np.where(np.isnan(y), draw[:, 0] + smoothed[:, 0], y)
        return filled
