"""Smoothers for classes, whose latent functions the labels tie together.

A label says that c, its own class's f plus unit noise, beats every other class's noisy f_k. Each
such *contest* is a Bernoulli 0 whose latent value is u_k = f_k - c, so it has an ordinary site.
This is the nested EP of Riihimaki, Jylanki and Vehtari, with both of its loops run as one.

For the label's own class, u is minus that noise: it is as if observed to be 0, with variance 1.
So every class has a value z_k = f_k - c + N(0, s_k) at every point, where c has a flat prior.
Only contrasts between the f_k matter, and any orthonormal ones are independent draws of the GP.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from ...core.problem import Array, Model, make_series, split
from ...likelihoods.base import Normal
from ..base import LOG_TAU, Family, Process
from ..dense import Dense, _whiten, check_memory
from ..kalman import Kalman
from .pseudo import DenseSmoother, Smoother, dense_root, integrated

_DIFFERENCE = 1e-6


class Contests(Smoother):
    """`lost` has shape (n, classes), and marks the sites: all but each label's own class."""

    def __init__(self, family: Family | None, lost: Array) -> None:
        from scipy.linalg import helmert

        self.family, self.lost, self.contrasts = family, lost, helmert(lost.shape[1]).T

    def prepare(self, process: Process) -> None:
        self.means = process.mean
        self.mean = (self.means - (~self.lost @ self.means)[:, None])[self.lost]

    @abstractmethod
    def _solve(self, z: Array, s: Array) -> tuple[float, Array]:
        """With means of zero: the log-likelihood, and the marginals of u, as (2, n * classes)."""

    @abstractmethod
    def _weigher(self) -> Callable[[Process], float]:
        """The last log-likelihood, to first order in the kernel and up to a constant."""

    def _padded(self, values: Array, variance: Array) -> tuple[Array, Array]:
        z, s = np.zeros(self.lost.shape), np.ones(self.lost.shape)
        z[self.lost], s[self.lost] = values, variance
        return z, s

    def _pulls(self, observations: Normal, mean: Array) -> Array:
        """Each (z - E u) / s. Those of a point add up to zero."""
        pulls = np.zeros(self.lost.shape)
        pulls[self.lost] = (observations.mean - mean) / observations.var
        pulls[~self.lost] = -pulls.sum(axis=1)
        return pulls

    def smooth(self, values: Array, variance: Array) -> tuple[float, Array]:
        value, marginal = self._solve(*self._padded(values - self.mean, variance))
        marginal = marginal.compress(self.lost.ravel(), axis=1)
        marginal[0] += self.mean
        return value, marginal

    def gradient(self, x: Array, values: Array, variance: Array) -> Array:
        """It is exact in the model's matrices, whose dependence on x is taken by differences."""
        family, mean = self.family, self.smooth(values, variance)[1][0]
        assert family
        pull, weighed = self._pulls(Normal(values, variance), mean).sum(axis=0), self._weigher()

        def linearised(at: Array) -> float:
            near, extra = family(list(at))
            return float(weighed(Process(near.kernel, 0.0, 0.0)) + pull @ near.mean + extra)

        steps, centre = _DIFFERENCE * np.eye(len(x)), linearised(x)
        gains = [[sign * (linearised(x + sign * h) - centre) for h in steps] for sign in (1, -1)]
        return np.nanmean(gains, axis=0) / _DIFFERENCE

    def separate(self, observations: Normal, mean: Array) -> list[Normal]:
        """They give each class its exact mean, and about the right variances to differences.

        A point gives the f_k the precision matrix W = diag(p) - p p' / sum(p), where p = 1 / s.
        Independent precisions are taken in proportion to W's diagonal, and so large as to give
        the contrasts W's trace. For two classes that is exact.
        """
        pulls, lost = self._pulls(observations, mean), self.lost
        u = -pulls
        u[lost] = mean
        f = u - u.mean(axis=1, keepdims=True) + self.means.mean()
        p = lost / self._padded(*observations)[1]
        rivals = p.sum(axis=1, keepdims=True)
        diagonal = np.where(lost, p * (1 + rivals - p), rivals) / (1 + rivals)
        shares = diagonal / diagonal.sum(axis=1, keepdims=True)
        variance = (1 - (shares**2).sum(axis=1, keepdims=True)) / diagonal
        pairs = zip((f + pulls * variance).T, variance.T, strict=True)
        return [Normal(values.copy(), own.copy()) for values, own in pairs]


