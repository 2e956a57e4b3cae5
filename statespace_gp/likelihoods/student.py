"""Errors with heavy tails: Gaussian ones, whose precision is multiplied by a gamma variate w."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from ..core.jit import entry
from ..core.problem import Array
from ..inputs import Design, check_level
from ..model.parameters import Fixed, Kind, Param, Parameter, read_parameter
from ..model.scales import Scales
from .base import NEGLIGIBLE, Likelihood, Normal, Tilt, log_gamma_rule

_DF = Kind(partial(Scales.between, low=3, high=10), 0.5, 1000.0)
_NAME = "studentt.df"
_FOUR = Fixed(4.0)
_WINDOW = 7  # points in a running median
_BATCH = 4096  # points whose quadrature nodes are held at once


def _mixture(df: float) -> tuple[Array, Array]:
    """Values of 1 / w, rising to cover any outlier, and the logs of their weights."""
    shape = df / 2
    step = 0.6 / math.sqrt(shape + 1.5)
    logs = np.arange(math.log1p(math.sqrt(60 / shape) + 30 / shape), -600, -step)
    height = shape * math.log(shape) - math.lgamma(shape) + math.log(step / math.sqrt(math.tau))
    return np.exp(-logs), height + shape * (logs - np.exp(logs))


@entry
def _tilt(
    errors: Array, scales: Array, var: Array, inflations: Array, priors: Array, out: Array
) -> None:
    """Given w, the error has the variance 1 / p. Sums are relative to exp(`top`)."""
    for i in range(errors.size):
        square, top = errors[i] ** 2, -math.inf
        total = sum_p = sum_pp = sum_share = 0.0
        for j in range(priors.size):
            if priors[j] < top - NEGLIGIBLE and inflations[j] > 1.0:
                break
            own = scales[i] ** 2 * inflations[j]
            p = 1.0 / (var[i] + own)
            height = priors[j] - 0.5 * square * p
            if height < top - 2 * NEGLIGIBLE:
                continue
            weight = math.exp(-abs(height - top))
            if height > top:
                total, sum_p, sum_pp = total * weight, sum_p * weight, sum_pp * weight
                sum_share, top, weight = sum_share * weight, height, 1.0
            weight *= math.sqrt(p)
            total, sum_p, sum_pp = total + weight, sum_p + weight * p, sum_pp + weight * p * p
            sum_share += weight * own * p
        p = sum_p / total
        doubt = square * max(sum_pp / total - p * p, 0.0)
        out[0, i], out[1, i] = top + math.log(total), errors[i] * p
        out[2, i] = (p - doubt) / (sum_share / total + var[i] * doubt)


@entry
def _weigh(errors: Array, scales: Array, var: Array, df: float, steps: int, own: Array) -> None:
    """Climb by EM from each error's variance `own` towards the nearest mode of its log."""
    for i in range(errors.size):
        for _ in range(steps):
            share, before = own[i] / (own[i] + var[i]), own[i]
            own[i] = (df * scales[i] ** 2 + (share * errors[i]) ** 2 + share * var[i]) / (df + 1)
            if not abs(own[i] - before) > 1e-13 * before:
                break


def _entropy(shape: float) -> float:
    """What the spread of w about its mode adds to the bound, which makes it exact for known f."""
    return math.lgamma(shape) + shape * (1 - math.log(shape))


