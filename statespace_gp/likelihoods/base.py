"""What inference needs to know about a likelihood p(y | f, scale).

Latent values have shape (n,) or, with classes, (n, classes). `scale` has shape (n,). It is the
exposure of a count, or the size of a Student-t error.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ..core.problem import Array
from ..inputs import Data, Design, check_level
from ..model.parameters import Parameter

NEGLIGIBLE = 25.0  # quadrature stops once the log of its integrand has fallen by this much


class Normal(NamedTuple):
    """Independent Gaussian beliefs about latent values."""

    mean: Array
    var: Array

    def interval(self, level: float) -> tuple[Array, Array]:
        half_width = -NormalDist().inv_cdf((1 - check_level(level)) / 2) * np.sqrt(self.var)
        return self.mean - half_width, self.mean + half_width


class Tilt(NamedTuple):
    """What each observation does to a belief N(m, v): Z is the integral of p(y | f) N(f; m, v)."""

    log_density: Array  # log Z
    slope: Array  # d log Z / dm
    precision: Array  # what f gains in precision. Only an outlier can make it negative.


class Likelihood(ABC):
    """The base class of likelihoods. They are immutable, and hold no data."""

    noisy: ClassVar[bool] = False  # whether `noise` and `yerr` set its scale
    exposed: ClassVar[bool] = False  # whether `exposure` does, in place of being an interval
    log_concave: ClassVar[bool] = True
    labelled: ClassVar[bool] = False  # whether only the signs or the order of latents matter
    classes: Any = None  # their labels, if each has a latent function

    @abstractmethod
    def tilt(self, y: Array, scale: Array, belief: Normal) -> Tilt: ...

    def log_density(self, y: Array, scale: Array, belief: Normal) -> Array:
        """The log probability or density of each value."""
        return self.tilt(y, scale, belief).log_density

    def commit(self, y: Array, scale: Array, belief: Normal, precision: Array, steps: int) -> Tilt:
        """Where the tilted density may have two modes, take `steps` from `precision` to one."""
        return self.tilt(y, scale, belief)

    @abstractmethod
    def guess(self, y: Array, scale: Array) -> Normal:
        """Roughly where each latent value lies, given y alone. With classes, the first's."""

    @abstractmethod
    def moments(self, scale: Array, belief: Normal) -> tuple[Array, Array]:
        """The mean and variance of a new observation."""

    @abstractmethod
    def mean_interval(self, scale: Array, belief: Normal, level: float) -> tuple[Array, Array]:
        """A central interval for the expectation of y given f."""

    def interval(self, scale: Array, belief: Normal, level: float) -> tuple[Array, Array]:
        """A central interval for a new observation; or, for a class, for its probability."""
        return self.mean_interval(scale, belief, level)

    @abstractmethod
    def draw(self, scale: Array, latent: Array, rng: np.random.Generator) -> Any:
        """Observations given latent values, which may have leading axes."""

    def joined(self, each: Sequence[Array]) -> Array:
        """Put the arrays of the latent functions into one."""
        return each[0] if self.classes is None else np.stack(each, axis=-1)

    def preferences(self, y: Array) -> Any:
        """A sparse D such that no value grows less likely along a direction f with D f >= 0.

        None, if every direction makes them all less likely in the end.
        """
        return None

    def check(self, data: Data) -> None:  # noqa: B027
        """Refuse values that cannot be observed."""

    def encode(self, y: Any) -> tuple[Self, Any]:
        """Give the likelihood that suits these values, and the values as numbers."""
        return self, y

    def scale(self, size: int, design: Design, variance: Any) -> Array:
        """Each point's scale, given its design and the square of its noise and `yerr`."""
        return np.ones(size)

    def least_variance(self, y: Array) -> float:
        """About the smallest error, beside any noise, with which a value measures f."""
        return 1.0

    def parameters(self) -> dict[str, Parameter]:
        return {}

    def with_values(self, values: Mapping[str, Any]) -> Self:
        return self

    def arguments(self) -> dict[str, Any]:
        """The keyword arguments that make it."""
        return {}

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other.arguments() == self.arguments()

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        given = [f"{key}={value!r}" for key, value in self.arguments().items() if value is not None]
        return f"{type(self).__name__}({', '.join(given)})"


def as_labels(classes: Sequence[Any]) -> Any:
    """An array of labels, in which numbers beside text stay numbers."""
    mixed = len({isinstance(label, str) for label in classes}) > 1
    return np.array(classes, object if mixed else None)


def refuse_values(bad: Any, values: Array, data: Data, rule: str) -> None:
    """Like `inputs.checks.refuse` for the observed rows, but at the caller's position."""
    if bad.any():
        first = np.flatnonzero(bad)[data.position[bad].argmin()]
        raise ValueError(f"{rule}, got {values[first]:g} at position {data.position[first]}")


def log_gamma_rule(shape: Any, nodes: Array) -> tuple[Array, Array]:
    """Trapezoid points and weights for log(G / shape), where G is a gamma variate.

    `nodes` are evenly spaced, in units of 1 / sqrt(shape), along the first axis.
    """
    points = nodes / np.sqrt(shape)
    weights = np.exp(shape * (points - np.expm1(points)))
    return points, weights / weights.sum(axis=0)
