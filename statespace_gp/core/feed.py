"""Feeds the recursions one chunk of points at a time, so that nothing of size n is allocated.

A chunk has a *slot* (a column) for each point. With `width` 1 the slots hold successive points.
With `width` equal to `WIDTH` each lane of slots follows its own stretch of the series.
"""

import math
from typing import NamedTuple

import numpy as np

from .discretise import TILE, discretise, discretise_adjoint
from .expansion import Expansion, expand, expand_adjoint, table_rows
from .jit import inlined, loop
from .lanes import WIDTH, if_known, lane_sum
from .matrix import Matrix, empty, integers, packed, reshape, view, wide, zeros
from .pool import Pool
from .problem import Model, Series, split


class Chunk(NamedTuple):
    """What the filter needs at each point; or the gradient with respect to that."""

    table: Matrix
    loading: Matrix  # (support, slots)
    noise: Matrix
    present: Matrix  # 1 where something is observed, or else 0
    values: Matrix  # (columns, slots), less the mean
    weights: Matrix  # (states, slots), or no rows


class Feed(NamedTuple):
    pool: Pool
    model: Model
    series: Series
    expansion: Expansion
    chunk: Chunk
    steps: Matrix  # of the slots; or the distinct steps
    shared: Matrix  # the table of the distinct steps
    point: Matrix  # in each slot; n or more is padding
    held: Matrix  # the distinct step that each slot's column of the table holds


class Tally(NamedTuple):
    """The gradient so far."""

    chunk: Chunk
    shared: Matrix
    coefficients: Matrix
    values: Matrix


@inlined
def in_lanes(chunk: Chunk) -> Chunk:
    table, loading, noise, present = wide(chunk[0]), wide(chunk[1]), wide(chunk[2]), wide(chunk[3])
    return Chunk(table, loading, noise, present, wide(chunk.values), wide(chunk.weights))


@inlined
def _whole_tiles(slots: int) -> int:
    return (slots + TILE * WIDTH - 1) // (TILE * WIDTH) * (TILE * WIDTH)


@loop
def _make_chunk(pool: Pool, model: Model, series: Series, slots: int) -> Chunk:
    slots = _whole_tiles(slots) + WIDTH  # an odd count of cache lines spreads rows over the cache
    loading = 2 + table_rows(model)
    values = loading + model.support.size
    weights = values + model.start.shape[1]
    rows = empty(pool, weights + series.weights.shape[1], slots)
    wide(rows)[values:weights, :] = 0.0
    table, noise, present = rows[2:loading, :], rows[0, :], rows[1, :]
    rest = rows[values:weights, :], rows[weights:, :]
    return Chunk(table, rows[loading:values, :], noise, present, *rest)


@loop
def make_feed(pool: Pool, model: Model, series: Series, slots: int, exact: bool = True) -> Feed:
    """Unless `exact`, Q need only be as accurate as the covariance form can use."""
    expansion = expand(pool, model, series.longest_step, exact)
    chunk = _make_chunk(pool, model, series, slots)
    slots = chunk.noise.cols
    distinct = series.steps.size if series.step_index.size else 0
    steps = zeros(pool, 1, max(slots, _whole_tiles(distinct)))
    shared = empty(pool, chunk.table.rows, _whole_tiles(distinct))
    for k in range(distinct):
        steps[k] = series.steps[k]
    discretise(model, expansion, wide(steps[: shared.cols]), wide(shared))
    loading = split(view(model.values))[3]
    for j in range(model.support.size):
        wide(chunk.loading)[j, :] = loading[0, model.support[j]]
    point, held = integers(pool, slots), integers(pool, slots)
    held[:] = -1
    return Feed(pool, model, series, expansion, chunk, steps, shared, point, held)


