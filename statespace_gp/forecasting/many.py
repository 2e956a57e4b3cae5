"""Forecasts and fits for every series of a long DataFrame."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..inputs import check_count, check_level, is_real
from .automatic import forecast
from .panel import map_series

if TYPE_CHECKING:
    import pandas as pd

    from ..inference.gp import GP
    from ..inference.prediction import Prediction

LEVELS = (0.8, 0.95)


def forecast_many(
    frame: pd.DataFrame,
    horizon: Any,
    period: Any = None,
    n_jobs: int = 1,
    *,
    levels: Sequence[float] = LEVELS,
    model: GP | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Forecast each series of a long table.

    Parameters
    ----------
    frame : DataFrame
        With columns ``unique_id``, ``ds`` (the time), ``y`` and perhaps ``yerr``, in any row order.
    horizon, period
        As in `forecast`.
    n_jobs : int
        How many processes to use, or -1 for all. It does not change the result.
    levels : sequence of float
        The intervals to give.
    model : GP, optional
        Fit this to each series, in place of the automatic models.
    progress : bool, optional
        Whether to show a progress bar. By default a slow job does, on a terminal.

    Returns
    -------
    DataFrame
        With columns ``unique_id, ds, forecast, lo-80, hi-80, lo-95, hi-95``. A series that fails
        is left out with a warning, and ``attrs["failures"]`` maps its id to the reason.
    """
    check_model(model, period)
    if is_real(horizon) or isinstance(horizon, bool):
        check_count(horizon, "horizon")  # once, and not for every series
    fractions = [check_level(level) for level in np.ravel(levels).tolist()]

    def job(*series: Any) -> dict[str, Any]:
        result: Prediction
        if model is None:
            result = forecast(*series, horizon=horizon, period=period)
        else:
            result = model.fit(*series, progress=False).forecast(horizon)
        return {"ds": result.t, **forecast_columns(result, fractions)}

    return map_series(job, frame, n_jobs, progress)


def fit_many(
    model: GP, frame: pd.DataFrame, n_jobs: int = 1, *, progress: bool | None = None, **options: Any
) -> pd.DataFrame:
    """Fit one model to each series of a long table.

    `frame`, `n_jobs`, `progress` and failures are as in `forecast_many`. Other `options`, such as
    ``starts=``, go to `GP.fit`.

    Returns
    -------
    DataFrame
        A row for each series: ``unique_id``, each parameter, ``log_likelihood`` and ``converged``.
    """
    check_model(model, optional=False)

    def job(*series: Any) -> dict[str, Any]:
        fit = model.fit(*series, progress=False, **options)
        row = {**fit.params, "log_likelihood": fit.log_likelihood, "converged": fit.converged}
        return {name: [value] for name, value in row.items()}

    return map_series(job, frame, n_jobs, progress)


def check_model(model: Any, period: Any = None, optional: bool = True) -> None:
    if model is None and optional:
        return
    from ..inference.gp import GP

    if not isinstance(model, GP):
        raise TypeError(f"model must be a GP, got {type(model).__name__}")
    if period is not None:
        raise ValueError("period is for the automatic models: put the seasons in model's kernel")


def forecast_columns(result: Prediction, levels: Sequence[float]) -> dict[str, Any]:
    """The columns ``forecast``, ``lo-80``, ``hi-80`` and so on."""
    columns = {"forecast": result.mean}
    for level in levels:
        columns[f"lo-{100 * level:g}"], columns[f"hi-{100 * level:g}"] = result.interval(level)
    return columns
