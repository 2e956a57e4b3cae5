"""A model that has seen data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.problem import Array
from ..core.sampler import normals
from ..inputs import NO_DESIGN, Data, Labels, TimeUnit, check_count, read_described, read_rng
from ..inputs.design import check_dates, refuse_arguments
from ..inputs.periods import ENOUGH
from ..solvers import Points, Signal, Solver
from ..solvers.base import LOG_TAU, by_group
from .criticism import Criticism
from .history import History
from .prediction import Components, Prediction
from .signals import check_derivative, coefficient_table, named_signals, rate_name, whole_signal

if TYPE_CHECKING:
    from os import PathLike

    import pandas as pd
    from matplotlib.axes import Axes

    from .gp import GP

_PLOT_POINTS = 1000

Component = str | Sequence[str] | None


def plot_times(data: Data, on_grid: bool) -> Labels:
    """The data's own times and, unless they lie on a grid, many between them."""
    labels = data.labels
    if on_grid or getattr(labels, "freq", None) is not None:
        return labels
    first, last = labels.min(), labels.max()
    if isinstance(labels, np.ndarray):
        return np.append(labels, np.linspace(first, last, _PLOT_POINTS))
    between = [first + k * ((last - first) / _PLOT_POINTS) for k in range(_PLOT_POINTS)]
    return labels.append(type(labels)(between, name=labels.name))


def _without_unknown(points: Points, signals: list[Signal]) -> tuple[Points, Array | None]:
    """Put zero for missing regressors, and mark for each signal the points that needed them."""
    X = points.design.X
    if X is None or (known := np.isfinite(X)).all():
        return points, None
    unknown = np.array([~known[:, list(signal.regressors)].all(1) for signal in signals])
    return Points(points.t, points.design._replace(X=np.where(known, X, 0.0))), unknown


