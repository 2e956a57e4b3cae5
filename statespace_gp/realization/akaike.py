"""Akaike's stepwise choice of the state, with the conventions of SAS's PROC STATESPACE.

The state starts as y[n]. Predictions y_i[n+k | n] join it in turn, for as long as each adds a
significant canonical correlation with the past. The first that adds none is a combination of the
state so far, which gives a row of F; later leads of that output are then not tried.
"""

import math

import numpy as np

from ..core.problem import Array
from .factors import NEGLIGIBLE, radius, root, scaled_inverse, stationary_root
from .moments import Moments, toeplitz
from .realization import Realization
from .selection import Candidate, Selection, canonical_analysis, prediction_errors, regress

LONGEST = 10  # autoregression, by default


def akaike(
    moments: Moments, order: int | None, lags: int | None, count: float
) -> tuple[Realization, Selection]:
    """Identify a standardised series that holds as much evidence as `count` complete rows."""
    R, d = moments.sums / (moments.n - 1), moments.sums.shape[1]
    longest = len(R) // 2 - 1
    aic = count * prediction_errors(toeplitz(R[: longest + 1]), d)
    aic += 2 * d * d * np.arange(longest + 1)
    p = max(int(aic.argmin()), math.ceil((order or 0) / d)) if lags is None else lags - 1
    if order is not None and not d <= order <= p * d <= longest * d:
        raise ValueError(
            f"order must be from {d} to {min(p, longest) * d} with Akaike's method, whose state "
            f"holds every output, got {order}"
        )
    # Rows run from y[n-p] to y[n+p+1], so y_i[n+k] is at now + k d + i.
    window, now, size = toeplitz(R[: 2 * p + 2]), p * d, (p + 1) * d
    past = window[:size, :size]
    state, rows, candidates = list(range(d)), {}, []
    for entry in range(d, size if p else 0):
        if entry - d not in state:
            continue
        future = now + np.array([*state, entry])
        correlations, weights, _ = canonical_analysis(
            past, window[np.ix_(future, future)], window[future, :size]
        )
        freedom = size - len(future) + 1
        criterion = -count * math.log(max(1 - correlations[-1] ** 2, NEGLIGIBLE)) - 2 * freedom
        accepted = entry < now and (criterion > 0 if order is None else len(state) < order)
        lead, output = divmod(entry, d)
        candidates.append(Candidate(output, lead, float(correlations[-1]), criterion, accepted))
        if accepted:
            state.append(entry)
        else:
            rows[entry] = -weights[-1, :-1] / weights[-1, -1]

    F = np.zeros((len(state), len(state)))
    for i, entry in enumerate(state if p else []):
        if entry + d in state:
            F[i, state.index(entry + d)] = 1.0
        else:
            F[i, : len(rows[entry + d])] = rows[entry + d]
    if radius(F) < 1 - 1e-9:
        shocks = _responses(past, d)[state]
    else:  # regression on stationary moments cannot be unstable
        predictions = window[now + np.array(state), :size] @ scaled_inverse(past)
        F, _, shocks = regress(predictions, window[: size + d, : size + d], d)
        shocks = shocks[:-d]
    spread, H = stationary_root(F, shocks), np.eye(d, len(F))
    P, rank = spread @ spread.T, int(np.linalg.matrix_rank(F, NEGLIGIBLE))
    selection = Selection(
        "akaike",
        aic,
        p + 1,
        np.array([candidate.correlation for candidate in candidates]),
        np.array([candidate.accepted for candidate in candidates], bool),
        tuple(candidates),
        tuple((entry % d, entry // d) for entry in state),
    )
    return Realization(F, H, P @ H.T, shocks @ shocks.T, P, rank), selection


def _responses(window: Array, d: int) -> Array:
    """How y[n], y[n+1], ... respond to the shocks at n, in the Yule-Walker autoregression."""
    weights = window[-d:, :-d] @ scaled_inverse(window[:-d, :-d])
    error = np.hstack([-weights, np.eye(d)])
    shocks = root(error @ window @ error.T + NEGLIGIBLE * np.eye(d))
    path = np.vstack([np.zeros((len(window) - d, shocks.shape[1])), shocks])
    for _ in range(len(window) // d - 1):
        path = np.vstack([path[d:], weights @ path[d:]])
    return path
