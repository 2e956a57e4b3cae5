"""The Taylor series of each block's transition and process noise, and their adjoint.

For a step dt no longer than the block's *reach* h, E = A - I and Q are power series in x = dt / h:

    E_1 = F h,  E_k = F h E_{k-1} / k;      Q_1 = W h,  Q_k = (F h Q_{k-1} + Q_{k-1} h F') / k.

A discrete block's series stop at the first term, and its reach is its step.

A *brief* block is balanced or a mode, and takes Q = -(E P0 + P0 E' + E P0 E') in place of a series.
That errs by a rounding of E, which is less than the covariance form of the filter does itself. It
has a longer reach, and its series is then shortened by Chebyshev economisation: on 0 <= x <= 1,
x^k is within 2 / 4^k of a polynomial of lower degree.
"""

import math
from typing import NamedTuple

import numpy as np

from .algebra import (
    ROUNDING,
    add,
    add_block_product,
    add_diagonal,
    block_product,
    product,
    symmetrise,
)
from .jit import inlined, loop, unrolled
from .lanes import WIDTH, lane_sum
from .matrix import Matrix, empty, local, reshape, view, wide
from .pool import Pool
from .problem import INDEFINITE, MODE, SCALED, SCALED_MODE, Array, Model, split

_RADIUS, _BRIEF_RADIUS = 0.5, 2.0  # the reach, in units of the block's fastest time scale
_MOST_TERMS = 48
_MOST_TURNS = 1e12  # of an undamped oscillation in one step, before rounding blurs its phase
_LEAST_DAMPING = 1e-5  # over the fastest rate; with less, a brief Q would lose too many digits


def _economies() -> Array:
    """Row k is x^k less the multiple of the shifted Chebyshev polynomial that cancels it."""
    rows = np.zeros((_MOST_TERMS, _MOST_TERMS))
    for k in range(1, _MOST_TERMS):
        for j in range(k):
            rows[k, j] = -((-0.25) ** (k - j)) * 2 * k / (k + j) * math.comb(k + j, 2 * j)
    return rows


_ECONOMIES = _economies()


class Expansion(NamedTuple):
    taylor: Matrix  # (terms, table rows)
    coefficients: Matrix  # the same after economising
    lengths: Matrix  # (2, blocks) of Taylor's series for E and for Q; 0 for Q if brief
    terms: Matrix  # the same after economising
    twins: Matrix  # (2, table rows) each entry of E or Q is the one at this index times this sign
    reach: Matrix  # for each block; NaN if it is invalid, or its steps cannot be resolved
    damped: Matrix  # for each block, 0 if F has no trace, or else 1
    scaled: Matrix  # for each block, 1 if it is brief and its only gradient is that for log |F|
    work: Matrix  # three rows of work space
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
def _rates(drift: Matrix, spare: Matrix) -> tuple[float, float]:
    """|F^8|^(1/8), which is near the largest eigenvalue and zero for a trend; and |trace F|."""
    size, norm, trace = drift.rows, _norm(drift), 0.0
    if norm == 0.0:
        return 0.0, 0.0
    power, square = reshape(spare, size, size), reshape(spare[size * size :], size, size)
    power[:, :] = 0.0
    add(power, 1.0 / norm, drift)
    for _ in range(3):
        product(square, power, power)
        power, square = square, power
    for i in range(size):
        trace += drift[i, i]
    return norm * math.sqrt(math.sqrt(math.sqrt(_norm(power)))), abs(trace)


@loop
def _is_covariance(matrix: Matrix, slack: float, spare: Matrix) -> bool:
    """Whether elimination finds no eigenvalue that is negative by more than rounding or `slack`."""
    left = reshape(spare, matrix.rows, matrix.rows)
    left[:, :] = matrix
    add_diagonal(left, slack + INDEFINITE * _norm(matrix) + 1e-300)
    for i in range(left.rows):
        if left[i, i] <= 0.0:
            return False
        for j in range(i + 1, left.rows):
            if left[i, j] != 0.0:
                add(left[j, j:], -left[i, j] / left[i, i], left[i, j:])
    return True


