"""Predictions on the data's own scale, for likelihoods that are not Gaussian."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from ..core.problem import Array
from ..inputs import Data, as_index
from ..likelihoods.base import Likelihood, Normal
from .prediction import Components, Prediction

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Outcomes(Prediction):
    """The distribution of a new observation at each time.

    For `Bernoulli`, `mean` is the probability of a 1, and `interval` is for that probability.
    Otherwise `interval` holds the quantiles of the observation itself.

    Attributes
    ----------
    y, log_density : ndarray, shape (m,), or None
        From `loo`: the values that were left out, and their log probability or density.
    """

    likelihood: Likelihood
    scale: Array
    belief: Normal
    y: Any = None
    log_density: Any = None

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        return self.likelihood.interval(self.scale, self.belief, level)

    def mean_interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The interval for the expected value: a probability, or exposure times rate."""
        return self.likelihood.mean_interval(self.scale, self.belief, level)

    @property
    def score(self) -> float:
        """The sum of `log_density`."""
        if self.log_density is None:
            raise ValueError("only the result of loo has a score: for new data use log_predictive")
        return float(self.log_density.sum())


class Rates(Outcomes):
    """For a plot whose band is that of the expected value."""

    interval = Outcomes.mean_interval


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Bounded(Prediction):
    """One class's share of a prediction, whose interval is already known."""

    ends: tuple[Array, Array]

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        return self.ends


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ByClass(Prediction):
    """A prediction whose arrays have shape (m, classes). Its plot has a panel for each class."""

    classes: tuple[Any, ...]

    def _split(self, level: float) -> Components:
        (low, high), parts = self.interval(level), {}
        for k, label in enumerate(self.classes):
            shown = self.history and replace(self.history, y=(self.history.y == k).astype(float))
            moments = self.mean[:, k], self.var[:, k]
            parts[label] = _Bounded(self.t, *moments, label, shown, ends=(low[:, k], high[:, k]))
        return Components(parts)

    def to_frame(self, level: float | None = None) -> pd.DataFrame:
        """A column of means for each class; or, given a `level`, its mean, sd, low and high."""
        import pandas as pd

        if level is None:
            return pd.DataFrame(self.mean, as_index(self.t), list(self.classes))
        return self._split(level).to_frame(level)

    def plot(self, ax: Any = None, level: float = 0.95) -> Any:
        """Draw on a sequence of axes, or on a new figure, and return the figure."""
        return self._split(level).plot(ax, level)

    def __repr__(self) -> str:
        return f"Prediction for {len(self.classes)} classes\n{self.to_frame()!r}"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Probabilities(ByClass, Outcomes):
    """`mean` holds the probability of each of `classes`, and `interval` its uncertainty."""

    @property
    def most_likely(self) -> Any:
        """The label of the most probable class at each time, shape (m,)."""
        return self.likelihood.labels[self.mean.argmax(axis=1)]  # type: ignore[attr-defined]


def outcomes(
    t: Any, likelihood: Likelihood, scale: Array, belief: Normal, shown: Data, **left_out: Any
) -> Outcomes:
    mean, var = likelihood.moments(scale, belief)
    given: Mapping[str, Any] = {"likelihood": likelihood, "scale": scale, "belief": belief}
    if likelihood.classes is None:
        return Outcomes(t, mean, var, shown.name, shown, **given, **left_out)
    return Probabilities(
        t, mean, var, shown.name, shown, classes=likelihood.classes, **given, **left_out
    )
