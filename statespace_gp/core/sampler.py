"""Draws paths of the state from its prior: x = A x + L z, where L L' = Q and z is normal."""

import numpy as np

from .algebra import add, add_product, factorise, factorise_block, transform
from .covariance_form import CHUNK
from .feed import load, make_feed
from .jit import entry, loop, unrolled
from .matrix import Matrix, empty, local, reshape, view, zeros
from .pool import make_pool, release
from .problem import Array, Model, Series, split


@unrolled
def _advance(
    size: int,
    table: Matrix,
    state: Matrix,
    shocks: Matrix,
    readouts: Matrix,
    out: Matrix,
    spare: Matrix,
) -> None:
    """Take one block's states through a chunk, adding what is read from them to `out`."""
    draws = state.cols
    factor, pivots = local(spare[0, :], size, size), local(spare[1, :], 1, size)
    for slot in range(out.rows):
        pair = reshape(table[:, slot], 2 * size, size)
        z = reshape(shocks[slot, :], size, draws)
        factorise_block(size, pair[size:, :], factor, pivots)
        transform(pair[:size, :], state, state, spare[1, :])
        for i in range(size):
            for j in range(size):
                add(state[i, :], factor[i, j], z[j, :])
        for row in range(readouts.rows):
            for i in range(size):
                add(out[slot, row * draws : (row + 1) * draws], readouts[row, i], state[i, :])


@loop
def _simulate(
    model: Model, series: Series, readouts: Array, rng: np.random.Generator, out: Array
) -> None:
    n, d, draws = out.shape[0], model.start.shape[0], out.shape[1] // readouts.shape[0]
    pool = make_pool()
    feed, state = make_feed(pool, model, series, CHUNK), zeros(pool, d, draws)
    spare, room = empty(pool, 2, d * d), empty(pool, 1, min(n, CHUNK) * d * draws)

    def normal(rows, cols):  # type: ignore[no-untyped-def]
        z = reshape(room, rows, cols)
        for i in range(rows):
            for j in range(cols):
                z[i, j] = rng.standard_normal()
        return z

    factor = reshape(spare[0, :], d, d)
    factorise(split(view(model.values))[2], factor, spare[1, :])
    add_product(state, 1.0, factor, normal(d, draws))
    for k in range(0, n, CHUNK):
        rows, first = view(out)[k : min(k + CHUNK, n), :], 0
        load(feed, k, rows.rows, 1, CHUNK)
        rows[:, :] = 0.0
        for block in range(model.spacing.size):
            own = slice(model.edges[block], model.edges[block + 1])
            size, table = own.stop - own.start, feed.chunk.table[first:, :]
            shocks = normal(rows.rows, size * draws)
            _advance(size, table, state[own, :], shocks, view(readouts)[:, own], rows, spare)
            first += 2 * size * size
    release(pool)


@entry  # a generator needs reference counting, which a feed must be kept from
def simulate(
    model: Model, series: Series, readouts: Array, rng: np.random.Generator, out: Array
) -> None:
    """Fill `out`, of shape (n, readouts * draws). Diffuse coefficients are taken to be zero."""
    _simulate(model, series, readouts, rng, out)
