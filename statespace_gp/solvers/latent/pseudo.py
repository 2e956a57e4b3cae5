"""Gaussian solvers for data whose times stay the same while their values and errors change."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from ...core.problem import Array, split
from ...likelihoods.base import Normal
from ...model.tracing import Number
from ..base import LOG_TAU, Family, Process, Signal, Solver, by_group
from ..dense import Dense, _whiten
from ..kalman import Kalman, integrate_out, rescale
from ..replay import Replay

Kind = TypeVar("Kind", bound=Solver)


class Smoother(ABC):
    """Working space for one thread at a time."""

    mean: Array  # at each site, under the prepared process

    @abstractmethod
    def prepare(self, process: Process) -> None:
        """Choose the process. Its noise is left to the likelihood."""

    @abstractmethod
    def smooth(self, values: Array, variance: Array) -> tuple[float, Array]:
        """The log-likelihood of these observations, and the marginals there: shape (2, n)."""

    @abstractmethod
    def gradient(self, x: Array, values: Array, variance: Array) -> Array:
        """That of the family's objective, for these observations."""

    def separate(self, observations: Normal, mean: Array) -> list[Normal]:
        """Pseudo-observations for each latent function, given those whose marginals have `mean`."""
        return [observations]


def latent_processes(process: Process) -> list[Process]:
    """The process of each latent function, with no noise."""
    kernel, noise, mean, scale, likelihood = process
    if likelihood.classes is None:
        silent = np.zeros(noise.shape) if type(noise) is np.ndarray else 0.0
        return [Process(kernel, silent, mean, scale)]
    return [Process(kernel, 0.0, own) for own in mean]


def _noiseless(family: Family, x: Sequence[Number]) -> tuple[Process, Number]:
    process, extra = family(x)
    return latent_processes(process)[0], extra


def integrated(found: Array, root: Array) -> Array:
    """The mean and variance, shape (2, n), from rows of estimates as the core gives them."""
    if found.shape[1] == 2:
        return found.T.copy()
    mean, var = integrate_out(found[:, None], root, found.shape[1] - 2)
    return np.array([mean[:, 0, 0], var[:, 0]])


def dense_root(white: Array) -> Array:
    """The row of zeros makes the root square, even if the coefficients fit every point."""
    return np.asarray(np.linalg.qr(np.vstack([white, 0 * white[0]]), "r"))


def observing(solver: Kind, process: Process, values: Array, variance: Array) -> Kind:
    """A solver of the same kind, for other values at the same points."""
    return type(solver)(replace(solver.data, y=values, variance=variance), process.kernel)


class KalmanSmoother(Smoother):
    """Writes each set of observations into one series, which is lowered only once."""

    def __init__(self, solver: Kalman, family: Family | None) -> None:
        self.solver = solver
        self.lowering, series = solver._prepare()
        variance = np.zeros(len(series.values))
        self.series = series._replace(values=series.values.copy(), variance=variance)
        self.rows = self.lowering.timeline.observed
        self.replay = family and Replay(self.lowering, self.series, partial(_noiseless, family))

    def prepare(self, process: Process) -> None:
        lowering, design = self.lowering, self.solver.points.design
        (process,) = latent_processes(process)
        self.model, self.scale = lowering.model(process), by_group(process.scale, design)
        self.series = self.series._replace(weights=lowering.weights(process))
        *_, self.readouts, _, means = split(self.model.values)
        self.mean = means[0 if design.group is None else design.group]
        if design.group is not None:  # whose loadings are scaled
            whole = Signal(range(len(process.parts)))
            self.readouts = lowering.readouts(process, self.model, [whole])

    def _observe(self, values: Array, variance: Array) -> None:
        self.series.values[self.rows, -1], self.series.variance[self.rows] = values, variance

    def smooth(self, values: Array, variance: Array) -> tuple[float, Array]:
        self._observe(values, variance)
        solver, (X, group, _) = self.solver, self.solver.points.design
        found = solver.solve(self.lowering, self.model, self.series, readouts=self.readouts)
        estimates = found.estimates[self.rows]
        if group is not None:
            rescale(estimates, self.scale)
        if X is not None:
            estimates[:, solver.order : -2] -= X
        marginal = integrated(estimates, found.root)
        marginal[0] += self.mean
        return solver.value(found), marginal

    def gradient(self, x: Array, values: Array, variance: Array) -> Array:
        assert self.replay
        self._observe(values, variance)
        value, gradient = self.replay.one(x, True)
        if value == -np.inf:
            raise ValueError("the pseudo-observations have no density")
        return gradient


class DenseSmoother(Smoother):
    """Builds the covariance once for each process."""

    def __init__(self, solver: Dense, family: Family | None) -> None:
        self.solver, self.family = solver, family and partial(_noiseless, family)

    def prepare(self, process: Process) -> None:
        if len(np.unique(self.solver.data.t)) < self.solver.order:
            raise self.solver.undetermined()
        process = latent_processes(process)[0]
        columns, self.covariance = self.solver._moments(process)
        self.process, self.basis = process, columns[:, :-1]
        self.mean = self.solver.data.y - columns[:, -1]

    def factorise(self, variance: Array) -> Array:
        """The lower Cholesky factor of the observations' covariance."""
        from scipy.linalg.lapack import dpotrf

        total = self.covariance + np.diag(variance)
        factor, failure = dpotrf(total.T, lower=True, overwrite_a=True)
        if failure:
            raise self.solver.singular(failure - 1)
        return factor

    def smooth(self, values: Array, variance: Array) -> tuple[float, Array]:
        factor = self.factorise(variance)
        white = _whiten(factor, np.column_stack([self.basis, values - self.mean]))
        explained = _whiten(factor, self.covariance.T)
        root = dense_root(white)
        left = self.covariance.diagonal() - np.einsum("ij,ij->j", explained, explained)
        found = np.column_stack([explained.T @ white, left])
        found[:, :-2] -= self.basis
        marginal = integrated(found, root)
        marginal[0] += self.mean
        pivots = np.abs(np.append(factor.diagonal(), root.diagonal()[:-1]))
        value = -np.log(pivots).sum() - 0.5 * (root[-1, -1] ** 2 + len(values) * LOG_TAU)
        return float(value), marginal

    def gradient(self, x: Array, values: Array, variance: Array) -> Array:
        assert self.family
        # Differences are taken on the solver's own values, since these can be huge.
        found = observing(self.solver, self.process, values, variance)._factorise(self.process)
        return self.solver._gradient(self.family, x, found)
