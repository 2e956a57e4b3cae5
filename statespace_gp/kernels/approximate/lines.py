"""Finds the part of a covariance that never decays: a constant and undamped cosines."""

from typing import NamedTuple

import numpy as np

from ...core.problem import Array
from .poles import Curve

_SPREAD = 1 + np.random.default_rng(0).random(400)
_WINDOWS = [  # the first lag, the step, and the most poles
    (1e2, 0.23, 100),
    (1e4, 0.23, 100),
    (1e4, 0.031, 100),
    (1e4, 1.7, 100),
    (1e7, 0.23, 100),
    (1e2, 0.23, 300),
]


class Lines(NamedTuple):
    frequencies: Array  # angular
    variances: Array

    def __call__(self, t: Array) -> Array:
        return np.cos(t[..., None] * self.frequencies) @ self.variances

    def blocks(self, budget: float) -> list[tuple[Array, Array]]:
        """(F, h) for each line, but for the weakest, whose variances add up to under `budget`."""
        order = np.argsort(self.variances)
        kept = order[np.cumsum(self.variances[order]) > budget]
        return [
            (np.array([[0, w], [-w, 0]]), np.array([sd, 0])) if w else (np.zeros((1, 1)), sd[None])
            for w, sd in zip(self.frequencies[kept], np.sqrt(self.variances[kept]), strict=True)
        ]


def find_lines(curve: Curve) -> Lines:
    """The lines that explain the curve best at long lags, if any explain it."""
    best, far = Lines(np.empty(0), np.empty(0)), np.abs(curve(1e10 * _SPREAD)).max()
    if far < 1e-12 or np.abs(curve(1e13 * _SPREAD)).max() < 0.8 * far:
        return best
    least, lags = far / 100, 1e7 * _SPREAD
    for window in _WINDOWS:
        lines = _from_window(curve, *window)
        if (error := np.abs(lines(lags) - curve(lags)).max()) < least:
            best, least = lines, error
        if least < 1e-7:
            break
    return best


def _from_window(curve: Curve, start: float, step: float, most: int) -> Lines:
    """Frequencies from the shift invariance of a window, then Newton steps on ever longer lags."""
    t, rounding = start + step * np.arange(6 * most), 3e-15 * start
    windows = np.lib.stride_tricks.sliding_window_view(curve(t), 2 * most)
    _, sizes, vt = np.linalg.svd(windows, full_matrices=False)
    basis = vt[: min(np.sum(sizes > 30 * rounding), most)].T
    shift = np.linalg.lstsq(basis[:-1], basis[1:], None)[0]
    omega = np.unique(np.abs(np.angle(np.linalg.eigvals(shift)))) / step
    for reach in start * np.array([0, 0, 0.1, 1, 10, 100, 1e3]):
        lags = np.append(t, start + reach * _SPREAD)
        weights = 1 / lags  # a phase's rounding grows with the lag
        values, phases = weights * curve(lags), np.outer(lags, omega)
        cosines = weights[:, None] * np.cos(phases)
        variances = np.linalg.lstsq(cosines, values, None)[0]
        system = np.hstack([cosines, -np.sin(phases) / start])
        change = np.linalg.lstsq(system, values - cosines @ variances, None)[0][len(omega) :]
        strong = variances > rounding
        omega = (omega + (omega > 0) * change / start / np.maximum(variances, rounding))[strong]
    return Lines(omega, variances[strong])
