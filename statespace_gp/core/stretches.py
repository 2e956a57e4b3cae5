"""Joins stretches of a series that were filtered side by side, exactly.

Each stretch but the first is filtered from a guess N(0, C), with d extra columns that
start as the identity and so track the effect of the starting mean. Its final state is

    [ P   M   T ]     T: how the end depends on the start;
    [ .  -G   e']     e, J: the gradient and curvature of its log-likelihood in the starting mean.
    [ .   .  -J ]

The true start N(m, P) differs by a shift m and an extra covariance D = P - C, which need not be
positive. Both integrate out in closed form, in O(d^3) for the whole stretch.
"""

from .algebra import add, add_diagonal, add_product, product, solve, symmetrise, unfold
from .jit import inlined, loop
from .matrix import Matrix, view
from .problem import MODE, Model, split

# C / P0. Where the data pin a state down, a larger C cancels against D. With a smaller one, the
# first points of a stretch would be too surprising if they have little noise.
_REFERENCE = 2.0**-10


@inlined
def guess_start(model: Model, guess: Matrix) -> None:
    """Fill in C, which is zero so far. Modes add up to a covariance only if they keep their P0."""
    initial = split(view(model.values))[2]
    for block in range(model.spacing.size):
        own = slice(model.edges[block], model.edges[block + 1])
        add(guess[own, :], 1.0 if model.spacing[block] <= MODE else _REFERENCE, initial[own, :])


@loop
def join(state: Matrix, stretch: Matrix, guess: Matrix, link: Matrix, spare: Matrix) -> float:
    """Move `state` to the end of the stretch; return what the log determinant gains.

    `link` receives [T', e, -J] for the true start.
    """
    d, size = guess.rows, state.rows
    columns, start = slice(d, size), slice(size, size + d)
    unfold(stretch, stretch)
    unfold(state, state)
    add_product(stretch[:, columns], 1.0, stretch[:, start], state[:d, columns])
    add_product(stretch[columns, :], 1.0, state[columns, :d], stretch[start, :])

    extra, system = state[:d, :d], spare[:d, : d + link.cols]
    add(extra, -1.0, guess)
    system[:, :d], system[:, d:] = 0.0, stretch[start, :]
    add_product(system[:, :d], -1.0, stretch[start, start], extra)
    add_diagonal(system, 1.0)
    log_determinant = solve(system)
    link[:, :] = system[:, d:]

    correction = spare[:d, :size]
    product(correction, extra, link[:, :size])
    state[:d, :] = 0.0
    add(state, 1.0, stretch)
    add_product(state, 1.0, stretch[:size, start], correction)
    # The solve's errors lie along what the data hardly see. Mirroring one triangle would move them.
    symmetrise(state[:d, :], 0.5)
    return log_determinant


@loop
def pull_back(
    adjoint: Matrix, link: Matrix, weights: Matrix, coupling: float, spare: Matrix
) -> None:
    """Move the adjoint [B R] from the end of a stretch to its start."""
    d, size = adjoint.rows, adjoint.cols
    transition, score, moved = link[:, :d], link[:, d:size], spare[:d, :size]
    product(moved, transition, adjoint)
    add_product(moved[:, :d], coupling, score, adjoint[:, d:].T)
    add_product(moved[:, d:], 1.0, score, weights)
    adjoint[:, :d], adjoint[:, d:] = link[:, size:], moved[:, d:]
    add_product(adjoint[:, :d], 1.0, moved[:, :d], transition.T)
    add_product(adjoint[:, :d], coupling, moved[:, d:], score.T)
    symmetrise(adjoint, 0.5)
