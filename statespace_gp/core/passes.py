"""The core as Python calls it: say what is wanted, and get it back by name."""

from typing import NamedTuple

import numpy as np

from .problem import UNUSED, Array, Model, Series
from .run import LANES, run


class Pointwise(NamedTuple):
    """Each point's innovation, and the log-likelihood's gradients for its own numbers."""

    errors: Array  # -v, of shape (n, columns)
    precision: Array  # 1 / s
    for_value: Array
    for_noise: Array  # its variance
    for_step: Array  # the first entry of its Q


class Solution(NamedTuple):
    """What one pass found. An array that was not asked for is empty.

    Attributes
    ----------
    deviance
        Minus twice the log-likelihood, less n log(2 pi). It is infinite if the data leave a
        diffuse coefficient undetermined, and NaN if the model cannot be evaluated.
    method
        The one that was accurate.
    singular
        The first point that has no variance, or -1.
    gradient : shaped like `model.values`
        That of the log-likelihood.
    estimates : (n, readouts * (columns + 1))
        Each readout's smoothed mean in each column, and then its variance.
    final : (states + columns, states + columns)
        [S M; . R] after the last point, where S S' = P and R'R = G.
    root : (columns, columns)
        That R.
    """

    deviance: float
    method: int
    singular: int
    gradient: Array
    estimates: Array
    final: Array
    root: Array

    @property
    def pointwise(self) -> Pointwise:
        """The estimates of a pass that was asked for these."""
        return Pointwise(self.estimates[:, :-4], *self.estimates[:, -4:].T)


def solve(
    model: Model,
    series: Series,
    method: int = LANES,
    *,
    final: bool = False,
    gradient: bool = False,
    pointwise: bool = False,
    readouts: Array = UNUSED,
) -> Solution:
    """Filter a series, and then differentiate it or smooth `readouts`, of shape (r, states).

    `method` is the first to try. Smoothing gives the final state too, if any column is diffuse.
    """
    (d, columns), n = model.start.shape, len(series.values)
    slope = np.empty(model.values.shape) if gradient or pointwise else UNUSED
    estimates = np.empty((n, columns + 4)) if pointwise else UNUSED
    last = root = UNUSED
    if len(readouts):
        estimates = np.empty((n, len(readouts) * (columns + 1)))
        final |= columns > series.targets
    if final:
        last = np.zeros((d + columns, d + columns))
        root = last[d:, d:]
    deviance, method, singular = run(model, series, method, slope, readouts, estimates, last)
    return Solution(deviance, method, singular, slope, estimates, last, root)
