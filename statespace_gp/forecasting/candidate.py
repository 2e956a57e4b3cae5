"""One structural model of a series, on the raw or the log scale."""

from __future__ import annotations

import math

import numpy as np

from ..core.problem import UNUSED, Array, make_series
from ..inputs import Data
from ..solvers.timeline import make_timeline
from .estimation import Problem, find_mode, residuals, smooth
from .schedule import Schedule
from .structure import structure

_WINDOW = 2000, 7500  # the fewest and most recent points that variances are estimated from
_OUTLIER = 3.5**2  # a squared leave-one-out score
_RECENCY = 0.7  # the power to which intervals follow the size of recent errors


class Candidate:
    """A fitted model. Inside, values count from the first, in units of a typical change.

    Attributes
    ----------
    count : int
        How many observations the variances were estimated from.
    evidence : float
        The log density of those observations in the data's units, up to a shared constant.
    """

    def __init__(
        self,
        data: Data,
        schedule: Schedule,
        periods: tuple[float, ...],
        regressors: Array,
        scale: str,
        start: Array | None = None,
    ) -> None:
        self.schedule, self.regressors, self.rows = schedule, regressors, data.position
        y = np.log(data.y) if scale == "log" else data.y
        errors = np.zeros(len(y))
        if data.variance is not None:
            errors += np.sqrt(data.variance) / (data.y if scale == "log" else 1.0)
        self.origin, self.unit = y[0], _typical_change(y, errors)
        unit = self.unit or 1.0
        self.y, self.variance = (y - y[0]) / unit, (errors / unit) ** 2
        self.vague = 100.0 * (1.0 + float(self.y @ self.y) / len(y))

        window = min(max(_WINDOW[0], int(3 * max(periods, default=0))), _WINDOW[1])
        self.count = count = min(len(y), window)
        self.usual_error = 0.0 if data.variance is None else np.median(self.variance[-count:])
        span = max(round(schedule.past[-1] - schedule.past[-count]) + 1, 4)
        self.structure = structure(span, periods, regressors.shape[1])
        problem = self._recent()
        self.mode = find_mode(problem, self.structure.centre if start is None else start)
        # The vague level explains the first value, which so drops out of the Jacobian.
        jacobian = (count - 1) * math.log(unit) + (y[1 - count :].sum() if scale == "log" else 0.0)
        self.evidence = self.mode.log_density - jacobian + 0.5 * math.log(self.vague)
        self.surprises = self._discount_outliers(problem)

    def _problem(self, t: Array, y: Array, variance: Array, rows: Array) -> Problem:
        weights = UNUSED
        if count := self.regressors.shape[1]:
            weights = np.ones((len(t), len(self.structure.model.start)))
            weights[:, -count:] = self.regressors[rows]
        series = make_series(make_timeline(t).steps, y[:, None], variance, weights=weights)
        return Problem(self.structure, series, self.vague)

    def _recent(self) -> Problem:
        columns = self.schedule.past, self.y, self.variance, self.rows
        return self._problem(*(column[-self.count :] for column in columns))

    def _discount_outliers(self, problem: Problem) -> Array:
        """Give a few wild points wide error bars, and refit. Return the one-step surprises.

        Many wild points are the series' nature, and the last point may be a new level.
        """
        found, allowance = residuals(problem, self.mode.x), 1 + self.count // 50
        while len(wild := np.flatnonzero(found.given_others[:-1] > _OUTLIER)) > 0:
            worst = wild[found.given_others[wild] > 0.5 * found.given_others[wild].max()]
            if (allowance := allowance - len(worst)) < 0:
                break
            excess = found.given_others[worst] - _OUTLIER
            self.variance[worst - self.count] += excess / found.precision[worst]
            self.mode = find_mode(problem := self._recent(), self.mode.x)
            found = residuals(problem, self.mode.x)
        return found.given_past[1:]

    def forecast(self) -> tuple[Array, Array]:
        """The centre and spread of the next observations."""
        future = self.schedule.future
        horizon, blank = len(future), np.full(len(future), np.nan)
        problem = self._problem(
            np.concatenate([self.schedule.past, future]),
            np.concatenate([self.y, blank]),
            np.concatenate([self.variance, blank]),
            np.concatenate([self.rows, np.arange(-horizon, 0)]),
        )
        signal = np.sum([*self.structure.readouts.values()], axis=0, keepdims=True)
        mean = smooth(problem, self.mode.x, signal)[0][0, -horizon:]

        # The spread uses the posterior mean of each standard deviation, not its mode, so a
        # source that the data cannot rule out still widens it.
        x = self.mode.x + 0.5 * np.linalg.inv(self.mode.curvature).diagonal()
        variance = smooth(problem, x, signal)[1][0, -horizon:] + math.exp(2 * x[0])
        weights = np.exp(np.arange(1 - len(self.surprises), 1) * (8 / self.count))
        recent = (weights @ self.surprises + 2) / (weights.sum() + 2)
        spread = np.sqrt(variance * recent**_RECENCY + self.usual_error)
        return self.origin + self.unit * mean, self.unit * spread

    def components(self) -> dict[str, tuple[Array, Array]]:
        """Each component's mean and variance at every given time, and then in the future."""
        t = np.append(self.schedule.given, self.schedule.future)
        order = np.argsort(t, kind="stable")
        y, variance = np.full(len(t), np.nan), np.zeros(len(t))
        y[self.rows], variance[self.rows] = self.y, self.variance
        problem = self._problem(t[order], y[order], variance[order], order)
        readouts = self.structure.readouts
        means, variances = smooth(problem, self.mode.x, np.array([*readouts.values()]))
        back = np.argsort(order)
        means, variances = self.unit * means[:, back], self.unit * self.unit * variances[:, back]
        means[0] += self.origin
        return dict(zip(readouts, zip(means, variances, strict=True), strict=True))

    def params(self) -> dict[str, float]:
        """Each source's standard deviation."""
        values = (self.unit * np.exp(self.mode.x)).tolist()
        return dict(zip(self.structure.sources, values, strict=True))


def _typical_change(y: Array, errors: Array) -> float:
    """The root mean square change. Three equal values make a constant; fewer prove nothing."""
    changes = y[1:] - y[:-1]
    if largest := np.abs(changes).max(initial=0.0):
        changes /= largest
        return float(largest * math.sqrt(changes @ changes / len(changes)))
    return float(errors.max() or (abs(y[0]) / 10 if len(y) < 3 else 0.0))
