"""The model: a kernel, white noise and a mean."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..core.problem import Array
from ..inputs import Data, TimeUnit, read_axis, read_described, read_unit
from ..kernels import Kernel
from ..model.hierarchy import with_parents
from ..model.parameters import (
    LEVEL,
    NOISE,
    SCALE,
    Fixed,
    Param,
    Parameter,
    read_parameter,
    require_values,
)
from ..solvers import SOLVERS, Process, Solver
from ..solvers.latent import LATENT_SOLVERS, Latent
from .fit import Fit, fit
from .history import SETTLING
from .latent import LatentFit, LatentPosterior
from .linking import check_likelihood, for_classes, read_outcomes, restrained, sample_prior
from .objective import Objective
from .posterior import Posterior

_KINDS = {"noise": NOISE, "mean": LEVEL, "scale": SCALE}


@dataclass(frozen=True, eq=False, repr=False)
class GP:
    """A Gaussian process on time. It is immutable, and holds no data.

    Methods that take data take ``(t, y)``, a Series indexed by time, or plain values at times
    0, 1, 2, ... With a value for each row, or one for all, they also take:

    - `yerr`, the standard deviation of its error;
    - `X`, regressors, whose coefficients have flat priors and are integrated out;
    - `group`, the instrument or output that it comes from; or give `y` a column for each;
    - `exposure`, the length of the interval, centred on `t`, over which it is an average. For
      `Poisson` counts, it is what multiplies the rate.

    Parameters
    ----------
    kernel : Kernel
    noise : float, Fixed or Param, optional
        The standard deviation of white noise, added in quadrature to `yerr`. Left out, it is
        zero where `yerr` is given and a parameter to learn otherwise.
    mean : float, Fixed or Param
        A constant that `fit` estimates, unless a `Trend` or `X` absorbs it.
    likelihood : one of `statespace_gp.likelihoods`, optional
        For labels, counts or outliers. By default the errors are Gaussian.
    solver : {"kalman", "dense"}
        Linear time, or the cubic-time baseline, which also takes `t` of shape (n, k).
    time_unit : str or timedelta, optional
        What dates count in: days by default.
    scale : float, Fixed or Param, optional
        What the signal is multiplied by in each group but the first. Left out, it is 1. Each
        group has its own `noise`, `mean` and `scale`, and a dict gives them group by group.

    Examples
    --------
    >>> from statespace_gp import kernels as K
    >>> gp = GP(K.Matern12(sigma=1.0, lengthscale=2.0), noise=0.1)
    >>> gp.condition([0.0, 1.0], [0.5, 0.7]).predict([0.5]).mean.round(3)
    array([0.578])
    """

    kernel: Kernel
    noise: Any = None
    mean: Any = 0.0
    likelihood: Any = None
    solver: str = "kalman"
    time_unit: TimeUnit | None = None
    scale: Any = None

    _rules: ClassVar[Mapping[str, Fixed | Param]] = {}  # an instance that has any holds its own

    def __post_init__(self) -> None:
        if not isinstance(self.kernel, Kernel):
            raise TypeError(f"kernel must come from statespace_gp.kernels, got {self.kernel!r}")
        if self.solver not in SOLVERS:
            raise ValueError(f"solver must be 'kalman' or 'dense', got {self.solver!r}")
        if self.likelihood is not None:
            check_likelihood(self.likelihood, self.noise)
        if self.time_unit is not None:
            read_unit(self.time_unit)
        state = vars(self)
        for stem in _KINDS:
            setting = state[stem]
            if setting is None or (type(setting) is float and 0 <= setting < math.inf):
                continue
            if isinstance(setting, Mapping):
                state[stem] = {str(g): self._read(v, stem, f"[{g}]") for g, v in setting.items()}
            else:
                state[stem] = self._read(setting, stem)

    def _read(self, setting: Any, stem: str, suffix: str = "") -> float | None:
        read = read_parameter(setting, _KINDS[stem], stem + suffix)
        if read.rule is not None:
            vars(self)["_rules"] = {**self._rules, stem + suffix: read.rule}
        return read.value

    def _own(self, stem: str) -> dict[str, Parameter]:
        held = vars(self)[stem]
        named = {f"{stem}[{g}]": v for g, v in held.items()} if type(held) is dict else {stem: held}
        return {k: Parameter(_KINDS[stem], value, self._rules.get(k)) for k, value in named.items()}

    def parameters(self, data: Data | None = None) -> dict[str, Parameter]:
        """Every parameter by name, leaving out any noise, mean or scale that plays no part."""
        exact = data is not None and data.variance is not None
        absorbed, found = self._absorbed(data), self.kernel.parameters()
        if likelihood := self.likelihood:
            exact |= not likelihood.noisy
            absorbed = tuple(range(len(likelihood.classes or ()))) * len(absorbed) or absorbed
            found = found | likelihood.parameters()
        found |= {k: p for k, p in self._own("noise").items() if not (exact and p.setting is None)}
        found |= {k: p for i, (k, p) in enumerate(self._own("mean").items()) if i not in absorbed}
        found |= {k: p for k, p in self._own("scale").items() if p.setting is not None}
        return with_parents(found)

    def _absorbed(self, data: Data | None) -> tuple[int, ...]:
        if data is not None and (data.schema.columns or data.schema.groups):
            return data.schema.absorbed
        return (0,) if self.kernel.diffuse else ()

    def with_values(self, values: Mapping[str, Any]) -> GP:
        """A copy with other values or rules, which are not checked, for the parameters named."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), kernel=self.kernel.with_values(values))
        for name, rule in values.items():
            if isinstance(rule, Fixed | Param) and name.partition("[")[0] in _KINDS:
                vars(other)["_rules"] = {**other._rules, name: rule}
                values = {**values, name: rule.value}
        if self.likelihood:
            vars(other)["likelihood"] = self.likelihood.with_values(values)
        for stem in _KINDS:
            if type(held := vars(self)[stem]) is dict:
                vars(other)[stem] = {g: values.get(f"{stem}[{g}]", v) for g, v in held.items()}
            else:
                vars(other)[stem] = values.get(stem, held)
        return other

    def with_options(self, **changes: Any) -> GP:
        """A copy with some arguments changed, as in ``gp.with_options(solver="dense")``."""
        return GP(**self.arguments() | changes)

    def arguments(self) -> dict[str, Any]:
        """The keyword arguments that make this model."""
        arguments = {name: value for name, value in vars(self).items() if name != "_rules"}
        for stem in _KINDS:
            settings, held = [p.setting for p in self._own(stem).values()], arguments[stem]
            arguments[stem] = (
                dict(zip(held, settings, strict=True)) if type(held) is dict else settings[0]
            )
        return arguments

    def process(self, data: Data) -> Process:
        """The values that a solver needs. An error names any that were left out."""
        kernel, leaves, noise, mean = self.kernel, self.kernel.leaves(), self.noise, self.mean
        scale: Any = 1.0
        if noise is None and data.variance is not None and "noise" not in self._rules:
            noise = 0.0
        if (likelihood := self.likelihood) and noise is None and not likelihood.noisy:
            noise = 0.0
        varied = data.schema.groups or (likelihood and (likelihood.noisy or likelihood.classes))
        if varied or None in (noise, mean) or not all(k.complete() for k in leaves):
            require_values(self.parameters(data))
        if likelihood and likelihood.classes:
            mean = np.array([0.0 if v is None else v for v in mean.values()])
        if data.schema.groups:
            noise, mean, scale = (
                np.array([default if v is None else v for v in vars(self)[stem].values()])
                for stem, default in zip(_KINDS, (0.0, 0.0, 1.0), strict=True)
            )
        # The dense solver needs no approximations, but a kernel on a grid checks the times here.
        if any(leaf.approximate and (leaf.spacing or self.solver != "dense") for leaf in leaves):
            least = 0.0 if data.variance is None else float(data.variance.min(initial=math.inf))
            least += likelihood.least_variance(data.y) if likelihood else 0.0
            groups = zip(np.atleast_1d(noise), np.atleast_1d(scale), strict=True)
            seen = ((sd**2 + least) / factor**2 for sd, factor in groups if factor != 0)
            kernel = kernel.refined(min(seen, default=math.inf), data.t)
        return Process(kernel, noise, 0.0 if mean is None else mean, scale, likelihood)

    def _for_groups(self, groups: tuple[str, ...]) -> GP:
        """The same model with a noise, mean and scale for each group."""
        arguments, changes = self.arguments(), {}
        for stem in _KINDS:
            given = arguments[stem]
            if type(given) is not dict:
                given = dict.fromkeys(groups[stem == "scale" :], given)
            if unknown := [label for label in given if label not in groups]:
                raise ValueError(f"{stem} names the group {unknown[0]!r}, but y has {list(groups)}")
            changes[stem] = {g: given.get(g, 0.0 if stem == "mean" else None) for g in groups}
        return self.with_options(**changes)

    def _meet(self, t: Any, y: Any, yerr: Any, described: dict[str, Any]) -> tuple[GP, Solver]:
        kernel = self.kernel
        gp, unit, likelihood = self, self.time_unit, self.likelihood
        if likelihood is None:
            data = read_described(t, y, yerr, **described, time_unit=unit, order=kernel.diffuse)
        else:
            likelihood, data = read_outcomes(
                likelihood, t, y, yerr, **described, time_unit=unit, order=kernel.diffuse
            )
        if data.axis.inputs and self.solver == "dense":
            gp = self.with_options(kernel=kernel.for_inputs(len(data.axis.inputs)))
        if likelihood and likelihood.classes:
            gp = for_classes(gp, likelihood)
        elif data.schema.groups:
            gp = gp._for_groups(data.schema.groups)
        elif (
            dict in (type(self.noise), type(self.mean))
            or self.scale is not None
            or "scale" in self._rules
        ):
            raise ValueError("group is needed, because the model has values for each group")
        return gp, gp._solver(data)

    def _solver(self, data: Data) -> Solver:
        if self.likelihood:
            return LATENT_SOLVERS[self.solver](data, self.kernel, self.likelihood)
        return SOLVERS[self.solver](data, self.kernel)

    def _posterior(self, solver: Solver) -> Posterior:
        if isinstance(solver, Latent):
            return LatentPosterior(self, solver)
        return Posterior(self, solver)

    def log_likelihood(self, t: Any, y: Any = None, yerr: Any = None, **described: Any) -> float:
        """The log density of the data: the diffuse one, if there is a `Trend` or `X`."""
        gp, solver = self._meet(t, y, yerr, described)
        return solver.log_likelihood(gp.process(solver.data))

    def objective(
        self, t: Any, y: Any = None, yerr: Any = None, *, jacobian: bool = False, **described: Any
    ) -> Objective:
        """The log-likelihood plus any log priors, as a fast function of the free parameters.

        With `jacobian` it is the density of the unconstrained vector itself, as samplers need.
        """
        return Objective(*self._meet(t, y, yerr, described), jacobian)

    def condition(self, t: Any, y: Any = None, yerr: Any = None, **described: Any) -> Posterior:
        """The posterior given data, at the model's own parameter values."""
        return GP._posterior(*self._meet(t, y, yerr, described))

    def filter(self, chunks: Iterable[Any]) -> Posterior:
        """Condition on a series that comes in pieces, in memory that does not grow with it.

        Each chunk is a Series, a tuple ``(t, y)`` or ``(t, y, yerr)``, or a dict of arguments.
        The result is as from `Posterior.forget`.
        """
        posterior = None
        for chunk in chunks:
            take = self.condition if posterior is None else posterior.append
            arguments = chunk if isinstance(chunk, tuple) else (chunk,)
            posterior = take(**chunk) if isinstance(chunk, dict) else take(*arguments)
            if posterior._history.count > SETTLING:
                posterior = posterior.forget()
        if posterior is None:
            raise ValueError("chunks is empty")
        return posterior.forget()

    def fit(
        self,
        t: Any,
        y: Any = None,
        yerr: Any = None,
        *,
        starts: int | None = None,
        rng: Any = 0,
        progress: bool | None = None,
        **described: Any,
    ) -> Fit:
        """Maximise the likelihood, or the posterior density if there are priors.

        Parameters
        ----------
        starts : int, optional
            How many starting points to climb from. By default, more are tried until they stop
            finding anything better. ``starts=1`` climbs from the model's own values.
        rng : int or numpy.random.Generator
            Draws the starting points. The default makes fits repeatable.
        progress : bool, optional
            Whether to show progress. By default a slow fit does, on a terminal.
        """
        gp, solver = self.with_options(kernel=self.kernel.identified())._meet(t, y, yerr, described)
        if gp.likelihood and gp.likelihood.labelled:
            gp = restrained(gp, solver.data)
        kind = LatentFit if gp.likelihood else Fit
        return fit(Objective(gp, solver), starts, rng, progress, kind)

    def mcmc(self, t: Any, y: Any = None, yerr: Any = None, **options: Any) -> Any:
        """Sample the parameters' posterior by NUTS; see `Chains`. It needs the ``mcmc`` extra.

        Parameters without a prior get a weak one, scaled to the data.

        Parameters
        ----------
        chains, draws, tune : int
            By default 4 chains, each of 1,000 draws after 300 for tuning.
        rng, progress
            As for `fit`.
        """
        from .sampling import mcmc

        return mcmc(self, t, y, yerr, **options)

    def prior_predictive(self, t: Any, y: Any = None, yerr: Any = None, **options: Any) -> Any:
        """Draw `size` (200) sets of parameters from their priors, and a series for each.

        Given data, the priors are those of `mcmc`. Given only times, a parameter without a prior
        keeps its value. `rng` is a seed or a generator, and the result is `Replicates`.
        """
        from .sampling import prior_predictive

        return prior_predictive(self, t, y, yerr, **options)

    def sample(
        self, t: Any, size: int | None = None, rng: Any = None, *, observed: bool = False
    ) -> Array:
        """Draw from the prior at times `t`: shape (m,), or (size, m).

        A `Trend` starts from rest at the earliest time. With `observed`, the noise is added, or
        observations are drawn from the likelihood.
        """
        if self.likelihood:
            return sample_prior(self, t, size, np.random.default_rng(rng), observed)
        if dict in map(type, (self.noise, self.mean, self.scale)):
            raise ValueError("sample needs a model without groups, such as GP(gp.kernel)")
        axis = read_axis(t, self.time_unit)
        labels = axis.labels(t)
        data = Data(axis, labels, np.empty(0), np.empty(0), None if observed else np.zeros(1))
        gp = self if observed else self.with_options(noise=None)
        prior = Posterior(gp, SOLVERS[self.solver](data, self.kernel), prior=True)
        return prior.sample(labels, size, rng, observed=observed)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, GP) and other.arguments() == self.arguments()

    def __hash__(self) -> int:
        return hash(self.kernel)

    def __repr__(self) -> str:
        defaults = GP(self.kernel).arguments()
        changed = [f"{k}={v!r}" for k, v in self.arguments().items() if v != defaults[k]]
        return f"GP({', '.join([repr(self.kernel), *changed])})"
