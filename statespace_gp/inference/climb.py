"""Climbs an objective to the nearest maximum, and measures the curvature there.

A coordinate's *width* is its natural scale before any data are seen: 1 for a logarithm. Its *unit*
is the move that changes the objective by about 1. Working in these makes a fit independent of the
units of the data.
"""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from ..core.problem import Array
from .objective import Objective

SAME = 5e-3  # peaks whose heights differ by less are taken to be one
RIVAL = 4.0  # a lower peak is of interest if it comes within this of the highest
FLAT = 0.02  # a curvature, per width squared, below which the data say nothing

_LEG = 25  # iterations between measurements of curvature, which mislead far from a peak
_MOST_LEGS = 20
_STRIDE = 12.0  # the most widths that a coordinate may move in one leg
_PATIENCE = 6  # iterations over which a climb's pace is judged
_SETTLED = 1e-3  # a gain too small to pursue
_PROBES = 1e-3, 0.5  # finite-difference steps, in units that change the objective by about 1


class Peak(NamedTuple):
    x: Array
    value: float
    units: Array | None = None  # if they have been measured there


class Summit(NamedTuple):
    """A polished peak."""

    x: Array
    value: float
    covariance: Array  # of x, over the directions that the data determine
    flat: Array  # the other directions, as columns, in widths
    converged: bool


def _units(objective: Objective, peak: Peak, widths: Array) -> Array:
    """For each coordinate, about the move that changes the objective by 1, or else its width."""
    above, below = _either_side(objective, peak.x, 1e-4 * widths)
    bends = np.abs(above + below - 2 * peak.value) / 1e-8
    return widths / np.sqrt(np.fmax(np.where(bends == math.inf, 1e8, bends), 1.0))


def _either_side(function: Callable[[Array], Array], x: Array, steps: Array) -> tuple[Array, Array]:
    """A function of many vectors, a step above and a step below `x` in each coordinate."""
    moves = np.diag(steps)
    found = function(x + np.concatenate([moves, -moves]))
    return found[: len(x)], found[len(x) :]


def climb(
    objective: Objective,
    start: Peak,
    widths: Array,
    known: Sequence[Peak] = (),
    tick: Callable[[], object] = lambda: None,
    floor: Array | None = None,
) -> Peak:
    """Run L-BFGS until it settles, calling `tick` at each step and staying above any `floor`.

    Given `known` peaks, it returns the one that it is plainly on its way to, and stops short where
    it is too slow ever to rival the highest.
    """
    if not len(start.x):
        return start
    goal = max((peak.value for peak in known), default=-math.inf) - RIVAL
    best, units, heights = start, _units(objective, start, widths), []

    def outcome(at: Peak) -> Peak | None:
        for peak in known:
            close = np.abs(peak.x - at.x) < np.minimum(0.2 * widths, 3 * units)
            if 0 <= peak.value - at.value < (1.0 if close.all() else _SETTLED):
                return peak
        heights.append(at.value)
        pace = at.value - heights[-1 - _PATIENCE] if len(heights) > _PATIENCE else math.inf
        return at if at.value + 10 * pace < goal else None

    if floor is not None and not np.isfinite(floor).any():
        floor = None  # the optimiser is quicker without bounds
    for _ in range(_MOST_LEGS):
        lowest = None if floor is None else np.minimum(best.x, floor)
        end, status = _leg(objective, best, units, _STRIDE * widths, lowest, outcome, tick)
        if status == "decided" or end.value - best.value < _SETTLED:
            return end
        units, old_units = _units(objective, end, widths), units
        best = end._replace(units=units)
        if status == "level" and (units < 3 * old_units).all():
            break
    return best


