"""The Kalman filter in covariance form, for floats or lanes.

The *state* is the upper triangle of one symmetric matrix

    [ P   M ]    P: the covariance of x;  M: its mean, for each column;
    [ .  -G ]    G: the sum so far of v v' / s, with innovations v of variance s.

With w = [P h, -v], observing a point subtracts w w' / s from the whole of it.
"""

import math
from typing import NamedTuple

from .algebra import add_row, add_upper_product, block_product, copy_upper, transform, unfold
from .feed import Chunk
from .jit import inlined, loop
from .lanes import any_above, lane, lane_count, largest
from .layout import Layout, each_block, held, loaded_state, specialised
from .matrix import Matrix, local, packed, reshape
from .problem import Model


class Totals(NamedTuple):
    """Beside the log determinant, two extremes whose product is the accuracy lost to rounding."""

    log_determinant: float
    widest: float  # the largest variance of the signal before an observation
    sharpest: float  # the largest 1 / s


@each_block(backwards=False)
def predict(
    size: int, start: int, first: int, pairs: Matrix, before: Matrix, after: Matrix, spare: Matrix
) -> None:
    """P = A P A' + Q and M = A M. Below its diagonal blocks, `after` is left with P A'."""
    own, later, d = slice(start, start + size), slice(start + size, before.rows), before.rows
    A, P = local(spare[0, :], size, size), local(spare[1, :], size, size)
    moved, column = local(spare[2, :], size, size), spare[3, :]
    A[:, :] = reshape(pairs[first:], size, size)
    unfold(before[own, own], P)
    block_product(moved, A, P)
    copy_upper(reshape(pairs[first + size * size :], size, size), P)
    add_upper_product(P, moved, A.T)
    copy_upper(P, after[own, own])
    transform(A, before[own, d:], after[own, d:], column)
    transform(A, before[own, later], after[later, own].T, column)
    transform(A, after[own, :start], after[:start, own].T, column)


@inlined
def innovate(layout: Layout, chunk: Chunk, k: int, state: Matrix, w: Matrix) -> tuple[float, float]:
    """Fill w; return s, and the sum of the variances that make up the signal's."""
    w[: state.rows] = -0.0
    for c in range(layout.columns):
        w[state.rows + c] = 0.0 - chunk.values[c, k] if c < chunk.values.rows else 0.0
    spread = -0.0
    for index in range(layout.loaded):
        i, h = loaded_state(layout, index), chunk.loading[index, k]
        spread += h * h * max(state[i, i], 0.0 - state[i, i])  # a mode's may be negative
        add_row(w, h, state, i)
    variance = chunk.noise[k]
    for index in range(layout.loaded):
        variance += chunk.loading[index, k] * w[loaded_state(layout, index)]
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
def log_product(factors: float) -> float:
    total, product = 0.0, 1.0
    for j in range(lane_count(factors)):
        if not 1e-300 < product * lane(factors, j) < 1e300:
            total, product = total + math.log(product), 1.0
        product *= lane(factors, j)
    return total + math.log(product)


@specialised
def _advance(
    layout: Layout, chunk: Chunk, count: int, history: Matrix, sums: Matrix, spare: Matrix
) -> Totals:
    d, used = layout.states, layout.states + layout.columns
    log_determinant, factors, widest, sharpest = 0.0, 1.0, 0.0, 0.0
    size, stride = history.cols // (d + 2), 1 if history.rows > 1 else 0
    entry = held(layout, record(history, 0, d, size)[:, :used])
    if layout.block:
        copy_upper(record(history, 0, d, size)[:d, :used], entry)
    for k in range(count):
        before, kept = entry[:d, :], record(history, (k + 1) * stride, d, size)[:, :used]
        entry = entry if layout.block else kept
        state, w = entry[:d, :], entry[d, :]
        predict(layout, chunk.table[:, k], before, state, spare)
        variance, spread = innovate(layout, chunk, k, state, w)
        present = chunk.present[k]
        precision = entry[d + 1, 0] = present / variance
        update(state, w, precision)
        if sums.rows:
            update(sums[: layout.columns, :], w[d:], precision)
        if layout.block and (stride or k == count - 1):
            kept[: d + 1, :], kept[d + 1, 0] = entry, precision

        widest, sharpest = max(widest, spread * present), max(sharpest, precision)
        factors *= variance * present + (1.0 - present)
        if any_above(max(factors - 1e100, 1e-100 - factors), 0.0):
            log_determinant, factors = log_determinant + log_product(factors), 1.0
    return Totals(log_determinant + log_product(factors), largest(widest), largest(sharpest))


@loop
def advance(
    model: Model, chunk: Chunk, count: int, history: Matrix, sums: Matrix, spare: Matrix
) -> Totals:
    """Filter `count` points from the first entry of the history: in place, if it has no others.

    `sums` is -G. Its width says how many columns are in use, and it need have no rows.
    """
    return _advance(model, sums.cols, True, chunk, count, history, packed(sums), packed(spare))
