"""A map of a posterior over models of several sizes, learned while the chains warm up.

It is a mixture of Student distributions: one for each kind of model that each chain dwelt in. A
draw from it can jump to another order, or to a mode that another chain found, in one step.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.problem import Array
from .jit import entry

_FREEDOM = 8
_MOST_PER_CHAIN = 10

Point = tuple[Array, int]  # a vector and its split


class Atlas(NamedTuple):
    """A kind of model is a vector's length and one more integer, its `split`."""

    sizes: NDArray[np.intp]
    splits: NDArray[np.intp]
    weights: Array
    centres: Array  # (charts, longest), padded like the roots
    roots: Array  # lower Cholesky factors of the scale matrices


def chart(chains: Iterable[Sequence[Point]], guess: Callable[[Array, int], Array]) -> Atlas:
    """Fit to each chain's points. `guess` gives a covariance, for where a chain seldom moved."""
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
    sizes, splits, weights = (np.array([found[i] for found in charts]) for i in range(3))
    return Atlas(
        sizes.astype(np.intp), splits.astype(np.intp), weights / weights.sum(), centres, roots
    )


@entry
def _displaced(atlas: Atlas, i: int, start: Array, scale: float, rng: np.random.Generator) -> Array:
    u = start.copy()
    for column in range(len(u)):
        z = scale * rng.standard_normal()
        for row in range(column, len(u)):
            u[row] += atlas.roots[i, row, column] * z
    return u


@entry
def jump(atlas: Atlas, rng: np.random.Generator) -> tuple[Array, int]:
    """Draw a vector and its split."""
    i, left, squares = 0, rng.random() - atlas.weights[0], 0.0
    while left > 0 and i + 1 < len(atlas.weights):
        i += 1
        left -= atlas.weights[i]
    for _ in range(_FREEDOM):
        squares += rng.standard_normal() ** 2
    centre = atlas.centres[i, : atlas.sizes[i]]
    return _displaced(atlas, i, centre, math.sqrt(_FREEDOM / squares), rng), atlas.splits[i]


@entry
def stride(atlas: Atlas, u: Array, split: int, rng: np.random.Generator) -> Array:
    """A symmetric step that is shaped like the posterior. Off the map, it stays put."""
    chosen, seen = -1, 0
    for i in range(len(atlas.sizes)):
        if atlas.sizes[i] == len(u) and atlas.splits[i] == split:
            seen += 1
            chosen = i if rng.random() * seen < 1 else chosen
    scale = 3.0 * 0.15 ** rng.random() / math.sqrt(max(len(u), 1))
    return _displaced(atlas, chosen, u, scale, rng) if seen else u


@entry
def log_density(atlas: Atlas, u: Array, split: int) -> float:
    """That of `jump`."""
    total, size, z = -math.inf, len(u), np.empty(len(u))
    for i in range(len(atlas.sizes)):
        if atlas.sizes[i] == size and atlas.splits[i] == split:
            squares, factor = 0.0, atlas.weights[i]
            for row in range(size):
                rest = u[row] - atlas.centres[i, row]
                for column in range(row):
                    rest -= atlas.roots[i, row, column] * z[column]
                z[row] = rest / atlas.roots[i, row, row]
                squares += z[row] ** 2
                factor /= atlas.roots[i, row, row]
            own = math.log(factor) - 0.5 * (_FREEDOM + size) * math.log1p(squares / _FREEDOM)
            total = np.logaddexp(total, own)
    constant = math.lgamma(0.5 * (_FREEDOM + size)) - math.lgamma(0.5 * _FREEDOM)
    return total + constant - 0.5 * size * math.log(_FREEDOM * math.pi)
