"""The filter in square-root form, for floats or lanes: slower, with twice the usable digits.

The state is x = M + S u, with u standard normal. A step finds an orthogonal matrix O with
[A S, L] O = [S-, 0], where L L' = Q; so the old u is O11 u- + O12 z, and z never affects the data
again. An observation with f = S' h and noise r applies Potter's update S+ = S (I - c f f'), where
c = 1 / (s + sqrt(r s)).
"""

import math
from typing import NamedTuple

from .algebra import ROUNDING, add, add_diagonal, dot, transform
from .factors import factorise, reflect
from .feed import Chunk
from .filter import log_product
from .jit import inlined, loop, unrolled
from .lanes import any_above, if_above
from .layout import extent
from .matrix import Matrix, local, packed, reshape
from .problem import Model

_SINGULAR = (100 * ROUNDING) ** -2  # the spread over s, from which s is only rounding


class Step(NamedTuple):
    """What is known after a point; views of one row of a history."""

    state: Matrix  # [S M]
    work: Matrix  # [A S, L] above O
    f: Matrix
    gain: Matrix
    innovation: Matrix
    scalars: Matrix  # 1 / s, c, and the signal's spread at the last observation


@inlined
def step_size(d: int, columns: int) -> int:
    return d * (7 * d + columns + 2) + columns + 3


@inlined
def step_in(row: Matrix, d: int, columns: int) -> Step:
    row = packed(row)
    state, work = reshape(row, d, d + columns), reshape(row[d * (d + columns) :], 3 * d, 2 * d)
    rest = row[d * (7 * d + columns) :]
    innovation = rest[2 * d : 2 * d + columns]
    return Step(state, work, rest[:d], rest[d : 2 * d], innovation, rest[2 * d + columns :])


@unrolled
def _move_block(size: int, start: int, A: Matrix, before: Matrix, step: Step) -> None:
    own = slice(start, start + size)
    transform(reshape(A, size, size), before[own, :], step.state[own, :], step.f)


@unrolled
def _triangularise(d: int, S: Matrix, work: Matrix) -> None:
    work, top = reshape(work, work.rows, 2 * d), local(work, d, 2 * d)
    top[:, :d], top[:, d:] = S, work[:, d:]
    reflect(top, work[d:, :])
    S[:d, :d] = top


@inlined
def _predict(
    model: Model, pairs: Matrix, before: Matrix, step: Step, keep: bool, spare: Matrix
) -> None:
    d, work, first = before.rows, step.work[: (3 if keep else 1) * before.rows, :], 0
    work[0, : work.rows * work.cols] = 0.0
    for block in range(model.spacing.size):
        start, size = extent(model.edges, block)
        _move_block(size, start, pairs[first:], before, step)
        factorise(
            reshape(pairs[first + size * size :], size, size), work[start:, d + start :], spare
        )
        first += 2 * size * size
    add_diagonal(work[d:, :], 1.0)
    _triangularise(d, step.state, work)


@unrolled
def _update(d: int, model: Model, chunk: Chunk, k: int, step: Step) -> tuple[float, float]:
    """Observe slot k; return sqrt(s), and the sum of the variances that make up the signal's."""
    S, M, f, v = step.state[:d, :d], step.state[:d, d:], local(step.f, 1, d), step.innovation
    f[:], v[:], spread = 0.0, 0.0, 0.0
    v[v.cols - chunk.values.rows :] = chunk.values[:, k]
    for index in range(model.support.size):
        i, h = model.support[index], chunk.loading[index, k] * chunk.present[k]
        add(f, h, S[i, :])
        add(v, 0.0 - h, M[i, :])
        spread += h * h * dot(S[i, :], S[i, :])
    variance = dot(f, f) + chunk.noise[k]
    deviation = math.sqrt(variance)
    precision = step.scalars[0] = 1.0 / variance
    shrinkage = step.scalars[1] = 1.0 / (variance + math.sqrt(chunk.noise[k]) * deviation)
    for i in range(d):
        shared = dot(f, S[i, :])
        gain = step.gain[i] = shared * precision
        add(M[i, :], gain, v)
        add(S[i, :], 0.0 - shrinkage * shared, f)
    step.f[:d] = f
    return deviation, spread


@loop
def advance(
    model: Model, chunk: Chunk, count: int, history: Matrix, whitened: Matrix, spare: Matrix
) -> tuple[float, int]:
    """Filter a chunk in place; or keeping every step, if the history has room.

    `whitened` has a row for each point, to receive v / sqrt(s), or none. Columns beyond the chunk's
    come first. Return the log determinant, and the first slot that has no variance (or -1).
    """
    d, columns, keep = model.start.shape[0], whitened.cols, history.rows > 1
    log_determinant, factors = 0.0, 1.0
    for k in range(count):
        before = step_in(history[k * keep, :], d, columns)
        step = step_in(history[(k + 1) * keep, :], d, columns)
        _predict(model, chunk.table[:, k], before.state, step, keep, spare)
        deviation, spread = _update(d, model, chunk, k, step)
        if whitened.rows:
            present, earlier = chunk.present[k], step.scalars[2]
            if any_above(present * step.scalars[0] * (max(spread, earlier) + 1e-300), _SINGULAR):
                return math.nan, k
            step.scalars[2] = if_above(present, 0.0, spread, earlier)
            whitened[k, :] = 0.0
            add(whitened[k, :], deviation * step.scalars[0], step.innovation)
            factors *= deviation
            if any_above(max(factors - 1e100, 1e-100 - factors), 0.0):
                log_determinant, factors = log_determinant + log_product(factors), 1.0
    return 2.0 * (log_determinant + log_product(factors)), -1
