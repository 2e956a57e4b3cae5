"""Transitions A = exp(F dt) and process noises Q, for many steps at once, and their adjoint.

One method serves every block. For a step no longer than the block's reach, E = A - I and Q are
Taylor series (see `expansion`). A longer step is halved until it fits, and doubled back by
E <- 2E + E E and Q <- Q + A Q A'. Nothing is subtracted from a stationary covariance, so Q keeps
its relative accuracy as dt -> 0.

A *brief* block skips the work on Q and takes Q = -(E + E' + E E'), which holds if it is balanced.
That errs by a rounding of E, which is less than the covariance form of the filter does itself.

A *table* has a column for each step, which holds the *pair* [A; Q] of each block in turn.
"""

import math

from .algebra import add, add_diagonal, add_small_product
from .expansion import Expansion
from .jit import inlined, loop, unrolled
from .lanes import largest
from .matrix import Matrix, local, packed, reshape
from .problem import Model

_TILE = 4  # columns of lanes that are halved equally often, so that branches can be predicted


@inlined
def _halve(steps: Matrix, first: int, reach: float) -> tuple[int, float]:
    """How often a tile's steps are halved, and the factor that turns them into x."""
    longest = 0.0
    for g in range(first, min(first + _TILE, steps.cols)):
        longest = max(longest, steps[g])
    x, count, factor = largest(longest) / reach, 0, 1.0 / reach
    while 1.0 + 1e-12 < x < math.inf:
        x, count, factor = 0.5 * x, count + 1, 0.5 * factor
    return count, factor


@inlined
def _sum_series(coefficients: Matrix, x: float, out: Matrix) -> None:
    """Horner's rule, for each entry of `out`."""
    out[:, :] = 0.0
    for k in range(coefficients.rows - 1, 0, -1):
        for i in range(out.rows):
            for j in range(out.cols):
                out[i, j] = out[i, j] * x + coefficients[k, i * out.cols + j]
    for i in range(out.rows):
        for j in range(out.cols):
            out[i, j] = (out[i, j] * x + coefficients[0, i * out.cols + j]) * x


@inlined
def _double_noise(E: Matrix, Q: Matrix, spare: Matrix) -> None:
    moved = local(spare, E.rows, E.rows)
    moved[:, :] = Q
    add_small_product(moved, E, Q)
    add(Q, 1.0, moved)
    add_small_product(Q, moved, E.T)


@inlined
def _double(E: Matrix, spare: Matrix) -> None:
    once = local(spare, E.rows, E.rows)
    once[:, :] = E
    add(E, 1.0, once)
    add_small_product(E, once, once)


@unrolled
def _fill(
    size: int, terms: Matrix, reach: float, brief: bool, steps: Matrix, table: Matrix, spare: Matrix
) -> None:
    E, doublings, factor = local(spare[0, :], size, size), 0, 0.0
    for g in range(steps.cols):
        if g % _TILE == 0:
            doublings, factor = _halve(steps, g, reach)
        pair = reshape(table[:, g], 2 * size, size)
        A, Q, x = pair[:size, :], pair[size:, :], steps[g] * factor
        _sum_series(terms, x, E)
        if not brief:
            _sum_series(terms[:, size * size :], x, Q)
        for _ in range(doublings):
            if not brief:
                _double_noise(E, Q, spare[1, :])
            _double(E, spare[1, :])
        for i in range(size if brief else 0):
            for j in range(i, size):
                total = E[i, j] + E[j, i]
                for k in range(size):
                    total += E[i, k] * E[j, k]
                Q[i, j] = Q[j, i] = 0.0 - total
        add_diagonal(E, 1.0)
        A[:, :] = E


@loop
def discretise(model: Model, expansion: Expansion, steps: Matrix, table: Matrix) -> None:
    """Fill the table for the steps. Both are in lanes."""
    first = 0
    for b in range(model.spacing.size):
        size, brief = model.edges[b + 1] - model.edges[b], expansion.brief[b] > 0.0
        terms = packed(expansion.coefficients)[: int(expansion.terms[b]), first:]
        _fill(size, terms, expansion.reach[b], brief, steps, table[first:, :], expansion.spare)
        first += 2 * size * size


