"""Simulated series from the prior or the posterior, and checks of the data against them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.problem import Array
from ...inputs import Data, Labels, check_count, check_level, read_axis, read_rng
from ...inputs.checks import is_pandas
from ...model.coordinates import Coordinates
from ...solvers import SOLVERS, Process, Solver
from ...solvers.base import State, error_variance
from ...solvers.latent import latent_processes, scales
from ..history import History
from ..posterior import Posterior
from .flat import columns
from .prior import draw_parameters
from .target import Target

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ..gp import GP

Statistics = Mapping[str, Callable[[Array], float]]


def _moment(values: Array, power: int) -> float:
    return np.mean(((values - values.mean()) / (values.std() or 1.0)) ** power)


def _step_correlation(values: Array) -> float:
    steps = np.diff(values) - np.diff(values).mean()
    return float(steps[1:] @ steps[:-1] / (steps @ steps or 1.0))


STATISTICS: Statistics = {
    "sd": np.std,
    "min": np.min,
    "max": np.max,
    "skewness": lambda values: _moment(values, 3),
    "step sd": lambda values: np.diff(values).std(),
    "step kurtosis": lambda values: _moment(np.diff(values), 4),
    "step correlation": _step_correlation,
}


@dataclass(frozen=True, eq=False, repr=False)
class Replicates:
    """Series that a model might produce, each with parameters of its own.

    Attributes
    ----------
    t : ndarray or pandas.Index, shape (m,)
    draws : ndarray, shape (size, m)
        Given data, they are observations at the same rows, with noise and `yerr`. Given only
        times, they are the signal. Classes are numbered from 0.
    params : dict of str to ndarray, shape (size,)
        The parameters that were drawn.
    source : {"prior", "posterior"}
    history : Data or None
        The real observations.
    """

    t: Labels
    draws: Array
    params: dict[str, Array]
    source: str
    history: Data | None = None

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The (low, high) between which the fraction `level` of the draws lie at each time."""
        tail = (1 - check_level(level)) / 2
        low, high = np.quantile(self.draws, [tail, 1 - tail], axis=0)
        return low, high

    def _measure(self, statistics: Statistics | None) -> dict[str, tuple[float, Array]]:
        """Each statistic of the data and of the draws: for each group, if there are groups."""
        if (data := self.history) is None:
            raise ValueError("a check needs data: pass y to prior_predictive")
        groups = enumerate(data.schema.groups)
        rows: dict[str, Any] = {f" [{label}]": data.observed.group == i for i, label in groups}
        found = {}
        for suffix, own in (rows or {"": slice(None)}).items():
            series = [data.y[own], *self.draws[:, data.position[own]]]
            if len(series[0]) < 3:
                raise ValueError(f"a check needs 3 values of y{suffix}, got {len(series[0])}")
            for name, statistic in (statistics or STATISTICS).items():
                values = np.array([statistic(one) for one in series], float)
                if np.isnan(values).any():
                    raise ValueError(f"the statistic {name!r} gave NaN")
                found[name + suffix] = float(values[0]), values[1:]
        return found

    def check(self, statistics: Statistics | None = None, level: float = 0.95) -> pd.DataFrame:
        """Compare statistics of the data with those of the draws.

        Parameters
        ----------
        statistics : dict of str to function, optional
            Each takes one series' values in time order. The default ones describe the values,
            and the steps from each to the next.

        Returns
        -------
        DataFrame
            With columns observed, low, high and p_value, which is two-sided.
        """
        import pandas as pd

        tail, rows = (1 - check_level(level)) / 2, {}
        for name, (seen, drawn) in self._measure(statistics).items():
            beyond = (1 + min((drawn <= seen).sum(), (drawn >= seen).sum())) / (1 + len(drawn))
            rows[name] = [seen, *np.quantile(drawn, [tail, 1 - tail]), min(2 * beyond, 1.0)]
        return pd.DataFrame.from_dict(rows, "index", None, ["observed", "low", "high", "p_value"])

    def plot(self, ax: Axes | None = None, level: float = 0.8, paths: int = 5) -> Axes:
        """Draw a few of the series, the band that holds `level` of them, and any data."""
        from ...plots.replicates import plot_replicates

        if self.t.ndim > 1:
            raise ValueError("plot needs times, but t has several inputs: use plot_check")
        shown, data = self.draws[: check_count(paths, "paths")], self.history
        return plot_replicates(ax, self.t, shown, self.interval(level), level, self.source, data)

    def plot_check(self, statistics: Statistics | None = None) -> Figure:
        """Draw a histogram of each statistic over the draws, with a line at that of the data."""
        from ...plots.replicates import plot_statistics

        return plot_statistics(self._measure(statistics))

    def __repr__(self) -> str:
        drawn = ", ".join(self.params) or "no parameter"
        return (
            f"<{len(self.draws):,} {self.source} draws at {len(self.t):,} times, varying {drawn}>"
        )


