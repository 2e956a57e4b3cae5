"""The state-space forms of a stationary sequence y."""

from dataclasses import dataclass
from typing import Literal

from ..core.problem import Array


@dataclass(frozen=True, eq=False, repr=False)
class Markov:
    """x[n+1] = F x[n] + w[n] and y[n] = H x[n], with cov(w) = Q and cov(x) = P.

    In a backward model it is x[n-1] that F gives.

    Attributes
    ----------
    F, Q, P : ndarray, shape (m, m)
    H : ndarray, shape (d, m)
    direction : {"forward", "backward"}
    canonical_correlations : ndarray, shape (m,), or None
        If the states are canonical variables, the correlation of each with its partner in the
        other direction. Past and future both hold y[n], so the first d are one.
    """

    F: Array
    H: Array
    Q: Array
    P: Array
    direction: Literal["forward", "backward"] = "forward"
    canonical_correlations: Array | None = None

    @property
    def G(self) -> Array:
        """P H', shape (m, d). H F^l G is R_l, or its transpose in a backward model."""
        return self.P @ self.H.T

    def __repr__(self) -> str:
        return f"<Markov model, {self.direction}: F {self.F.shape}, H {self.H.shape}>"


@dataclass(frozen=True, eq=False, repr=False)
class Innovations:
    """z[n+1] = A z[n] + K e[n] and y[n] = C z[n] + e[n], where e is the error of prediction.

    The states are the canonical variables of the values before y[n], so that cov(z) = I.

    Attributes
    ----------
    A, K, C : ndarray, shapes (order, order), (order, d) and (d, order)
    covariance : ndarray, shape (d, d)
        That of e.
    """

    A: Array
    K: Array
    C: Array
    covariance: Array

    def __repr__(self) -> str:
        return f"<Innovations form: A {self.A.shape}, C {self.C.shape}>"
