"""The map between a model's free parameters and an unconstrained vector."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from ..core.problem import Array
from .parameters import Joint, Parameter
from .tracing import Number

_EDGE = 1e-12  # how far inside a bound a value on that bound is put


class Coordinates:
    """Logarithms for positive parameters, logits between bounds, and joint maps for vectors."""

    def __init__(self, parameters: Mapping[str, Parameter]) -> None:
        self.free = {name: parameter for name, parameter in parameters.items() if parameter.free}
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
        return dict(zip(self.names, values, strict=True)), sum(slope for _, slope in pairs)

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

    def is_linear(self, index: int) -> bool:
        """Whether a coordinate is the value itself, and so has units."""
        joint = any(own.start <= index < own.stop for own, _ in self.vectors)
        return not joint and self.intervals[index] == (-math.inf, math.inf)

    def log_prior(self, values: Mapping[str, Number]) -> Number:
        return sum(p.prior.log_density(values[name]) for name, p in self.free.items() if p.prior)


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
