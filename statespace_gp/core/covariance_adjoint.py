"""Runs the covariance form's backward pass over a whole series, and judges its accuracy.

Each chunk is filtered again from its checkpoint, so that its history is still in the cache when
it is read.
"""

from .adjoint import retreat
from .algebra import ROUNDING, add, dot, product, unfold
from .covariance_form import Pass, filter_chunk
from .feed import Chunk, Feed, in_lanes, make_tally, settle, unload
from .jit import inlined, loop
from .matrix import Matrix, empty, reshape, view, wide, zeros
from .plan import MOST_LOSS, Plan, chunk_length, forget
from .problem import MODE, Model, split
from .stretches import pull_back


@loop
def _retreat(
    feed: Feed,
    plan: Plan,
    count: int,
    found: Pass,
    weights: Matrix,
    adjoint: Matrix,
    bar: Chunk,
    readouts: Matrix,
    estimates: Matrix,
) -> None:
    model, chunk, history, spare = feed.model, feed.chunk, found.history, found.spare
    if plan.width == 1:
        retreat(model, chunk, count, history, weights, adjoint, bar, readouts, estimates, spare)
    else:
        inputs = in_lanes(chunk), count, wide(history), weights, wide(adjoint)
        retreat(model, *inputs, in_lanes(bar), readouts, wide(estimates), wide(spare))


@loop
def _deliver(
    feed: Feed, found: Pass, slots: int, estimates: Matrix, extremes: Matrix, out: Matrix
) -> bool:
    """Copy a chunk's estimates to their points; say whether their variances can be trusted.

    `extremes` keeps the most variance that a point removed from each readout, the largest
    reciprocal of what it had left, and the sum of the cancellations in P B P. Their errors add
    up where B is never forgotten, as when the data cannot tell two components apart.
    """
    fields = feed.chunk.values.rows + 1
    trusted = True
    for r in range(extremes.cols):
        own = estimates[r * (fields + 3) :, :]
        removed, sharpest, cancelled = extremes[0, r], extremes[1, r], extremes[2, r]
        for slot in range(slots):
            if feed.point[slot] < out.rows:
                out[feed.point[slot], r * fields : (r + 1) * fields] = own[:fields, slot]
                smoothed, filtered = own[fields - 1, slot], own[fields, slot]
                removed = max(removed, own[fields + 1, slot])
                if feed.chunk.noise[slot] != 0.0 or not abs(filtered) < 1e-15 * found.widest:
                    # N has a relative error of about eps * loss, and is multiplied by P twice.
                    inverse = 1.0 / (abs(smoothed) + 1e-300)
                    error = ROUNDING * filtered * max(found.loss, filtered * inverse)
                    trusted &= not error > 1e-8 * smoothed
                    sharpest = max(sharpest, inverse if own[fields + 1, slot] else 0.0)
                    cancelled += own[fields + 2, slot] * inverse
        extremes[0, r], extremes[1, r], extremes[2, r] = removed, sharpest, cancelled
        trusted &= not ROUNDING * max(removed * sharpest, 0.1 * cancelled) > 1e-6
    return trusted


@loop
def _cancellation(state: Matrix, adjoint: Matrix, weights: Matrix, width: int) -> float:
    """The size of the diagonal terms in P N, which the gradient sums, over all the lanes."""
    d, total = state.rows, 0.0
    for j in range(width):
        P, B = state[:, j::width], adjoint[:, j::width]
        for i in range(d):
            information = -B[i, i]
            for c in range(weights.rows):
                information += B[i, d + c] * dot(weights[c, :], B[i, d:])
            total += abs(P[i, i] * information)
    return total


@inlined
def _sensitivity(model: Model) -> float:
    diffusion, total = split(view(model.values))[1], 1.0
    for block in range(model.spacing.size):
        if model.spacing[block] <= MODE:
            total += diffusion[model.edges[block], model.edges[block]]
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
    model, chunk, width = feed.model, feed.chunk, plan.width
    if readouts.rows == 0 and not found.loss * _sensitivity(model) < MOST_LOSS:
        return False
    checkpoints, history, work = found.checkpoints, found.history, found.spare
    d, columns = model.start.shape
    size, coupling = d + columns, 0.0 if readouts.rows else 1.0
    tally, extremes = make_tally(feed, gradient), zeros(feed.pool, 3, readouts.rows)
    estimates = empty(
        feed.pool, max(readouts.rows, min(out.rows, 1)) * (columns + 4), chunk.noise.cols
    )
    rows = zeros(feed.pool, 4 * d + columns, size * width)
    adjoint, carried, peaks = rows[:d, :], rows[d : 2 * d, :size], rows[2 * d : 3 * d, :]
    weights, no_sums = rows[4 * d :, :columns], rows[:0, : columns * width]
    product(weights, mixing, mixing.T)

    for j in range(width - 1, 0, -1):
        link = reshape(found.links[j, :], d, size + d)
        pull_back(carried, link, weights, coupling, rows[3 * d :, :])
        adjoint[:, j - 1 :: width] = carried
    for index in range(found.unsettled):
        following = checkpoints[index + 1, :]
        following[:] = checkpoints[index, :]
        filter_chunk(feed, plan, index, following, no_sums, work)
        forget(reshape(following, d, size * width)[:, d * width :], peaks)

    cancelled = 0.0
    for index in range(plan.chunks - 1, -1, -1):
        count = chunk_length(plan, index)
        if width > 1 or index < plan.chunks - 1:
            history[0, :] = checkpoints[index, :]
            filter_chunk(feed, plan, index, history, no_sums, work)
        _retreat(feed, plan, count, found, weights, adjoint, tally.chunk, readouts, estimates)
        if readouts.rows == 0:
            for slot in range(count * width if out.rows else 0):
                if feed.point[slot] < out.rows:
                    out[feed.point[slot], : columns + 1] = estimates[:, slot]
            unload(feed, tally, count * width, out)
            state = reshape(history[0, :], d, size * width)
            cancelled += count * _cancellation(state, adjoint, weights, width)
            if cancelled > MOST_LOSS * plan.length * width:
                return False
        elif not _deliver(feed, found, count * width, estimates, extremes, out):
            return False
    if readouts.rows == 0:
        settle(feed, tally)
        unfold(adjoint[:, ::width], carried[:, :d])
        add(split(gradient)[2], 0.5, carried)
    return True
