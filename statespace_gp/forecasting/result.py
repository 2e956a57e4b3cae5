"""The result of an automatic forecast."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, stdtrit

from ..core.problem import Array
from ..inference.prediction import Components, Prediction
from ..inputs import check_level

_NODES, _MASSES = np.polynomial.hermite_e.hermegauss(9)
_PROBABILITIES, _MASSES = ndtr(_NODES), _MASSES / _MASSES.sum()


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
    centre, spread, freedom
        Its forecast on that scale is Student's t, with this location and scale at each time, and
        these degrees of freedom.
    bend : float or None
        Where, outside the range of the data, one scale gives way to the other. Raw values below
        it approach zero without crossing. Logarithms above it grow linearly, not exponentially.
    """

    scale: str
    weight: float
    params: dict[str, float]
    centre: Array
    spread: Array
    freedom: float
    bend: float | None

    def quantiles(self, probabilities: Array) -> Array:
        """Its quantiles in the data's units, at probabilities of shape (k, 1) or (k, horizon)."""
        values = self.centre + stdtrit(self.freedom, probabilities) * self.spread
        if self.bend is None:
            return values
        if self.scale == "log":
            return np.exp(values.clip(-700.0, self.bend)) * (1 + np.maximum(values - self.bend, 0))
        if self.bend == 0:
            return np.maximum(values, 0.0)
        return np.where(
            values < self.bend, self.bend / np.maximum(2 - values / self.bend, 1), values
        )

    def __repr__(self) -> str:
        params = ", ".join(f"{name} {value:.3g}" for name, value in self.params.items())
        return f"<{self.scale} scale, weight {self.weight:.2f}: {params}>"


class Average(NamedTuple):
    """The average of the models' quantiles. It applies with some `chance`, or the value is 0."""

    models: tuple[Member, ...]
    chance: Array | None = None

    def quantiles(self, probabilities: Array) -> Array:
        """At probabilities of shape (k, 1), shape (k, horizon)."""
        if self.chance is None:
            return np.sum([m.weight * m.quantiles(probabilities) for m in self.models], axis=0)
        within = 1 - (1 - probabilities) / np.maximum(self.chance, 1e-300)
        sizes = Average(self.models).quantiles(np.where(within > 0, within, 0.5))
        return np.where(within > 0, sizes, 0.0)

    def interval(self, level: float) -> tuple[Array, Array]:
        tail = (1 - check_level(level)) / 2
        low, high = self.quantiles(np.array([[tail], [1 - tail]]))
        return low, high

    @np.errstate(over="ignore")
    def summary(self) -> tuple[Array, Array, Array]:
        """The median, expectation and variance."""
        if (chance := self.chance) is not None:
            _, mean, variance = Average(self.models).summary()
            variance = chance * variance + (np.sqrt(chance * (1 - chance)) * mean) ** 2
            return self.quantiles(np.array([[0.5]]))[0], chance * mean, variance
        values = self.quantiles(_PROBABILITIES[:, None])
        median = values[len(_NODES) // 2].copy()
        values -= median
        shift = _MASSES @ values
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
    chance : ndarray, shape (horizon,), or None
        For a series with many zeros, the probability of a value above zero. The `models` then
        describe the size of such a value.
    """

    expectation: Array
    periods: tuple[float, ...]
    models: tuple[Member, ...]
    chance: Array | None
    _components: Callable[[str], Components] = field(repr=False)

    @property
    def median(self) -> Array:
        """The point forecast, shape (horizon,)."""
        return self.mean

    def quantile(self, probability: Any) -> Array:
        """The quantiles at one probability, shape (horizon,), or at k, shape (k, horizon)."""
        probabilities = [check_level(p) for p in np.ravel(probability).tolist()]
        values = Average(self.models, self.chance).quantiles(np.array(probabilities)[:, None])
        return values if np.ndim(probability) else values[0]

    def components(self, scale: str = "raw") -> Components:
        """Predict the trend, the seasons and each other term, at the data's times and then `t`.

        They add up to the signal of the model on that `scale`: "raw", or "log" for positive data.
        """
        return self._components(scale)

    def describe(self) -> str:
        """Say in one line which periods and models were used."""
        periods = ", ".join(f"{period:g}" for period in self.periods)
        seasons = f"period{'s' * (len(self.periods) > 1)} {periods}" if periods else "no season"
        models = " + ".join(f"{m.weight:.0%} {m.scale} scale" for m in self.models)
        zeros = "" if self.chance is None else f"{1 - self.chance.mean():.0%} zeros, and otherwise "
        return f"{seasons}; {zeros}{models}"

    def __repr__(self) -> str:
        title, _, table = super().__repr__().partition("\n")
        return f"{title.replace('Prediction', 'Forecast', 1)} ({self.describe()})\n{table}"
