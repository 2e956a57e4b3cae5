"""Quick estimates of ARMA models, from which the chains start."""

import math
from functools import partial
from itertools import pairwise, product

import numpy as np

from ..core.problem import Array
from ..kernels.arma import partial_autocorrelations
from .arma_chain import Target, log_prior
from .arma_likelihood import evaluate, polynomial, predictors, prepare, whiten
from .atlas import Point

_MOST_MIXED = 8  # terms in each polynomial of a mixed start
_MOST_LINES = 8
_MOST_ROWS = 20_000


def burg(y: Array, most: int) -> Array:
    """The vector u of Burg's autoregression, whose order minimises AIC."""
    forward, backward, found = y, y, np.zeros(most)
    for j in range(most):
        forward, backward = forward[1:], backward[:-1]
        k = 2 * (forward @ backward) / (forward @ forward + backward @ backward + 1e-300)
        found[j] = k = min(max(k, 1e-9 - 1), 1 - 1e-9)
        forward, backward = forward - k * backward, backward - k * forward
    aic = np.append(0.0, np.cumsum(len(y) * np.log1p(-(found**2)) + 2))
    return np.arctanh(found[: aic.argmin()])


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


def _score(target: Target, model: Point) -> float:
    """Schwarz's approximation to the log posterior of the model's order."""
    value = evaluate(target.series, *model).log_likelihood + log_prior(target, *model)
    return value - 0.5 * len(model[0]) * math.log(len(target.series.y) / math.tau)


def _regressions(target: Target) -> tuple[list[Point], Point]:
    """Hannan and Rissanen's estimates, the best first; and Burg's best."""
    y = target.series.y
    long = burg(y, min(max(2 * target.most_p, 20), len(y) // 4))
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
    score = partial(_score, target)
    pure = max(((long[:p], p) for p in range(min(len(long), target.most_p) + 1)), key=score)
    return sorted(mixed, key=score, reverse=True), pure


def _lines(y: Array) -> tuple[list[float], Array]:
    """The angular frequencies of sinusoids that stand out, and the series without them."""
    from scipy.fft import next_fast_len, rfft

    n, found = len(y), list[float]()
    size, time = next_fast_len(4 * n, real=True), np.arange(n)
    edges = np.linspace(4, size // 2, min(n // 50, 200) + 2).astype(int)
    while len(found) < _MOST_LINES:
        power = np.abs(rfft(y * np.sin(math.pi * (time + 0.5) / n) ** 0.5, size)) ** 2 + 1e-300
        levels = [np.median(power[a:b]) for a, b in pairwise(edges)]
        background = np.interp(np.arange(len(power)), (edges[1:] + edges[:-1]) / 2, levels)
        standing = power > 1.5 * (math.log(n) + 3) * background
        standing[1:-1] &= power[1:-1] >= np.maximum(power[:-2], power[2:])
        if not (tops := 6 + np.flatnonzero(standing[6:-2])).size:
            break
        top = tops[power[tops].argmax()]
        left, middle, right = np.log(power[top - 1 : top + 2])
        found.append(math.tau / size * (top + (right - left) / (4 * middle - 2 * left - 2 * right)))
        waves = np.array([np.cos(found[-1] * time), np.sin(found[-1] * time)])
        y = y - np.linalg.solve(waves @ waves.T, waves @ y) @ waves
    return found, y


def _with_lines(target: Target) -> list[Point]:
    """A model of the background, times a pole and a nearby zero for each line that earns them.

    Regressions on a few lags cannot find these, and nor can small steps.
    """
    (lines, rest), n = _lines(target.series.y), len(target.series.y)
    if not lines:
        return []
    mixed, pure = _regressions(target._replace(series=prepare(rest)))
    best = max(mixed[0], pure, key=partial(_score, target._replace(series=prepare(rest))))
    found = []
    for line in lines:
        phi, theta = polynomial(best[0][: best[1]]), polynomial(best[0][best[1] :])
        trials = []
        for gap in (2 / n, 8 / n, 32 / n, n**-0.5, 3 * n**-0.5, 1.0):
            radii = math.exp(-0.3 / n), math.exp(-gap)
            pole, zero = ([1, -2 * r * math.cos(line), r * r] for r in radii)
            ar, ma = (
                _coordinates(-np.convolve(*pair)[1:]) for pair in ((phi, pole), (theta, zero))
            )
            trials.append((np.append(ar, ma), len(ar)))
        found.append(best := max(trials, key=partial(_score, target)))
    return found


def starts(target: Target) -> list[Point]:
    """Promising models, the best first, with Burg's autoregression among the first four."""
    mixed, pure = _regressions(target)
    scored = [(_score(target, model), model) for model in [*_with_lines(target), *mixed[:8]]]
    ranked = [
        model for score, model in sorted(scored, key=lambda pair: -pair[0]) if score > -math.inf
    ]
    return [ranked[0], ranked[:2][-1], pure, (np.empty(0), 0), *ranked[2:8]]
