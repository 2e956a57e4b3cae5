"""Runs the covariance form over a whole series, in one lane or several, and judges its accuracy.

The forward pass leaves a checkpoint at the start of each stretch. The backward pass filters each
stretch again from there, so that its history is still in the cache when it is read.
"""

import math
from typing import NamedTuple

from .adjoint import retreat
from .algebra import ROUNDING, add, add_diagonal, add_product, dot, factorise, mirror, product
from .feed import Chunk, Feed, load, make_tally, settle, unload
from .filter import Totals, advance
from .jit import inlined, loop, routine
from .lanes import WIDTH
from .matrix import Matrix, empty, reshape, view, wide, zeros
from .problem import Model, split
from .stretches import REFERENCE, join, pull_back

CHUNK = 32 * WIDTH  # slots that the forward pass loads at once
MOST_LOSS = 1e7  # the factor by which rounding errors may grow before a result is rejected


class Plan(NamedTuple):
    width: int  # stretches filtered at once
    length: int  # of a stretch
    stretches: int


class Pass(NamedTuple):
    """What the forward pass found."""

    log_determinant: float
    loss: float
    widest: float
    checkpoints: Matrix
    links: Matrix


@inlined
def _in_lanes(chunk: Chunk) -> Chunk:
    table, loading, noise, present = wide(chunk[0]), wide(chunk[1]), wide(chunk[2]), wide(chunk[3])
    return Chunk(table, loading, noise, present, wide(chunk.values), wide(chunk.weights))


@inlined
def _advance(
    model: Model,
    chunk: Chunk,
    count: int,
    width: int,
    state: Matrix,
    history: Matrix,
    spare: Matrix,
) -> Totals:
    if width == 1:
        return advance(model, chunk, count, state, history, spare)
    return advance(model, _in_lanes(chunk), count, wide(state), wide(history), wide(spare))


@inlined
def _retreat(
    model: Model,
    chunk: Chunk,
    count: int,
    width: int,
    history: Matrix,
    weights: Matrix,
    adjoint: Matrix,
    bar: Chunk,
    readouts: Matrix,
    estimates: Matrix,
    spare: Matrix,
) -> None:
    if width == 1:
        retreat(model, chunk, count, history, weights, adjoint, bar, readouts, estimates, spare)
    else:
        chunk_, history_, bar_ = _in_lanes(chunk), wide(history), _in_lanes(bar)
        outputs = wide(estimates), wide(spare)
        retreat(model, chunk_, count, history_, weights, wide(adjoint), bar_, readouts, *outputs)


@loop
def _forget(means: Matrix, peaks: Matrix) -> int:
    """Zero the means that have decayed to nothing; return how many columns are still in use.

    They would otherwise become subnormal numbers, which are slow.
    """
    used = 0
    for i in range(means.rows):
        for j in range(means.cols):
            peaks[i, j] = max(peaks[i, j], abs(means[i, j]))
            if abs(means[i, j]) <= 1e-20 * peaks[i, j]:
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


