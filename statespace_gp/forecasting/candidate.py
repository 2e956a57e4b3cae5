"""One structural model of a series, on the raw or the log scale."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..core.problem import UNUSED, Array, make_series
from ..inputs import Data
from ..solvers.timeline import make_timeline
from .detail import find_details
from .estimation import Problem, extrapolate, find_mode, for_spread, residuals, smooth
from .schedule import Periods, Schedule
from .structure import season_name, structure

_WINDOW = 2000  # the latest points, or three cycles if more, that variances are estimated from
_MEMORY = 30_000  # the latest points, that the filter passes through to reach the forecast
_MOST_REFITS = 3
_LEAST_NOISE = 1e-4  # without this variance, those of an exact pattern would fall for ever
_WIDEST_RATIO = 3e-7  # of that to the vague one; below it, the core needs its slow form
_OUTLIER = 3.5**2  # a squared leave-one-out score
_RECENCY = 0.9  # the power to which intervals follow the size of recent errors


class Task(NamedTuple):
    """What every model of one series is given."""

    data: Data
    schedule: Schedule
    periods: Periods
    regressors: Array  # standardised; a row for each of the caller's, and then for the future

    @property
    def stated_periods(self) -> Periods:
        """The periods in the units of the `period` argument."""
        return tuple(
            p * (1.0 if self.data.axis.dated else self.schedule.step) for p in self.periods
        )


class Candidate:
    """A fitted model. Inside, values count from the first, in units of a typical change.

    The `scale` is "raw", "log", or "chance" for zeros and ones, of which none is an outlier.

    Attributes
    ----------
    count : int
        How many observations the variances were estimated from.
    evidence : float
        The log density of those observations in the data's units, up to a shared constant.
    """

    def __init__(self, task: Task, scale: str, start: Array | None = None) -> None:
        data, schedule, periods, regressors = task
        self.schedule, self.regressors, self.rows = schedule, regressors, data.position
        y = np.log(data.y) if scale == "log" else data.y
        errors = np.zeros(len(y))
        if data.variance is not None:
            errors += np.sqrt(data.variance) / (data.y if scale == "log" else 1.0)
        self.origin, self.unit = y[0], _typical_change(y, errors)
        unit = self.unit or 1.0
        self.y, self.variance = (y - y[0]) / unit, (errors / unit) ** 2
        self.details, periods = find_details(schedule.past, self.y, periods)
        for detail in self.details:
            self.y -= detail.at(schedule.past)
        self.count = count = min(len(y), max(_WINDOW, int(3 * max(periods, default=0))))
        self.vague = _vague(self.y[-count:], periods, regressors.size > 0)
        self.floor = max(_LEAST_NOISE, _WIDEST_RATIO * self.vague)
        self.variance += self.floor
        self.usual_error = (
            self.floor if data.variance is None else np.median(self.variance[-count:])
        )
        span = max(round(schedule.past[-1] - schedule.past[-count]) + 1, 4)
        self.structure = structure(span, periods, regressors.shape[1])
        problem = self._latest(count)
        self.mode = find_mode(problem, self.structure.centre if start is None else start)
        # The vague level explains the first value, which so drops out of the Jacobian.
        jacobian = (count - 1) * math.log(unit) + (y[1 - count :].sum() if scale == "log" else 0.0)
        self.evidence = self.mode.log_density - jacobian + 0.5 * math.log(self.vague)
        self.surprises = self._discount_outliers(problem, 0 if scale == "chance" else _MOST_REFITS)

    def _problem(self, steps: Array, y: Array, variance: Array, rows: Array) -> Problem:
        weights = UNUSED
        if count := self.regressors.shape[1]:
            weights = np.ones((len(y), len(self.structure.model.start)))
            weights[:, -count:] = self.regressors[rows]
        series = make_series(steps, y[:, None], variance, weights=weights)
        return Problem(self.structure, series, self.vague, self.floor)

    def _latest(self, count: int) -> Problem:
        steps = make_timeline(self.schedule.past[-count:]).steps
        y = self.y[-count:] - _first(self.y[-count:])
        return self._problem(steps, y, self.variance[-count:], self.rows[-count:])

    def _discount_outliers(self, problem: Problem, refits: int) -> Array:
        """Give a few wild points wide error bars, and refit. Return the one-step surprises.

        Many wild points are the series' nature, and the last point may be a new level.
        """
        found, allowance = residuals(problem, self.mode.x), 1 + self.count // 50
        for _ in range(refits):
            scores = found.given_others[:-1]
            worst = np.flatnonzero(scores > max(_OUTLIER, 0.5 * scores.max(initial=0.0)))
            if not 0 < len(worst) <= allowance:
                break
            allowance -= len(worst)
            self.variance[worst - self.count] += (scores[worst] - _OUTLIER) / found.precision[worst]
            self.mode = find_mode(problem := self._latest(self.count), self.mode.x)
            found = residuals(problem, self.mode.x)
        return found.given_past[1:]

    def forecast(self) -> tuple[Array, Array]:
        """The centre and spread of the next observations."""
        count = min(len(self.y), max(_MEMORY, self.count))
        times, past = self.schedule.future, self._latest(count)
        steps = make_timeline(np.append(self.schedule.past[-1], times)).steps[1:]
        blank, rows = np.full(len(times), np.nan), np.arange(-len(times), 0)
        future = self._problem(steps, blank, np.zeros(1), rows).series
        mean = extrapolate(past, future, self.mode.x)[0]
        mean = mean + _first(self.y[-count:]) + sum(detail.at(times) for detail in self.details)

        x = for_spread(self.structure, self.mode)
        variance = extrapolate(past, future, x)[1] + math.exp(2 * x[0])
        # A detail's error is in the forecast, and as much is missing from the fitted noise.
        variance += 2 * sum(detail.variance for detail in self.details)
        weights = np.exp(np.arange(1 - len(self.surprises), 1) * (12 / self.count))
        recent = (weights @ self.surprises + 2) / (weights.sum() + 2)
        spread = np.sqrt(variance * recent**_RECENCY + self.usual_error)
        return self.origin + self.unit * mean, self.unit * spread

    def components(self) -> dict[str, Array]:
        """Each component's mean and variance at every given time, and then in the future."""
        t = np.append(self.schedule.given, self.schedule.future)
        order = np.argsort(t, kind="stable")
        y, variance = np.full(len(t), np.nan), np.zeros(len(t))
        y[self.rows], variance[self.rows] = self.y - _first(self.y), self.variance
        problem = self._problem(make_timeline(t[order]).steps, y[order], variance[order], order)
        readouts = self.structure.readouts
        means, variances = smooth(problem, self.mode.x, np.array([*readouts.values()]))
        back = np.argsort(order)
        means[0] += _first(self.y)
        parts = dict(zip(readouts, np.stack([means, variances], 1)[:, :, back], strict=True))
        for detail in self.details[::-1]:
            part = parts.setdefault(season_name(detail.period), np.zeros((2, len(t))))
            part += detail.at(t), np.full(len(t), detail.variance)
        for part in parts.values():
            part *= [[self.unit], [self.unit * self.unit]]
        parts["trend"][0] += self.origin
        if sum(name.startswith("season") for name in parts) == 1:  # it needs no number
            return {name.partition(" ")[0]: part for name, part in parts.items()}
        return parts

    def params(self) -> dict[str, float]:
        """Each source's standard deviation."""
        values = (self.unit * np.exp(self.mode.x)).tolist()
        return dict(zip(self.structure.sources, values, strict=True))


