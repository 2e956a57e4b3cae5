"""The O(n^3) baseline: a Cholesky factor of the kernels' closed forms, and no state space.

Diffuse coefficients are integrated out as in Rasmussen and Williams (2006), section 2.7.
"""

import math
import os
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..core.problem import Array
from ..inputs import Data
from ..kernels import Kernel, Sum
from .base import LOG_TAU, Evaluator, Family, Process, Solver

_BATCH = 2**20  # entries of a covariance matrix that are worked on at once
_COPIES = 4  # of an n x n matrix that a job may hold
_DIFFERENCE = 1e-6


def check_memory(n: int) -> None:
    """Refuse n points if their matrices would not fit in this machine's memory."""
    known = hasattr(os, "sysconf")
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if known else 16e9
    if (needed := _COPIES * 8 * n**2) > memory:
        raise ValueError(
            f"the dense solver needs {needed / 1e9:,.0f} GB of memory for {n:,} points, and this "
            f"machine has {memory / 1e9:.0f} GB: use fewer points, or solver='kalman'"
        )


def _matrix(kernel: Kernel, s: Array, t: Array) -> Array:
    out, rows = np.empty((len(s), len(t))), _BATCH // max(len(t), 1) + 1
    for first in range(0, len(s), rows):
        out[first : first + rows] = kernel.matrix(s[first : first + rows, None], t)
    return out


def _whiten(factor: Array, values: Array, transposed: bool = False) -> Array:
    from scipy.linalg import solve_triangular

    return solve_triangular(factor, values, int(transposed), lower=True, check_finite=False)


class _Factors(NamedTuple):
    factor: Array  # L, with L L' = K
    basis: Array  # Q, with Q R = L^-1 B for the polynomials B
    root: Array  # R
    coefficients: Array
    residual: Array  # L^-1 (y - B coefficients)
    slack: float


class Dense(Solver):
    def __init__(self, data: Data, kernel: Kernel) -> None:
        check_memory(len(data.t))
        self.data, self.order, self.start = data, kernel.diffuse, data.start
        self.t = data.t - self.start
        self.offset = data.y[0] if self.order and len(data.y) else None

    def _polynomials(self, t: Array) -> Array:
        return np.vander(t, self.order, True) / [math.factorial(k) for k in range(self.order)]

    def _moments(self, process: Process) -> tuple[Array, Array]:
        """The data less their mean, and their covariance."""
        covariance, variance = _matrix(process.kernel, self.t, self.t), self.data.variance
        np.einsum("ii->i", covariance)[:] += process.noise**2 + (
            0 if variance is None else variance
        )
        return self.data.y - (process.mean if self.offset is None else self.offset), covariance

    def _factorise(self, process: Process) -> _Factors:
        from scipy.linalg.lapack import dpotrf

        if len(np.unique(self.t)) < self.order:
            raise self.undetermined(self.order)
        y, covariance = self._moments(process)
        # A flat prior absorbs this, and it lets the first point be observed without noise.
        slack = np.median(covariance.diagonal()) if self.order else 0.0
        covariance += slack
        least = 1e-15 * covariance.diagonal()
        factor, failure = dpotrf(covariance.T, lower=True, overwrite_a=True)
        if failure or (lost := ~(factor.diagonal() ** 2 > least)).any():
            raise self.singular(failure - 1 if failure else int(lost.argmax()))
        white = _whiten(factor, np.column_stack([self._polynomials(self.t), y]))
        basis, root = np.linalg.qr(white[:, :-1])
        along = basis.T @ white[:, -1]
        coefficients = np.linalg.solve(root, along)
        return _Factors(factor, basis, root, coefficients, white[:, -1] - basis @ along, slack)

    def _value(self, found: _Factors) -> float:
        pivots = np.abs(np.append(found.factor.diagonal(), found.root.diagonal()))
        deviance = 2 * np.log(pivots).sum() + found.residual @ found.residual
        return float(-0.5 * (deviance + len(self.t) * LOG_TAU))

    def log_likelihood(self, process: Process) -> float:
        return self._value(self._factorise(process))

    def evaluator(self, family: Family) -> Evaluator:
        return partial(self._evaluate, family)

    @np.errstate(all="ignore")
    def _evaluate(self, family: Family, x: Array, differentiate: bool) -> tuple[float, Array]:
        """The gradient is exact in K, and takes K's dependence on x by central differences."""
        process, extra = family(list(x))
        found = self._factorise(process)
        value = self._value(found) + float(extra)
        if not differentiate:
            return value, x
        columns = _whiten(found.factor, np.column_stack([found.basis, found.residual]), True)
        inverse = _whiten(found.factor, np.eye(len(self.t)))
        slope = 0.5 * (columns @ columns.T - inverse.T @ inverse)
        del inverse, found

        def linearised(at: Array) -> float:
            process, extra = family(list(at))
            y, covariance = self._moments(process)
            return np.vdot(slope, covariance) - columns[:, -1] @ y + extra

        steps = np.diag(_DIFFERENCE * np.maximum(1.0, 1e-3 * np.abs(x)))
        return value, np.array(
            [(linearised(x + h) - linearised(x - h)) / 2 / h.sum() for h in steps]
        )

    def _condition(
        self, process: Process, found: _Factors, t: Array, signal: Sequence[int]
    ) -> tuple[Kernel, Array, float, Array, Array]:
        """Give (k, mean, c, U, V): the posterior covariance is k + c - U'U + V'V."""
        kernel, owns = Sum(*(process.parts[i] for i in signal)), process.owner in signal
        slack, polynomials = found.slack * owns, self._polynomials(t) * owns
        explained = _whiten(found.factor, _matrix(kernel, self.t, t) + slack)
        mean = explained.T @ found.residual + polynomials @ found.coefficients
        if self.offset is not None:
            mean += (self.offset - process.mean) * owns
        unknown = np.linalg.solve(found.root.T, polynomials.T) - found.basis.T @ explained
        return kernel, mean, slack, explained, unknown

    def predict(
        self, process: Process, t: Array, signals: Sequence[Sequence[int]], derivative: int = 0
    ) -> tuple[Array, Array]:
        found, rows = self._factorise(process), _BATCH // max(len(self.t), 1) + 1
        means, variances = np.empty((2, len(signals), len(t)))
        for i, signal in enumerate(signals):
            for first in range(0, len(t), rows):
                own = slice(first, first + rows)
                at = t[own] - self.start
                kernel, means[i, own], c, U, V = self._condition(process, found, at, signal)
                variances[i, own] = kernel.matrix(at, at) + c - (U**2).sum(0) + (V**2).sum(0)
        return means, np.maximum(variances, 0.0)

    def sample(
        self, process: Process, t: Array, signal: Sequence[int], size: int, rng: np.random.Generator
    ) -> Array:
        check_memory(len(t))
        t = t - self.start
        mean, covariance = np.zeros(len(t)), _matrix(Sum(*(process.parts[i] for i in signal)), t, t)
        if len(self.t):
            _, mean, c, U, V = self._condition(process, self._factorise(process), t, signal)
            covariance += c - U.T @ U + V.T @ V
        return rng.multivariate_normal(mean, covariance, size, "ignore", method="eigh")
