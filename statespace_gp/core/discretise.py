"""Transitions A = exp(F dt) and process noises Q, for many steps at once, and their adjoint.

One method serves every block. For a step no longer than the block's *reach* h, E = A - I and Q are
Taylor series in x = dt / h, whose coefficients are worked out once:

    E_1 = F h,  E_k = F h E_{k-1} / k;      Q_1 = W h,  Q_k = (F h Q_{k-1} + Q_{k-1} h F') / k.

A longer step is halved until it fits, and doubled back by E <- 2E + E E and Q <- Q + A Q A'.
Nothing is subtracted from a stationary covariance, so Q keeps its relative accuracy as dt -> 0.

A *table* has a column for each step, which holds the *pair* [A; Q] of each block in turn.
"""

import math
from typing import NamedTuple

from .algebra import ROUNDING, add, add_diagonal, add_product, add_small_product, product
from .jit import inlined, loop, routine, unrolled
from .lanes import WIDTH, lane, largest
from .matrix import Matrix, empty, local, reshape, view, wide, zeros
from .problem import Model, split

_RADIUS = 0.5  # the reach, in units of the block's fastest time scale
_MOST_TERMS = 48
_TILE = 8  # columns of lanes whose powers stay in the first-level cache
_MOST_TURNS = 1e12  # of an undamped oscillation in one step, before rounding blurs its phase


class Expansion(NamedTuple):
    coefficients: Matrix  # (terms, table rows)
    terms: Matrix  # for each block
    reach: Matrix  # for each block; NaN if its steps cannot be resolved
    powers: Matrix  # work space, in lanes
    spare: Matrix  # likewise, with a pair in each row


@inlined
def table_rows(model: Model) -> int:
    rows = 0
    for block in range(model.spacing.size):
        rows += 2 * (model.edges[block + 1] - model.edges[block]) ** 2
    return rows


@loop
def _norm(matrix: Matrix) -> float:
    norm = 0.0
    for i in range(matrix.rows):
        total = 0.0
        for j in range(matrix.cols):
            total += abs(matrix[i, j])
        norm = max(norm, total)
    return norm


@loop
def _reach(drift: Matrix, longest: float, spare: Matrix) -> float:
    """The rate |F^8|^(1/8) is near the largest eigenvalue, and zero for a polynomial trend."""
    size, norm = drift.rows, _norm(drift)
    if norm == 0.0 or longest == 0.0:
        return longest if longest > 0.0 else 1.0 / max(norm, 1.0)
    power, square = reshape(spare, size, size), reshape(spare[size * size :], size, size)
    power[:, :] = 0.0
    add(power, 1.0 / norm, drift)
    for _ in range(3):
        product(square, power, power)
        power[:, :] = square
    rate = norm * math.sqrt(math.sqrt(math.sqrt(_norm(power))))
    damping = 0.0
    for i in range(size):
        damping -= drift[i, i]
    if not rate * min(longest, 1.0 / abs(damping)) < _MOST_TURNS:
        return math.nan
    return min(longest, _RADIUS / rate)


@loop
def _taylor(drift: Matrix, diffusion: Matrix, reach: float, out: Matrix, sums: Matrix) -> int:
    """Fill rows of `out` with pairs [E_k; Q_k] until every entry converges; return how many."""
    size = drift.rows
    for k in range(out.rows):
        term = reshape(out[k, :], 2 * size, size)
        if k == 0:
            add(term[:size, :], reach, drift)
            add(term[size:, :], reach, diffusion)
            sums[:] = 0.0
        else:
            last, scale = reshape(out[k - 1, :], 2 * size, size), reach / (k + 1)
            add_product(term[:size, :], scale, drift, last[:size, :])
            add_product(term[size:, :], scale, drift, last[size:, :])
            for i in range(size):
                for j in range(i, size):
                    term[size + i, j] = term[size + j, i] = term[size + i, j] + term[size + j, i]
        converged = True
        for entry in range(out.cols):
            sums[entry] += abs(out[k, entry])
            converged &= abs(out[k, entry]) <= ROUNDING * sums[entry]
        if converged:
            return max(k, 1)
    return out.rows


