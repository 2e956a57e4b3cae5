"""The backward pass of the covariance form, for floats or lanes: gradients, or smoothing.

To first order the log-likelihood is -(log det + tr(C G)) / 2, for a matrix C of `weights`. The
pass carries the upper triangle of the *adjoint* [B R]: twice the gradient with respect to P, and
the gradient with respect to M. In Durbin and Koopman's symbols R = r and B = r r' - N.

Smoothing is the same recursion with C = I and the term r r' left out (`coupling` zero). The
smoothed state then has mean M + P R and covariance P + P B P.
"""

from .algebra import add_row, add_upper_product, block_product, copy_upper, dot, transform, unfold
from .feed import Chunk
from .filter import record
from .jit import inlined, loop
from .layout import Layout, each_block, held, loaded_state, specialised
from .matrix import Matrix, local, packed, reshape
from .problem import Model


@inlined
def _undo_update(
    layout: Layout,
    loading: Matrix,
    entry: Matrix,
    weights: Matrix,
    coupling: float,
    adjoint: Matrix,
    bar: Chunk,
    k: int,
    spare: Matrix,
) -> None:
    d, size = adjoint.shape
    w, precision = entry[d, :], entry[d + 1, 0]
    # q = [g, u]: u is minus the gradient for the data, and g = R v / s - B P h / s.
    z, q = held(layout, spare[0, :size]), held(layout, spare[1, :size])
    for i in range(d):
        z[i], q[i] = 0.0 - w[i] * precision, -0.0
    for c in range(d, size):
        z[c] = -coupling * w[c] * precision
        q[c] = 0.0 - precision * dot(weights[c - d, :], w[d:])
    curvature = 0.0 - precision
    for i in range(d):
        own = z[i]
        total = q[i] + adjoint[i, i] * own
        for j in range(i + 1, size):
            entry_ij = adjoint[i, j]
            total += entry_ij * z[j]
            q[j] += entry_ij * own
        q[i] = total
        curvature += own * total
    for c in range(d, size):
        bar.values[c - d, k] = 0.0 - q[c]
        curvature += z[c] * q[c]
    curvature = bar.noise[k] = 0.5 * curvature
    for index in range(layout.loaded if coupling else 0):
        i = loaded_state(layout, index)
        bar.loading[index, k] = z[i] + dot(q[:i], entry[:, i]) + dot(q[i:], entry[i, i:])
    for index in range(layout.loaded):
        q[loaded_state(layout, index)] += curvature * loading[index]
    for index in range(layout.loaded):
        i, h = loaded_state(layout, index), loading[index]
        for j in range(i + 1):
            adjoint[j, i] += h * q[j]
        for j in range(i, size):
            adjoint[i, j] += h * q[j]


@inlined
def _add_outer(out: Matrix, a: Matrix, b: Matrix) -> None:
    """out += a b', where only the size of `out` is unrolled."""
    for k in range(a.cols):
        for i in range(out.rows):
            for j in range(out.cols):
                out[i, j] += a[i, k] * b[j, k]


@each_block(backwards=True)
def _undo_predict(
    size: int,
    start: int,
    first: int,
    pairs: Matrix,
    bars: Matrix,
    adjoint: Matrix,
    before: Matrix,
    after: Matrix,
    spare: Matrix,
) -> None:
    """The gradient for Q is B / 2, and that for A is [B A, R] [P, M]'. Then B = A' B A, R = A' R.

    Later blocks come first, so the entries to the right of this one already hold B A.
    """
    own, stop, column = slice(start, start + size), start + size, spare[3, :]
    above, beside = adjoint[:start, own].T, adjoint[own, stop:]
    A, B = local(spare[4, :], size, size), local(spare[2, :], size, size)
    moved, bar = local(spare[0, :], size, size), bars[first:]
    A[:, :] = reshape(pairs[first:], size, size)
    unfold(adjoint[own, own], B)
    for i in range(size if before.rows else 0):
        for j in range(size):
            bar[(size + i) * size + j] = 0.5 * B[i, j]
    block_product(moved, A.T, B)
    B[:, :] = -0.0
    add_upper_product(B, moved, A)
    copy_upper(B, adjoint[own, own])
    if before.rows:
        A_bar, P = local(spare[1, :], size, size), local(spare[2, :], size, size)
        unfold(before[own, own], P)
        block_product(A_bar, moved.T, P)
        _add_outer(A_bar, above, after[own, :])
        _add_outer(A_bar, beside, before[own, stop:])
        reshape(bar, size, size)[:, :] = A_bar
    transform(A.T, above, above, column)
    transform(A.T, beside, beside, column)


@inlined
def _read(
    readout: Matrix, weights: Matrix, entry: Matrix, adjoint: Matrix, out: Matrix, spare: Matrix
) -> None:
    """Fill `out` with a readout's smoothed means and variance; and, to judge their accuracy, its
    filtered variance, what the point removed from that, and the size of the terms in P B P."""
    d, columns = adjoint.rows, adjoint.cols - adjoint.rows
    row, own = spare[0, : d + columns], spare[1, :d]
    row[:] = 0.0
    for i in range(d):
        own[i] = readout[i] * weights[i] if weights.cols else readout[i]
        if readout[i] != 0.0:
            add_row(row, own[i], entry, i)
    for c in range(columns):
        out[c] = row[d + c] + dot(row[:d], adjoint[:, d + c])
    variance, shared = dot(own, row), dot(own, entry[d, :])
    out[columns + 1], out[columns + 2] = variance, shared * shared * entry[d + 1, 0]
    bulk = 0.0
    for i in range(d):
        bulk -= row[i] * row[i] * adjoint[i, i]
        variance += 2.0 * row[i] * dot(row[:i], adjoint[:, i])
    out[columns], out[columns + 3] = variance - bulk, bulk


@specialised
def _retreat(
    layout: Layout,
    chunk: Chunk,
    count: int,
    history: Matrix,
    weights: Matrix,
    carried: Matrix,
    bar: Chunk,
    readouts: Matrix,
    estimates: Matrix,
    spare: Matrix,
) -> None:
    d, columns, size = layout.states, layout.columns, layout.states + layout.columns
    smoothing = not layout.block and readouts.rows > 0
    adjoint, weights = held(layout, carried[:d, :size]), weights[:columns, :columns]
    if layout.block:
        copy_upper(carried[:d, :size], adjoint)
    for k in range(count - 1, -1, -1):
        before, after = record(history, k, d, size), record(history, k + 1, d, size)
        out = reshape(estimates[:, k], readouts.rows, columns + 4)
        for r in range(readouts.rows if smoothing else 0):
            _read(readouts[r, :], chunk.weights[:, k], after, adjoint, out[r, :], spare)
        if estimates.rows and not smoothing:
            estimates[:columns, k], estimates[columns, k] = after[d, d:], after[d + 1, 0]
        coupling, needed = (0.0, before[:0, :]) if smoothing else (1.0, before[:d, :])
        _undo_update(layout, chunk.loading[:, k], after, weights, coupling, adjoint, bar, k, spare)
        _undo_predict(layout, chunk.table[:, k], bar.table[:, k], adjoint, needed, after, spare)
    if layout.block:
        copy_upper(adjoint, carried)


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
    arguments = history, weights, packed(adjoint), bar, readouts, estimates, packed(spare)
    _retreat(model, weights.rows, readouts.rows == 0, chunk, count, *arguments)
