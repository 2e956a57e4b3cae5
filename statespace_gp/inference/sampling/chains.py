"""Sampling a model's parameters, and reporting what was found."""

from __future__ import annotations

import warnings
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.problem import Array
from ...inputs import check_count, check_level, read_rng
from ...model.parameters import Parameter
from ..fit import Text
from .averaged import Averaged, Share, leave_out
from .importance import jump
from .nuts import extra, sample
from .predictive import Replicates, posterior_predictive
from .target import Target

if TYPE_CHECKING:
    import pandas as pd

    from ..gp import GP

_RIVAL = 7.0  # how far below the first mode's log mass another is still worth visiting
_REDRAWN = 0.8  # the share of the draws that Metropolis steps must replace, to outweigh divergences
_MOST_RHAT = 1.01
_LEAST_ESS = 100


class Chains(Averaged):
    """Draws of a model's parameters, and predictions with them integrated out.

    Attributes
    ----------
    gp : GP
        The model with its default priors, at the posterior's main mode.
    params : dict of str to ndarray, shape (chains, draws)
    priors : dict
        Each parameter's prior.
    trace : arviz.InferenceData
    rhat, ess : dict
        Each parameter's rank-normalised split R-hat, and its bulk effective sample size.
    divergences : int
    problems : list of str
        Any reasons not to trust the draws.
    converged : bool
        Whether there are none.
    """

    def __init__(
        self, target: Target, x: Array, statistics: dict[str, Array], redrawn: bool = False
    ) -> None:
        super().__init__([Share(1.0, target, x.reshape(-1, x.shape[2]))])
        arviz, self._target, self._statistics = extra("arviz"), target, statistics
        self.gp, self.priors = target.model(target.modes[0].x), target.priors
        self.params = target.columns(x)
        with np.errstate(all="ignore"):  # a lone chain is compared with itself, half against half
            halves = {k: v if len(v) > 1 else _halves(v[0]) for k, v in self.params.items()}
            self.rhat = {name: float(arviz.rhat(values)) for name, values in halves.items()}
            self.ess = {name: float(arviz.ess(values)) for name, values in self.params.items()}
        self.divergences = int(statistics["diverging"].sum())
        self.problems = self._find_problems(redrawn)
        self.converged = not self.problems

    def _find_problems(self, redrawn: bool) -> list[str]:
        problems, fewest = [], min(self.ess, key=self.ess.__getitem__)
        if apart := [f"{k} {v:.3f}" for k, v in self.rhat.items() if not v <= _MOST_RHAT]:
            problems.append(
                f"The chains disagree (R-hat: {', '.join(apart)}). Take more draws or, if there "
                "are several modes, choose one with a prior"
            )
        if self.divergences and not redrawn:
            problems.append(
                f"{self.divergences} of {self._statistics['diverging'].size:,} draws diverged, so "
                "part of the posterior may be missing. Tighter priors usually cure it"
            )
        if not self.ess[fewest] >= _LEAST_ESS:
            problems.append(f"{fewest} has only {self.ess[fewest]:.0f} effective draws. Take more")
        return problems

    @cached_property
    def trace(self) -> Any:
        """The draws, the sampler's statistics and the data, for ArviZ."""
        shape, data = self._statistics["diverging"].shape, self.data
        statistics = self._statistics | {"lp": self._target(self._shares[0].x).reshape(shape)}
        observed = {"y": data.y[np.argsort(data.position)]}
        return extra("arviz").from_dict(
            self.params, sample_stats=statistics, observed_data=observed
        )

    def loo(self, *, draws: int | None = None) -> Any:
        """As `Posterior.loo`, but the parameters have not seen the value either."""
        return leave_out(self._shares[0], draws)

    def posterior_predictive(
        self, size: int = 200, rng: Any = None, *, fresh: bool = False
    ) -> Replicates:
        """Simulate the data again, each time with other parameters from the posterior.

        The signal is drawn from its posterior too, or with `fresh` from the kernel alone.
        """
        rng = read_rng(rng)
        x = [x for _, x in self._some(check_count(size, "size"), rng)]
        return posterior_predictive(self._target, x, fresh, rng)

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each parameter: mean, sd, median, low, high, ess, rhat and prior."""
        import pandas as pd

        tail = (1 - check_level(level)) / 2
        rows = {
            name: [v.mean(), v.std(), *np.quantile(v, [0.5, tail, 1 - tail])]
            for name, v in self.params.items()
        }
        frame = pd.DataFrame.from_dict(rows, "index", None, ["mean", "sd", "median", "low", "high"])
        priors = {name: str(prior) for name, prior in self.priors.items()}
        return frame.assign(ess=self.ess, rhat=self.rhat, prior=priors).rename_axis("parameter")

    def summary(self, level: float = 0.95) -> str:
        """A table of the parameters and their priors, with any warnings."""
        target, frame, data = self._target, self.to_frame(level), self.data
        width = max(map(len, ["parameter", *frame.index, *data.schema.regressors]))
        chains, draws = self._statistics["diverging"].shape
        ends = "".join(f"{f'{50 * (1 + sign * level):g}%':>13}" for sign in (-1, 1))
        lines = [f"NUTS: {chains} x {draws:,} draws given {len(data.t):,} points", ""]
        lines.append(f"{'parameter':{width}}{'median':>13}{ends}    ESS  R-hat  prior")
        joint, parameters = [target.names[i] for i in target.joint], self.gp.parameters(data)
        for name, _, _, median, low, high, ess, rhat, prior in frame.itertuples():
            note = (name in joint) * " for its coordinate" + (name in target.defaults) * ", default"
            note = _within(parameters[name]) + note
            numbers = f"{median:13.6g}{low:13.6g}{high:13.6g}{ess:7.0f}{rhat:7.3f}"
            lines.append(f"{name:{width}}{numbers}  {prior}{note}")
        for name, mean, _, low, high in (
            self.coefficients(level).itertuples() if self._columns else ()
        ):
            lines.append(f"{name:{width}}{mean:13.6g}{low:13.6g}{high:13.6g}{'':16}flat")
        lines.append("")
        for rows, column in target.orders:
            order = " < ".join(target.names[i] for i in rows[:, column])
            lines.append(f"Terms that are alike are told apart by {order}.")
        verdict = "The chains agree, and none diverged"
        if self.divergences:
            verdict = (
                f"The chains agree. NUTS diverged {self.divergences} times, as it does in a period "
                "with many modes, and independent Metropolis steps replaced its draws"
            )
        lines += [f"{text}." for text in self.problems or [verdict]]
        return Text("\n".join(lines))

    def __repr__(self) -> str:
        chains, draws = self._statistics["diverging"].shape
        return (
            f"<Chains of {', '.join(self.params)}: {chains} x {draws:,} draws, "
            f"{'' if self.converged else 'not '}converged>"
        )


def _within(parameter: Parameter) -> str:
    low, high = parameter.interval
    cut = parameter.prior is not None and (low, high) != parameter.prior.support
    return f" on ({low:g}, {high:g})" * cut


def _halves(values: Array) -> Array:
    return values[len(values) % 2 :].reshape(2, -1)


def mcmc(
    gp: GP,
    t: Any,
    y: Any = None,
    yerr: Any = None,
    *,
    draws: int = 1000,
    chains: int = 4,
    tune: int = 300,
    rng: Any = 0,
    progress: bool | None = None,
    **described: Any,
) -> Chains:
    """Carry out `GP.mcmc`."""
    extra("nutpie")
    chains, rng = check_count(chains, "chains"), read_rng(rng)
    if min(check_count(draws, "draws"), check_count(tune, "tune")) < 10:
        raise ValueError(f"draws and tune must be at least 10, got {draws} and {tune}")
    target = Target(gp, t, y, yerr, described)
    if not target.names:
        raise ValueError("every parameter is fixed, so there is nothing to sample: use condition")
    target.explore(rng)
    rivals = any(mode.log_mass > target.modes[0].log_mass - _RIVAL for mode in target.modes[1:])

    def attempt(tries: slice) -> Chains:
        x, statistics = sample(target, chains, draws, tune, rng, progress, tries)
        rows = target.fold(x.reshape(chains * draws, -1))
        if (found := Chains(target, rows.reshape(x.shape), statistics)).converged and not rivals:
            return found
        rows, moved = jump(target, rows, rng)
        redrawn = bool(target.periods) and moved > _REDRAWN
        return Chains(target, rows.reshape(x.shape), statistics, redrawn)

    # The density ripples in a period, ever faster as that shortens. No step is short enough for
    # all of it, but independent Metropolis steps do not mind.
    found = attempt(slice(1) if target.periods else slice(None))
    if target.periods and found.divergences and not found.converged:
        found = attempt(slice(1, None))
    for problem in found.problems:
        warnings.warn(problem, RuntimeWarning, stacklevel=3)
    return found
