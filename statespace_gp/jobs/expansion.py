"""Canonical expansions: a process as a sum of functions with uncorrelated random coefficients.

Y(t) = m + sum of V_v x_v(t),   var(V_v) = D_v,   cov(Y(s), Y(t)) = sum of D_v x_v(s) x_v(t)
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.problem import Array, make_series
from ..core.product import multiply
from ..inference.gp import GP
from ..inputs import Data, Labels, check_choice, check_count, read_data, read_times
from ..inputs.checks import as_floats, check_finite, refuse
from ..kernels import Kernel, Term
from ..model.parameters import require_values
from ..model.statespace import Block, assemble
from ..solvers.timeline import make_timeline

_MOST_ENTRIES = 200_000_000  # of a matrix of functions or covariances
_MOST_PRODUCTS = 4000  # that the eigensolver may ask for
_FEW = 200  # times, for which the whole matrix is quicker
_MOST_DENSE, _WELL_POSED = 2000, 1e-6  # terms, and least share of the variance, for Cholesky
_NEGLIGIBLE = 1e-10  # a dispersion, relative to the largest, that rounding would spoil


class _FromRest(Term):
    """A kernel whose trends were at rest at time zero, for use from time `first` on."""

    kernel: Any = None
    first: float = 0.0

    @property
    def spacing(self) -> float:
        return self.kernel.spacing

    def blocks(self) -> list[Block]:
        return [self._started(block) if block.diffuse else block for block in self.kernel.blocks()]

    def _started(self, block: Block) -> Block:
        from scipy.linalg import expm

        if self.first < 0:
            raise ValueError(
                "t must not be before time 0 (for dates, the first), where a Trend starts from "
                f"rest, got {self.first:g}"
            )
        # The entries of P, with a one after them, follow a linear equation of their own.
        F, W, P = block.matrices()
        one, step = np.eye(len(F)), block.spacing
        rates = np.kron(F, one) + np.kron(one, F) + step * np.kron(F, F)
        rates = np.vstack([np.column_stack([rates, W.ravel()]), np.zeros(F.size + 1)])
        if step:
            flow = np.linalg.matrix_power(
                np.eye(len(rates)) + step * rates, round(self.first / step)
            )
        else:
            flow = expm(self.first * rates)
        return block._replace(diffuse=0, initial=(flow[:-1] @ np.append(P, 1)).reshape(F.shape))

    def covariance(self, lag: Array) -> Array:
        return self.kernel.covariance(lag)


class _Covariance:
    """Multiplies by the covariance of times `wanted` with sorted times `t`, in linear time."""

    def __init__(self, kernel: Kernel, t: Array, wanted: Array) -> None:
        self.timeline = make_timeline(t, wanted, kernel.spacing)
        self.model = assemble(_FromRest(kernel, wanted.min(initial=t[0])).blocks())
        steps = self.timeline.steps
        self.series = make_series(steps, np.zeros((len(steps), 1)), np.zeros(1))

    def __matmul__(self, vectors: Array) -> Array:
        spread = self.timeline.spread(np.ascontiguousarray(vectors), 0.0)
        multiply(self.model, self.series, spread, out := np.empty(spread.shape))
        return out.take(self.timeline.wanted, 0)


@dataclass(frozen=True, eq=False, repr=False)
class CanonicalExpansion(ABC):
    """The terms of an expansion. Make one with `canonical_expansion`.

    Attributes
    ----------
    mean : float
    dispersions : ndarray, shape (terms,)
        The variances D of the coefficients.
    """

    mean: float
    dispersions: Array
    _kernel: Kernel
    _grid: Data

    @property
    def t(self) -> Labels:
        """The times that it was made for, in the order given."""
        return self._grid.labels

    def functions(self, t: Any = None) -> Array:
        """The coordinate functions at any times, by default its own: shape (m, terms)."""
        times = self._grid.axis.numbers(self.t if t is None else t)
        _check_size(len(times), len(self.dispersions))
        return self._functions(times) if len(times) else np.empty((0, len(self.dispersions)))

    def coefficients(self, y: Any) -> Array:
        """The coefficients V of a series that has a value at each of its times: shape (terms,)."""
        values = as_floats(y, "y")
        if len(values) != len(self.t):
            raise ValueError(
                f"y must have one value for each of {len(self.t)} times, got {len(values)}"
            )
        check_finite(values, "y")
        return self._coefficients(values[self._grid.position] - self.mean)

    def series(self, coefficients: Any, t: Any = None) -> Array:
        """The path that has these coefficients, at any times: shape (m,)."""
        values, terms = as_floats(coefficients, "coefficients"), len(self.dispersions)
        if len(values) != terms:
            raise ValueError(f"coefficients must have length {terms}, got {len(values)}")
        check_finite(values, "coefficients")
        return self.mean + self.functions(t) @ values

    def kernel(self, s: Any = None, t: Any = None) -> Array:
        """The covariance that these terms define, between times `s` and `t` (by default `s`)."""
        _check_size(*(np.size(self.t if u is None else u) for u in (s, s if t is None else t)))
        left = self.functions(s)
        return left * self.dispersions @ (left if t is None else self.functions(t)).T

    @abstractmethod
    def _functions(self, t: Array) -> Array: ...

    @abstractmethod
    def _coefficients(self, y: Array) -> Array: ...

    def __repr__(self) -> str:
        shown = ", ".join(f"{d:.4g}" for d in self.dispersions[:4])
        return (
            f"<{type(self).__name__} expansion on {len(self.t):,} times: {len(self.dispersions):,} "
            f"terms with dispersions {shown}{', ...' * (len(self.dispersions) > 4)}>"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Pugachev(CanonicalExpansion):
    """V_v is the innovation at the v-th time, so x_v is one there and zero at those before."""

    _noise: float
    _rows: slice  # of the times that have terms

    def _condition(self, y: Array, first: float = math.inf) -> Any:
        t = self._grid.t[self._rows][: len(y)]
        return GP(_FromRest(self._kernel, min(t[0], first)), self._noise).condition(t, y)

    def _functions(self, t: Array) -> Array:
        from scipy.linalg import solve_triangular

        if len(own := self._grid.t[self._rows]) > _MOST_DENSE:
            return self._by_smoothing(t)
        both = np.append(own, t)
        covariance = _Covariance(self._kernel, own, both) @ np.eye(len(own))
        covariance[both[:, None] == own] += self._noise**2
        if self.dispersions.min() < _WELL_POSED * covariance.diagonal().max():
            return self._by_smoothing(t)
        root = np.linalg.cholesky(covariance[: len(own)])
        out = solve_triangular(root, covariance[len(own) :].T, lower=True).T / root.diagonal()
        out[np.isin(t, own)[:, None] & (t[:, None] < own)] = 0.0  # and not merely rounding
        return out

    def _by_smoothing(self, t: Array) -> Array:
        """Slower, but it keeps its digits where the earlier values nearly fix the next."""
        out = np.empty((len(t), len(self.dispersions)))
        known = np.zeros(len(t), bool)
        for v, time in enumerate(self._grid.t[self._rows]):
            out[:, v] = self._condition(1.0 * (np.arange(v + 1) == v), t.min()).predict(t).mean
            # At its own times the process includes the noise, which smoothing leaves out.
            out[known, v], out[t == time, v] = 0.0, 1.0
            known |= t == time
        return out

    def _coefficients(self, y: Array) -> Array:
        return self._condition(y[self._rows]).innovations().value


@dataclass(frozen=True, eq=False, repr=False)
class KarhunenLoeve(CanonicalExpansion):
    """The x_v are the covariance's eigenfunctions, orthonormal over the span of the times."""

    _duals: Array  # each function's values times the quadrature weights

    def _functions(self, t: Array) -> Array:
        return _Covariance(self._kernel, self._grid.t, t) @ self._duals / self.dispersions

    def _coefficients(self, y: Array) -> Array:
        return y @ self._duals


