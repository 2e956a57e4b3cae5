"""Anderson's acceleration of a fixed-point iteration, with damping that adapts."""

import numpy as np

from ..core.problem import Array

_MEMORY = 5
_NEAR = 0.3


class Mixer:
    def __init__(self) -> None:
        self.damping = 1.0
        self.points: list[Array] = []
        self.residuals: list[Array] = []
        self.last = None

    def advance(self, x: Array, step: Array, residual: Array) -> tuple[Array, Array]:
        residual = residual.ravel()
        size = np.sqrt(residual @ residual)
        if self.last is not None:
            previous, before = self.last
            if size > 0.7 * before and residual @ previous < -0.3 * size * before:
                self.damping *= 0.6
                self.points, self.residuals = [], []
            elif size > 2 * before:
                self.points, self.residuals = [], []
        self.last = residual, size
        damped = x + self.damping * step
        if np.abs(residual).max() > _NEAR:
            self.points, self.residuals = [], []
            return damped, damped
        self.points = [*self.points[-_MEMORY:], damped.ravel()]
        self.residuals = [*self.residuals[-_MEMORY:], residual]
        if len(self.points) < 2:
            return damped, damped
        changes = residual - np.array(self.residuals[:-1])
        gram = changes @ changes.T
        gram.flat[:: len(gram) + 1] *= 1 + 1e-8
        gram.flat[:: len(gram) + 1] += 1e-300
        weights = np.linalg.solve(gram, changes @ residual)
        mixed = damped - (weights @ (self.points[-1] - np.array(self.points[:-1]))).reshape(x.shape)
        return damped, mixed