def _leg(
    objective: Objective,
    start: Peak,
    units: Array,
    reach: Array,
    floor: Array | None,
    outcome: Callable[[Peak], Peak | None],
    tick: Callable[[], object],
) -> tuple[Peak, Literal["decided", "level", "rising"]]:
    """One run of L-BFGS in fixed units. It ends early if `outcome` gives an answer."""
    from scipy.optimize import Bounds, minimize

    best, answer = start, None

    def downhill(u: Array) -> tuple[float, Array]:
        nonlocal best
        tick()
        x = start.x + (move := units * u)
        wild = np.count_nonzero(np.abs(move) > reach)
        value, gradient = (-math.inf, 0 * u) if wild else objective.value_and_grad(x)
        if value > best.value:
            best = Peak(x, value)
        if value == -math.inf:  # a line search needs a finite number in order to step back
            value = start.value - 1.0 - (best.value - start.value)
        return start.value - value, -gradient * units

    def watch(_: Array) -> None:
        nonlocal answer
        if answer := outcome(best):
            raise StopIteration

    result = minimize(
        downhill,
        np.zeros(len(units)),
        jac=True,
        method="L-BFGS-B",
        bounds=None if floor is None else Bounds((floor - start.x) / units, math.inf),
        callback=watch,
        options={"maxiter": _LEG, "maxcor": _LEG, "ftol": 0.0, "gtol": 1e-3, "maxls": 12},
    )
    return (answer, "decided") if answer else (best, "level" if result.success else "rising")


def polish(objective: Objective, peak: Peak, widths: Array) -> Summit:
    """Finish with Newton's method, on a Hessian from differences of the gradient."""
    units = _units(objective, peak, widths) if peak.units is None else peak.units
    for _ in range(6):
        curvatures, axes = _principal_axes(objective, peak.x, units, widths)
        # Along a flat axis, as where an amplitude vanishes, there is only rounding to divide by.
        inverse = axes / np.maximum(np.abs(curvatures), 1e-7) @ axes.T
        before, (peak, gradient) = peak.value, _newton(objective, peak.x, inverse, widths)
        if not peak.value - before > _SETTLED:
            break
    firm = curvatures > FLAT
    covariance = axes[:, firm] / curvatures[firm] @ axes[:, firm].T
    remaining = 0.5 * gradient @ covariance @ gradient + np.abs(gradient @ axes[:, ~firm]).sum()
    converged = bool(remaining < 0.02 and peak.value > -math.inf)
    return Summit(peak.x, peak.value, covariance, axes[:, ~firm] / widths[:, None], converged)


def _principal_axes(
    objective: Objective, x: Array, units: Array, widths: Array
) -> tuple[Array, Array]:
    """Curvatures, and as columns the conjugate moves, each one width long, that have them."""
    tried = []
    for step in _PROBES:  # rounding in the gradient shows as asymmetry, and calls for a longer one
        above, below = _either_side(lambda rows: objective.value_and_grad(rows)[1], x, step * units)
        hessian = (below - above) * units / (2 * step)
        sizes = np.sqrt(np.fmax(np.abs(hessian.diagonal()), 1e-4))  # rounding shrinks the units too
        asymmetry = np.abs((hessian - hessian.T) / np.outer(sizes, sizes)).max(initial=0.0)
        tried.append((asymmetry, step, hessian))
        if asymmetry < 1e-3:
            break
    hessian = min(tried)[2]
    curvatures, axes = np.linalg.eigh(0.5 * (hessian + hessian.T))
    axes *= units[:, None]
    lengths = np.linalg.norm(axes / widths[:, None], axis=0)
    return curvatures / lengths**2, axes / lengths


def _newton(objective: Objective, x: Array, inverse: Array, widths: Array) -> tuple[Peak, Array]:
    """A few steps of at most two widths with one inverse Hessian. Also gives the last gradient."""
    value, gradient = objective.value_and_grad(x)
    for _ in range(4):
        move = inverse @ gradient
        move /= max(1.0, np.abs(move / widths).max(initial=0.0) / 2)
        for share in (1.0, 0.3, 0.05) if move @ gradient > 1e-10 else ():
            if (trial := objective.value_and_grad(x + share * move))[0] > value:
                x, (value, gradient) = x + share * move, trial
                break
        else:
            break
    return Peak(x, value), gradient
