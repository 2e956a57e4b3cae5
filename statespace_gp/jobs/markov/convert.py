"""Markov models from the fitted models of statsmodels."""

from contextlib import suppress
from typing import Any

import numpy as np

from ...core.problem import Array
from ...realization.factors import full_root, radius
from ...realization.minimal import from_shocks
from .model import MarkovModel
from .record import Record, read_record

# A, C, the shocks to (z[n+1], y[n]), and the constants added to z[n+1] and y[n]
System = tuple[Array, Array, Array, Array, Array]


def from_statsmodels(results: Any) -> MarkovModel:
    """Convert a fitted stationary ARIMA, SARIMAX, VARMAX or VAR model, with its mean and data.

    Raises
    ------
    ValueError
        If the model has differencing, a root on or outside the unit circle, a time trend or
        regressors.
    """
    if hasattr(results, "filter_results"):
        A, C, shocks, push, offset = _state_space(results.filter_results)
    elif hasattr(results, "coefs") and hasattr(results, "sigma_u"):
        A, C, shocks, push, offset = _autoregression(results)
    else:
        raise TypeError(
            "results must be what fit() returns for a statsmodels ARIMA, SARIMAX, VARMAX or VAR "
            f"model, got {type(results).__name__}"
        )
    if (largest := radius(A)) > 1 - 1e-9:
        raise ValueError(
            f"results must be of a stationary model, but it has a pole of modulus {largest:.6g}. "
            "Fit the differenced series instead"
        )
    mean = offset + C @ np.linalg.solve(np.eye(len(A)) - A, push)
    return MarkovModel.of(from_shocks(A, C, shocks), mean, _record(results.model))


def _root(covariance: Any) -> Array:
    covariance = np.asarray(covariance)
    return full_root(covariance) * (np.diag(covariance) > 0)[:, None]


def _refuse_trend() -> ValueError:
    return ValueError("results must be of a stationary model, with no time trend or regressors")


def _state_space(system: Any) -> System:
    def constant(name: str) -> Array:
        history = getattr(system, name)
        if (np.abs(history - history[..., :1]) > 0).any():  # NaN marks a time past the data
            raise _refuse_trend()
        return history[..., 0]

    A, C = constant("transition"), constant("design")
    driving, noise = (
        constant("selection") @ _root(constant("state_cov")),
        _root(constant("obs_cov")),
    )
    shocks = np.block(
        [[driving, np.zeros((len(A), len(C)))], [np.zeros((len(C), driving.shape[1])), noise]]
    )
    return A, C, shocks, constant("state_intercept"), constant("obs_intercept")


def _autoregression(results: Any) -> System:
    """The state is y[n-1], ..., y[n-p]."""
    if results.trend not in ("c", "n") or results.k_exog_user:
        raise _refuse_trend()
    p, d, _ = results.coefs.shape
    C = results.coefs.swapaxes(0, 1).reshape(d, p * d)
    newest, intercept = np.eye(p * d, d), np.asarray(results.intercept)
    shocks = np.vstack([newest, np.eye(d)]) @ _root(results.sigma_u)
    return newest @ C + np.eye(p * d, k=-d), C, shocks, newest @ intercept, intercept


def _record(model: Any) -> Record:
    """Keep the data's labels if they are times. statsmodels takes rows as steps in any case."""
    table, values = model.data.orig_endog, np.array(model.endog, dtype=float)
    if hasattr(table, "index") and len(table) == len(values):
        with suppress(ValueError, TypeError):
            if isinstance((record := read_record(table.copy())).rows, slice):
                return record
        return read_record(table.reset_index(drop=True).copy())
    return read_record(values)
