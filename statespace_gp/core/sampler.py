"""Draws paths of the state from its prior: x = A x + L z, where L L' = Q and z is normal."""

import math

import numpy as np

from .algebra import dot, product
from .factors import factorise
from .feed import load, make_feed
from .jit import entry, lean_entry, unrolled
from .lanes import WIDTH
from .layout import extent
from .matrix import Matrix, empty, local, reshape, view, wide
from .plan import CHUNK
from .pool import make_pool, release
from .problem import Array, Model, Series, split

_SHOCKS_AT_ONCE = 1 << 17
_MANY = 5000  # Numba draws the same normals thrice as fast as NumPy, but is slow to start


@entry
def _fill(rng: np.random.Generator, out: Array) -> None:
    for i in range(out.size):
        out[i] = rng.standard_normal()


def normals(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """The same as `rng.standard_normal(shape)`."""
    if math.prod(shape) < _MANY:
        return rng.standard_normal(shape)
    out = np.empty(shape)
    with rng.bit_generator.lock:
        _fill(rng, out.ravel())
    return out


def simulate(
    model: Model, series: Series, readouts: Array, rng: np.random.Generator, out: Array
) -> None:
    """Fill `out`, of shape (n, readouts * draws). Diffuse coefficients are taken to be zero."""
    d, draws = len(model.start), out.shape[1] // len(readouts)
    states, length = rng.standard_normal((draws, d)), max(CHUNK, _SHOCKS_AT_ONCE // (draws * d))
    for first in range(0, len(out), length):
        rows = out[first : first + length]
        shocks = normals(rng, (draws, len(rows) * d))
        _continue(model, series, readouts, first, states, shocks, rows)


@unrolled
def _walk(
    size: int,
    A: Matrix,
    L: Matrix,
    state: Matrix,
    z: Matrix,
    readouts: Matrix,
    out: Matrix,
    spare: Matrix,
) -> None:
    """Take one block's state through a chunk, adding what is read from it to `out`."""
    x, moved = local(spare[0, :], 1, size), local(spare[1, :], 1, size)
    x[:] = state
    for k in range(out.rows):
        for i in range(size):
            moved[i] = dot(z[k, :size], L[i * size :, k]) + dot(x, A[i * size :, k])
        x[:] = moved
        for row in range(readouts.rows):
            out[k, row] += dot(x, readouts[row, :])
    state[:size] = x


@lean_entry
def _continue(
    model: Model,
    series: Series,
    readouts: Array,
    first: int,
    states: Array,
    shocks: Array,
    out: Array,
) -> None:
    """Go on from point `first`. At the very first, the states are still standard normal."""
    (draws, d), pool = states.shape, make_pool()
    feed, spare = (
        make_feed(pool, model, series, min(CHUNK, len(out))),
        empty(pool, 3 * d + 2, d * WIDTH),
    )
    table, current = feed.chunk.table, view(states)
    factors = empty(pool, table.rows // 2, table.cols)
    if first == 0:
        factorise(split(view(model.values))[2], spare[:d, :d], spare[d:, :])
        for draw in range(draws):
            spare[d, :d] = current[draw, :]
            product(current[draw, :], spare[d, :d], spare[:d, :d].T)
    view(out)[:, :] = 0.0
    for k in range(0, len(out), CHUNK):
        rows, at = view(out)[k : min(k + CHUNK, len(out)), :], 0
        load(feed, first + k, rows.rows, 1, CHUNK)
        for block in range(model.spacing.size):
            start, size = extent(model.edges, block)
            for g in range((rows.rows + WIDTH - 1) // WIDTH):
                Q, L = wide(table)[at + size * size :, g], wide(factors)[:, g]
                factorise(reshape(Q, size, size), reshape(L, size, size), wide(spare))
            for draw in range(draws):
                z = reshape(view(shocks)[draw, k * d :], rows.rows, d)[:, start:]
                own = current[draw, start:], z, view(readouts)[:, start:], rows[:, draw::draws]
                _walk(size, table[at:, :], factors, *own, spare)
            at += 2 * size * size
    release(pool)
