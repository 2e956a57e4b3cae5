"""Kernels whose state-space form is fitted to a function."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import field
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...core.problem import Array
from ...inputs import check_choice, check_number
from ...model.parameters import AMPLITUDE, DURATION
from ...model.scales import Scales
from ...model.statespace import Block, Mode
from ..base import Kernel
from ..term import Term, parameter
from .approximant import Approximant
from .fourier import FourierTransform
from .ladder import RUNGS, Ladder
from .search import MOST_STATES
from .target import Function

_LOOSEST = 1e-2  # the largest error that is accepted when no tolerance is given


class Approximate(Term):
    """sigma^2 r(tau / lengthscale), where the correlation r has approximants on a ladder."""

    sigma: Any = parameter(AMPLITUDE)
    lengthscale: Any = parameter(DURATION)
    tol: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tol is not None:
            vars(self)["tol"] = check_number(self.tol, "tol", 0.0, 1.0)

    @property
    @abstractmethod
    def _ladder(self) -> Ladder: ...

    @cached_property
    def _approximant(self) -> Approximant:
        """In the units of a lengthscale of one."""
        found = self._ladder.fitted(self.tol or RUNGS[0])
        if not found.error <= (self.tol or _LOOSEST):
            raise ValueError(
                f"tol={self.tol or _LOOSEST:g} cannot be reached with up to {MOST_STATES} decaying "
                f"states: the least error was {found.error:.2e}, with {found.states} states"
            )
        return found

    @property
    def approximate(self) -> bool:  # type: ignore[override]
        return self.tol is None

    @property
    def error_bound(self) -> float:
        """The state-space form's largest error over all lags, relative to sigma^2."""
        return self._approximant.error

    @property
    def state_dim(self) -> int:
        return self._approximant.states

    def blocks(self) -> list[Block]:
        rate = 1 / self.lengthscale
        return [Block(F * rate, h * self.sigma) for F, h in self._approximant.blocks]

    def modes(self, points: float) -> list[Block] | None:
        if not (terms := self._approximant.modes):
            return None
        rate, sigma, rest = 1 / self.lengthscale, self.sigma, self._approximant.blocks[:-1]
        modes = [Mode.of((rate * p.real, rate * p.imag), (w.real, w.imag), sigma) for p, w in terms]
        return [*(Block(F * rate, h * sigma) for F, h in rest), *modes]

    def refined(self, noise: Any, t: Array, strict: bool = True) -> Kernel:
        if not self.approximate:
            return self
        return self.using(self._ladder.choose(noise, self.sigma**2, self.lengthscale, t, strict))

    def forms(self) -> Iterator[Approximant]:
        """The ever closer approximants that it may use. With a `tol`, it has no such choice."""
        if self.approximate:
            yield from self._ladder.forms()

    def using(self, approximant: Approximant) -> Self:
        """A copy with this state-space form."""
        return self._changed(_approximant=approximant)


