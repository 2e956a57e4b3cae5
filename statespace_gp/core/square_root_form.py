"""Runs the square-root form over a whole series, in one lane or several, forwards and back."""

import math
from typing import NamedTuple

from .algebra import ROUNDING, add_diagonal, dot
from .factors import factorise, triangularise
from .feed import Feed, in_lanes, load, make_tally, settle, unload
from .jit import inlined, loop
from .matrix import Matrix, empty, reshape, view, wide, zeros
from .plan import MOST_LOSS, Plan, chunk_length, forget
from .problem import split
from .square_root import advance, step_size
from .square_root_adjoint import carried_in, covariance_gradient, retreat, smoothed_mean
from .square_root_stretches import join, pull_back, spare_rows

_MOST_SQUARED_LOSS = (10 * MOST_LOSS) ** 2  # only a few points next to each joint suffer it
_MOST_MISMATCH = 1e-7  # for each point
_SAME = (1e3 * ROUNDING) ** 2


class Pass(NamedTuple):
    """What the forward pass found."""

    log_determinant: float
    singular: int  # the first point that has no variance, or -1
    checkpoints: Matrix
    unsettled: int  # how many of them, after the first, still depend on where their stretch began
    summaries: Matrix


@loop
def _filter_chunk(
    feed: Feed, plan: Plan, index: int, history: Matrix, stack: Matrix, spare: Matrix
) -> tuple[float, int]:
    """Load and filter a chunk. The top of `stack`, if it has rows, is the R that gains it."""
    model, chunk, count = feed.model, feed.chunk, chunk_length(plan, index)
    load(feed, index * plan.span, count, plan.width, plan.length)
    top = stack.cols // plan.width if stack.rows else 0
    if plan.width == 1:
        found = advance(model, chunk, count, history, stack[top:, :], spare)
    else:
        lanes = wide(history), wide(stack[top:, :]), wide(spare)
        found = advance(model, in_lanes(chunk), count, *lanes)
    if top and plan.width == 1:
        triangularise(stack[: top + count, :])
    elif top:
        triangularise(wide(stack[: top + count, :]))
    return found  # type: ignore[no-any-return]


@inlined
def _summary(summaries: Matrix, j: int) -> Matrix:
    return summaries[j * summaries.cols : (j + 1) * summaries.cols, :]


@loop
def _join_all(feed: Feed, summaries: Matrix, starts: Matrix, final: Matrix) -> float:
    """Join the stretches in order, and give each its true start.

    Return what the log determinant gains; or NaN, if the joints cancel too many digits.
    """
    d, full = starts.rows, summaries.cols
    width, spare = summaries.rows // full, empty(feed.pool, full + spare_rows(d, full), full + d)
    total, log_determinant, loss = spare[:full, :full], 0.0, 0.0
    total[:, :] = summaries
    for j in range(1, width):
        start = starts[:, j::width]
        start[:, :d], start[:, d:] = total, total[:, 2 * d :]
        gained, narrowing = join(d, total, _summary(summaries, j), spare[full:, :])
        log_determinant, loss = log_determinant + gained, max(loss, narrowing)
    final[:d, :d], final[:d, d:], final[d:, d:] = total, total[:, 2 * d :], total[2 * d :, 2 * d :]
    for c in range(2 * d, full):
        scale = total[c, c] ** 2 if c < full - feed.series.targets else 1.0
        for j in range(1, width):
            column = _summary(summaries, j)[d:, c]
            loss = max(loss, dot(column, column) / scale)
    return log_determinant if loss < _MOST_SQUARED_LOSS else math.nan


@loop
def forward(feed: Feed, plan: Plan, final: Matrix) -> Pass:
    """In lanes, d extra columns follow each stretch's start; the checkpoints leave them out."""
    model, pool, width, (d, columns) = feed.model, feed.pool, plan.width, feed.model.start.shape
    extra = 0 if width == 1 else d
    live, full = extra + columns, d + extra + columns
    checkpoints = empty(pool, plan.chunks if plan.returning else 1, d * (d + columns) * width)
    summaries, spare = zeros(pool, width * full, full), empty(pool, 2 * d + 2, d * width)
    row, peaks = zeros(pool, 1, step_size(d, live) * width), zeros(pool, d, live * width)
    stack = zeros(pool, live + plan.span, live * width)  # R, above a chunk's whitened innovations
    starts, lanes = reshape(checkpoints, d, (d + columns) * width), reshape(row, d, full * width)

    start, earlier = starts[:, ::width], view(feed.series.earlier)
    if earlier.rows:
        start[:, :], stack[extra:live, extra * width :: width] = earlier, earlier[d:, d:]
    else:
        factorise(split(view(model.values))[2], start, spare)
        start[:, d:] = view(model.start)
    lanes[:, : d * width : width], lanes[:, (d + extra) * width :: width] = start, start[:, d:]
    for j in range(1, width):
        add_diagonal(lanes[:, d * width + j :: width], 1.0)

    log_determinant, unsettled = 0.0, 0
    for index in range(plan.chunks):
        if plan.returning:
            kept = reshape(checkpoints[index, :], d, starts.cols)
            kept[:, : d * width], kept[:, d * width :] = lanes, lanes[:, (d + extra) * width :]
        gained, singular = _filter_chunk(feed, plan, index, row, stack, spare)
        if singular >= 0:
            return Pass(math.nan, index * plan.span + singular, checkpoints, 0, summaries)
        log_determinant += gained
        if forget(lanes[:, d * width : (d + extra) * width], peaks):
            unsettled = index + 1

    for j in range(width):
        summary = _summary(summaries, j)
        summary[:d, :], summary[d:, d:] = lanes[:, j::width], stack[:, j::width]
    if width == 1:
        final[:, :] = summaries
    else:
        log_determinant += _join_all(feed, summaries, starts, final)
    return Pass(log_determinant, -1, checkpoints, unsettled, summaries)


