"""Transitions A = exp(F dt) and process noises Q, for many steps at once, and their adjoint.

One method serves every block. For a step no longer than the block's reach, E = A - I and Q are
Taylor series (see `expansion`). A longer step is halved until it fits, and doubled back by
E <- 2E + E E and Q <- Q + A Q A'. Nothing is subtracted from a stationary covariance, so Q keeps
its relative accuracy as dt -> 0.

A *table* has a column for each step, which holds the *pair* [A; Q] of each block in turn.
Everything here is in lanes, and works on a *tile* of columns at a time.
"""

import math
from functools import partial

from .algebra import add, add_block_product, add_diagonal, add_upper_product, block_product, dot
from .expansion import Expansion
from .jit import MOST_UNROLLED, inlined, loop, unrolled
from .lanes import largest
from .matrix import Matrix, local, packed, reshape, view
from .problem import MODE, Model, split

TILE = 4  # columns that are halved equally often, and whose sums hide each other's latency


@inlined
def _halve(steps: Matrix, reach: float) -> tuple[int, float]:
    """How often a tile's steps are halved, and the factor that turns them into x."""
    count, factor = 0, 1.0 / reach
    x = factor * largest(max(max(steps[0], steps[1]), max(steps[2], steps[3])))
    while 1.0 + 1e-12 < x < math.inf:
        x, count, factor = 0.5 * x, count + 1, 0.5 * factor
    return count, factor


@loop
def _sum_series(series: Matrix, twins: Matrix, steps: Matrix, factor: float, out: Matrix) -> None:
    """Horner's rule, for each entry at each step of a tile."""
    series, out = packed(series), packed(out)
    w, x, y, z = factor * steps[0], factor * steps[1], factor * steps[2], factor * steps[3]
    for entry in range(series.cols):
        twin, sign = int(twins[0, entry]), twins[1, entry]
        if twin < entry:
            for column in range(TILE):
                out[entry, column] = sign * out[twin, column]
            continue
        a = b = c = d = series[series.rows - 1, entry]
        for k in range(series.rows - 2, -1, -1):
            term = series[k, entry]
            a, b, c, d = a * w + term, b * x + term, c * y + term, d * z + term
        out[entry, 0], out[entry, 1], out[entry, 2], out[entry, 3] = a * w, b * x, c * y, d * z


@loop
def _spread_series(bar: Matrix, steps: Matrix, factor: float, out: Matrix) -> None:
    """The adjoint of `_sum_series`."""
    bar, out = packed(bar), packed(out)
    w, x, y, z = factor * steps[0], factor * steps[1], factor * steps[2], factor * steps[3]
    for entry in range(out.cols):
        a, b, c, d = bar[entry, 0], bar[entry, 1], bar[entry, 2], bar[entry, 3]
        for k in range(out.rows):
            a, b, c, d = a * w, b * x, c * y, d * z
            out[k, entry] += (a + b) + (c + d)


@inlined
def _own(
    rows: Matrix, expansion: Expansion, block: int, first: int, count: int
) -> tuple[Matrix, Matrix]:
    """The parts of `rows` that belong to a block's series for E and for Q."""
    middle, terms = first + count, expansion.terms[:, block]
    return rows[: int(terms[0]), first:middle], rows[: int(terms[1]), middle : middle + count]


@inlined
def _double(E: Matrix, spare: Matrix) -> None:
    once = local(spare, E.rows, E.rows)
    once[:, :] = E
    add(E, 1.0, once)
    add_block_product(E, 1.0, once, once)


@inlined
def _undo_double(E: Matrix, A_bar: Matrix, spare: Matrix) -> None:
    later = local(spare, E.rows, E.rows)
    later[:, :] = A_bar
    add(A_bar, 1.0, later)
    add_block_product(A_bar, 1.0, later, E.T)
    add_block_product(A_bar, 1.0, E.T, later)


@loop
def _double_pair(pair: Matrix, spare: Matrix) -> None:
    E, Q, moved = pair[: pair.cols, :], pair[pair.cols :, :], reshape(spare, pair.cols, pair.cols)
    moved[:, :] = Q
    add_block_product(moved, 1.0, E, Q)
    add(Q, 1.0, moved)
    add_block_product(Q, 1.0, moved, E.T)
    _double(E, spare)


