"""Linear algebra on matrices too small for a call to BLAS to pay."""

import math

from .jit import inlined, loop
from .matrix import Matrix, local

ROUNDING = 2.0**-53


@inlined
def dot(a: Matrix, b: Matrix) -> float:
    total = -0.0  # unlike 0.0, the compiler may skip adding this
    for j in range(a.cols):
        total += a[j] * b[j]
    return total


@inlined
def add(out: Matrix, scale: float, a: Matrix) -> None:
    """out += scale a"""
    for i in range(out.rows):
        for j in range(out.cols):
            out[i, j] += scale * a[i, j]


@inlined
def add_diagonal(out: Matrix, value: float) -> None:
    for i in range(out.rows):
        out[i, i] += value


@inlined
def unfold(upper: Matrix, out: Matrix) -> None:
    """Fill `out` with the symmetric matrix that has this upper triangle."""
    for i in range(out.rows):
        for j in range(i, out.rows):
            out[i, j] = out[j, i] = upper[i, j]


@inlined
def add_row(out: Matrix, scale: float, upper: Matrix, i: int) -> None:
    """out += scale times row i of the symmetric matrix that has this upper triangle."""
    for j in range(i):
        out[j] += scale * upper[j, i]
    for j in range(i, out.cols):
        out[j] += scale * upper[i, j]


@inlined
def add_small_product(out: Matrix, a: Matrix, b: Matrix) -> None:
    """out += a b, for use where the sizes are unrolled."""
    for i in range(out.rows):
        for j in range(out.cols):
            total = out[i, j]
            for k in range(a.cols):
                total += a[i, k] * b[k, j]
            out[i, j] = total


@loop
def add_product(out: Matrix, scale: float, a: Matrix, b: Matrix) -> None:
    """out += scale a b, in 2 x 2 tiles. An odd last row or column fills its tile twice."""
    for i in range(0, out.rows, 2):
        p = min(i + 1, out.rows - 1)
        for j in range(0, out.cols, 2):
            q = min(j + 1, out.cols - 1)
            ij = iq = pj = pq = 0.0
            for k in range(a.cols):
                ij += a[i, k] * b[k, j]
                iq += a[i, k] * b[k, q]
                pj += a[p, k] * b[k, j]
                pq += a[p, k] * b[k, q]
            out[i, j], out[i, q], out[p, j], out[p, q] = (
                out[i, j] + scale * ij,
                out[i, q] + scale * iq,
                out[p, j] + scale * pj,
                out[p, q] + scale * pq,
            )


@loop
def product(out: Matrix, a: Matrix, b: Matrix) -> None:
    """out = a b"""
    out[:, :] = 0.0
    add_product(out, 1.0, a, b)


@inlined
def transform(a: Matrix, b: Matrix, out: Matrix, spare: Matrix) -> None:
    """out = a b, where a is square and of an unrolled size, and `out` may be b."""
    column = local(spare, 1, a.rows)
    for j in range(b.cols):
        for i in range(a.rows):
            column[i] = b[i, j]
        for i in range(a.rows):
            total = a[i, 0] * column[0]
            for k in range(1, a.rows):
                total += a[i, k] * column[k]
            out[i, j] = total


@loop
def solve(system: Matrix) -> float:
    """Turn [a, b] into [., a^-1 b] by elimination with row pivoting; return log |det a|."""
    size = system.rows
    log_determinant = 0.0
    for i in range(size):
        pivot = i
        for k in range(i + 1, size):
            if abs(system[k, i]) > abs(system[pivot, i]):
                pivot = k
        log_determinant += math.log(abs(system[pivot, i]))
        inverse = 1.0 / system[pivot, i]
        for j in range(i, system.cols):
            system[pivot, j], system[i, j] = system[i, j], system[pivot, j] * inverse
        for k in range(i + 1, size):
            add(system[k, i + 1 :], -system[k, i], system[i, i + 1 :])
    for i in range(size - 1, 0, -1):
        for k in range(i):
            add(system[k, size:], -system[k, i], system[i, size:])
    return log_determinant


@loop
def factorise(covariance: Matrix, factor: Matrix, pivots: Matrix) -> int:
    """Find L with L L' = covariance, which may be singular or graded; return its rank.

    This is Cholesky's method, taking next the variable that is least explained so far.
    """
    size = covariance.rows
    factor[:, :] = 0.0
    for rank in range(size):
        pivot, share, variance = -1, 8 * ROUNDING, 0.0
        for i in range(size):
            left = covariance[i, i] - dot(factor[i, :rank], factor[i, :rank])
            if left > share * covariance[i, i]:
                pivot, share, variance = i, left / covariance[i, i], left
        if pivot < 0:
            return rank
        pivots[rank] = pivot
        inverse = 1.0 / math.sqrt(variance)
        for i in range(size):
            explained = dot(factor[i, :rank], factor[pivot, :rank])
            factor[i, rank] = (covariance[i, pivot] - explained) * inverse
    return size


@loop
def factorise_adjoint(factor: Matrix, pivots: Matrix, slope: Matrix, out: Matrix) -> None:
    """Turn a gradient with respect to the factor (destroyed) into one for the covariance."""
    out[:, :] = 0.0
    for j in range(pivots.cols - 1, -1, -1):
        pivot, column, change = int(pivots[j]), factor[:, j], slope[:, j]
        for i in range(out.rows):
            change[i] -= 2.0 * dot(out[i, :], column)
        half = 0.5 / column[pivot]
        add(out[pivot, :], half, change)
        add(out[:, pivot], half, change)
        out[pivot, pivot] -= half * dot(change, column) / column[pivot]
