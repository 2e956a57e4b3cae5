"""Finds a series' periods, from its calendar and from its values.

The values are regressed on a line, their own past and the seasons known so far. The
residuals' periodogram, summed over harmonics, proposes a period. It is kept if adding its
harmonics to the regression repays a penalty for their number and for the search.
"""

import math
from functools import reduce
from itertools import accumulate
from typing import Any

import numpy as np

from ..core.problem import Array
from ..inputs import Data
from .detail import LONGEST_DRIFTING
from .schedule import Periods, Schedule, read_periods, tidy
from .structure import harmonics

_MOST_FOUND = 3
_WINDOW = 8192  # the latest steps, in which periods are sought
_SUMMED = 12  # harmonics
_FAMILIAR = (4, 5, 7, 12, 24, 48, 52, 96, 168, 288, 336, 365.25)  # these need less evidence
_HARMONIC_PENALTY = 5.0  # in deviance; a harmonic of pure noise gains 2


def choose_periods(
    period: Any, schedule: Schedule, data: Data, regressors: Array | None = None
) -> Periods:
    """The periods in steps, shortest first: those asked for, or else those that can be found."""
    if period is not None:
        return read_periods(period, schedule, data.axis.dated)
    y = np.log(data.y) if data.y.min() > 0 else data.y
    if regressors is not None and regressors.size and np.ptp(y):
        y = _residuals([np.ones(len(y)), *regressors.T], y - y[0])
    span = schedule.past[-1] + 1
    periods = [tidy(p) for p in schedule.cycles if span >= p * _fewest_cycles(p)]
    if len(schedule.cycles) == 1 or not np.ptp(y):  # a week or more apart, cycles are yearly
        return tuple(periods)
    y = _without_spikes((y - y[0]) / np.ptp(y))
    t = schedule.past[-1] - np.arange(min(int(span), _WINDOW))[::-1]
    values = np.interp(t, schedule.past, y)
    observed = schedule.past[np.searchsorted(schedule.past, t - 0.5)] <= t + 0.5
    while len(periods) < _MOST_FOUND and (found := _next_period(values, observed, periods)):
        periods.append(found)
    if span > _WINDOW and len(periods) < _MOST_FOUND and max(periods, default=0) < _WINDOW / 3:
        periods += _long_period(schedule.past, y, max(periods, default=1))
    # A short period's harmonics cover those of its divisors.
    return tuple(sorted(p for p in periods if not any(p < q <= 12 and q % p == 0 for q in periods)))


def _fewest_cycles(period: float) -> float:
    return 1.0 if period <= 12 else 1.5 if period <= LONGEST_DRIFTING else 2.0


def _without_spikes(y: Array) -> Array:
    """Flatten one or two lone wild values, which would hide a season. More could be one."""
    changes = np.diff(y)
    heights = np.minimum(abs(changes[1:]), abs(changes[:-1])) * (changes[1:] * changes[:-1] < 0)
    wild = np.flatnonzero(heights > 4 * np.quantile(abs(changes), 0.9)) + 1
    if len(wild) <= 2:
        y[wild] = (y[wild - 1] + y[wild + 1]) / 2
    return (y - y[0]) / (np.ptp(y) or 1.0)


def _long_period(t: Array, y: Array, known: float) -> list[float]:
    """Seek a period too long for the window, in averages over whole cycles of the longest known."""
    width = known * math.ceil(4 * t[-1] / _WINDOW / known)
    blocks = (t / width).astype(int)
    counts = np.bincount(blocks)
    seen = np.flatnonzero(counts)
    means = np.interp(np.arange(len(counts)), seen, np.bincount(blocks, y)[seen] / counts[seen])
    found = _next_period(means[:-1], counts[:-1] > 0, [])
    return [found * width] if found and found * width > _WINDOW / 3 else []


