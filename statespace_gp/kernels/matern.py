"""Matern kernels of half-integer smoothness: white noise through p equal low-pass filters."""

import math
from typing import Any, ClassVar

import numpy as np

from ..core.problem import Array
from ..model.parameters import AMPLITUDE, DURATION
from ..model.statespace import Block
from .radial import Radial
from .term import parameter


class _HalfInteger(Radial):
    sigma: Any = parameter(AMPLITUDE)
    lengthscale: Any = parameter(DURATION)

    _polynomial: ClassVar[tuple[float, ...]]  # highest power first

    @property
    def state_dim(self) -> int:
        return len(self._polynomial)

    def blocks(self) -> list[Block]:
        p = len(self._polynomial)
        rate = math.sqrt(2 * p - 1) / self.lengthscale
        # Routh's table of (s + 1)^p
        couplings = [rate * ((p * p - k * k) / (4 * k * k - 1)) ** 0.5 for k in range(p - 1, 0, -1)]
        return [Block.chain(couplings, p * rate, [self.sigma] + [0.0] * (p - 1))]

    def covariance(self, lag: Array) -> Array:
        r = np.minimum(math.sqrt(2 * self.state_dim - 1) * lag / self.lengthscale, 1e3)
        return self.sigma**2 * np.polyval(self._polynomial, r) * np.exp(-r)


class Matern12(_HalfInteger):
    """sigma^2 exp(-r) with r = tau / lengthscale: a damped random walk, with rough paths.

    Examples
    --------
    >>> float(Matern12(sigma=2.0, lengthscale=10.0)(0.0))
    4.0
    """

    _polynomial = (1.0,)


class Matern32(_HalfInteger):
    """sigma^2 (1 + r) exp(-r) with r = sqrt(3) tau / lengthscale. Paths have one derivative."""

    _polynomial = (1.0, 1.0)


class Matern52(_HalfInteger):
    """sigma^2 (1 + r + r^2/3) exp(-r) with r = sqrt(5) tau / lengthscale. Two derivatives."""

    _polynomial = (1 / 3, 1.0, 1.0)


class Matern72(_HalfInteger):
    """sigma^2 (1 + r + 2r^2/5 + r^3/15) exp(-r) with r = sqrt(7) tau / lengthscale. Three."""

    _polynomial = (1 / 15, 2 / 5, 1.0, 1.0)
