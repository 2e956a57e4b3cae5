"""Fitting a model, and reporting what was found."""

from __future__ import annotations

import math
import warnings
from typing import Any, NamedTuple

import numpy as np

from ..inputs import check_count, read_rng
from .climb import RIVAL, SAME, Peak, Summit, polish
from .objective import Objective
from .posterior import Posterior
from .progress import progress_bar
from .search import Search

_MOST_RIVALS = 3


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
        Priors are not included. The criteria count diffuse coefficients as parameters.
    converged : bool
    rivals : list of Rival
        Other maxima that are nearly as high.
    """

    def __init__(self, objective: Objective, summit: Summit, widths: Any, others: list[Peak]):
        super().__init__(objective.model(summit.x), objective.solver)
        self.converged = summit.converged
        self.standard_errors = _standard_errors(objective, summit, widths)
        self.rivals = [Rival(summit.value - p.value, objective.values(p.x)) for p in others]
        classes = self.gp.likelihood and self.gp.likelihood.classes
        contrasts = len(classes) - 1 if classes else 1
        diffuse = self.gp.kernel.diffuse + len(self.data.schema.regressors)
        count = len(objective.names) + contrasts * diffuse
        self.aic = 2 * count - 2 * self.log_likelihood
        self.bic = count * math.log(len(self.data.t)) - 2 * self.log_likelihood

    def _estimated_means(self) -> list[int]:
        names = [f"mean[{label}]" for label in self.data.schema.groups] or ["mean"]
        return [i for i, name in enumerate(names) if name in self.standard_errors]

    def summary(self) -> str:
        """A table of estimates and standard errors, with the criteria and any warnings."""
        data, parameters = self.data, self.gp.parameters(self.data)
        method = "posterior" if any(p.prior for p in parameters.values()) else "likelihood"
        missing = len(data.labels) - len(data.t)
        facts = [f"{len(data.t):,} points", *[f"{missing:,} missing"] * bool(missing)]
        facts += [f"time in {data.axis.unit}"] * data.axis.dated
        regressors = data.schema.regressors
        width = max(map(len, [*self.params, *regressors, "Diffuse log-likelihood"]))
        lines = [f"Maximum {method} fit: {', '.join(facts)}", ""]
        lines.append(f"{'parameter':{width}} {'estimate':>13} {'std. error':>13}")
        for name, value in self.params.items():
            error = self.standard_errors.get(name)
            shown = "fixed" if error is None else f"{error:.3g}".replace("inf", "undetermined")
            prior = parameters[name].prior or ""
            lines.append(f"{name:{width}} {value:13.6g} {shown:>13}  {prior}".rstrip())
        for name, mean, sd, *_ in self.coefficients().itertuples() if regressors else ():
            lines.append(f"{name:{width}} {mean:13.6g} {sd:13.3g}")
        label = (
            "Diffuse log-likelihood" if self.gp.kernel.diffuse or regressors else "Log-likelihood"
        )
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


def require_values_to_spare(objective: Objective, job: str) -> None:
    """Parameters are learned from what is left once the flat coefficients are determined."""
    data = objective.solver.data
    order = objective.gp.kernel.diffuse + len(data.schema.regressors)
    if len(data.t) <= order:
        raise ValueError(f"{job} needs more than {order} observed values of y, got {len(data.t)}")


def fit(
    objective: Objective, starts: int | None, rng: Any, progress: bool | None, kind: type[Fit] = Fit
) -> Fit:
    """Carry out `GP.fit`."""
    require_values_to_spare(objective, "fit")
    starts = None if starts is None else check_count(starts, "starts")
    with progress_bar(progress, desc="fit", unit=" steps") as bar:
        search = Search(objective, read_rng(rng), bar.update)
        best, *others = search.run(starts)
        near = [peak for peak in others[:_MOST_RIVALS] if peak.value > best.value - RIVAL]
        summits = [polish(objective, peak, search.widths) for peak in (best, *near)]
    summit, *lower = sorted(summits, key=lambda s: -s.value)
    if summit.value > search.ceiling:  # a maximum up there is made of rounding errors
        summit, lower = summit._replace(converged=False), []
    if not summit.converged:
        warnings.warn(f"fit did not converge: {_UNSETTLED}", RuntimeWarning, stacklevel=3)
    modes = [Peak(summit.x, summit.value)]
    for other in lower:
        if other.converged and all(_are_apart(objective, other, mode) for mode in modes):
            modes.append(Peak(other.x, other.value))
    return kind(objective, summit, search.widths, modes[1:])


def _are_apart(objective: Objective, low: Summit, high: Peak) -> bool:
    """Whether a valley divides two peaks. Those of one height are one with its terms swapped."""
    between = (objective(low.x + share * (high.x - low.x)) for share in (0.5, 0.2, 0.8))
    return high.value - low.value > 2 * SAME and any(v < low.value - 0.1 for v in between)


def _standard_errors(objective: Objective, summit: Summit, widths: Any) -> dict[str, float]:
    """By the delta method."""
    coordinates = objective.coordinates
    slopes = coordinates.slopes(summit.x)
    variances = np.sum(slopes * (summit.covariance @ slopes), axis=0)
    slopes *= widths[:, None]
    loose = np.sum((summit.flat.T @ slopes) ** 2, axis=0) >= 0.01 * np.sum(slopes**2, axis=0)
    errors = np.where(loose, math.inf, np.sqrt(np.abs(variances))).tolist()
    return coordinates.with_twins(dict(zip(coordinates.names, errors, strict=True)))