@inlined
def _gather(feed: Feed, source: Matrix, padding: float, out: Matrix) -> None:
    """Copy each point's entry of the source to its slot."""
    out, point, n = packed(out), packed(feed.point), feed.series.values.shape[0]
    across = point[1] - point[0]
    for g in range(0, out.cols, WIDTH):
        first = point[g]
        if point[g + WIDTH - 1] < n:
            for j in range(WIDTH):
                out[g + j] = source[first + j * across]
        else:
            for slot in range(g, g + WIDTH):
                out[slot] = source[point[slot]] if point[slot] < n else padding


@loop
def load(feed: Feed, first: int, count: int, width: int, length: int) -> None:
    """Load `count` points from `first` on, in each of `width` stretches `length` points apart."""
    series, chunk, point = feed.series, feed.chunk, packed(feed.point)
    data, slots = view(series.values), _whole_tiles(count * width)
    down, across = (WIDTH, 1) if width == 1 else (1, length)
    for g in range(slots // WIDTH):
        for j in range(WIDTH):
            point[g * WIDTH + j] = first + g * down + j * across
    for slot in range(count * width, slots):
        point[slot] = data.rows

    values, last = chunk.values[chunk.values.rows - data.cols :, :slots], data.cols - 1
    for column in range(data.cols):
        _gather(feed, data[:, column], math.nan, values[column, :])
    if series.variance.size > 1:
        _gather(feed, view(series.variance), 0.0, chunk.noise[:slots])
    else:
        wide(chunk.noise[:slots])[:] = series.variance[0]
    groups = view(feed.model.values)[3 * feed.model.start.shape[0] :, :]
    noise, mean = groups[0, groups.cols - 2], groups[0, groups.cols - 1]
    if series.group.size or series.weights.size:
        _load_groups(feed, groups, slots)
        noise = mean = 0.0
    lanes, variance, present = wide(values), wide(chunk.noise), wide(chunk.present)
    for g in range(lanes.cols):
        value = lanes[last, g] - mean
        present[g] = if_known(lanes[last, g], 1.0, 0.0)
        variance[g] = if_known(lanes[last, g], variance[g] + noise, 1.0)
        for column in range(last):
            lanes[column, g] = if_known(lanes[last, g], lanes[column, g], 0.0)
        lanes[last, g] = if_known(lanes[last, g], value, 0.0)

    if series.step_index.size:
        for slot in range(slots):
            step = _step_index(feed, slot)
            if feed.held[slot] != step:
                chunk.table[:, slot], feed.held[slot] = feed.shared[:, step], step
    else:
        _gather(feed, view(series.steps), 0.0, feed.steps[:slots])
        discretise(feed.model, feed.expansion, wide(feed.steps[:slots]), wide(chunk.table))
    if series.weights.size:
        _reset_states(feed, chunk.table, slots)


@loop
def _load_groups(feed: Feed, groups: Matrix, slots: int) -> None:
    """Apply the noise, mean and loadings of points that differ in them."""
    series, chunk, support = feed.series, feed.chunk, feed.model.support
    for slot in range(slots):
        k = min(feed.point[slot], series.values.shape[0] - 1)
        own = groups[series.group[k] if series.group.size else 0, :]
        chunk.noise[slot] += own[own.cols - 2]
        mean = own[own.cols - 1]
        chunk.values[chunk.values.rows - 1, slot] -= math.inf if math.isnan(mean) else mean
        for i in range(chunk.weights.rows):
            weight = series.weights[k, i]
            chunk.weights[i, slot] = 0.0 if math.isnan(weight) else weight
        for j in range(support.size):
            weight = chunk.weights[support[j], slot] if chunk.weights.rows else 1.0
            chunk.loading[j, slot] = own[support[j]] * weight


@loop
def _reset_states(feed: Feed, table: Matrix, slots: int) -> None:
    """Clear the rows of A and Q, or of their gradients, that lead to states which are reset."""
    weights, edges = feed.series.weights, feed.model.edges
    for slot in range(slots):
        first = 0
        for block in range(edges.size - 1 if feed.point[slot] < weights.shape[0] else 0):
            size = edges[block + 1] - edges[block]
            pair = reshape(table[first:, slot], 2 * size, size)
            for i in range(size):
                if math.isnan(weights[feed.point[slot], edges[block] + i]):
                    pair[i, :] = pair[size + i, :] = pair[size:, i] = 0.0
                    feed.held[slot] = -1
            first += 2 * size * size


@inlined
def _step_index(feed: Feed, slot: int) -> int:
    index, k = feed.series.step_index, feed.point[slot]
    return int(np.intp(index[np.uintp(k)])) if k < index.size else 0


@loop
def make_tally(feed: Feed, gradient: Matrix) -> Tally:
    terms = 0
    for block in range(feed.model.spacing.size):
        for half in range(2):
            terms = max(terms, int(feed.expansion.terms[half, block]))
    pool, rows = feed.pool, feed.shared.rows
    chunk = _make_chunk(pool, feed.model, feed.series, feed.chunk.noise.cols - WIDTH)
    shared = zeros(pool, rows, feed.shared.cols)
    gradient[:, :] = 0.0
    return Tally(chunk, shared, wide(zeros(pool, terms, rows * WIDTH)), gradient)


@loop
def unload(feed: Feed, tally: Tally, used: int, out: Matrix) -> None:
    """The adjoint of `load`: add the gradients in the first `used` slots to the tally.

    The last columns of `out`, if it has rows, receive each point's own gradients.
    """
    series, bar, support = feed.series, tally.chunk, feed.model.support
    groups, n = tally.values[3 * feed.model.start.shape[0] :, :], series.values.shape[0]
    for slot in range(used if out.rows else 0):
        if feed.point[slot] < n:
            own = out[feed.point[slot], out.cols - 3 :]
            own[0], own[1] = bar.values[bar.values.rows - 1, slot], bar.noise[slot]
            own[2] = bar.table[feed.model.edges[1] ** 2, slot]
    if series.weights.size:
        _reset_states(feed, bar.table, used)
        for j in range(support.size):
            for slot in range(used):
                bar.loading[j, slot] *= feed.chunk.weights[support[j], slot]
    for j in range(support.size + 2):
        if j < support.size:
            source, column, sign = bar.loading[j, :], np.intp(support[j]), 1.0
        elif j == support.size:
            source, column, sign = bar.noise, groups.cols - 2, 1.0
        else:
            source, column, sign = bar.values[bar.values.rows - 1, :], groups.cols - 1, -1.0
        if series.group.size:
            for slot in range(used):
                groups[series.group[min(feed.point[slot], n - 1)], column] += sign * source[slot]
        else:
            groups[0, column] += sign * _sum(source, used)

    if series.step_index.size:
        first = 0
        for stop in range(1, used + 1):  # a run of equal steps at a time
            step = _step_index(feed, first)
            if stop == used or _step_index(feed, stop) != step:
                for row in range(bar.table.rows):
                    tally.shared[row, step] += _sum(bar.table[row, first:], stop - first)
                first = stop
    else:
        slots = _whole_tiles(used)
        bar.table[:, used:slots] = 0.0
        steps, table = wide(feed.steps[:slots]), wide(feed.chunk.table)
        discretise_adjoint(
            feed.model, feed.expansion, steps, table, wide(bar.table), tally.coefficients
        )


@inlined
def _sum(vector: Matrix, count: int) -> float:
    lanes, total = wide(vector), 0.0
    for g in range(count // WIDTH):
        total += lanes[g]
    rest = lane_sum(total) if count >= WIDTH else 0.0
    for slot in range(count // WIDTH * WIDTH, count):
        rest += vector[slot]
    return rest


@loop
def settle(feed: Feed, tally: Tally) -> None:
    """Finish the gradient, once every chunk is unloaded. This spends the feed."""
    steps, table = wide(feed.steps[: feed.shared.cols]), wide(feed.shared)
    discretise_adjoint(
        feed.model, feed.expansion, steps, table, wide(tally.shared), tally.coefficients
    )
    expand_adjoint(feed.model, feed.expansion, tally.coefficients, tally.values)
