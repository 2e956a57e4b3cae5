"""Bands that allow for outliers which might be true values after all."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.problem import Array
from ..inputs import check_count, read_rng
from ..solvers import Points, Signal
from ..solvers.latent import observing
from .history import History
from .posterior import Posterior

if TYPE_CHECKING:
    from .gp import GP

_MOST_PULLS = 200
_SHARE = 1e-5


class Widened(Posterior):
    """The posterior given pseudo-observations, some of which stand for doubtful outliers.

    The pull of each on f is random, with the variance `doubt`. That adds to f's variance at any
    time the sum of doubt times the squared covariance. A little more precision at those points, in
    proportion to their doubt, takes away a small share of the same sum.
    """

    def __init__(self, gp: GP, history: History, doubt: Array) -> None:
        super().__init__(gp, history)
        self._doubt, self._variance = doubt, np.asarray(self.data.variance)

    def _given(self, values: Array, variance: Array) -> Posterior:
        solver = observing(self._history.solver, self._process, values, variance)
        return Posterior(self.gp, History.of(solver, self._process))

    @cached_property
    def _firmer(self) -> Posterior:
        return self._given(self.data.y, 1 / (1 / self._variance + _SHARE * self._doubt))

    def _moments(self, points: Points, signals: list[Signal], derivative: int = 0) -> Any:
        mean, var = super()._moments(points, signals, derivative)
        less = self._firmer._moments(points, signals, derivative)[1]
        return mean, var + np.maximum(var - less, 0.0) / _SHARE

    def sample(self, t: Any = None, size: int | None = None, rng: Any = None, **more: Any) -> Array:
        """Each path has pulls of its own, until there are so many that they share them."""
        rng, paths = read_rng(rng), []
        count = 1 if size is None else check_count(size, "size")
        for own in np.array_split(np.arange(count), min(count, _MOST_PULLS)):
            values = rng.normal(self.data.y, self._variance * self._doubt**0.5)
            paths.append(self._given(values, self._variance).sample(t, len(own), rng, **more))
        return paths[0][0] if size is None else np.vstack(paths)
