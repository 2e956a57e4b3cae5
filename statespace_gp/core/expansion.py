"""The Taylor series of each block's transition and process noise, and their adjoint.

For a step dt no longer than the block's *reach* h, E = A - I and Q are power series in x = dt / h:

    E_1 = F h,  E_k = F h E_{k-1} / k;      Q_1 = W h,  Q_k = (F h Q_{k-1} + Q_{k-1} h F') / k.

A discrete block's series stop at the first term, and its reach is its step.
"""

import math
from typing import NamedTuple

from .algebra import ROUNDING, add, add_product, product
from .jit import inlined, loop, routine
from .lanes import WIDTH, lane_sum
from .matrix import Matrix, empty, reshape, view, wide
from .problem import BALANCED, Model, split

_RADIUS = 0.5  # the reach, in units of the block's fastest time scale
_MOST_TERMS = 48
_MOST_TURNS = 1e12  # of an undamped oscillation in one step, before rounding blurs its phase


class Expansion(NamedTuple):
    coefficients: Matrix  # (terms, table rows)
    terms: Matrix  # for each block
    reach: Matrix  # for each block; NaN if its steps cannot be resolved
    brief: Matrix  # for each block, 1 if Q has no series and follows from E
    spare: Matrix  # work space in lanes, with a pair in each row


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


@inlined
def _symmetrise(matrix: Matrix) -> None:
    """matrix += matrix'"""
    for i in range(matrix.rows):
        for j in range(i, matrix.rows):
            matrix[i, j] = matrix[j, i] = matrix[i, j] + matrix[j, i]


@loop
def _taylor(drift: Matrix, first: Matrix, reach: float, out: Matrix, sums: Matrix) -> int:
    """Fill rows of `out` with [E_k; Q_k], or E_k, until every entry converges; return how many."""
    size, rows = drift.rows, out.cols // drift.rows
    for k in range(out.rows):
        term, out[k, :] = reshape(out[k, :], rows, size), 0.0
        if k == 0:
            add(term[:size, :], reach, drift)
            add(term[size:, :], reach, first)
            sums[:] = 0.0
        else:
            last, scale = reshape(out[k - 1, :], rows, size), reach / (k + 1)
            add_product(term[:size, :], scale, drift, last[:size, :])
            add_product(term[size:, :], scale, drift, last[size:, :])
            _symmetrise(term[size:, :])
        converged = True
        for entry in range(out.cols):
            sums[entry] += abs(out[k, entry])
            converged &= abs(out[k, entry]) <= ROUNDING * sums[entry]
        if converged:
            return max(k, 1)
    return out.rows


@routine
def expand(model: Model, longest: float, exact: bool) -> Expansion:
    """The series for steps up to `longest`. If `exact`, every block has one for Q."""
    drift, diffusion = split(view(model.values))[:2]
    coefficients = empty(_MOST_TERMS + 1, table_rows(model))
    spare, facts = coefficients[_MOST_TERMS, :], empty(3, model.spacing.size)
    terms, reach, brief = facts[0, :], facts[1, :], facts[2, :]
    first = widest = doublings = 0
    for b in range(model.spacing.size):
        states = slice(model.edges[b], model.edges[b + 1])
        F, W = drift[states, states], diffusion[states, states]
        count, discrete = 2 * F.rows**2, model.spacing[b] > 0.0
        reach[b] = model.spacing[b] if discrete else _reach(F, longest, spare)
        brief[b] = model.spacing[b] == BALANCED and not exact
        used = count // 2 if brief[b] else count
        own = coefficients[: 1 if discrete else _MOST_TERMS, first : first + used]
        terms[b] = _taylor(F, W, reach[b], own, spare[:used])
        doublings = max(doublings, math.frexp(longest / reach[b])[1])
        first, widest = first + count, max(widest, count)
    return Expansion(coefficients, terms, reach, brief, wide(empty(doublings + 4, widest * WIDTH)))


@routine
def expand_adjoint(model: Model, expansion: Expansion, slope: Matrix, gradient: Matrix) -> None:
    """Add to the model's gradient what follows from `slope`, that for the coefficients."""
    drift = split(view(model.values))[0]
    drift_bar, diffusion_bar = split(gradient)[:2]
    work, first = empty(2, expansion.spare.cols), 0
    for b in range(model.spacing.size):
        states = slice(model.edges[b], model.edges[b + 1])
        own, size = (
            expansion.coefficients[: int(expansion.terms[b]), first:],
            states.stop - states.start,
        )
        work[:, :] = 0.0
        bar = reshape(work[0, :], size if expansion.brief[b] else 2 * size, size)
        F, F_bar, reach = drift[states, states], drift_bar[states, states], expansion.reach[b]
        _taylor_adjoint(F, reach, own, slope[:, first:], bar, F_bar, work[1, :])
        add(diffusion_bar[states, states][: bar.rows - size, :], reach, bar[size:, :])
        first += 2 * size * size


@loop
def _taylor_adjoint(
    F: Matrix, reach: float, terms: Matrix, slope: Matrix, bar: Matrix, F_bar: Matrix, spare: Matrix
) -> None:
    """Add to `F_bar`, and leave in `bar` (zero at first) the gradient for the first term."""
    size, later = F.rows, reshape(spare, bar.rows, F.rows)
    for k in range(terms.rows - 1, -1, -1):
        for i in range(bar.rows * size):
            bar[0, i] += lane_sum(slope[k, i])
        if k > 0:
            _symmetrise(bar[size:, :])
            last, scale = reshape(terms[k - 1, :], bar.rows, size), reach / (k + 1)
            later[:, :], bar[:, :] = bar, 0.0
            for top in range(0, bar.rows, size):
                half = slice(top, top + size)
                add_product(F_bar, scale, later[half, :], last[half, :].T)
                add_product(bar[half, :], scale, F.T, later[half, :])
    add(F_bar, reach, bar)
