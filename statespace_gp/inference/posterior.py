"""A model that has seen data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.problem import Array
from ..inputs import Labels, TimeUnit, check_count, read_data
from ..solvers import Solver
from ..solvers.base import LOG_TAU
from .prediction import Components, Prediction

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .gp import GP

_PLOT_POINTS = 1000


class Posterior:
    """Predictions, components and draws, given data and fixed parameters.

    Attributes
    ----------
    gp : GP
    data : Data
        The checked observations.
    """

    def __init__(self, gp: GP, solver: Solver) -> None:
        self.gp, self.data, self._solver = gp, solver.data, solver
        self._process = gp.process(solver.data)

    def _signal(self, component: str | Sequence[str] | None) -> list[int]:
        if component is None:
            return list(range(len(self._process.parts)))
        names = list(self.gp.kernel.components())
        chosen = [component] if isinstance(component, str) else component
        if not np.iterable(chosen) or not chosen or any(name not in names for name in chosen):
            raise ValueError(f"component must be one or more of {names}, got {component!r}")
        return sorted({names.index(name) for name in chosen})

    def _times(self, t: Any) -> tuple[Labels, Array]:
        labels = self.data.axis.labels(self.data.labels if t is None else t)
        return labels, self.data.axis.measure(labels)

    def _moments(self, t: Array, signals: list[list[int]], derivative: int = 0) -> Any:
        if not len(t):
            return np.empty((2, len(signals), 0))
        return self._solver.predict(self._process, t, signals, derivative)

    def predict(
        self,
        t: Any = None,
        observed: bool = False,
        component: str | Sequence[str] | None = None,
    ) -> Prediction:
        """The distribution of the signal at any times.

        Parameters
        ----------
        t : array_like, shape (m,), optional
            In any order. By default the data's own times, those of missing values too.
        observed : bool
            Add the model's `noise`, as in a new observation that has no `yerr`.
        component : str or list of str, optional
            Predict one term of the kernel's sum, or the total of several, without the mean.
        """
        labels, times = self._times(t)
        (mean,), (variance,) = self._moments(times, [self._signal(component)])
        if observed:
            variance += self._process.noise**2
        if component is None:
            return Prediction(
                labels, mean + self._process.mean, variance, self.data.name, self.data
            )
        name = component if isinstance(component, str) else " + ".join(component)
        return Prediction(labels, mean, variance, name)

    def forecast(self, horizon: int | TimeUnit) -> Prediction:
        """Predict the next observations, noise included.

        `horizon` is a number of steps or, with dates, a duration such as ``"5 years"``.
        """
        return self.predict(self.data.axis.future(self.data.labels, horizon), observed=True)

    def components(self, t: Any = None) -> Components:
        """Predict each term of the kernel's sum. With the GP's mean, they add up to the whole."""
        (labels, times), names = self._times(t), list(self.gp.kernel.components())
        parts = zip(names, *self._moments(times, [[i] for i in range(len(names))]), strict=True)
        return Components({name: Prediction(labels, mean, var, name) for name, mean, var in parts})

    def sample(
        self,
        t: Any = None,
        size: int | None = None,
        rng: Any = None,
        *,
        observed: bool = False,
        component: str | Sequence[str] | None = None,
    ) -> Array:
        """Draw whole paths: shape (m,), or (size, m). Other arguments are as in `predict`."""
        times, rng = self._times(t)[1], np.random.default_rng(rng)
        count, signal = 1 if size is None else check_count(size, "size"), self._signal(component)
        draws = np.empty((count, 0))
        if len(times):
            draws = self._solver.sample(self._process, times, signal, count, rng)
        if component is None:
            draws += self._process.mean
        if observed:
            draws += self._process.noise * rng.standard_normal(draws.shape)
        return draws[0] if size is None else draws

    def log_predictive(self, t: Any, y: Any = None, yerr: Any = None) -> Array:
        """The log density of each new observation on its own: shape (m,), NaN where missing."""
        new = read_data(t, y, yerr=yerr, axis=self.data.axis)
        (mean,), (variance,) = self._moments(new.t, [self._signal(None)])
        variance += self._process.noise**2 + (0.0 if new.variance is None else new.variance)
        if not variance.all():
            raise ValueError("a new value has no variance, and so no density: pass its yerr")
        scores = np.full(len(new.labels), np.nan)
        squares = (new.y - self._process.mean - mean) ** 2 / variance
        scores[new.position] = -0.5 * (LOG_TAU + np.log(variance) + squares)
        return scores

    def plot(self, ax: Axes | None = None, level: float = 0.95) -> Axes:
        """Draw the data, and the signal with its band across their span."""
        labels = self.data.labels
        if not self.gp.kernel.spacing and getattr(labels, "freq", None) is None:
            ends = np.array([labels.min(), labels.max()])
            if isinstance(labels, np.ndarray):
                labels = np.append(labels, np.linspace(*ends, _PLOT_POINTS))
            else:
                step = (ends[1] - ends[0]) / _PLOT_POINTS
                between = type(labels)([ends[0] + k * step for k in range(_PLOT_POINTS)])
                labels = labels.append(between.rename(labels.name))
        return self.predict(labels).plot(ax, level)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.gp!r} given {len(self.data.t):,} points>"
