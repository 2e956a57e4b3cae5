"""The arithmetic of a sweep, compiled so that each step is one pass over the points.

Arrays have shape (n,), or are pairs of those: a mean and a variance, or a site's nu and tau. A
site is exp(nu d - tau d^2 / 2), where d is the distance of f from a fixed first `guess`. That
keeps the digits of data far from zero.
"""

import math

from ...core.jit import entry
from ...core.problem import Array

_LEAST = 1e-12  # the smallest share of a precision that is resolved
_FARTHEST = 1e3  # how many of its own sds a site may lie from its cavity, which costs digits


@entry
def remove(sites: Array, guess: Array, marginal: Array, cavity: Array) -> None:
    """Take each site out of its own marginal."""
    for i in range(sites.shape[1]):
        nu, tau, mean, var = sites[0, i], sites[1, i], marginal[0, i], marginal[1, i]
        cavity[1, i] = var = var / max(1.0 - tau * var, _LEAST)
        cavity[0, i] = mean - var * (nu - tau * (mean - guess[0, i]))


@entry
def renew(guess: Array, cavity: Array, slopes: Array, precisions: Array, sites: Array) -> None:
    """Find the sites that give each cavity its tilted mean and, if they can, its variance."""
    for i in range(sites.shape[1]):
        slope, var = slopes[i], cavity[1, i]
        least = slope * slope * _FARTHEST**-2 + _LEAST / (var + guess[1, i])
        sites[1, i] = tau = max(precisions[i], least)
        sites[0, i] = slope + tau * (cavity[0, i] - guess[0, i] + var * slope)


@entry
def weigh(sites: Array, guess: Array, marginal: Array, step: Array, residual: Array) -> float:
    """Turn renewed sites into the `step` to them, and find what it would do to each marginal.

    That is in the marginal's own units. Return the most.
    """
    worst = 0.0
    for i in range(step.shape[1]):
        step[0, i], step[1, i] = nu, tau = step[0, i] - sites[0, i], step[1, i] - sites[1, i]
        mean, var = marginal[0, i] - guess[0, i], marginal[1, i]
        shift, stretch = (nu - tau * mean) * math.sqrt(var), tau * var
        residual[0, i], residual[1, i] = shift, stretch
        worst = max(worst, abs(shift), abs(stretch)) if math.isfinite(shift) else math.inf
    return worst


@entry
def change(old: Array, new: Array) -> float:
    """The most that a marginal has moved or stretched, beyond the rounding of its mean."""
    worst = 0.0
    for i in range(new.shape[1]):
        mean, var = new[0, i], new[1, i]
        shift = abs(mean - old[0, i]) / (math.sqrt(var) + 1e-7 * abs(mean))
        worst = max(worst, shift, abs(old[1, i] / var - 1.0))
    return worst
