"""Reversible-jump Metropolis steps over ARMA models of every order.

The prior on the orders is proportional to 1 / ((1 + p) (1 + q))^2. The last partial
autocorrelation of each polynomial is uniform on (-1, 1). Each earlier one is uniform or, as
likely, small: a seasonal lag need not pay in full for all the lags before it.
"""

import math
from typing import NamedTuple

import numpy as np

from ..core.jit import entry, routine
from ..core.problem import Array
from .arma_likelihood import Complete, evaluate
from .atlas import Atlas, jump, log_density, stride

SMALL = 0.15  # the sd of a small partial autocorrelation
_EXTREME = 12.0  # beyond this u, rounding would put roots on the unit circle
_BOLD = 0.6  # the sd of a newborn u that is not near zero

P, Q, MEAN, VARIANCE, U = range(5)  # the columns of a record; u fills those from U on


class Target(NamedTuple):
    series: Complete
    most_p: int
    most_q: int


@routine
def _normal(x: float, sd: float) -> float:
    return math.exp(-0.5 * (x / sd) ** 2) / (sd * math.sqrt(math.tau))


@entry
def log_prior(target: Target, u: Array, p: int) -> float:
    q = len(u) - p
    if p > target.most_p or q > target.most_q:
        return -math.inf
    density = (6 / math.pi**2 / ((1 + p) * (1 + q))) ** 2
    for j in range(p + q):
        uniform = 0.5 / math.cosh(u[j]) ** 2 if abs(u[j]) < _EXTREME else 0.0
        last = j == p - 1 or j == p + q - 1
        density *= uniform if last or not uniform else 0.5 * (uniform + _normal(u[j], SMALL))
    return math.log(density) if density else -math.inf


@routine
def _resize(u: Array, p: int, n: int, rng: np.random.Generator) -> tuple[Array, int, float]:
    """Add or drop the last terms of either polynomial or both; give the log proposal ratio."""
    change, side, shy = 1 if rng.random() < 0.5 else -1, rng.random(), 2.0 / math.sqrt(n)
    while rng.random() < 0.25:
        change += 1 if change > 0 else -1
    q = len(u) - p
    new_p, new_q = p + change * (side < 0.6), q + change * (side > 0.4)
    if min(new_p, new_q) < 0:
        return u, p, -math.inf
    new, ratio = np.empty(new_p + new_q), 0.0
    for old_start, old, start, size in ((0, p, 0, new_p), (p, q, new_p, new_q)):
        for j in range(max(old, size)):
            x = u[old_start + j] if j < old else rng.standard_normal()
            if j >= old:
                x *= shy if rng.random() < 0.75 else _BOLD
            if j < size:
                new[start + j] = x
            if j >= min(old, size):
                birth = math.log(0.75 * _normal(x, shy) + 0.25 * _normal(x, _BOLD))
                ratio += birth if j < old else -birth
    return new, new_p, ratio


@routine
def _propose(
    atlas: Atlas, u: Array, p: int, n: int, rng: np.random.Generator
) -> tuple[Array, int, float]:
    move = rng.random()
    if move < 0.3:
        new, new_p = jump(atlas, rng)
        return new, new_p, log_density(atlas, u, p) - log_density(atlas, new, new_p)
    if move < 0.55:
        new = stride(atlas, u, p, rng)
        return new, p, -math.inf if new is u else 0.0
    if rng.random() < 0.5:
        return _resize(u, p, n, rng)
    if not len(u):
        return u, p, -math.inf
    # A sharp peak fixes its frequency far better than one part in the root of n.
    finest = n**-1.5 if rng.random() < 0.15 else n**-0.5
    new = u.copy()
    new[int(rng.random() * len(u))] += 1.5 * finest ** rng.random() * rng.standard_normal()
    return new, p, 0.0


@entry
def advance(
    target: Target, atlas: Atlas, start: Array, count: int, thin: int, rng: np.random.Generator
) -> tuple[Array, int]:
    """Continue from the record `start`. Return a record every `thin` steps, and the work done."""
    n, p = len(target.series.y), int(start[P])
    u = start[U : U + p + int(start[Q])].copy()
    found = evaluate(target.series, u, p)
    height, work = found.log_likelihood + log_prior(target, u, p), 0
    records = np.zeros((count, len(start)))
    for record in records:
        for _ in range(thin):
            new, new_p, ratio = _propose(atlas, u, p, n, rng)
            prior = log_prior(target, new, new_p)
            if ratio + prior > -math.inf:
                trial = evaluate(target.series, new, new_p)
                work += trial.work
                if math.log(rng.random()) < trial.log_likelihood + prior - height + ratio:
                    u, p, found, height = new, new_p, trial, trial.log_likelihood + prior
        variance = 0.5 * found.squares / rng.standard_gamma(0.5 * (n - 1))
        record[P], record[Q], record[VARIANCE] = p, len(u) - p, variance
        record[MEAN] = found.mean + math.sqrt(variance / found.precision) * rng.standard_normal()
        for j in range(len(u)):
            record[U + j] = u[j]
    return records, work


@entry
def log_evidence(target: Target, atlas: Atlas, count: int, rng: np.random.Generator) -> float:
    """The likelihood averaged over the prior, by importance sampling from the atlas."""
    total = -math.inf
    for _ in range(count):
        u, p = jump(atlas, rng)
        weight = log_prior(target, u, p) - log_density(atlas, u, p)
        if weight > -math.inf:
            total = np.logaddexp(total, weight + evaluate(target.series, u, p).log_likelihood)
    return total - math.log(count)
