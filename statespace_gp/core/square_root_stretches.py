"""Joins stretches that were filtered side by side in square-root form, exactly.

Each stretch but the first is filtered as if it started from a known state x, with d extra columns
that start as the identity and so track the effect of x. Its *summary* is

    [ S  T  M ]    It ends at S u + T x + M c, where c weights the columns,
    [ 0   R   ]    and its whitened innovations have the length of R [x, c].

Two adjacent stretches have a summary of the same form, which takes only reflections to find.
"""

from .algebra import add, add_diagonal, dot, product, solve
from .factors import triangularise
from .jit import inlined, loop
from .matrix import Matrix
from .square_root_adjoint import carried_in


@inlined
def spare_rows(d: int, full: int) -> int:
    return 2 * full + d


@loop
def join(d: int, early: Matrix, late: Matrix, spare: Matrix) -> tuple[float, float]:
    """Extend the `early` summary over the `late` one.

    Return what the log determinant gains, and the square of the factor by which the later data
    narrow the earlier u. Given them, that u is K w + U [x, c] with w standard normal, and [K U]
    is left in the first rows of `spare`.
    """
    full, x, c = early.rows, slice(d, 2 * d), slice(2 * d, early.rows)
    system, stack = spare[:d, : full + d], spare[d : 2 * full, :full]
    seen, moved = stack[full:, :], spare[2 * full : 2 * full + d, :full]
    stack[:d, :], stack[d:full, :] = 0.0, early[d:, :]
    add_diagonal(stack[:d, :], 1.0)
    product(seen, late[d:, x], early[:d, :])
    add(seen[:, c], 1.0, late[d:, c])
    triangularise(stack)
    early[d:, :], narrowing = stack[d:, :], 0.0
    for i in range(d):
        narrowing += dot(stack[i, :d], stack[i, :d])

    system[:, :d], system[:, d:] = stack, 0.0
    add_diagonal(system[:, d:], 1.0)
    add(system[:, 2 * d :], -1.0, stack[:, d:])
    log_determinant = 2.0 * solve(system)
    system[:, :full] = system[:, d:]

    product(moved, early[:d, :d], system)
    add(moved[:, d:], 1.0, early[:, d:])
    product(early[:d, :], late[:d, x], moved)
    add(early[:d, c], 1.0, late[:, c])
    stack[:d, :d], stack[x, :d] = early.T, late.T
    triangularise(stack[: 2 * d, :d])
    early[:d, :d] = stack.T
    return log_determinant, narrowing


@loop
def pull_back(state: Matrix, later: Matrix, mixing: Matrix, adjoint: Matrix, spare: Matrix) -> None:
    """Fill the adjoint at a state [S M], from the summary of all `later` data.

    Join to it a stretch of no points, whose x shifts that state: R and Y are slopes in x.
    """
    d, full, (U, V, R, Y) = state.rows, later.rows, carried_in(adjoint)
    x, c, early, found = slice(d, 2 * d), slice(2 * d, full), spare[:full, :full], spare[full:, :]
    early[:, :] = 0.0
    early[:d, :d], early[:d, c] = state, state[:, d:]
    add_diagonal(early[:d, x], 1.0)
    join(d, early, later, found)
    product(U, found[:d, c], mixing)
    product(V, found[:d, :d], found[:d, :d].T)
    product(early[:d, c], early[x, c], mixing)
    product(R, early[x, x].T, early[:d, c])
    Y[:, :] = found[:d, x].T
    add(adjoint[d:, :], -2.0, adjoint[d:, :])
