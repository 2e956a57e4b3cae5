"""Finds the pure tones in a series on a grid, and a straight trend.

Peaks of the periodogram are subtracted in turn. A group of them is then kept only if, by Laplace's
and Schwarz's approximations, sinusoids explain it better than a rational spectrum can. A tone's
frequency has a uniform prior, and its amplitude a log-uniform one.
"""

import math
from functools import partial
from itertools import product

import numpy as np

from ..core.problem import Array
from .arma.chain import Target
from .arma.likelihood import evaluate, innovations, prepare
from .arma.starts import best_regression, burg, maxima, resonant, score
from .gaps import interpolate
from .lines import LOG_ODDS, Lines

_MOST_LINES = 24
_MOST_ENTRIES = 2_000_000  # lines times values, beyond 8 lines
_NEAR = 6  # Fourier frequencies: lines that are closer may be one broad peak


def _refine(lines: Lines, y: Array, u: Array, steps: int) -> Lines:
    """Gauss and Newton's method, for errors that follow the autoregression `u`."""
    time, gaps = np.arange(1.0 - len(y), 1), np.isnan(y)
    for _ in range(steps):
        rows = np.vstack([lines.slopes(time), time**0, y - lines.values(time)])
        for row in rows:
            row[gaps] = np.nan
            row[:] = innovations(interpolate(row), u)
        gram = rows @ rows.T
        sizes = np.sqrt(np.diag(gram)[:-1]) + 1e-150
        inverse = np.linalg.pinv(gram[:-1, :-1] / sizes / sizes[:, None], 1e-10, hermitian=True)
        inverse *= np.outer(*[np.where(sizes > 1e-149, 1 / sizes, 0.0)] * 2)
        change = inverse @ gram[-1, :-1]
        variance = np.sum((rows[-1] - change @ rows[:-1]) ** 2) / (np.sum(~gaps) - len(change))
        lines = lines.moved(change[:-1], variance * inverse[:-1, :-1])
    return lines


def _candidates(y: Array) -> Lines:
    n, u = len(y), burg(interpolate(y), 1)
    lines = _refine(Lines.none(n).plus(0.0), y, u, 1)
    most = min(_MOST_LINES, max(_MOST_ENTRIES // n, 8), np.isfinite(y).sum() / 12)
    while len(lines.freq) <= most:
        rest = interpolate(lines.subtract(y))
        freq, heights, ratios = maxima(rest)
        apart = np.abs(freq[:, None] - lines.freq).min(1, initial=1.0) * n > 0.7
        if not (standing := (ratios > 1.5 * (math.log(n) + 3)) & apart & (freq * n > 2)).any():
            break
        new = freq[standing][heights[standing].argmax()]
        lines = _refine(lines.plus(0.5 if (0.5 - new) * n < 0.5 else new), y, burg(rest, 1), 3)
    return lines


def _settle(lines: Lines, y: Array) -> Lines:
    """Refit against the spectrum of what is left, until every line passes Wald's test."""
    while len(lines.freq):
        lines = _refine(lines, y, burg(interpolate(lines.subtract(y)), min(24, len(y) // 8)), 2)
        if (strong := lines.log_odds() > 0).all():
            break
        lines = lines.only(strong)
    return lines


def find_lines(y: Array) -> Lines:
    """`y` has NaN for missing values."""
    n, lines = len(y), _settle(_candidates(y), y)
    if not len(lines.freq):
        return lines
    order, occam = lines.freq.argsort(), lines.occam()
    groups = np.split(order, 1 + np.flatnonzero(np.diff(lines.freq[order]) * n > _NEAR))
    target = Target(prepare(interpolate(lines.subtract(y))), min(24, n // 4), n // 4)
    model, kept = best_regression(target), np.ones(len(order), bool)
    for group in sorted(groups, key=lambda group: lines.strengths()[group].max()):
        own = lines.only(np.isin(np.arange(len(order)), group))
        rival = target._replace(series=prepare(target.series.y + own.values(np.arange(1 - n, 1))))
        fitted = partial(evaluate, rival.series)
        other, height = best_regression(rival), score(target, model)
        choices = [(score(rival, other), other)]
        # A peak too narrow for a regression on a few lags, and yet no line.
        cost = evaluate(target.series, *model).log_likelihood - height - LOG_ODDS + 2
        centre = np.average(own.freq, weights=own.powers())
        for width, reach in product((2, 6, 18), (3, 8, 20, 60, n)):
            peaked = resonant(model, centre, width / n, width * reach / n)
            choices.append(
                (fitted(*peaked).log_likelihood - cost - (centre > 0) * math.log(n / width), peaked)
            )
        best, other = max(choices, key=lambda choice: choice[0])
        if best > height + occam[group].sum():
            target, model, kept[group] = rival, other, False
    return _settle(lines.only(kept), y)
