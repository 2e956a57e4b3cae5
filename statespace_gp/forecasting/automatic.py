"""Forecasts one series, with no model to choose."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from ..core.problem import Array
from ..inference.prediction import Components, Prediction
from ..inputs import Data, Labels, read_data
from ..inputs.checks import as_floats, is_pandas, refuse
from .candidate import Candidate
from .periods import choose_periods
from .result import Forecast, Member, summarise
from .schedule import future_times, make_schedule

_MOST_REGRESSORS = 100
_LEAST_WEIGHT = 0.01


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
    return forecast_at(data, future_times(data, horizon), period, X, X_future)


def forecast_at(
    data: Data, future: Labels, period: Any = None, X: Any = None, X_future: Any = None
) -> Forecast:
    """Forecast at any rising times after the data."""
    schedule = make_schedule(data, future)
    regressors = _read_regressors(X, X_future, data, len(future))
    periods = choose_periods(period, schedule, data, regressors[data.position])
    candidates = {"raw": Candidate(data, schedule, periods, regressors, "raw")}
    if _can_take_logs(data):
        start = candidates["raw"].mode.x
        candidates["log"] = Candidate(data, schedule, periods, regressors, "log", start)
    models = _combine(data.y, candidates)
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


def _can_take_logs(data: Data) -> bool:
    """Whether the values are surely positive, and vary enough for the scale to matter."""
    margin = 0.0 if data.variance is None else 3 * np.sqrt(data.variance)
    return bool((data.y > margin).all() and data.y.max() / 1.01 > data.y.min())


def _combine(y: Array, candidates: dict[str, Candidate]) -> tuple[Member, ...]:
    """Weigh the candidates, and give each its tails."""
    raw, lowest = candidates["raw"], float(y.min())
    weights, bends = {"raw": 1.0}, {"raw": lowest / 4 if lowest >= 0 else None}
    if "log" in candidates:
        # Nearly equal weights forecast better than Bayes's, until the evidence is overwhelming.
        evidence = candidates["log"].evidence - raw.evidence
        log_odds = -0.35 + 0.2 * math.log(raw.count / 40) + (evidence / 40) ** 3
        share = 0.5 + 0.5 * math.tanh(log_odds / 2)
        share = round(share) if min(share, 1 - share) < _LEAST_WEIGHT else share
        weights = {"raw": 1.0 - share, "log": float(share)}
        # The surer the log scale, the further beyond the data its growth is trusted.
        reach = 0.3 * math.exp(min(max(log_odds, 0.0), 10.0) / 2)
        bends["log"] = min(math.log(y.max()) + reach, 700.0)
    members = []
    for scale in sorted(weights, key=lambda scale: -weights[scale]):
        if weights[scale]:
            candidate, freedom = candidates[scale], 4 + raw.count / 12
            moments = *candidate.forecast(), freedom
            members.append(
                Member(scale, weights[scale], candidate.params(), *moments, bends[scale])
            )
    return tuple(members)


def _decompose(data: Data, candidates: dict[str, Candidate], scale: str) -> Components:
    if scale not in candidates:
        raise ValueError(f"scale must be one of {list(candidates)} for this series, got {scale!r}")
    past, future = data.labels, candidates[scale].schedule.labels
    t = np.append(past, future) if isinstance(past, np.ndarray) else past.append(future)
    parts = candidates[scale].components().items()
    return Components({name: Prediction(t, *moments, name) for name, moments in parts})


def _read_regressors(X: Any, X_future: Any, data: Data, horizon: int) -> Array:
    """One row for each given and future time, standardised over the observed ones."""
    size = len(data.labels)
    if X is None:
        if X_future is not None:
            raise ValueError("X_future needs X, the regressors at the data's times")
        return np.empty((size + horizon, 0))
    table = _read_table(X, "X")
    if X_future is not None:
        if is_pandas(X, "DataFrame") and is_pandas(X_future, "DataFrame"):
            if set(X.columns) != set(X_future.columns):
                raise ValueError(f"X_future must have the columns of X, {list(X.columns)}")
            X_future = X_future[X.columns]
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
    seen = table[data.position]
    return (table - seen.mean(0)) / np.where(np.ptp(seen, axis=0) > 0, seen.std(0), np.inf)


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
