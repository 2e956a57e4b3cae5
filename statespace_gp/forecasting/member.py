"""One structural model of a series, on the raw or the log scale."""

from __future__ import annotations

import math

import numpy as np

from ..core.problem import UNUSED, Array, make_series
from ..inputs import Data
from ..solvers.timeline import make_timeline
from .estimation import Problem, find_mode, smooth
from .schedule import Schedule
from .structure import structure

_RECENT = 2000  # observations from which variances are estimated


class Candidate:
    """A fitted model. Inside, values count from the first, in units of a typical change."""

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
        y, variance = data.y, np.zeros(1) if data.variance is None else data.variance
        if scale == "log":
            y, variance = np.log(y), variance if data.variance is None else variance / y / y
        self.origin, self.unit = y[0], _typical_change(y, variance)
        self.y, self.variance = (y - y[0]) / self.unit, variance / self.unit / self.unit
        self.vague = 100.0 * (1.0 + float(self.y @ self.y) / len(y))

        t = schedule.past
        recent = slice(-_RECENT, None)
        count = len(t[recent])
        self.structure = structure(
            max(round(t[-1] - t[recent][0]) + 1, 4), periods, regressors.shape[1]
        )
        steps = make_timeline(t[recent]).steps
        problem = self._problem(steps, self.y[recent], self.variance[recent], self.rows[recent])
        self.mode = find_mode(problem, self.structure.centre if start is None else start, count)
        jacobian = -(count - 1) * math.log(self.unit) - (
            y[recent][1:].sum() if scale == "log" else 0.0
        )
        self.evidence = self.mode.log_density + jacobian + 0.5 * math.log(self.vague)

    def _problem(self, steps: Array, y: Array, variance: Array, rows: Array) -> Problem:
        weights = UNUSED
        if count := self.regressors.shape[1]:
            weights = np.ones((len(steps), len(self.structure.model.start)))
            weights[:, -count:] = self.regressors[rows]
        series = make_series(steps, y[:, None], variance, weights=weights)
        return Problem(self.structure, series, self.vague)

    def _extended(self, t: Array, rows: Array) -> Problem:
        """The problem with unobserved points at times `t` after the data."""
        blank = np.full(len(t), np.nan)
        variance = self.variance if len(self.variance) == 1 else np.append(self.variance, blank)
        steps = make_timeline(np.append(self.schedule.past, t)).steps
        return self._problem(steps, np.append(self.y, blank), variance, np.append(self.rows, rows))

    def forecast(self) -> tuple[Array, Array]:
        """The mean and standard deviation of the next observations."""
        horizon = len(self.schedule.future)
        problem = self._extended(self.schedule.future, np.arange(-horizon, 0))
        signal = self.structure.model.values[-1:, :-2].copy()
        (mean,), (variance,) = smooth(problem, self.mode.x, signal)
        noise = math.exp(2 * self.mode.x[0]) + self.variance.mean()
        return self.origin + self.unit * mean[-horizon:], 1.15 * self.unit * np.sqrt(
            variance[-horizon:] + noise
        )

    def components(self) -> dict[str, tuple[Array, Array]]:
        """Each component's mean and variance at every given time, and then in the future."""
        t = np.append(self.schedule.given, self.schedule.future)
        order = np.argsort(t, kind="stable")
        y, variance = np.full(len(t), np.nan), np.zeros(len(t))
        y[self.rows], variance[self.rows] = self.y, self.variance
        problem = self._problem(make_timeline(t[order]).steps, y[order], variance[order], order)
        readouts = self.structure.readouts
        means, variances = smooth(problem, self.mode.x, np.array([*readouts.values()]))
        back = np.argsort(order)
        means, variances = self.unit * means[:, back], self.unit**2 * variances[:, back]
        means[0] += self.origin
        return dict(zip(readouts, zip(means, variances, strict=True), strict=True))

    def params(self) -> dict[str, float]:
        values = (self.unit * np.exp(self.mode.x)).tolist()
        return dict(zip(self.structure.sources, values, strict=True))


def _typical_change(y: Array, variance: Array) -> float:
    """The root mean square change; or, if nothing changes, whatever else gives a scale."""
    changes = y[1:] - y[:-1]
    if largest := np.abs(changes).max(initial=0.0):
        changes /= largest
        return float(largest * math.sqrt(changes @ changes / len(changes)))
    return math.sqrt(variance.mean()) or float(abs(y[0])) * (0.25 if len(y) < 3 else 1e-9) or 1e-150
