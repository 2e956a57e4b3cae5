"""A minimal factorisation of a covariance sequence, and all its Markov representations."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.problem import Array
from ..inputs.checks import refuse
from .factors import NEGLIGIBLE, compressed, full_root, root, scaled_inverse, symmetric
from .forms import Innovations, Markov
from .riccati import extremes

_PERFECT = 1 - 1e-7  # a correlation of one is found to about the root of the rounding error


class _Canonical(NamedTuple):
    past: Array  # P_min = past past'
    future: Array  # inverse of P_max = future future'
    correlations: Array  # past' future, which is diagonal


@dataclass(frozen=True, eq=False, repr=False)
class Realization:
    """R_l = E[y[n+l] y[n]'] = H F^l G for every l >= 0, with as few states as possible.

    Attributes
    ----------
    F, H, G : ndarray, shapes (m, m), (d, m) and (m, d)
    Q, P : ndarray, shape (m, m)
        The covariances of w and x in one model x[n+1] = F x[n] + w[n], y[n] = H x[n].
    order : int
        The number of states in the innovations form, which is from m - d to m.
    """

    F: Array
    H: Array
    G: Array
    Q: Array
    P: Array
    order: int

    @cached_property
    def sd(self) -> Array:
        """The standard deviation of each output, shape (d,)."""
        return np.sqrt(np.diag(self.H @ self.G))

    def autocovariance(self, lags: Any) -> Array:
        """R_l at the given lags; or, given one integer n, at lags 0 to n - 1.

        Returns
        -------
        ndarray, shape (lags,) for one output and otherwise (lags, d, d)
        """
        wanted = _read_lags(lags)
        distinct, place = np.unique(np.abs(wanted.ravel()), return_inverse=True)
        # F^l is the product of the squares F, F^2, F^4, ... that the bits of l choose.
        rows, square = np.tile(self.H, (len(distinct), 1, 1)), self.F
        for bit in range(int(distinct.max(initial=0)).bit_length()):
            chosen = (distinct >> bit) % 2 == 1
            rows[chosen], square = np.tensordot(rows[chosen], square, 1), square @ square
        R = np.tensordot(rows, self.G, 1)[place].reshape(*wanted.shape, len(self.H), len(self.H))
        R[wanted < 0] = R[wanted < 0].swapaxes(-1, -2)
        return R[..., 0, 0] if len(self.H) == 1 else R

    @cached_property
    def poles(self) -> NDArray[np.complex128]:
        """The eigenvalues of the innovations form, largest first, shape (order,)."""
        spread = np.sqrt(np.diag(self.P))
        F = self.F / spread[:, None] * spread
        # Rounding would scatter the k zeros of a moving average to a radius of eps^(1/k).
        while len(F):
            _, sizes, directions = np.linalg.svd(F)
            kept = directions[sizes > 10 * NEGLIGIBLE]
            if len(kept) == len(F):
                break
            F = kept @ F @ kept.T
        poles: Array = np.append(np.linalg.eigvals(F), np.zeros(self.order, complex))
        return poles[np.lexsort((-poles.imag, -np.abs(poles)))][: self.order]

    @cached_property
    def _canonical(self) -> _Canonical:
        # In coordinates where the futures that the states predict are orthonormal.
        rows = self._observability_root()
        basis = np.linalg.inv(rows)
        found = extremes(rows @ self.F @ basis, self.H @ basis, rows @ self.G)
        past, future = full_root(found.least), full_root(found.dual)
        left, correlations, right = np.linalg.svd(past.T @ future)
        future = rows.T @ future @ right.T
        return _Canonical(basis @ past @ left, future, np.minimum(correlations, 1.0))

    def _observability_root(self) -> Array:
        rows, square = self.H / self.sd[:, None], self.F
        for _ in range(len(self.F).bit_length() + 5):
            rows, square = compressed(np.vstack([rows, rows @ square]).T).T, square @ square
        return rows

    @property
    def P_min(self) -> Array:
        """The least state covariance: that of the model whose states depend only on the past."""
        return self._canonical.past @ self._canonical.past.T

    @property
    def P_max(self) -> Array:
        """The greatest state covariance: the states then depend only on the future."""
        inverse = np.linalg.inv(self._canonical.future)
        return inverse.T @ inverse

    def _white(self, basis: Array, F: Array, H: Array, direction: Any) -> Markov:
        F, identity = np.asarray(np.linalg.solve(basis, F @ basis), float), np.eye(len(F))
        correlations = self._canonical.correlations.copy()
        return Markov(F, H @ basis, identity - F @ F.T, identity, direction, correlations)

    def forward(self) -> Markov:
        """Akaike's representation by the canonical variables of y[n], y[n-1], ...

        They are uncorrelated, have unit variance, and hold all that the past says of the future.
        """
        return self._white(self._canonical.past, self.F, self.H, "forward")

    def backward(self) -> Markov:
        """The same in reversed time, by the canonical variables of y[n], y[n+1], ..."""
        return self._white(self._canonical.future, self.F.T, self.G.T, "backward")

    def markov(self, P: Any = None) -> Markov:
        """The model with this F and H whose states have covariance `P`, by default `P_min`.

        `P` is admissible if P H' = G and P - F P F' is a covariance. All such lie between
        `P_min` and `P_max`, and all mixtures of those two are admissible.
        """
        P = self.P_min if P is None else np.array(P, dtype=float)
        if P.shape != self.F.shape:
            raise ValueError(f"P must have shape {self.F.shape}, got {P.shape}")
        refuse(~np.isfinite(P.ravel()), P.ravel(), "P", "be finite")
        spread = np.sqrt(np.maximum(np.diag(P), np.diag(self.P_min)))[:, None]
        Q = symmetric(P - self.F @ P @ self.F.T)
        flaws = {
            "it is not symmetric": np.abs((P - P.T) / spread / spread.T).max(),
            "P H' differs from G": np.abs((P @ self.H.T - self.G) / spread / self.sd).max(),
            "P - F P F' has a negative eigenvalue": -np.linalg.eigvalsh(Q / spread / spread.T)[0],
        }
        for flaw, size in flaws.items():
            if size > 1e-6:
                raise ValueError(f"P is not admissible: {flaw}, by a fraction {size:.2g}")
        return Markov(self.F.copy(), self.H.copy(), Q, P)

    @cached_property
    def _predictors(self) -> tuple[Array, Array]:
        """The canonical correlations with the strict past, and its variables in `forward`."""
        past, future, _ = self._canonical
        _, correlations, variables = np.linalg.svd(future.T @ self.F @ past)
        return np.minimum(correlations[: self.order], 1.0), variables[: self.order]

    @property
    def canonical_correlations(self) -> Array:
        """Those between y[n-1], y[n-2], ... and y[n], y[n+1], ..., largest first: (order,)."""
        return self._predictors[0]

    @property
    def mutual_information(self) -> float:
        """What the past says about the present and future, in nats, if y is Gaussian."""
        correlations = self.canonical_correlations
        if (correlations > _PERFECT).any():
            return math.inf
        return float(np.sum(-0.5 * np.log1p(-(correlations**2))))

    def innovations(self) -> Innovations:
        """The form with observation noise, whose `order` states are the Kalman predictor's."""
        model, variables = self.forward(), self._predictors[1]
        ahead = model.F @ variables.T
        errors = model.H @ model.Q
        covariance = symmetric(errors @ model.H.T)
        gain = variables @ errors.T @ scaled_inverse(covariance)
        shocks = self.sd[:, None] * root(covariance / self.sd[:, None] / self.sd)
        return Innovations(variables @ ahead, gain, model.H @ ahead, shocks @ shocks.T)


def _read_lags(lags: Any) -> NDArray[np.int64]:
    wanted = np.asarray(lags)
    if wanted.dtype.kind not in "iuf":
        raise TypeError(f"lags must be integers, or how many are wanted, got {lags!r}")
    flat = wanted.ravel()
    refuse(~(np.abs(flat) < 2**62) | (flat != np.rint(flat)), flat, "lags", "be integers")
    if wanted.ndim:
        return wanted.astype(np.int64)
    if wanted < 0:
        raise ValueError(f"lags must not be negative when it is a count, got {lags}")
    return np.arange(int(wanted))
