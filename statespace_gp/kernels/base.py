"""What every kernel can do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from typing import Any, ClassVar, Generic, NoReturn, Self, TypeVar

import numpy as np

from ..core.problem import Array, split
from ..inputs.checks import is_real, refuse
from ..inputs.periods import may_be_steps
from ..model.parameters import AMPLITUDE, Parameter, require_values
from ..model.scales import Scales
from ..model.statespace import Block, Packed, StateSpace

MOST_STATES = 1000

# Of a leaf with nearby values, which may be symbols. Its constant term is arbitrary.
Tangent = Callable[[Any], Any]
Value = TypeVar("Value")


class remembered(Generic[Value]):
    """Like `cached_property`, but without a lock, and not passed on to a changed kernel."""

    def __init__(self, function: Callable[[Any], Value]) -> None:
        self.function, self.name, self.__doc__ = function, function.__name__, function.__doc__

    def __set_name__(self, kind: type[Kernel], name: str) -> None:
        kind._remembered |= {name}

    def __get__(self, kernel: Kernel | None, kind: type) -> Value:
        if kernel is None:
            return self  # type: ignore[return-value]
        vars(kernel)[self.name] = value = self.function(kernel)
        return value


class Kernel(ABC):
    """A covariance function. Kernels are immutable, and hold no data.

    Attributes
    ----------
    name : str or None
        Starts the names of its parameters, and names it as a component.
    """

    name: str | None = None
    approximate = False  # whether `refined` may change it
    inputs = 0  # how many it has lengthscales for; zero if it has no list of them
    _remembered: ClassVar[frozenset[str]] = frozenset()

    @abstractmethod
    def blocks(self) -> list[Block]:
        """The state-space form, which the Kalman solver uses."""

    def modes(self, points: float) -> list[Block] | None:
        """A term's `blocks` with a large one split into modes, if that pays for so many points."""
        return None

    @abstractmethod
    def covariance(self, lag: Array) -> Array:
        """The closed form at lags that are not negative, which the dense solver uses."""

    @abstractmethod
    def leaves(self) -> list[Any]:
        """The terms that it is built from, left to right."""

    @abstractmethod
    def _with_leaves(self, leaves: Iterator[Kernel]) -> Kernel: ...

    @abstractmethod
    def guess(self, scales: Scales) -> Kernel:
        """A copy with random, plausible values in the place of those left out."""

    @property
    def state_dim(self) -> int:
        """The number of states. The cost of each point grows as its square."""
        require_values(self.parameters())
        return sum(self.block_sizes)

    @remembered
    def packed(self) -> Packed:
        """Its blocks, as the core takes them."""
        return Packed(self.blocks())

    @remembered
    def block_sizes(self) -> list[int]:
        return [len(block.drift) for block in self.blocks()]

    @remembered
    def owners(self) -> Array:
        """The summand that each state belongs to."""
        sizes = [sum(part.block_sizes) for part in self.summands]
        return np.arange(len(sizes)).repeat(sizes)

    @remembered
    def doubtful_periods(self) -> dict[str, list[float]]:
        """Each term's periods that could have been meant as a number of steps."""
        found: dict[str, list[float]] = {}
        for leaf in self.leaves():
            given = getattr(leaf, "period", None)
            periods = given if isinstance(given, tuple) else [given]
            if doubtful := [p for p in periods if is_real(p) and may_be_steps(p)]:
                found.setdefault(leaf.name or type(leaf).__name__.lower(), []).extend(doubtful)
        return found

    @property
    def summands(self) -> tuple[Kernel, ...]:
        """The terms of the outermost sum; or just itself."""
        return (self,)

    @property
    def diffuse(self) -> int:
        """The number of polynomial coefficients with a flat prior."""
        return 0

    @property
    def stationary(self) -> bool:
        """Whether its covariance depends only on the lag."""
        return not self.diffuse

    @property
    def spacing(self) -> float:
        """The step of the grid that it is defined on. Zero in continuous time."""
        return 0.0

    def __call__(self, tau: Any) -> Any:
        """The covariance at lags `tau`, of any shape, in time units.

        With a lengthscale for each of k inputs, the last axis of `tau` has length k.
        """
        require_values(self.parameters())
        if (given := np.asarray(tau)).dtype.kind in "mM" or isinstance(tau, timedelta):
            raise TypeError(
                f"tau must be numbers of time units, got {given.ravel()[:1]}: divide by the unit, "
                "as in tau / np.timedelta64(1, 'D')"
            )
        lags = given.astype(float)
        refuse(~np.isfinite(lags.ravel()), lags.ravel(), "tau", "be finite")
        if count := self.inputs:
            if lags.shape[-1:] != (count,):
                raise ValueError(f"tau must have shape (..., {count}), got {lags.shape}")
            found = self.between(lags.reshape(-1, count), np.zeros((1, count)))
            return found.reshape(lags.shape[:-1])[()]
        return self.covariance(np.abs(lags.ravel())).reshape(lags.shape)[()]

    def matrix(self, s: Array, t: Array) -> Array:
        """The covariance of the values at times `s` and `t`, which broadcast together."""
        return self.covariance(np.abs(s - t))

    def for_inputs(self, count: int) -> Kernel:
        """A copy for points with `count` inputs, in which lengthscales left out become lists."""
        raise ValueError(
            f"{type(self).__name__} is defined only in time, but t has {count} inputs: use "
            "SquaredExponential, RationalQuadratic, a Matern or Constant"
        )

    def between(self, a: Array, b: Array) -> Array:
        """The covariance, of shape (n, m), between points of shapes (n, k) and (m, k)."""
        raise NotImplementedError

    def tangents(self, a: Array, weights: Array) -> list[Tangent]:
        """Linearise ``sum(weights * between(a, a))``, in the parameters of each leaf in turn."""
        raise NotImplementedError

    def state_space(self) -> StateSpace:
        """The continuous-time matrices F, W, H and P."""
        require_values(self.parameters())
        if self.inputs:
            raise ValueError(f"{self!r} has several inputs, and so no state-space form")
        if self.spacing:
            raise ValueError(f"{self!r} is defined on a grid, and has no continuous-time form")
        F, W, P, H, _, _ = split(self.packed.model().values)
        return StateSpace(F.copy(), W + 0.0, H.copy(), P.copy())

    def named_leaves(self) -> dict[str, Any]:
        """The terms by name. Default names that repeat are numbered: sho_1, sho_2."""
        leaves = self.leaves()
        stems = [leaf.name or type(leaf).__name__.lower() for leaf in leaves]
        counts, seen, named = Counter(stems), Counter[str](), {}
        for stem, leaf in zip(stems, leaves, strict=True):
            seen[stem] += leaf.name is None
            name = stem if leaf.name or counts[stem] == 1 else f"{stem}_{seen[stem]}"
            if name in named:
                raise ValueError(f"two kernels are named {name!r}: give each its own name")
            named[name] = leaf
        return named

    def parameters(self) -> dict[str, Parameter]:
        """Every parameter, under the name "<kernel name>.<parameter>"."""
        return {
            f"{name}.{key}": parameter
            for name, leaf in self.named_leaves().items()
            for key, parameter in leaf.own_parameters().items()
        }

    def with_values(self, values: Mapping[str, Any]) -> Kernel:
        """A copy with other values, which are not checked, for the parameters named."""
        changes: dict[str, dict[str, Any]] = {}
        for full_name, value in values.items():
            name, _, key = full_name.rpartition(".")
            changes.setdefault(name, {})[key] = value
        leaves = self.named_leaves().items()
        return self._with_leaves(leaf.with_own(changes.get(name, {})) for name, leaf in leaves)

    def components(self) -> dict[str, Kernel]:
        """The terms of the outermost sum, by name."""
        names, components = iter(self.named_leaves()), {}
        for part in self.summands:
            own = [(next(names), leaf.name) for leaf in part.leaves()]
            chosen = [given for _, given in own if given] or [name for name, _ in own]
            if (name := part.name or "*".join(chosen)) in components:
                raise ValueError(f"two components are named {name!r}: give each its own name")
            components[name] = part
        return components

    def named(self, name: str) -> Self:
        """A copy with this name, as in ``(a * b).named("season")``."""
        return self._changed(name=check_name(name))

    def identified(self) -> Kernel:
        """A copy in which the amplitudes that products make redundant are fixed."""
        return self

    def refined(self, noise: Any, t: Array, strict: bool = True) -> Kernel:
        """A copy whose approximation errors are small beside the noise variance at times `t`.

        If there is none, that is an error; or, unless `strict`, the closest copy is given.
        """
        return self

    def scalable(self) -> bool:
        """Whether its free parameters can multiply it by any factor."""
        return any(p.kind is AMPLITUDE and p.free for p in self.parameters().values())

    def _changed(self, **attributes: Any) -> Self:
        other = object.__new__(type(self))
        state = vars(other)
        state.update(vars(self), **attributes)
        for name in state.keys() & self._remembered:
            del state[name]
        return other

    def __add__(self, other: Kernel) -> Kernel:
        return combination.Sum(self, other)

    def __radd__(self, other: Any) -> Kernel:
        starts_sum = type(other) is int and other == 0
        return self if starts_sum else combination.Sum(other, self)

    def __mul__(self, other: Kernel) -> Kernel:
        return combination.Product(self, other)

    def __rmul__(self, other: Any) -> Kernel:
        return combination.Product(other, self)

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"kernels are immutable: make a new one to change {name}")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and repr(other) == repr(self)

    def __hash__(self) -> int:
        return hash(repr(self))


def check_name(name: Any) -> str:
    if not isinstance(name, str) or not name:
        raise TypeError(f"name must be text that is not empty, got {name!r}")
    return name


def check_size(states: int) -> None:
    if states > MOST_STATES:
        raise ValueError(
            f"the kernel has {states:,} states, and the limit is {MOST_STATES:,}: use fewer "
            "harmonics or factors, or solver='dense'"
        )


from . import combination  # noqa: E402  (it subclasses Kernel, whose operators make its classes)