def _first(y: Array) -> float:
    """Where the values start, even if one is wild: the median of the first three."""
    return sorted(y[:3].tolist())[min(len(y) // 3, 1)]


def _vague(y: Array, periods: Periods, regression: bool) -> float:
    """A prior variance that covers the level's distance from the first value, and any effect."""
    head = y[: int(max((50, *periods))) + 1]
    first, last = _first(head), _first(head[::-1])
    line = first + (last - first) / len(head) * np.arange(len(head))
    effects = min(float(y.var()), 1e3) if regression else 0.0
    return 10 * (2 + _size(head - line) ** 2 + effects)


def _typical_change(y: Array, errors: Array) -> float:
    """The size of the changes. Three equal values make a constant; fewer prove nothing."""
    return _size(y[1:] - y[:-1]) or float(errors.max() or (abs(y[0]) / 10 if len(y) < 3 else 0.0))


def _size(values: Array) -> float:
    """The root mean square, with any value that dwarfs nine tenths of them cut down."""
    sizes = np.sort(np.abs(values))
    if not sizes.any():
        return 0.0
    largest = min(float(sizes[-1]), 20 * float(sizes[(9 * len(sizes)) // 10 - 1]) or math.inf)
    return largest * math.sqrt(np.square(np.minimum(sizes, largest) / largest).sum() / len(sizes))
