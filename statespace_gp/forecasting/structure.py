"""The structural model behind automatic forecasts, with time counted in steps.

    y = level + seasons + short-term term + regression + noise
    d level = (damped slope + steady slope) dt + a Wiener process

Each harmonic of a season is a rotating pair of states that wander from a random start. The
damped slope and the short-term term are Ornstein-Uhlenbeck processes. Timescales are set
beforehand, so the covariance of y is linear in the unknowns: one variance for each *source*.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..core.problem import Array, Model
from ..model.statespace import Block, assemble

T = dict(
    slope=0.5,
    slopen=1.0,
    short=2.0,
    shortn=0.0,
    decay=1.0,
    ddecay=1.0,
    eps=2.0,
    m=[0, -0.5, -2.5, -2.0, -0.5, -0.5, -3.0],
    s=[1, 1, 1, 1, 1, 1, 1],
    b=[0, 0, -1, -0.5, 0, 0, 0],
    c=[0] * 7,
    common=1.0,
)

_MOST_HARMONICS = 12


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


def harmonics(periods: tuple[float, ...]) -> list[list[int]]:
    """The harmonics of each period, in rising order, that no shorter period already has."""
    taken: list[float] = []
    chosen = []
    for period in periods:
        numbers = range(1, min(int(period / 2 + 1e-9), _MOST_HARMONICS) + 1)
        chosen.append([j for j in numbers if all(abs(j / period / f - 1) > 1e-6 for f in taken)])
        taken += [j / period for j in chosen[-1]]
    return chosen


@lru_cache(maxsize=512)
def structure(span: int, periods: tuple[float, ...], regressors: int = 0) -> Structure:
    """Build the model for data that cover `span` steps."""
    slope_rate, short_rate = (
        1 / (T["slope"] * 40 * (span / 40) ** T["slopen"]),
        1 / (T["short"] * (span / 40) ** T["shortn"]),
    )
    trend = [[0.0, 1.0, 1.0], [0.0, -slope_rate, 0.0], [0.0, 0.0, 0.0]]
    blocks = [_block(trend, 3), _block([[-short_rate]], 1)]
    owners = ["trend"] * 3 + ["short-term"]

    # Each source's (state, share of W, share of P0), and its spectrum.
    angles = np.pi * (np.arange(count := max(min(span, 2000) // 2, 1)) + 0.5) / count
    blur = T["eps"] / span  # no spectral line is narrower, over so short a record
    walk = 1 / (2 - 2 * np.cos(angles))
    sources = {
        "noise": ([], np.ones(count)),
        "level": ([(0, 1.0, 0.0)], walk),
        "damped slope": ([(1, 2 * slope_rate, 1.0)], walk * _line(angles, slope_rate)),
        "steady slope": ([(2, 0.0, 1.0)], walk * span * (np.arange(count) == 0) / 2),
        "short-term": (
            [(3, 2 * short_rate, 1.0)],
            np.sinh(short_rate) / (np.cosh(short_rate) - np.cos(angles)),
        ),
    }
    for period, numbers in zip(periods, harmonics(periods), strict=True):
        name = "season" if len(periods) == 1 else f"season {period:g}"
        fixed, drifting, lines, drifts = [], [], np.zeros(count), np.zeros(count)
        for j in numbers:
            angle, weight, dw = 2 * np.pi * j / period, j ** -T["decay"], j ** -T["ddecay"]
            blocks.append(_block([[0.0, angle], [-angle, 0.0]], 2))
            for state in len(owners), len(owners) + 1:
                fixed.append((state, 0.0, weight))
                drifting.append((state, dw, 0.0))
            owners += [name] * 2
            lines[min(int(angle / np.pi * count), count - 1)] += weight * span / 2
            drifts += dw * 0.5 / ((angles - angle) ** 2 + blur**2)
        sources |= {name: (fixed, lines), f"{name} drift": (drifting, drifts)}
    blocks += [_block([[0.0]], 1)] * regressors
    owners += ["regression"] * regressors

    model, d = assemble(blocks), len(owners)
    shares, vague = np.zeros((len(sources), 2 * d + 1)), np.zeros(2 * d + 1)
    for row, (states, _) in zip(shares, sources.values(), strict=True):
        for state, diffusion, initial in states:
            row[state], row[d + state] = diffusion, initial
    shares[0, -1] = vague[d] = vague[2 * d - regressors : -1] = 1.0
    entries = np.arange(d, 3 * d + 1) * (d + 2) + np.append(np.tile(np.arange(d), 2), d)
    loading = model.values[-1, :d]
    return Structure(
        tuple(sources),
        model,
        entries,
        shares,
        vague,
        np.array([spectrum for _, spectrum in sources.values()]),
        *_prior(span, periods),
        {name: loading * [owner == name for owner in owners] for name in dict.fromkeys(owners)},
    )


def _block(drift: list[list[float]], size: int) -> Block:
    return Block(drift, [1.0] + [0.0] * (size - 1), np.zeros((size, size)), np.zeros((size, size)))


def _line(angles: Array, rate: float) -> Array:
    return 2 * rate / (angles**2 + rate**2)


def _prior(span: int, periods: tuple[float, ...]) -> tuple[Array, Array]:
    rows = [0, 1, 2, 3, 4] + [5, 6] * len(periods)
    m = math.log(min(periods[0], 12)) if periods else 0.0
    centre = np.array(T["m"]) + np.array(T["b"]) * math.log(span / 40) + np.array(T["c"]) * m
    return centre[rows], np.linalg.inv(np.diag(np.array(T["s"])[rows] ** 2.0) + T["common"] ** 2)
