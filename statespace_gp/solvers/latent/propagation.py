"""Parallel expectation propagation (EP), as a sequence of Gaussian problems.

Each observation is replaced by a Gaussian *site*: a pseudo-observation with the precision tau. A
sweep smooths all sites, takes each out of its own marginal to leave a *cavity*, and renews it so
that site and likelihood give the cavity the same mean and variance. `sites` has the arithmetic.

An outlier would ask for a negative tau. It gets next to none, and only its mean is matched.
Outliers that contradict each other can then take turns at being believed for ever. Such sites are
*committed*: they follow a variational update, which climbs a bound and so cannot cycle.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...core.problem import Array
from ...likelihoods.base import Likelihood, Normal, Tilt
from ..base import LOG_TAU
from .mixing import Mixer
from .pseudo import Smoother
from .sites import change, remove, renew, weigh

MOST_SWEEPS = 1000
TOLERANCE = 1e-6  # of the marginals, in their own standard deviations

_ROUNDING = 1e-4  # an error so small, which no longer falls, is put down to rounding
_REACH = 0.3
_ROUND = 20  # sweeps between judgements of progress
_EXTREME = "the parameters are too extreme for the posterior to be resolved in double precision"


class Sweep(NamedTuple):
    sites: Array
    gaussian: float  # the log-likelihood of the pseudo-observations
    marginal: Array
    cavity: Array
    tilt: Tilt


@dataclass(eq=False)
class Propagation:
    """One problem, whose smoother has been prepared."""

    smoother: Smoother
    likelihood: Likelihood
    y: Array
    scale: Array
    guess: Array
    committed: Array = field(default_factory=lambda: np.zeros(0, np.intp))

    def observations(self, sites: Array) -> Normal:
        variance = 1 / sites[1]
        return Normal(self.guess[0] + sites[0] * variance, variance)

    def smooth(self, sites: Array) -> tuple[float, Array]:
        """The log-likelihood of the pseudo-observations, and the marginals that they give."""
        value, marginal = self.smoother.smooth(*self.observations(sites))
        mean, var = marginal
        if not var.min() > 0:
            if np.any((mean != self.smoother.mean) & (var <= 0)):  # so it is lost to rounding
                raise ValueError(_EXTREME)
            np.maximum(var, 1e-100 * self.guess[1], out=var)
        return value, marginal

    def sweep(self, sites: Array) -> Sweep:
        (gaussian, marginal), cavity = self.smooth(sites), np.empty(sites.shape)
        remove(sites, self.guess, marginal, cavity)
        return Sweep(sites, gaussian, marginal, cavity, self.tilt(cavity, sites, steps=3))

    def tilt(self, cavity: Array, sites: Array, steps: int = 1000) -> Tilt:
        """Committed sites take `steps` from where they are."""
        tilt = self.likelihood.tilt(self.y, self.scale, Normal(cavity[0], cavity[1]))
        if (own := self.committed).size:
            belief, tau = Normal(*cavity.take(own, axis=1)), sites[1, own]
            found = self.likelihood.commit(self.y[own], self.scale[own], belief, tau, steps)
            for whole, part in zip(tilt, found, strict=True):
                whole[own] = part
        return tilt

    def renewed(self, cavity: Array, tilt: Tilt) -> Array:
        sites = np.empty(cavity.shape)
        renew(self.guess, cavity, tilt.slope, tilt.precision, sites)
        return sites

    def correction(self, found: Sweep) -> tuple[Array, Array, float]:
        """The step to the renewed sites, its effect on each marginal, and the largest effect."""
        step, residual = self.renewed(found.cavity, found.tilt), np.empty(self.guess.shape)
        if (worst := weigh(found.sites, self.guess, found.marginal, step, residual)) == math.inf:
            raise ValueError(_EXTREME)
        return step, residual, worst

    def settle(self, sites: Array | None = None, tolerance: float = TOLERANCE) -> Sweep:
        """Sweep to a fixed point, from these sites or from the guess."""
        if sites is None:
            sites = np.array([0 * self.guess[0], 1 / self.guess[1]])
        concave = self.likelihood.log_concave
        # With outliers the evidence is not stationary, so it needs more of the sites' digits.
        tolerance, boldest = (tolerance, 1.0) if concave else (tolerance / 100, 0.8)
        mixer, before, earlier = Mixer(sites.shape, boldest, _REACH), None, math.inf
        for _ in range(MOST_SWEEPS // _ROUND):
            swings, largest = np.zeros(len(self.y)), 0.0
            for count in range(_ROUND):
                found = self.sweep(sites)
                step, residual, worst = self.correction(found)
                error = worst * len(self.y)  # many weak sites can be far off together
                judged = count > _ROUND // 2
                if before is not None and (judged or worst < tolerance):
                    error = min(error, max(worst, 0.1 * change(before, found.marginal)))
                if error < tolerance:
                    return found
                if judged:
                    swings = np.maximum(swings, np.abs(residual).max(axis=0))
                    largest = max(largest, error)
                damped, mixed = mixer.advance(sites, step, residual, worst)
                before, sites = found.marginal, mixed
                if mixed is not damped and (rash := 3 * mixed[1] < damped[1]).any():
                    sites[:, rash] = damped[:, rash]
            if largest > earlier / 5:  # the round got nowhere
                if largest < _ROUNDING:
                    return found
                mixer = Mixer(sites.shape, boldest, min(mixer.reach, swings.max()) / 10)
                if not concave:
                    torn = np.flatnonzero(swings > swings.max() / 20)
                    self.committed = np.union1d(self.committed, torn)
            earlier = largest
        raise ValueError(f"expectation propagation did not settle in {MOST_SWEEPS:,} sweeps")

    def evidence(self, found: Sweep) -> float:
        """The Gaussian log-likelihood, with each site's score exchanged for its observation's."""
        pseudo, (mean, var) = self.observations(found.sites), found.cavity
        deviance = np.log(pseudo.var + var) + (pseudo.mean - mean) ** 2 / (pseudo.var + var)
        exchange = found.tilt.log_density.sum() + 0.5 * (deviance.sum() + mean.size * LOG_TAU)
        return float(found.gaussian + exchange)

    def gradient(self, x: Array, sites: Array) -> Array:
        """Of the Gaussian log-likelihood. Where all moments match, it is the evidence's too."""
        return self.smoother.gradient(x, *self.observations(sites))

    def doubt(self, found: Sweep) -> Array:
        """How much more an outlier leaves f to stray than its marginal says, over that one's v^2.

        It is the variance of the site's nu that would make up the difference.
        """
        (mean, var), cavity = found.marginal, Normal(*found.cavity)
        _, slope, precision = self.likelihood.tilt(self.y, self.scale, cavity)
        spread = cavity.var / (1 + precision * cavity.var)
        spread += (cavity.mean + cavity.var * slope - mean) ** 2
        unmatched = precision < 0
        unmatched[self.committed] = True
        return np.where(unmatched & (spread > var), (spread / var - 1) / var, 0.0)
