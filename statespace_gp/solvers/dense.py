"""The O(n^3) baseline: a Cholesky factor of the kernels' closed forms, and no state space.

Diffuse coefficients are integrated out as in Rasmussen and Williams (2006), section 2.7.
"""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..core.problem import Array
from ..inputs import Data
from ..kernels import Kernel
from ..model.tracing import gradient
from .base import (
    LOG_TAU,
    Evaluator,
    Family,
    Points,
    Process,
    Signal,
    Solver,
    Surprises,
    by_group,
    error_variance,
)
from .functionals import averaged, differentiated

_BATCH, _IN_CACHE = 2**20, 2**14  # entries of a covariance matrix: solved for, and built, at once
_COPIES = 4  # of an n x n matrix that a job may hold
_DIFFERENCE = 1e-6


def check_memory(n: int, functions: int = 1) -> None:
    """Refuse n points if the matrices of so many latent functions would not fit in memory."""
    known = hasattr(os, "sysconf")
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if known else 16e9
    if (needed := functions * _COPIES * 8 * n**2) > memory:
        raise ValueError(
            f"the dense solver needs {needed / 1e9:,.0f} GB of memory for {n:,} points, and this "
            f"machine has {memory / 1e9:.0f} GB: use fewer points, or solver='kalman'"
        )


def _whiten(factor: Array, values: Array, transposed: bool = False) -> Array:
    from scipy.linalg import solve_triangular

    return solve_triangular(factor, values, "T" if transposed else "N", True, check_finite=False)


def _differences(function: Callable[[Array], float], x: Array, rounding: float) -> Array:
    """The gradient. Where `rounding` would show, it takes longer steps while they agree."""

    def central(step: float) -> Array:
        moves = np.diag(step * np.maximum(1.0, 1e-3 * np.abs(x)))
        return np.array([(function(x + h) - function(x - h)) / 2 / h.sum() for h in moves])

    found, step = central(_DIFFERENCE), _DIFFERENCE
    error = np.full(len(x), rounding / step)
    while rounding / step > 1e-3 and step < 1e-3:
        step *= 100
        longer = (4 * central(step / 2) - central(step)) / 3
        agrees = np.abs(longer - found) < 100 * error  # the phase of a cosine adds to it
        found, error = np.where(agrees, longer, found), np.where(agrees, 3 * rounding / step, 0.0)
    return found


class _Factors(NamedTuple):
    factor: Array  # L, with L L' = K
    whitened: Array  # L^-1 [B y]
    basis: Array  # Q, with Q R = L^-1 B
    root: Array  # R
    residual: Array  # L^-1 (y - B coefficients)
    slack: float
    process: Process

    def projected_inverse(self) -> Array:
        """M, where M'M is K^-1 with B projected out."""
        inverse = _whiten(self.factor, np.eye(len(self.factor)))
        inverse -= self.basis @ (self.basis.T @ inverse)
        return inverse

    def slopes(self) -> tuple[Array, Array]:
        """The log-likelihood's gradients for [B y] and for K."""
        from scipy.linalg.lapack import dpotri

        solved = _whiten(self.factor, np.column_stack([self.basis, self.residual]), True)
        score, unwind = solved[:, -1], np.linalg.inv(self.root)
        coefficients = unwind @ self.basis.T @ self.whitened[:, -1]
        columns = np.outer(score, coefficients) - solved[:, :-1] @ unwind.T
        lower, slope = dpotri(self.factor, lower=True)[0], solved @ solved.T
        slope -= lower.T
        np.fill_diagonal(lower, 0.0)
        slope -= lower
        slope *= 0.5
        return np.column_stack([columns, -score]), slope


