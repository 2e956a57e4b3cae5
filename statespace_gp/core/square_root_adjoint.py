"""The backward pass of the square-root form, in the symbols of `square_root`.

The smoother carries the mean U and covariance V of u backwards, and inverts nothing. The gradient
carries R as the covariance form does, and Y = N S in place of N, whose entries are too large.
"""

import math
from typing import NamedTuple

from .algebra import add, add_product, dot, product
from .factors import factorise, factorise_adjoint
from .feed import Chunk
from .jit import inlined, loop
from .lanes import if_above
from .matrix import Matrix, reshape
from .problem import Model
from .square_root import Step, step_in


@inlined
def _shrink(matrix: Matrix, step: Step) -> None:
    """matrix = matrix (I - c f f')"""
    for i in range(matrix.rows):
        add(matrix[i, :], 0.0 - step.scalars[1] * dot(step.f, matrix[i, :]), step.f)


class Carried(NamedTuple):
    """What the backward pass carries."""

    U: Matrix
    V: Matrix
    R: Matrix
    Y: Matrix


@inlined
def carried_in(adjoint: Matrix) -> Carried:
    """Views of [V U; Y R]."""
    d = adjoint.rows // 2
    return Carried(adjoint[:d, d:], adjoint[:d, :d], adjoint[d:, d:], adjoint[d:, :d])


@inlined
def smoothed_mean(state: Matrix, mixing: Matrix, U: Matrix, out: Matrix) -> None:
    product(out, state[:, state.rows :], mixing)
    add_product(out, 1.0, state[:, : state.rows], U)


@inlined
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


@inlined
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
    d, columns, precision, present = U.rows, U.cols, step.scalars[0], chunk.present[k]
    mean, u, t = spare[:d, :columns], spare[d, :columns], spare[d + 1, :d]
    smoothed_mean(step.state, mixing, U, mean)
    product(t, step.gain, Y)
    u[:] = 0.0
    for c in range(columns):
        add(u, precision * step.innovation[c], mixing[c, :])
    add_product(u, -1.0, step.gain, R)
    later = dot(t, step.f) * math.sqrt(precision) / math.sqrt(chunk.noise[k])
    information = precision + if_above(chunk.noise[k], 0.0, later, 0.0)
    bar.noise[k] = 0.5 * present * (dot(u, u) - information)
    bar.values[columns - 1, k] = 0.0 - u[columns - 1]
    for index in range(model.support.size):
        i = model.support[index]
        bar.loading[index, k] = dot(u, mean[i, :]) - step.gain[i] + dot(t, step.state[i, :])
        add(R[i, :], chunk.loading[index, k], u)
        add(Y[i, :], 0.0 - chunk.loading[index, k], t)
    _shrink(Y, step)
    for index in range(model.support.size):
        add(Y[model.support[index], :], chunk.loading[index, k] * precision, step.f)


@loop
def covariance_gradient(
    covariance: Matrix, R: Matrix, NL: Matrix, out: Matrix, spare: Matrix
) -> None:
    """out = (R R' - N) / 2, given N L (destroyed) for the factor L of the covariance."""
    size = covariance.rows
    factor, pivots = spare[:size, :size], spare[size:, :]
    factorise(covariance, factor, pivots)
    factorise_adjoint(factor, pivots, NL, out)
    add(out, -2.0, out)
    add_product(out, 0.5, R, R.T)


@inlined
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
    smoothed_mean(before, mixing, U, mean)
    for block in range(model.spacing.size):
        start, stop = model.edges[block], model.edges[block + 1]
        own, size = slice(start, stop), stop - start
        pair, bar = reshape(pairs[first:], 2 * size, size), reshape(bars[first:], 2 * size, size)
        NL = moved[own, d + start : d + stop]
        covariance_gradient(pair[size:, :], R[own, :], NL, bar[size:, :], rest)
        product(bar[:size, :], R[own, :], mean[own, :].T)
        add_product(bar[:size, :], -1.0, moved[own, :d], before[own, :d].T)
        product(Y[own, :], pair[:size, :].T, moved[own, :d])
        rest[:size, :columns] = R[own, :]
        product(R[own, :], pair[:size, :].T, rest)
        first += 2 * size * size


@inlined
def _undo_mean(step: Step, mixing: Matrix, U: Matrix, spare: Matrix) -> None:
    d, mixed = U.rows, spare[0, : U.cols]
    _shrink(U.T, step)
    product(mixed, step.innovation, mixing)
    for i in range(d):
        add(U[i, :], step.scalars[0] * step.f[i], mixed)
    spare[:d, : U.cols] = U
    product(U, step.work[d : 2 * d, :d], spare)


@inlined
def _undo_covariance(step: Step, V: Matrix, spare: Matrix) -> None:
    d = V.rows
    kept, lost, half = step.work[d : 2 * d, :d], step.work[d : 2 * d, d:], spare[:d, :d]
    _shrink(V, step)
    _shrink(V.T, step)
    product(half, kept, V)
    product(V, half, kept.T)
    add_product(V, 1.0, lost, lost.T)


@loop
def retreat(
    model: Model,
    chunk: Chunk,
    count: int,
    history: Matrix,
    mixing: Matrix,
    adjoint: Matrix,
    bar: Chunk,
    readouts: Matrix,
    estimates: Matrix,
    spare: Matrix,
) -> None:
    """Carry the adjoint back over `count` points, filling `bar` and `estimates`.

    With no readouts, the estimates are -v and 1 / s.
    """
    (d, columns), carried = model.start.shape, carried_in(adjoint)
    for k in range(count - 1, -1, -1):
        before = step_in(history[k, :], d, columns).state
        step = step_in(history[k + 1, :], d, columns)
        if readouts.rows:
            own = reshape(estimates[:, k], readouts.rows, columns + 1)
            _read(readouts, chunk.weights[:, k], step, carried, own, spare)
            _undo_covariance(step, carried.V, spare)
        else:
            estimates[:columns, k], estimates[columns, k] = 0.0, step.scalars[0]
            add(estimates[:columns, k], -1.0, step.innovation)
            _update_gradient(model, chunk, k, step, mixing, carried, bar, spare)
        _undo_mean(step, mixing, carried.U, spare)
        if not readouts.rows:
            pairs, bars = chunk.table[:, k], bar.table[:, k]
            _predict_gradient(model, pairs, before, step, mixing, carried, bars, spare)
