"""Turns a sum of exponentials into a covariance with the same poles.

Least squares under linear constraints keeps the spectrum positive on a grid. Its spectral factor
h then gives h' exp(F t) h, whose spectrum is a square, and so is positive everywhere.
"""

import math
from contextlib import suppress

import numpy as np

from ...core.problem import Array
from ..modes import exponentials
from .cascade import response
from .poles import Projection, Samples


def independent_modes(fit: Projection) -> list[tuple[Array, Array]]:
    """(F, h) for each real pole or pair, if each is a covariance by itself: they run faster."""
    modes = []
    for pole, weight in exponentials(fit.c, fit.F, fit.b):
        if not weight.real > 0:
            return []
        if not pole.imag:
            modes.append((np.array([[pole.real]]), np.sqrt([weight.real])))
            continue
        first = (pole * weight).real / weight.real  # k'(0) / k(0)
        second = 2 * pole.real - first
        if max(first, second) > 0:
            return []
        w = math.sqrt(max(abs(pole) ** 2 - first * second, 0.0))
        modes.append((np.array([[first, w], [-w, second]]), np.sqrt([weight.real, 0])))
    return modes


def _frequencies(fit: Projection) -> Array:
    """A grid that resolves every pole."""
    rates, pairs = np.abs(fit.poles), fit.poles[fit.poles.imag > 0]
    wide = np.exp(np.arange(math.log(rates.min() / 30), math.log(rates.max() * 30), 0.02))
    near = pairs.imag[:, None] + pairs.real[:, None] * np.sinh(np.linspace(-4, 4, 60))
    return np.concatenate([wide, near[near > 0], wide[-1] * np.array([1.5, 3, 10, 1e3])])


def _spectra(fit: Projection, derivatives: int) -> Array:
    """Rows that map weights to the spectrum on the grid, each up to a positive factor."""
    omega = _frequencies(fit)
    responses = response(fit.F, fit.b, omega)
    rows, rounding = responses.real.copy(), np.abs(responses) @ np.abs(fit.c)
    # Where k's odd derivatives vanish, so do the first terms in 1 / omega. Leave them out.
    bound = np.abs(responses)
    for _ in range(derivatives):
        responses = responses @ (fit.F @ fit.F).T / -(omega[:, None] ** 2)
        bound = bound @ np.abs(fit.F @ fit.F).T / omega[:, None] ** 2
        better = bound @ np.abs(fit.c) < rounding
        rows[better], rounding[better] = responses.real[better], bound[better] @ np.abs(fit.c)
    return rows


def _least_distance(slopes: Array, shortfall: Array) -> Array:
    """The shortest z with slopes z >= shortfall (Lawson and Hanson), or zero if none is found."""
    from scipy.optimize import nnls

    if shortfall.max() > 0:
        system = np.vstack([slopes.T, shortfall])[:, shortfall > -1e4 * shortfall.max()]
        system[-1] /= shortfall.max()
        goal = np.eye(len(system))[-1]
        with suppress(RuntimeError):  # it cycled
            gap = system @ nnls(system, goal)[0] - goal
            if gap[-1] < -1e-12:
                return -shortfall.max() * gap[:-1] / gap[-1]
    return np.zeros(slopes.shape[1])


def positive_weights(fit: Projection, derivatives: int, margin: float = 0.0) -> Array:
    """The weights nearest to the fit's own whose spectrum is above `margin` times its error."""
    if not fit.free.size:
        return fit.c
    spectra = _spectra(fit, derivatives)
    slopes, error = spectra @ fit.free, math.sqrt(fit.cost) + 1e-15
    norms = np.linalg.norm(slopes, axis=1) + 1e-200
    slopes, heights = slopes / norms[:, None], spectra @ fit.c / norms
    error = math.hypot(error, *_least_distance(slopes, -heights))
    return fit.c + fit.free @ _least_distance(slopes, margin * error - heights)


def spectral_factor(fit: Projection, samples: Samples) -> Array:
    """An h for which h' exp(F t) h is near the fit, by Wilson's Newton iteration."""
    from scipy.linalg import lstsq
    from scipy.linalg.lapack import dtrsyl

    F, b, d, smooth = fit.F, fit.b, len(fit.b), samples.derivatives
    # exp(F t) is the sum over j of tensor[j] times basis function j.
    solved = [dtrsyl(F, F, -np.outer(b, row)) for row in np.eye(d)]
    tensor = np.stack([x / scale for x, scale, _ in solved], axis=1)
    tensor = (tensor + tensor.transpose(0, 2, 1)) / 2
    # The paths have derivatives if the noise reaches them only through integrations.
    reached = np.array([np.linalg.matrix_power(F, j) @ b for j in range(smooth + 1)])
    allowed = np.linalg.qr(reached.T[::-1], "complete")[0][::-1, smooth:]
    tensor = allowed.T @ tensor @ allowed

    metric = np.linalg.qr(fit.basis, "r")
    tensor = np.tensordot(metric, tensor, 1)
    ideal, start = metric @ fit.c, _minimum_phase(fit, allowed) * math.sqrt(samples.values[0])
    best, least = start, math.inf
    # A spectrum that dips below zero between the frequencies has no factor: lift it further.
    for margin in 0.03, 0.3, 3.0, 30.0:
        h, goal = start, metric @ positive_weights(fit, smooth, margin)
        enough = 0.02 * math.hypot(math.sqrt(fit.cost), *(goal - ideal)) + 4e-15
        for _ in range(60):
            slopes = tensor @ h
            if (distance := math.hypot(*(ideal - slopes @ h))) < least:
                best, least = h, distance
            if not enough < math.hypot(*(gap := goal - slopes @ h)) < math.inf:
                break
            h = h + lstsq(2 * slopes, gap, 1e-17, lapack_driver="gelsy", check_finite=False)[0]
        if least < 60 * enough:
            break
    return allowed @ best * (math.sqrt(samples.values[0]) / np.linalg.norm(best))


def _minimum_phase(fit: Projection, allowed: Array) -> Array:
    """A unit factor with its zeros in the left half plane: from there the iteration converges."""
    omega = _frequencies(fit)[::4]
    s, dropped = 1j * omega[:, None], len(allowed) - allowed.shape[1] + 1
    # Zeros cancel all but a few poles, which are well damped and near the time scale.
    ranks = np.abs(np.log(np.abs(fit.poles))) - np.log(-fit.poles.real / np.abs(fit.poles))
    kept = fit.poles[np.argsort(ranks)][: np.sum(ranks <= np.sort(ranks)[dropped - 1])]
    factor = (s + np.abs(kept[dropped:])).prod(1) / (s - kept).prod(1)
    system = np.column_stack([response(fit.F, fit.b, omega) @ allowed, factor])
    system = np.vstack([system.real, system.imag]) * np.tile(np.sqrt(omega), 2)[:, None]
    h = np.linalg.lstsq(system[:, :-1], system[:, -1], None)[0]
    return h / np.linalg.norm(h)
