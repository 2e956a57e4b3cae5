"""Multiplies vectors by the signal's prior covariance matrix K, in two sweeps over the steps.

The signal is a linear function of the starting state and the process noises, so K v is that
function, applied to their covariances times its transpose:

    u_k = h v_k + A_(k+1)' u_(k+1);      x_k = A_k x_(k-1) + Q_k u_k;      (K v)_k = h' x_k.
"""

import numpy as np

from .algebra import add_product, product
from .feed import load, make_feed
from .jit import inlined, lean_entry
from .matrix import Matrix, empty, reshape, view, zeros
from .plan import CHUNK
from .pool import make_pool, release
from .problem import Array, Model, Series, split

_TRANSITION, _TRANSPOSED, _NOISE = range(3)


@inlined
def _add(out: Matrix, model: Model, pairs: Matrix, which: int, x: Matrix) -> None:
    """out += A x, A' x or Q x, for the step that has this column of the table."""
    first = np.intp(0)
    for block in range(model.spacing.size):
        own = slice(np.intp(model.edges[block]), np.intp(model.edges[block + 1]))
        size = own.stop - own.start
        matrix = reshape(pairs[first + size * size * (which == _NOISE) :], size, size)
        add_product(out[own, :], 1.0, matrix.T if which == _TRANSPOSED else matrix, x[own, :])
        first += 2 * size * size


@lean_entry
def multiply(model: Model, series: Series, vectors: Array, out: Array) -> None:
    """Fill `out` with K times `vectors`, both (n, columns). Diffuse coefficients are zero."""
    (n, columns), d = vectors.shape, model.start.shape[0]
    pool = make_pool()
    feed = make_feed(pool, model, series, CHUNK)
    initial, loading = split(view(model.values))[2:4]
    adjoints, table = empty(pool, n, d * columns), feed.chunk.table
    state, earlier = zeros(pool, d, columns), empty(pool, d, columns)

    for k in range(n - 1, -1, -1):
        if k == n - 1 or (k + 1) % CHUNK == 0:
            load(feed, k - k % CHUNK, k % CHUNK + 1, 1, CHUNK)
        add_product(state, 1.0, loading[:1, :].T, view(vectors)[k : k + 1, :])
        reshape(adjoints[k, :], d, columns)[:, :] = earlier[:, :] = state
        state[:, :] = 0.0
        _add(state, model, table[:, k % CHUNK], _TRANSPOSED, earlier)
    product(state, initial, reshape(adjoints[0, :], d, columns))
    for k in range(n):
        if k % CHUNK == 0:
            load(feed, k, min(CHUNK, n - k), 1, CHUNK)
        earlier[:, :] = state
        state[:, :] = 0.0
        _add(state, model, table[:, k % CHUNK], _TRANSITION, earlier)
        _add(state, model, table[:, k % CHUNK], _NOISE, reshape(adjoints[k, :], d, columns))
        product(view(out)[k : k + 1, :], loading[:1, :], state)
    release(pool)
