"""Roots and inverses of covariance matrices that may be singular or unevenly scaled."""

import numpy as np

from ..core.problem import Array

NEGLIGIBLE = 1e-13  # beside one: rounding, as it stands after a few matrix operations


def symmetric(matrix: Array) -> Array:
    return 0.5 * (matrix + matrix.T)


def _spectrum(covariance: Array) -> tuple[Array, Array, Array]:
    """Standard deviations as a column, and the eigenvalues and vectors of the correlations."""
    sd = np.sqrt(np.abs(np.diag(covariance)))[:, None]
    sd[sd == 0] = 1.0
    return sd, *np.linalg.eigh(symmetric(covariance) / sd / sd.T)


def full_root(covariance: Array) -> Array:
    """An invertible L with L L' = covariance, to rounding."""
    sd, values, vectors = _spectrum(covariance)
    return sd * vectors * np.sqrt(np.maximum(values, 1e-16))


def root(covariance: Array) -> Array:
    """L such that L L' is the nearest matrix that has no negative eigenvalue."""
    values, vectors = np.linalg.eigh(symmetric(covariance))
    return vectors[:, values > 0] * np.sqrt(values[values > 0])


def compressed(wide: Array) -> Array:
    """L with L L' = wide wide', and no more columns than rows."""
    return np.asarray(np.linalg.qr(wide.T, "r")).T


def whitener(covariance: Array) -> Array:
    """W with W covariance W' = I, which has a row for each direction that varies."""
    sd, values, vectors = _spectrum(covariance)
    kept = values > 0.1 * NEGLIGIBLE * values.max(initial=0.0)
    return (vectors[:, kept] / sd / np.sqrt(values[kept])).T


def scaled_inverse(covariance: Array) -> Array:
    """A generalised inverse that does not depend on the units of the variables."""
    white = whitener(covariance)
    return white.T @ white


def radius(F: Array) -> float:
    """The largest modulus of an eigenvalue."""
    return float(np.abs(np.linalg.eigvals(F)).max(initial=0.0))


def lyapunov(F: Array, Q: Array) -> Array:
    """Q + F Q F' + ..., for a stable F and any symmetric Q."""
    for _ in range(64):
        Q, F = Q + F @ Q @ F.T, F @ F
        if not np.abs(F).max(initial=0.0) > 1e-9:
            break
    return symmetric(Q)


def stationary_root(F: Array, B: Array) -> Array:
    """L with L L' = B B' + F B B' F' + ..., for a stable F.

    Doubling the root keeps small directions to twice the digits that a Lyapunov solver would.
    F is squared in triangular form, where rounding cannot move its eigenvalues.
    """
    from scipy.linalg import schur

    F, turn = schur(F, check_finite=False)
    B = turn.T @ B
    for _ in range(64):
        B, F = compressed(np.hstack([B, F @ B])), F @ F
        if not np.abs(F).max(initial=0.0) > 1e-18:
            break
    return turn @ B


def observability(F: Array, H: Array, count: float) -> tuple[Array, Array]:
    """H, H F, H F^2, ... stacked, for at least `count` powers; and the next power of F."""
    rows = H
    while len(rows) < count * len(H):
        rows, F = np.vstack([rows, rows @ F]), F @ F
    return rows, F
