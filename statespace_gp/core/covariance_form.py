"""Runs the covariance form over a whole series, in one lane or several, and judges its accuracy.

The series is cut into one stretch for each lane, and the stretches into chunks. The forward pass
leaves a checkpoint at the start of each chunk. The backward pass filters each chunk again from
there, so that its history is still in the cache when it is read.
"""

import math
from typing import NamedTuple

from .adjoint import retreat
from .algebra import ROUNDING, add, add_diagonal, add_product, dot, product, unfold
from .feed import Chunk, Feed, load, make_tally, settle, unload
from .filter import Totals, advance
from .jit import inlined, loop
from .lanes import WIDTH
from .matrix import Matrix, empty, reshape, view, wide, zeros
from .problem import split
from .stretches import REFERENCE, join, pull_back

CHUNK = 32 * WIDTH  # slots that are usually loaded at once
MOST_LOSS = 1e7  # the factor by which rounding errors may grow before a result is rejected


class Plan(NamedTuple):
    width: int  # stretches, which are filtered at once
    length: int  # of a stretch
    span: int  # of a chunk, along a stretch
    chunks: int
    returning: bool  # whether a backward pass follows


class Pass(NamedTuple):
    """What the forward pass found."""

    log_determinant: float
    loss: float
    widest: float
    checkpoints: Matrix
    unsettled: int  # how many of them, after the first, still depend on where their stretch began
    history: Matrix  # with one lane, of the last chunk
    links: Matrix
    spare: Matrix


@inlined
def _in_lanes(chunk: Chunk) -> Chunk:
    table, loading, noise, present = wide(chunk[0]), wide(chunk[1]), wide(chunk[2]), wide(chunk[3])
    return Chunk(table, loading, noise, present, wide(chunk.values), wide(chunk.weights))


@loop
def _advance(
    feed: Feed, plan: Plan, index: int, history: Matrix, sums: Matrix, spare: Matrix
) -> Totals:
    """Load and filter a chunk."""
    model, chunk, count = feed.model, feed.chunk, _count(plan, index)
    load(feed, index * plan.span, count, plan.width, plan.length)
    if plan.width == 1:
        return advance(model, chunk, count, history, sums, spare)
    return advance(model, _in_lanes(chunk), count, wide(history), wide(sums), wide(spare))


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
        inputs = _in_lanes(chunk), count, wide(history), weights, wide(adjoint)
        retreat(model, *inputs, _in_lanes(bar), readouts, wide(estimates), wide(spare))


@inlined
def _count(plan: Plan, index: int) -> int:
    return min(plan.span, plan.length - index * plan.span)


@loop
def _forget(means: Matrix, peaks: Matrix) -> int:
    """Zero the means that have decayed to nothing; return how many columns are still in use.

    They would otherwise become subnormal numbers, which are slow.
    """
    used = 0
    for i in range(means.rows):
        for j in range(means.cols):
            peaks[i, j] = max(peaks[i, j], abs(means[i, j]))
            if abs(means[i, j]) <= 1e-17 * peaks[i, j]:
                means[i, j] = 0.0
            else:
                used = max(used, j + 1)
    return used


@loop
def _take_root(state: Matrix, bulk: Matrix, targets: int, n: int, root: Matrix) -> float:
    """Fill `root` with the Cholesky factor of G; return the loss to cancellation in it."""
    loss = 1.0
    root[:, :] = 0.0
    for i in range(root.rows):
        left = -state[i, i] - dot(root[:i, i], root[:i, i])
        diffuse = i < root.rows - targets
        loss = max(loss, bulk[i] / (abs(left) if diffuse else 0.1 * (n + abs(left))))
        root[i, i] = math.sqrt(left if diffuse else abs(left))
        for j in range(i + 1, root.rows if diffuse else 0):
            root[i, j] = (-state[i, j] - dot(root[:i, i], root[:i, j])) / root[i, i]
    return loss


@loop
def _join_all(
    initial: Matrix,
    lanes: Matrix,
    sums: Matrix,
    starts: Matrix,
    links: Matrix,
    bulk: Matrix,
    spare: Matrix,
) -> tuple[float, float]:
    """Join the stretches in order, leaving the final state in `spare`.

    Return what the log determinant gains, and the loss. `starts` receives the true ones.
    """
    d, width, size = initial.rows, links.rows, initial.rows + bulk.cols
    full = d + sums.rows
    state, stretch, rest = (
        spare[:size, :size],
        spare[size : size + full, :full],
        spare[size + full :, :],
    )
    log_determinant = loss = 0.0
    for j in range(width):
        stretch[:d, :], stretch[d:, d:] = lanes[:, j::width], sums[:, j::width]
        if j == 0:
            state[:, :] = stretch
        else:
            starts[:, j::width], link = state, reshape(links[j, :], d, full)
            log_determinant += join(state, stretch, initial, link, rest)
            for i in range(d):
                loss = max(loss, 0.01 * initial[i, i] * abs(link[i, size + i]))
        for c in range(size - d):
            bulk[c] += max(-sums[c, c * width + j], -stretch[d + c, d + c])
    return log_determinant, loss


