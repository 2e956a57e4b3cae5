"""The Kalman filter in covariance form, for floats or lanes.

The *state* is the upper triangle of one symmetric matrix

    [ P   M ]    P: the covariance of x;  M: its mean, for each column;
    [ .  -G ]    G: the sum so far of v v' / s, with innovations v of variance s.

With w = [P h, -v], observing a point subtracts w w' / s from the whole of it.
"""

import math
from typing import NamedTuple

from .algebra import mirror, transform
from .feed import Chunk
from .jit import inlined, loop, unrolled
from .lanes import lane, lane_count, largest
from .matrix import Matrix, packed, reshape
from .problem import Model


class Totals(NamedTuple):
    """Beside the log determinant, two extremes whose product is the accuracy lost to rounding."""

    log_determinant: float
    widest: float  # the largest variance of the signal before an observation
    sharpest: float  # the largest 1 / s


@unrolled
def _predict_block(size: int, start: int, pair: Matrix, state: Matrix, spare: Matrix) -> None:
    stop = start + size
    A, Q = reshape(pair, size, size), reshape(pair[size * size :], size, size)
    own = state[start:stop, start:stop]
    mirror(own)
    transform(size, A, state[start:stop, start:], spare)
    transform(size, A, state[:stop, start:stop].T, spare)
    for i in range(size):
        for j in range(i, size):
            own[i, j] += Q[i, j]


@inlined
def predict(model: Model, pairs: Matrix, state: Matrix, spare: Matrix) -> None:
    """P = A P A' + Q and M = A M."""
    first = 0
    for block in range(model.spacing.size):
        start = model.edges[block]
        size = model.edges[block + 1] - start
        _predict_block(size, start, pairs[first:], state, spare)
        first += 2 * size * size


@inlined
def innovate(model: Model, chunk: Chunk, k: int, state: Matrix, w: Matrix) -> tuple[float, float]:
    """Fill w; return s, and the sum of the variances that make up the signal's."""
    d = model.start.shape[0]
    w[:] = 0.0
    for column in range(chunk.values.rows):
        w[d + column] -= chunk.values[column, k]
    spread = 0.0
    for index in range(model.support.size):
        i, h = model.support[index], chunk.loading[index, k]
        spread += h * h * state[i, i]
        for j in range(i):
            w[j] += h * state[j, i]
        for j in range(i, state.cols):
            w[j] += h * state[i, j]
    variance = chunk.noise[k]
    for index in range(model.support.size):
        variance += chunk.loading[index, k] * w[model.support[index]]
    return variance, spread


@inlined
def update(state: Matrix, w: Matrix, precision: float) -> None:
    for i in range(state.rows):
        gain = w[i] * precision
        for j in range(i, state.cols):
            state[i, j] -= gain * w[j]


@inlined
def record(history: Matrix, k: int, state: Matrix, d: int) -> Matrix:
    """Entry k of a history: [P M] after k points, and below it w and 1 / s of the last one."""
    return reshape(packed(history)[k, :], d + 2, state.cols)


@inlined
def _remember(state: Matrix, entry: Matrix) -> None:
    d = entry.rows - 2
    for i in range(d):
        for j in range(i, d):
            entry[i, j] = entry[j, i] = state[i, j]
        entry[i, d:] = state[i, d:]


@loop
def _log_product(factors: float) -> float:
    total = 0.0
    for j in range(lane_count(factors)):
        total += math.log(lane(factors, j))
    return total


@loop
def advance(
    model: Model, chunk: Chunk, count: int, state: Matrix, history: Matrix, spare: Matrix
) -> Totals:
    """Filter `count` points, keeping the history if it has room."""
    d, state = model.start.shape[0], packed(state)
    w, spare = packed(spare)[0, : state.cols], spare[1, :]
    log_determinant, factors, widest, sharpest = 0.0, 1.0, 0.0, 0.0
    if history.rows:
        _remember(state, record(history, 0, state, d))
    for k in range(count):
        predict(model, chunk.table[:, k], state, spare)
        variance, spread = innovate(model, chunk, k, state, w)
        present = chunk.present[k]
        precision = present / variance
        update(state, w, precision)

        widest, sharpest = max(widest, spread * present), max(sharpest, precision)
        factors *= variance * present + (1.0 - present)
        if largest(max(factors - 1e100, 1e-100 - factors)) > 0.0:
            log_determinant, factors = log_determinant + _log_product(factors), 1.0
        if history.rows:
            entry = record(history, k + 1, state, d)
            _remember(state, entry)
            entry[d, :], entry[d + 1, 0] = w, precision
    return Totals(log_determinant + _log_product(factors), largest(widest), largest(sharpest))