@loop
def _repeated(feed: Feed, matrix: Matrix, width: int) -> Matrix:
    """The same matrix in every lane."""
    lanes = empty(feed.pool, matrix.rows, matrix.cols * width)
    for j in range(width):
        lanes[:, j::width] = matrix
    return lanes


@inlined
def _agree(one: Matrix, other: Matrix, width: int) -> bool:
    """Whether each lane's two S differ only by rounding. They might by a rotation."""
    agree = True
    for j in range(width):
        for i in range(one.rows):
            a, b = one[i, j : one.rows * width : width], other[i, j::width]
            for k in range(a.cols):
                agree &= (a[k] - b[k]) ** 2 <= _SAME * dot(a, a)
    return agree


@loop
def _correct_checkpoints(feed: Feed, plan: Plan, found: Pass, row: Matrix, spare: Matrix) -> None:
    """Filter each stretch again from its true start, for as long as that makes a difference."""
    (d, columns), width = feed.model.start.shape, plan.width
    state = reshape(row, d, (d + columns) * width)
    row[: found.checkpoints.cols] = found.checkpoints
    for index in range(plan.chunks - 1):
        _filter_chunk(feed, plan, index, row, spare[:0, : columns * width], spare)
        kept = reshape(found.checkpoints[index + 1, :], d, state.cols)
        if index >= found.unsettled and _agree(state, kept, width):
            break
        kept[:, :] = state


@loop
def _mismatch(starts: Matrix, mixing: Matrix, reached: Matrix, given: Matrix, x: Matrix) -> float:
    """The error of a gradient, where a stretch `reached` another R than the one before was `given`.

    The two round the data differently, so large terms that should cancel across the joint do not.
    """
    d, width, total = starts.rows, starts.cols // (starts.rows + mixing.cols), 0.0
    for j in range(1, width):
        own, other = carried_in(reached[:, j::width]), carried_in(given[:, j - 1 :: width])
        smoothed_mean(starts[:, j::width], mixing, own.U, x[:d, : mixing.cols])
        for i in range(d):
            for c in range(mixing.cols):
                total += abs((own.R[i, c] - other.R[i, c]) * x[i, c])
    return total


@loop
def backward(
    feed: Feed,
    plan: Plan,
    found: Pass,
    mixing: Matrix,
    gradient: Matrix,
    readouts: Matrix,
    out: Matrix,
) -> bool:
    """Fill the gradient or, given readouts, `out`; say whether the result can be trusted."""
    model, pool, width, (d, columns) = feed.model, feed.pool, plan.width, feed.model.start.shape
    tally, size, full = make_tally(feed, gradient), (d + columns) * width, found.summaries.cols
    history = empty(pool, plan.span + 1, step_size(d, columns) * width)
    spare = empty(pool, full + spare_rows(d, full) + d, (3 * d + columns) * width)
    estimates = empty(pool, max(readouts.rows, 1) * (columns + 1), feed.chunk.noise.cols)
    adjoint, given = zeros(pool, 2 * d, size), empty(pool, 2 * d, size)
    mixings, reads = _repeated(feed, mixing, width), _repeated(feed, readouts, width)
    add_diagonal(adjoint[:d, width - 1 :: width], 1.0)
    if width > 1:
        _correct_checkpoints(feed, plan, found, history[0, :], spare)

    for index in range(plan.chunks - 1, -1, -1):
        history[0, : d * size], count = found.checkpoints[index, :], chunk_length(plan, index)
        _filter_chunk(feed, plan, index, history, spare[:0, : columns * width], spare)
        if index == plan.chunks - 1:
            ends = reshape(history[count, :], d, size)
            for j in range(width - 2, -1, -1):
                later = _summary(found.summaries, j + 1)
                pull_back(ends[:, j::width], later, mixing, adjoint[:, j::width], spare)
                join(d, _summary(found.summaries, j), later, spare)
            given[:, :] = adjoint
        if width == 1:
            inputs = feed.chunk, count, history, mixings, adjoint
            retreat(model, *inputs, tally.chunk, reads, estimates, spare)
        else:
            lanes = in_lanes(feed.chunk), count, wide(history), wide(mixings), wide(adjoint)
            retreat(model, *lanes, in_lanes(tally.chunk), wide(reads), wide(estimates), wide(spare))
        for slot in range(count * width if out.rows else 0):
            if feed.point[slot] < out.rows:
                out[feed.point[slot], : estimates.rows] = estimates[:, slot]
        if readouts.rows == 0:
            unload(feed, tally, count * width, out)
    if readouts.rows:
        return True
    settle(feed, tally)
    first, initial = carried_in(adjoint[:, ::width]), split(view(model.values))[2]
    covariance_gradient(initial, first.R, first.Y, split(gradient)[2], spare)
    error = _mismatch(reshape(history, d, size), mixing, adjoint, given, spare)
    return not error > _MOST_MISMATCH * plan.length * width
