"""Parallel expectation propagation (EP), as a sequence of Gaussian problems.

Each observation is replaced by a *site*, exp(nu f - tau f^2 / 2), which is a pseudo-observation
nu / tau with the variance 1 / tau. A sweep smooths all sites, takes each out of its own marginal
to leave a *cavity*, and renews it so that site and likelihood give the cavity the same moments.

An outlier would ask for a negative tau. It gets next to none, and only its mean is matched.
Outliers that contradict each other can then take turns at being believed for ever. Such sites are
*committed*: they follow a variational update, which climbs a bound and so cannot cycle.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.problem import Array
from ..likelihoods.base import Likelihood, Normal, Tilt
from .base import LOG_TAU
from .mixing import Mixer
from .pseudo import Smoother

MOST_SWEEPS = 1000

_TOLERANCE = 1e-6  # of the marginals, in their own standard deviations
_ROUNDING = 1e-4  # an error so small, which no longer falls, is put down to rounding
_REACH = 0.3
_ROUND = 20  # sweeps between judgements of progress
_LEAST = 1e-12  # the smallest share of a precision that is resolved
_FARTHEST = 1e3  # how many of its own sds a site may lie from its cavity, which costs digits
_EXTREME = "the parameters are too extreme for the posterior to be resolved in double precision"


class Sweep(NamedTuple):
    """All arrays have shape (latents, n), and `sites` is nu and tau of that shape."""

    sites: Array
    gaussian: float  # the log-likelihood of the pseudo-observations
    marginal: Normal
    cavity: Normal
    tilt: Tilt


class Propagation:
    """One problem. `levels` are the latent functions' prior means, if there are several."""

    def __init__(
        self,
        smoothers: Sequence[Smoother],
        likelihood: Likelihood,
        y: Array,
        scale: Array,
        guess: Normal,
        levels: Array | None,
    ) -> None:
        self.smoothers, self.likelihood, self.y, self.scale = smoothers, likelihood, y, scale
        self.guess, self.levels = guess, levels
        self.committed = np.zeros(0, np.intp)

    def observations(self, sites: Array) -> Normal:
        """Sites measure f from the guess, which keeps the digits of data far from zero."""
        return Normal(self.guess.mean + sites[0] / sites[1], 1 / sites[1])

    def smooth(self, sites: Array) -> tuple[float, Normal]:
        found, total = np.empty(sites.shape), 0.0
        for k, pseudo in enumerate(zip(*self.observations(sites), strict=True)):
            value, found[0, k], found[1, k] = self.smoothers[k].smooth(*pseudo)
            total += value
            if not found[1, k].all() and np.any(
                (found[0, k] != self.smoothers[k].mean) > found[1, k].astype(bool)
            ):
                raise ValueError(_EXTREME)  # a mean has moved, so its variance is lost to rounding
        return total, Normal(found[0], np.maximum(found[1], 1e-100 * self.guess.var))

    def sweep(self, sites: Array) -> Sweep:
        (nu, tau), (gaussian, marginal) = sites, self.smooth(sites)
        var = marginal.var / np.maximum(1 - tau * marginal.var, _LEAST)
        cavity = Normal(marginal.mean - var * (nu - tau * (marginal.mean - self.guess.mean)), var)
        return Sweep(sites, gaussian, marginal, cavity, self.tilt(cavity, tau, 3))

    def tilt(self, cavity: Normal, tau: Array, steps: int = 1000) -> Tilt:
        """Committed sites take `steps` from their present precisions `tau`."""
        tilt = self.likelihood.tilt(self.y, self.scale, cavity)
        if (own := self.committed).size:
            belief = Normal(cavity.mean[:, own], cavity.var[:, own])
            found = self.likelihood.commit(self.y[own], self.scale[own], belief, tau[:, own], steps)
            for whole, part in zip(tilt, found, strict=True):
                whole[..., own] = part
        return tilt

    def renew(self, cavity: Normal, tilt: Tilt) -> Array:
        """The sites that match the tilted moments."""
        sites = np.empty((2, *cavity.mean.shape))
        least = (tilt.slope / _FARTHEST) ** 2 + _LEAST / (cavity.var + self.guess.var)
        tau = np.maximum(tilt.precision, least, out=sites[1])
        sites[0] = tilt.slope + tau * (cavity.mean - self.guess.mean + cavity.var * tilt.slope)
        return sites

    def correction(self, found: Sweep) -> tuple[Array, Array]:
        """The step to the renewed sites, and its effect on each marginal in that one's units."""
        (mean, var), step = found.marginal, self.renew(found.cavity, found.tilt)
        if self.levels is not None:
            # Classes ignore a shift of all their latents, so sweeps would be slow to undo one.
            step[0] -= step[1] * (mean.mean(axis=0) - self.levels.mean())
        step -= found.sites
        residual = step * var
        residual[0] = (step[0] - step[1] * (mean - self.guess.mean)) * np.sqrt(var)
        return step, residual

    def settle(self, sites: Array | None = None) -> Sweep:
        """Sweep to a fixed point, from these sites or from the guess."""
        if sites is None:
            sites = np.array([np.zeros(self.guess.var.shape), 1 / self.guess.var])
        concave = self.likelihood.log_concave
        # With outliers the evidence is not stationary, so it keeps fewer of the sites' digits.
        tolerance, boldest = (_TOLERANCE, 1.0) if concave else (_TOLERANCE / 100, 0.8)
        mixer, before, earlier = Mixer(boldest, _REACH), None, math.inf
        for _ in range(MOST_SWEEPS // _ROUND):
            swings, largest = np.zeros(len(self.y)), 0.0
            for count in range(_ROUND):
                found = self.sweep(sites)
                step, residual = self.correction(found)
                worst = error = float(np.abs(residual).max())
                if not worst < math.inf:
                    raise ValueError(_EXTREME)
                if worst < _ROUNDING:  # many weak sites can be far off together, yet each hardly
                    error = max(worst, _change(before, found.marginal) if before else 0.0)
                if error < tolerance and (before or worst < tolerance / len(self.y)):
                    return found
                if count > _ROUND // 2:
                    swings = np.maximum(swings, np.abs(residual).max(axis=(0, 1)))
                    largest = max(largest, error)
                damped, mixed = mixer.advance(sites, step, residual, worst)
                before, sites = found.marginal, np.where(mixed[1] > damped[1] / 3, mixed, damped)
            if largest > earlier / 5:  # the round got nowhere
                if largest < _ROUNDING:
                    return found
                mixer = Mixer(boldest, min(mixer.reach, largest) / 10)
                if not concave:
                    torn = np.flatnonzero(swings > swings.max() / 20)
                    self.committed = np.union1d(self.committed, torn)
            earlier = largest
        raise ValueError(f"expectation propagation did not settle in {MOST_SWEEPS} sweeps")

    def evidence(self, found: Sweep) -> float:
        """The Gaussian log-likelihood, with each site's score exchanged for its observation's."""
        pseudo = self.observations(found.sites)
        total = pseudo.var + found.cavity.var
        deviance = np.log(total) + (pseudo.mean - found.cavity.mean) ** 2 / total + LOG_TAU
        return float(found.gaussian + found.tilt.log_density.sum() + 0.5 * deviance.sum())

    def gradient(self, x: Array, sites: Array) -> Array:
        """Of the Gaussian log-likelihood. Where all moments match, it is the evidence's too."""
        triples = zip(self.smoothers, *self.observations(sites), strict=True)
        return np.sum([smoother.gradient(x, *pseudo) for smoother, *pseudo in triples], axis=0)


def _change(old: Normal, new: Normal) -> float:
    """About the error that is left after a sweep which moves the marginals this much."""
    moved = np.abs(new.mean - old.mean) / (np.sqrt(new.var) + 1e-7 * np.abs(new.mean))
    return 0.1 * float(max(moved.max(), np.abs(old.var / new.var - 1).max()))
