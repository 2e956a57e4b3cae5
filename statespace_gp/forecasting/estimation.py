"""Fits a structure's variances to one standardised series, and predicts with them.

The unknowns x are log standard deviations. Fisher scoring finds their posterior mode, with the
filter's exact likelihood and gradient. Only the information matrix is Whittle's approximation,
2 sum over frequencies of p p', where p holds each source's share of the spectrum.
"""

from typing import NamedTuple

import numpy as np

from ..core.problem import UNUSED, Array, Model, Series
from ..core.run import LANES, run
from .structure import Structure

_MOST_STEPS = 40
_SETTLED = 0.02  # a gain in log density that is not worth another step
_LONGEST_MOVE = 1.5
_LOWEST = -16.0  # the variances of an exact pattern would fall for ever
N = [0]


class Problem(NamedTuple):
    structure: Structure
    series: Series
    vague: float  # the prior variance of the first level and of each regression coefficient

    def model(self, variances: Array) -> Model:
        structure = self.structure
        values = structure.model.values.copy()
        values.put(structure.entries, variances @ structure.shares + self.vague * structure.vague)
        return Model(*structure.model[:-1], values)


class Mode(NamedTuple):
    x: Array
    log_density: float
    curvature: Array


def _log_density(problem: Problem, x: Array) -> tuple[float, Array]:
    N[0] += 1
    structure, variances = problem.structure, np.exp(2 * x)
    model = problem.model(variances)
    slope = np.empty(model.values.shape)
    deviance = run(model, problem.series, LANES, slope, UNUSED, UNUSED, UNUSED)[0]
    pull = structure.precision @ (structure.centre - x)
    gradient = 2 * variances * (structure.shares @ slope.take(structure.entries)) + pull
    return -0.5 * (deviance + pull @ (structure.centre - x)), gradient


def _curvature(structure: Structure, x: Array, count: int) -> Array:
    parts = np.exp(2 * x)[:, None] * structure.spectra
    parts /= parts.sum(0)
    return 2 * count / parts.shape[1] * (parts @ parts.T) + structure.precision


def find_mode(problem: Problem, x: Array, count: int) -> Mode:
    """Climb from `x`, given `count` observations."""
    value, gradient = _log_density(problem, x)
    reach = _LONGEST_MOVE
    for _ in range(_MOST_STEPS):
        curvature = _curvature(problem.structure, x, count)
        move = np.linalg.solve(curvature, gradient)
        move = np.maximum(move * min(1.0, reach / (np.abs(move).max() + 1e-300)), _LOWEST - x)
        if (gain := 0.5 * move @ gradient) < _SETTLED:
            return Mode(x + move, value + gain, curvature)
        trial = _log_density(problem, x + move)
        if trial[0] > value:
            x, (value, gradient), reach = x + move, trial, min(2 * reach, _LONGEST_MOVE)
        else:
            reach = 0.4 * np.abs(move).max()
    return Mode(x, value, curvature)


def smooth(problem: Problem, x: Array, readouts: Array) -> tuple[Array, Array]:
    """The mean and variance of each readout at every point: two arrays (readouts, points)."""
    estimates = np.empty((len(problem.series.values), 2 * len(readouts)))
    run(problem.model(np.exp(2 * x)), problem.series, LANES, UNUSED, readouts, estimates, UNUSED)
    return estimates.T[::2], np.maximum(estimates.T[1::2], 0.0)
