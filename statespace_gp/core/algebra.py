"""Linear algebra on matrices too small for a call to BLAS to pay."""

import math

from .jit import MOST_UNROLLED, inlined, loop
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
def symmetrise(matrix: Matrix, scale: float) -> None:
    """matrix = scale (matrix + matrix'), in as many columns as it has rows."""
    for i in range(matrix.rows):
        for j in range(i, matrix.rows):
            matrix[i, j] = matrix[j, i] = scale * (matrix[i, j] + matrix[j, i])


@inlined
def copy_upper(upper: Matrix, out: Matrix) -> None:
    for i in range(upper.rows):
        for j in range(i, upper.cols):
            out[i, j] = upper[i, j]


@inlined
def add_row(out: Matrix, scale: float, upper: Matrix, i: int) -> None:
    """out += scale times row i of the symmetric matrix that has this upper triangle."""
    for j in range(i):
        out[j] += scale * upper[j, i]
    for j in range(i, out.cols):
        out[j] += scale * upper[i, j]


@inlined
def _add_plain_product(out: Matrix, scale: float, a: Matrix, b: Matrix) -> None:
    for i in range(out.rows):
        for j in range(out.cols):
            total = out[i, j]
            for k in range(a.cols):
                total += scale * a[i, k] * b[k, j]
            out[i, j] = total


@loop
def _add_tiled_product(out: Matrix, scale: float, a: Matrix, b: Matrix) -> None:
    """Sum each 3 x 3 tile in registers. The last ones overlap those before them."""
    tile = local(out, 3, 3)
    for top in range(0, out.rows, 3):
        for left in range(0, out.cols, 3):
            p, q = min(top, out.rows - 3), min(left, out.cols - 3)
            tile[:, :] = 0.0
            for k in range(a.cols):
                for i in range(3):
                    for j in range(3):
                        tile[i, j] += a[p + i, k] * b[k, q + j]
            for i in range(3):
                for j in range(3):
                    if p + i >= top and q + j >= left:
                        out[p + i, q + j] += scale * tile[i, j]


@loop
def add_product(out: Matrix, scale: float, a: Matrix, b: Matrix) -> None:
    """out += scale a b"""
    if min(out.rows, out.cols) < 3 or a.cols < 2:
        _add_plain_product(out, scale, a, b)
    else:
        _add_tiled_product(out, scale, a, b)


@inlined
def add_block_product(out: Matrix, scale: float, a: Matrix, b: Matrix) -> None:
    """The same, for square matrices in an `unrolled` step."""
    if out.rows <= MOST_UNROLLED:
        _add_plain_product(out, scale, a, b)
    else:
        _add_tiled_product(out, scale, a, b)


@inlined
def block_product(out: Matrix, a: Matrix, b: Matrix) -> None:
    out[:, :] = -0.0
    add_block_product(out, 1.0, a, b)


@inlined
def add_upper_product(out: Matrix, a: Matrix, b: Matrix) -> None:
    """The same again for a symmetric product. What is below the diagonal is left undefined."""
    if out.rows <= MOST_UNROLLED:
        for i in range(out.rows):
            _add_plain_product(out[i : i + 1, i:], 1.0, a[i:, :], b[:, i:])
        return
    for top in range(0, out.rows, 3):
        add_product(out[top : min(top + 3, out.rows), top:], 1.0, a[top:, :], b[:, top:])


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
