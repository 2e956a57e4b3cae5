"""Canonical variate analysis: the state is the part of the past that best predicts the future."""

import math
from collections.abc import Iterable
from itertools import chain

import numpy as np

from ..core.problem import Array
from .factors import NEGLIGIBLE, radius
from .minimal import covariances, from_shocks
from .moments import Moments, toeplitz
from .realization import Realization
from .selection import Selection, canonical_analysis, log_determinant, prediction_errors, regress

_DECAYS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0)  # of the slowest mode, over the whole series
_SLOW = 0.95  # a pole's modulus

System = tuple[Array, Array, Array]  # A, C and the shocks, as `regress` gives them
Fit = tuple[System, Array]  # with its covariances


def cva(
    moments: Moments, order: int | None, lags: int | None, count: float
) -> tuple[Realization, Selection]:
    """Identify a standardised series that holds as much evidence as `count` complete rows."""
    longest, d = len(moments.sums) // 2, moments.sums.shape[1]
    window = moments.inside(longest + 1)
    errors = prediction_errors(window, d)
    aic = count * errors + 2 * d * d * np.arange(longest + 1)
    if lags is None:
        # Twice the autoregression's order makes the bias from the distant past negligible.
        lags = min(max(2 * int(aic.argmin()), (order or 0) // d + 2), longest)
    both, size = moments.inside(2 * lags), lags * d
    correlations, _, weights = canonical_analysis(
        both[:size, :size], both[size:, size:], both[size:, :size]
    )
    if order is not None and order > len(weights):
        raise ValueError(
            f"order must be at most {len(weights)} for this series and {lags} lags, got {order}"
        )
    inside, padded = moments.inside(lags + 1), moments.padded(lags + 1)
    orders = range(len(weights) + 1) if order is None else [order]
    fits = (_stable(weights[:k], inside, padded, moments.n, longest + 1) for k in orders)
    model = from_shocks(*_choose(fits, window, d, errors[-1], count))
    kept = np.arange(len(correlations)) < model.order
    return model, Selection("cva", aic, lags, correlations, kept)


def _stable(weights: Array, inside: Array, padded: Array, n: int, lags: int) -> list[Fit]:
    """Stable models with this state and about the series' variance, the safest first.

    Least squares is accurate, but near the unit circle it can miss the variance, or explode. Its
    poles are then moved. Regression on padded moments never fails, but can predict far worse.
    """
    d = len(inside) - weights.shape[1]
    (A, C, shocks), variances = regress(weights, inside, d), np.diag(padded)[:d]

    def plausible(A: Array) -> list[Fit]:
        if not radius(A) < 1 - 1e-9:
            return []
        R = covariances(A, C, shocks, lags)
        ratios = np.diag(R[0]) / variances
        return [((A, C, shocks), R)] if 1 / 3 < ratios.min() <= ratios.max() < 3 else []

    if found := plausible(A):
        return found
    largest, safe = max(radius(A), 0.5), regress(weights, padded, d)
    moved = [A * (1 - decay / n) / largest for decay in _DECAYS]
    moved.append(_balanced(A, shocks[:-d], weights @ inside[:-d, :-d] @ weights.T))
    return [(safe, covariances(*safe, lags)), *chain.from_iterable(map(plausible, moved))]


def _balanced(A: Array, shocks: Array, covariance: Array) -> Array:
    """Give each slow mode the damping at which its shocks sustain the variance that it has."""
    poles, right = np.linalg.eig(A)
    left = np.linalg.pinv(right)
    variances = np.abs(np.einsum("ij,jk,ik->i", left, covariance, left.conj()))
    losses = np.sum(np.abs(left @ shocks) ** 2, axis=1) / (variances + 1e-300)
    moved = np.sqrt(1 - losses.clip(1e-8, 1)) * np.exp(1j * np.angle(poles))
    return A + (right * np.where(np.abs(poles) > _SLOW, moved - poles, 0) @ left).real


def _choose(fits: Iterable[list[Fit]], window: Array, d: int, floor: float, count: float) -> System:
    """Of models of order 0, 1, 2, ..., the one with the least of Schwarz's criterion.

    It uses the errors that each model's own predictor makes on the data. The canonical
    correlations alone would flatter high orders, more so the more lags there are.
    """
    scored, penalty = [], 2 * d * math.log(count) / count
    for order, rivals in enumerate(fits):
        for rank, (system, R) in enumerate(rivals):
            implied = toeplitz(R) + NEGLIGIBLE * np.eye(len(window))
            if rank and not 0 < np.trace(np.linalg.solve(implied, window)) < 3 * len(window):
                continue  # it may predict well, but gives some combination of values no variance
            weights = np.linalg.solve(implied[:-d, :-d], implied[:-d, -d:])
            error = np.vstack([-weights, np.eye(d)])
            scored.append((log_determinant(error.T @ window @ error) + order * penalty, system))
        if any(score < floor + (order + 1) * penalty for score, _ in scored):
            break  # not even the errors of the longest autoregression would pay for more
    return min(scored, key=lambda pair: pair[0])[1]
