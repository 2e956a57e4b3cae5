"""Chooses the poles of a sum of exponentials that follows a function."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...core.problem import Array
from .cascade import Lags, cascade

Curve = Callable[[Array], Array]


class Hankel:
    """Balanced truncations of the matrix k(t_i + t_j), for lags that may span many decades.

    Attributes
    ----------
    sizes : ndarray
        Its singular values over the largest: `sizes[d]` is about the error with d poles.
    """

    def __init__(self, curve: Curve, t: Array) -> None:
        upper = np.triu_indices(len(t))
        sums = (t[:, None] + t)[upper]

        def differences(at: Array, finest: float) -> tuple[Array, Array, Array]:
            step = 0.004 * np.minimum(at, finest)
            return (
                step,
                curve(at + step) - curve(at - step),
                curve(at + 2 * step) - curve(at - 2 * step),
            )

        for finest in 8.0 ** -np.arange(6):  # a weak ripple may be far faster than the main fall
            _, near, far = differences(t, finest)
            if np.abs(2 * near - far).max() < 3e-4 * np.abs(near).max():
                break
        step, near, far = differences(sums, finest)
        values, slopes = np.empty((2, len(t), len(t)))
        values[upper] = values.T[upper] = curve(sums)
        slopes[upper] = slopes.T[upper] = (8 * near - far) / (12 * step)
        # A slow term shows in every row, and a fast one only in the first: even that out.
        weights = (np.arange(len(t)) + 3.0) ** -0.5
        eigenvalues, vectors = np.linalg.eigh(weights[:, None] * values * weights)
        order = np.argsort(-np.abs(eigenvalues))
        sizes = np.abs(eigenvalues[order]) + 1e-300
        basis = weights[:, None] * vectors[:, order] / np.sqrt(sizes)
        self.drift = np.sign(eigenvalues[order, None]) * (basis.T @ slopes @ basis)
        self.sizes = sizes / sizes[0]

    def poles(self, order: int) -> Any:
        return np.linalg.eigvals(self.drift[:order, :order])


class Projection(NamedTuple):
    """The best weights c for some poles. All that meet the conditions are c + free z, and they
    change the weighted residual by -orthogonal z."""

    poles: Any
    F: Array
    b: Array
    basis: Array
    c: Array
    free: Array
    orthogonal: Array
    residual: Array
    meet: Array  # maps values for the conditions to weights that give them

    @property
    def cost(self) -> float:
        return float(self.residual @ self.residual)


class Samples:
    """Values to be fitted by c' exp(F t) b, with k(0) exact and the first odd derivatives zero."""

    def __init__(self, lags: Lags, values: Array, derivatives: int) -> None:
        self.lags, self.values, self.derivatives = lags, values, derivatives
        self.weights = np.ones(len(values))

    def _conditions(self, F: Array, b: Array) -> Array:
        powers = [b]
        for _ in range(2 * self.derivatives):
            powers.append(F @ powers[-1])
        return np.array([b, *powers[1::2]])

    def project(self, poles: Any) -> Projection:
        """Poles that are unstable, or that the lags cannot resolve, are moved first."""
        poles = poles / np.maximum(1.0, np.abs(poles) * self.lags.unit)
        poles = 1j * poles.imag - np.maximum(np.abs(poles.real), 2 / self.lags.t[-1])
        F, b = cascade(poles)
        basis, count = self.lags.propagate(F, b), self.derivatives + 1
        units = 1 / np.abs(basis).max(0)
        q, r = np.linalg.qr((self._conditions(F, b) * units).T, "complete")
        q *= units[:, None]
        meet = q[:, :count] @ np.linalg.inv(r[:count].T)
        c = meet[:, 0] * self.values[0]
        orthogonal, r = np.linalg.qr(self.weights[:, None] * (basis @ q[:, count:]))
        free = q[:, count:] @ np.linalg.inv(r)
        for _ in range(2):  # the second pass wins back digits lost to the inverse
            c = c + free @ (self.weights * (self.values - basis @ c) @ orthogonal)
        residual = self.weights * (self.values - basis @ c)
        return Projection(poles, F, b, basis, c, free, orthogonal, residual, meet)

    def reweight(self, errors: Array) -> None:
        """A damped step of Lawson's iteration, which takes least squares towards minimax."""
        errors = np.abs(errors) + 1e-17
        weights = self.weights * np.sqrt(errors / errors.max() + 0.1)
        self.weights = np.maximum(weights / weights.max(), 0.03)

    def improve(self, fit: Projection, steps: int) -> Projection:
        """Levenberg-Marquardt steps on the poles, with the weights projected out.

        A step is a feedback F - b g', so that real poles can merge into pairs, and pairs split.
        """
        damping = 1.0
        for _ in range(steps):
            F, b, d = fit.F, fit.b, len(fit.b)
            twice = np.block([[F, np.outer(b, fit.c)], [0 * F, F]]), np.append(0 * b, b)
            slopes = self.lags.propagate(*twice)[:, :d]
            slopes -= fit.basis @ (fit.meet @ self._conditions(*twice)[:, :d])
            units = np.where(b > 0, b, np.roll(b, -1))
            slopes *= self.weights[:, None] * units
            slopes -= fit.orthogonal @ (fit.orthogonal.T @ slopes)
            u, s, vt = np.linalg.svd(slopes, full_matrices=False)
            pull = s * (fit.residual @ u)
            for _ in range(6):
                feedback = units * (pull / (s * s + damping * fit.cost + 1e-300) @ vt)
                trial = self.project(np.linalg.eigvals(F + np.outer(b, feedback)))
                if trial.cost < fit.cost:
                    break
                damping *= 8
            else:
                break
            settled = trial.cost > 0.97 * fit.cost and damping < 1
            fit, damping = trial, damping / 6
            if settled:
                break
        return fit
