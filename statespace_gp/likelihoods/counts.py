"""Counts whose log rate is the latent function."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..core.jit import entry, inlined
from ..core.problem import Array
from ..inputs import Data, Design, check_level
from .base import NEGLIGIBLE, Likelihood, Normal, Tilt, log_gamma_rule, refuse_values
from .classes import probit

_LARGEST = 2.0**53  # beyond which floats cannot count
_NODES = np.arange(-14.0, 6.1, 0.5)[:, None]
_VAGUE = 5.0  # a width of f beside which that wall is thin
_BATCH = 4096  # points whose quadrature nodes are held at once


@inlined
def _mode(y: float, mean: float, var: float) -> float:
    """Where y f - exp(f) - (f - mean)^2 / 2 var is highest, less `mean`.

    With w = var exp(f), that is where w + log w = b. Newton's method on log w descends to it.
    """
    b = math.log(var) + mean + var * y
    u = math.log(b) if b > 1.0 else b
    for _ in range(50):
        w = math.exp(u)
        move = (w + u - b) / (w + 1.0)
        u -= move
        if not move > 1e-7:
            break
    return u - math.log(var) - mean if u > 0.0 else var * y - math.exp(u)


@inlined
def _log_mass(y: float, f: float) -> float:
    """The Poisson log probability at the rate exp(f), keeping its digits for large counts."""
    if y < 1e3:
        return y * f - math.exp(f) - math.lgamma(y + 1.0)
    gap = f - math.log(y)
    return y * (gap - math.expm1(gap)) - 0.5 * math.log(math.tau * y) - 1.0 / (12.0 * y)


@inlined
def _tilt_vague_zero(mean: float, var: float) -> tuple[float, float, float]:
    """A zero means that f is below g, the log of an exponential variate. Integrate over g."""
    sd, total, first, second = math.sqrt(var), 0.0, 0.0, 0.0
    centre = probit(-mean / sd)[0]
    for j in range(-60, 9):
        value, slope, bend = probit((0.4 * j - mean) / sd)
        weight = 0.4 * math.exp(0.4 * j - math.exp(0.4 * j) + value - centre)
        total, first = total + weight, first + weight * slope
        second += weight * (bend - slope * slope)
    slope = first / total
    bend = second / total + slope * slope
    return centre + math.log(total), -slope / sd, bend / (var * max(1.0 - bend, 1e-12))


@entry
def _tilt(counts: Array, means: Array, variances: Array, out: Array) -> None:
    """The trapezoid rule in d, the distance of f from the mode. The rate is `rate` (1 + g)."""
    for i in range(counts.size):
        y, var = counts[i], max(variances[i], 1e-100)
        offset = _mode(y, means[i], var)
        rate = math.exp(means[i] + offset)
        sharp = rate * var > 1.0  # whether y says more than the belief does
        sd = math.sqrt(var / (1.0 + rate * var))
        if sd > _VAGUE and y == 0.0:
            out[0, i], out[1, i], out[2, i] = _tilt_vague_zero(means[i], var)
            continue
        step = 1 / (1.25 / sd + 1.5)  # short enough for the peak, and for the rate's steep wall
        total, sum_d, sum_dd, sum_g, sum_dg = 1.0, 0.0, 0.0, 0.0, 0.0
        for move in (step, -step):
            d, g, growth = 0.0, 0.0, math.expm1(move)
            for _ in range(10_000):
                d, g = d + move, min(g + growth * (1.0 + g), 1e300)
                fall = rate * (g - d) + 0.5 * d * d / var
                if not fall < NEGLIGIBLE:
                    break
                weight = math.exp(-fall)
                total += weight
                sum_d, sum_dd = sum_d + weight * d, sum_dd + weight * d * d
                sum_g, sum_dg = sum_g + weight * g, sum_dg + weight * d * g
        d, g = sum_d / total, sum_g / total
        height = _log_mass(y, means[i] + offset) - 0.5 * offset * offset / var
        out[0, i] = height + math.log(total * step / math.sqrt(math.tau * var))
        out[1, i] = (offset + d) / var if sharp else y - rate * (1.0 + g)
        out[2, i] = rate * (sum_dg / total - d * g) / (sum_dd / total - d * d)


def _distribution(count: Array, mean: Array, sd: Array) -> Array:
    """P(y <= count), which is P(log G > f) for a gamma variate G of shape count + 1.

    The rule integrates over whichever of the two is the narrower.
    """
    from scipy.special import gammaincc, ndtr

    shape, chance = count + 1, np.empty(len(count))
    own = sd**2 * shape > 1
    points, weights = log_gamma_rule(shape[own], _NODES)
    chance[own] = (weights * ndtr((np.log(shape[own]) + points - mean[own]) / sd[own])).sum(axis=0)
    nodes, own = _NODES[_NODES[:, 0] >= -6], ~own
    weights = np.exp(-0.5 * nodes[:, 0] ** 2)
    chance[own] = (
        weights @ gammaincc(shape[own], np.exp(mean[own] + sd[own] * nodes)) / sum(weights)
    )
    return chance


@np.errstate(over="ignore")
def _quantile(share: float, mean: Array, sd: Array) -> Array:
    """The least count whose distribution function reaches `share`, by bisection."""
    from scipy.special import ndtri

    plain = np.exp(mean + sd * ndtri(share))  # right, if the count's own scatter is negligible
    # Whatever the rate's spread, the quantile lies within a few of the count's sds of that.
    reach = (abs(ndtri(share)) + 2) * (np.sqrt(np.minimum(plain, _LARGEST)) + 2) * (plain < 1e12)
    low, high = np.maximum(np.floor(plain - reach), 0), np.ceil(plain + reach)
    while (open_ := np.flatnonzero((low < high) & (plain < 1e12))).size:
        middle = (low[open_] + high[open_]) // 2
        reached = _distribution(middle, mean[open_], sd[open_]) >= share
        high[open_[reached]], low[open_[~reached]] = middle[reached], middle[~reached] + 1
    return high


@dataclass(frozen=True, eq=False, repr=False)
class Poisson(Likelihood):
    """Counts with the expectation ``exposure * exp(f)``.

    Methods take `exposure=` with the data or times: a bin's length, a population, or any other
    size. It is 1 by default.

    Examples
    --------
    >>> import statespace_gp as sg
    >>> gp = sg.GP(sg.kernels.Matern32(1.0, 5.0), likelihood=Poisson())
    >>> posterior = gp.condition([3, 5, 9, 4], exposure=[1, 2, 3, 1])
    >>> posterior.forecast(1, exposure=10).interval(0.9)
    (array([10.]), array([64.]))
    """

    exposed: ClassVar[bool] = True

    def check(self, data: Data) -> None:
        y, exposure = data.y, data.observed.exposure
        bad = (y < 0) | (y > _LARGEST) | (y != np.rint(y))
        refuse_values(bad, y, data, "Poisson needs y to be counts: 0, 1, 2, ...")
        if exposure is not None:
            refuse_values(
                exposure <= 0, exposure, data, "exposure must be positive where y is given"
            )

    def scale(self, size: int, design: Design, variance: Any) -> Array:
        return np.ones(size) if design.exposure is None else design.exposure

    def least_variance(self, y: Array) -> float:
        return float(1 / (1 + y.max(initial=0.0)))

    def preferences(self, y: Array) -> Any:
        from scipy import sparse

        each = sparse.identity(len(y), format="csr")
        return None if y.all() else sparse.vstack([-each, each[y > 0]])

    def tilt(self, y: Array, scale: Array, belief: Normal) -> Tilt:
        out = np.empty((3, len(y)))
        _tilt(y, belief.mean + np.log(scale), belief.var, out)
        return Tilt(*out)

    def guess(self, y: Array, scale: Array) -> Normal:
        rate = (y.sum() + 0.5) / (scale.sum() or 1.0)
        extra = np.minimum(rate * scale, 0.5)  # a zero says little where few were expected
        return Normal(np.log((y + extra) / scale), 1 / (y + extra))

    @np.errstate(over="ignore", invalid="ignore")
    def moments(self, scale: Array, belief: Normal) -> tuple[Array, Array]:
        mean = scale * np.exp(belief.mean + belief.var / 2)
        return mean, mean + mean**2 * np.expm1(belief.var)

    @np.errstate(over="ignore")
    def mean_interval(self, scale: Array, belief: Normal, level: float) -> tuple[Array, Array]:
        low, high = belief.interval(level)
        return scale * np.exp(low), scale * np.exp(high)

    @np.errstate(divide="ignore")
    def interval(self, scale: Array, belief: Normal, level: float) -> tuple[Array, Array]:
        tail, ends = (1 - check_level(level)) / 2, np.empty((2, len(scale)))
        mean, sd = belief.mean + np.log(scale), np.sqrt(belief.var)
        for first in range(0, len(scale), _BATCH):
            own = slice(first, first + _BATCH)
            ends[:, own] = [_quantile(share, mean[own], sd[own]) for share in (tail, 1 - tail)]
        return ends[0], ends[1]

    @np.errstate(over="ignore")
    def draw(self, scale: Array, latent: Array, rng: np.random.Generator) -> Any:
        rate = scale * np.exp(latent)
        return np.where(rate < _LARGEST, rng.poisson(np.minimum(rate, _LARGEST)), rate)
