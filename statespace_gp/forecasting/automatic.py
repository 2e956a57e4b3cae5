"""Forecasts one series, with no model to choose."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from ..core.problem import Array
from ..inference.prediction import Components, Prediction
from ..inputs import Data, read_data
from ..inputs.checks import as_floats, refuse
from .member import Candidate
from .periods import find_periods
from .result import Forecast, Member, summarise
from .schedule import make_schedule, read_periods

_MOST_REGRESSORS = 100


def forecast(
    t: Any,
    y: Any = None,
    yerr: Any = None,
    *,
    horizon: Any,
    period: Any = None,
    X: Any = None,
    X_future: Any = None,
) -> Forecast:
    """Forecast a series with an average of structural Gaussian processes.

    Parameters
    ----------
    t, y, yerr
        ``(t, y)``, a Series indexed by time, or plain values. Gaps and irregular times are fine.
    horizon : int, str or timedelta
        A number of steps or, with dates, a duration such as ``"2 years"``.
    period : float, str or a sequence of them, optional
        The length of each season: with dates, in steps (12 for months) or as a duration, and
        otherwise in the units of `t`. 1 means no season. By default they are found from the
        dates, or else from the values.
    X : array_like, shape (n + horizon, k), optional
        Regressors: a row for each value of `y`, and then one for each future step.
    X_future : array_like, shape (horizon, k), optional
        The future rows, if `X` has only the first n.

    Returns
    -------
    Forecast
        Its `mean`, the point forecast, is the predictive median.

    Examples
    --------
    >>> result = forecast([10, 20, 30, 20] * 6, horizon=4, period=4)
    >>> result.mean.round(1)
    array([10., 20., 30., 20.])
    """
    data = read_data(t, y, yerr=yerr)
    if not len(data.y):
        raise ValueError("y has no observed values")
    schedule = make_schedule(data, horizon)
    regressors = _read_regressors(X, X_future, len(data.labels), len(schedule.future))
    if period is None:
        periods = find_periods(schedule, data.y)
    else:
        periods = read_periods(period, schedule, data.axis.dated)

    candidates = {"raw": (raw := Candidate(data, schedule, periods, regressors, "raw"))}
    weights, lowest = {"raw": 1.0}, float(data.y.min())
    if 0 < lowest < data.y.max():
        candidates["log"] = log = Candidate(data, schedule, periods, regressors, "log", raw.mode.x)
        share = 0.5 + 0.5 * math.tanh(0.05 * (log.evidence - raw.evidence) - (0 if periods else 1))
        weights = {"raw": 1 - share, "log": share}
    floor = lowest / 4 if lowest >= 0 else None
    models = tuple(
        Member(
            scale, weights[scale], candidates[scale].params(), *candidates[scale].forecast(), floor
        )
        for scale in sorted(weights, key=weights.__getitem__, reverse=True)
    )
    median, expectation, variance = summarise(models)
    return Forecast(
        schedule.labels,
        median,
        variance,
        data.name,
        data,
        expectation=expectation,
        periods=tuple(p * (1.0 if data.axis.dated else schedule.step) for p in periods),
        models=models,
        _decompose=partial(_decompose, data, candidates),
    )


def _decompose(data: Data, candidates: dict[str, Candidate], scale: str) -> Components:
    if scale not in candidates:
        raise ValueError(f"scale must be one of {list(candidates)} for this series, got {scale!r}")
    past, future = data.labels, candidates[scale].schedule.labels
    t = np.append(past, future) if isinstance(past, np.ndarray) else past.append(future)
    parts = candidates[scale].components().items()
    return Components({name: Prediction(t, *moments, name) for name, moments in parts})


def _read_regressors(X: Any, X_future: Any, size: int, horizon: int) -> Array:
    """One row for each given and future time, standardised over the given ones."""
    if X is None:
        if X_future is not None:
            raise ValueError("X_future needs X, the regressors at the data's times")
        return np.empty((size + horizon, 0))
    table = _read_table(X, "X")
    if X_future is not None:
        future = _read_table(X_future, "X_future")
        if future.shape != (horizon, table.shape[1]):
            raise ValueError(
                f"X_future must have shape {(horizon, table.shape[1])}, got {future.shape}"
            )
        table = np.vstack([table, future])
    if len(table) != size + horizon:
        raise ValueError(
            f"X must have a row for each of the {size} values and, unless X_future has them, "
            f"for each of the {horizon} future steps; got {len(X)} rows"
        )
    spread = table[:size].std(0)
    return (table - table[:size].mean(0)) / np.where(spread > 0, spread, np.inf)


def _read_table(values: Any, name: str) -> Array:
    table = np.asarray(values)
    if table.ndim not in (1, 2) or not table.size or table[:1].size > _MOST_REGRESSORS:
        raise ValueError(
            f"{name} must be a table of 1 to {_MOST_REGRESSORS} columns, got shape {table.shape}"
        )
    columns = [as_floats(column, name) for column in table.reshape(len(table), -1).T]
    for column in columns:
        refuse(~np.isfinite(column), column, name, "be finite")
    return np.column_stack(columns)
