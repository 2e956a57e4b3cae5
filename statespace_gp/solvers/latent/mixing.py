"""Steps towards a fixed point: damped site by site while it is far, and accelerated once near."""

import math

import numpy as np

from ...core.jit import entry
from ...core.problem import Array

_MEMORY = 5
_LEAST_DAMPING = 0.02
_ONES = np.ones(_MEMORY)


@entry
def _adapt(residual: Array, last: Array, boldest: float, damping: Array) -> None:
    """Slow down where a site has overshot, and speed up elsewhere."""
    for i in range(damping.size):
        turn = length = 0.0
        for j in range(last.shape[0]):
            turn, length = turn + residual[j, i] * last[j, i], length + last[j, i] ** 2
        factor = 0.5 if turn < -0.3 * length else 1.2
        damping[i] = min(max(damping[i] * factor, _LEAST_DAMPING), boldest)


class Mixer:
    """Arrays have the given `shape`, with a column for each site.

    A residual is a step in units that make sites alike. `boldest` is the largest share of a step
    to take, and `reach` the largest residual from which to extrapolate.
    """

    def __init__(self, shape: tuple[int, ...], boldest: float = 1.0, reach: float = math.inf):
        self.boldest, self.reach, self.damping = boldest, reach, np.full(shape[-1], boldest)
        self.points, self.residuals = np.empty((2, _MEMORY, math.prod(shape)))
        self.products = np.empty((_MEMORY, _MEMORY))
        self.last: Array | None = None
        self.size = math.inf  # of the last residual, squared
        self.count = 0  # of the steps that extrapolation may use

    def advance(self, x: Array, step: Array, residual: Array, worst: float) -> tuple[Array, Array]:
        """Give the damped point, and a better guess. `worst` is the residual's largest entry."""
        size = float(np.vdot(residual, residual))
        if self.last is not None and (size > self.size or self.count < 2):
            _adapt(residual, self.last, self.boldest, self.damping)
        if worst > self.reach or size > 4 * self.size:
            self.count = 0
        self.last, self.size, damped = residual, size, self.damping * step
        damped += x
        return damped, damped if worst > self.reach else self._extrapolate(damped, residual)

    def _extrapolate(self, point: Array, residual: Array) -> Array:
        """Anderson's method: the combination of recent points whose residual is least."""
        from scipy.linalg.lapack import dposv

        slot, self.count = self.count % _MEMORY, self.count + 1
        own = slice(min(self.count, _MEMORY))
        self.points[slot], self.residuals[slot] = point.ravel(), residual.ravel()
        products = self.residuals[own] @ self.residuals[slot]
        products[slot] *= 1 + 1e-10
        self.products[slot, own] = self.products[own, slot] = products
        _, weights, failure = dposv(self.products[own, own], _ONES[own])
        if failure or self.count == 1:
            return point
        return (weights / weights.sum() @ self.points[own]).reshape(point.shape)
