"""Steps towards a fixed point: damped site by site while it is far, and accelerated once near."""

import math

import numpy as np

from ..core.problem import Array

_MEMORY = 5
_LEAST_DAMPING = 0.02


class Mixer:
    """Arrays have shape (2, latents, n). A residual is a step in units that make sites alike.

    Parameters
    ----------
    boldest : float
        The largest share of a step to take.
    reach : float
        The largest residual from which to extrapolate.
    """

    def __init__(self, boldest: float = 1.0, reach: float = math.inf) -> None:
        self.boldest, self.reach = boldest, reach
        self.damping: Array | float = boldest
        self.last: Array | None = None
        self.size = math.inf  # of the last residual, squared
        self.count = 0  # of the steps that extrapolation may use

    def advance(self, x: Array, step: Array, residual: Array, worst: float) -> tuple[Array, Array]:
        """Give the damped point, and a better guess. `worst` is the residual's largest entry."""
        size, near = float(np.vdot(residual, residual)), worst < self.reach
        if self.last is None:
            self.points, self.residuals = np.empty((2, _MEMORY, x.size))
            self.products = np.empty((_MEMORY, _MEMORY))
        elif size > self.size or self.count < 2:
            turn, length = (np.einsum("ijk,ijk->k", r, self.last) for r in (residual, self.last))
            factor = np.where(turn < -0.3 * length, 0.5, 1.2)  # slow down where a site overshot
            self.damping = np.clip(self.damping * factor, _LEAST_DAMPING, self.boldest)
        if not near or size > 4 * self.size:
            self.count = 0
        self.last, self.size = residual, size
        damped = x + self.damping * step
        return damped, self._extrapolate(damped, residual) if near else damped

    def _extrapolate(self, point: Array, residual: Array) -> Array:
        """Anderson's method: the combination of recent points whose residual is least."""
        slot, self.count = self.count % _MEMORY, self.count + 1
        own = slice(min(self.count, _MEMORY))
        self.points[slot], self.residuals[slot] = point.ravel(), residual.ravel()
        products = self.residuals[own] @ self.residuals[slot]
        products[slot] = products[slot] * (1 + 1e-10) + 1e-300
        self.products[slot, own] = self.products[own, slot] = products
        if self.count == 1:
            return point
        weights = np.linalg.solve(self.products[own, own], np.ones(len(products)))
        return np.reshape(weights / weights.sum() @ self.points[own], point.shape)