def canonical_expansion(
    model: Kernel | GP, t: Any, terms: int | None = None, method: str = "pugachev"
) -> CanonicalExpansion:
    """Expand a process in coordinate functions with uncorrelated coefficients.

    Parameters
    ----------
    model : Kernel or GP
        With a value for every parameter. A `Trend` starts from rest at time 0 (for dates, at the
        first), so ``Trend(1, sigma)`` is Brownian motion.
    t : array_like, shape (n,)
        Distinct times, in any order.
    terms : int, optional
        The most terms to keep: by default n for Pugachev's expansion, and otherwise 20.
    method : {"pugachev", "karhunen-loeve"}
        The triangular expansion, which is the LDL' factorisation of the covariance matrix with
        the GP's noise; or the leading eigenfunctions of the kernel, by the trapezoidal rule.

    Examples
    --------
    >>> from statespace_gp.kernels import Trend
    >>> canonical_expansion(Trend(1, 1.0), np.linspace(0, 1, 1001), 3, "karhunen-loeve")
    <KarhunenLoeve expansion on 1,001 times: 3 terms with dispersions 0.4053, 0.04503, 0.01621>
    """
    if not isinstance(model, Kernel | GP):
        raise TypeError(f"model must be a kernel or a GP, got {type(model).__name__}")
    check_choice(method, "method", ("pugachev", "karhunen-loeve"))
    terms = None if terms is None else check_count(terms, "terms")
    gp = model if isinstance(model, GP) else GP(model, noise=0.0)
    for leaf in gp.kernel.leaves():
        if not (leaf.stationary or leaf.diffuse):
            raise ValueError(f"model must be a process in time alone, but {leaf!r} needs X")
    axis = read_times(t, gp.time_unit)
    labels = axis.labels(t)
    grid = read_data(labels, np.zeros(len(labels)), yerr=0.0, axis=axis)
    repeats = np.zeros(len(labels), bool)
    repeats[grid.position[1:]] = grid.t[1:] == grid.t[:-1]
    refuse(repeats, labels, "t", "hold no time twice")
    require_values(gp.parameters(grid))
    gp.check_periods(axis, grid.t)
    if method == "pugachev":
        return _pugachev(gp, grid, terms or len(labels))
    return _karhunen_loeve(gp, grid, min(terms or 20, len(labels)))