@routine
def expand(model: Model, longest: float) -> Expansion:
    """The Taylor series of every block, for steps up to `longest`."""
    drift, diffusion = split(view(model.values))[:2]
    blocks, rows = model.spacing.size, table_rows(model)
    coefficients, terms, reach = zeros(_MOST_TERMS, rows), empty(1, blocks), empty(1, blocks)
    spare = empty(1, rows)
    first = widest = most_doublings = 0
    for b in range(blocks):
        states = slice(model.edges[b], model.edges[b + 1])
        F, W = drift[states, states], diffusion[states, states]
        count, discrete = 2 * F.rows**2, model.spacing[b] > 0.0
        reach[b] = model.spacing[b] if discrete else _reach(F, longest, spare)
        own = coefficients[: 1 if discrete else _MOST_TERMS, first : first + count]
        terms[b] = _taylor(F, W, reach[b], own, spare[:count])
        most_doublings = max(most_doublings, _doublings(longest / reach[b]))
        first, widest = first + count, max(widest, count)
    powers = wide(empty(_MOST_TERMS, _TILE * WIDTH))
    return Expansion(
        coefficients, terms, reach, powers, wide(empty(most_doublings + 4, widest * WIDTH))
    )


@inlined
def _doublings(x: float) -> int:
    count = 0
    while 1.0 < x < math.inf:
        x, count = 0.5 * x, count + 1
    return count


@loop
def _raise(steps: Matrix, reach: float, powers: Matrix) -> None:
    """powers[k - 1] = x^k, where x is each step over the reach, halved until all lanes fit."""
    for g in range(steps.cols):
        x = steps[g] / reach
        powers[0, g] = x * (1.0 / float(1 << min(_doublings(largest(x)), 62)))
        for _ in range(62, _doublings(largest(x))):
            powers[0, g] *= 0.5
    for k in range(1, powers.rows):
        for g in range(steps.cols):
            powers[k, g] = powers[k - 1, g] * powers[0, g]


@inlined
def _double(size: int, pair: Matrix, spare: Matrix) -> None:
    """Turn the pair [E; Q] of a step into that of two steps."""
    E, Q = pair[:size, :], pair[size:, :]
    once = local(spare, 2 * size, size)
    once[:, :] = pair
    add_small_product(once[:size, :], E, E)
    add_small_product(once[size:, :], E, Q)
    add(Q, 1.0, once[size:, :])
    add_small_product(Q, once[size:, :], E.T)
    add(E, 1.0, once[:size, :])


@unrolled
def _lengthen(size: int, steps: Matrix, reach: float, table: Matrix, spare: Matrix) -> None:
    """Turn each halved step's [E; Q] into the whole step's [A; Q]."""
    for g in range(steps.cols):
        stored, pair = reshape(table[:, g], 2 * size, size), local(spare[0, :], 2 * size, size)
        pair[:, :] = stored
        for _ in range(_doublings(largest(steps[g]) / reach)):
            _double(size, pair, spare[1, :])
        add_diagonal(pair[:size, :], 1.0)
        stored[:, :] = pair


@loop
def discretise(model: Model, expansion: Expansion, steps: Matrix, table: Matrix) -> None:
    """Fill the table for the steps. Both are in lanes."""
    first = 0
    for b in range(model.spacing.size):
        size = model.edges[b + 1] - model.edges[b]
        rows, terms = slice(first, first + 2 * size * size), int(expansion.terms[b])
        for g in range(0, steps.cols, _TILE):
            tile = slice(g, min(g + _TILE, steps.cols))
            _raise(steps[tile], expansion.reach[b], expansion.powers[:terms, :])
            product(table[rows, tile], expansion.coefficients[:terms, rows].T, expansion.powers)
            _lengthen(size, steps[tile], expansion.reach[b], table[rows, tile], expansion.spare)
        first += 2 * size * size