@loop
def _undo_doublings(pair: Matrix, bar: Matrix, doublings: int, spare: Matrix) -> None:
    """Turn the gradient for a doubled pair into that for `pair`, which is spent."""
    size = pair.cols
    A_bar, Q_bar, carried = bar[:size, :], bar[size:, :], reshape(spare[0, :], size, size)
    for level in range(doublings):
        reshape(spare[1 + level, :], 2 * size, size)[:, :] = pair
        _double_pair(pair, spare[0, :])
    for level in range(doublings, 0, -1):
        kept = reshape(spare[level, :], 2 * size, size)
        A, Q = kept[:size, :], kept[size:, :]
        _undo_double(A, A_bar, spare[0, :])
        add_diagonal(A, 1.0)
        carried[:, :] = 0.0
        add_block_product(carried, 1.0, Q_bar, A)
        add_block_product(Q_bar, 1.0, A.T, carried)
        add(carried, 1.0, carried)
        add_block_product(A_bar, 1.0, carried, Q)


@partial(unrolled, most=MOST_UNROLLED)
def _finish_brief(
    size: int, doublings: int, damped: float, initial: Matrix, tile: Matrix, spare: Matrix
) -> None:
    """Double E, and replace it by the pair. `initial` is P0, or has no rows if that is I."""
    E, Q = local(spare[0, :], size, size), local(spare[2, :], size, size)
    moved = local(spare[1, :], size, size)
    for g in range(tile.cols):
        pair = reshape(tile[:, g], 2 * size, size)
        E[:, :] = pair
        for _ in range(doublings):
            _double(E, spare[1, :])
        if initial.rows:
            Q[:, :] = initial
            block_product(moved, E, Q)
        else:
            moved[:, :] = E
        for i in range(size):
            for j in range(size):
                Q[i, j] = moved[i, j] + moved[j, i]
        add_upper_product(Q, moved, E.T)
        for i in range(size):
            for j in range(i, size):
                pair[size + i, j] = pair[size + j, i] = -damped * Q[i, j]
        add_diagonal(E, 1.0)
        pair[:size, :] = E


@inlined
def _mode_covariance(model: Model, block: int) -> Matrix:
    """A block's P0 if it is a mode, and otherwise a matrix with no rows."""
    start = model.edges[block]
    stop = model.edges[block + 1] if model.spacing[block] <= MODE else start
    return split(view(model.values))[2][start:stop, start:stop]


@loop
def discretise(model: Model, expansion: Expansion, steps: Matrix, table: Matrix) -> None:
    """Fill the table for the steps."""
    first, spare, steps = 0, packed(expansion.spare), packed(steps)
    for b in range(model.spacing.size):
        size = model.edges[b + 1] - model.edges[b]
        for_E, for_Q = _own(expansion.coefficients, expansion, b, first, size * size)
        E_twins, Q_twins = expansion.twins[:, first:], expansion.twins[:, first + size * size :]
        initial = _mode_covariance(model, b)
        for g in range(0, steps.cols, TILE):
            tile = packed(table)[first:, g : g + TILE]
            doublings, factor = _halve(steps[g:], expansion.reach[b])
            _sum_series(for_E, E_twins, steps[g:], factor, tile)
            if for_Q.rows == 0:
                _finish_brief(size, doublings, expansion.damped[b], initial, tile, spare)
                continue
            _sum_series(for_Q, Q_twins, steps[g:], factor, tile[size * size :, :])
            for column in range(TILE):
                pair = reshape(tile[:, column], 2 * size, size)
                for _ in range(doublings):
                    _double_pair(pair, spare[0, :])
                add_diagonal(pair[:size, :], 1.0)
        first += 2 * size * size


@inlined
def _undo_brief_noise(size: int, damped: float, pair: Matrix, bar: Matrix, A_bar: Matrix) -> None:
    """Fill `A_bar` with the whole gradient for A, where Q = I - A A'."""
    A, Q_bar = reshape(pair, size, size), reshape(bar[size * size :], size, size)
    A_bar[:, :] = reshape(bar, size, size)
    add_block_product(A_bar, -2.0 * damped, Q_bar, A)


