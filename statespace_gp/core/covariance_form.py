"""Runs the covariance form over a whole series, in one lane or several, and judges its accuracy.

The forward pass leaves a checkpoint at the start of each chunk, for `covariance_adjoint`.
"""

import math
from typing import NamedTuple

from .algebra import add_diagonal, add_product, dot, product
from .feed import Feed, in_lanes, load
from .filter import Totals, advance
from .jit import loop
from .matrix import Matrix, empty, reshape, view, wide, zeros
from .plan import MOST_LOSS, Plan, chunk_length, forget
from .problem import has_modes, split
from .stretches import guess_start, join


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


@loop
def filter_chunk(
    feed: Feed, plan: Plan, index: int, history: Matrix, sums: Matrix, spare: Matrix
) -> Totals:
    """Load and filter a chunk."""
    model, chunk, count = feed.model, feed.chunk, chunk_length(plan, index)
    load(feed, index * plan.span, count, plan.width, plan.length)
    if plan.width == 1:
        return advance(model, chunk, count, history, sums, spare)
    return advance(model, in_lanes(chunk), count, wide(history), wide(sums), wide(spare))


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
    guess: Matrix,
    modal: bool,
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
    d, width, size = guess.rows, links.rows, guess.rows + bulk.cols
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
            log_determinant += join(state, stretch, guess, link, rest)
            for i in range(d):
                scale = max(10.0 * abs(guess[i, i]), 0.1 * modal * abs(starts[i, i * width + j]))
                loss = max(loss, scale * abs(link[i, size + i]))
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
    guess = zeros(feed.pool, d, d)
    guess_start(model, guess)
    for j in range(1, width):
        lanes[:, j : d * width : width] = guess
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
        totals = filter_chunk(feed, plan, index, history if keep else current, part, work)
        if keep:
            current[:] = history[chunk_length(plan, index), :]
        log_determinant += totals.log_determinant
        widest, sharpest = max(widest, totals.widest), max(sharpest, totals.sharpest)
        if widest * sharpest > MOST_LOSS:
            break
        used = forget(lanes[:, d * width : (d + live) * width], peaks)
        live = max(columns, (used + width - 1) // width)

    starts = reshape(checkpoints[0, :], d, size * width)
    gained, loss = _join_all(guess, has_modes(model), lanes, sums, starts, links, bulk, spare)
    final[:d, :] = spare
    cancelled = _take_root(spare[d:, d:], bulk, feed.series.targets, n, final[d:, d:])
    loss = max(max(loss, widest * sharpest), cancelled)
    return Pass(
        log_determinant + gained, loss, widest, checkpoints, unsettled, history, links, work
    )