@unrolled
def _taylor(
    size: int, F: Matrix, first: Matrix, reach: float, noise: bool, out: Matrix, spare: Matrix
) -> int:
    """Fill rows of `out` with E_k, or Q_k, until every entry converges; return how many.

    The first row of `spare` is left with the sum of their magnitudes.
    """
    sums, term = spare[0, :], local(spare[1, :], size, size)
    sums[: size * size], term[:, :] = 0.0, first
    for k in range(out.rows):
        scale, converged = reach / (k + 1), True
        for i in range(size):
            for j in range(size):
                value = term[i, j] = out[k, i * size + j] = scale * term[i, j]
                sums[i * size + j] += abs(value)
                converged &= abs(value) <= ROUNDING * sums[i * size + j]
        if converged:
            return max(k, 1)
        block_product(term, F[:size, :size], reshape(out[k, :], size, size))
        if noise:
            symmetrise(term, 1.0)
    return out.rows


@loop
def _find_twins(size: int, series: Matrix, sums: Matrix, twins: Matrix) -> None:
    """Note the entries that need no sum: zeros, and those that mirror one above the diagonal."""
    for i in range(size):
        for j in range(size):
            entry, mirror = i * size + j, j * size + i
            twins[0, entry], twins[1, entry] = entry if sums[entry] else 0, 0.0
            scale, same, opposite = 0.0, j < i, j < i
            for k in range(series.rows if j < i else 0):
                scale += 8 * ROUNDING * abs(series[k, entry])
                same &= abs(series[k, entry] - series[k, mirror]) <= scale
                opposite &= abs(series[k, entry] + series[k, mirror]) <= scale
            if same or opposite:
                twins[0, entry], twins[1, entry] = mirror, 1.0 if same else -1.0


@loop
def _economise(series: Matrix, sums: Matrix) -> int:
    """Drop terms for as long as no entry changes by more than its rounding; return the rest."""
    for k in range(series.rows - 1, 0, -1):
        error = abs(_ECONOMIES[k, 0])
        for entry in range(series.cols):
            if not error * abs(series[k, entry]) <= ROUNDING * sums[entry]:
                return k + 1
        for entry in range(series.cols):
            last = series[k, entry]
            for j in range(k):
                series[j, entry] += _ECONOMIES[k, j] * last
    return 1


@loop
def expand(pool: Pool, model: Model, longest: float, exact: bool) -> Expansion:
    """The series for steps up to `longest`. If `exact`, no block is brief."""
    drift, diffusion, initial = split(view(model.values))[:3]
    rows = empty(pool, 12 + 2 * _MOST_TERMS, table_rows(model))
    lengths, terms, spare = rows[:2, :], rows[2:4, :], rows[4:7, :]
    reach, damped, scaled, twins = rows[7, :], rows[8, :], rows[9, :], rows[10:12, :]
    taylor, coefficients = rows[12 : 12 + _MOST_TERMS, :], rows[12 + _MOST_TERMS :, :]
    first = widest = doublings = 0
    for b in range(model.spacing.size):
        states = slice(model.edges[b], model.edges[b + 1])
        F, W = drift[states, states], diffusion[states, states]
        (rate, damping), count = _rates(F, spare[0, :]), F.rows**2
        mark, delicate = model.spacing[b], exact or 0.0 < damping < _LEAST_DAMPING * rate
        brief = mark <= MODE or (mark < 0.0 and not delicate)
        reach[b] = min(longest if longest else 1.0, (_BRIEF_RADIUS if brief else _RADIUS) / rate)
        if mark > 0.0:
            reach[b] = mark
        elif not rate * min(longest, 1.0 / damping) < _MOST_TURNS:
            reach[b] = math.nan
        if mark > MODE and not (
            _is_covariance(W, 1e-14 * _norm(F) * (mark < 0.0), spare[0, :])
            and _is_covariance(initial[states, states], 0.0, spare[0, :])
        ):
            reach[b] = math.nan
        damped[b], terms[1, b], lengths[1, b] = damping > 0.0, 0.0, 0.0
        scaled[b] = brief and mark in (SCALED, SCALED_MODE) and rate > 0.0
        for half in range(1 if brief else 2):
            own = slice(first + half * count, first + (half + 1) * count)
            series = taylor[: 1 if mark > 0.0 else _MOST_TERMS, own]
            length = _taylor(F.rows, F, W if half else F, reach[b], half == 1, series, spare)
            coefficients[:length, own] = series
            _find_twins(F.rows, series[:length, :], spare, twins[:, own])
            lengths[half, b] = length
            terms[half, b] = _economise(coefficients[:length, own], spare) if brief else length
        doublings = max(doublings, math.frexp(longest / reach[b])[1])
        first, widest = first + 2 * count, max(widest, 2 * count)
    lanes = wide(empty(pool, doublings + 4, widest * WIDTH))
    return Expansion(
        taylor, coefficients, lengths, terms, twins, reach, damped, scaled, spare, lanes
    )


