"""From a covariance sequence to its realization, by the rank of its Hankel matrix."""

import warnings
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..core.problem import Array
from ..inputs.checks import as_floats
from .factors import observability, radius, scaled_inverse, symmetric
from .minimal import MOST_VIOLATION, from_lags, rescaled, truncated
from .moments import toeplitz
from .realization import Realization

MOST_STATES = 500
_MOST_COLUMNS = 4000
_FLOORS = (0.0, 5e-10, 1e-8, 1e-6)
_ROUNDING = 2.0**-52


def realize_sequence(R: Any, order: int | None = None) -> Realization:
    """Reproduce every lag with the fewest states that can be found, then keep `order` of them."""
    R, sd = _standardise(R)
    model = _shortest(R)
    if model is None:
        lags = MOST_STATES // len(sd)
        _check_positive(R[: lags + 1])
        if len(R) > lags + 1 and order is None:
            raise ValueError(
                f"R is no covariance of a model with up to {MOST_STATES} states. If it is an "
                f"estimate, give an order or at most {lags + 1} lags, or use identify on the data"
            )
        model = _extended(R[: lags + 1])
    if order is not None and order < model.order:
        model = truncated(model, order)
    return rescaled(model, sd)


def _standardise(given: Any) -> tuple[Array, Array]:
    """Check a sequence, and give its correlations, shaped (lags, d, d), and standard deviations."""
    try:
        array = np.asanyarray(given)
    except ValueError as error:
        raise ValueError("R must have shape (lags,) or (lags, d, d), got ragged rows") from error
    if not array.size or not (array.ndim == 1 or array.shape[1:] == (array.shape[-1:] * 2) != ()):
        raise ValueError(f"R must have shape (lags,) or (lags, d, d), got {array.shape}")
    d = 1 if array.ndim == 1 else array.shape[1]
    if d > MOST_STATES:
        raise ValueError(f"R must have at most {MOST_STATES} outputs, got {d}")
    R = as_floats(array.ravel(), "R").reshape(-1, d, d)
    if (bad := ~np.isfinite(R)).any():
        raise ValueError(f"R must be finite, got {R[bad][0]} at lag {np.argwhere(bad)[0, 0]}")
    if (variances := np.diag(R[0])).min() <= 0:
        raise ValueError(
            f"R[0] must hold positive variances, got {variances.min()} for output "
            f"{variances.argmin()}"
        )
    sd = np.sqrt(variances)
    R = R / sd[:, None] / sd
    if np.abs(R[0] - R[0].T).max() > 1e-7:
        raise ValueError("R is not a covariance sequence: R[0] is not symmetric")
    if (bad := np.abs(R) > 1 + MOST_VIOLATION).any():
        raise ValueError(
            f"R is not a covariance sequence: it has a correlation of {R[bad][0]:.10g} at lag "
            f"{np.argwhere(bad)[0, 0]}"
        )
    R[0] = symmetric(R[0])
    _check_positive(R[:1])
    return R, sd


def _check_positive(R: Array) -> None:
    matrix, d = toeplitz(R), R.shape[1]

    def lowest(lag: int) -> float:
        return float(np.linalg.eigvalsh(matrix[: (lag + 1) * d, : (lag + 1) * d])[0])

    if lowest(len(R) - 1) < -MOST_VIOLATION:
        lag = bisect_left(range(len(R)), True, key=lambda lag: lowest(lag) < -MOST_VIOLATION)
        raise ValueError(
            f"R is not a covariance sequence: it is not positive definite. Lags 0 to {lag} give "
            f"a combination of the values a negative variance ({lowest(lag):.3g} of R[0]). "
            "Sample covariances need the divisor n, not n - lag"
        )


def _shortest(R: Array) -> Realization | None:
    """Try small Hankel matrices first, so that a long sequence of low order is cheap."""
    d, half = R.shape[1], (len(R) - 1) // 2
    for rows in sorted({min(half, size // d + 1) for size in (64, MOST_STATES)}):
        if (model := _factorise(R, rows, min(len(R) - 1 - rows, _MOST_COLUMNS // d))) is not None:
            return model
    return None


def _extended(R: Array) -> Realization:
    """Where the spectrum falls below rounding, as a Gaussian's does, it needs a white floor."""
    for floor in _FLOORS:
        lifted = np.concatenate([R[:1] + floor * np.eye(R.shape[1]), R[1:]])
        if (model := (_shortest(lifted) if floor else None) or _most_random(lifted)) is not None:
            if floor >= 1e-9:
                warnings.warn(
                    f"R is singular to rounding error, so {floor:g} of its variance was added to "
                    "R[0] as white noise",
                    stacklevel=4,
                )
            return model
    raise ValueError("R is not a covariance sequence: no stationary model reproduces it")


def _most_random(R: Array) -> Realization | None:
    """Continue the sequence by the autoregression that it fixes, which has the most entropy."""
    lags, d = len(R) - 1, R.shape[1]
    matrix = toeplitz(R)
    past, cross = matrix[:-d, :-d], matrix[-d:, :-d]
    inverse = scaled_inverse(past)
    weights = cross @ inverse
    for _ in range(2):  # an explicit inverse leaves large residuals
        weights += (cross - weights @ past) @ inverse
    longer = np.concatenate([R, np.empty((lags + 2, d, d))])
    for lag in range(lags + 1, len(longer)):
        longer[lag] = weights @ longer[lag - lags : lag].reshape(-1, d)
    return _factorise(longer, lags + 1, lags + 1)


def _factorise(R: Array, rows: int, columns: int) -> Realization | None:
    """Ho and Kalman's method, for each plausible rank until one reproduces R and is valid."""
    d = R.shape[1]
    blocks = R[1 + np.add.outer(np.arange(rows + 1), np.arange(columns))]
    both = blocks.swapaxes(1, 2).reshape((rows + 1) * d, columns * d)
    left, sizes, right = np.linalg.svd(both[:-d], full_matrices=False)
    for rank in _ranks(sizes):
        seen, reached = left[:, :rank], right[:rank]
        A = seen.T @ both[d:] @ reached.T / sizes[:rank]
        C, B = seen[:d].reshape(d, rank), sizes[:rank, None] * reached[:, :d].reshape(rank, d)
        if radius(A) < 1 + 1e-9 and _reproduces(A, C, B, R[1:]):
            model = from_lags(A, C, B, R[0], sizes[:rank])
            if model is not None and _reproduces(model.F, model.H, model.G, R):
                return model
    return None


def _reproduces(F: Array, H: Array, G: Array, R: Array) -> bool:
    rows, onward = observability(F, H, min(len(R) ** 0.5, _MOST_COLUMNS / len(H)))
    count = len(rows) // len(H)
    for first in range(0, len(R), count):
        given = R[first : first + count].reshape(-1, len(H))
        if not np.abs(rows[: len(given)] @ G - given).max() < MOST_VIOLATION:
            return False
        G = onward @ G
    return True


def _ranks(sizes: Array) -> Iterator[int]:
    """The ranks that leave out nothing large: those at cliffs first, from the last one back."""
    top = sizes.max(initial=1.0)
    levels = np.maximum(np.concatenate([[top], sizes / top, [0.0]]), _ROUNDING)
    small = np.flatnonzero(levels[1:] < 1e-9)
    # The last few singular values of noise can fall steeply too.
    cliffs = small[(levels[small] > 100 * levels[small + 1]) & (small < max(len(sizes) - 1, 1))]
    floors = [np.count_nonzero(sizes > top * 10.0**power) for power in range(-14, -9)]
    yield from dict.fromkeys(map(int, [*cliffs[::-1], *floors]))
