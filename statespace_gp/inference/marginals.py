"""Distributions of predictions that are not Gaussian: outcomes of a likelihood, and mixtures."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..core.problem import Array
from ..inputs import check_level
from ..likelihoods.base import Likelihood, Normal
from .prediction import Marginal, Prediction

_AT_ONCE = 50_000  # members times points, so as to stay in the cache
_TOLERANCE = 1e-10  # relative, of a quantile's tail probability

_weighted = partial(np.einsum, "ij,ij->j")


@dataclass(frozen=True, eq=False)
class Outcomes:
    """New observations, given a `belief` about latent values.

    Unless they are to `scatter` as the likelihood says, it describes their expected values.
    """

    likelihood: Likelihood
    scale: Array
    belief: Marginal
    scatter: bool = True

    @property
    def expected(self) -> Outcomes:
        return replace(self, scatter=False)

    def interval(self, level: float) -> tuple[Array, Array]:
        find = self.likelihood.interval if self.scatter else self.likelihood.mean_interval
        return find(self.scale, _matching(self.belief, level), level)


@dataclass(frozen=True, eq=False)
class Mixture:
    """A weighted average of marginals. Each one's weight is a number, or broadcasts against it.

    A member that is not Gaussian counts as the Gaussian with the same interval.
    """

    members: Sequence[Any]
    weights: Array

    @property
    def expected(self) -> Mixture:
        """It exists only if the members are `Outcomes`."""
        return Mixture([member.expected for member in self.members], self.weights)

    def interval(self, level: float) -> tuple[Array, Array]:
        tail = (1 - check_level(level)) / 2
        members = [_matching(member, level) for member in self.members]
        shape = members[0].mean.shape
        flat = [
            [np.broadcast_to(values, shape).reshape(-1) for values in (*member, weight)]
            for member, weight in zip(members, self.weights, strict=True)
        ]
        ends, size = np.empty((2, members[0].mean.size)), max(_AT_ONCE // len(members), 1)
        for first in range(0, ends.shape[1], size):
            own = slice(first, first + size)
            means, var, weights = (np.array([row[k][own] for row in flat]) for k in range(3))
            for end, sign in zip(ends, (1, -1), strict=True):
                end[own] = sign * _lower_quantile(sign * means, np.sqrt(var), weights, tail)
        return ends[0].reshape(shape), ends[1].reshape(shape)


def mix(members: Sequence[Prediction], weights: Any = None) -> Prediction:
    """Average predictions for the same times.

    The weights are equal by default, and have shape (members,) or (members, m).

    Examples
    --------
    >>> low, high = (Prediction(np.zeros(1), np.full(1, m), np.ones(1)) for m in (-9.0, 9.0))
    >>> np.round(mix([low, high]).interval(0.5), 6).tolist()
    [[-9.0], [9.0]]
    """
    first, weights = members[0], np.ones(len(members)) if weights is None else np.asarray(weights)
    weights = weights / weights.sum(axis=0)
    shares = weights[..., None] if first.columns else weights
    pairs = list(zip(shares, members, strict=True))
    mean = np.asarray(sum(share * member.mean for share, member in pairs))
    with np.errstate(invalid="ignore"):
        var = sum(share * (member.var + (member.mean - mean) ** 2) for share, member in pairs)
    var = np.where(np.isinf(mean), np.inf, var)
    each: list[Any] = [member.marginal or Normal(member.mean, member.var) for member in members]
    marginal: Marginal = Mixture(each, shares)
    if isinstance(each[0], Outcomes) and not each[0].likelihood.noisy:
        # Counts and labels are far from Gaussian, and only their latent values differ.
        marginal = replace(each[0], belief=Mixture([own.belief for own in each], shares))
    return Prediction(first.t, mean, var, first.name, first.history, marginal, first.columns)


def _matching(marginal: Marginal, level: float) -> Normal:
    """The Gaussian that has the same interval at this level."""
    from scipy.special import ndtri

    if isinstance(marginal, Normal):
        return marginal
    low, high = marginal.interval(level)
    return Normal((low + high) / 2, ((high - low) / (2 * ndtri((1 - level) / 2))) ** 2)


def _lower_quantile(means: Array, sds: Array, weights: Array, tail: float) -> Array:
    """Newton's method in each column, with bisection where it would leave the bracket."""
    from scipy.special import ndtr, ndtri

    own = means + ndtri(tail) * sds
    low, high, x = own.min(axis=0), own.max(axis=0), _weighted(weights, own)
    if len(columns := np.flatnonzero((sds == 0).any(axis=0))):  # try a point that has mass first
        point = means[sds[:, columns].argmin(axis=0), columns]
        with np.errstate(all="ignore"):
            shares = ndtr((point - means[:, columns]) / sds[:, columns])  # NaN at the point itself
        below, reached = (
            _weighted(weights[:, columns], np.nan_to_num(shares, nan=side)) for side in (0.0, 1.0)
        )
        holds = (below < tail) & (tail <= reached)
        x[columns[holds]] = low[columns[holds]] = high[columns[holds]] = point[holds]
    sds, open_ = np.maximum(sds, 1e-300), np.flatnonzero(low < high)
    for _ in range(200):
        if not len(open_):
            break
        here, sd, weight = x[open_], sds[:, open_], weights[:, open_]
        with np.errstate(all="ignore"):
            z = (here - means[:, open_]) / sd
            excess = _weighted(weight, ndtr(z)) - tail
            step = here - excess * np.sqrt(2 * np.pi) / _weighted(weight, np.exp(-0.5 * z * z) / sd)
        a = low[open_] = np.where(excess < 0, here, low[open_])
        b = high[open_] = np.where(excess < 0, high[open_], here)
        step = np.where((a < step) & (step < b), step, 0.5 * (a + b))
        unsettled = (np.abs(excess) > _TOLERANCE * tail) & (step != here)
        open_ = open_[unsettled]
        x[open_] = step[unsettled]
    return x