@inlined
def _spread_series(bar: Matrix, x: float, out: Matrix) -> None:
    """The adjoint of `_sum_series`."""
    power = x
    for k in range(out.rows):
        for i in range(bar.rows):
            for j in range(bar.cols):
                out[k, i * bar.cols + j] += power * bar[i, j]
        power *= x


@inlined
def _undo_double(A: Matrix, A_bar: Matrix, spare: Matrix) -> None:
    later = local(spare, A.rows, A.rows)
    later[:, :], A_bar[:, :] = A_bar, 0.0
    add_small_product(A_bar, later, A.T)
    add_small_product(A_bar, A.T, later)


@inlined
def _undo_double_noise(A: Matrix, Q: Matrix, A_bar: Matrix, Q_bar: Matrix, spare: Matrix) -> None:
    carried = local(spare, A.rows, A.rows)
    carried[:, :] = 0.0
    add_small_product(carried, Q_bar, A)
    add_small_product(Q_bar, A.T, carried)
    add(carried, 1.0, carried)
    add_small_product(A_bar, carried, Q)


@unrolled
def _fill_adjoint(
    size: int,
    terms: Matrix,
    reach: float,
    brief: bool,
    steps: Matrix,
    table: Matrix,
    slope: Matrix,
    out: Matrix,
    spare: Matrix,
) -> None:
    E, A_bar = local(spare[0, :], size, size), local(spare[2, :], size, size)
    doublings, factor, half = 0, 0.0, size * size
    for g in range(steps.cols):
        if g % _TILE == 0:
            doublings, factor = _halve(steps, g, reach)
        pair, bar = reshape(table[:, g], 2 * size, size), reshape(slope[:, g], 2 * size, size)
        Q, Q_bar, x = pair[size:, :], bar[size:, :], steps[g] * factor
        for level in range(doublings):
            if level == 0:
                _sum_series(terms, x, E)
                if not brief:
                    _sum_series(terms[:, half:], x, Q)
            else:
                if not brief:
                    _double_noise(E, Q, spare[1, :])
                _double(E, spare[1, :])
            kept = reshape(spare[3 + level, :], 2 * size, size)
            kept[:size, :] = E
            add_diagonal(kept[:size, :], 1.0)
            if not brief:
                kept[size:, :] = Q

        A_bar[:, :] = bar
        if brief:  # Q = I - A A'
            E[:, :] = 0.0
            add_small_product(E, Q_bar, pair[:size, :])
            add(A_bar, -2.0, E)
        for level in range(doublings - 1, -1, -1):
            kept = reshape(spare[3 + level, :], 2 * size, size)
            _undo_double(kept[:size, :], A_bar, spare[1, :])
            if not brief:
                _undo_double_noise(kept[:size, :], kept[size:, :], A_bar, Q_bar, spare[1, :])
        _spread_series(A_bar, x, out)
        if not brief:
            _spread_series(Q_bar, x, out[:, half:])


@loop
def discretise_adjoint(
    model: Model, expansion: Expansion, steps: Matrix, table: Matrix, slope: Matrix, out: Matrix
) -> None:
    """Add to `out` the gradient for the coefficients, given `slope`, that for the table.

    All are in lanes, and the table and `slope` are destroyed.
    """
    first = 0
    for b in range(model.spacing.size):
        size, brief = model.edges[b + 1] - model.edges[b], expansion.brief[b] > 0.0
        own = slice(0, int(expansion.terms[b]))
        terms, sums = packed(expansion.coefficients)[own, first:], packed(out)[own, first:]
        pairs, bars, spare = table[first:, :], slope[first:, :], packed(expansion.spare)
        _fill_adjoint(size, terms, expansion.reach[b], brief, steps, pairs, bars, sums, spare)
        first += 2 * size * size
