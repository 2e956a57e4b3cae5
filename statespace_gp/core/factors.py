"""Square roots of small matrices, for floats or lanes, with blends in place of branches."""

import math

from .algebra import ROUNDING, add, copy_upper, dot
from .jit import inlined, loop, unrolled
from .lanes import if_above
from .matrix import Matrix, local

_NEGLIGIBLE = 1e-290


@unrolled
def _factorise(size: int, covariance: Matrix, factor: Matrix, spare: Matrix) -> None:
    weight, column = local(spare[size, :], 1, size), local(spare[size + 1, :], 1, size)
    left = local(spare[size + 2, :], size, size)
    copy_upper(covariance[:size, :size], left)
    for i in range(size):
        weight[i] = if_above(left[i, i], _NEGLIGIBLE, 1.0 / left[i, i], 0.0)
    for rank in range(size):
        column[:], least, variance, chosen = 0.0, 8 * ROUNDING, math.inf, -1.0
        for i in range(size):
            share = weight[i] * left[i, i]
            for k in range(size):
                column[k] = if_above(share, least, left[min(i, k), max(i, k)], column[k])
            variance = if_above(share, least, left[i, i], variance)
            chosen = if_above(share, least, float(i), chosen)
            least = if_above(share, least, 1.5 * share, least)  # so that rounding breaks no tie
        precision = 1.0 / variance
        inverse = math.sqrt(precision)
        for i in range(size):
            distance = (chosen - float(i)) * (chosen - float(i))
            weight[i] = if_above(distance, 0.0, weight[i], 0.0)
            factor[i, rank] = inverse * column[i]
            spare[rank, i] = if_above(distance, 0.0, 0.0, inverse)
            add(left[i, i:], 0.0 - precision * column[i], column[i:])


@loop
def factorise(covariance: Matrix, factor: Matrix, spare: Matrix) -> None:
    """Find L with L L' = covariance, which may be singular or graded, from its upper triangle.

    This is Cholesky's method, taking next a variable that is about the least explained so far.
    `spare` has 2 size + 2 rows. Row j is left marking pivot j by the reciprocal of its entry.
    """
    _factorise(covariance.rows, covariance, factor, spare)


@inlined
def factorise_adjoint(factor: Matrix, pivots: Matrix, slope: Matrix, out: Matrix) -> None:
    """Turn a gradient with respect to the factor (destroyed) into one for the covariance."""
    size = out.rows
    out[:, :] = 0.0
    for j in range(size - 1, -1, -1):
        pivot, column, change = pivots[j, :size], factor[:size, j], slope[:size, j]
        for i in range(size):
            change[i] = 0.5 * change[i] - dot(column, out[i, :])
        add(change, -0.5 * dot(change, column), pivot)
        for i in range(size):
            for k in range(size):
                out[i, k] += pivot[i] * change[k] + change[i] * pivot[k]


@inlined
def _mirror(rows: Matrix, first: float, rest: Matrix, scale: float, sign: float) -> None:
    """rows = rows (I + scale n n'), where n = [first, rest]; and sign the first column."""
    for j in range(rows.rows):
        along = scale * (dot(rest, rows[j, 1:]) + first * rows[j, 0])
        rows[j, 0] = sign * (rows[j, 0] + along * first)
        add(rows[j, 1:], along, rest)


@inlined
def reflect(wide: Matrix, others: Matrix) -> None:
    """Make a matrix lower triangular by Householder reflections, which `others` undergo too.

    No entry on its diagonal is left negative.
    """
    for i in range(wide.rows):
        head, rest = wide[i, i], wide[i, i + 1 :]
        tail = dot(rest, rest)
        length, sign = math.sqrt(head * head + tail), if_above(head, 0.0, -1.0, 1.0)
        first = head - sign * length
        scale = if_above(_NEGLIGIBLE, tail, 0.0, sign / (length * first))
        sign *= if_above(_NEGLIGIBLE, tail, -1.0, 1.0)  # where nothing is reflected
        _mirror(wide[i + 1 :, i:], first, rest, scale, sign)
        _mirror(others[:, i : wide.cols], first, rest, scale, sign)
        wide[i, i], rest[:] = length, 0.0


@loop
def triangularise(rows: Matrix) -> None:
    """Replace a tall matrix X by the R of its QR factorisation, so that R'R = X'X."""
    reflect(rows.T, rows[:0, :])
