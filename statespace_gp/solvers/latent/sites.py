"""The arithmetic of a sweep, compiled so that each step is one pass over the points.

Arrays have shape (latents, n), or are pairs of those: a mean and a variance, or a site's nu and
tau. A site is exp(nu d - tau d^2 / 2), where d is the distance of f from a fixed first `guess`.
That keeps the digits of data far from zero.
"""

import math

from ...core.jit import entry
from ...core.problem import Array

_LEAST = 1e-12  # the smallest share of a precision that is resolved
_FARTHEST = 1e3  # how many of its own sds a site may lie from its cavity, which costs digits


@entry
def remove(sites: Array, guess: Array, marginal: Array, cavity: Array) -> None:
    """Take each site out of its own marginal."""
    for k in range(sites.shape[1]):
        for i in range(sites.shape[2]):
            nu, tau, mean, var = (
                sites[0, k, i],
                sites[1, k, i],
                marginal[0, k, i],
                marginal[1, k, i],
            )
            cavity[1, k, i] = var = var / max(1.0 - tau * var, _LEAST)
            cavity[0, k, i] = mean - var * (nu - tau * (mean - guess[0, k, i]))


@entry
def renew(guess: Array, cavity: Array, slopes: Array, precisions: Array, sites: Array) -> None:
    """Find the sites that give each cavity its tilted mean and, if they can, its variance."""
    for k in range(sites.shape[1]):
        for i in range(sites.shape[2]):
            slope, var = slopes[k, i], cavity[1, k, i]
            least = (slope / _FARTHEST) ** 2 + _LEAST / (var + guess[1, k, i])
            sites[1, k, i] = tau = max(precisions[k, i], least)
            sites[0, k, i] = slope + tau * (cavity[0, k, i] - guess[0, k, i] + var * slope)


@entry
def weigh(step: Array, guess: Array, marginal: Array, residual: Array) -> float:
    """Find what each site's step would do to its marginal, in that one's units, and the most."""
    worst = 0.0
    for k in range(step.shape[1]):
        for i in range(step.shape[2]):
            mean, var = marginal[0, k, i] - guess[0, k, i], marginal[1, k, i]
            residual[0, k, i] = shift = (step[0, k, i] - step[1, k, i] * mean) * math.sqrt(var)
            residual[1, k, i] = stretch = step[1, k, i] * var
            worst = max(worst, abs(shift), abs(stretch)) if math.isfinite(shift) else math.inf
    return worst


@entry
def change(old: Array, new: Array) -> float:
    """The most that a marginal has moved or stretched, beyond the rounding of its mean."""
    worst = 0.0
    for k in range(new.shape[1]):
        for i in range(new.shape[2]):
            mean, var = new[0, k, i], new[1, k, i]
            shift = abs(mean - old[0, k, i]) / (math.sqrt(var) + 1e-7 * abs(mean))
            worst = max(worst, shift, abs(old[1, k, i] / var - 1.0))
    return worst
