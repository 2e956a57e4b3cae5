"""Scores forecasts made from a run of past origins."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.problem import Array
from ..inference.prediction import Prediction
from ..inputs import Data, check_count, check_level, read_data
from ..inputs.checks import is_pandas
from ..inputs.frames import without_row_numbers
from .automatic import forecast_at
from .many import check_model
from .panel import map_series
from .periods import choose_periods
from .regressors import read_regressors
from .schedule import make_schedule

if TYPE_CHECKING:
    import pandas as pd

    from ..inference.gp import GP

_CRPS_LEVELS = (np.arange(50) + 0.5) / 50  # their intervals' ends are 100 evenly spread quantiles


def rolling_evaluation(
    t: Any,
    y: Any = None,
    yerr: Any = None,
    *,
    horizon: int,
    origins: int = 5,
    step: int | None = None,
    period: Any = None,
    X: Any = None,
    model: GP | None = None,
    level: float = 0.95,
    n_jobs: int = 1,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Refit at each of several origins, and score the forecast of what came next.

    Parameters
    ----------
    t, y, yerr
        One series, as in `forecast`; or a long table, as in `forecast_many`.
    horizon : int
        How many observed times to score after each origin.
    origins, step : int
        How many origins, and how many observed times apart: by default `horizon`. The last
        origin's horizon ends with the data.
    period : optional
        As in `forecast`. The shortest period is also the lag of MASE's naive forecast.
    X : array_like or DataFrame, optional
        Regressors for one series, a row for each value, taken to be known in advance.
    model : GP, optional
        Evaluate this in place of the automatic models.
    level : float
        The interval whose coverage is measured.
    n_jobs, progress
        For a long table, as in `forecast_many`.

    Returns
    -------
    DataFrame
        A row for each origin: ``origin`` (the last time used), ``mase``, ``crps`` (in the data's
        units) and ``coverage``, after ``unique_id`` for a long table.
    """
    import pandas as pd

    check_model(model)
    horizon, origins = check_count(horizon, "horizon"), check_count(origins, "origins")
    stride = horizon if step is None else check_count(step, "step")
    level = check_level(level)

    def job(t: Any, y: Any, yerr: Any) -> dict[str, Any]:
        data = read_data(t, y, yerr=yerr)
        regressors = read_regressors((t, y), X, None, data, 0)[data.position]
        ends = np.append(np.flatnonzero(np.diff(data.t)) + 1, len(data.t))  # of each time's rows
        if len(ends) < (needed := horizon + (origins - 1) * stride + 2):
            raise ValueError(
                f"y must be observed at {needed} times or more for {origins} origins and a "
                f"horizon of {horizon}, got {len(ends)}"
            )
        lasts = len(ends) - 1 - horizon - stride * np.arange(origins)[::-1]
        spans = map(slice, ends[lasts], ends[lasts + horizon])
        scores = np.array([_score(data, span, regressors, model, period, level) for span in spans])
        columns = zip(("mase", "crps", "coverage"), scores.T, strict=True)
        return {"origin": data.observed_labels[ends[lasts] - 1], **dict(columns)}

    if is_pandas(t, "DataFrame") and y is None and without_row_numbers(t).shape[1] > 2:
        if yerr is not None:
            raise ValueError("yerr must be a column of the long table")
        if X is not None:
            raise ValueError("X is for one series, not for a long table")
        return map_series(job, t, n_jobs, progress)
    return pd.DataFrame(job(t, y, yerr))


def _score(
    data: Data, future: slice, regressors: Array, model: GP | None, period: Any, level: float
) -> tuple[float, float, float]:
    """The MASE, CRPS and coverage for the `future` observations, given those before them."""
    labels, past = data.observed_labels, slice(future.start)
    variance = None if data.variance is None else np.broadcast_to(data.variance, data.y.shape)
    yerr = None if variance is None else np.sqrt(variance[past])
    training = read_data(labels[past], data.y[past], yerr=yerr)
    result: Prediction
    if model is None:
        result = forecast_at(training, labels[future], period, regressors[: future.stop])
    else:
        known, coming = (regressors[past], regressors[future]) if regressors.size else (None, None)
        fit = model.fit(labels[past], data.y[past], yerr, X=known, progress=False)
        result = fit.predict(labels[future], observed=True, X=coming)
        if variance is not None:
            result = replace(result, var=result.var + variance[future])
    actual, (low, high) = data.y[future], result.interval(level)
    error = float(np.abs(result.mean - actual).mean())
    naive = _naive_error(training, labels[future], period)
    exact = error <= 1e-8 * np.abs(actual).max()
    mase = error / naive if naive else 0.0 if exact else math.inf
    return mase, _crps(result, actual), float(np.mean((low <= actual) & (actual <= high)))


def _naive_error(data: Data, future: Any, period: Any) -> float:
    """The mean absolute change over the shortest period, or else between observations."""
    schedule = make_schedule(data, future)
    t, periods = schedule.past, choose_periods(period, schedule, data)
    if periods and t[-1] >= (lag := periods[0]):
        return float(np.abs(data.y - np.interp(t - lag, t, data.y))[t >= lag].mean())
    return float(np.abs(np.diff(data.y)).mean())


def _crps(result: Prediction, actual: Array) -> float:
    """Twice the quantile loss, averaged over probabilities and times."""
    total = 0.0
    for level in _CRPS_LEVELS:
        low, high = result.interval(level)
        outside = np.maximum(low - actual, 0.0) + np.maximum(actual - high, 0.0)
        total += np.mean((1 - level) / 2 * (high - low) + outside)
    return total / len(_CRPS_LEVELS)
