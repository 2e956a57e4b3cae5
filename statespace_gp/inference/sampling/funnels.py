"""Removes the funnel of a hierarchical prior whose spread is unknown.

Let a coordinate x have the prior N(mu, tau^2). As tau shrinks, so does the range of x, and the
density grows without bound: there is no mode, and no step size suits all of it. If the data alone
would give x about N(peak, 1 / h), then given mu and tau it is about normal, with

    precision = 1 / tau^2 + h,    mean = (mu / tau^2 + h peak) / precision.

The sampler moves z = (x - mean) sqrt(precision) instead. That is the non-centred form where the
data say little, and the centred one where they say much. A poor h costs speed, and no accuracy.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import priors
from ...core.problem import Array
from ...model.coordinates import Coordinates
from ...model.hierarchy import given, parents, typical, with_fields
from ...model.tracing import Number
from ..objective import Objective

if TYPE_CHECKING:
    from ..gp import GP

_NATURAL = {priors.Normal: (-math.inf, math.inf), priors.LogNormal: (0.0, math.inf)}


class Funnels:
    """The map between z and x. Its methods take a sequence of numbers, symbols or arrays."""

    def __init__(self, coordinates: Coordinates) -> None:
        self.coordinates, free = coordinates, coordinates.free
        self._shared = {p.shared: name for name, p in free.items() if p.shared}
        self._children = [
            name
            for name, p in free.items()
            if type(p.prior) in _NATURAL and "sigma" in parents(p.prior)
        ]
        self._children.sort(key=lambda name: _depth(free[name].prior))
        self.pulls: dict[int, tuple[float, float]] = {}  # h and peak, by coordinate

    @property
    def remaining(self) -> list[str]:
        """The parameters that keep their funnels, because their priors are cut off."""
        names = self.coordinates.names
        return [name for name in self._children if names.index(name) not in self.pulls]

    def held(self, gp: GP) -> GP:
        """The model with each tau at a typical value, so that it has modes."""
        rules = {k: _held(p.setting) for k, p in self.coordinates.free.items() if parents(p.prior)}
        rules |= {k: rules[first] for k, first in self.coordinates.twins.items() if first in rules}
        return gp.with_values(rules)

    def measure(self, held: Objective, x: Array) -> None:
        """Find each h from the curvature at a peak of the held model."""
        for name in self._children:
            parameter: Any = held.coordinates.free.get(name)
            if parameter and parameter.interval == _NATURAL[type(parameter.prior)]:
                i, tau = held.names.index(name), parameter.prior.sigma
                step = 1e-4 * tau * (np.arange(len(x)) == i)
                bend = (held.value_and_grad(x - step)[1] - held.value_and_grad(x + step)[1])[i]
                h = max(bend / (2 * step[i]) - tau**-2, 0.0)
                self.pulls[self.coordinates.names.index(name)] = float(h), float(x[i])

    def _given(self, x: Sequence[Number], index: int) -> tuple[Number, Number]:
        """The mean and sd of one coordinate, given those of its parents."""
        values, (h, peak) = self.coordinates.values(x)[0], self.pulls[index]
        shared: Any = {label: values[name] for label, name in self._shared.items()}
        prior: Any = given(self.coordinates.free[self.coordinates.names[index]].prior, shared)
        shrink = 1.0 / (1.0 + h * prior.sigma**2)
        return peak + shrink * (prior.mu - peak), prior.sigma * shrink**0.5

    def centred(self, z: Sequence[Number]) -> tuple[list[Number], Number]:
        """Give x, and the log Jacobian."""
        x, log_jacobian = list(z), 0.0
        for i in self.pulls:
            mean, sd = self._given(x, i)
            x[i], log_jacobian = mean + sd * z[i], log_jacobian + np.log(sd)
        return x, log_jacobian

    def standardised(self, x: Any) -> Array:
        """Give z."""
        z = np.array(x)
        for i in self.pulls:
            mean, sd = self._given(x, i)
            z[i] = (x[i] - mean) / sd
        return z


def _depth(prior: Any) -> int:
    return 1 + max((_depth(parent.prior) for parent in parents(prior).values()), default=0)


def _held(rule: Any) -> Any:
    fields = {key: _held(parent) for key, parent in parents(rule.prior).items()}
    if type(rule.prior) in _NATURAL and "sigma" in fields:
        fields["sigma"] = typical(fields["sigma"])
    return replace(rule, prior=with_fields(rule.prior, fields))
