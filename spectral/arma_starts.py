"""Quick estimates of ARMA models, from which the chains start."""

import math
from itertools import product

import numpy as np

from ..core.problem import Array
from ..kernels.arma import partial_autocorrelations
from .arma_chain import Target, log_prior
from .arma_likelihood import evaluate, predictors, whiten

_MOST_MIXED = 8  # terms in each polynomial of a mixed start
_MOST_ROWS = 20_000


def burg(y: Array, most: int) -> Array:
    """The vector u of Burg's autoregression, whose order minimises AIC."""
    forward, backward, partial = y, y, np.zeros(most)
    for j in range(most):
        forward, backward = forward[1:], backward[:-1]
        k = 2 * (forward @ backward) / (forward @ forward + backward @ backward + 1e-300)
        partial[j] = k = min(max(k, 1e-9 - 1), 1 - 1e-9)
        forward, backward = forward - k * backward, backward - k * forward
    aic = np.append(0.0, np.cumsum(len(y) * np.log1p(-(partial**2)) + 2))
    return np.arctanh(partial[: aic.argmin()])


def innovations(y: Array, u: Array) -> Array:
    """Those of the autoregression `u`."""
    errors = np.empty(len(y))
    whiten(y, predictors(u), errors)
    return errors


def _coordinates(coefficients: Array) -> Array:
    """The vector u of 1 - c[0] z - ..., with its roots pushed outside the unit circle."""
    push = 1e-4
    while True:
        try:
            return np.arctanh(partial_autocorrelations(coefficients.tolist()))
        except ValueError:
            coefficients = coefficients / (1 + push) ** np.arange(1, len(coefficients) + 1)
            push *= 4


def starts(target: Target) -> list[tuple[Array, int]]:
    """Each (u, p): the two best of Hannan and Rissanen's regressions, Burg's, white noise, and
    then the runners-up."""
    y = target.series.y
    long = burg(y, min(2 * target.most_p, len(y) // 4))
    recent, most = y[-_MOST_ROWS:], min(_MOST_MIXED, len(y) // 8)
    windows = np.lib.stride_tricks.sliding_window_view
    lagged = np.hstack([windows(x, most + 1)[:, ::-1] for x in (recent, innovations(recent, long))])
    gram = lagged.T @ lagged
    gram += np.diag(1e-12 * np.diag(gram) + 1e-30)
    mixed = []
    for p, q in product(range(min(most, target.most_p) + 1), range(min(most, target.most_q) + 1)):
        if abs(p - q) <= 2 or p + q <= 6:
            kept = [*range(1, p + 1), *range(most + 2, most + 2 + q)]
            c = np.linalg.solve(gram[kept][:, kept], gram[kept, 0])
            mixed.append((np.append(_coordinates(c[:p]), _coordinates(-c[p:])), p))

    def score(model: tuple[Array, int]) -> float:
        value = evaluate(target.series, *model).log_likelihood + log_prior(target, *model)
        return value - 0.5 * len(model[0]) * math.log(len(y) / math.tau)

    pure = max(((long[:p], p) for p in range(min(len(long), target.most_p) + 1)), key=score)
    first, second, *others = sorted(mixed, key=score, reverse=True)
    return [first, second, pure, (np.empty(0), 0), *others[:6]]
