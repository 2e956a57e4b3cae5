"""Climbs an objective to the nearest maximum, and measures the curvature there."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..core.problem import Array
from .objective import Objective

_STRIDE = 12.0  # the most widths that a coordinate may move between two measurements of curvature
_MOST_ITERATIONS = 500
_PROBE = 1e-3  # a finite-difference step, in units that change the objective by about 1
FLAT = 0.02  # a curvature, per width squared, below which the data say nothing


class Peak(NamedTuple):
    x: Array
    value: float


class Summit(NamedTuple):
    """A polished peak."""

    x: Array
    value: float
    covariance: Array  # of x, over the directions that the data determine
    flat: Array  # the other directions, as columns, in widths
    converged: bool


def _units(objective: Objective, peak: Peak, widths: Array) -> Array:
    """For each coordinate, about the move that changes the objective by 1, or else its width."""
    steps = 1e-4 * np.diag(widths)
    bends = [objective(peak.x + h) + objective(peak.x - h) - 2 * peak.value for h in steps]
    return widths / np.sqrt(np.maximum(np.nan_to_num(np.abs(bends) / 1e-8, posinf=1e8), 1.0))


def climb(
    objective: Objective,
    start: Peak,
    widths: Array,
    known: Sequence[Peak],
    tick: Callable[[], object],
) -> Peak:
    """Run L-BFGS until it settles, or until it is plainly on its way to a `known` peak."""
    from scipy.optimize import minimize

    best, units = start, _units(objective, start, widths)
    arrived: list[Peak] = []

    def downhill(u: Array) -> tuple[float, Array]:
        nonlocal best
        tick()
        x = start.x + units * u
        wild = (np.abs(units * u) > _STRIDE * widths).any()
        value, gradient = (-math.inf, 0 * u) if wild else objective.value_and_grad(x)
        if value > best.value:
            best = Peak(x, value)
        if value == -math.inf:  # a line search needs a finite number in order to step back
            value = start.value - 1.0 - abs(best.value - start.value)
        return best_so_far - value, -gradient * units

    def watch(_: Array) -> None:
        for peak in known:
            close = np.abs(peak.x - best.x) < np.minimum(0.2 * widths, 3 * units)
            if 0 <= peak.value - best.value < (1.0 if close.all() else 1e-3):
                arrived.append(peak)
                raise StopIteration

    # Curvatures far from a peak mislead, so measure them afresh now and then.
    for _ in range(_MOST_ITERATIONS // 25):
        best_so_far = best.value
        result = minimize(
            downhill,
            np.zeros(len(units)),
            jac=True,
            method="L-BFGS-B",
            callback=watch,
            options={"maxiter": 25, "maxcor": 25, "ftol": 0.0, "gtol": 1e-3, "maxls": 12},
        )
        if arrived:
            return arrived[0]
        gain, shrunk = best.value - best_so_far, units
        if gain < 1e-3:
            break
        start, units = best, _units(objective, best, widths)
        if result.success and (units < 3 * shrunk).all():
            break
    return best


def polish(objective: Objective, peak: Peak, widths: Array) -> Summit:
    """Finish with Newton's method, on a Hessian from differences of the gradient."""
    x, units = peak.x, _units(objective, peak, widths)
    value, gradient = objective.value_and_grad(x)
    for _ in range(6):
        steps = _PROBE * np.diag(units)
        rows = [
            objective.value_and_grad(x - h)[1] - objective.value_and_grad(x + h)[1] for h in steps
        ]
        hessian = np.array(rows).reshape(len(x), len(x)) * units / (2 * _PROBE)
        curvatures, directions = np.linalg.eigh(0.5 * (hessian + hessian.T))
        directions *= units[:, None]
        lengths = np.linalg.norm(directions / widths[:, None], axis=0)
        firm = curvatures > FLAT * lengths**2
        covariance = directions[:, firm] / curvatures[firm] @ directions[:, firm].T
        # Along a flat direction, as where an amplitude vanishes, go at most a few widths.
        damped = directions / np.maximum(abs(curvatures), 1e-7 * lengths**2) @ directions.T
        before = value
        for _ in range(4):
            move = damped @ gradient
            move /= max(1.0, np.abs(move / widths).max(initial=0.0) / 2)
            for share in (1.0, 0.3, 0.05) if move @ gradient > 1e-10 else ():
                if (trial := objective.value_and_grad(x + share * move))[0] > value:
                    x, (value, gradient) = x + share * move, trial
                    break
            else:
                break
        if value - before < 1e-3:
            break
    flat = directions[:, ~firm] / widths[:, None] / lengths[~firm]
    remaining = 0.5 * gradient @ covariance @ gradient + np.abs((gradient * widths) @ flat).sum()
    return Summit(x, value, covariance, flat, bool(remaining < 0.02 and value > -math.inf))
