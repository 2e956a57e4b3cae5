"""The structural model behind automatic forecasts, with time counted in steps.

    y = level + short-term + medium-term + seasons + regression + noise
    d level = (fast slope + slow slope + steady slope) dt + a Wiener process

The steady slope is constant. The other slopes, and the short- and medium-term terms, are
Ornstein-Uhlenbeck processes. A long record has room for one more between those two, and for a
smooth (Matern 3/2) term. Each harmonic of a season is a rotating pair of states that wander from
a random start. Timescales are set beforehand, so the covariance of y is linear in the unknowns:
one variance for each *source*.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..core.problem import Array, Model, split
from ..model.statespace import Block, assemble
from .schedule import Periods

# Settings are powers of the record's length and of its shortest period: a row (a, b, c) stands
# for exp(a) (span / 40)^b (period / 4)^c. docs/forecasting.md says how they were chosen.
_TIMESCALES = {
    "fast slope": (1.0, 0.0, 0.0),
    "slow slope": (3.7, 0.6, -0.4),
    "short-term": (0.75, 0.0, 0.15),
    "medium-term": (1.8, 0.9, 0.0),
    "intermediate": (1.3, 0.45, 0.1),
    "smooth": (1.3, 0.0, 0.15),
}
# The median of each standard deviation's log-normal prior, in typical changes; then its width.
_PRIORS = {
    "noise": (-0.4, 0.0, 0.25, 1.8),
    "level": (-1.2, 0.1, -0.05, 0.9),
    "fast slope": (-2.2, -0.15, -0.05, 0.75),
    "slow slope": (-2.5, -0.9, -0.35, 0.65),
    "steady slope": (-2.35, -0.7, -0.4, 0.6),
    "short-term": (-0.55, 0.0, 0.0, 1.0),
    "medium-term": (-0.35, 0.1, 0.0, 0.9),
    "intermediate": (-0.65, 0.0, 0.0, 1.2),
    "smooth": (-1.0, 0.0, 0.0, 1.2),
    "season": (-1.05, 0.0, 0.0, 1.35),
    "drift": (-3.7, 0.1, -0.3, 1.15),
}
_SHARED_WIDTH = 1.5  # of a factor common to all of them
_WIDENING = 150, 0.4  # past this span, widths grow by this share for each factor of e
_LONG = 400  # steps
_HARMONIC_DECAY = 1.3  # the variance of harmonic j falls as this power of j
_MOST_HARMONICS = 12, 6  # of the shortest period, and of each other
_MOST_FREQUENCIES = 4000


class Structure(NamedTuple):
    """What is the same for all series of one length and one set of periods."""

    sources: tuple[str, ...]
    model: Model  # with every variance zero
    entries: Array  # where the diagonals of W and P0, and the noise, lie in the model's values
    shares: Array  # (sources, entries) what a unit of each variance puts there
    vague: Array  # (entries,) marks the starts of the level and of the regression coefficients
    spectra: Array  # (sources, frequencies) of a unit of each variance, roughly
    centre: Array  # of the normal prior on the log standard deviations
    precision: Array  # of that prior
    readouts: dict[str, Array]  # of each component


class _Source(NamedTuple):
    states: list[tuple[int, float, float]]  # each one's index, and its shares of W and P0
    spectrum: Array


def harmonics(periods: Periods) -> list[list[int]]:
    """The harmonics of each period that no earlier one already has."""
    taken: list[float] = []
    chosen = []
    for period in periods:
        numbers = range(1, min(int(period / 2), _MOST_HARMONICS[bool(taken)]) + 1)
        chosen.append([j for j in numbers if all(abs(j / period / f - 1) > 1e-6 for f in taken)])
        taken += [j / period for j in chosen[-1]]
    return chosen


def season_name(period: float) -> str:
    return f"season {period:g}"


@lru_cache(maxsize=256)
def structure(span: int, periods: Periods, regressors: int = 0) -> Structure:
    """Build the model for data that cover `span` steps, with periods in rising order."""
    shortest = min(periods[0], 12) if periods else 1
    logs = np.array([1.0, math.log(span / 40), math.log(shortest / 4)])
    fast, slow, short, medium, between, smooth = np.exp(-np.array([*_TIMESCALES.values()]) @ logs)
    trend = np.diag([0.0, -fast, -slow, 0.0])
    trend[0, 1:] = 1.0
    drifts = [trend, [[-short]], [[-medium]]]
    owners = ["trend"] * 4 + ["short-term", "medium-term"]

    count = min(span // 2, _MOST_FREQUENCIES)
    angles = np.pi * (np.arange(count) + 0.5) / count
    walk = 1 / (2 - 2 * np.cos(angles))
    sources = {
        "noise": _Source([], np.ones(count)),
        "level": _Source([(0, 1.0, 0.0)], walk),
        "fast slope": _fading(1, fast, angles, walk),
        "slow slope": _fading(2, slow, angles, walk),
        "steady slope": _Source([(3, 0.0, 1.0)], walk * _line(0.0, count)),
        "short-term": _fading(4, short, angles),
        "medium-term": _fading(5, medium, angles),
    }
    if span > _LONG:
        drifts += [[[-between]], [[0.0, smooth], [-smooth, -2 * smooth]]]
        owners += ["medium-term", "short-term", "short-term"]
        spectrum = 4 * smooth**3 / (smooth**2 + angles**2) ** 2
        sources["intermediate"] = _fading(6, between, angles)
        sources["smooth"] = _Source([(7, 0.0, 1.0), (8, 4 * smooth, 1.0)], spectrum)
    priors = [_PRIORS[name] for name in sources]
    for period, numbers in zip(periods, harmonics(periods), strict=True):
        name = season_name(period)
        start, drift = _Source([], np.zeros(count)), _Source([], np.zeros(count))
        for j in numbers:
            angle, weight, first = 2 * np.pi * j / period, j**-_HARMONIC_DECAY, len(owners)
            drifts.append([[0.0, angle], [-angle, 0.0]])
            owners += [name] * 2
            start.states.extend([(first, 0.0, weight), (first + 1, 0.0, weight)])
            drift.states.extend([(first, weight, 0.0), (first + 1, weight, 0.0)])
            start.spectrum[:] += weight * _line(angle, count)
            drift.spectrum[:] += weight / 2 / ((angles - angle) ** 2 + count**-2.0)
        sources |= {name: start, f"{name} drift": drift}
        # A long season changes little from step to step, so it is more typical changes high.
        a, b, c, width = _PRIORS["season"]
        priors += [(a + 0.5 * math.log(max(period / 12, 1.0)), b, c, width), _PRIORS["drift"]]
    drifts += [[[0.0]]] * regressors
    owners += ["regression"] * regressors

    model, d, table = assemble([_block(F) for F in drifts]), len(owners), np.array(priors)
    shares, vague = np.zeros((len(sources), 2 * d + 1)), np.zeros(2 * d + 1)
    for row, source in zip(shares, sources.values(), strict=True):
        for state, diffusion, initial in source.states:
            row[state], row[d + state] = diffusion, initial
    shares[0, -1] = vague[d] = vague[2 * d - regressors : -1] = 1.0
    _, W, P, loading, noise, _ = split(np.arange(model.values.size).reshape(model.values.shape))
    widths = table[:, 3] * (1 + _WIDENING[1] * max(math.log(span / _WIDENING[0]), 0.0))
    return Structure(
        tuple(sources),
        model,
        np.concatenate([W.diagonal(), P.diagonal(), noise]),
        shares,
        vague,
        np.array([source.spectrum for source in sources.values()]),
        table[:, :3] @ logs,
        np.linalg.inv(np.diag(widths**2) + _SHARED_WIDTH**2),
        {
            name: model.values.take(loading[0]) * np.isin(owners, name)
            for name in dict.fromkeys(owners)
        },
    )


def _block(drift: Any) -> Block:
    """A process that is read from its first state, with its variances left at zero."""
    size = len(drift)
    return Block(drift, np.eye(size)[0], np.zeros((size, size)), np.zeros((size, size)))


def _fading(state: int, rate: float, angles: Array, gain: Array | float = 1.0) -> _Source:
    spectrum = np.sinh(rate) / (2 * np.sinh(rate / 2) ** 2 + 2 * np.sin(angles / 2) ** 2)
    return _Source([(state, 2 * rate, 1.0)], gain * spectrum)


def _line(angle: float, count: int) -> Array:
    """The spectrum of a sinusoid, all in the nearest of `count` frequencies."""
    return count * (np.arange(count) == min(int(angle / np.pi * count), count - 1))
