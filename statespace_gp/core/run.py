"""Tries the fastest method first, and keeps the first accurate result."""

import math

from . import covariance_adjoint, covariance_form, square_root_form
from .algebra import ROUNDING, add_diagonal, dot, solve
from .factors import factorise
from .feed import make_feed
from .jit import inlined, lean_entry, loop
from .lanes import WIDTH
from .matrix import Matrix, empty, view, zeros
from .plan import MOST_LOSS, make_plan
from .pool import Pool, make_pool, release
from .problem import Array, Model, Series, has_modes

# The methods: the covariance form, and then the square-root form, each in lanes and then without.
LANES, SEQUENTIAL, SQUARE_ROOT, SEQUENTIAL_ROOT = range(4)


@loop
def _integrate_out(pool: Pool, root: Matrix, targets: int, mixing: Matrix) -> float:
    """Fill `mixing`; return the part of the deviance that comes from G = root' root."""
    columns, diffuse = root.rows, root.rows - targets
    system = zeros(pool, columns, 2 * columns)
    system[:diffuse, :columns] = root
    add_diagonal(system[diffuse:, diffuse:], 1.0)
    add_diagonal(system[:, columns:], 1.0)
    for i in range(diffuse):
        if not root[i, i] > 1e3 * ROUNDING * math.sqrt(dot(root[:, i], root[:, i])):
            return math.inf
    log_determinant = 2.0 * solve(system)
    mixing[:, :] = system[:, columns:]
    return log_determinant + dot(root[diffuse:, columns - 1], root[diffuse:, columns - 1])


@inlined
def _attempt(
    pool: Pool,
    model: Model,
    series: Series,
    method: int,
    gradient: Matrix,
    readouts: Matrix,
    estimates: Matrix,
    final: Matrix,
) -> tuple[float, int]:
    """The deviance by one method, or NaN if that is not accurate; and the singular point."""
    n, (d, columns) = series.values.shape[0], model.start.shape
    returning = gradient.rows > 0 or readouts.rows > 0
    last = final if final.rows else empty(pool, d + columns, d + columns)
    root, mixing = last[d:, d:], empty(pool, columns, columns)
    identity = zeros(pool, columns, columns)
    add_diagonal(identity, 1.0)
    outputs = identity if readouts.rows else mixing, gradient, readouts, estimates
    plan = make_plan(n, model, WIDTH if method in (LANES, SQUARE_ROOT) else 1, returning)
    feed = make_feed(pool, model, series, plan.width * plan.span, method >= SQUARE_ROOT)

    if method >= SQUARE_ROOT:
        roots = square_root_form.forward(feed, plan, last)
        deviance = roots.log_determinant + _integrate_out(pool, root, series.targets, mixing)
        returning &= math.isfinite(deviance)
        if returning and not square_root_form.backward(feed, plan, roots, *outputs):
            return math.nan, -1
        return deviance, roots.singular

    found = covariance_form.forward(feed, plan, last)
    deviance = found.log_determinant + _integrate_out(pool, root, series.targets, mixing)
    accurate = found.loss < MOST_LOSS and math.isfinite(deviance)
    if not accurate or (returning and not covariance_adjoint.backward(feed, plan, found, *outputs)):
        return math.nan, -1
    if final.rows:
        factorise(last[:d, :d], last, empty(pool, 2 * d + 2, d))
    return deviance, -1


@lean_entry
def run(
    model: Model,
    series: Series,
    method: int,
    gradient: Array,
    readouts: Array,
    estimates: Array,
    final: Array,
) -> tuple[float, int, int]:
    """Filter a series, and then differentiate or smooth if there is an array to fill.

    See `passes.Solution` for the arrays, and for the deviance, method and point that it returns.
    A model with modes gets only the first method: its blocks unsplit are as fast as the others.
    """
    n, d, pool = series.values.shape[0], model.start.shape[0], make_pool()
    outputs = view(gradient), view(readouts), view(estimates), view(final)
    while True:
        if method == LANES and (n < 24 * d + 100 or d > 48):
            method = SEQUENTIAL
        if method == SQUARE_ROOT and (n < 64 or d > 48):
            method = SEQUENTIAL_ROOT
        deviance, singular = _attempt(pool, model, series, method, *outputs)
        release(pool)
        if method == SEQUENTIAL_ROOT or math.isfinite(deviance) or has_modes(model):
            return deviance, method, singular
        method += 1
