"""Weak priors for the parameters that have none.

Each is centred on the values from which `fit` might start, and is wider than they are. So it
follows the units of the data, and a new kernel needs no code for it.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ... import priors
from ...core.problem import Array
from ...model.parameters import LEVEL, PERIOD, Param, Parameter
from ...model.scales import Scales
from ..objective import Objective
from ..starts import measure
from .flat import LEVEL_WIDTH, leverage

_GUESSES = 64
_WIDENING = 1.5


def default_priors(objective: Objective) -> tuple[dict[str, Param], dict[int, priors.Normal]]:
    """Rules that give each parameter a prior; and priors for the coordinates of joint maps."""
    coordinates, scales = objective.coordinates, measure(objective, np.random.default_rng(0))
    scales.periods.peaks = []  # a prior should not know where the periodogram is high
    guesses, rules, joint = _guesses(objective, scales), {}, {}
    for own, vector in coordinates.vectors:
        values = np.transpose([guesses[name] for name in coordinates.names[own]])
        for i, x in enumerate(np.transpose([vector.coordinates(list(v)) for v in values])):
            joint[own.start + i] = priors.Normal(x.mean(), _WIDENING * x.std())
    for i, (name, parameter) in enumerate(coordinates.free.items()):
        if parameter.prior or i in joint:
            continue
        shift, factor = scales.units.get(name, (0.0, 1.0))
        centre, width = shift + factor * scales.mean, factor * scales.sd * LEVEL_WIDTH
        if parameter.kind is LEVEL:
            prior = _level(parameter, centre, width * leverage(objective, name))
        else:
            prior = _weak(parameter, shift + factor * guesses[name])
        rule = parameter.rule if isinstance(parameter.rule, Param) else Param()
        if parameter.kind is PERIOD and not rule.bounds:
            shortest = scales.periods.shortest
            if 0 < shortest < (parameter.value or math.inf):
                rule = replace(rule, bounds=(shortest, None))
        rules[name] = replace(rule, value=parameter.value, prior=prior)
    rules |= {twin: rules[first] for twin, first in coordinates.twins.items() if first in rules}
    return rules, joint


def _guesses(objective: Objective, scales: Scales) -> dict[str, Array]:
    """Each term has the same random numbers, and so the same priors in whatever model it is."""
    kernel, free = objective.gp.kernel, objective.coordinates.free
    names, found = iter(kernel.parameters()), {}
    for part in kernel.with_values(dict.fromkeys(free)).components().values():
        scales.rng = np.random.default_rng(0)
        drawn = [part.guess(scales).parameters().values() for _ in range(_GUESSES)]
        for column in zip(*drawn, strict=True):
            found[next(names)] = np.array([parameter.value for parameter in column])
    for name, parameter in free.items():
        if name not in found and not parameter.prior and (guess := parameter.kind.guess):
            scales.rng = np.random.default_rng(0)
            found[name] = np.array([guess(scales) for _ in range(_GUESSES)])
    return found


def _level(parameter: Parameter, centre: float, width: float) -> priors.Prior:
    low, high = parameter.interval
    if math.isfinite(high - low):
        return priors.Uniform(low, high)
    return priors.Normal(min(max(centre, low), high), width)


def _weak(parameter: Parameter, guesses: Array) -> priors.Prior:
    (low, high), kind = parameter.interval, parameter.kind
    if low < 0:
        return _level(parameter, 0.0, 2 * math.sqrt(np.mean(guesses**2)))
    bounds = getattr(parameter.rule, "bounds", None) or (None, None)
    if kind.high < math.inf or (None not in bounds and high < math.inf):
        return priors.LogUniform(low, high) if low > 0 else priors.Uniform(low, high)
    logs = np.log(np.abs(guesses))
    centre, width = logs.mean(), math.hypot(_WIDENING, logs.std())
    if kind.costly_below:
        width = (centre - math.log(kind.costly_below)) / _WIDENING
    return priors.LogNormal(math.log(min(max(math.exp(centre), low), high)), width)
