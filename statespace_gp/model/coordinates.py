"""The map between a model's free parameters and an unconstrained vector."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..core.problem import Array
from .hierarchy import given, parents, twins, updated
from .parameters import Joint, Parameter
from .tracing import Number

_EDGE = 1e-12  # how far inside a bound a value on that bound is put
_DIFFERENCE = 1e-5


class Coordinates:
    """Logarithms for positive parameters, logits between bounds, and joint maps for vectors.

    Parameters that share a value have one coordinate, under the name of the first. `twins` maps
    the others to it.
    """

    def __init__(self, parameters: Mapping[str, Parameter]) -> None:
        self.twins = twins(parameters)
        self.free = {k: p for k, p in parameters.items() if p.free and k not in self.twins}
        self.names = tuple(self.free)
        self.intervals = [parameter.interval for parameter in self.free.values()]
        self.vectors: list[tuple[slice, Joint]] = []
        for first, (name, parameter) in enumerate(self.free.items()):
            if (joint := parameter.kind.joint) and name.endswith("[0]"):
                entries = [p for key, p in parameters.items() if key.startswith(name[:-2])]
                if _maps_jointly(joint, entries):
                    own = slice(first, first + len(entries))
                    self.vectors.append((own, joint))
                    self.intervals[own] = [(-math.inf, math.inf)] * len(entries)

    def values(self, x: Sequence[Number]) -> tuple[dict[str, Number], Number]:
        """Give each parameter's value, and the log Jacobian of the maps that are not joint."""
        pairs = [_constrain(u, *interval) for u, interval in zip(x, self.intervals, strict=True)]
        values = [value for value, _ in pairs]
        for own, joint in self.vectors:
            values[own] = joint.values(values[own])
        named = dict(zip(self.names, values, strict=True))
        return self.with_twins(named), sum(slope for _, slope in pairs)

    def slopes(self, x: Array) -> Array:
        """Each value's derivatives, up to its sign, as a column."""
        with np.errstate(all="ignore"):
            logs = [
                _constrain(u, *interval)[1] for u, interval in zip(x, self.intervals, strict=True)
            ]
            slopes = np.diag(np.exp(logs))
        for own, joint in self.vectors:
            steps = _DIFFERENCE * np.eye(own.stop - own.start)
            above, below = ([joint.values(list(x[own] + h)) for h in s] for s in (steps, -steps))
            slopes[own, own] = np.subtract(above, below) / (2 * _DIFFERENCE)
        return slopes

    def settings(self, values: Mapping[str, float]) -> dict[str, Any]:
        """What a model's `with_values` needs in order to hold `values`, its priors' too."""
        shared, settings = self._shared(values), dict[str, Any](values)
        for name, parameter in self.free.items():
            if parents(parameter.prior):
                settings[name] = updated(parameter._replace(value=values[name]).setting, shared)
        return self.with_twins(settings)

    def with_twins(self, named: dict[str, Any]) -> dict[str, Any]:
        """Give each twin the entry of the parameter whose value it shares."""
        return named | {twin: named[first] for twin, first in self.twins.items()}

    def _shared(self, values: Mapping[str, Number]) -> dict[str | None, Number]:
        return {p.shared: values[name] for name, p in self.free.items() if p.shared}

    def vector(self, values: Mapping[str, float]) -> Array:
        """Invert `values`. One that is out of bounds is moved just inside."""
        x = [_release(values[k], *ends) for k, ends in zip(self.names, self.intervals, strict=True)]
        for own, joint in self.vectors:
            x[own] = joint.coordinates(x[own])
        return np.array(x, dtype=float)

    def floor(self) -> Array:
        """The coordinates below which the model is costly."""
        lows = [p.kind.costly_below for p in self.free.values()]
        pairs = zip(lows, self.intervals, strict=True)
        return np.array(
            [_release(v, a, b) if v is not None and a < v < b else -math.inf for v, (a, b) in pairs]
        )

    def is_joint(self, index: int) -> bool:
        """Whether a coordinate is one of several that give a vector together."""
        return any(own.start <= index < own.stop for own, _ in self.vectors)

    def is_linear(self, index: int) -> bool:
        """Whether a coordinate is the value itself, and so has units."""
        return not self.is_joint(index) and self.intervals[index] == (-math.inf, math.inf)

    def log_prior(self, values: Mapping[str, Number]) -> Number:
        shared = self._shared(values)
        priors = {name: given(p.prior, shared) for name, p in self.free.items() if p.prior}
        return sum(prior.log_density(values[name]) for name, prior in priors.items())


def _maps_jointly(joint: Joint, entries: list[Parameter]) -> bool:
    values = [entry.value for entry in entries]
    if all(entry.free and not entry.constrained for entry in entries):
        with suppress(ValueError):
            return None in values or bool(joint.coordinates(values))
    return False


def _constrain(x: Number, low: float, high: float) -> tuple[Number, Number]:
    """Give the value, and the log of its derivative."""
    if high == math.inf:
        return (x, 0.0) if low == -math.inf else (low + np.exp(x), x)
    if low == -math.inf:
        return high - np.exp(x), x
    if low > 0:  # such bounds often span decades
        shift = math.log(low)
        offset, slope = _constrain(x, 0.0, math.log(high) - shift)
        return low * np.exp(offset), slope + shift + offset
    share = 1.0 / (1.0 + np.exp(-x))
    return low + (high - low) * share, math.log(high - low) + 2.0 * np.log(share) - x


def _release(value: float, low: float, high: float) -> float:
    if high == math.inf and low == -math.inf:
        return value
    if math.isinf(high - low):
        bound, distance = (low, value - low) if high == math.inf else (high, high - value)
        return math.log(distance if distance > 0 else _EDGE * (abs(bound) or _EDGE))
    if low > 0:
        return _release(math.log(max(value, low) / low), 0.0, math.log(high / low))
    share = (value - low) / (high - low)
    share = min(share, 1.0 - _EDGE) if share > 0 else _EDGE
    return math.log(share / (1.0 - share))
