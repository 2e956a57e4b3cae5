"""The part of the evidence's gradient that comes from outliers, whose variances go unmatched.

Where all moments match, the evidence E is stationary in the cavities c. An outlier leaves a slope
dE/dc = b, so the fixed point's own movement counts. Sweeps compose c = C(s, x) with s = U(c), for
sites s and parameters x. So the total slope a solves a = b + U_c' C_s' a, and E gains a' C_x.

The marginals' moments are derivatives of the Gaussian log-likelihood for the sites. By symmetry
of second derivatives, C_s' a and a' C_x are its response to a small nudge of the sites.
"""

import numpy as np

from ...core.problem import Array
from ...likelihoods.base import Normal
from .mixing import Mixer
from .propagation import MOST_SWEEPS, Propagation, Sweep

_NUDGE = 1e-4
_TOLERANCE = 1e-4  # relative to a term that is itself small


def feedback(problem: Propagation, found: Sweep, x: Array) -> tuple[Array, Array]:
    """Give a' C_x, and C_s' a: the slope of the evidence for a push on the renewed sites."""
    (nu, tau), (mean, var), cavity = found.sites, found.marginal, Normal(*found.cavity)
    centre, ratio = mean - problem.guess[0], cavity.var / var
    units = np.array([np.sqrt(cavity.var), cavity.var])  # of c, in which a is of order one

    def renewed(move: Array) -> Array:
        moved = found.cavity + move * units
        return problem.renewed(moved, problem.tilt(moved, found.sites))

    moves = 1e-5 * np.eye(2)[:, :, None]
    renewal = np.array([renewed(h) - renewed(-h) for h in moves]) / 2e-5  # U_c'

    def nudged(slope: Array) -> tuple[Array, Array, float]:
        """The direction that mimics a'c, and two nudges that differ by `size` times it."""
        for_mean, for_var = slope / units
        linear = for_mean * ratio
        square = (for_var - (nu - tau * centre) * for_mean) * ratio**2
        size = _NUDGE / max(np.abs(linear * np.sqrt(var)).max(), np.abs(square * var).max(), 1e-300)
        # Both only add precision, because an outlier has none to lose.
        gains = np.maximum([-2 * square, 2 * square], 0.0)
        pair = [
            [centre * gain + s * linear, gain] for gain, s in zip(gains, (0.5, -0.5), strict=True)
        ]
        return np.array([linear, square]), found.sites + size * np.array(pair), size

    def bend(precision: Array) -> Array:
        return precision / (1 + precision * cavity.var)

    source = np.array([0 * tau, 0.5 * cavity.var * (bend(tau) - bend(found.tilt.precision))])
    slope, mixer = source, Mixer(source.shape)
    for _ in range(MOST_SWEEPS):
        (linear, square), pair, size = nudged(slope)
        up, down = (problem.smooth(sites)[1] for sites in pair)
        for_nu = (up[0] - down[0]) / size - var * linear
        for_tau = var**2 * square - 0.5 * (up[1] - down[1]) / size - centre * for_nu
        pull = np.array([for_nu, for_tau])
        step = source + (renewal * pull).sum(axis=1) - slope
        if not np.abs(step).max() > _TOLERANCE * np.abs(source).max():
            break
        slope = mixer.advance(slope, step, step, 0.0)[1]
    return (problem.gradient(x, pair[0]) - problem.gradient(x, pair[1])) / size, pull
