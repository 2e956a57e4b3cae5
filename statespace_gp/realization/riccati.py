"""The extreme state covariances of R_l = H F^l G, which also decide whether that is a covariance.

Let T be the covariance of N successive values, O = [H; H F; ...] and C = [G, F G, ...]. Then
X = C T^-1 C' is the covariance of the state's estimate from the last N values, and Y = O' T^-1 O
is its dual. They rise to P_min and to the inverse of P_max. Two stretches of N values join into
one of 2N, with M = I - C T^-1 O for a stretch and W = (I - F X F' Y)^-1:

    X <- X + M W F X F' M',   Y <- Y + M' F' Y W F M,   M <- M W F M

Only R_0 is inverted, never the variance of an observation noise, so it does not matter that the
model has none. Where the spectrum touches zero or has lines, and solvers that need a stabilising
solution fail, each step still halves the error.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..core.problem import Array
from .factors import scaled_inverse, symmetric

# White noise, as a share of the variance, that keeps a spectrum's zeros from rounding below zero.
_FLOORS = (0.0, 1e-14, 1e-13, 1e-12, 1e-11, 1e-10)
_MOST_DOUBLINGS = 48


class Extremes(NamedTuple):
    least: Array  # P_min
    dual: Array  # the inverse of P_max
    violation: float  # how far P_min is from being admissible, as a share of the variance


def _doublings(F: Array, H: Array, G: Array, floor: float) -> Iterator[tuple[Array, Array]]:
    """X and Y for 1, 2, 4, ... values, until they settle or T is no longer positive."""
    R0, identity = symmetric(H @ G), np.eye(len(F))
    inverse = scaled_inverse(R0) / (1.0 + floor)
    X, Y, M = G @ inverse @ G.T, H.T @ inverse @ H, identity - G @ inverse @ H
    for _ in range(_MOST_DOUBLINGS):
        yield X, Y
        ahead, carried = F @ X @ F.T, F @ M
        if np.abs(carried).max() < 1e-13 or np.linalg.eigvals(ahead @ Y).real.max() > 1 - 2e-15:
            return
        both = np.linalg.solve(identity - ahead @ Y, np.hstack([ahead @ M.T, carried]))
        to_past, to_future = np.hsplit(both, 2)
        X, Y, M = (
            symmetric(X + M @ to_past),
            symmetric(Y + carried.T @ Y @ to_future),
            M @ to_future,
        )


def extremes(F: Array, H: Array, G: Array) -> Extremes:
    """Solve both Riccati equations. The states should be scaled by their effect on the outputs."""
    best = Extremes(F, F, np.inf)
    sd = np.sqrt(np.diag(H @ G))
    H, G = H / sd[:, None], G / sd
    size = np.linalg.norm(H, 2) ** 2
    for floor in _FLOORS:
        for X, Y in _doublings(F, H, G, floor):
            lowest = np.linalg.eigvalsh(X - F @ X @ F.T)[0]
            violation = max(-lowest * size, np.abs(X @ H.T - G).max() * size**0.5, floor, 1e-14)
            if violation <= best.violation:
                best = Extremes(X, Y, violation)
        if best.violation <= 10 * max(floor, 1e-14):
            break
    return best