class Posterior(Criticism):
    """Predictions, components and draws, given data and fixed parameters.

    Methods that take times also take their `X`, `group` and `exposure`. By default times are in
    the first group, and `X` is needed only for a signal that includes its effects.

    Attributes
    ----------
    gp : GP
    log_likelihood : float
    """

    def __init__(self, gp: GP, source: Solver | History) -> None:
        self.gp = gp
        if isinstance(source, Solver):
            source = History.of(source, gp.process(source.data))
        self._history, self._process = source, source.process
        self.log_likelihood = source.state.log_likelihood

    @property
    def data(self) -> Data:
        """The checked observations."""
        return self._history.solver.data

    @cached_property
    def params(self) -> dict[str, Any]:
        """Every parameter's value by name, fixed ones too."""
        return {name: p.value for name, p in self.gp.parameters(self._history.latest).items()}

    @cached_property
    def _signals(self) -> dict[str, Signal]:
        return named_signals(self.gp.kernel, self._history.latest.schema)

    def _signal(self, component: Component) -> Signal:
        if component is None:
            return whole_signal(self._process, self._history.latest.schema)
        chosen, known = [component] if isinstance(component, str) else component, self._signals
        if not np.iterable(chosen) or not len(chosen) or any(name not in known for name in chosen):
            raise ValueError(f"component must be one or more of {list(known)}, got {component!r}")
        return Signal(*(sorted({i for name in chosen for i in known[name][k]}) for k in (0, 1)))

    def _points(
        self,
        t: Any,
        needs_X: bool,
        X: Any = None,
        group: Any = None,
        exposure: Any = None,
        **unknown: Any,
    ) -> tuple[Labels, Points]:
        refuse_arguments(unknown)
        like = self._history.latest if t is not None else self.data
        labels = like.labels.copy() if t is None else like.axis.labels(t)
        times = like.axis.measure(labels)
        design = like.schema.read(len(labels), like.axis, X, group, exposure)
        if design is not NO_DESIGN:
            check_dates(labels, X=X, group=group, exposure=exposure)
        if t is None:  # a row without a value may lack X too, and then its effect is NaN
            design, needs_X = design.filled(like.design), needs_X and X is not None
        like.schema.check(design, needs_X=needs_X)
        ends = times if design.exposure is None else times + design.exposure / 2
        return labels, Points(ends, design)

    def _moments(self, points: Points, signals: list[Signal], derivative: int = 0) -> Any:
        if not len(points.t):
            return np.empty((2, len(signals), 0))
        points, unknown = _without_unknown(points, signals)
        if derivative:
            return self._history.derivative(points, signals[0], derivative)
        moments = self._history.predict(points, signals)
        return moments if unknown is None else np.where(unknown, np.nan, moments)

    def predict(
        self,
        t: Any = None,
        observed: bool = False,
        component: Component = None,
        derivative: int = 0,
        **described: Any,
    ) -> Prediction:
        """The distribution of the signal at any times.

        Parameters
        ----------
        t : array_like, shape (m,), optional
            In any order. By default the data's own rows, those of missing values too.
        observed : bool
            Add the model's `noise`, as in a new observation that has no `yerr`.
        component : str or list of str, optional
            Predict one term of the kernel's sum or one column of `X`, or the total of several,
            without the mean.
        derivative : int
            Predict this derivative, per time unit.
        """
        signal = self._signal(component)
        if derivative != 0:
            self._history.latest.axis.require_time("derivative")
            given = self._process._replace(kernel=self.gp.kernel)  # whatever form the noise chose
            check_derivative(derivative, given, signal, self._signals, observed)
        labels, points = self._points(t, bool(signal.regressors), **described)
        if derivative and points.design.exposure is not None:
            points = Points(
                points.t - points.design.exposure / 2, points.design._replace(exposure=None)
            )
        (mean,), (variance,) = self._moments(points, [signal], derivative)
        if observed:
            variance += by_group(self._process.noise, points.design) ** 2
        name = self._history.latest.name
        if component is not None:
            name = component if isinstance(component, str) else " + ".join(component)
        if derivative:
            name = rate_name(name, derivative, self._history.latest.axis.unit)
        if derivative or component is not None:
            return Prediction(labels, mean, variance, name)
        mean += by_group(self._process.mean, points.design)
        shown = self._history.shown(points.design)
        return Prediction(labels, mean, variance, name, shown)

    def average(
        self, start: Any, end: Any, component: Component = None, **described: Any
    ) -> Prediction:
        """The distribution of the signal's mean over each interval, labelled by its start."""
        axis = self._history.latest.axis
        axis.require_time("average")
        labels, ends = axis.labels(start, "start"), axis.numbers(end, "end")
        starts = axis.measure(labels)
        if len(ends) != len(starts):
            raise ValueError(f"end must have start's length {len(starts)}, got length {len(ends)}")
        if (early := ends < starts).any():
            raise ValueError(f"end must not be before start, but is at position {early.argmax()}")
        signal, lengths = self._signal(component), ends - starts
        _, (_, design) = self._points(
            labels, bool(signal.regressors), exposure=lengths, **described
        )
        (mean,), (variance,) = self._moments(Points(ends, design), [signal])
        if component is None:
            mean += by_group(self._process.mean, design)
        return Prediction(labels, mean, variance, component if isinstance(component, str) else None)

    def forecast(self, horizon: int | TimeUnit, **described: Any) -> Prediction:
        """Predict the next observations, noise included.

        `horizon` is a number of steps or, with dates, a duration such as ``"5 years"``.
        """
        return self.predict(self._history.latest.future(horizon), observed=True, **described)

    def components(self, t: Any = None, **described: Any) -> Components:
        """Predict each term of the kernel's sum, and the effect of each column of `X`.

        With the GP's mean, they add up to the whole.
        """
        signals = self._signals
        labels, points = self._points(t, True, **described)
        parts = zip(signals, *self._moments(points, list(signals.values())), strict=True)
        return Components({name: Prediction(labels, mean, var, name) for name, mean, var in parts})

    def coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """A table of the coefficients of `X`, with columns mean, sd, low and high.

        One that drifts is given at the earliest time.
        """
        return coefficient_table(self._history, self._estimated_means(), level)

    def _estimated_means(self) -> list[int]:
        """The groups whose means were fitted, and so add to the coefficients' uncertainty."""
        return []

    def sample(
        self,
        t: Any = None,
        size: int | None = None,
        rng: Any = None,
        *,
        observed: bool = False,
        component: Component = None,
        **described: Any,
    ) -> Array:
        """Draw whole paths: shape (m,), or (size, m). See `predict`, less its `derivative`."""
        count, signal = 1 if size is None else check_count(size, "size"), self._signal(component)
        _, points = self._points(t, bool(signal.regressors), **described)
        draws, rng = np.empty((count, 0)), read_rng(rng)
        if len(points.t):
            known, unknown = _without_unknown(points, [signal])
            process = self._history.for_draws(known, signal)
            draws = self._history.solver.sample(process, known, signal, count, rng)
            draws = draws if unknown is None else np.where(unknown, np.nan, draws)
        if component is None:
            draws += by_group(self._process.mean, points.design)
        if observed:
            draws += by_group(self._process.noise, points.design) * normals(rng, draws.shape)
        return draws[0] if size is None else draws

    def log_predictive(self, t: Any, y: Any = None, yerr: Any = None, **described: Any) -> Array:
        """The log density of each new observation on its own: shape (m,), NaN where missing."""
        new = read_described(t, y, yerr, **described, like=self._history.latest)
        mean, variance = self._history.expect(new)
        if not variance.all():
            raise ValueError("a new value has no variance, and so no density: pass its yerr")
        scores = np.full(len(new.labels), np.nan)
        scores[new.position] = -0.5 * (LOG_TAU + np.log(variance) + (new.y - mean) ** 2 / variance)
        return scores

    def append(self, t: Any, y: Any = None, yerr: Any = None, **described: Any) -> Posterior:
        """The posterior given these observations too, at the same parameters.

        If none is earlier than those before, the cost does not depend on the history's length.
        """
        latest, (t, y) = self._history.latest, self._with_times(t, y)
        if yerr is None and self.gp.noise is None:
            raise ValueError(
                "yerr is needed: the earlier values had it, and the model has no noise"
            )
        new = read_described(t, y, yerr, **described, like=latest)
        history = self._history.extended(new, self.gp.process)
        if self._history.count < ENOUGH:  # the earlier times may have been too few to show a step
            self.gp.check_periods(latest.axis, history.latest.t)
        return Posterior(self.gp, history)

    def _with_times(self, t: Any, y: Any) -> tuple[Any, Any]:
        """Give plain values the times that continue the spacing."""
        if y is None and not hasattr(t, "iloc"):
            return self._history.latest.future(max(np.size(t), 1)), t
        return t, y

    def forget(self) -> Posterior:
        """Drop the data, and keep what is needed to forecast and to go on appending."""
        return Posterior(self.gp, self._history.forgotten())

    def save(self, path: str | PathLike[str]) -> None:
        """Write a file from which `sg.load` restores this."""
        from .storage import save

        save(self, path)

    def plot(self, ax: Axes | None = None, level: float = 0.95, group: Any = None) -> Axes:
        """Draw the data, and the signal with its band across their span.

        Without a `group`, the data of all are drawn, moved to the first one's mean and scale.
        """
        data = self.data
        data.axis.require_time("plot")
        if data.schema.columns:  # which are known only at the data's own rows
            return self._curve(None, None).plot(ax, level)
        return self._curve(plot_times(data, bool(self.gp.kernel.spacing)), group).plot(ax, level)

    def _curve(self, labels: Labels | None, group: Any) -> Prediction:
        curve = self.predict(labels, group=group)
        if labels is None or group is not None or not self.data.schema.groups:
            return curve
        return replace(curve, history=self._history.aligned())

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.gp!r} given {self._history.count:,} points>"
