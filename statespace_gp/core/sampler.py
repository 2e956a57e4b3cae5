"""Draws paths of the state from its prior: x = A x + L z, where L L' = Q and z is normal."""

import numpy as np

from .algebra import add_product, factorise, product
from .covariance_form import CHUNK
from .feed import load, make_feed
from .jit import entry
from .matrix import empty, reshape, view
from .problem import Array, Model, Series, split


@entry
def simulate(
    model: Model, series: Series, readouts: Array, rng: np.random.Generator, out: Array
) -> None:
    """Fill `out`, of shape (n, readouts * draws). Diffuse coefficients are taken to be zero."""
    n, d, draws = out.shape[0], model.start.shape[0], out.shape[1] // readouts.shape[0]
    feed = make_feed(model, series, CHUNK)
    state, earlier, shocks = empty(d, draws), empty(d, draws), empty(d, draws)
    factor, pivots = empty(d, d), empty(1, d)

    def disturb(covariance, x):  # type: ignore[no-untyped-def]
        rank = factorise(covariance, factor[: x.rows, : x.rows], pivots)
        for i in range(rank):
            for j in range(draws):
                shocks[i, j] = rng.standard_normal()
        add_product(x, 1.0, factor[: x.rows, :rank], shocks)

    state[:, :] = 0.0
    disturb(split(view(model.values))[2], state)
    for k in range(n):
        if k % CHUNK == 0:
            load(feed, k, min(CHUNK, n - k), 1, CHUNK)
        earlier[:, :], first = state, 0
        for block in range(model.spacing.size):
            own = slice(model.edges[block], model.edges[block + 1])
            size = own.stop - own.start
            pair = reshape(feed.chunk.table[first:, k % CHUNK], 2 * size, size)
            product(state[own, :], pair[:size, :], earlier[own, :])
            disturb(pair[size:, :], state[own, :])
            first += 2 * size * size
        product(reshape(view(out)[k, :], readouts.shape[0], draws), view(readouts), state)