def _next_period(values: Array, observed: Array, known: list[float]) -> float | None:
    lags = [round(p) + j for p in known for j in (0, 1) if 5 * p < len(values)]
    first = max([2, *lags])
    rows = np.flatnonzero(observed[first:]) + first
    if (count := len(rows)) < 10:
        return None
    y, base = values[rows], [np.ones(count), rows / rows[-1], values[rows - 1]]
    for period, numbers in zip(known, harmonics(tuple(known)), strict=True):
        base += _waves(rows, period, numbers)
        base += [base[1] * wave for wave in _waves(rows, period, [1])]  # a slight error in it
    residuals = np.zeros(len(values))
    residuals[rows] = _residuals(base, y)
    if len(base) + len(lags) > count // 2 or (total := residuals @ residuals) < 1e-9 * count:
        return None

    # More of the past explains smoothness, loose cycles, a wandering level and drifting seasons.
    past = [values[rows - lag] for lag in {2, *lags}]
    sums = np.append(0.0, values.cumsum())
    for width in 4 ** np.arange(2, math.log(count / 4, 4)).astype(int):
        past.append((sums[rows] - sums[np.maximum(rows - width, 0)]) / np.minimum(rows, width))
    before = np.sum(_residuals(base + past, y) ** 2)
    if before > 1e-8 * total:
        base, most_left = base + past, 0.97 * before
    else:  # it would also account for an exact sinusoid
        before, most_left = total, 0.01 * total

    scores = {}
    for period in _proposals(residuals, count, known):
        columns, ends = list(base), []
        for j in harmonics((*known, period))[-1][:_SUMMED]:
            if len(columns) + 4 < count:
                columns += _waves(rows, period, [j])
                ends.append(len(columns))
        sizes = np.array(ends, int)
        after = np.maximum(_nested_errors(columns, y)[sizes - 1], 1e-8 * before)
        gains = (count - (sizes + len(base)) / 2) * np.log(before / after)
        gains -= _HARMONIC_PENALTY * np.arange(1, len(ends) + 1)
        gains -= _search_penalty(period, count, known)
        scores[period] = gains[after < most_left].max(initial=0.0)
    if not any(scores.values()):
        return None
    # A multiple of a period holds all its harmonics, so it must earn its place in a later round.
    best = max(scores, key=scores.__getitem__)
    rivals = np.array([p for p in scores if p < 0.6 * best and scores[p] > 0.6 * scores[best]])
    divisors = rivals[_divide(rivals, best, len(values))].tolist()
    return max(divisors, key=scores.__getitem__, default=best)


def _proposals(residuals: Array, count: int, known: list[float]) -> list[float]:
    """The most promising periods of each kind."""
    n = len(residuals)
    size = 1 << (32 * n).bit_length()
    power = np.abs(np.fft.rfft(residuals, size)) ** 2 * (2 / (residuals @ residuals))
    power[-1] /= 2
    familiar = np.array([p for p in _FAMILIAR if (2 if p <= 24 else 3) * p <= n], float)
    whole = np.arange(2.0, n // 3 + 1)
    fine = size / np.arange(math.ceil(3 * size / n), size // 2)
    proposals = []
    for periods in familiar, whole, fine:
        for period in known:  # leave out its own harmonics, and what cannot be told from them
            periods = periods[~_divide(periods, period, n)]
        bins = np.rint(np.arange(1, _SUMMED + 1)[:, None] * size / periods).astype(int)
        gains = np.where(bins <= size // 2, power.take(bins, mode="clip"), -np.inf)
        # The penalty shrinks with the residuals, since a strong season dominates their variance.
        left = max(1 - gains.max(initial=0.0) / count, 0.05)
        totals = reduce(np.maximum, accumulate(gains - _HARMONIC_PENALTY * left))
        proposals += periods[np.argsort(-totals)[: 1 if periods.size > n else 4]].tolist()
    proposals += periods[np.argsort(-gains[0])[:1]].tolist()  # the highest single peak
    return list(dict.fromkeys(proposals))


def _divide(parts: Array, whole: float, n: int) -> Array:
    """Which periods go into another a whole number of times, as far as n steps can show."""
    return np.abs(whole / parts - np.rint(whole / parts)) <= whole / n


def _search_penalty(period: float, count: int, known: list[float]) -> float:
    """In deviance. A wandering level easily mimics a few long cycles."""
    if period in _FAMILIAR and period <= 24 and not known:
        return 7.0
    search = 0.0 if period in _FAMILIAR else 2 * math.log(count) + 5 * (not period.is_integer())
    return 12.0 + search + 30 * period / count


def _waves(t: Array, period: float, numbers: list[int]) -> list[Array]:
    phase = 2 * np.pi / period * t
    return [np.cos(j * phase) for j in numbers] + [
        np.sin(j * phase) for j in numbers if 2 * j != period
    ]


def _residuals(columns: list[Array], y: Array) -> Array:
    design = np.array(columns)
    return y - np.linalg.lstsq(design @ design.T, design @ y, rcond=1e-13)[0] @ design


def _nested_errors(columns: list[Array], y: Array) -> Array:
    """The residual sum of squares on the first column, on the first two, and so on."""
    design = np.array([*columns, y])
    products = design @ design.T
    products[np.diag_indices(len(design))] += 1e-13 * len(y) * len(design)
    return np.cumsum(np.linalg.cholesky(products)[-1, :0:-1] ** 2)[::-1]
