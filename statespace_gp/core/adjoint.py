"""The backward pass of the covariance form, for floats or lanes: gradients, or smoothing.

To first order the log-likelihood is -(log det + tr(C G)) / 2, for a matrix C of `weights`. The
pass carries the *adjoint* [B R]: twice the gradient with respect to P, and the gradient with
respect to M. In Durbin and Koopman's symbols R = r and B = r r' - N.

Smoothing is the same recursion with C = I and the term r r' left out (`coupling` zero). The
smoothed state then has mean M + P R and covariance P + P B P.
"""

from .algebra import add, dot, mirror, transform
from .feed import Chunk
from .filter import record
from .jit import inlined, loop, unrolled
from .matrix import Matrix, local, packed, reshape
from .problem import Model


@inlined
def _undo_update(
    model: Model,
    loading: Matrix,
    entry: Matrix,
    weights: Matrix,
    coupling: float,
    adjoint: Matrix,
    bar: Chunk,
    k: int,
    spare: Matrix,
) -> None:
    d, columns = adjoint.rows, weights.rows
    w, precision = entry[d, :], entry[d + 1, 0]
    # q = [g, u]: u is minus the gradient for the data, and g = R v / s - B P h / s.
    z, q = spare[0, : d + columns], spare[1, : d + columns]
    for j in range(d + columns):
        z[j] = w[j] * precision * (-1.0 if j < d else -coupling)
    for i in range(d):
        q[i] = dot(z, adjoint[i, :])
    for c in range(columns):
        q[d + c] = dot(z[:d], adjoint[:, d + c]) - precision * dot(weights[c, :], w[d:])
        bar.values[c, k] = 0.0 - q[d + c]
    curvature = 0.5 * (dot(z, q) - precision)
    bar.noise[k] = curvature
    for index in range(model.support.size):
        i = model.support[index]
        bar.loading[index, k] = dot(q, entry[i, :]) + z[i]
    for index in range(model.support.size):
        q[model.support[index]] += curvature * loading[index]
    for index in range(model.support.size):
        i = model.support[index]
        add(adjoint[i, :], loading[index], q)
        add(adjoint[:, i], loading[index], q)


@unrolled
def _undo_columns(
    size: int, start: int, pair: Matrix, bar: Matrix, adjoint: Matrix, spare: Matrix
) -> None:
    """The gradient for Q is B / 2. Then B becomes B A."""
    Q_bar = reshape(bar[size * size :], size, size)
    for i in range(size):
        for j in range(size):
            Q_bar[i, j] = 0.5 * adjoint[start + i, start + j]
    transform(size, reshape(pair, size, size).T, adjoint[:, start : start + size].T, spare)


@unrolled
def _undo_rows(
    size: int,
    start: int,
    pair: Matrix,
    bar: Matrix,
    adjoint: Matrix,
    before: Matrix,
    spare: Matrix,
) -> None:
    """The gradient for A is [B A, R] [P, M]'. Then both are multiplied by A'."""
    A_bar = local(spare, size, size)
    A_bar[:, :] = 0.0
    for column in range(before.cols):
        for i in range(size):
            for j in range(size):
                A_bar[i, j] += adjoint[start + i, column] * before[start + j, column]
    reshape(bar, size, size)[:, :] = A_bar
    transform(size, reshape(pair, size, size).T, adjoint[start : start + size, start:], spare)


@inlined
def _undo_predict(
    model: Model, pairs: Matrix, bars: Matrix, adjoint: Matrix, before: Matrix, spare: Matrix
) -> None:
    for sweep in range(2):
        first = 0
        for block in range(model.spacing.size):
            start = model.edges[block]
            size = model.edges[block + 1] - start
            if sweep == 0:
                _undo_columns(size, start, pairs[first:], bars[first:], adjoint, spare)
            else:
                _undo_rows(size, start, pairs[first:], bars[first:], adjoint, before, spare)
            first += 2 * size * size
    mirror(adjoint)


@inlined
def _read(
    readout: Matrix, weights: Matrix, entry: Matrix, adjoint: Matrix, out: Matrix, spare: Matrix
) -> None:
    """Fill `out` with a readout's smoothed means, then its smoothed and filtered variances."""
    d, columns = adjoint.rows, adjoint.cols - adjoint.rows
    row, own = spare[0, : d + columns], spare[1, :d]
    row[:] = 0.0
    for i in range(d):
        own[i] = readout[i] * weights[i] if weights.cols else readout[i]
        if readout[i] != 0.0:
            add(row, own[i], entry[i, :])
    for c in range(columns):
        out[c] = row[d + c] + dot(row[:d], adjoint[:, d + c])
    variance = out[columns + 1] = dot(own, row)
    for i in range(d):
        variance += row[i] * dot(row[:d], adjoint[i, :])
    out[columns] = variance


@loop
def retreat(
    model: Model,
    chunk: Chunk,
    count: int,
    history: Matrix,
    weights: Matrix,
    adjoint: Matrix,
    bar: Chunk,
    readouts: Matrix,
    estimates: Matrix,
    spare: Matrix,
) -> None:
    """Carry the adjoint back over `count` points, filling `bar` and `estimates`.

    With no readouts, any estimates are -v and 1 / s.
    """
    d, adjoint, spare = adjoint.rows, packed(adjoint), packed(spare)
    coupling = 0.0 if readouts.rows else 1.0
    for k in range(count - 1, -1, -1):
        before, after = record(history, k, adjoint, d), record(history, k + 1, adjoint, d)
        out = reshape(estimates[:, k], readouts.rows, weights.rows + 2)
        for r in range(readouts.rows):
            _read(readouts[r, :], chunk.weights[:, k], after, adjoint, out[r, :], spare)
        if estimates.rows and not readouts.rows:
            estimates[: weights.rows, k] = after[d, d:]
            estimates[weights.rows, k] = after[d + 1, 0]
        _undo_update(model, chunk.loading[:, k], after, weights, coupling, adjoint, bar, k, spare)
        needed = before[:, : 0 if readouts.rows else before.cols]
        _undo_predict(model, chunk.table[:, k], bar.table[:, k], adjoint, needed, spare[0, :])
