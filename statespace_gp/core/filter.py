"""The Kalman filter in covariance form, for floats or lanes.

The *state* is the upper triangle of one symmetric matrix

    [ P   M ]    P: the covariance of x;  M: its mean, for each column;
    [ .  -G ]    G: the sum so far of v v' / s, with innovations v of variance s.

With w = [P h, -v], observing a point subtracts w w' / s from the whole of it.
"""

import math
from typing import NamedTuple

from .algebra import add_row, transform, unfold
from .feed import Chunk
from .jit import inlined, loop, unrolled
from .lanes import lane, lane_count, largest
from .matrix import Matrix, local, packed, reshape
from .problem import Model


class Totals(NamedTuple):
    """Beside the log determinant, two extremes whose product is the accuracy lost to rounding."""

    log_determinant: float
    widest: float  # the largest variance of the signal before an observation
    sharpest: float  # the largest 1 / s


@unrolled
def _predict_block(
    size: int, start: int, pair: Matrix, before: Matrix, after: Matrix, spare: Matrix
) -> None:
    own, later, d = slice(start, start + size), slice(start + size, before.rows), before.rows
    A, Q = local(spare[0, :], size, size), reshape(pair[size * size :], size, size)
    moved, column = local(spare[1, :], size, size), spare[2, :]
    A[:, :] = reshape(pair, size, size)
    unfold(before[own, own], moved)
    transform(A, moved, moved, column)
    for i in range(size):
        for j in range(i, size):
            total = Q[i, j]
            for k in range(size):
                total += moved[i, k] * A[j, k]
            after[start + i, start + j] = total
    transform(A, before[own, d:], after[own, d:], column)
    transform(A, before[own, later], before[later, own].T, column)
    transform(A, before[own, :start], after[:start, own].T, column)


@inlined
def predict(model: Model, pairs: Matrix, before: Matrix, after: Matrix, spare: Matrix) -> None:
    """P = A P A' + Q and M = A M. Below its diagonal blocks, `before` is left with P A'."""
    first = 0
    for block in range(model.spacing.size):
        start = model.edges[block]
        size = model.edges[block + 1] - start
        _predict_block(size, start, pairs[first:], before, after, spare)
        first += 2 * size * size


@inlined
def innovate(model: Model, chunk: Chunk, k: int, state: Matrix, w: Matrix) -> tuple[float, float]:
    """Fill w; return s, and the sum of the variances that make up the signal's."""
    for j in range(w.cols):
        column = j - state.rows
        w[j] = 0.0 - chunk.values[column, k] if 0 <= column < chunk.values.rows else 0.0
    spread = 0.0
    for index in range(model.support.size):
        i, h = model.support[index], chunk.loading[index, k]
        spread += h * h * state[i, i]
        add_row(w, h, state, i)
    variance = chunk.noise[k]
    for index in range(model.support.size):
        variance += chunk.loading[index, k] * w[model.support[index]]
    return variance, spread


@inlined
def update(upper: Matrix, w: Matrix, precision: float) -> None:
    for i in range(upper.rows):
        gain = w[i] * precision
        for j in range(i, w.cols):
            upper[i, j] -= gain * w[j]


@inlined
def record(history: Matrix, k: int, d: int, size: int) -> Matrix:
    """Entry k of a history: [P M] after k points, and below it w and 1 / s of the last one."""
    return reshape(packed(history)[k, :], d + 2, size)


@loop
def _log_product(factors: float) -> float:
    total = 0.0
    for j in range(lane_count(factors)):
        total += math.log(lane(factors, j))
    return total


@loop
def advance(
    model: Model, chunk: Chunk, count: int, history: Matrix, sums: Matrix, spare: Matrix
) -> Totals:
    """Filter `count` points from the first entry of the history: in place, if it has no others.

    `sums` is -G. Its width says how many columns are in use, and it need have no rows.
    """
    d, sums, spare = model.start.shape[0], packed(sums), packed(spare)
    log_determinant, factors, widest, sharpest = 0.0, 1.0, 0.0, 0.0
    size, stride = history.cols // (d + 2), 1 if history.rows > 1 else 0
    entry = record(history, 0, d, size)
    for k in range(count):
        before, entry = entry[:d, : d + sums.cols], record(history, (k + 1) * stride, d, size)
        state, w = entry[:d, : before.cols], entry[d, : before.cols]
        predict(model, chunk.table[:, k], before, state, spare)
        variance, spread = innovate(model, chunk, k, state, w)
        present = chunk.present[k]
        precision = entry[d + 1, 0] = present / variance
        update(state, w, precision)
        update(sums, w[d:], precision)

        widest, sharpest = max(widest, spread * present), max(sharpest, precision)
        factors *= variance * present + (1.0 - present)
        if largest(max(factors - 1e100, 1e-100 - factors)) > 0.0:
            log_determinant, factors = log_determinant + _log_product(factors), 1.0
    return Totals(log_determinant + _log_product(factors), largest(widest), largest(sharpest))