@unrolled
def _undo_mode_noise(
    size: int, initial: Matrix, table: Matrix, slope: Matrix, out: Matrix, spare: Matrix
) -> None:
    """Move the gradient for Q = P0 - A P0 A' to that for A, and to `out`, that for P0."""
    P, moved = local(spare[0, :], size, size), local(spare[1, :], size, size)
    P[:, :], P_bar = initial, reshape(out, size, size)
    for g in range(table.cols):
        A, bar = reshape(table[:, g], size, size), reshape(slope[:, g], 2 * size, size)
        block_product(moved, bar[size:, :], A)
        add_block_product(bar[:size, :], -2.0, moved, P)
        add_block_product(bar[size:, :], -1.0, A.T, moved)
        add(P_bar, 1.0, bar[size:, :])
        bar[size:, :] = 0.0


@unrolled
def _scaling_gradient(
    size: int, F: Matrix, damped: float, steps: Matrix, table: Matrix, slope: Matrix, spare: Matrix
) -> float:
    """The gradient for log |F|, with respect to which A has the derivative F A dt."""
    A_bar, F_bar = local(spare[0, :], size, size), local(spare[1, :], size, size)
    F_bar[:, :], total = 0.0, 0.0
    for g in range(steps.cols):
        _undo_brief_noise(size, damped, table[:, g], slope[:, g], A_bar)
        add_block_product(F_bar, steps[g], A_bar, reshape(table[:, g], size, size).T)
    for i in range(size):
        total += dot(F_bar[i, :], F[i, :])
    return total


@unrolled
def _undo_brief(size: int, doublings: int, tile: Matrix, bars: Matrix, spare: Matrix) -> None:
    """Leave in `bars` the gradient for the undoubled E, which the tile holds in place of Q.

    Every E is a function of F, so the doublings commute and can be undone in the order they came.
    """
    E, A_bar = local(spare[0, :], size, size), local(spare[2, :], size, size)
    for g in range(tile.cols):
        _undo_brief_noise(size, 1.0, tile[:, g], bars[:, g], A_bar)
        E[:, :] = reshape(tile[size * size :, g], size, size)
        for level in range(doublings):
            if level:
                _double(E, spare[1, :])
            _undo_double(E, A_bar, spare[1, :])
        reshape(bars[:, g], size, size)[:, :] = A_bar


@loop
def discretise_adjoint(
    model: Model, expansion: Expansion, steps: Matrix, table: Matrix, slope: Matrix, out: Matrix
) -> None:
    """Add to `out` the gradient for the coefficients, given `slope`, that for the table.

    The table and `slope` are destroyed. A scaled block has one gradient, in its first entry. A
    mode has that for P0 in the place of Q's first term.
    """
    spare, steps, table, slope = (
        packed(expansion.spare),
        packed(steps),
        packed(table),
        packed(slope),
    )
    first = 0
    for b in range(model.spacing.size):
        start = model.edges[b]
        size = model.edges[b + 1] - start
        count, scaled = size * size, expansion.scaled[b] > 0.0
        for_E, for_Q = _own(expansion.coefficients, expansion, b, first, count)
        E_out, Q_out = _own(out, expansion, b, first, count)
        E_twins, Q_twins = expansion.twins[:, first:], expansion.twins[:, first + count :]
        own, initial = (table[first:, : steps.cols], slope[first:, :]), _mode_covariance(model, b)
        if initial.rows:
            _undo_mode_noise(size, initial, *own, out[0, first + count :], spare)
        if scaled:
            F = view(model.values)[start:, start:]
            E_out[0, 0] += _scaling_gradient(size, F, expansion.damped[b], steps, *own, spare)
        for g in range(0, 0 if scaled else steps.cols, TILE):
            tile, bars = table[first:, g : g + TILE], slope[first:, g : g + TILE]
            doublings, factor = _halve(steps[g:], expansion.reach[b])
            if doublings:
                series = (for_Q, Q_twins) if for_Q.rows else (for_E, E_twins)
                _sum_series(*series, steps[g:], factor, tile[count:, :])
            if for_Q.rows == 0:
                _undo_brief(size, doublings, tile, bars, spare)
            elif doublings:
                _sum_series(for_E, E_twins, steps[g:], factor, tile)
                for column in range(TILE):
                    pair, bar = tile[:, column], bars[:, column]
                    pairs = reshape(pair, 2 * size, size), reshape(bar, 2 * size, size)
                    _undo_doublings(*pairs, doublings, spare)
            _spread_series(bars, steps[g:], factor, E_out)
            if for_Q.rows:
                _spread_series(bars[count:, :], steps[g:], factor, Q_out)
        first += 2 * count