class Dense(Solver):
    several_inputs = True

    def __init__(self, data: Data, kernel: Kernel) -> None:
        check_memory(len(data.t))
        super().__init__(data, kernel)
        self.start = data.start

    def _covariance(
        self,
        process: Process,
        parts: Sequence[int],
        a: Points,
        b: Points,
        slack: float,
        orders: tuple[int, int] = (0, 0),
        paired: bool = False,
    ) -> Array:
        """Of the components, between each a and each b; or, if `paired`, each a and its own b."""
        if paired:
            return self._block(process, parts, a, b, slack, orders, paired=True)
        out, symmetric = np.empty((len(a.t), len(b.t))), a is b and not any(orders)
        count = _IN_CACHE // max(len(b.t), 1) + 16
        for first in range(0, len(a.t), count):
            rows, columns = slice(first, first + count), slice(first + count if symmetric else None)
            points = a.take(rows), b.take(columns)
            out[rows, columns] = self._block(process, parts, *points, slack, orders, paired=False)
            if symmetric:
                out[:first, rows] = out[rows, :first].T
        return out

    def _block(
        self,
        process: Process,
        parts: Sequence[int],
        a: Points,
        b: Points,
        slack: float,
        orders: tuple[int, int],
        paired: bool,
    ) -> Array:
        def upright(values: Any) -> Any:
            return values[:, None] if isinstance(values, np.ndarray) and not paired else values

        total: Any = slack * (process.owner in parts and not any(orders))
        for part in [process.parts[i] for i in parts]:
            if not self.data.axis.inputs:
                times = upright(a.t - self.start), upright(a.design.exposure), b.t - self.start
                values = averaged(differentiated(part, *orders), *times, b.design.exposure)
            elif paired:  # which is only ever each point with itself
                values = part.between(a.t[:1], a.t[:1])[0]
            else:
                values = part.between(a.t, b.t)
            if hasattr(part, "column"):
                values = values * (upright(self.factor(part, a)) * self.factor(part, b))
            total = total + values
        if self.data.schema.groups:
            total = total * upright(by_group(process.scale, a.design))
            total = total * by_group(process.scale, b.design)
        return total + np.zeros(len(a.t)) if paired else total

    def _basis(
        self, process: Process, points: Points, signal: Signal, derivative: int = 0
    ) -> Array:
        """The signal's dependence on the diffuse coefficients."""
        t, (X, _, exposure) = points.t - self.start, points.design
        length = 0.0 if exposure is None else exposure
        middle = t - length / 2
        powers = [1.0, middle, middle**2 / 2 + length**2 / 24]
        basis = np.zeros((len(t), self.order + len(self.data.schema.regressors)))
        for k in range(derivative, self.order if process.owner in signal.parts else 0):
            basis[:, k] = powers[k - derivative] * by_group(process.scale, points.design)
        for j in signal.regressors:
            basis[:, self.order + j] = X[:, j]  # type: ignore[index]
        return basis

    def _columns(self, process: Process) -> Array:
        """[B y], with y less its mean."""
        own = self.points
        y = self.data.y - by_group(process.mean + process.scale * self.shift(process), own.design)
        whole = Signal(range(len(process.parts)), range(len(self.data.schema.regressors)))
        return np.column_stack([self._basis(process, own, whole), y])

    def _moments(self, process: Process, slack: float = 0.0) -> tuple[Array, Array]:
        """The data's columns and their covariance."""
        own, parts = self.points, range(len(process.parts))
        covariance = self._covariance(process, parts, own, own, slack)
        np.einsum("ii->i", covariance)[:] += error_variance(process, self.data)
        return self._columns(process), covariance

    def _factorise(self, process: Process) -> _Factors:
        from scipy.linalg.lapack import dpotrf

        if self.order and len(np.unique(self.data.t)) < self.order:
            raise self.undetermined()
        # A flat prior absorbs this, and it lets the first point be observed without noise.
        slack, own, parts = 0.0, self.points, range(len(process.parts))
        if self.order:
            slack = float(np.median(self._covariance(process, parts, own, own, 0.0, paired=True)))
        columns, covariance = self._moments(process, slack)
        least = 1e-15 * covariance.diagonal()
        factor, failure = dpotrf(covariance.T, lower=True, overwrite_a=True)
        if failure or (lost := ~(factor.diagonal() ** 2 > least)).any():
            raise self.singular(failure - 1 if failure else int(lost.argmax()))
        white = _whiten(factor, columns)
        basis, root = np.linalg.qr(white[:, :-1])
        residual = white[:, -1] - basis @ (basis.T @ white[:, -1])
        return _Factors(factor, white, basis, root, residual, slack, process)

    def _value(self, found: _Factors) -> float:
        pivots = np.abs(np.append(found.factor.diagonal(), found.root.diagonal()))
        deviance = 2 * np.log(pivots).sum() + found.residual @ found.residual
        return float(-0.5 * (deviance + len(self.data.t) * LOG_TAU))

    def log_likelihood(self, process: Process) -> float:
        return self._value(self._factorise(process))

    def root(self, process: Process) -> Array:
        return np.asarray(np.linalg.qr(self._factorise(process).whitened, "r"))

    def surprises(self, process: Process) -> Surprises:
        found = self._factorise(process)
        inverse = found.projected_inverse()
        steps = (inverse * by_group(process.scale, self.points.design))[:, ::-1].cumsum(1)[:, ::-1]
        scores = [x for M in (inverse, steps) for x in (found.residual @ M, (M**2).sum(0))]
        return Surprises(found.whitened, found.factor.diagonal() ** 2, *scores)

    def evaluator(self, family: Family) -> Evaluator:
        return Evaluator(partial(self._evaluate, family))

    @np.errstate(all="ignore")
    def _evaluate(self, family: Family, x: Array, differentiate: bool) -> tuple[float, Array]:
        process, extra = family(list(x))
        found = self._factorise(process)
        value = self._value(found) + float(extra)
        return value, self._gradient(family, x, found) if differentiate else x

    def _gradient(self, family: Family, x: Array, found: _Factors) -> Array:
        """It is exact in K. For times, it takes K's dependence on x by central differences."""
        (column_slope, slope), several = found.slopes(), bool(self.data.axis.inputs)
        weighed = self._weigher(found.process, slope, found.slack)
        for_noise, for_mean = map(self._by_groups, (slope.diagonal(), column_slope[:, -1]))

        def linearised(at: Any) -> Any:
            near, extra = family(list(at))
            total = weighed(near) + np.dot(near.noise**2, for_noise) + extra
            if several:
                return total - np.dot(near.mean, for_mean)
            return total + np.vdot(column_slope, self._columns(near))

        if several:
            return gradient(linearised, x)
        size = np.einsum("ij,ij->i", found.factor, found.factor).max()  # of K's entries
        return _differences(linearised, x, 2e-16 * size * np.linalg.norm(slope))

    def _by_groups(self, values: Array) -> Any:
        """The sum of the points' values; or, with groups, that of each."""
        groups, group = self.data.schema.groups, self.points.design.group
        return np.bincount(group, values, len(groups)) if groups else float(values.sum())  # type: ignore[arg-type]

    def _weigher(self, process: Process, slope: Array, slack: float) -> Callable[[Process], Any]:
        """Give sum(slope * the signal's covariance), to first order, for processes near this."""
        own, parts, kernel = self.points, range(len(process.parts)), process.kernel
        if not self.data.axis.inputs:
            return lambda near: np.vdot(slope, self._covariance(near, parts, own, own, slack))
        pull = 0.0  # on each group's scale
        if self.data.schema.groups:
            scale = by_group(process.scale, own.design)
            pull = self._by_groups(2 * (slope * kernel.between(own.t, own.t)) @ scale)
            slope = slope * np.outer(scale, scale)
        tangents = kernel.tangents(own.t, slope)

        def weighed(near: Process) -> Any:
            pairs = zip(tangents, near.kernel.leaves(), strict=True)
            change = sum(tangent(leaf) for tangent, leaf in pairs)
            return change + np.dot(near.scale, pull)

        return weighed

    def _condition(
        self, process: Process, found: _Factors, points: Points, signal: Signal, derivative: int = 0
    ) -> tuple[Array, Array, Array]:
        """Give (mean, U, V): the posterior covariance is the prior's, less U'U, plus V'V."""
        orders, basis = (0, derivative), self._basis(process, points, signal, derivative)
        cross = self._covariance(process, signal.parts, self.points, points, found.slack, orders)
        explained, levers = _whiten(found.factor, cross), np.linalg.solve(found.root.T, basis.T)
        mean = explained.T @ found.residual + levers.T @ (found.basis.T @ found.whitened[:, -1])
        if self.order:
            mean += self.shift(process) * basis[:, 0]
        return mean, explained, levers - found.basis.T @ explained

    def predict(
        self, process: Process, points: Points, signals: Sequence[Signal], derivative: int = 0
    ) -> tuple[Array, Array]:
        found, rows = self._factorise(process), _BATCH // max(len(self.data.t), 1) + 1
        means, variances = np.empty((2, len(signals), len(points.t)))
        for i, signal in enumerate(signals):
            for first in range(0, len(points.t), rows):
                own, orders = slice(first, first + rows), (derivative, derivative)
                at = points.take(own)
                means[i, own], U, V = self._condition(process, found, at, signal, derivative)
                prior = self._covariance(process, signal.parts, at, at, found.slack, orders, True)
                variances[i, own] = prior - (U**2).sum(0) + (V**2).sum(0)
        return means, np.maximum(variances, 0.0)

    def sample(
        self, process: Process, points: Points, signal: Signal, size: int, rng: np.random.Generator
    ) -> Array:
        check_memory(len(points.t))
        found = self._factorise(process) if len(self.data.t) else None
        mean, slack = np.zeros(len(points.t)), found.slack if found else 0.0
        covariance = self._covariance(process, signal.parts, points, points, slack)
        if found:
            mean, U, V = self._condition(process, found, points, signal)
            covariance += V.T @ V - U.T @ U
        return rng.multivariate_normal(mean, covariance, size, "ignore", method="eigh")
