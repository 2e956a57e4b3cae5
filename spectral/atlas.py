"""A map of a posterior over models of several sizes, learned while the chains warm up.

It is a mixture of Student distributions, its charts. A draw from it can jump to another order, or
to a mode that another chain found, in one step. An atlas can also map the parts of models, such as
single oscillators, so that a part which is sometimes needed can come and go.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.problem import Array
from .jit import entry, loop, routine

_FREEDOM = 8
_MOST_PER_CHAIN = 10
_MOST_CHARTS = 48
_NEAR = 8.0  # guessed sds

Point = tuple[Array, int]  # a vector and its split


class Atlas(NamedTuple):
    """A kind of model is a vector's length and one more integer, its `split`."""

    sizes: NDArray[np.intp]
    splits: NDArray[np.intp]
    weights: Array
    centres: Array  # (charts, longest), padded like the roots
    roots: Array  # lower Cholesky factors of the scale matrices


def chart(chains: Iterable[Sequence[Point]], guess: Callable[[Array, int], Array]) -> Atlas:
    """Fit a chart to each kind of model that each chain dwelt in.

    `guess` gives a covariance, for where a chain seldom moved.
    """
    charts = []
    for chain in chains:
        kinds = defaultdict(list)
        for u, split in chain:
            kinds[len(u), split].append(u)
        for size, split in sorted(kinds, key=lambda kind: -len(kinds[kind]))[:_MOST_PER_CHAIN]:
            points = np.array(kinds[size, split])
            centre, moves = points.mean(0), (points[1:] != points[:-1]).sum() / max(size, 1)
            scatter = (points - centre).T @ (points - centre) / len(points)
            doubt = (3 * size + 3) ** 2 / ((3 * size + 3) ** 2 + moves**2)
            scatter += doubt * (guess(points[-1], split) - 0.5 * scatter)
            scatter += 1e-12 * np.diag(np.diag(scatter))
            charts.append((size, split, len(points) ** 0.75, centre, np.linalg.cholesky(scatter)))
    longest = max((size for size, *_ in charts), default=0)
    centres, roots = np.zeros((len(charts), longest)), np.zeros((len(charts), longest, longest))
    for i, (size, _, _, centre, root) in enumerate(charts):
        centres[i, :size], roots[i, :size, :size] = centre, root
    sizes, splits, weights = (np.array([found[i] for found in charts], float) for i in range(3))
    return Atlas(
        sizes.astype(np.intp), splits.astype(np.intp), weights / weights.sum(), centres, roots
    )


def cover(points: Sequence[Point], guess: Callable[[Array, int], Array]) -> Atlas:
    """Fit overlapping charts to neighbourhoods, which follow a curved ridge or separate modes.

    `guess` gives the variances that say what is near. The first points are covered first.
    """
    kinds, groups = defaultdict(list), list[list[Point]]()
    for i, (u, split) in enumerate(points):
        kinds[len(u), split].append(i)
    tables = {kind: np.array([points[i][0] for i in own]) for kind, own in kinds.items()}
    left = np.ones(len(points), bool)
    while left.any() and len(groups) < _MOST_CHARTS:
        u, split = points[int(left.argmax())]
        distances = ((tables[len(u), split] - u) ** 2 / guess(u, split)).mean(1)
        near = np.array(kinds[len(u), split])[distances < _NEAR**2]
        left[near] = False
        groups.append([points[i] for i in near])
    return chart(groups, lambda u, split: np.diag(guess(u, split)))


@routine
def _displaced(atlas: Atlas, i: int, start: Array, scale: float, rng: np.random.Generator) -> Array:
    u = start.copy()
    for column in range(len(u)):
        z = scale * rng.standard_normal()
        for row in range(column, len(u)):
            u[row] += atlas.roots[i, row, column] * z
    return u


@routine
def _draw(atlas: Atlas, i: int, rng: np.random.Generator) -> Array:
    squares = 0.0
    for _ in range(_FREEDOM):
        squares += rng.standard_normal() ** 2
    centre = atlas.centres[i, : atlas.sizes[i]]
    return _displaced(atlas, i, centre, math.sqrt(_FREEDOM / squares), rng)


@routine
def _step(atlas: Atlas, i: int, u: Array, rng: np.random.Generator) -> Array:
    return _displaced(atlas, i, u, 3.0 * 0.15 ** rng.random() / math.sqrt(max(len(u), 1)), rng)


@loop
def pick(atlas: Atlas, size: int, split: int, rng: np.random.Generator) -> tuple[int, float]:
    """Choose a chart of this kind by weight, or any if `size` is negative. Give their total too."""
    chosen, total = -1, 0.0
    for i in range(len(atlas.sizes)):
        if size < 0 or (atlas.sizes[i] == size and atlas.splits[i] == split):
            total += atlas.weights[i]
            chosen = i if rng.random() * total < atlas.weights[i] else chosen
    return chosen, total


@entry
def jump(atlas: Atlas, rng: np.random.Generator) -> tuple[Array, int]:
    """Draw a vector and its split."""
    i = pick(atlas, -1, 0, rng)[0]
    return _draw(atlas, i, rng), atlas.splits[i]


@routine
def _log_share(atlas: Atlas, i: int, u: Array) -> float:
    """What one chart of the right kind adds to the density of `jump`."""
    size, z, squares, factor = len(u), np.empty(len(u)), 0.0, atlas.weights[i]
    for row in range(size):
        rest = u[row] - atlas.centres[i, row]
        for column in range(row):
            rest -= atlas.roots[i, row, column] * z[column]
        z[row] = rest / atlas.roots[i, row, row]
        squares += z[row] ** 2
        factor /= atlas.roots[i, row, row]
    return math.log(factor) - 0.5 * (_FREEDOM + size) * math.log1p(squares / _FREEDOM)


@entry
def log_density(atlas: Atlas, u: Array, split: int) -> float:
    """That of `jump`."""
    total, size = -math.inf, len(u)
    for i in range(len(atlas.sizes)):
        if atlas.sizes[i] == size and atlas.splits[i] == split:
            total = np.logaddexp(total, _log_share(atlas, i, u))
    return total + _log_constant(size)


@loop
def _log_constant(size: int) -> float:
    ratio = math.lgamma(0.5 * (_FREEDOM + size)) - math.lgamma(0.5 * _FREEDOM)
    return ratio - 0.5 * size * math.log(_FREEDOM * math.pi)


@entry
def stride(
    atlas: Atlas, u: Array, split: int, afresh: bool, rng: np.random.Generator
) -> tuple[Array, float]:
    """Choose a chart by its share of the density at `u`, and take a step of its shape or draw
    `afresh` from it. Give the log proposal ratio too, which off the map is minus infinity."""
    chosen, own, total = -1, 0.0, -math.inf
    for i in range(len(atlas.sizes)):
        if atlas.sizes[i] == len(u) and atlas.splits[i] == split:
            share = _log_share(atlas, i, u)
            total = np.logaddexp(total, share)
            if rng.random() < math.exp(share - total):
                chosen, own = i, share
    if chosen < 0:
        return u, -math.inf
    new = _draw(atlas, chosen, rng) if afresh else _step(atlas, chosen, u, rng)
    ratio = total + _log_constant(len(u)) - log_density(atlas, new, split)
    return new, ratio if afresh else ratio + _log_share(atlas, chosen, new) - own