@unrolled
def _taylor_adjoint(
    size: int,
    F: Matrix,
    reach: float,
    noise: bool,
    series: Matrix,
    slope: Matrix,
    F_bar: Matrix,
    first_bar: Matrix,
    spare: Matrix,
) -> None:
    """Add to the gradients for F and for the first term's matrix, given that for the series."""
    bar, total = local(spare[0, :], size, size), local(spare[1, :], size, size)
    later = local(spare[2, :], size, size)
    bar[:, :] = total[:, :] = 0.0
    for k in range(series.rows - 1, -1, -1):
        scale = reach / (k + 1)
        for i in range(size * size):
            bar[0, i] = scale * (bar[0, i] + slope[k, i])
        if k > 0:
            if noise:
                symmetrise(bar, 1.0)
            add_block_product(total, 1.0, bar, reshape(series[k - 1, :], size, size).T)
            later[:, :] = bar
            block_product(bar, F[:size, :size].T, later)
    add(F_bar[:size, :size], 1.0, total)
    add(first_bar[:size, :size], 1.0, bar)


@loop
def _economise_adjoint(lanes: Matrix, slope: Matrix) -> None:
    """Turn the gradient for an economised series, in lanes, into that for Taylor's."""
    for k in range(slope.rows):
        for entry in range(slope.cols):
            total = lane_sum(lanes[k, entry]) if k < lanes.rows else 0.0
            for j in range(0 if k < lanes.rows else k):
                total += _ECONOMIES[k, j] * slope[j, entry]
            slope[k, entry] = total


@loop
def expand_adjoint(model: Model, expansion: Expansion, lanes: Matrix, gradient: Matrix) -> None:
    """Add to the model's gradient what follows from that for the coefficients, which are spent."""
    drift, spare = split(view(model.values))[0], expansion.work
    drift_bar, diffusion_bar, initial_bar = split(gradient)[:3]
    first = 0
    for b in range(model.spacing.size):
        states = slice(model.edges[b], model.edges[b + 1])
        F, F_bar, W_bar = (
            drift[states, states],
            drift_bar[states, states],
            diffusion_bar[states, states],
        )
        count = F.rows**2
        for entry in range(count if model.spacing[b] <= MODE else 0):
            row, column = states.start + entry // F.rows, states.start + entry % F.rows
            initial_bar[row, column] += lane_sum(lanes[0, first + count + entry])
        if expansion.scaled[b]:
            _add_scaling(F_bar, lane_sum(lanes[0, first]), F)
        else:
            for half in range(2):
                own = slice(first + half * count, first + (half + 1) * count)
                length, terms = int(expansion.lengths[half, b]), int(expansion.terms[half, b])
                series, slope = expansion.taylor[:length, own], expansion.coefficients[:length, own]
                _economise_adjoint(lanes[:terms, own], slope)
                bars = F_bar, W_bar if half else F_bar
                _taylor_adjoint(
                    F.rows, F, expansion.reach[b], half == 1, series, slope, *bars, spare
                )
        first += 2 * count


@inlined
def _add_scaling(F_bar: Matrix, slope: float, F: Matrix) -> None:
    """Give the gradient for log |F| to one of its entries, as they all change together."""
    for i in range(F.rows):
        for j in range(F.rows):
            if F[i, j] != 0.0:
                F_bar[i, j] += slope / F[i, j]
                return