@routine
def forward(feed: Feed, plan: Plan, final: Matrix) -> Pass:
    model, width, n = feed.model, plan.width, feed.series.values.shape[0]
    initial, d, size = split(view(model.values))[2], model.start.shape[0], sum(model.start.shape)
    state = zeros(size, size)
    state[:d, :d], state[:d, d:] = initial, view(model.start)
    root, earlier = final[d:, d:], view(feed.series.earlier)
    if earlier.rows:
        state[:d, d:] = earlier[:d, d:]
        product(state[:d, :d], earlier[:d, :d], earlier[:d, :d].T)
        add_product(state[d:, d:], -1.0, earlier[d:, d:].T, earlier[d:, d:])
    full = size if width == 1 else size + d
    lanes, peaks = empty(full, full * width), zeros(d, (full - d) * width)
    stretch, spare = empty(full, full), empty(d + 2, (full + d) * width)
    checkpoints = empty(plan.stretches, d * size)
    links = empty(plan.stretches, d * full if width > 1 else 0)
    reference = zeros(d, d)
    add(reference, REFERENCE, initial)
    bulk = zeros(1, size - d)  # the magnitudes that were summed to make the diagonal of G
    for c in range(size - d):
        bulk[c] = -state[d + c, d + c]
    log_determinant = widest = sharpest = loss = 0.0

    for first in range(0, plan.stretches, width):
        if width == 1:
            lanes[:, :] = state
        else:
            wide(lanes)[:, :] = 0.0
            wide(lanes)[:d, :d] = reference
            add_diagonal(wide(lanes)[:d, size:], 1.0)
        live = full
        for done in range(0, plan.length, CHUNK // width):
            count = min(CHUNK // width, plan.length - done)
            load(feed, first * plan.length + done, count, width, plan.length)
            part = lanes[:live, : live * width]
            totals = _advance(model, feed.chunk, count, width, part, spare[:0, :], spare)
            log_determinant += totals.log_determinant
            widest, sharpest = max(widest, totals.widest), max(sharpest, totals.sharpest)
            live = max(size, d + (_forget(part[:d, d * width :], peaks) + width - 1) // width)
        for j in range(width):
            reshape(checkpoints[first + j, :], d, size)[:, :] = state
            stretch[:, :] = lanes[:, j::width]
            if width == 1:
                state[:, :] = stretch
            else:
                link = reshape(links[first + j, :], d, full)
                log_determinant += join(state, stretch, reference, link, spare)
                for i in range(d):
                    loss = max(loss, 0.01 * initial[i, i] * abs(link[i, size + i]))
            for c in range(size - d):
                raw = max(-lanes[d + c, (d + c) * width + j], -stretch[d + c, d + c])
                bulk[c] = raw if width == 1 else bulk[c] + raw

    loss = max(
        loss, widest * sharpest, _take_root(state[d:, d:], bulk, feed.series.targets, n, root)
    )
    mirror(state)
    factorise(state[:d, :d], final[:d, :d], spare[0, :])
    final[:d, d:] = state[:d, d:]
    return Pass(log_determinant, loss, widest, checkpoints, links)


@loop
def _deliver(feed: Feed, found: Pass, slots: int, estimates: Matrix, out: Matrix) -> bool:
    """Copy a chunk's estimates to their points; say whether their variances can be trusted."""
    fields = feed.chunk.values.rows + 1
    trusted = True
    for r in range(out.cols // fields):
        own = estimates[r * (fields + 1) :, :]
        for slot in range(slots):
            if feed.point[slot] < out.rows:
                out[feed.point[slot], r * fields : (r + 1) * fields] = own[:fields, slot]
                smoothed, filtered = own[fields - 1, slot], own[fields, slot]
                # N has a relative error of about eps * loss, and is multiplied by P twice.
                error = ROUNDING * filtered * max(found.loss, filtered / abs(smoothed))
                known = feed.chunk.noise[slot] == 0.0 and abs(filtered) < 1e-15 * found.widest
                trusted &= known or not error > 1e-8 * smoothed
    return trusted


@routine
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
    model, chunk, width, length = feed.model, feed.chunk, plan.width, plan.length
    d, columns = model.start.shape
    size, slots, coupling = d + columns, length * width, 0.0 if readouts.rows else 1.0
    weights = empty(columns, columns)
    product(weights, mixing, mixing.T)
    tally = make_tally(feed, gradient)
    state, history = zeros(size, size * width), empty(length + 1, (d + 2) * size * width)
    carried, adjoint = zeros(d, size), empty(d, size * width)
    estimates = empty(max(readouts.rows, min(out.rows, 1)) * (columns + 2), chunk.noise.cols)
    spare = empty(d + 2, size * width)

    for first in range(plan.stretches - width, -1, -width):
        for j in range(width - 1, -1, -1):
            state[:d, j::width] = reshape(found.checkpoints[first + j, :], d, size)
            adjoint[:, j::width] = carried
            if width > 1:
                link = reshape(found.links[first + j, :], d, size + d)
                pull_back(carried, link, weights, coupling, spare)
        load(feed, first * length, length, width, length)
        _advance(model, chunk, length, width, state, history, spare)
        _retreat(
            model, chunk, length, width, history, weights, adjoint,
            tally.chunk, readouts, estimates, spare,
        )  # fmt: skip
        if width == 1:
            carried[:, :] = adjoint
        if readouts.rows == 0:
            for slot in range(slots if out.rows else 0):
                if feed.point[slot] < out.rows:
                    out[feed.point[slot], : columns + 1] = estimates[:, slot]
            unload(feed, tally, slots, out)
        elif not _deliver(feed, found, slots, estimates, out):
            return False
    if readouts.rows == 0:
        settle(feed, tally)
        add(split(gradient)[2], 0.5, carried)
    return True
