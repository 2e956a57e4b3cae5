"""The solver for likelihoods that are not Gaussian: another solver, given pseudo-observations."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, NoReturn

import numpy as np

from ...core.problem import Array
from ...inputs import Data
from ...kernels import Kernel
from ...likelihoods import Bernoulli
from ...likelihoods.base import Likelihood, refuse_values
from ..base import Evaluator, Family, Process, Solver, Surprises, error_variance
from ..dense import Dense
from ..kalman import Kalman
from .contests import DenseContests, KalmanContests
from .feedback import feedback
from .propagation import TOLERANCE, Propagation, Sweep
from .pseudo import DenseSmoother, KalmanSmoother, Smoother, latent_processes, observing
from .separation import check_separation

_DIFFERENCE = 1e-5
_FEW_CLASSES = 8
_FOR_A_VALUE = 5e-5  # a tolerance: the evidence is stationary, so its error is of second order


class Approximation(NamedTuple):
    """The Gaussian problems that stand in for a process: one for each latent function."""

    log_likelihood: float
    problems: list[tuple[Solver, Process]]
    doubt: Array | None = None  # from `Propagation.doubt`, if there are outliers


def scales(process: Process, data: Data) -> Array:
    """The scale of each observed value's likelihood."""
    scale = process.likelihood.scale(len(data.y), data.observed, error_variance(process, data))
    refuse_values(~(scale > 0), scale, data, "StudentT needs noise or yerr above zero")
    return scale


class Latent(Solver):
    """Its log-likelihood is EP's estimate of the evidence."""

    kind: ClassVar[type[Solver]]
    smoothers: ClassVar[tuple[Any, Any]]  # for one latent function, and for classes

    def __init__(self, data: Data, kernel: Kernel, likelihood: Likelihood) -> None:
        super().__init__(data, kernel)
        likelihood.check(data)
        if likelihood.exposed:  # then it is no interval to average over
            data = replace(data, design=data.design._replace(exposure=None))
        errors = 0.0 if data.variance is None else data.variance
        self.scale = likelihood.scale(len(data.y), self.points.design, errors)
        self.guess = np.array(likelihood.guess(data.y, self.scale))
        self.classes, self.kernel = likelihood.classes, kernel
        self.inner = self.kind(replace(data, y=self.guess[0], variance=None), kernel)
        self.points = self.inner.points
        diffuse = len(data.y) and (self.order or data.schema.columns)
        if diffuse and (preferences := likelihood.preferences(data.y)) is not None:
            check_separation(data, self.order, preferences)

    @property
    def guide(self) -> Data:
        return self.inner.data

    def smoother(self, family: Family | None = None) -> Smoother:
        if self.classes is None:
            return self.smoothers[0](self.inner, family)
        lost = self.data.y[:, None] != np.arange(len(self.classes))
        n, count = lost.shape
        if count > _FEW_CLASSES and n < 10 * count:  # then count n^3 costs less than n count^3
            return DenseContests(Dense(self.inner.data, self.kernel), family, lost)
        return self.smoothers[1](self.inner, family, lost)

    def pose(self, process: Process, smoother: Smoother) -> Propagation:
        likelihood, y, scale, guess = process.likelihood, self.data.y, self.scale, self.guess
        smoother.prepare(process)
        if self.classes:  # whose sites are contests, all of them lost
            likelihood, y = Bernoulli(), np.zeros(len(smoother.mean))
            guess = np.array(likelihood.guess(y, scale))
        elif likelihood.noisy:
            scale = scales(process, self.data)
            guess = np.array(likelihood.guess(y, scale))
        return Propagation(smoother, likelihood, y, scale, guess)

    @np.errstate(all="ignore")
    def approximate(self, process: Process) -> Approximation:
        latents = latent_processes(process)
        if not len(self.data.y):
            return Approximation(0.0, [(self.inner, latent) for latent in latents])
        problem = self.pose(process, self.smoother())
        found = problem.settle()
        each = problem.smoother.separate(problem.observations(found.sites), found.marginal[0])
        pairs = zip(latents, each, strict=True)
        problems = [(observing(self.inner, latent, *own), latent) for latent, own in pairs]
        doubt = None if problem.likelihood.log_concave else problem.doubt(found)
        return Approximation(problem.evidence(found), problems, doubt)

    def log_likelihood(self, process: Process) -> float:
        return self.approximate(process).log_likelihood

    def evaluator(self, family: Family) -> Evaluator:
        return Evaluator(Evidence(self, family))

    def surprises(self, process: Process) -> Surprises:
        """Those of the first latent function's pseudo-observations, which hint at periods."""
        solver, latent = self.approximate(process).problems[0]
        return solver.surprises(latent)

    def _not_gaussian(self, *arguments: Any, **options: Any) -> NoReturn:
        raise NotImplementedError("ask the Gaussian problems that `approximate` gives")

    predict = sample = root = _not_gaussian


class LatentKalman(Latent):
    kind, smoothers = Kalman, (KalmanSmoother, KalmanContests)


class LatentDense(Latent):
    kind, smoothers, several_inputs = Dense, (DenseSmoother, DenseContests), True


LATENT_SOLVERS: dict[str, type[Latent]] = {"kalman": LatentKalman, "dense": LatentDense}


class Evidence:
    """An evaluator. Each call borrows a working space, with the sites that were last found in it.

    Those are a start only for a log-concave likelihood. Any other may have several fixed points.
    """

    def __init__(self, solver: Latent, family: Family) -> None:
        self.solver, self.family = solver, family
        self.spaces: list[tuple[Smoother, Array | None]] = []

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"spaces": []}

    @np.errstate(all="ignore")
    def __call__(self, x: Array, differentiate: bool) -> tuple[float, Array]:
        process, extra = self.family(list(x))
        try:
            smoother, sites = self.spaces.pop()
        except IndexError:
            smoother, sites = self.solver.smoother(self.family), None
        try:
            problem, found = self.solver.pose(process, smoother), None
            if sites is not None:
                with suppress(ValueError):
                    found = problem.settle(sites, TOLERANCE if differentiate else _FOR_A_VALUE)
            found = found or problem.settle()
            sites = found.sites if process.likelihood.log_concave else None
            value = problem.evidence(found) + float(extra)
            return value, self._gradient(x, problem, found) if differentiate else x
        finally:
            self.spaces.append((smoother, sites))

    def _gradient(self, x: Array, problem: Propagation, found: Sweep) -> Array:
        if problem.likelihood.log_concave:
            return problem.gradient(x, found.sites)
        gradient, pull = problem.gradient(x, found.sites), None
        if (found.tilt.precision < 0).any():
            correction, pull = feedback(problem, found, x)
            gradient += correction

        def direct(process: Process) -> float:
            """The terms through which the likelihood's own parameters act."""
            scale = scales(process, self.solver.data)
            other = replace(problem, likelihood=process.likelihood, scale=scale)
            tilt = other.tilt(found.cavity, found.sites)
            through = 0.0 if pull is None else np.vdot(pull, problem.renewed(found.cavity, tilt))
            return float(tilt.log_density.sum() + through)

        for i, step in enumerate(_DIFFERENCE * np.eye(len(x))):
            up, down = (self.family(list(x + sign * step))[0] for sign in (1, -1))
            if up.likelihood != down.likelihood or np.any(up.noise != down.noise):
                gradient[i] += (direct(up) - direct(down)) / (2 * _DIFFERENCE)
        return gradient
