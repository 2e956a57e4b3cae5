"""What a user may say about a parameter, and what a model knows about one."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from ..inputs import check_number, is_real
from .scales import Scales
from .tracing import Number


@runtime_checkable
class Prior(Protocol):
    """A distribution for one parameter; see `statespace_gp.priors`."""

    @property
    def support(self) -> tuple[float, float]: ...
    def log_density(self, value: Number) -> Number: ...
    def sample(self, rng: Any = None, size: Any = None) -> Any: ...


@dataclass(frozen=True)
class Fixed:
    """A parameter that `fit` leaves at `value`."""

    value: Any

    def __repr__(self) -> str:
        return f"Fixed({self.value!r})"


@dataclass(frozen=True)
class Param:
    """A parameter to be learned.

    Parameters
    ----------
    value : float, optional
        Its present value, and a starting point for `fit`.
    prior : a distribution from `statespace_gp.priors`, optional
        Makes `fit` maximise the posterior density.
    bounds : (low, high), optional
        Limits for `fit`. Either may be None.
    name : str, optional
        Params of one name are one parameter, wherever in a model they appear. With a name and a
        prior, a Param can also stand for a number in another's prior.
    """

    value: Any = None
    prior: Prior | None = None
    bounds: tuple[float | None, float | None] | None = None
    name: str | None = None

    def __post_init__(self) -> None:
        if self.name is not None and not (isinstance(self.name, str) and self.name.isidentifier()):
            raise TypeError(f"a Param's name must be a word, as a variable's is, got {self.name!r}")
        if self.prior is not None and not isinstance(self.prior, Prior):
            raise TypeError(f"prior must come from statespace_gp.priors, got {self.prior!r}")
        if self.bounds is not None:
            ends = tuple(self.bounds) if np.iterable(self.bounds) else ()
            if len(ends) != 2 or not all(end is None or is_real(end) for end in ends):
                raise TypeError(f"bounds must be a pair (low, high), got {self.bounds!r}")
            object.__setattr__(self, "bounds", ends)

    def __repr__(self) -> str:
        given = [f"{key}={value!r}" for key, value in vars(self).items() if value is not None]
        return f"Param({', '.join(given)})"


class Joint(Protocol):
    """A map from unconstrained numbers onto all the admissible values of a vector."""

    def values(self, x: Sequence[Number]) -> list[Number]: ...
    def coordinates(self, values: Sequence[float]) -> list[float]:
        """Invert `values`, or raise a ValueError."""


@dataclass(frozen=True)
class Kind:
    """The values that a sort of parameter can take, and how to start one from the data."""

    guess: Callable[[Scales], float] | None = None
    low: float = 0.0
    high: float = math.inf
    may_vanish: bool = False
    joint: Joint | None = None  # makes the parameter a vector
    costly_below: float | None = None  # `fit` goes lower only from the best maximum it has found


def _signed_factor(scales: Scales) -> float:
    return float(scales.rng.choice([-1, 1, 1])) * scales.between(0.5, 2)


AMPLITUDE = Kind(Scales.amplitude, may_vanish=True)
NOISE = Kind(Scales.noise, may_vanish=True)
DURATION = Kind(Scales.duration)
PERIOD = Kind(Scales.period)
SCALE = Kind(_signed_factor, -math.inf)
LEVEL = Kind(Scales.level, low=-math.inf)


class Parameter(NamedTuple):
    """One scalar of a model. `rule` is the `Fixed` or `Param` that came with it, if any."""

    kind: Kind
    value: Number
    rule: Fixed | Param | None = None

    @property
    def free(self) -> bool:
        """Whether it is learned. A plain zero switches an amplitude off for good."""
        if self.rule is None:
            return not (self.kind.may_vanish and self.value == 0)
        return isinstance(self.rule, Param)

    @property
    def prior(self) -> Prior | None:
        return getattr(self.rule, "prior", None)

    @property
    def shared(self) -> str | None:
        """The name by which other parameters and priors refer to it."""
        return getattr(self.rule, "name", None)

    @property
    def constrained(self) -> bool:
        """Whether it has a prior or bounds, or may be shared."""
        return bool(self.prior or self.shared or getattr(self.rule, "bounds", None))

    @property
    def interval(self) -> tuple[float, float]:
        """Where its kind, bounds and prior all allow it to be."""
        low, high = self.kind.low, self.kind.high
        if isinstance(rule := self.rule, Param):
            support = rule.prior.support if rule.prior else None
            for own_low, own_high in filter(None, (rule.bounds, support)):
                low = low if own_low is None else max(low, own_low)
                high = high if own_high is None else min(high, own_high)
        return low, high

    @property
    def setting(self) -> Any:
        """What a user would write for it."""
        return self.value if self.rule is None else replace(self.rule, value=self.value)


def read_parameter(setting: Any, kind: Kind, name: str) -> Parameter:
    """Check a number, `Fixed`, `Param` or None that was given for the parameter `name`."""
    rule = setting if isinstance(setting, (Fixed, Param)) else None
    value = setting if rule is None else rule.value
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if value is not None or isinstance(rule, Fixed):
        if not is_real(value):
            raise TypeError(f"{name} must be a number, sg.Fixed or sg.Param, got {value!r}")
        value = check_number(value, name, kind.low, kind.high, kind.may_vanish)
    parameter = Parameter(kind, value, rule)
    if isinstance(rule, Param):
        low, high = parameter.interval
        if not low < high or any(end != end for end in rule.bounds or ()):
            raise ValueError(f"the bounds and prior of {name} leave it no values: {rule!r}")
        if value is not None and not low <= value <= high:
            raise ValueError(f"{name} must lie within [{low:g}, {high:g}], got {value}")
    return parameter


def require_values(parameters: dict[str, Parameter]) -> None:
    """Raise an error that names the parameters which were left out."""
    if missing := [name for name, parameter in parameters.items() if parameter.value is None]:
        raise ValueError(f"no value for {', '.join(missing)}: give one, or use fit to learn it")