@unrolled
def _lengthen_adjoint(
    size: int, steps: Matrix, reach: float, halved: Matrix, slope: Matrix, spare: Matrix
) -> None:
    """Turn gradients for each step's pair into gradients for the halved step's pair."""
    for g in range(steps.cols):
        doublings = _doublings(largest(steps[g]) / reach)
        pair = local(spare[0, :], 2 * size, size)
        pair[:, :] = reshape(halved[:, g], 2 * size, size)
        for level in range(doublings):
            if level > 0:
                _double(size, pair, spare[1, :])
            reshape(spare[3 + level, :], 2 * size, size)[:, :] = pair
        stored, bar = reshape(slope[:, g], 2 * size, size), local(spare[2, :], 2 * size, size)
        bar[:, :] = stored
        for level in range(doublings - 1, -1, -1):
            pair[:, :] = reshape(spare[3 + level, :], 2 * size, size)
            A, Q, A_bar, Q_bar = pair[:size, :], pair[size:, :], bar[:size, :], bar[size:, :]
            add_diagonal(A, 1.0)
            add(Q, 1.0, Q)
            work = local(spare[1, :], 2 * size, size)
            work[:, :] = 0.0
            new, carried = work[:size, :], work[size:, :]
            add_small_product(carried, Q_bar, A)
            add_small_product(new, carried, Q)
            add_small_product(new, A_bar, A.T)
            add_small_product(new, A.T, A_bar)
            add_small_product(Q_bar, A.T, carried)
            A_bar[:, :] = new
        stored[:, :] = bar


@loop
def discretise_adjoint(
    model: Model, expansion: Expansion, steps: Matrix, table: Matrix, slope: Matrix, out: Matrix
) -> None:
    """Add to `out` the gradient for the coefficients, given `slope`, that for the table.

    All are in lanes, and the table and `slope` are destroyed.
    """
    first = 0
    for b in range(model.spacing.size):
        size, reach = model.edges[b + 1] - model.edges[b], expansion.reach[b]
        rows, terms = slice(first, first + 2 * size * size), int(expansion.terms[b])
        for g in range(0, steps.cols, _TILE):
            tile = slice(g, min(g + _TILE, steps.cols))
            powers, halved, bar = (
                expansion.powers[:terms, : tile.stop - g],
                table[rows, tile],
                slope[rows, tile],
            )
            _raise(steps[tile], reach, powers)
            product(halved, expansion.coefficients[:terms, rows].T, powers)
            _lengthen_adjoint(size, steps[tile], reach, halved, bar, expansion.spare)
            add_product(out[:terms, rows], 1.0, powers, bar.T)
        first += 2 * size * size


@routine
def expand_adjoint(model: Model, expansion: Expansion, slope: Matrix, gradient: Matrix) -> None:
    """Add to the model's gradient what follows from `slope`, that for the coefficients."""
    drift = split(view(model.values))[0]
    drift_bar, diffusion_bar = split(gradient)[:2]
    first = 0
    for b in range(model.spacing.size):
        states = slice(model.edges[b], model.edges[b + 1])
        F, F_bar, reach = drift[states, states], drift_bar[states, states], expansion.reach[b]
        size = F.rows
        bar, earlier = zeros(2 * size, size), zeros(2 * size, size)
        for k in range(int(expansion.terms[b]) - 1, -1, -1):
            for i in range(2 * size * size):
                for j in range(WIDTH):
                    bar[0, i] += lane(slope[k, first + i], j)
            E_bar, Q_bar, scale = bar[:size, :], bar[size:, :], reach / (k + 1)
            if k == 0:
                add(F_bar, reach, E_bar)
                add(diffusion_bar[states, states], reach, Q_bar)
                break
            for i in range(size):
                for j in range(i, size):
                    Q_bar[i, j] = Q_bar[j, i] = Q_bar[i, j] + Q_bar[j, i]
            last = reshape(expansion.coefficients[k - 1, first:], 2 * size, size)
            earlier[:, :] = 0.0
            for half in (slice(0, size), slice(size, 2 * size)):
                add_product(F_bar, scale, bar[half, :], last[half, :].T)
                add_product(earlier[half, :], scale, F.T, bar[half, :])
            bar, earlier = earlier, bar
        first += 2 * size * size