def _observe(process: Process, data: Data, paths: Array, rng: np.random.Generator) -> Array:
    """Draw each row's value, given the latent values in time order."""
    if likelihood := process.likelihood:
        values = likelihood.draw(scales(process, data), paths, rng)
        if likelihood.classes:
            values = (values[:, None] == likelihood.labels).argmax(axis=1)
    else:
        values = rng.normal(paths, np.sqrt(error_variance(process, data)))
    return values[np.argsort(data.position)].astype(float)


def _simulate(gp: GP, solver: Solver, rng: np.random.Generator) -> Array:
    """A new series. A flat prior has no draws, so it copies the data's least-squares fit."""
    guide, process = solver.guide, gp.process(solver.data)
    blank = SOLVERS[gp.solver](guide.reordered(slice(0)), gp.kernel)
    latents = latent_processes(process) if gp.likelihood else [process]
    priors = (Posterior(gp, History.of(blank, own, State(0.0))) for own in latents)
    paths = np.array([prior.sample(rng=rng)[guide.position] for prior in priors])
    basis = np.linalg.qr(columns(guide, gp.kernel.diffuse, process.scale))[0]
    paths += (guide.y - paths) @ basis @ basis.T
    return _observe(process, solver.data, paths.T if len(paths) > 1 else paths[0], rng)


def _repeat(gp: GP, solver: Solver, rng: np.random.Generator) -> Array:
    """New observations of a draw of the same signal."""
    paths = gp._posterior(solver).sample(rng=rng)[solver.data.position]
    return _observe(gp.process(solver.data), solver.data, paths, rng)


def _replicate(
    target: Target,
    params: dict[str, Array],
    size: int,
    draw: Callable[[GP, Solver, np.random.Generator], Array],
    source: str,
    rng: np.random.Generator,
) -> Replicates:
    """A series at the observed rows for each draw of the parameters."""
    data = target.solver.data
    rows = np.sort(data.position)
    labels, design = data.labels[rows], data.design.take(rows)
    data = replace(data, labels=labels, design=design, rows=rows.searchsorted(data.position))
    solver = target.gp._solver(data)
    draws = np.array([draw(gp, solver, rng) for gp in _models(target.gp, params, size)])
    return Replicates(data.labels, draws, params, source, data)


def prior_predictive(
    gp: GP,
    t: Any,
    y: Any = None,
    yerr: Any = None,
    *,
    size: int = 200,
    rng: Any = None,
    **described: Any,
) -> Replicates:
    """Carry out `GP.prior_predictive`."""
    size, rng = check_count(size, "size"), read_rng(rng)
    if y is not None or is_pandas(t, "Series") or is_pandas(t, "DataFrame"):
        target = Target(gp, t, y, yerr, described)
        return _replicate(target, target.draw_prior(size, rng)[0], size, _simulate, "prior", rng)
    if given := [name for name, value in ({"yerr": yerr} | described).items() if value is not None]:
        raise ValueError(f"{given[0]} describes data, so pass y too")
    coordinates = Coordinates(gp.parameters())
    free = coordinates.free.items()
    if bare := [k for k, p in free if p.value is None and not p.prior and k != "noise"]:
        raise ValueError(
            f"no prior or value for {', '.join(bare)}: give one, or pass y to scale a default prior"
        )
    params = draw_parameters(gp.kernel, coordinates, {}, size, rng)[0]
    draws = np.array([model.sample(t, rng=rng) for model in _models(gp, params, size)])
    return Replicates(read_axis(t, gp.time_unit)[0].labels(t), draws, params, "prior")


def posterior_predictive(
    target: Target, x: Sequence[Array], fresh: bool, rng: np.random.Generator
) -> Replicates:
    """Carry out `Chains.posterior_predictive`."""
    params = target.columns(np.array(x))
    return _replicate(target, params, len(x), _simulate if fresh else _repeat, "posterior", rng)


def _models(gp: GP, params: dict[str, Array], size: int) -> list[GP]:
    return [gp.with_values({k: float(v[i]) for k, v in params.items()}) for i in range(size)]
