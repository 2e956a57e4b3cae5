"""Parallel expectation propagation (EP), as a sequence of Gaussian problems.

Each observation is replaced by a *site*, exp(nu f - tau f^2 / 2), which is a pseudo-observation
nu / tau with the variance 1 / tau. A sweep smooths all sites, takes each out of its own marginal
to leave a *cavity*, and renews it so that site and likelihood give the cavity the same moments.

An outlier would ask for a negative tau. It gets next to none, and only its mean is matched.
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

MOST_SWEEPS = 500

_TOLERANCE = 1e-6  # of the marginals, in their own standard deviations
_ROUNDING = 1e-3  # an error so small, which no longer falls, is put down to rounding
_PATIENCE = 12
_LEAST = 1e-12  # the smallest share of a precision that is resolved
_FARTHEST = 1e3  # how many of its own sds a site may lie from its cavity, which costs digits


class UnsettledError(ValueError):
    """The sweeps found no fixed point."""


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

    def observations(self, sites: Array) -> Normal:
        """Sites measure f from the guess, which keeps the digits of data far from zero."""
        return Normal(self.guess.mean + sites[0] / sites[1], 1 / sites[1])

    def smooth(self, sites: Array) -> tuple[float, Normal]:
        found, total = np.empty(sites.shape), 0.0
        for k, pseudo in enumerate(zip(*self.observations(sites), strict=True)):
            value, found[0, k], found[1, k] = self.smoothers[k].smooth(*pseudo)
            total += value
        return total, Normal(found[0], np.maximum(found[1], 1e-100 * self.guess.var))

    def sweep(self, sites: Array) -> Sweep:
        (nu, tau), (gaussian, marginal) = sites, self.smooth(sites)
        var = marginal.var / np.maximum(1 - tau * marginal.var, _LEAST)
        cavity = Normal(marginal.mean - var * (nu - tau * (marginal.mean - self.guess.mean)), var)
        return Sweep(sites, gaussian, marginal, cavity, self.tilt(cavity))

    def tilt(self, cavity: Normal) -> Tilt:
        return self.likelihood.tilt(self.y, self.scale, cavity)

    def renew(self, cavity: Normal, tilt: Tilt) -> Array:
        """The sites that match the tilted moments."""
        sites = np.empty((2, *cavity.mean.shape))
        least = (tilt.slope / _FARTHEST) ** 2 + _LEAST / (cavity.var + self.guess.var)
        tau = np.maximum(tilt.precision, least, out=sites[1])
        sites[0] = tilt.slope + tau * (cavity.mean - self.guess.mean + cavity.var * tilt.slope)
        return sites

    def settle(self, sites: Array | None = None) -> Sweep:
        """Sweep to a fixed point, from these sites or from the guess."""
        if sites is None:
            sites = np.array([np.zeros(self.guess.var.shape), 1 / self.guess.var])
        tolerance = _TOLERANCE if self.likelihood.log_concave else _TOLERANCE / 100
        mixer, before, best, stalled = Mixer(), None, math.inf, 0
        for _ in range(MOST_SWEEPS):
            found = self.sweep(sites)
            (mean, var), target = found.marginal, self.renew(found.cavity, found.tilt)
            if self.levels is not None:
                # Classes ignore a shift of all their latents, so sweeps would be slow to undo one.
                target[0] -= target[1] * (mean.mean(axis=0) - self.levels.mean())
            step, sd = target - sites, np.sqrt(var)
            residual = np.array(
                [(step[0] - step[1] * (mean - self.guess.mean)) * sd, step[1] * var]
            )
            error = np.abs(residual).max()
            if not error < math.inf:
                break
            if before is not None and error < _ROUNDING:
                # Many weak sites can be far off together, and each hardly at all.
                moved = np.abs(mean - before.mean) / (sd + 1e-7 * np.abs(mean))
                error = max(error, 0.1 * moved.max(), 0.1 * np.abs(before.var / var - 1).max())
                best, stalled = min(error, best), 0 if error < 0.5 * best else stalled + 1
                if error < tolerance or (stalled > _PATIENCE and error < _ROUNDING):
                    return found
            damped, mixed = mixer.advance(sites, step, residual)
            before, sites = found.marginal, np.where(mixed[1] > 0.3 * damped[1], mixed, damped)
        raise UnsettledError(f"expectation propagation did not settle in {MOST_SWEEPS} sweeps")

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
