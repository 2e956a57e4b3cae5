"""Canonical variate analysis: the state is the part of the past that best predicts the future."""

import math

import numpy as np

from ..core.problem import Array
from .factors import radius, scaled_inverse
from .minimal import from_shocks
from .moments import Moments
from .realization import Realization
from .selection import Selection, canonical_analysis, log_determinant, prediction_errors, regress

_PATIENCE = 8  # orders to try beyond the best so far, for each output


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
    recent = moments.inside(lags + 1)
    if order is None:
        order = _choose_order(weights, recent, window, errors[-1], count)
    elif order > len(weights):
        raise ValueError(
            f"order must be at most {len(weights)} for this series and {lags} lags, got {order}"
        )
    model = _stationary(weights[:order], recent, moments.padded(lags + 1), d)
    kept = np.arange(len(correlations)) < order
    return model, Selection("cva", aic, lags, correlations, kept)


def _stationary(weights: Array, inside: Array, padded: Array, d: int) -> Realization:
    """Least squares is the more accurate; near a unit root it can miss the variance, or explode."""
    A, C, shocks = regress(weights, inside, d)
    if radius(A) < 1 - 1e-9:
        model = from_shocks(A, C, shocks)
        if np.abs(np.log(model.sd**2 / np.diag(padded)[:d])).max() < math.log(3):
            return model
    return from_shocks(*regress(weights, padded, d))


def _choose_order(weights: Array, recent: Array, window: Array, floor: float, count: float) -> int:
    """Minimise Schwarz's criterion, with the errors that each order's own predictor makes.

    The canonical correlations alone would flatter high orders, more so the more lags there are.
    """
    d = len(recent) - weights.shape[1]
    best, least = 0, math.inf
    for order in range(len(weights) + 1):
        penalty = 2 * order * d * math.log(count) / count
        if floor + penalty > least or order > best + _PATIENCE * d:
            break
        score = _predictor_error(*regress(weights[:order], recent, d), window) + penalty
        if score < least:
            best, least = order, score
    return best


def _predictor_error(A: Array, C: Array, shocks: Array, window: Array) -> float:
    d = len(C)
    gain = shocks[:-d] @ shocks[-d:].T @ scaled_inverse(shocks[-d:] @ shocks[-d:].T)
    closed, taps = A - gain @ C, [np.eye(d)]
    if radius(closed) > 1.1:
        return math.inf
    for _ in range(len(window) // d - 1):
        taps.append(-C @ gain)
        gain = closed @ gain
    error = np.hstack(taps[::-1])
    return log_determinant(error @ window @ error.T)
