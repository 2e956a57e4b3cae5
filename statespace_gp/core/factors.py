"""Square roots of small matrices, for floats or lanes, with blends in place of branches."""

import math

from .algebra import ROUNDING, add, dot
from .jit import inlined, loop, unrolled
from .lanes import if_above
from .matrix import Matrix

_NEGLIGIBLE = 1e-290


@unrolled
def factorise_block(size: int, covariance: Matrix, factor: Matrix, pivots: Matrix) -> None:
    left, row = pivots[size, :size], pivots[size + 1, :size]
    for i in range(size):
        left[i] = covariance[i, i]
    for rank in range(size):
        pivot, share, variance, chosen = pivots[rank, :size], 8 * ROUNDING, math.inf, -1.0
        for i in range(size):
            own, least = left[i], share * covariance[i, i]
            share = if_above(own, least, own / covariance[i, i] if rank else 1.0, share)
            variance = if_above(own, least, own, variance)
            chosen = if_above(own, least, float(i), chosen)
        inverse = 1.0 / math.sqrt(variance)
        for i in range(size):
            pivot[i] = if_above(0.5, (chosen - float(i)) * (chosen - float(i)), inverse, 0.0)
        for k in range(rank):
            row[k] = dot(pivot, factor[:, k])
        for i in range(size):
            entry = factor[i, rank] = dot(pivot, covariance[i, :]) - dot(row[:rank], factor[i, :])
            left[i] = if_above(pivot[i], 0.0, 0.0, left[i] - entry * entry)


@loop
def factorise(covariance: Matrix, factor: Matrix, pivots: Matrix) -> None:
    """Find L with L L' = covariance, which may be singular or graded.

    This is Cholesky's method, taking next the variable that is least explained so far. Row j of
    `pivots` marks the j-th one by the reciprocal of its entry of L. Two more rows are work space.
    """
    factorise_block(covariance.rows, covariance, factor, pivots)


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
def reflect(work: Matrix, count: int) -> None:
    """Make the first `count` rows lower triangular, by Householder reflections from the right."""
    for i in range(count):
        normal = work[i, i:]
        head, tail = normal[0], dot(normal[1:], normal[1:])
        length = math.sqrt(head * head + tail)
        length = if_above(head, 0.0, 0.0 - length, length)
        normal[0] = head - length
        scale = if_above(_NEGLIGIBLE, tail, 0.0, 1.0 / (length * normal[0]))
        for j in range(i + 1, work.rows):
            add(work[j, i:], scale * dot(normal, work[j, i:]), normal)
        normal[:] = 0.0
        normal[0] = if_above(_NEGLIGIBLE, tail, head, length)


@loop
def triangularise(rows: Matrix) -> None:
    """Replace a tall matrix X by the R of its QR factorisation, so that R'R = X'X."""
    reflect(rows.T, rows.cols)
    for i in range(rows.cols):
        sign = if_above(0.0, rows[i, i], -1.0, 1.0)
        for j in range(i, rows.cols):
            rows[i, j] *= sign