class KalmanContests(Contests):
    """One model holds a copy of the states for each contrast, and a row for each z.

    Integrating c out takes the precision-weighted mean over the classes from z and from f.
    """

    def __init__(self, solver: Kalman, family: Family | None, lost: Array) -> None:
        super().__init__(family, lost)
        self.solver, (self.lowering, _) = solver, solver._prepare()
        timeline = self.lowering.timeline
        self.repeats = np.ones(len(timeline.steps), np.intp)
        self.repeats[timeline.observed] = lost.shape[1]
        firsts = self.repeats.cumsum() - self.repeats
        self.rows = (firsts[timeline.observed, None] + np.arange(lost.shape[1])).ravel()
        steps, X = np.zeros(self.repeats.sum()), solver.points.design.X
        steps[firsts] = timeline.steps
        self.X = np.empty((len(lost), 0)) if X is None else X
        values = np.full((len(steps), self.X.shape[1] * (lost.shape[1] - 1) + 1), np.nan)
        self.series = make_series(steps, values, np.zeros(len(steps)))

    def prepare(self, process: Process) -> None:
        super().prepare(process)
        latent, copies = Process(process.kernel, 0.0, 0.0), self.contrasts.shape[1]
        self.one, weights = self.lowering.model(latent), self.lowering.weights(latent)
        self.model = _copied(self.one, copies, self.solver.order)
        if not weights.size:
            weights = np.ones((len(self.repeats), len(self.one.start)))
        self.weights = weights[self.lowering.timeline.observed]
        self.series = self.series._replace(weights=np.tile(weights.repeat(self.repeats, 0), copies))

    def _solve(self, z: Array, s: Array) -> tuple[float, Array]:
        series, rows = self.series, self.rows
        spread = 1 / np.einsum("ik->i", 1 / s)[:, None]  # of c, given f
        shares = spread / s
        centre = np.einsum("ik,ik->i", shares, z)[:, None]
        loadings = self.contrasts - (shares @ self.contrasts)[:, None]
        weights, X = (
            np.einsum("ikc,ij->ikcj", loadings, own).reshape(len(rows), -1)
            for own in (self.weights, self.X)
        )
        series.weights[rows], series.variance[rows] = weights, s.ravel()
        series.values[rows, :-1], series.values[rows, -1] = X, (z - centre).ravel()
        readouts = split(self.model.values)[3].copy()
        found = self.solver.solve(self.lowering, self.model, series, readouts=readouts)
        estimates = found.estimates.take(rows, axis=0)
        estimates[:, -2 - X.shape[1] : -2] -= X
        marginal = integrated(estimates, found.root).reshape(2, *z.shape)
        marginal += centre, spread
        value = 0.5 * (np.log(spread).sum() - found.deviance - (len(rows) - len(z)) * LOG_TAU)
        return value, marginal.reshape(2, -1)

    def _weigher(self) -> Callable[[Process], float]:
        gradient = self.solver.solve(self.lowering, self.model, self.series, gradient=True).gradient
        shape = self.one.values.shape
        (*matrices, loading, _, _), d, slope = split(gradient), shape[1] - 2, np.zeros(shape)
        for own, whole in zip(split(slope), matrices, strict=False):
            own[:] = np.einsum("aiaj->ij", whole.reshape(-1, d, len(whole) // d, d))
        slope[-1, :d] = loading.reshape(-1, d).sum(axis=0)

        def weighed(near: Process) -> float:
            """NaN where the kernel takes another form, which leaves the other side's difference."""
            values = self.lowering.model(near).values
            return np.vdot(slope, values - self.one.values) if values.shape == shape else math.nan

        return weighed


def _copied(model: Model, copies: int, order: int) -> Model:
    """The sum of independent copies, each with flat coefficients of its own, and a mean of zero."""
    (d, columns), each = model.start.shape, np.eye(copies)
    values = np.zeros((3 * d * copies + 1, d * copies + 2))
    *matrices, loading, _, _ = split(model.values)
    for whole, own in zip(split(values), matrices, strict=False):
        whole[:] = np.kron(each, own)
    values[-1, :-2] = np.tile(loading, copies)
    start = np.zeros((d * copies, (columns - 1) * copies + 1))
    start[:, : order * copies] = np.kron(each, model.start[:, :order])
    shifts = d * np.arange(copies + 1, dtype=np.uint32)
    edges = np.append(shifts[:-1, None] + model.edges[:-1], shifts[-1])
    support = (shifts[:-1, None] + model.support).ravel()
    return Model(edges, np.tile(model.spacing, copies), support, start, values)


class DenseContests(Contests):
    """Given c the classes are independent, and its precision is the sum of E_k = (K + s_k)^-1."""

    def __init__(self, solver: Dense, family: Family | None, lost: Array) -> None:
        check_memory(*lost.shape)
        super().__init__(family, lost)
        self.solver, self.one = solver, DenseSmoother(solver, None)

    def prepare(self, process: Process) -> None:
        super().prepare(process)
        self.one.prepare(process)

    def _solve(self, z: Array, s: Array) -> tuple[float, Array]:
        from scipy.linalg import cho_solve, cholesky

        K, factors = self.one.covariance, np.array([self.one.factorise(own) for own in s.T])
        self.inverses = E = np.array([_inverse(factor) for factor in factors])
        common = cholesky(E.sum(axis=0), lower=True, check_finite=False)
        basis = [np.kron(row, self.one.basis) for row in self.contrasts]
        columns = np.dstack([basis, z.T])  # shape (classes, n, coefficients + 1)
        level = cho_solve((common, True), (E @ columns).sum(axis=0), check_finite=False)
        white = [_whiten(*pair) for pair in zip(factors, columns - level, strict=True)]
        self.root, self.solved = dense_root(np.vstack(white)), E @ (columns - level)
        self.levers = np.array([_whiten(common, own) for own in E])
        var = s.T * np.einsum("ij,kij->ki", K, E) + s.T**2 * (self.levers**2).sum(axis=1)
        found = np.dstack([K @ self.solved + level, var])
        found[..., :-2] -= basis
        marginal = integrated(found.transpose(1, 0, 2).reshape(z.size, -1), self.root)
        pivots = [*(own.diagonal() for own in (*factors, common)), self.root.diagonal()[:-1]]
        squares = self.root[-1, -1] ** 2 + (z.size - len(z)) * LOG_TAU
        return float(-np.log(np.abs(np.concatenate(pivots))).sum() - 0.5 * squares), marginal

    def _weigher(self) -> Callable[[Process], float]:
        flat = self.solved[..., :-1] @ np.linalg.inv(self.root[:-1, :-1])
        scores = self.solved[..., -1] - flat @ self.root[:-1, -1]
        rows = np.vstack([scores, *flat.transpose(0, 2, 1), *self.levers])
        slope = 0.5 * (rows.T @ rows - self.inverses.sum(axis=0))
        return self.solver._weigher(self.one.process, slope, 0.0)


def _inverse(factor: Array) -> Array:
    from scipy.linalg.lapack import dpotri

    lower = dpotri(factor, lower=True)[0]
    return lower + np.tril(lower, -1).T
