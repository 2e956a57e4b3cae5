"""Minimal realizations of models that have observation noise, or more states than they need."""

import numpy as np

from ..core.problem import Array
from .factors import NEGLIGIBLE, lyapunov, observability, radius, root, stationary_root
from .realization import Realization
from .riccati import extremes

MOST_VIOLATION = 3e-10


def _without_noise(A: Array, C: Array) -> tuple[Array, Array]:
    """F and H for the state (z[n+1], y[n]), where z[n+1] = A z[n] + ... and y[n] = C z[n] + ..."""
    d, order = C.shape
    return np.hstack([np.vstack([A, C]), np.zeros((order + d, d))]), np.eye(order + d)[order:]


def covariances(A: Array, C: Array, shocks: Array, count: int) -> Array:
    """The first lags, (count, d, d), of the model in `from_shocks`. They need no minimal form."""
    F, H = _without_noise(A, C)
    lags = observability(F, H, count)[0] @ (lyapunov(F, shocks @ shocks.T) @ H.T)
    return lags.reshape(-1, len(C), len(C))[:count]


def from_shocks(A: Array, C: Array, shocks: Array) -> Realization:
    """Realize (z[n+1], y[n]) = (A z[n], C z[n]) + shocks e[n], for stable A and white e."""
    return from_markov(*_without_noise(A, C), shocks)


def from_markov(F: Array, H: Array, shocks: Array) -> Realization:
    """Realize x[n+1] = F x[n] + shocks e[n], y = H x, by dropping its idle balanced states."""
    reached = stationary_root(F, shocks)
    seen = stationary_root(F.T, H.T / np.linalg.norm(H @ reached, axis=1))
    left, sizes, right = np.linalg.svd(seen.T @ reached, full_matrices=False)
    least = NEGLIGIBLE * sizes[0]
    m = int(np.count_nonzero(sizes > least))
    # The new states are uncorrelated and have unit variance.
    to_new, to_old = (seen @ left[:, :m] / sizes[:m]).T, reached @ right[:m].T
    F, H, shocks = to_new @ F @ to_old, H @ to_old, to_new @ shocks
    Q = shocks @ shocks.T
    # Ill-conditioning can lift rounding errors above `least`. Such states miss their variance.
    unreal = (np.abs(np.diag(F @ F.T + Q) - 1) > 1e-4) & (sizes[:m] < 1e4 * least)
    m = int(unreal.argmax()) if unreal.any() else m
    F, H, Q = F[:m, :m], H[:, :m], Q[:m, :m]
    P = lyapunov(F, Q)
    order = np.count_nonzero(np.linalg.svd(sizes[:m, None] * F, compute_uv=False) > least)
    return Realization(F, H, P @ H.T, Q, P, int(order))


def from_lags(A: Array, C: Array, B: Array, R0: Array, sizes: Array) -> Realization | None:
    """Realize R_0 and R_l = C A^(l-1) B, or give None if they are no covariance.

    The outputs have unit variance, and the factors are minimal: they come from the singular
    vectors of the Hankel matrix, and `sizes` are its singular values.
    """
    F, H = _without_noise(A, C)
    G = np.vstack([B, R0])
    # All of (z[n+1], y[n]) shows in the outputs, but part of it may never vary.
    basis, spread, _ = np.linalg.svd(np.hstack([F[:, : len(A)] * sizes, G]))
    least = min(NEGLIGIBLE * spread[0], 0.1 * sizes.min(initial=1.0))
    basis = basis[:, : max(np.count_nonzero(spread > least), len(A))]
    F, H, G = basis.T @ F @ basis, H @ basis, basis.T @ G
    P, _, violation = extremes(F, H, G)
    if violation > MOST_VIOLATION:
        return None
    shocks = root(P - F @ P @ F.T)
    return Realization(F, H, G, shocks @ shocks.T, P, len(A))


def rescaled(model: Realization, scale: Array, states: Array | None = None) -> Realization:
    """The realization of scale * y, whose state is states * x."""
    by = np.ones(len(model.F)) if states is None else states
    F, H, G = (
        by[:, None] * model.F / by,
        scale[:, None] * model.H / by,
        np.outer(by, scale) * model.G,
    )
    return Realization(F, H, G, np.outer(by, by) * model.Q, np.outer(by, by) * model.P, model.order)


def truncated(model: Realization, order: int) -> Realization:
    """Keep the leading canonical variables of the past. R_0 stays, and the model stays valid."""
    form = rescaled(model, 1 / model.sd).innovations()
    errors = np.vstack([form.K[:order], np.eye(len(form.C))]) @ root(form.covariance)
    ahead = np.vstack([form.A[:order], form.C])
    shocks = np.hstack([ahead[:, order:], errors])  # the states that are dropped become noise
    A, C = np.vsplit(ahead[:, :order], [order])
    if radius(A) > 1 - 1e-9:
        raise ValueError(
            f"order must be left out, or at least {model.order}, for a sequence with undamped tones"
        )
    return rescaled(from_shocks(A, C, shocks), model.sd)
