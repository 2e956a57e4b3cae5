"""Prior distributions for parameters, as in ``sg.Param(prior=priors.LogNormal(0, 1))``.

A density is of the parameter itself, in its own units. Where the parameter must be positive or
has bounds, the prior is cut off there and is not renormalised.

A location or scale may be a `Param` with a name and a prior of its own. Terms whose priors hold
the same one learn from each other: that is a hierarchical prior.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from .inputs import check_number, check_positive, read_rng
from .model.hierarchy import SIGNED, parents, with_fields
from .model.parameters import Param
from .model.tracing import Number

_LOG_ROOT_TAU = 0.5 * math.log(math.tau)
_CONSTANT = ("shape", "low", "high")  # fields that no Param can stand for


class Prior(ABC):
    """A distribution. `log_density` must use only the arithmetic that kernels may use."""

    def __post_init__(self) -> None:
        for key, value in vars(self).items():
            name = f"{type(self).__name__}'s {key}"
            if isinstance(value, Param) and key not in _CONSTANT:
                if value.name is None or value.prior is None:
                    raise ValueError(f"as {name}, a Param needs a name and a prior, got {value!r}")
                continue
            vars(self)[key] = check_number(value, name, -math.inf if key in SIGNED else 0.0)
        if not self.support[0] < self.support[1]:
            raise ValueError(f"low must be less than high, got {self!r}")

    @property
    def support(self) -> tuple[float, float]:
        """The interval on which the density is positive."""
        return 0.0, math.inf

    @abstractmethod
    def log_density(self, value: Number) -> Number:
        """The log density at a value within the support."""

    @abstractmethod
    def _draw(self, rng: np.random.Generator, size: Any) -> Any: ...

    def sample(self, rng: Any = None, size: Any = None) -> Any:
        """Draw one value, or an array of shape `size`. Params in it are drawn for each."""
        rng, drawn = read_rng(rng), {}
        for key, parent in parents(self).items():
            values = parent.prior.sample(rng, size)  # type: ignore[union-attr]
            drawn[key] = values if key in SIGNED else abs(values)
        return with_fields(self, drawn)._draw(rng, size)

    def __str__(self) -> str:
        shown = {k: float(f"{v:.6g}") if type(v) is float else v for k, v in vars(self).items()}
        shown |= {key: parent.name for key, parent in parents(self).items()}
        return f"{type(self).__name__}({', '.join(f'{k}={v}' for k, v in shown.items())})"


@dataclass(frozen=True)
class Normal(Prior):
    """The normal distribution with mean `mu` and standard deviation `sigma`."""

    mu: float = 0.0
    sigma: float = 1.0
    support = (-math.inf, math.inf)

    def log_density(self, value: Number) -> Number:
        return -0.5 * ((value - self.mu) / self.sigma) ** 2 - np.log(self.sigma) - _LOG_ROOT_TAU

    def _draw(self, rng: np.random.Generator, size: Any) -> Any:
        return rng.normal(self.mu, self.sigma, size)


@dataclass(frozen=True)
class LogNormal(Prior):
    """The parameter's natural logarithm is ``Normal(mu, sigma)``."""

    mu: float = 0.0
    sigma: float = 1.0

    def log_density(self, value: Number) -> Number:
        log = np.log(value)
        return Normal.log_density(self, log) - log  # type: ignore[arg-type]

    def _draw(self, rng: np.random.Generator, size: Any) -> Any:
        return rng.lognormal(self.mu, self.sigma, size)


@dataclass(frozen=True)
class HalfNormal(Prior):
    """The absolute value of ``Normal(0, sigma)``."""

    sigma: float = 1.0

    def log_density(self, value: Number) -> Number:
        return -0.5 * (value / self.sigma) ** 2 - np.log(0.5 * self.sigma) - _LOG_ROOT_TAU

    def _draw(self, rng: np.random.Generator, size: Any) -> Any:
        return abs(rng.normal(0.0, self.sigma, size))


@dataclass(frozen=True)
class HalfCauchy(Prior):
    """A heavy-tailed distribution whose median is `scale`."""

    scale: float = 1.0

    def log_density(self, value: Number) -> Number:
        return -np.log(0.5 * math.pi * self.scale * (1.0 + (value / self.scale) ** 2))

    def _draw(self, rng: np.random.Generator, size: Any) -> Any:
        return self.scale * abs(rng.standard_cauchy(size))


@dataclass(frozen=True)
class Gamma(Prior):
    """The gamma distribution with mean ``shape * scale``. Shape 1 is the exponential."""

    shape: float
    scale: float = 1.0

    def log_density(self, value: Number) -> Number:
        x = value / self.scale
        return (self.shape - 1) * np.log(x) - x - np.log(self.scale) - math.lgamma(self.shape)

    def _draw(self, rng: np.random.Generator, size: Any) -> Any:
        return rng.gamma(self.shape, self.scale, size)


@dataclass(frozen=True)
class InverseGamma(Prior):
    """`scale` over a ``Gamma(shape)`` variable. It keeps a lengthscale away from zero."""

    shape: float
    scale: float = 1.0

    def log_density(self, value: Number) -> Number:
        x = self.scale / value
        return (self.shape + 1) * np.log(x) - x - np.log(self.scale) - math.lgamma(self.shape)

    def _draw(self, rng: np.random.Generator, size: Any) -> Any:
        return self.scale / rng.gamma(self.shape, 1.0, size)


@dataclass(frozen=True)
class Uniform(Prior):
    """A constant density between `low` and `high`."""

    low: float
    high: float

    @property
    def support(self) -> tuple[float, float]:
        return self.low, self.high

    def log_density(self, value: Number) -> Number:
        return -math.log(self.high - self.low)

    def _draw(self, rng: np.random.Generator, size: Any) -> Any:
        return rng.uniform(self.low, self.high, size)


@dataclass(frozen=True)
class LogUniform(Uniform):
    """The parameter's logarithm has a constant density, as it runs from `low` to `high`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(self.low, "LogUniform's low")

    def log_density(self, value: Number) -> Number:
        return -np.log(value * math.log(self.high / self.low))

    def _draw(self, rng: np.random.Generator, size: Any) -> Any:
        return self.low * (self.high / self.low) ** rng.random(size)