@loop
def forward(feed: Feed, plan: Plan, final: Matrix) -> Pass:
    model, width, n = feed.model, plan.width, feed.series.values.shape[0]
    initial, (d, columns) = split(view(model.values))[2], model.start.shape
    live = columns if width == 1 else columns + d
    size, full, kept = d + columns, d + live, plan.chunks if plan.returning else 1
    current, sums = (
        zeros(feed.pool, 1, (d + 2) * full * width),
        zeros(feed.pool, live + d + 1, live * width),
    )
    lanes = reshape(current, d, full * width)
    sums, peaks, bulk = sums[:live, :], sums[live : live + d, :], sums[live + d, :columns]
    checkpoints, links = (
        empty(feed.pool, kept, (d + 2) * size * width),
        empty(feed.pool, width, d * full),
    )
    history = empty(feed.pool, plan.span + 1 if plan.returning else 0, checkpoints.cols)
    spare = empty(feed.pool, size + full + d + 4, full + d)
    work = empty(feed.pool, 5, max(size, feed.expansion.spare.cols) * width)

    earlier, first = view(feed.series.earlier), lanes[:, ::width]
    first[:, :d], first[:, d:size] = initial, view(model.start)
    if earlier.rows:
        first[:, d:size] = earlier[:, d:]
        product(first[:, :d], earlier[:, :d], earlier[:, :d].T)
        add_product(
            sums[:columns, : columns * width : width], -1.0, earlier[d:, d:].T, earlier[d:, d:]
        )
    for j in range(1, width):
        add(lanes[:, j : d * width : width], REFERENCE, initial)
        add_diagonal(lanes[:, size * width + j :: width], 1.0)

    log_determinant = widest = sharpest = 0.0
    unsettled = 0
    for index in range(plan.chunks):
        if index < kept:
            reshape(checkpoints[index, :], d, size * width)[:, :] = lanes
            unsettled = index if live > columns else unsettled
        keep = plan.returning and width == 1 and index == plan.chunks - 1
        if keep:
            history[0, :] = current
        part = sums[:live, : live * width]
        totals = _advance(feed, plan, index, history if keep else current, part, work)
        if keep:
            current[:] = history[_count(plan, index), :]
        log_determinant += totals.log_determinant
        widest, sharpest = max(widest, totals.widest), max(sharpest, totals.sharpest)
        used = _forget(lanes[:, d * width : (d + live) * width], peaks)
        live = max(columns, (used + width - 1) // width)

    starts = reshape(checkpoints[0, :], d, size * width)
    gained, loss = _join_all(initial, lanes, sums, starts, links, bulk, spare)
    final[:d, :] = spare
    cancelled = _take_root(spare[d:, d:], bulk, feed.series.targets, n, final[d:, d:])
    loss = max(max(loss, widest * sharpest), cancelled)
    return Pass(
        log_determinant + gained, loss, widest, checkpoints, unsettled, history, links, work
    )


@loop
def _deliver(
    feed: Feed, found: Pass, slots: int, estimates: Matrix, extremes: Matrix, out: Matrix
) -> bool:
    """Copy a chunk's estimates to their points; say whether their variances can be trusted.

    `extremes` keeps the most variance that a point removed from each readout, and the largest
    reciprocal of what it had left.
    """
    fields = feed.chunk.values.rows + 1
    trusted = True
    for r in range(extremes.cols):
        own, removed, sharpest = estimates[r * (fields + 2) :, :], extremes[0, r], extremes[1, r]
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
        extremes[0, r], extremes[1, r] = removed, sharpest
        trusted &= not ROUNDING * removed * sharpest > 1e-6
    return trusted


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
    checkpoints, history, work = found.checkpoints, found.history, found.spare
    d, columns = model.start.shape
    size, coupling = d + columns, 0.0 if readouts.rows else 1.0
    tally, extremes = make_tally(feed, gradient), zeros(feed.pool, 2, readouts.rows)
    estimates = empty(
        feed.pool, max(readouts.rows, min(out.rows, 1)) * (columns + 3), chunk.noise.cols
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
        _advance(feed, plan, index, following, no_sums, work)
        _forget(reshape(following, d, size * width)[:, d * width :], peaks)

    for index in range(plan.chunks - 1, -1, -1):
        count = _count(plan, index)
        if width > 1 or index < plan.chunks - 1:
            history[0, :] = checkpoints[index, :]
            _advance(feed, plan, index, history, no_sums, work)
        _retreat(feed, plan, count, found, weights, adjoint, tally.chunk, readouts, estimates)
        if readouts.rows == 0:
            for slot in range(count * width if out.rows else 0):
                if feed.point[slot] < out.rows:
                    out[feed.point[slot], : columns + 1] = estimates[:, slot]
            unload(feed, tally, count * width, out)
        elif not _deliver(feed, found, count * width, estimates, extremes, out):
            return False
    if readouts.rows == 0:
        settle(feed, tally)
        unfold(adjoint[:, ::width], carried[:, :d])
        add(split(gradient)[2], 0.5, carried)
    return True
