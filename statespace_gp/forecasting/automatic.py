"""Forecasts one series, with no model to choose."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..core.problem import Array
from ..inference.prediction import Components, Prediction
from ..inputs import Data, Labels, read_data
from ..inputs.design import check_dates
from .candidate import Candidate, Task
from .periods import choose_periods
from .regressors import read_regressors, standardise
from .result import Average, Forecast, Member
from .schedule import Periods, future_times, make_schedule

_INTERMITTENT = 0.1  # the least share of zeros that get a model of their own
_FEWEST_SIZES = 20  # that can show a season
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
    X : array_like or DataFrame, shape (n + horizon, k), optional
        Regressors: a row for each value of `y`, and then one for each future step. A column of
        labels gets an effect for each label.
    X_future : array_like or DataFrame, shape (horizon, k), optional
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
    data = _read(t, y, yerr)
    future = future_times(data, horizon)
    check_dates(future, X_future=X_future)
    regressors = read_regressors((t, y), X, X_future, data, len(future))
    return forecast_at(data, future, period, regressors)


def forecast_at(data: Data, future: Labels, period: Any, regressors: Array) -> Forecast:
    """Forecast at any rising times after the data, given regressors for both."""
    task = _make_task(data, future, period, regressors)
    candidates = {} if _is_intermittent(data) else _fit(task)
    average = Average(_combine(data.y, candidates)) if candidates else _hurdle(task)
    median, expectation, variance = average.summary()
    return Forecast(
        future,
        median,
        variance,
        data.name,
        data,
        average,
        expectation=expectation,
        periods=task.stated_periods,
        models=average.models,
        chance=average.chance,
        _components=partial(_components, task, candidates),
    )


def decompose(t: Any, y: Any, yerr: Any, period: Any) -> tuple[Components, Periods]:
    """What ``forecast(...).components()`` has at the data's times, and the periods."""
    data = _read(t, y, yerr)
    task = _make_task(data, future_times(data, 1), period, np.empty((len(data.labels) + 1, 0)))
    parts = {
        name: Prediction(data.labels, mean[:-1], var[:-1], name, data if name == "trend" else None)
        for name, (mean, var) in Candidate(task, "raw").components().items()
    }
    return Components(parts), task.stated_periods


def _read(t: Any, y: Any, yerr: Any) -> Data:
    data = read_data(t, y, yerr=yerr)
    if not len(data.y):
        raise ValueError("y has no observed values")
    return data


def _make_task(data: Data, future: Labels, period: Any, regressors: Array) -> Task:
    schedule, regressors = make_schedule(data, future), standardise(regressors, data.position)
    periods = choose_periods(period, schedule, data, regressors[data.position])
    return Task(data, schedule, periods, regressors)


def _fit(task: Task) -> dict[str, Candidate]:
    raw = Candidate(task, "raw")
    if not _can_take_logs(task.data):
        return {"raw": raw}
    return {"raw": raw, "log": Candidate(task, "log", start=raw.mode.x)}


def _is_intermittent(data: Data) -> bool:
    zeros = len(data.y) - np.count_nonzero(data.y)
    return bool(max(2, _INTERMITTENT * len(data.y)) <= zeros < len(data.y) and data.y.min() == 0)


def _hurdle(task: Task) -> Average:
    """Forecast the chance of a value above zero, and apart from that, the size of such values."""
    data, schedule, periods, regressors = task
    positive = data.y > 0
    events = task._replace(data=replace(data, y=positive.astype(float), variance=None))
    chance = Candidate(events, "chance").forecast()[0]
    chance = chance.clip(doubt := 0.5 / (len(data.y) + 1), 1 - doubt)
    sizes = data.reordered(positive)
    if (count := len(sizes.y)) < _FEWEST_SIZES:  # as in Croston's method, time counts in events
        schedule = schedule._replace(past=np.arange(float(count)), future=count + chance.cumsum())
        periods, regressors = (), regressors[:, :0]
    else:
        schedule = schedule._replace(past=schedule.past[positive])
    # On the log scale, a few uneven sizes would inflate the expected total.
    raw = Candidate(Task(sizes, schedule, periods, regressors), "raw")
    return Average(_combine(sizes.y, {"raw": raw}), chance)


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
    freedom = 3.5 + raw.count / 12
    members = [
        Member(scale, weights[scale], model.params(), *model.forecast(), freedom, bends[scale])
        for scale, model in candidates.items()
        if weights[scale]
    ]
    return tuple(sorted(members, key=lambda member: -member.weight))


def _components(task: Task, candidates: dict[str, Candidate], scale: str) -> Components:
    candidates = candidates or _fit(task)
    if scale not in candidates:
        raise ValueError(f"scale must be one of {list(candidates)} for this series, got {scale!r}")
    past, future = task.data.labels, task.schedule.labels
    t = np.append(past, future) if isinstance(past, np.ndarray) else past.append(future)
    parts = candidates[scale].components()
    return Components({name: Prediction(t, mean, var, name) for name, (mean, var) in parts.items()})
