"""Random starting points that suit the data, and respect the bounds and priors."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from ..core.problem import Array
from ..model.parameters import Parameter
from ..model.scales import Scales
from .objective import Objective


def draw(objective: Objective, scales: Scales, kept: Mapping[str, float]) -> dict[str, float]:
    """Values for the free parameters, random but for those `kept`."""
    free = objective.coordinates.free
    kernel = objective.gp.kernel.with_values({**dict.fromkeys(free), **kept}).guess(scales)
    guessed, values = kernel.parameters(), dict(kept)
    for name, parameter in free.items():
        if name not in kept:
            guess = guessed[name].value if name in guessed else parameter.kind.guess(scales)  # type: ignore[misc]
            values[name] = _admit(guess, parameter, scales.rng)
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
            widths[i] = scales.sd if name == "mean" else np.median(list(sizes))
    return widths