@dataclass(frozen=True, eq=False, repr=False)
class StudentT(Likelihood):
    """Errors that follow Student's t, so that outliers lose their pull.

    Their scale is the model's `noise`, added in quadrature to any `yerr`.

    Parameters
    ----------
    df : float, Fixed or Param
        The degrees of freedom, between 0.5 and 1,000. As with any parameter, `fit` learns it
        unless it is `Fixed`.

    Examples
    --------
    >>> import statespace_gp as sg
    >>> gp = sg.GP(sg.kernels.Matern32(1.0, 5.0), noise=0.1, likelihood=StudentT())
    >>> gp.condition([0.9, 1.0, 500.0, 1.2, 1.3]).predict([2.0]).mean.round(1)
    array([1.1])
    """

    df: Any = _FOUR

    noisy: ClassVar[bool] = True
    log_concave: ClassVar[bool] = False
    _rule: ClassVar[Any] = None  # an instance holds its own

    def __post_init__(self) -> None:
        read = read_parameter(self.df, _DF, _NAME)
        vars(self).update(df=read.value, _rule=read.rule)

    def parameters(self) -> dict[str, Parameter]:
        return {_NAME: Parameter(_DF, self.df, self._rule)}

    def with_values(self, values: Mapping[str, Any]) -> StudentT:
        other = copy.copy(self)
        if isinstance(df := values.get(_NAME, self.df), Fixed | Param):
            vars(other)["_rule"], df = df, df.value
        vars(other)["df"] = df
        return other

    def arguments(self) -> dict[str, Any]:
        return {"df": self.parameters()[_NAME].setting}

    def scale(self, size: int, design: Design, variance: Any) -> Array:
        return np.sqrt(variance) * np.ones(size)

    def least_variance(self, y: Array) -> float:
        return 0.0

    def tilt(self, y: Array, scale: Array, belief: Normal) -> Tilt:
        out = np.empty((3, len(y)))
        _tilt(y - belief.mean, scale, belief.var, *_mixture(self.df), out)
        return Tilt(*out)

    def commit(self, y: Array, scale: Array, belief: Normal, precision: Array, steps: int) -> Tilt:
        """Hold w at a mode, as variational inference would, so that the error is Gaussian."""
        errors, own, shape = y - belief.mean, 1 / precision, self.df / 2
        _weigh(errors, scale, belief.var, self.df, steps, own)
        w, total = scale**2 / own, own + belief.var
        prior = shape * (np.log(shape * w) - w) - math.lgamma(shape) + _entropy(shape + 0.5)
        value = prior - 0.5 * (np.log(math.tau * total) + errors**2 / total)
        return Tilt(value, errors / total, 1 / own)

    def guess(self, y: Array, scale: Array) -> Normal:
        """A value that is far from its neighbours' median is moved to it, and trusted less."""
        from scipy.ndimage import median_filter

        middle = median_filter(y, _WINDOW, mode="mirror")
        apart = np.abs(y - middle)
        usual = np.maximum(np.median(np.abs(np.diff(y))) if len(y) > 1 else 0.0, scale)
        wild = (apart > 5 * usual) & (usual > 0)
        return Normal(np.where(wild, middle, y), scale**2 + apart**2 / 4)

    def moments(self, scale: Array, belief: Normal) -> tuple[Array, Array]:
        inflation = self.df / (self.df - 2) if self.df > 2 else math.inf
        return belief.mean, belief.var + np.where(scale > 0, inflation, 0.0) * scale**2

    def mean_interval(self, scale: Array, belief: Normal, level: float) -> tuple[Array, Array]:
        return belief.interval(level)

    def interval(self, scale: Array, belief: Normal, level: float) -> tuple[Array, Array]:
        """The upper tail is convex, so Newton's method rises to the quantile from below."""
        from scipy.special import ndtr, ndtri, stdtrit

        tail, shape = (1 - check_level(level)) / 2, self.df / 2
        nodes = np.arange(-6 - (14 - math.log(tail)) / math.sqrt(shape), 6, min(shape**0.5, 2) / 3)
        points, weights = log_gamma_rule(shape, nodes)
        widths = np.maximum(-stdtrit(self.df, tail) * scale, -ndtri(tail) * np.sqrt(belief.var))
        unsure = np.flatnonzero(widths > 0)
        for first in range(0, len(unsure), _BATCH):
            own = unsure[first : first + _BATCH]
            sds = np.sqrt(belief.var[own] + np.outer(np.exp(-points), scale[own] ** 2))
            for _ in range(50):
                z = widths[own] / sds
                density = weights @ (np.exp(-0.5 * z * z) / sds) / math.sqrt(math.tau)
                widths[own] += (move := (weights @ ndtr(-z) - tail) / density)
                if (move < 1e-4 * widths[own]).all():
                    break
        return belief.mean - widths, belief.mean + widths

    def draw(self, scale: Array, latent: Array, rng: np.random.Generator) -> Any:
        return latent + scale * rng.standard_t(self.df, latent.shape)
