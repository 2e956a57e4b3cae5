"""Canonical variate analysis: the state is the part of the past that best predicts the future."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..core.problem import Array
from .factors import NEGLIGIBLE, radius
from .minimal import covariances, from_shocks
from .moments import Moments, toeplitz
from .realization import Realization
from .selection import Selection, canonical_analysis, log_determinant, prediction_errors, regress


class _Fit(NamedTuple):
    system: tuple[Array, Array, Array]  # as `regress` gives it
    covariances: Array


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
    fits = (_stationary(weights[:k], inside, padded, d, longest + 1) for k in orders)
    model = from_shocks(*_choose(fits, window, d, errors[-1], count).system)
    kept = np.arange(len(correlations)) < model.order
    return model, Selection("cva", aic, lags, correlations, kept)


def _stationary(weights: Array, inside: Array, padded: Array, d: int, lags: int) -> _Fit:
    """Least squares is the more accurate; near a unit root it can miss the variance, or explode."""
    system = regress(weights, inside, d)
    if radius(system[0]) < 1 - 1e-9:
        R = covariances(*system, lags)
        ratios = np.diag(R[0]) / np.diag(padded)[:d]
        if 1 / 3 < ratios.min() <= ratios.max() < 3:
            return _Fit(system, R)
    system = regress(weights, padded, d)
    return _Fit(system, covariances(*system, lags))


def _choose(fits: Iterable[_Fit], window: Array, d: int, floor: float, count: float) -> _Fit:
    """Of models of order 0, 1, 2, ..., the one with the least of Schwarz's criterion.

    It uses the errors that each model's own predictor makes on the data. The canonical
    correlations alone would flatter high orders, more so the more lags there are.
    """
    scored, penalty = [], 2 * d * math.log(count) / count
    for order, fit in enumerate(fits):
        implied = toeplitz(fit.covariances) + NEGLIGIBLE * np.eye(len(window))
        weights = np.linalg.solve(implied[:-d, :-d], implied[:-d, -d:])
        error = np.vstack([-weights, np.eye(d)])
        scored.append((log_determinant(error.T @ window @ error) + order * penalty, fit))
        if any(score < floor + (order + 1) * penalty for score, _ in scored):
            break  # not even the errors of the longest autoregression would pay for more
    return min(scored, key=lambda pair: pair[0])[1]