def _pugachev(gp: GP, grid: Data, terms: int) -> Pugachev:
    noise = gp.noise or 0.0
    skip = int(not noise and not gp.kernel.matrix(grid.t[:1], grid.t[:1])[0])  # still at rest
    rows = slice(skip, skip + terms)
    if not len(times := grid.t[rows]):
        raise ValueError("t must hold a time at which the process has some variance")
    kernel = gp.kernel.refined(noise**2, times)
    expansion = Pugachev(gp.mean or 0.0, np.empty(0), kernel, grid, noise, rows)
    return replace(expansion, dispersions=expansion._condition(0 * times).innovations().var)


def _karhunen_loeve(gp: GP, grid: Data, terms: int) -> KarhunenLoeve:
    if len(t := grid.t) < 2:
        raise ValueError("t must hold at least two times, to give the expansion its span")
    _check_size(len(t), 3 * terms)
    roots = np.sqrt(np.convolve(np.diff(t), [0.5, 0.5]))[:, None]
    kernel = gp.kernel
    while True:
        values, vectors = _leading(_Covariance(kernel, t, t), roots, terms)
        # An approximation must be as good as it would need to be beside noise of this size.
        tighter = gp.kernel.refined(values[-1] * len(t) / (t[-1] - t[0]), t)
        if tighter.state_dim <= kernel.state_dim:
            break
        kernel = tighter
    first = (np.abs(vectors) > 0.1 * np.abs(vectors).max(0)).argmax(0)
    vectors *= np.sign(vectors[first, np.arange(len(values))])
    return KarhunenLoeve(gp.mean or 0.0, values, kernel, grid, roots * vectors)


def _leading(covariance: _Covariance, roots: Array, terms: int) -> tuple[Array, Array]:
    """The largest eigenvalues of the covariance, weighted on both sides, and their vectors."""
    from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh

    def apply(vectors: Array) -> Array:
        return roots * (covariance @ (roots * vectors.reshape(len(roots), -1)))

    n, width = len(roots), 2 * terms + 20
    start = np.random.default_rng(0).standard_normal(n)
    if not 0 < (size := np.abs(apply(start)).max() * n**0.5) < math.inf:
        raise ValueError("model must have a positive, finite variance at the times t")
    if n <= max(width, _FEW):
        values, vectors = np.linalg.eigh(apply(np.eye(n)))
    else:
        # ARPACK's tolerance is relative: the shift spares it from resolving eigenvalues of zero.
        shifted: Any = LinearOperator(
            (n, n), lambda v: apply(v)[:, 0] / size + 1e-3 * v, dtype=float
        )
        restarts = 3 + _MOST_PRODUCTS // (width - terms)
        try:
            values, vectors = eigsh(
                shifted, terms, v0=start, ncv=width, maxiter=restarts, tol=1e-11
            )
        except ArpackNoConvergence:
            raise ValueError(
                "the leading dispersions are too nearly equal to separate, because t spans "
                "thousands of the kernel's time scales: use a shorter span, or method='pugachev'"
            ) from None
        values = (values - 1e-3) * size
    kept = np.flatnonzero(values > _NEGLIGIBLE * values.max())[::-1][:terms]
    return values[kept], vectors[:, kept]


def _check_size(rows: int, columns: int) -> None:
    if rows * columns > _MOST_ENTRIES:
        raise ValueError(
            f"that needs a matrix of {rows:,} by {columns:,}, and the limit is {_MOST_ENTRIES:,} "
            "entries: ask for fewer times or terms"
        )
