"""The filter and its backward pass in square-root form: slower, with twice the usable digits.

The state is x = M + S u, with u standard normal. A step finds an orthogonal matrix O with
[A S, L] O = [S-, 0], where L L' = Q; so the old u is O11 u- + O12 z, and z never affects the data
again. An observation with f = S' h and noise r applies Potter's update S+ = S (I - c f f'), where
c = 1 / (s + sqrt(r s)).

The smoother carries the mean U and covariance V of u backwards, and inverts nothing. The gradient
carries R as the covariance form does, and Y = N S in place of N, whose entries are too large.
"""

import math
from typing import NamedTuple

from .algebra import (
    ROUNDING,
    add,
    add_diagonal,
    add_product,
    dot,
    factorise,
    factorise_adjoint,
    product,
)
from .feed import Chunk, Feed, load, make_tally, settle, unload
from .jit import inlined, loop
from .matrix import Matrix, empty, packed, reshape, view, zeros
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
def _step_size(d: int, columns: int) -> int:
    return d * (7 * d + columns + 2) + columns + 2


@inlined
def _step(row: Matrix, d: int, columns: int) -> Step:
    row = packed(row)
    state, work = reshape(row, d, d + columns), reshape(row[d * (d + columns) :], 3 * d, 2 * d)
    rest = row[d * (7 * d + columns) :]
    innovation = rest[2 * d : 2 * d + columns]
    return Step(state, work, rest[:d], rest[d : 2 * d], innovation, rest[2 * d + columns :])


@loop
def _triangularise(work: Matrix, d: int) -> None:
    """Make the first d rows lower triangular by Householder reflections from the right."""
    work = packed(work)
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


@loop
def _predict(model: Model, pairs: Matrix, before: Matrix, step: Step, keep: bool) -> None:
    d, work, first = before.rows, step.work, 0
    work[: 3 * d if keep else d, :] = 0.0
    for block in range(model.spacing.size):
        start, stop = model.edges[block], model.edges[block + 1]
        size = stop - start
        pair = reshape(pairs[first:], 2 * size, size)
        product(step.state[start:stop, :], pair[:size, :], before[start:stop, :])
        factorise(pair[size:, :], work[start:stop, d + start : d + stop], step.f)
        first += 2 * size * size
    work[:d, :d] = step.state
    if keep:
        add_diagonal(work[d:, :], 1.0)
    _triangularise(work[: 3 * d if keep else d, :], d)
    step.state[:, :d] = work


@loop
def _shrink(matrix: Matrix, step: Step) -> None:
    """matrix = matrix (I - c f f')"""
    for i in range(matrix.rows):
        add(matrix[i, :], -step.scalars[1] * dot(step.f, matrix[i, :]), step.f)


@loop
def _update(model: Model, chunk: Chunk, k: int, step: Step) -> float:
    """Observe slot k; return the sum of the variances that make up the signal's."""
    d, spread = step.f.cols, 0.0
    S, M = step.state[:, :d], step.state[:, d:]
    step.f[:], step.innovation[:] = 0.0, chunk.values[:, k]
    for index in range(model.support.size):
        i, h = model.support[index], chunk.loading[index, k] * chunk.present[k]
        add(step.f, h, S[i, :])
        add(step.innovation, -h, M[i, :])
        spread += h * h * dot(S[i, :], S[i, :])
    variance = dot(step.f, step.f) + chunk.noise[k]
    step.scalars[0] = variance
    step.scalars[1] = 1.0 / (variance + math.sqrt(chunk.noise[k]) * math.sqrt(variance))
    for i in range(d):
        step.gain[i] = dot(step.f, S[i, :]) / variance
        add(M[i, :], step.gain[i], step.innovation)
    _shrink(S, step)
    return spread