class FromFunction(Approximate):
    """What `from_covariance` and `from_spectrum` return.

    Attributes
    ----------
    function : callable or None
        The covariance. Without it, the matrices alone define the kernel.
    matrices : nested tuples
        (F, h) for each independent block, where `sigma` and `lengthscale` are one.
    error : float
        Their `error_bound`.
    time_scale : float
        The lag by which the function has made half of its fall.
    spares : nested tuples
        (matrices, error) for each of the `forms`, in a kernel that has lost its function.
    """

    function: Function | None = field(default=None, kw_only=True, repr=False)
    matrices: Any = field(default=(), kw_only=True, repr=False)
    error: float = field(default=0.0, kw_only=True, repr=False)
    time_scale: float = field(default=1.0, kw_only=True, repr=False)
    spares: Any = field(default=(), kw_only=True, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.matrices:
            found = Approximant.of(self.matrices, self.error)
        elif callable(self.function):
            found = self._approximant
            vars(self)["time_scale"] = self._ladder.target.scale
        else:
            raise TypeError(f"function must be callable, got {self.function!r}")
        vars(self).update(vars(self.using(found)))

    @cached_property
    def _ladder(self) -> Ladder:
        assert self.function is not None
        return Ladder(self.function)

    @property
    def approximate(self) -> bool:  # type: ignore[override]
        return self.tol is None and self.function is not None

    def forms(self) -> Iterator[Approximant]:
        yield from super().forms()
        yield from (Approximant.of(*spare) for spare in self.spares)

    def using(self, approximant: Approximant) -> Self:
        matrices, error = approximant.matrices, approximant.error
        return self._changed(_approximant=approximant, matrices=matrices, error=error)

    def without_function(self) -> Self:
        """A copy that holds only numbers. It keeps every form, as predictions may need them."""
        if self.function is None:
            return self
        return self._changed(
            function=None, spares=tuple((a.matrices, a.error) for a in self.forms())
        )

    def covariance(self, lag: Array) -> Array:
        if self.function is None:
            correlation: Any = min([self._approximant, *self.forms()], key=lambda a: a.error)
        else:
            correlation = self._ladder.target.correlation
        return self.sigma**2 * correlation(np.ravel(lag / self.lengthscale)).reshape(lag.shape)

    def propose(self, scales: Scales) -> dict[str, float]:
        return {"sigma": scales.amplitude(), "lengthscale": scales.duration() / self.time_scale}

    def __eq__(self, other: Any) -> bool:
        """Functions cannot be compared, so their approximants stand for them."""
        return super().__eq__(other) and self.matrices == other.matrices

    __hash__ = Kernel.__hash__


def from_covariance(
    function: Function,
    tol: float | None = None,
    *,
    sigma: Any = None,
    lengthscale: Any = 1.0,
    name: str | None = None,
) -> FromFunction:
    """Make a kernel with few states from any stationary covariance function.

    Parameters
    ----------
    function : callable
        The covariance at a lag that is not negative. It may take arrays or only floats, and may
        be undefined at zero if it has a limit there.
    tol : float, optional
        The largest error allowed at any lag, relative to the variance. By default it is 1e-6, or
        as near as can be reached, and tightens where a model's noise is small enough to show it.
    sigma : float, Fixed or Param, optional
        By default the root of ``function(0)``.
    lengthscale : float, Fixed or Param
        Stretches time: the kernel is proportional to ``function(tau / lengthscale)``.

    Raises
    ------
    ValueError
        If the function is no covariance, or `tol` cannot be reached.

    Examples
    --------
    >>> kernel = from_covariance(lambda tau: 1 / (1 + tau**2), tol=1e-4)
    >>> kernel.error_bound < 1e-4, float(kernel(1.0))
    (True, 0.5)
    """
    kernel = FromFunction(sigma, lengthscale, function=function, tol=tol, name=name)
    if sigma is None:
        return kernel.with_own({"sigma": math.sqrt(kernel._ladder.target.variance)})
    return kernel


def from_spectrum(
    function: Function,
    tol: float | None = None,
    *,
    convention: str = "cycles",
    sigma: Any = None,
    lengthscale: Any = 1.0,
    name: str | None = None,
) -> FromFunction:
    """Make a kernel with few states from any spectral density.

    Parameters
    ----------
    function : callable
        The density at a positive frequency. It may take arrays or only floats.
    convention : {"cycles", "angular"}
        One-sided in cycles per time unit, integrating to the variance; or two-sided in radians,
        with k(tau) the integral of exp(i w tau) function(w) over all w.
    tol, sigma, lengthscale, name
        As in `from_covariance`. The error is that of the covariance.

    Examples
    --------
    >>> from_spectrum(lambda w: 1 / (1 + w**2) ** 2, convention="angular").state_dim
    2
    """
    check_choice(convention, "convention", ("cycles", "angular"))
    if not callable(function):
        raise TypeError(f"function must be callable, got {function!r}")
    covariance = FourierTransform(function, convention == "angular")
    return from_covariance(covariance, tol, sigma=sigma, lengthscale=lengthscale, name=name)
