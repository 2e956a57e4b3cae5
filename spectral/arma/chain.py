"""Reversible-jump Metropolis steps over ARMA models of every order.

The prior on the orders is proportional to 1 / ((1 + p) (1 + q))^2. The last partial
autocorrelation of each polynomial is uniform on (-1, 1). Each earlier one is uniform or, as
likely, small: a seasonal lag need not pay in full for all the lags before it.

The exact likelihood of a long series with a long memory is slow. A whole walk by Whittle's
likelihood then serves as one proposal, which the exact likelihood accepts or rejects.
"""

import math
from typing import NamedTuple

import numpy as np

from ...core.problem import UNUSED, Array
from ..atlas import Atlas, jump, log_density, pick, stride
from ..jit import entry, routine
from .likelihood import Complete, evaluate, normal
from .roots import find_roots, from_roots, move_roots
from .whittle import approximate

SMALL = 0.15  # the sd of a small partial autocorrelation
_EXTREME = 12.0  # beyond this u, rounding would put roots on the unit circle
_BOLD = 0.6  # the sd of a newborn u that is not near zero
_HOPELESS = -30.0  # the log proposal ratio of a move whose reverse is never proposed

P, Q, MEAN, VARIANCE, U = range(5)  # the columns of a record; u fills those from U on


class Target(NamedTuple):
    series: Complete
    most_p: int
    most_q: int
    bins: Array = UNUSED  # if any, the chains walk by Whittle's likelihood


class Maps(NamedTuple):
    """Where proposals are worth making."""

    models: Atlas
    pairs: Atlas  # of a pole and a zero; it may be empty
    lines: Array  # angular frequencies for a new pole


class Place(NamedTuple):
    u: Array
    p: int
    value: float  # the log-likelihood by which the chain walks
    work: int  # that it took to come here


@entry
def log_prior(target: Target, u: Array, p: int) -> float:
    q = len(u) - p
    if p > target.most_p or q > target.most_q:
        return -math.inf
    density = (6 / math.pi**2 / ((1 + p) * (1 + q))) ** 2
    for j in range(p + q):
        uniform = 0.5 / math.cosh(u[j]) ** 2 if abs(u[j]) < _EXTREME else 0.0
        last = j == p - 1 or j == p + q - 1
        density *= uniform if last or not uniform else 0.5 * (uniform + normal(u[j], SMALL))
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
                birth = math.log(0.75 * normal(x, shy) + 0.25 * normal(x, _BOLD))
                ratio += birth if j < old else -birth
    return new, new_p, ratio


@routine
def _graft(atlas: Atlas, u: Array, p: int, rng: np.random.Generator) -> tuple[Array, int, float]:
    """Take the orders of a chart, and from it only the terms that `u` lacks.

    That crosses a run of useless lags to a useful one, where a whole new model would be too poor.
    """
    there = pick(atlas, -1, 0, rng)[0]
    (here, weight), size, new_p = (
        pick(atlas, len(u), p, rng),
        atlas.sizes[there],
        atlas.splits[there],
    )
    if here < 0 or (size == len(u) and new_p == p):
        return u, p, -math.inf
    new, ratio = np.empty(size), math.log(weight / pick(atlas, size, new_p, rng)[1])
    for old_start, old, start, count in ((0, p, 0, new_p), (p, len(u) - p, new_p, size - new_p)):
        for j in range(min(old, count)):
            new[start + j] = u[old_start + j]
        for j in range(min(old, count), max(old, count)):
            i, row = (here, old_start + j) if j < old else (there, start + j)
            centre, variance = atlas.centres[i, row], 0.0
            for entry_of_root in atlas.roots[i, row]:
                variance += entry_of_root**2
            if j < old:
                ratio += math.log(normal(u[row] - centre, math.sqrt(variance)))
            else:
                new[row] = centre + math.sqrt(variance) * rng.standard_normal()
                ratio -= math.log(normal(new[row] - centre, math.sqrt(variance)))
    return new, new_p, ratio


