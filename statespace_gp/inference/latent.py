"""The posterior for a likelihood that is not Gaussian."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from ..core.problem import Array
from ..inputs import NO_DESIGN, Data, Design, Labels, join, read_rng
from ..likelihoods.base import Normal
from ..solvers.base import Points, State, by_group
from ..solvers.latent import Latent, scales
from ..solvers.latent.sites import remove
from .criticism import Residuals
from .fit import Fit
from .history import History
from .linking import read_outcomes
from .marginals import Outcomes
from .posterior import Component, Posterior
from .prediction import Components, Prediction
from .signals import coefficient_table
from .widened import Widened

if TYPE_CHECKING:
    import pandas as pd

    from .gp import GP

_MOST_DRAWN = 2000


def _refusal(name: str, advice: str) -> Any:
    def refuse(self: LatentPosterior, *arguments: Any, **options: Any) -> NoReturn:
        kind = type(self.gp.likelihood).__name__
        raise ValueError(f"{name} needs Gaussian errors, but the likelihood is {kind}: {advice}")

    refuse.__doc__ = f"Not available: {advice}."
    return refuse


class LatentPosterior(Posterior):
    """A Gaussian approximation for each latent function, and the data that it predicts.

    Results are for the latent function unless ``observed=True``. With `Categorical`, latent
    values and probabilities have one more axis, the last, for the classes.
    """

    def __init__(self, gp: GP, solver: Latent) -> None:
        process = gp.process(solver.data)
        found = solver.approximate(process)
        super().__init__(gp, History.of(solver, process, State(found.log_likelihood)))
        self._likelihood = process.likelihood
        self._latents = [Posterior(gp, History.of(*problem)) for problem in found.problems]
        if found.doubt is not None and found.doubt.any():
            self._latents = [Widened(gp, self._latents[0]._history, found.doubt)]

    def _design(self, t: Any, size: int, described: dict[str, Any]) -> Design:
        """The groups and exposures that set the likelihood's scale at these times."""
        data, exposure = self.data, described.get("exposure")
        design = data.schema.read(size, data.axis, None, described.get("group"), exposure, False)
        design = design.filled(data.design if t is None else NO_DESIGN)
        data.schema.check(design, needs_X=False)
        return design

    def _scale(self, design: Design, size: int) -> Array:
        return self._likelihood.scale(size, design, by_group(self._process.noise, design) ** 2)

    def _of_latents(self, described: dict[str, Any]) -> dict[str, Any]:
        return described | {"exposure": None} if self._likelihood.exposed else described

    def _belief(self, moments: list[Any]) -> Normal:
        """From the mean and variance of each latent function."""
        return Normal(*map(self._likelihood.joined, zip(*moments, strict=True)))

    def _joined(self, found: list[Prediction]) -> Prediction:
        """Pseudo-observations are never shown, and the data only if they are on f's scale."""
        first, classes = found[0], self._likelihood.classes
        if classes is None:
            shown = first.history and self.data.reordered(slice(0))
            return replace(first, history=shown)
        mean, var = self._belief([(own.mean, own.var) for own in found])
        return Prediction(first.t, mean, var, first.name, columns=dict.fromkeys(classes))

    def _outcomes(self, t: Labels, scale: Array, belief: Normal, shown: Data) -> Prediction:
        likelihood, columns = self._likelihood, None
        if likelihood.classes:
            classes = enumerate(likelihood.classes)
            columns = {label: replace(shown, y=1.0 * (shown.y == k)) for k, label in classes}
        mean, var = likelihood.moments(scale, belief)
        marginal = Outcomes(likelihood, scale, belief)
        return Prediction(t, mean, var, shown.name, shown, marginal, columns)

    def predict(
        self,
        t: Any = None,
        observed: bool = False,
        component: Component = None,
        derivative: int = 0,
        **described: Any,
    ) -> Prediction:
        """The distribution of the latent function or, if `observed`, of new observations."""
        if observed and (component is not None or derivative):
            raise ValueError("observed=True is for the whole: leave out component and derivative")
        own = self._of_latents(described)
        found = [f.predict(t, False, component, derivative, **own) for f in self._latents]
        if not observed and (found[0].history is None or not self._likelihood.noisy):
            return self._joined(found)
        design = self._design(t, len(found[0]), described)
        shown = self._history.shown(design)
        if not observed:
            return replace(found[0], history=shown)
        belief = self._belief([(own.mean, own.var) for own in found])
        scale = self._scale(design, len(found[0]))
        return self._outcomes(found[0].t, scale, belief, shown)

    def average(
        self, start: Any, end: Any, component: Component = None, **described: Any
    ) -> Prediction:
        """The distribution of the latent function's mean over each interval."""
        return self._joined([f.average(start, end, component, **described) for f in self._latents])

    def components(self, t: Any = None, **described: Any) -> Components:
        """Predict each term of the latent function. With classes, keys are ``"term[class]"``."""
        found = [f.components(t, **self._of_latents(described)) for f in self._latents]
        if self._likelihood.classes is None:
            return found[0]
        pairs = list(zip(self._likelihood.classes, found, strict=True))
        return Components({f"{name}[{c}]": own[name] for name in found[0] for c, own in pairs})

    def coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """A table of the coefficients of `X`. Those of a class are less the first class's."""
        import pandas as pd

        means = self._estimated_means()
        first, *others = (coefficient_table(f._history, means, level) for f in self._latents)
        if not others:
            return first
        labels = self._likelihood.classes[1:]
        names = pd.Index([f"{x}[{c}]" for c in labels for x in first.index], name=first.index.name)
        mean = np.concatenate([own["mean"] - first["mean"] for own in others])
        var = np.concatenate([own["sd"] ** 2 + first["sd"] ** 2 for own in others])
        return Prediction(names, mean, var).to_frame(level)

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
        """Draw whole paths of the latent function or, if `observed`, of new observations."""
        if observed and component is not None:
            raise ValueError("observed=True is for the whole: leave out component")
        rng, own = read_rng(rng), self._of_latents(described)
        each = [f.sample(t, size, rng, component=component, **own) for f in self._latents]
        paths, count = self._likelihood.joined(each), each[0].shape[-1]
        if not observed:
            return paths
        scale = self._scale(self._design(t, count, described), count)
        return self._likelihood.draw(scale, paths, rng)

    def _read(self, t: Any, y: Any, yerr: Any, described: dict[str, Any]) -> Data:
        _, new = read_outcomes(self._likelihood, t, y, yerr, **described, like=self._history.latest)
        self._likelihood.check(new)
        return new

    def log_predictive(self, t: Any, y: Any = None, yerr: Any = None, **described: Any) -> Array:
        """The log probability or density of each new observation on its own, NaN where missing."""
        new, exposed = self._read(t, y, yerr, described), self._likelihood.exposed
        scores, design = np.full(len(new.labels), math.nan), new.observed
        points = Points(new.t, design._replace(exposure=None) if exposed else design)
        moments = []
        for f in self._latents:
            (mean,), (var,) = f._moments(points, [f._signal(None)])
            moments.append((mean + by_group(f._process.mean, design), var))
        belief, scale = self._belief(moments), scales(self._process, new)
        scores[new.position] = self._likelihood.log_density(new.y, scale, belief)
        return scores

    def loo(self) -> Residuals:
        """Predict each observed value from all the others, in the caller's order.

        Each one's pseudo-observation is taken out, and those of the others stay as they are.
        """
        data, order = self.data, np.argsort(self.data.position)
        if not len(order):
            raise ValueError("there are no observed values to check the model against")
        y, scale = data.y[order], scales(self._process, data)[order]
        belief = self._belief([_cavity(f._history).take(order, axis=1) for f in self._latents])
        scores = self._likelihood.log_density(y, scale, belief)
        found = self._outcomes(data.observed_labels[order], scale, belief, data)
        return Residuals(**vars(found), y=y, scores=scores)

    def append(self, t: Any, y: Any = None, yerr: Any = None, **described: Any) -> Posterior:
        """The posterior given these observations too. It takes as long as starting afresh."""
        t, y = self._with_times(t, y)
        pieces = [self.data, self._read(t, y, yerr, described)]
        if self._likelihood.exposed and any(p.design.exposure is not None for p in pieces):
            units = [Design(exposure=np.ones(len(p.labels))) for p in pieces]
            pieces = [
                replace(p, design=p.design.filled(one))
                for p, one in zip(pieces, units, strict=True)
            ]
        data = join(pieces)
        self.gp.check_periods(data.axis, data.t)
        return self.gp._posterior(self.gp._solver(data))

    def _curve(self, labels: Labels | None, group: Any) -> Prediction:
        """The expected value on the data's scale; for counts, at an exposure of 1."""
        if self._likelihood.noisy:
            return self.predict(labels, group=group)
        if self._likelihood.classes and labels is not None and len(labels) > _MOST_DRAWN:
            order = np.argsort(self.data.axis.measure(labels))  # since their bands are costly
            labels = labels[order[np.linspace(0, len(order) - 1, _MOST_DRAWN).astype(int)]]
        exposure = 1.0 if self._likelihood.exposed else None
        found: Any = self.predict(labels, True, group=group, exposure=exposure)
        if not exposure:
            return found
        shown = found.history
        rates = shown.y / self._scale(shown.observed, len(shown.y))
        return replace(found, history=replace(shown, y=rates), marginal=found.marginal.expected)

    forget = _refusal("forget", "later data change what each earlier value says, so use append")
    backtest = _refusal("backtest", "use condition and log_predictive at each origin")
    innovations = _refusal("innovations", "use loo")
    outliers = _refusal("outliers", "look for the lowest of loo().log_density")
    breaks = _refusal("breaks", "add a step to X, and read its coefficient")
    plot_diagnostics = _refusal("plot_diagnostics", "use loo().plot()")


def _cavity(history: History) -> Array:
    """The mean and variance at each pseudo-observation, given the others: shape (2, n)."""
    data: Any = history.solver.data
    marginal = np.array(history.expect(replace(data, variance=None)))
    cavity, sites = np.empty(marginal.shape), np.array([data.y - marginal[0], np.ones(len(data.y))])
    remove(sites / data.variance, marginal, marginal, cavity)
    return cavity


class LatentFit(Fit, LatentPosterior):
    """A `Fit` whose likelihood is not Gaussian."""
