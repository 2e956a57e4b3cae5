"""Averages predictions of any kind: Gaussian ones, and those of other likelihoods."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...core.problem import Array
from ...likelihoods.base import Normal
from ..criticism import Residuals
from ..mixture import Mixture, matching, mix, moments
from ..outcomes import ByClass, Outcomes, Rates
from ..prediction import Prediction

_UNEVEN = 0.25  # a share of the draws: the effective number below which weights are not trusted
_MOST_AFRESH = 5


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MixedOutcomes(Outcomes):
    """Counts or labels whose latent function is a mixture.

    An interval is that for the Gaussian which has the mixture's own interval at the same level.
    """

    latent: Mixture

    def _belief(self, level: float) -> Normal:
        mean, var = matching(self.latent, level)
        return Normal(mean[None], var[None])

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        return self.likelihood.interval(self.scale, self._belief(level), level)

    def mean_interval(self, level: float = 0.95) -> tuple[Array, Array]:
        return self.likelihood.mean_interval(self.scale, self._belief(level), level)


class MixedRates(MixedOutcomes):
    """As `Rates`."""

    interval = MixedOutcomes.mean_interval


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LeftOut(Residuals):
    """`Residuals` whose densities are those of mixtures, and not of Gaussians."""

    _log_density: Array = field(repr=False)

    @property
    def log_density(self) -> Array:
        return self._log_density


def _merged(members: Sequence[Any], weights: Array) -> Any:
    """The first member, with the mixture's moments. Each time may have weights of its own."""
    first = members[0]
    mean, var = moments(members, weights[..., None] if isinstance(first, ByClass) else weights)
    if not isinstance(first, Outcomes):
        return replace(first, mean=mean, var=var)
    belief = Normal(*moments([member.belief for member in members], weights))
    scale = np.sqrt(sum(w * member.scale**2 for w, member in zip(weights, members, strict=True)))
    return replace(first, mean=mean, var=var, belief=belief, scale=scale)


def pool(members: Sequence[Any], weights: Array) -> Prediction:
    """The mixture. With a column for each class, its intervals come from its moments."""
    first = members[0]
    if isinstance(first, ByClass):
        return _merged(members, weights)
    if not isinstance(first, Outcomes) or first.likelihood.noisy:
        return mix(members, weights)
    latent = mix([Prediction(m.t, m.belief.mean[0], m.belief.var[0]) for m in members], weights)
    kind = MixedRates if isinstance(first, Rates) else MixedOutcomes
    return kind(**vars(_merged(members, weights)), latent=latent)


@np.errstate(invalid="ignore")
def pool_left_out(members: Sequence[Any], afresh: Callable[[int], float]) -> Any:
    """Predict each value from the others, by reweighting draws that have seen it.

    The weights are the reciprocals of its densities, cut at sqrt(draws) times their mean.
    For the values whose weights are the most uneven, `afresh` gives the log density instead.
    """
    logs = np.array([member.log_density for member in members])
    seen = np.isfinite(logs).all(axis=0)
    logs[:, ~seen] = 0.0
    weights = np.exp(logs.min(axis=0) - logs)
    effective = weights.sum(axis=0) ** 2 / np.einsum("ij,ij->j", weights, weights)
    np.minimum(weights, len(members) ** 0.5 * weights.mean(axis=0), out=weights)
    weights /= weights.sum(axis=0)
    top, found = logs.max(axis=0), _merged(members, weights)
    density = np.where(seen, top + np.log((weights * np.exp(logs - top)).sum(axis=0)), -np.inf)
    for i in np.argsort(effective)[:_MOST_AFRESH]:
        if effective[i] < _UNEVEN * len(members):
            density[i] = afresh(i)
    if isinstance(found, Outcomes):
        return replace(found, log_density=density)
    return LeftOut(**vars(found), _log_density=density)
