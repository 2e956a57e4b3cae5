"""Fills the gaps of a series on a grid, which NaN marks."""

from typing import Any

import numpy as np

from ..core.problem import Array
from ..kernels import ARMA
from ..solvers import outputs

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

    def fill(self, kernel: Any, mean: float, rng: np.random.Generator) -> Array:
        """A copy of the series, with its gaps drawn under this ARMA kernel."""
        rows, filled, (block,) = self._informative(kernel), self.y.copy(), kernel.blocks()
        block = block._replace(loading=block.loading[None])
        filled[rows] = mean + outputs.complete(block, self.y[rows, None] - mean, rng)[:, 0]
        return filled