@routine
def _propose(
    atlas: Atlas, u: Array, p: int, n: int, rng: np.random.Generator
) -> tuple[Array, int, float]:
    move = rng.random()
    if move < 0.3:
        new, new_p = jump(atlas, rng)
        return new, new_p, log_density(atlas, u, p) - log_density(atlas, new, new_p)
    if move < 0.38:
        return _graft(atlas, u, p, rng)
    if move < 0.6:
        new, ratio = stride(atlas, u, p, False, rng)
        return new, p, ratio
    if rng.random() < 0.5:
        return _resize(u, p, n, rng)
    if not len(u):
        return u, p, -math.inf
    # A sharp peak fixes its frequency far better than one part in the root of n.
    finest = n**-1.5 if rng.random() < 0.15 else n**-0.5
    new = u.copy()
    new[int(rng.random() * len(u))] += 1.5 * finest ** rng.random() * rng.standard_normal()
    return new, p, 0.0


@routine
def _likelihood(target: Target, u: Array, p: int) -> tuple[float, int]:
    if target.bins.size:
        return approximate(target.bins, u, p), 0
    found = evaluate(target.series, u, p)
    return found.log_likelihood, found.work


@routine
def _walk(
    target: Target, maps: Maps, at: Place, steps: int, by_roots: bool, rng: np.random.Generator
) -> Place:
    """Take Metropolis steps of one kind."""
    (u, p, value, work), n = at, len(target.series.y)
    prior, roots, volume = log_prior(target, u, p), np.empty((0, 3)), 0.0
    if by_roots:
        roots, found = find_roots(u, p)
        if not found:
            return at
        volume, work = from_roots(roots)[2], work + 200 * (p**2 + (len(u) - p) ** 2)
    for _ in range(steps):
        if by_roots:
            new_roots, ratio = move_roots(roots, n, maps.lines, maps.pairs, rng)
            if ratio < _HOPELESS:
                continue
            new, new_p, new_volume = from_roots(new_roots)
        else:
            new, new_p, ratio = _propose(maps.models, u, p, n, rng)
            new_roots, new_volume = roots, 0.0
        ratio += new_volume - volume
        new_prior = log_prior(target, new, new_p) if math.isfinite(ratio) else -math.inf
        if new_prior > -math.inf:
            trial, spent = _likelihood(target, new, new_p)
            work += spent
            if math.log(rng.random()) < trial + new_prior - value - prior + ratio:
                u, p, value, prior = new, new_p, trial, new_prior
                roots, volume = new_roots, new_volume
    return Place(u, p, value, work)


@entry
def advance(
    target: Target,
    maps: Maps,
    start: Array,
    count: int,
    thin: int,
    exact: bool,
    rng: np.random.Generator,
) -> tuple[Array, int]:
    """Continue from the record `start`, with `thin` steps of each kind between records.

    Return those and the work done. Unless `exact`, walks by Whittle's likelihood go unchecked, and
    only the last record has the right mean and variance.
    """
    n, p, quick = len(target.series.y), int(start[P]), target.bins.size > 0
    u = start[U : U + p + int(start[Q])].copy()
    at, found = Place(u, p, _likelihood(target, u, p)[0], 0), evaluate(target.series, u, p)
    records, work = np.zeros((count, len(start))), 0
    for i, record in enumerate(records):
        new = at
        for stage in range(2 + quick):  # as a proposal, a walk must read the same backwards
            new = _walk(target, maps, new, thin, stage == 1, rng)
        trial = evaluate(target.series, new.u, new.p) if exact or i == count - 1 else found
        error = trial.log_likelihood - new.value - found.log_likelihood + at.value
        work += new.work + quick * exact * trial.work
        if not (quick and exact) or math.log(rng.random()) < error:
            at, found = Place(new.u, new.p, new.value, 0), trial
        variance = 0.5 * found.squares / rng.standard_gamma(0.5 * (n - 1))
        record[P], record[Q], record[VARIANCE] = at.p, len(at.u) - at.p, variance
        record[MEAN] = found.mean + math.sqrt(variance / found.precision) * rng.standard_normal()
        for j in range(len(at.u)):
            record[U + j] = at.u[j]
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
