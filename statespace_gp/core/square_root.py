"""The filter in square-root form: slower, with twice the usable digits.

The state is x = M + S u, with u standard normal. A step finds an orthogonal matrix O with
[A S, L] O = [S-, 0], where L L' = Q; so the old u is O11 u- + O12 z, and z never affects the data
again. An observation with f = S' h and noise r applies Potter's update S+ = S (I - c f f'), where
c = 1 / (s + sqrt(r s)).
"""

import math
from typing import NamedTuple

from .algebra import (
    ROUNDING,
    add,
    add_diagonal,
    dot,
    factorise,
    factorise_block,
    transform,
)
from .feed import Chunk, Feed, load
from .jit import inlined, loop, unrolled
from .layout import extent
from .matrix import Matrix, empty, local, packed, reshape, view
from .problem import Model, split


class Step(NamedTuple):
    """What is known after a point; views of one row of a history."""

    state: Matrix  # [S M]
    work: Matrix  # [A S, L] above O
    f: Matrix
    gain: Matrix
    innovation: Matrix
    scalars: Matrix  # s and c


@inlined
def step_size(d: int, columns: int) -> int:
    return d * (7 * d + columns + 2) + columns + 2


@inlined
def step_in(row: Matrix, d: int, columns: int) -> Step:
    row = packed(row)
    state, work = reshape(row, d, d + columns), reshape(row[d * (d + columns) :], 3 * d, 2 * d)
    rest = row[d * (7 * d + columns) :]
    innovation = rest[2 * d : 2 * d + columns]
    return Step(state, work, rest[:d], rest[d : 2 * d], innovation, rest[2 * d + columns :])


@unrolled
def _triangularise(d: int, S: Matrix, work: Matrix) -> None:
    """Put S first in `work`, and make it triangular by Householder reflections from the right."""
    work = reshape(work, work.rows, 2 * d)
    work[:d, :d] = S
    for i in range(d):
        normal = work[i, i:]
        tail = dot(normal[1:], normal[1:])
        if tail < 1e-290:
            continue
        length = -math.copysign(math.sqrt(normal[0] ** 2 + tail), normal[0])
        normal[0] -= length
        scale = 1.0 / (length * normal[0])
        for j in range(i + 1, work.rows):
            add(work[j, i:], scale * dot(normal, work[j, i:]), normal)
        normal[:] = 0.0
        normal[0] = length
    S[:d, :d] = work


@unrolled
def _move_block(size: int, start: int, pair: Matrix, before: Matrix, step: Step) -> None:
    own, d, pair = slice(start, start + size), before.rows, reshape(pair, 2 * size, size)
    transform(pair[:size, :], before[own, :], step.state[own, :], step.f)
    factorise_block(size, pair[size:, :], step.work[own, d + start :], step.f)


@inlined
def _predict(model: Model, pairs: Matrix, before: Matrix, step: Step, keep: bool) -> None:
    d, work, first = before.rows, step.work[: (3 if keep else 1) * before.rows, :], 0
    work[0, : work.rows * work.cols] = 0.0
    for block in range(model.spacing.size):
        start, size = extent(model.edges, block)
        _move_block(size, start, pairs[first:], before, step)
        first += 2 * size * size
    add_diagonal(work[d:, :], 1.0)
    _triangularise(d, step.state, work)


@unrolled
def _update(d: int, model: Model, chunk: Chunk, k: int, step: Step) -> float:
    """Observe slot k; return the sum of the variances that make up the signal's."""
    S, M, f = step.state[:d, :d], step.state[:d, d:], local(step.f, 1, d)
    f[:], step.innovation[:], spread = 0.0, chunk.values[:, k], 0.0
    for index in range(model.support.size):
        i, h = model.support[index], chunk.loading[index, k] * chunk.present[k]
        add(f, h, S[i, :])
        add(step.innovation, -h, M[i, :])
        spread += h * h * dot(S[i, :], S[i, :])
    variance = dot(f, f) + chunk.noise[k]
    step.scalars[0] = variance
    shrinkage = step.scalars[1] = 1.0 / (variance + math.sqrt(chunk.noise[k]) * math.sqrt(variance))
    for i in range(d):
        shared = dot(f, S[i, :])
        gain = step.gain[i] = shared / variance
        add(M[i, :], gain, step.innovation)
        add(S[i, :], -shrinkage * shared, f)
    step.f[:d] = f
    return spread


@inlined
def _absorb(root: Matrix, row: Matrix, scale: float) -> None:
    """Scale a row (destroyed) and rotate it into the triangular `root`, adding row' row to G."""
    for i in range(root.rows):
        row[i] *= scale
    for i in range(root.rows):
        length = math.sqrt(root[i, i] ** 2 + row[i] ** 2)
        if length > 0.0:
            cos, sin = root[i, i] / length, row[i] / length
            for j in range(i, root.cols):
                root[i, j], row[j] = (
                    cos * root[i, j] + sin * row[j],
                    cos * row[j] - sin * root[i, j],
                )


@loop
def advance(
    model: Model, chunk: Chunk, count: int, history: Matrix, root: Matrix, earlier: float
) -> tuple[float, int, float]:
    """Filter a chunk: in place, adding to `root`; or keeping every step, if the history has room.

    Return the log determinant, the first slot that has no variance (or -1), and the signal's
    spread at the last observation, which is `earlier` for the next chunk.
    """
    (d, columns), keep, log_determinant = model.start.shape, history.rows > 1, 0.0
    for k in range(count):
        before = step_in(history[k * keep, :], d, columns).state
        step = step_in(history[(k + 1) * keep, :], d, columns)
        _predict(model, chunk.table[:, k], before, step, keep)
        spread, variance = _update(d, model, chunk, k, step), step.scalars[0]
        if chunk.present[k] and not keep:
            if variance <= (100 * ROUNDING) ** 2 * max(spread, earlier):
                return math.nan, k, earlier
            log_determinant, earlier = log_determinant + math.log(variance), spread
            _absorb(root, step.innovation, 1.0 / math.sqrt(variance))
    return log_determinant, -1, earlier


@loop
def forward(feed: Feed, length: int, final: Matrix) -> tuple[float, int, Matrix]:
    """Return the log determinant, the first point that has no variance (or -1), and checkpoints."""
    model, n, (d, columns) = feed.model, feed.series.values.shape[0], feed.model.start.shape
    checkpoints = empty(feed.pool, (n + length - 1) // length, d * (d + columns))
    row = empty(feed.pool, 1, step_size(d, columns))
    step, root = step_in(row, d, columns), final[d:, d:]
    state = step.state
    factorise(split(view(model.values))[2], state[:, :d], step.f)
    state[:, d:], root[:, :] = view(model.start), 0.0
    if feed.series.earlier.size:
        state[:, :], root[:, :] = view(feed.series.earlier), view(feed.series.earlier)[d:, d:]
    log_determinant = spread = 0.0
    for first in range(0, n, length):
        checkpoints[first // length, :], count = row, min(length, n - first)
        load(feed, first, count, 1, count)
        gained, singular, spread = advance(model, feed.chunk, count, row, root, spread)
        if singular >= 0:
            return math.nan, first + singular, checkpoints
        log_determinant += gained
    final[:d, :] = state
    return log_determinant, -1, checkpoints
