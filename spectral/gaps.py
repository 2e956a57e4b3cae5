"""Fills the gaps of a series on a grid, which NaN marks."""

import math

import numpy as np

from ..core.problem import UNUSED, Array, make_series, split
from ..core.run import LANES, run
from ..core.sampler import simulate
from ..kernels import Kernel
from ..model.statespace import assemble


def interpolate(y: Array) -> Array:
    """Join the values on either side of each run of NaN."""
    known = np.flatnonzero(~np.isnan(y))
    return y if len(known) == len(y) else np.interp(np.arange(len(y)), known, y[known])


class Gaps:
    """Draws the `count` missing values of `y`, again and again."""

    def __init__(self, y: Array) -> None:
        self.y, self.count = y, int(np.isnan(y).sum())
        self.grid = make_series(np.arange(len(y)).clip(0, 1.0), y[:, None], np.zeros(1))

    def fill(self, kernel: Kernel, mean: float, rng: np.random.Generator) -> Array:
        """Matheron's rule, as in `Posterior.sample`, whose checks would cost most of the time."""
        model = assemble(kernel.blocks())
        loading = split(model.values)[3].copy()
        draw, smoothed = np.empty((len(self.y), 1)), np.empty((len(self.y), 2))
        simulate(model, self.grid, loading, rng, draw)
        draw += mean
        rest = self.grid._replace(values=self.y[:, None] - draw)
        if not math.isfinite(run(model, rest, LANES, UNUSED, loading, smoothed, UNUSED)[0]):
            raise ValueError("y is predictable to rounding error, and so has no spectral density")
        return np.where(np.isnan(self.y), draw[:, 0] + smoothed[:, 0], self.y)
