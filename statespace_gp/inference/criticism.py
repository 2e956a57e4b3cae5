"""Checks of a model against its own data: residuals, left-out points, breaks and backtests."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.jit import entry
from ..core.problem import Array
from ..inputs import Labels, as_index, check_count
from ..solvers.base import LOG_TAU, Surprises
from ..solvers.rolling import roll
from .history import History, observe
from .prediction import Prediction

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_UNSEEN = 1e-9  # a share of information that is rounding error


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Residuals(Prediction):
    """Predictions of observed values `y`, noise included, each made without that value.

    Classes are numbered from 0. Unless the predictions are Gaussian, `scores` has `log_density`.
    """

    y: Array
    scores: Array | None = None

    @property
    def value(self) -> Array:
        """y, or for classes the indicator of each, less its prediction."""
        if self.columns:
            return (self.y[:, None] == np.arange(len(self.columns))) - self.mean
        return self.y - self.mean

    @property
    def standardised(self) -> Array:
        """`value` over `sd`: standard normal, if the model is right."""
        return self.value / self.sd

    @property
    def log_density(self) -> Array:
        """The log predictive density or probability of each value."""
        if self.scores is not None:
            return self.scores
        return -0.5 * (LOG_TAU + np.log(self.var) + self.standardised**2)

    @property
    def score(self) -> float:
        """The sum of `log_density`, over the values that the others say anything about."""
        scores = self.log_density
        return float(scores[scores > -math.inf].sum())


class Innovations(Residuals):
    """One-step prediction errors in time order. They are independent, if the model is right."""

    def tests(self, lags: int | None = None) -> pd.DataFrame:
        """statsmodels' tests of whiteness up to `lags`, of normality and of constant variance."""
        import pandas as pd
        from statsmodels.stats.stattools import jarque_bera
        from statsmodels.tsa.stattools import acf, breakvar_heteroskedasticity_test, q_stat

        z = self.standardised
        lags = min(40, len(z) // 5) if lags is None else check_count(lags, "lags")
        if len(z) < max(8, lags + 2):
            raise ValueError(f"the tests need {max(8, lags + 2)} innovations, got {len(z)}")
        rows = {
            "Ljung-Box": [column[-1] for column in q_stat(acf(z, nlags=lags)[1:], len(z))],
            "Jarque-Bera": jarque_bera(z)[:2],
            "variance break": tuple(breakvar_heteroskedasticity_test(z))[:2],
        }
        return pd.DataFrame.from_dict(rows, "index", columns=["statistic", "p_value"])


@entry
def _deflate(rows: Array, inflation: Array) -> None:
    """Leave in the last column each row's residual from least squares on the rows before it.

    Givens rotations standardise it. Its variance grew by `inflation`: without bound, where the
    row first determines a coefficient.
    """
    size = rows.shape[1]
    root, peaks = np.zeros((size, size)), np.zeros(size)
    for k in range(rows.shape[0]):
        row = rows[k]
        for i in range(size):
            peaks[i] = max(peaks[i], abs(row[i]))
        for i in range(size - 1):
            if root[i, i] > 0.0 or abs(row[i]) > _UNSEEN * peaks[i]:
                length = math.hypot(root[i, i], row[i])
                cos, sin = root[i, i] / length, row[i] / length
                inflation[k] /= cos * cos
                for j in range(i, size):
                    root[i, j], row[j] = (
                        cos * root[i, j] + sin * row[j],
                        cos * row[j] - sin * root[i, j],
                    )


class Criticism:
    """The methods of a `Posterior` that judge it. All treat the parameters as known."""

    _history: History

    @cached_property
    def _surprises(self) -> Surprises:
        if not self._history.count:
            raise ValueError("there are no observed values to check the model against")
        return self._history.solver.surprises(self._history.process)

    def innovations(self) -> Innovations:
        """Predict each value from those before it.

        Values that first determine a trend's start or a coefficient are left out.
        """
        data, (mean, variance) = self._history.solver.data, self._one_step()
        kept = variance < math.inf
        labels, y = data.observed_labels[kept], data.y[kept]
        return Innovations(labels, mean[kept], variance[kept], data.name, data, y=y)

    def _one_step(self) -> tuple[Array, Array]:
        """Each value's mean and variance given those before it. The variance may be infinite."""
        found = self._surprises
        rows, variance = np.array(found.whitened, order="C"), found.variance.copy()
        _deflate(rows, variance)
        errors = rows[:, -1] * np.sqrt(np.where(variance < math.inf, variance, 0.0))
        return self._history.solver.data.y - errors, variance

    def loo(self) -> Residuals:
        """Predict each observed value from all the others, in the caller's order.

        The variance is infinite where a value alone determines a coefficient.
        """
        data, found = self._history.solver.data, self._surprises
        seen, order = found.information * found.variance > _UNSEEN, np.argsort(data.position)
        variance = np.divide(1.0, found.information, np.full(len(seen), math.inf), where=seen)
        mean = data.y - found.score * np.where(seen, variance, 0.0)
        labels = data.observed_labels[order]
        return Residuals(labels, mean[order], variance[order], data.name, data, y=data.y[order])

    def outliers(self, count: int | None = 10) -> pd.DataFrame:
        """Rank the values by how far they lie from what the others predict.

        Returns
        -------
        DataFrame
            The `count` most extreme, indexed by time, with columns size, sd, z and p_value. That
            is the chance of so large a z at any of the points (Bonferroni's bound).
        """
        found = self.loo()
        seen = found.var < math.inf
        return _ranked(found.t[seen], found.value[seen], found.sd[seen], count)

    def breaks(self, count: int | None = 10) -> pd.DataFrame:
        """Rank the times by the evidence that the level jumped to a new one there.

        Each size is that of a step added to the model. The table is like that of `outliers`.
        """
        return _ranked(*self._steps(), count)

    def _steps(self) -> tuple[Labels, Array, Array]:
        data, found = self._history.solver.data, self._surprises
        data.axis.require_time("a search for breaks")
        seen = (np.diff(data.t, prepend=data.t[0]) > 0) & (
            found.step_information * found.variance > _UNSEEN
        )
        information = found.step_information[seen]
        return data.observed_labels[seen], found.step_score[seen] / information, information**-0.5

    def plot_diagnostics(self) -> Figure:
        """Draw the innovations, their quantiles and correlations, and outlier and break scores."""
        from ..plots.diagnostics import plot_diagnostics

        times, sizes, sds = self._steps()
        return plot_diagnostics(self.innovations(), self.loo(), times, sizes / sds)

    def backtest(self, horizon: int = 1, start: Any = None, step: int = 1) -> pd.DataFrame:
        """Forecast the next `horizon` observations from a rolling origin, in one pass.

        Parameters
        ----------
        start : int or date, optional
            How many observations the first forecast sees, or the date before which it sees them
            all. By default half.
        step : int
            How many more each later one sees.

        Returns
        -------
        DataFrame
            With columns origin (the last time seen), t, ahead (from 1), y, mean and sd.
        """
        import pandas as pd

        data, process = self._history.solver.data, self._history.process
        data.axis.require_time("backtest")
        n, horizon = len(data.t), check_count(horizon, "horizon")
        if data.axis.dated and not (start is None or np.asarray(start).dtype.kind in "iufb"):
            date, start = start, int(np.searchsorted(data.t, data.axis.numbers(start, "start")[0]))
            if not 0 < start < n:
                raise ValueError(f"start must lie within the observed times, got {date}")
        first = max(n // 2, 1) if start is None else check_count(start, "start")
        if first >= n:
            raise ValueError(f"start must be less than the {n} observed values, got {first}")
        origins = np.arange(first, n, check_count(step, "step"))
        seen = np.repeat(origins, np.minimum(horizon, n - origins))
        rows = seen + np.arange(len(seen)) - np.searchsorted(seen, seen)
        if horizon == 1 and (found := self._one_step())[1][first:].max() < math.inf:
            mean, variance = found[0][rows], found[1][rows]
        else:
            moments = roll(self._history.solver, process, origins.tolist(), horizon)
            mean, variance = observe(process, data.reordered(rows), *moments)
        labels = data.observed_labels
        columns = {"origin": labels[seen - 1], "t": labels[rows], "ahead": rows - seen + 1}
        return pd.DataFrame(columns | {"y": data.y[rows], "mean": mean, "sd": np.sqrt(variance)})


def _ranked(labels: Any, sizes: Array, sds: Array, count: int | None) -> pd.DataFrame:
    import pandas as pd
    from scipy.special import ndtr

    z = sizes / sds
    top = np.argsort(-np.abs(z))[: None if count is None else check_count(count, "count")]
    chance = np.minimum(2 * len(z) * ndtr(-np.abs(z[top])), 1.0)
    columns = {"size": sizes[top], "sd": sds[top], "z": z[top], "p_value": chance}
    return pd.DataFrame(columns, as_index(labels[top]))
