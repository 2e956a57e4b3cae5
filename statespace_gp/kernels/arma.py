"""Autoregressive moving averages, on a grid of times."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.problem import Array
from ..model.parameters import AMPLITUDE, Kind
from ..model.scales import Scales
from ..model.statespace import Block
from ..model.tracing import Number
from .base import check_size
from .grid import GridTerm
from .term import parameter

_MOST_LAGS = 100_000_000


def partial_autocorrelations(ar: Sequence[Number]) -> list[Number]:
    """Levinson's recursion, backwards. It raises unless the autoregression is stationary."""
    found, rest = [], list(ar)
    while rest:
        *rest, k = rest
        if not -1.0 < k < 1.0:
            raise ValueError(
                "ARMA is not stationary: 1 - ar[0] z - ... - ar[p-1] z^p has a root on or inside "
                "the unit circle. For a unit root, add a Trend"
            )
        found.append(k)
        shrink = (1.0 - k) * (1.0 + k)
        rest = [(a + k * b) / shrink for a, b in zip(rest, rest[::-1], strict=True)]
    return found[::-1]


class _Schur:
    """Polynomials 1 - sign (c[0] z + c[1] z^2 + ...) with no root in the unit disc.

    The coordinates are the inverse hyperbolic tangents of the partial autocorrelations.
    """

    def __init__(self, sign: float) -> None:
        self.sign = sign

    def values(self, x: Sequence[Number]) -> list[Number]:
        ar: list[Number] = []
        for u in x:
            k = 1.0 - 2.0 / (1.0 + np.exp(2.0 * u))
            ar = [*(a - k * b for a, b in zip(ar, ar[::-1], strict=True)), k]
        return [self.sign * a for a in ar]

    def coordinates(self, values: Sequence[float]) -> list[float]:
        return [math.atanh(k) for k in partial_autocorrelations([self.sign * c for c in values])]


_MAPS = {"ar": _Schur(1.0), "ma": _Schur(-1.0)}


class ARMA(GridTerm):
    """y[n] = ar[0] y[n-1] + ... + e[n] + ma[0] e[n-1] + ..., scaled to have sd `sigma`.

    Parameters
    ----------
    ar : sequence of p floats, or p itself
        They must be stationary, and `fit` keeps them so.
    ma : sequence of q floats, or q itself
        If they are invertible or left out, `fit` keeps them invertible.
    sigma : float
        The standard deviation of y. That of e is `innovation_sd`.
    step : float, optional
        The time from y[n] to y[n+1]: one time unit by default. Points may be missing.

    Examples
    --------
    >>> ARMA([0.5], sigma=2.0)([0, 1, 2])
    array([4., 2., 1.])
    """

    ar: Any = parameter(Kind(low=-math.inf, joint=_MAPS["ar"]), default=())
    ma: Any = parameter(Kind(low=-math.inf, joint=_MAPS["ma"]), default=())
    sigma: Any = parameter(AMPLITUDE)

    def __post_init__(self) -> None:
        vars(self).update({key: () for key in _MAPS if getattr(self, key) is None})
        super().__post_init__()
        check_size(self.state_dim)
        if None not in self.ar:
            partial_autocorrelations(self.ar)

    @property
    def state_dim(self) -> int:
        return max(len(self.ar), len(self.ma) + 1)

    @property
    def innovation_sd(self) -> float:
        """The standard deviation of e: the root of statsmodels' ``sigma2``."""
        return math.sqrt(self(0.0) / self._unit_autocovariance(1)[0])

    def blocks(self) -> list[Block]:
        """The lattice filter: its states are the autoregression's backward prediction errors.

        They are uncorrelated and of unit variance, and each stage is a rotation.
        """
        size, partial = self.state_dim, partial_autocorrelations(self.ar)
        basis = np.eye(size + 1)  # the last states, and then the new shock
        forward, rows = basis[size], []
        for j in reversed(range(size)):
            k = partial[j] if j < len(partial) else 0.0
            c = ((1.0 - k) * (1.0 + k)) ** 0.5
            rows.append(basis[j] * c - forward * k)
            forward = forward * c + basis[j] * k
        system = np.array([forward, *rows[:0:-1]])
        transition, shock = system[:, :size], system[:, size]
        # The first state is the autoregression, and the transition delays it by one step.
        loading = np.zeros(size)
        for coefficient in reversed([1.0, *self.ma]):
            loading = transition @ loading + basis[0, :size] * coefficient
        loading = loading * (self.sigma / (loading @ loading) ** 0.5)
        noise = np.outer(shock, shock)
        return [Block.discrete(transition, loading, noise, np.eye(size), self.spacing)]

    def _unit_autocovariance(self, count: int) -> Array:
        from statsmodels.tsa.arima_process import arma_acovf

        ar, ma = np.append(1.0, np.negative(self.ar)), np.append(1.0, self.ma)
        return arma_acovf(ar, ma, max(count, self.state_dim + 2))

    def covariance(self, lag: Array) -> Array:
        counts = self.count_steps(lag)
        radius = np.abs(np.roots([1.0, *np.negative(self.ar)])).max(initial=0.5)
        vanished = self.state_dim + 800 / max(1.0 - radius, 1e-15)  # it underflows by this lag
        if (last := int(min(counts.max(initial=0), vanished))) > _MOST_LAGS:
            raise ValueError(f"lags must be at most {_MOST_LAGS:,} steps, got {last:,}")
        table = self._unit_autocovariance(last + 1)
        return self.sigma**2 / table[0] * table[np.minimum(counts, last)]

    def propose(self, scales: Scales) -> dict[str, float]:
        proposed = super().propose(scales)
        for key, joint in _MAPS.items():
            held = getattr(self, key)
            x = scales.rng.standard_normal(len(held)) / np.sqrt(1 + np.arange(len(held)))
            # Beside coefficients that are given, only small ones are likely to be stationary.
            drawn = joint.values(list(x if set(held) == {None} else 0.05 * x))
            proposed |= {f"{key}[{i}]": float(c) for i, c in enumerate(drawn)}
        return proposed
