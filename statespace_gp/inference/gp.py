"""The model, and all that it does with data."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.problem import Array
from ..core.sampler import normals
from ..inputs import NUMBERS, Data, check_count, read_axis, read_described, read_rng
from ..inputs.grids import is_sorted
from ..kernels.approximate.settling import has_forms
from ..solvers import SOLVERS, Solver
from ..solvers.latent import LATENT_SOLVERS, Latent
from .fit import Fit, fit
from .history import SETTLING
from .latent import LatentFit, LatentPosterior
from .linking import for_classes, read_outcomes, restrained, sample_prior
from .objective import Objective
from .posterior import Posterior
from .settings import Settings

_NOTHING = np.empty(0)


@dataclass(frozen=True, eq=False, repr=False)
class GP(Settings):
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

    def _meet(
        self, t: Any, y: Any, yerr: Any, described: dict[str, Any], copy: bool = True
    ) -> tuple[GP, Solver]:
        """Read data; give the model with their inputs, groups or classes, and their solver."""
        gp, kernel, unit, likelihood = self, self.kernel, self.time_unit, self.likelihood
        order = kernel.diffuse
        if likelihood is None:
            data = read_described(t, y, yerr, time_unit=unit, order=order, copy=copy, **described)
        else:
            likelihood, data = read_outcomes(
                likelihood, t, y, yerr, time_unit=unit, order=order, **described
            )
        if (axis := data.axis.for_grid(data.labels, kernel.spacing)) is not data.axis:
            data = replace(data, axis=axis, t=axis.measure(data.observed_labels))
        self.check_periods(data.axis, data.t)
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
        gp, solver = self._meet(t, y, yerr, described, copy=False)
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
        gp, solver = self._changed(kernel=self.kernel.identified())._meet(t, y, yerr, described)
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
            return sample_prior(self, t, size, read_rng(rng), observed)
        if dict in map(type, (self.noise, self.mean, self.scale)):
            raise ValueError("sample needs a model without groups, such as GP(gp.kernel)")
        count, rng = 1 if size is None else check_count(size, "size"), read_rng(rng)
        axis, labels = read_axis(t, self.time_unit)
        axis = axis.for_grid(labels, self.kernel.spacing)
        times = axis.measure(labels)
        if axis.dated:
            self.check_periods(axis, times if is_sorted(times) else np.sort(times))
        data = Data(axis if axis.inputs else NUMBERS, times, _NOTHING, _NOTHING)
        process = (self if observed else self._changed(noise=0.0)).process(data)
        if self.solver == "kalman" and has_forms([self.kernel]):
            kernel = self.kernel.refined(process.noise**2, np.sort(times), strict=False)
            process = process._replace(kernel=kernel)
        draws = self._solver(data).draw(process, times, count, rng)
        draws += process.mean
        if observed:
            draws += process.noise * normals(rng, draws.shape)
        return draws[0] if size is None else draws
