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
from .candidate import Candidate
from .periods import choose_periods
from .regressors import read_regressors, standardise
from .result import Average, Forecast, Member, summarise
from .schedule import Periods, Schedule, future_times, make_schedule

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
    data = read_data(t, y, yerr=yerr)
    if not len(data.y):
        raise ValueError("y has no observed values")
    future = future_times(data, horizon)
    check_dates(future, X_future=X_future)
    return forecast_at(
        data, future, period, read_regressors((t, y), X, X_future, data, len(future))
    )


def forecast_at(data: Data, future: Labels, period: Any, regressors: Array) -> Forecast:
    """Forecast at any rising times after the data, given regressors for both."""
    schedule = make_schedule(data, future)
    regressors = standardise(regressors, data.position)
    periods = choose_periods(period, schedule, data, regressors[data.position])
    chance, candidates = None, {}
    if _is_intermittent(data):
        chance, models = _hurdle(data, schedule, periods, regressors)
    else:
        candidates = _fit(data, schedule, periods, regressors)
        models = _combine(data.y, candidates)
    median, expectation, variance = summarise(models, chance)
    return Forecast(
        schedule.labels,
        median,
        variance,
        data.name,
        data,
        Average(models, chance),
        expectation=expectation,
        periods=tuple(p * (1.0 if data.axis.dated else schedule.step) for p in periods),
        models=models,
        chance=chance,
        _decompose=partial(_decompose, candidates, data, schedule, periods, regressors),
    )


def _fit(
    data: Data, schedule: Schedule, periods: Periods, regressors: Array
) -> dict[str, Candidate]:
    candidates = {"raw": Candidate(data, schedule, periods, regressors, "raw")}
    if _can_take_logs(data):
        start = candidates["raw"].mode.x
        candidates["log"] = Candidate(data, schedule, periods, regressors, "log", start)
    return candidates


def _is_intermittent(data: Data) -> bool:
    zeros = len(data.y) - np.count_nonzero(data.y)
    return bool(max(2, _INTERMITTENT * len(data.y)) <= zeros < len(data.y) and data.y.min() == 0)


def _hurdle(
    data: Data, schedule: Schedule, periods: Periods, regressors: Array
) -> tuple[Array, tuple[Member, ...]]:
    """Forecast the chance of a value above zero, and apart from that, the size of such values."""
    positive = data.y > 0
    events = replace(data, y=positive.astype(float), variance=None)
    chance = Candidate(events, schedule, periods, regressors, "chance").forecast()[0]
    chance = chance.clip(doubt := 0.5 / (len(data.y) + 1), 1 - doubt)
    sizes = data.reordered(positive)
    if (count := len(sizes.y)) < _FEWEST_SIZES:  # as in Croston's method, time counts in events
        schedule = schedule._replace(past=np.arange(float(count)), future=count + chance.cumsum())
        periods, regressors = (), regressors[:, :0]
    else:
        schedule = schedule._replace(past=schedule.past[positive])
    # On the log scale, a few uneven sizes would inflate the expected total.
    return chance, _combine(
        sizes.y, {"raw": Candidate(sizes, schedule, periods, regressors, "raw")}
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
            candidate, freedom = candidates[scale], 3.5 + raw.count / 12
            moments = *candidate.forecast(), freedom
            members.append(
                Member(scale, weights[scale], candidate.params(), *moments, bends[scale])
            )
    return tuple(members)


def _decompose(
    candidates: dict[str, Candidate],
    data: Data,
    schedule: Schedule,
    periods: Periods,
    regressors: Array,
    scale: str,
) -> Components:
    candidates = candidates or _fit(data, schedule, periods, regressors)
    if scale not in candidates:
        raise ValueError(f"scale must be one of {list(candidates)} for this series, got {scale!r}")
    past, future = data.labels, schedule.labels
    t = np.append(past, future) if isinstance(past, np.ndarray) else past.append(future)
    parts = candidates[scale].components()
    if len(periods) == 1:
        parts = {name.partition(" ")[0]: moments for name, moments in parts.items()}
    return Components({name: Prediction(t, *moments, name) for name, moments in parts.items()})