@loop
def _absorb(root: Matrix, row: Matrix) -> None:
    """Rotate a row (destroyed) into the triangular `root`, adding row' row to root' root."""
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
def forward(feed: Feed, length: int, final: Matrix) -> tuple[float, int, Matrix]:
    """Return the log determinant, the first point that has no variance (or -1), and checkpoints."""
    model, n = feed.model, feed.series.values.shape[0]
    d, columns = model.start.shape
    checkpoints = empty(feed.pool, (n + length - 1) // length, d * (d + columns))
    state, row = empty(feed.pool, d, d + columns), empty(feed.pool, 1, _step_size(d, columns))
    step, scaled, root = _step(row, d, columns), empty(feed.pool, 1, columns), final[d:, d:]
    factorise(split(view(model.values))[2], state[:, :d], step.f)
    state[:, d:], root[:, :] = view(model.start), 0.0
    if feed.series.earlier.size:
        state[:, :], root[:, :] = view(feed.series.earlier), view(feed.series.earlier)[d:, d:]
    log_determinant = earlier = 0.0
    for first in range(0, n, length):
        reshape(checkpoints[first // length, :], d, d + columns)[:, :] = state
        count = min(length, n - first)
        load(feed, first, count, 1, count)
        for k in range(count):
            _predict(model, feed.chunk.table[:, k], state, step, False)
            spread = _update(model, feed.chunk, k, step)
            state[:, :] = step.state
            if feed.chunk.present[k]:
                variance = step.scalars[0]
                if variance <= (100 * ROUNDING) ** 2 * max(spread, earlier):
                    return math.nan, first + k, checkpoints
                log_determinant, earlier = log_determinant + math.log(variance), spread
                scaled[:] = 0.0
                add(scaled, 1.0 / math.sqrt(variance), step.innovation)
                _absorb(root, scaled)
    final[:d, :] = state
    return log_determinant, -1, checkpoints


class Carried(NamedTuple):
    """What the backward pass carries."""

    U: Matrix
    V: Matrix
    R: Matrix
    Y: Matrix


@loop
def _smoothed_mean(state: Matrix, mixing: Matrix, U: Matrix, out: Matrix) -> None:
    product(out, state[:, state.rows :], mixing)
    add_product(out, 1.0, state[:, : state.rows], U)


@loop
def _read(
    readouts: Matrix, weights: Matrix, step: Step, carried: Carried, out: Matrix, spare: Matrix
) -> None:
    d, columns = carried.U.rows, carried.U.cols
    row, own = spare[0, : d + columns], spare[1, :d]
    for r in range(readouts.rows):
        for i in range(d):
            own[i] = readouts[r, i] * weights[i] if weights.cols else readouts[r, i]
        product(row, own, step.state)
        add_product(row[d:], 1.0, row[:d], carried.U)
        out[r, :columns], out[r, columns] = row[d:], 0.0
        for i in range(d):
            out[r, columns] += row[i] * dot(row[:d], carried.V[i, :])


@loop
def _update_gradient(
    model: Model,
    chunk: Chunk,
    k: int,
    step: Step,
    mixing: Matrix,
    carried: Carried,
    bar: Chunk,
    spare: Matrix,
) -> None:
    U, _, R, Y = carried
    d, columns, variance, present = U.rows, U.cols, step.scalars[0], chunk.present[k]
    mean, u, t = spare[:d, :columns], spare[d, :columns], spare[d + 1, :d]
    _smoothed_mean(step.state, mixing, U, mean)
    product(t, step.gain, Y)
    u[:] = 0.0
    add_product(u, 1.0 / variance, step.innovation, mixing)
    add_product(u, -1.0, step.gain, R)
    information = 1.0 / variance
    if chunk.noise[k] > 0.0:
        information += dot(t, step.f) / (math.sqrt(chunk.noise[k]) * math.sqrt(variance))
    bar.noise[k] = 0.5 * present * (dot(u, u) - information)
    bar.values[columns - 1, k] = -u[columns - 1]
    for index in range(model.support.size):
        i = model.support[index]
        bar.loading[index, k] = dot(u, mean[i, :]) - step.gain[i] + dot(t, step.state[i, :])
        add(R[i, :], chunk.loading[index, k], u)
        add(Y[i, :], -chunk.loading[index, k], t)
    _shrink(Y, step)
    for index in range(model.support.size):
        add(Y[model.support[index], :], chunk.loading[index, k] / variance, step.f)


@loop
def _covariance_gradient(
    covariance: Matrix, R: Matrix, NL: Matrix, out: Matrix, spare: Matrix
) -> None:
    """out = (R R' - N) / 2, given N L (destroyed) for the factor L of the covariance."""
    size = covariance.rows
    factor, pivots = spare[:size, :size], spare[size, :]
    factorise_adjoint(factor, pivots[: factorise(covariance, factor, pivots)], NL, out)
    add(out, -2.0, out)
    add_product(out, 0.5, R, R.T)


@loop
def _predict_gradient(
    model: Model,
    pairs: Matrix,
    before: Matrix,
    step: Step,
    mixing: Matrix,
    carried: Carried,
    bars: Matrix,
    spare: Matrix,
) -> None:
    U, _, R, Y = carried
    d, columns, first = U.rows, U.cols, 0
    moved, mean, rest = spare[:d, : 2 * d], spare[d : 2 * d, :columns], spare[2 * d :, :]
    product(moved, Y, step.work[d:, :d].T)  # N [A S, L]
    _smoothed_mean(before, mixing, U, mean)
    for block in range(model.spacing.size):
        start, stop = model.edges[block], model.edges[block + 1]
        own, size = slice(start, stop), stop - start
        pair, bar = reshape(pairs[first:], 2 * size, size), reshape(bars[first:], 2 * size, size)
        NL = moved[own, d + start : d + stop]
        _covariance_gradient(pair[size:, :], R[own, :], NL, bar[size:, :], rest)
        product(bar[:size, :], R[own, :], mean[own, :].T)
        add_product(bar[:size, :], -1.0, moved[own, :d], before[own, :d].T)
        product(Y[own, :], pair[:size, :].T, moved[own, :d])
        rest[:size, :columns] = R[own, :]
        product(R[own, :], pair[:size, :].T, rest)
        first += 2 * size * size


@loop
def _undo_mean(step: Step, mixing: Matrix, U: Matrix, spare: Matrix) -> None:
    d, mixed = U.rows, spare[0, : U.cols]
    _shrink(U.T, step)
    product(mixed, step.innovation, mixing)
    add_product(U, 1.0 / step.scalars[0], step.f.T, mixed)
    spare[:d, : U.cols] = U
    product(U, step.work[d : 2 * d, :d], spare)


@loop
def _undo_covariance(step: Step, V: Matrix, spare: Matrix) -> None:
    d = V.rows
    kept, lost, half = step.work[d : 2 * d, :d], step.work[d : 2 * d, d:], spare[:d, :d]
    _shrink(V, step)
    _shrink(V.T, step)
    product(half, kept, V)
    product(V, half, kept.T)
    add_product(V, 1.0, lost, lost.T)


@loop
def backward(
    feed: Feed,
    length: int,
    checkpoints: Matrix,
    mixing: Matrix,
    gradient: Matrix,
    readouts: Matrix,
    out: Matrix,
) -> None:
    """Fill the gradient or, given readouts, `out`."""
    model, chunk, n = feed.model, feed.chunk, feed.series.values.shape[0]
    d, columns = model.start.shape
    tally, history = (
        make_tally(feed, gradient),
        empty(feed.pool, length + 1, _step_size(d, columns)),
    )
    carried = Carried(
        zeros(feed.pool, d, columns),
        zeros(feed.pool, d, d),
        zeros(feed.pool, d, columns),
        zeros(feed.pool, d, d),
    )
    add_diagonal(carried.V, 1.0)
    spare = empty(feed.pool, 3 * d + 1, 2 * d + columns)
    for first in range((n - 1) // length * length, -1, -length):
        count = min(length, n - first)
        load(feed, first, count, 1, count)
        history[0, : checkpoints.cols] = checkpoints[first // length, :]
        for k in range(count):
            before, step = (
                reshape(history[k, :], d, d + columns),
                _step(history[k + 1, :], d, columns),
            )
            _predict(model, chunk.table[:, k], before, step, True)
            _update(model, chunk, k, step)
        for k in range(count - 1, -1, -1):
            before, step = (
                reshape(history[k, :], d, d + columns),
                _step(history[k + 1, :], d, columns),
            )
            if readouts.rows:
                own = reshape(out[first + k, :], readouts.rows, columns + 1)
                _read(readouts, chunk.weights[:, k], step, carried, own, spare)
                _undo_mean(step, mixing, carried.U, spare)
                _undo_covariance(step, carried.V, spare)
            else:
                if out.rows:
                    out[first + k, :columns], out[first + k, columns] = 0.0, 1 / step.scalars[0]
                    add(out[first + k, :columns], -1.0, step.innovation)
                _update_gradient(model, chunk, k, step, mixing, carried, tally.chunk, spare)
                _undo_mean(step, mixing, carried.U, spare)
                pairs, bars = chunk.table[:, k], tally.chunk.table[:, k]
                _predict_gradient(model, pairs, before, step, mixing, carried, bars, spare)
        if readouts.rows == 0:
            unload(feed, tally, count, out)
    if readouts.rows == 0:
        settle(feed, tally)
        initial, initial_bar = split(view(model.values))[2], split(gradient)[2]
        _covariance_gradient(initial, carried.R, carried.Y, initial_bar, spare)
