"""Fits a structure's variances to one standardised series, and smooths with them.

The unknowns x are log standard deviations. Fisher scoring finds their posterior mode, with the
filter's exact likelihood and gradient. Only the information matrix is Whittle's approximation:
twice the sum over frequencies of p p', where p holds each source's share of the spectrum.
"""

from typing import NamedTuple

import numpy as np

from ..core.passes import solve
from ..core.problem import Array, Model, Series
from ..core.run import LANES
from .structure import Structure

_MOST_STEPS = 60
_SETTLED = 0.02  # a gain in log density that is not worth another step
_LONGEST_MOVE = 1.5
_MOST_RISE = 0.1  # of a log standard deviation's mean over its mode: the upper tail is thin


class Problem(NamedTuple):
    structure: Structure
    series: Series
    vague: float  # the prior variance of the first level and of each regression coefficient
    floor: float = 0.0  # a variance that every point of the series has

    def model(self, x: Array) -> Model:
        structure = self.structure
        values = structure.model.values.copy()
        variances = np.exp(2 * x) @ structure.shares + self.vague * structure.vague
        values.put(structure.entries, variances)
        return Model(*structure.model[:-1], values)


class Mode(NamedTuple):
    x: Array
    log_density: float
    curvature: Array


class Residuals(NamedTuple):
    """How surprising each point is, as squared standard scores."""

    given_past: Array
    given_others: Array
    precision: Array  # of the point, given the others


def log_density(problem: Problem, x: Array) -> tuple[float, Array]:
    """The log posterior, up to a constant, and its gradient."""
    structure, found = problem.structure, solve(problem.model(x), problem.series, gradient=True)
    deviance, slope = found.deviance, found.gradient
    offset = structure.centre - x
    pull = structure.precision @ offset
    gradient = 2 * np.exp(2 * x) * (structure.shares @ slope.take(structure.entries)) + pull
    return -0.5 * (deviance + pull @ offset), gradient


def _curvature(problem: Problem, x: Array) -> Array:
    parts = np.exp(2 * x)[:, None] * problem.structure.spectra
    parts /= parts.sum(0) + problem.floor
    points_per_frequency = len(problem.series.values) / parts.shape[1]
    return 2 * points_per_frequency * (parts @ parts.T) + problem.structure.precision


def find_mode(problem: Problem, x: Array) -> Mode:
    """Climb from `x`. Every point of the problem is observed."""
    value, gradient = log_density(problem, x)
    if not np.isfinite(value + gradient.sum()):
        raise ValueError("y, yerr and t span too many orders of magnitude to be forecast")
    reach = _LONGEST_MOVE
    for _ in range(_MOST_STEPS):
        curvature = _curvature(problem, x)
        move = np.linalg.solve(curvature, gradient)
        move *= reach / max(np.abs(move).max(), reach)
        if (gain := 0.5 * float(move @ gradient)) < _SETTLED:
            return Mode(x + move, value + gain, curvature)
        trial = log_density(problem, x + move)
        if trial[0] > value:
            x, (value, gradient), reach = x + move, trial, min(2 * reach, _LONGEST_MOVE)
        else:
            reach = 0.4 * np.abs(move).max()
    return Mode(x, value, curvature)


def for_spread(structure: Structure, mode: Mode) -> Array:
    """The x that sets the width of intervals, which must heed the data more than the mode does.

    The priors steady a point forecast, but they hold up sources that a clean series lacks, and
    hold down those of a restless one. So take one more step, up the likelihood alone: at the mode
    its slope balances the prior's. Then rise towards each standard deviation's posterior mean, so
    that a source that the data cannot rule out still counts.
    """
    covariance = np.linalg.inv(mode.curvature)
    step = covariance @ structure.precision @ (mode.x - structure.centre)
    return mode.x + step + np.minimum(0.5 * covariance.diagonal(), _MOST_RISE)


def residuals(problem: Problem, x: Array) -> Residuals:
    """The likelihood's slopes for a point's value and noise give its leave-one-out residual."""
    found = solve(problem.model(x), problem.series, pointwise=True)
    errors, sharpness, for_value, for_noise, _ = found.pointwise
    precision = np.maximum(for_value**2 - 2 * for_noise, 1e-300)
    return Residuals(errors[:, 0] ** 2 * sharpness, for_value**2 / precision, precision)


def smooth(problem: Problem, x: Array, readouts: Array, method: int = LANES) -> tuple[Array, Array]:
    """The mean and variance of each readout at every point: two arrays (readouts, points)."""
    estimates = solve(problem.model(x), problem.series, method, readouts=readouts).estimates
    return estimates.T[::2], np.maximum(estimates.T[1::2], 0.0)


def extrapolate(problem: Problem, future: Series, x: Array) -> tuple[Array, Array]:
    """The signal's mean and variance at later points, from one pass of the filter."""
    past = solve(problem.model(x), problem.series, final=True)
    signal = np.sum([*problem.structure.readouts.values()], axis=0, keepdims=True)
    later = problem._replace(series=future._replace(earlier=past.final))
    mean, variance = smooth(later, x, signal, past.method)
    return mean[0], variance[0]
