"""Forms of the squared exponential for noise so small that a fit to its covariance cannot serve.

A fit in double precision stops near 1e-13 of the variance. But the spectrum is exp(-x), with
x = w^2 / 2, and its Pade approximant of degrees (q / 3, q) has a tiny relative error until that has
fallen to 3^-q, and stays below 3^-q beyond.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from .approximant import Approximant
from .cascade import cascade
from .ladder import Ladder

_ORDERS = range(30, 49, 6)  # a third of each is even, which keeps the numerator positive
_ROUNDING = 1e-13  # the error of each one's covariance
_MARGIN = 2000  # of the noise variance over the error, for each point
_LEAST_NOISE = 9e-17  # variance; with less, rounding spoils the gradient


class GaussianLadder(Ladder):
    """Goes on from the fitted approximants to Pade's."""

    def forms(self) -> Iterator[Approximant]:
        yield from super().forms()
        yield from map(pade, _ORDERS)

    def _reserves(self, count: int) -> list[tuple[float, Callable[[], Approximant]]]:
        return [
            (max(_MARGIN * count * 3.0**-order, _LEAST_NOISE), partial(pade, order))
            for order in _ORDERS
        ]


@cache
def pade(order: int) -> Approximant:
    """For a lengthscale of one, with a tridiagonal F driven at its last state.

    The output reads only the first third of the states. So the tiny variances of smooth paths come
    from products, and never from the cancellation of large terms.
    """
    from scipy.linalg import hessenberg

    F, b = cascade(_roots(order, order // 3, 1))
    reduced = hessenberg(np.vstack([np.zeros(order + 1), np.column_stack([b, F])]))
    links = np.diag(np.abs(np.diag(reduced, -1))[:0:-1], 1)
    # A trace of damping, with its noise, gives every step's Q a factor that has a gradient.
    F = links - links.T - 3.0**-order * np.eye(order)
    F[-1, -1] = -b @ b / 2
    h = np.eye(order)[0]
    for zero in _roots(order // 3, order, -1):
        h = h - h @ F / zero  # h F reads the derivative of what h reads
    return Approximant([(F, h.real / np.linalg.norm(h.real))], _ROUNDING)


def _roots(degree: int, other: int, sign: int) -> Any:
    """The stable s = i w at which the denominator (sign 1) or the numerator (-1) is zero."""
    unit = max(degree, other)  # of x, so that the coefficients are of like size
    coefficients = [
        math.comb(degree, j) / math.perm(degree + other, j) * (sign * unit) ** j
        for j in range(degree, -1, -1)
    ]
    return -np.sqrt(-2 * unit * np.roots(coefficients) + 0j)
