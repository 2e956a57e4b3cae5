"""What identification methods share: the preliminary autoregression, and regression on a state."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.problem import Array
from .factors import NEGLIGIBLE, root, whitener


class Candidate(NamedTuple):
    """One step of Akaike's method: the prediction of an output, `lead` steps ahead."""

    output: int
    lead: int
    correlation: float  # the smallest canonical one, with this added to the state
    criterion: float  # it is significant if this is positive
    accepted: bool


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """The evidence from which `identify` chose a state.

    Attributes
    ----------
    method : str
    aic : ndarray
        Akaike's criterion for autoregressions of order 0, 1, 2, ...
    lags : int
        The number of past values from which the state is formed.
    correlations : ndarray
        The sample canonical correlations between past and future. With Akaike's method, the
        smallest one at each step.
    kept : ndarray of bool
        Whether each of those gave a state.
    candidates : tuple of (output, lead, correlation, criterion, accepted)
        The steps of Akaike's method.
    state : tuple of (output, lead)
        The predictions that make up the state in Akaike's method.
    """

    method: str
    aic: Array
    lags: int
    correlations: Array
    kept: np.ndarray
    candidates: tuple[Candidate, ...] = ()
    state: tuple[tuple[int, int], ...] = ()

    @property
    def ar_order(self) -> int:
        """The order of autoregression that has the least `aic`."""
        return int(self.aic.argmin())

    def __repr__(self) -> str:
        return (
            f"<Selection by {self.method}: AR order {self.ar_order}, {self.lags} lags, "
            f"{self.kept.sum()} of {len(self.kept)} correlations kept>"
        )


def log_determinant(covariance: Array) -> float:
    """Of standardised errors. Those within rounding of zero all count alike."""
    return float(np.log(np.maximum(np.linalg.eigvalsh(covariance), 100 * NEGLIGIBLE)).sum())


def prediction_errors(window: Array, d: int) -> Array:
    """The log determinant of the error covariance of autoregressions of order 0, 1, 2, ...

    `window` is the covariance of successive rows, of which the last is to be predicted.
    """
    rows = np.arange(len(window)).reshape(-1, d)
    recent_first = np.concatenate([rows[-2::-1], rows[-1:]]).ravel()
    ordered = window[np.ix_(recent_first, recent_first)]
    ridge = NEGLIGIBLE * (len(rows) + np.abs(window).max()) * np.eye(len(window))
    last = np.linalg.cholesky(ordered + ridge)[-d:].reshape(d, -1, d)
    errors = np.cumsum(np.einsum("ikl,jkl->kij", last, last)[::-1], axis=0)[::-1]
    return np.array([log_determinant(error) for error in errors])


def canonical_analysis(past: Array, future: Array, cross: Array) -> tuple[Array, Array, Array]:
    """Correlations, and as rows the weights of the future's and past's canonical variables."""
    white_past, white_future = whitener(past), whitener(future)
    left, correlations, right = np.linalg.svd(
        white_future @ cross @ white_past.T, full_matrices=False
    )
    return np.minimum(correlations, 1.0), left.T @ white_future, right @ white_past


def regress(weights: Array, window: Array, d: int) -> tuple[Array, Array, Array]:
    """Regress z[n+1] and y[n] on z[n] = weights (..., y[n-2], y[n-1]), giving A, C and shocks.

    `window` is the covariance of (..., y[n-1], y[n]). If that is stationary, A is stable.
    """
    blank = np.zeros((len(weights), d))
    now, output = np.hstack([weights, blank]), np.eye(len(window))[-d:]
    targets = np.vstack([np.hstack([blank, weights]), output])
    white = whitener(now @ window @ now.T)
    slopes = targets @ window @ now.T @ white.T @ white
    # The root of the residuals' covariance itself would turn its zeros into the root of rounding.
    basis, mixing = np.linalg.qr((targets - slopes @ now).T)
    spread = basis.T @ window @ basis + NEGLIGIBLE * np.eye(basis.shape[1])  # never singular
    return slopes[:-d], slopes[-d:], mixing.T @ root(spread)
