"""Fitting a model, and reporting what was found."""

from __future__ import annotations

import math
import warnings
from typing import Any, NamedTuple

import numpy as np

from ..inputs import check_count
from .climb import Peak, Summit, polish
from .objective import Objective
from .posterior import Posterior
from .search import Search

_RIVAL = 4.0  # a lower maximum is reported if it comes within this of the highest


class Rival(NamedTuple):
    """Another maximum, `deficit` lower in the objective."""

    deficit: float
    params: dict[str, float]


class Text(str):
    """Text that shows as itself at a prompt."""

    def __repr__(self) -> str:
        return str(self)


class Fit(Posterior):
    """The posterior at the best parameters found.

    Attributes
    ----------
    gp : GP
        The model with its fitted values.
    params : dict
        Every parameter's value by name, fixed ones too.
    standard_errors : dict
        For each free parameter, from the curvature at the maximum. Infinite where the data do
        not determine it, or it lies on a bound.
    log_likelihood, aic, bic : float
        Priors are not included. The criteria count a trend's diffuse coefficients as parameters.
    converged : bool
    rivals : list of Rival
        Other maxima that are nearly as high.
    """

    def __init__(self, objective: Objective, summit: Summit, widths: Any, others: list[Peak]):
        super().__init__(objective.model(summit.x), objective.solver)
        self.params = {name: p.value for name, p in self.gp.parameters(self.data).items()}
        self.log_likelihood = self._solver.log_likelihood(self._process)
        self.converged = summit.converged
        self.standard_errors = _standard_errors(objective, summit, widths)
        self.rivals = [Rival(summit.value - p.value, objective.values(p.x)) for p in others]
        count = len(objective.names) + self.gp.kernel.diffuse
        self.aic = 2 * count - 2 * self.log_likelihood
        self.bic = count * math.log(len(self.data.t)) - 2 * self.log_likelihood

    def summary(self) -> str:
        """A table of estimates and standard errors, with the criteria and any warnings."""
        data, parameters = self.data, self.gp.parameters(self.data)
        method = "posterior" if any(p.prior for p in parameters.values()) else "likelihood"
        missing = len(data.labels) - len(data.t)
        facts = [f"{len(data.t):,} points", *[f"{missing:,} missing"] * bool(missing)]
        facts += [f"time in {data.axis.unit}"] * data.axis.dated
        width = max(map(len, [*self.params, "Diffuse log-likelihood"]))
        lines = [f"Maximum {method} fit: {', '.join(facts)}", ""]
        lines.append(f"{'parameter':{width}} {'estimate':>13} {'std. error':>13}")
        for name, value in self.params.items():
            error = self.standard_errors.get(name)
            shown = "fixed" if error is None else f"{error:.3g}".replace("inf", "undetermined")
            prior = parameters[name].prior or ""
            lines.append(f"{name:{width}} {value:13.6g} {shown:>13}  {prior}".rstrip())
        label = "Diffuse log-likelihood" if self.gp.kernel.diffuse else "Log-likelihood"
        scores = {label: self.log_likelihood, "AIC": self.aic, "BIC": self.bic}
        lines += ["", *(f"{name:{width}} {value:13.3f}" for name, value in scores.items()), ""]
        lines.append("Converged." if self.converged else f"Not converged: {_UNSETTLED}.")
        for deficit, params in self.rivals:
            values = ", ".join(f"{name} {value:.4g}" for name, value in params.items())
            lines.append(f"A rival mode is only {deficit:.2f} lower: {values}.")
        return Text("\n".join(lines))


_UNSETTLED = (
    "the objective was still rising. The model may fit the data exactly, or have more terms than "
    "they can determine"
)


def fit(objective: Objective, starts: int | None, rng: Any, progress: bool | None) -> Fit:
    """Carry out `GP.fit`."""
    from tqdm import tqdm

    data, order = objective.solver.data, objective.gp.kernel.diffuse
    if len(data.t) <= order:
        raise ValueError(f"fit needs more than {order} observed values of y, got {len(data.t)}")
    starts = None if starts is None else check_count(starts, "starts")
    hidden = None if progress is None else not progress
    with tqdm(
        desc="fit", unit=" steps", disable=hidden, delay=0 if progress else 2, leave=False
    ) as bar:
        search = Search(objective, np.random.default_rng(rng), bar.update)
        search.run(starts)
        if not search.peaks:
            objective.solver.log_likelihood(search.example().process(data))  # raises the cause
            raise ValueError("no starting point gives the data a finite density")
        best, *others = search.peaks
        summit = polish(objective, best, search.widths)
        near = [
            polish(objective, p, search.widths) for p in others if p.value > best.value - _RIVAL
        ]
    summit, *near = sorted([summit, *near], key=lambda s: -s.value)
    if not summit.converged:
        warnings.warn(f"fit did not converge: {_UNSETTLED}", RuntimeWarning, stacklevel=3)
    gaps = -np.diff([s.value for s in (summit, *near)])
    rivals = [
        Peak(s.x, s.value) for s, gap in zip(near, gaps, strict=True) if gap > 0.01 and s.converged
    ]
    return Fit(objective, summit, search.widths, rivals)


def _standard_errors(objective: Objective, summit: Summit, widths: Any) -> dict[str, float]:
    """By the delta method."""

    def values(x: Any) -> Any:
        return np.array(list(objective.values(x).values()))

    steps = 1e-5 * np.diag(widths)
    slopes = np.array([values(summit.x + h) - values(summit.x - h) for h in steps]) / 2e-5
    slopes = slopes.reshape(len(widths), len(widths))
    covariance = summit.covariance / np.outer(widths, widths)
    errors = np.sqrt(np.abs(np.einsum("ik,ij,jk->k", slopes, covariance, slopes)))
    loose = np.linalg.norm(summit.flat.T @ slopes, axis=0) >= 0.1 * np.linalg.norm(slopes, axis=0)
    return dict(zip(objective.names, np.where(loose, math.inf, errors).tolist(), strict=True))
