"""A prediction that averages over several models, or several draws of a model's parameters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from ..core.problem import Array
from ..inputs import check_level
from .prediction import Prediction

_AT_ONCE = 50_000  # members times points, so as to stay in the cache
_TOLERANCE = 1e-10  # relative, of a quantile's tail probability


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Mixture(Prediction):
    """A mixture at each time. `mean`, `var` and `interval` are the mixture's own.

    For `interval`, a member that is not Gaussian counts as the Gaussian with the same interval.

    Attributes
    ----------
    members : tuple of Prediction
    weights : ndarray
        Their shares, which add up to one.
    """

    members: tuple[Prediction, ...]
    weights: Array

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The interval (low, high) that holds the fraction `level`, with equal tails."""
        tail, ends = (1 - check_level(level)) / 2, np.empty((2, len(self)))
        members = [matching(member, level) for member in self.members]
        size = max(_AT_ONCE // len(self.members), 1)
        for first in range(0, len(self), size):
            own = slice(first, first + size)
            means = np.array([mean[own] for mean, _ in members])
            sds = np.sqrt([var[own] for _, var in members])
            for end, sign in zip(ends, (1, -1), strict=True):
                end[own] = sign * _lower_quantile(sign * means, sds, self.weights, tail)
        return ends[0], ends[1]


def mix(members: Sequence[Prediction], weights: Any = None) -> Mixture:
    """Average predictions for the same times, by default with equal weights.

    Examples
    --------
    >>> low, high = (Prediction(np.zeros(1), np.full(1, m), np.ones(1)) for m in (-9.0, 9.0))
    >>> np.round(mix([low, high]).interval(0.5), 6).tolist()
    [[-9.0], [9.0]]
    """
    weights = np.ones(len(members)) if weights is None else np.array(weights, float)
    weights /= weights.sum()
    first, (mean, var) = members[0], moments(members, weights)
    return Mixture(
        first.t, mean, var, first.name, first.history, members=tuple(members), weights=weights
    )


def moments(members: Sequence[Any], weights: Array) -> tuple[Array, Array]:
    """The mean and variance of a mixture of anything that has a `mean` and a `var`."""
    pairs = list(zip(weights, members, strict=True))
    mean = np.asarray(sum(weight * member.mean for weight, member in pairs))
    with np.errstate(invalid="ignore"):
        var = sum(weight * (member.var + (member.mean - mean) ** 2) for weight, member in pairs)
    return mean, np.where(np.isinf(mean), np.inf, var)


def matching(prediction: Prediction, level: float) -> tuple[Array, Array]:
    """The mean and variance of the Gaussian that has the same interval at this level."""
    if type(prediction) is Prediction:
        return prediction.mean, prediction.var
    low, high = prediction.interval(level)
    return (low + high) / 2, ((high - low) / (2 * ndtri((1 - level) / 2))) ** 2


def _lower_quantile(means: Array, sds: Array, weights: Array, tail: float) -> Array:
    """Newton's method in each column, with bisection where it would leave the bracket."""
    own = means + ndtri(tail) * sds
    low, high, x = own.min(axis=0), own.max(axis=0), weights @ own
    if len(columns := np.flatnonzero((sds == 0).any(axis=0))):  # try a point that has mass first
        point = means[sds[:, columns].argmin(axis=0), columns]
        with np.errstate(all="ignore"):
            shares = ndtr((point - means[:, columns]) / sds[:, columns])  # NaN at the point itself
        below, reached = (weights @ np.nan_to_num(shares, nan=side) for side in (0.0, 1.0))
        holds = (below < tail) & (tail <= reached)
        x[columns[holds]] = low[columns[holds]] = high[columns[holds]] = point[holds]
    sds, open_ = np.maximum(sds, 1e-300), np.flatnonzero(low < high)
    for _ in range(200):
        if not len(open_):
            break
        here, sd = x[open_], sds[:, open_]
        with np.errstate(all="ignore"):
            z = (here - means[:, open_]) / sd
            excess = weights @ ndtr(z) - tail
            step = here - excess * np.sqrt(2 * np.pi) / (weights @ (np.exp(-0.5 * z * z) / sd))
        a = low[open_] = np.where(excess < 0, here, low[open_])
        b = high[open_] = np.where(excess < 0, high[open_], here)
        step = np.where((a < step) & (step < b), step, 0.5 * (a + b))
        unsettled = (np.abs(excess) > _TOLERANCE * tail) & (step != here)
        open_ = open_[unsettled]
        x[open_] = step[unsettled]
    return x
