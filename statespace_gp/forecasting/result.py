"""The result of an automatic forecast."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any

import numpy as np

from ..core.problem import Array
from ..inference.prediction import Components, Prediction
from ..inputs import check_level

_NODES, _MASSES = np.polynomial.hermite_e.hermegauss(9)
_MASSES /= _MASSES.sum()


@dataclass(frozen=True, eq=False, repr=False)
class Member:
    """One of the models that a forecast averages.

    Attributes
    ----------
    scale : {"raw", "log"}
        Whether it models the values or their logarithms.
    weight : float
        Its share of the average.
    params : dict of str to float
        The standard deviation of each source of variation, on that scale and for one step.
    mean, sd : ndarray, shape (horizon,)
        The centre and spread of its forecast, on that scale.
    """

    scale: str
    weight: float
    params: dict[str, float]
    mean: Array
    sd: Array
    floor: float | None = None  # below which raw values bend towards zero and never cross it

    def at(self, scores: Array) -> Array:
        """Its quantiles in the data's units, shape (scores, horizon), at standard normal scores."""
        values = self.mean + scores[:, None] * self.sd
        if self.scale == "log":
            return np.exp(np.clip(values, -700.0, 700.0))
        if self.floor is None:
            return values
        if self.floor == 0:
            return np.maximum(values, 0.0)
        shortfall = np.maximum(1 - values / self.floor, 0.0)
        return np.where(shortfall > 0, self.floor / (1 + shortfall), values)

    def __repr__(self) -> str:
        params = ", ".join(f"{name} {value:.3g}" for name, value in self.params.items())
        return f"<{self.scale} scale, weight {self.weight:.2f}: {params or 'constant'}>"


def average(members: Sequence[Member], scores: Array) -> Array:
    """Average the members' quantiles."""
    return np.sum([member.weight * member.at(scores) for member in members], axis=0)


def summarise(members: Sequence[Member]) -> tuple[Array, Array, Array]:
    """The median, expectation and variance of the average."""
    values = average(members, _NODES)
    median = values[len(_NODES) // 2].copy()
    values -= median
    shift = _MASSES @ values
    with np.errstate(over="ignore"):
        return median, median + shift, _MASSES @ (values - shift) ** 2


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Forecast(Prediction):
    """A predictive distribution, which may be skewed, at each future time.

    Attributes
    ----------
    t : ndarray or pandas.Index, shape (horizon,)
    mean, median : ndarray, shape (horizon,)
        Two names for the point forecast, which is the predictive median.
    expectation : ndarray, shape (horizon,)
        The arithmetic mean of the distribution. Use it for forecasts that will be added up.
    var, sd : ndarray, shape (horizon,)
        The variance and standard deviation. Intervals come from quantiles, not from these.
    periods : tuple of float
        The lengths of the seasons, in the units of the `period` argument.
    models : tuple of Member
        The models that were averaged, the heaviest first.
    """

    expectation: Array
    periods: tuple[float, ...]
    models: tuple[Member, ...]
    _decompose: Callable[[str], Components] = field(repr=False)

    @property
    def median(self) -> Array:
        """The point forecast, shape (horizon,)."""
        return self.mean

    def quantile(self, probability: Any) -> Array:
        """The quantiles at one probability, shape (horizon,), or at k, shape (k, horizon)."""
        scores = [NormalDist().inv_cdf(check_level(p)) for p in np.ravel(probability).tolist()]
        values = average(self.models, np.array(scores))
        return values if np.ndim(probability) else values[0]

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The interval (low, high) that holds the fraction `level`, with equal tails."""
        score = NormalDist().inv_cdf((1 - check_level(level)) / 2)
        low, high = average(self.models, np.array([score, -score]))
        return low, high

    def components(self, scale: str = "raw") -> Components:
        """The trend, seasons, short-term term and regression, at the data's times and then `t`.

        They add up to the signal of the model on that `scale`: "raw", or "log" for positive data.
        """
        return self._decompose(scale)

    def describe(self) -> str:
        """Say in one line which periods and models were used."""
        periods = ", ".join(f"{period:g}" for period in self.periods)
        seasons = f"period{'s' * (len(self.periods) > 1)} {periods}" if periods else "no season"
        models = " + ".join(f"{m.weight:.0%} {m.scale} scale" for m in self.models)
        return f"{seasons}; {models}"

    def __repr__(self) -> str:
        title, _, table = super().__repr__().partition("\n")
        return f"{title.replace('Prediction', 'Forecast', 1)} ({self.describe()})\n{table}"
