"""Quick estimates of ARMA models, from which the chains start."""

import math
from functools import partial
from itertools import product

import numpy as np

from ...core.problem import Array
from ...kernels.arma import partial_autocorrelations
from ..atlas import Point
from .chain import Target, log_prior
from .likelihood import evaluate, innovations, polynomial

_MOST_MIXED = 8  # terms in each polynomial of a mixed start
_MOST_RUNGS = 6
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


def levinson(R: Array, order: int) -> Array:
    """The vector u of the autoregression that has these first covariances."""
    c, error, partial = np.zeros(order), R[0] * (1 + 1e-14), np.zeros(order)
    for j in range(order):
        if not abs(k := (R[j + 1] - c[:j] @ R[j:0:-1]) / error) < 1:
            break
        c[:j] -= k * c[:j][::-1]
        c[j], partial[j], error = k, k, error * (1 - k * k)
    return np.arctanh(partial)


def is_predictable(y: Array) -> bool:
    """Whether a recursion gives a standardised series to within rounding. NaN is a gap."""
    if np.nanstd(y) < 1e-9:
        return True
    for size in (min(40, len(y) // 3), 6):
        windows = np.lib.stride_tricks.sliding_window_view(y, size)
        if len(windows) > 500:  # an even stride could hide a tone
            windows = windows[(np.arange(500) * 0.618034 % 1 * len(windows)).astype(int)]
        if len(windows := windows[~np.isnan(windows).any(1)]) >= 2 * size:
            weights = np.linalg.svd(windows, full_matrices=False)[2][-1]
            return bool(np.nanmean(np.correlate(y, weights) ** 2) < 1e-18)
    return False


def _coordinates(coefficients: Array) -> Array:
    """The vector u of 1 - c[0] z - ..., with its roots pushed outside the unit circle."""
    push = 1e-4
    while True:
        try:
            return np.arctanh(partial_autocorrelations(coefficients.tolist()))
        except ValueError:
            coefficients = coefficients / (1 + push) ** np.arange(1, len(coefficients) + 1)
            push *= 4


def score(target: Target, model: Point) -> float:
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
    key = partial(score, target)
    pure = max(((long[:p], p) for p in range(min(len(long), target.most_p) + 1)), key=key)
    return sorted(mixed, key=key, reverse=True), pure


def best_regression(target: Target) -> Point:
    mixed, pure = _regressions(target)
    return max(mixed[0], pure, key=partial(score, target))


def maxima(y: Array) -> tuple[Array, Array, Array]:
    """The frequencies of a periodogram's peaks, their logs, and their ratios to those around."""
    from scipy.fft import next_fast_len, rfft
    from scipy.ndimage import median_filter

    # Whitening a little keeps a steep background from leaking, but more would remove a line.
    n, y = len(y), innovations(y - y.mean(), burg(y - y.mean(), 1).clip(0))
    size, taper = 4 * next_fast_len(n, real=True), np.sin(math.pi * (np.arange(n) + 0.5) / n)
    power = np.abs(rfft(y * np.sqrt(taper), size)) ** 2 + 1e-300
    around = median_filter(power[::4], min(41, n // 4) | 1, mode="mirror").repeat(4)
    logs = np.log(np.append(power, power[-2]))
    tops = 1 + np.flatnonzero((logs[1:-1] > logs[:-2]) & (logs[1:-1] >= logs[2:]))
    left, middle, right = logs[tops - 1], logs[tops], logs[tops + 1]
    places = tops + (right - left) / (2 * (middle - left) + 2 * (middle - right))
    return places / size, middle, power[tops] / around[tops]


def resonant(model: Point, freq: float, width: float, reach: float) -> Point:
    """The model with one more peak: poles `width` inside the unit circle, and zeros `reach`."""
    (u, p), cosine, radii = model, math.cos(math.tau * freq), np.exp([-width, -reach])
    ar, ma = (
        _coordinates(
            -np.convolve(polynomial(own), [1, -2 * r * cosine, r * r] if freq else [1, -r])[1:]
        )
        for own, r in zip((u[:p], u[p:]), radii, strict=True)
    )
    return np.append(ar, ma), len(ar)


def _ladders(target: Target) -> list[Point]:
    """Real poles and zeros in turn, which make a power law, fitted by Whittle's likelihood.

    A regression on a few lags cannot see the lowest frequencies of a long series.
    """
    from scipy.optimize import minimize

    def model(depths: Array) -> Point:
        ar, ma = (_coordinates(-np.poly(np.tanh(own))[1:]) for own in np.split(depths, 2))
        return np.append(ar, ma), len(ar)

    def misfit(depths: Array) -> tuple[float, Array]:
        roots, (cosine, _, counts, power) = np.tanh(depths)[:, None], target.bins
        signs, gains = np.repeat([1.0, -1.0], len(depths) // 2), 1 - 2 * roots * cosine + roots**2
        logs = signs @ np.log(gains)
        ratios = power * np.exp(logs)
        pull = counts.sum() * ratios / ratios.sum() - counts
        slopes = signs * (2 * (roots - cosine) * (1 - roots**2) / gains @ pull)
        return counts.sum() * math.log(ratios.sum()) - counts @ logs, slopes

    found, deepest = [], 0.5 * math.log(len(target.series.y))
    for size in range(2, min(target.most_p, target.most_q, _MOST_RUNGS) + 1):
        start = np.linspace(0, deepest - 1, 2 * size).reshape(-1, 2).T[::-1].ravel()
        fit = minimize(misfit, start, jac=True, bounds=[(-deepest, deepest + 1)] * len(start))
        found.append(model(fit.x))
    return found


def starts(target: Target) -> list[Point]:
    """Promising models, the best first, with Burg's autoregression among the first four."""
    mixed, pure = _regressions(target)
    if target.bins.size:
        mixed = sorted(mixed[:8] + _ladders(target), key=partial(score, target), reverse=True)
    ranked = [model for model in mixed[:8] if score(target, model) > -math.inf] or [pure]
    return [ranked[0], ranked[:2][-1], pure, (np.empty(0), 0), *ranked[2:]]
