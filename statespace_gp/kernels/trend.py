"""Trends: integrals of white noise, from an unknown start."""

import math
from typing import Any

import numpy as np

from ..core.problem import Array
from ..inputs import check_choice
from ..model.parameters import AMPLITUDE
from ..model.scales import Scales
from ..model.statespace import Block
from .term import Term, parameter


class Nonstationary(Term):
    """A term that gives the dense solver a `matrix` in the place of a covariance."""

    stationary = False

    def covariance(self, lag: Array) -> Array:
        name = type(self).__name__
        raise ValueError(f"{name} is not stationary, so its covariance is no function of the lag")


class Integrated(Nonstationary):
    """White noise that is integrated or summed `order` times, from an unknown start."""

    order: int = 1
    sigma: Any = parameter(AMPLITUDE)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice(self.order, f"{type(self).__name__}'s order", (1, 2, 3))

    @property
    def state_dim(self) -> int:
        return self.order

    @property
    def diffuse(self) -> int:
        return self.order


class Trend(Integrated):
    """A polynomial with a flat prior, plus a Wiener process integrated ``order - 1`` times.

    Parameters
    ----------
    order : {1, 2, 3}
        1 is a wandering level, 2 a wandering slope (a cubic spline), 3 a wandering curvature.
    sigma : float
        The standard deviation that the Wiener process gains in one time unit. ``Fixed(0)``
        leaves just the polynomial, of degree ``order - 1``.
    """

    def blocks(self) -> list[Block]:
        p = self.order
        diffusion = [[0.0] * p for _ in range(p)]
        diffusion[-1][-1] = self.sigma**2
        return [Block(np.eye(p, k=1), np.eye(p)[0], diffusion, np.zeros((p, p)), diffuse=p)]

    def matrix(self, s: Array, t: Array) -> Array:
        """The covariance of the part that starts from rest at time zero, in either direction."""
        shared, lag, m = np.minimum(abs(s), abs(t)) * (s * t > 0), abs(s - t), self.order - 1
        terms = (
            math.comb(m, j) * lag ** (m - j) * shared ** (m + j + 1) / (m + j + 1)
            for j in range(m + 1)
        )
        return self.sigma**2 / math.factorial(m) ** 2 * sum(terms)

    def propose(self, scales: Scales) -> dict[str, float]:
        duration = scales.between(3 * scales.step, scales.span)
        return {"sigma": scales.amplitude() / duration ** (self.order - 0.5)}
