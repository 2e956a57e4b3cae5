"""Random starting points that suit the data, and respect the bounds and priors."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from ..core.problem import Array
from ..model.parameters import LEVEL, Parameter
from ..model.scales import Scales
from .objective import Objective


def measure(objective: Objective, rng: np.random.Generator) -> Scales:
    """The scales of the data, once regressors are removed and groups are made alike.

    `units` gives each group's parameters a shift and a factor, to take a guess back to its own.
    """
    data, order = objective.solver.guide, objective.gp.kernel.diffuse
    (X, group, _), labels, y = data.observed, data.schema.groups, data.y
    if X is None and group is None:
        return Scales(data.t, y, order, rng)
    sizes, group = np.ones(0), np.zeros(len(y), int) if group is None else group
    counts = np.bincount(group)
    if X is not None:
        sizes = np.sqrt(np.mean(X**2, axis=0))
        others = [group[:, None] == np.arange(len(counts)), data.polynomials(order)]
        coefficients = np.linalg.lstsq(np.hstack([X / sizes, *others]), y, None)[0]
        y = y - X / sizes @ coefficients[: len(sizes)]
    means = np.bincount(group, y) / counts
    sds = np.sqrt(np.bincount(group, (y - means[group]) ** 2) / counts)
    free = np.array([f"scale[{label}]" in objective.names for label in labels] or [False])
    ratios = np.where(free & (sds > 0) & (sds[0] > 0), sds / (sds[0] or 1.0), 1.0)
    scales = Scales(data.t, (y - means[group]) / ratios[group], order, rng)
    scales.sizes = dict(zip(data.schema.regressors, sizes, strict=True))
    baseline = means[list(data.schema.absorbed[:1])].sum()
    for suffix, mean, ratio in zip([f"[{g}]" for g in labels] or [""], means, ratios, strict=True):
        scales.units[f"mean{suffix}"] = mean - ratio * baseline, ratio
        scales.units[f"noise{suffix}"] = scales.units[f"scale{suffix}"] = 0.0, ratio
    return scales


def draw(objective: Objective, scales: Scales, kept: Mapping[str, float]) -> dict[str, float]:
    """Values for the free parameters, random but for those `kept`."""
    free = objective.coordinates.free
    if free.keys() <= kept.keys():
        return dict(kept)
    kernel = objective.gp.kernel.with_values({**dict.fromkeys(free), **kept}).guess(scales)
    guessed, values = kernel.parameters(), dict(kept)
    for name, parameter in free.items():
        if name not in kept:
            guess = guessed[name].value if name in guessed else parameter.kind.guess(scales)  # type: ignore[misc]
            shift, factor = scales.units.get(name, (0.0, 1.0))
            values[name] = _admit(shift + factor * guess, parameter, scales.rng)
    return values


def _admit(value: float, parameter: Parameter, rng: np.random.Generator) -> float:
    """Give any prior its turn, and replace a value that is out of bounds."""
    low, high = parameter.interval
    if parameter.prior and (rng.random() < 0.5 or not low < value < high):
        value = parameter.prior.sample(rng)
    if low < value < high:
        return value
    share = rng.uniform(0.05, 0.95)
    if high == math.inf:
        return low + share * (abs(low) or 1.0)
    if low == -math.inf:
        return high - share * (abs(high) or 1.0)
    return low * (high / low) ** share if low > 0 else low + share * (high - low)


def natural_widths(objective: Objective, scales: Scales) -> Array:
    """Each coordinate's width: 1 for a logarithm or logit, and otherwise a typical size."""
    widths = np.ones(len(objective.names))
    for i, name in enumerate(objective.names):
        if objective.coordinates.is_linear(i):
            sizes = (abs(draw(objective, scales, {})[name]) for _ in range(9))
            spread = scales.sd * scales.units.get(name, (0.0, 1.0))[1]
            is_level = objective.coordinates.free[name].kind is LEVEL
            widths[i] = spread if is_level else np.median(list(sizes))
    return widths
