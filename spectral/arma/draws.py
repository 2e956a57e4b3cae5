"""The records of the ARMA chains, as spectra and as kernels."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...core.problem import Array
from ...inference.gp import GP
from ...kernels.arma import ARMA
from ..atlas import Point
from ..draws import Draws
from .chain import MEAN, VARIANCE, P, Q, U
from .likelihood import polynomial, predictors


def _gain(polynomials: Array, freq: Array) -> Array:
    """The squared modulus of each row's polynomial on the unit circle: (rows, freq)."""
    phase = math.tau * np.outer(np.arange(polynomials.shape[-1]), freq)
    return (polynomials @ np.cos(phase)) ** 2 + (polynomials @ np.sin(phase)) ** 2


def arma_kernel(u: Array, p: int, variance: float, step: float = 1.0) -> ARMA:
    """The kernel whose innovations have this variance."""
    table, theta = predictors(u[:p]), polynomial(u[p:])
    # The variance of theta(B) x, from the uncorrelated prediction errors of x.
    rest, total = theta.copy(), 0.0
    for j in reversed(range(len(theta))):
        order = min(j, p)
        total += (rest[j] / table[order, p]) ** 2
        rest[j - order : j] += rest[j] * table[order, :order][::-1]
    sigma = math.sqrt(variance * total)
    own = None if step == 1 else step  # the default, which refuses dates that are far apart
    try:
        return ARMA(ar=table[p, :p].tolist(), ma=theta[1:].tolist(), sigma=sigma, step=own)
    except ValueError:  # the coefficients' rounding has put a root on the unit circle
        if not (limit := np.abs(u[:p]).max(initial=0.0) - 0.25) > 0:
            raise
        return arma_kernel(np.append(u[:p].clip(-limit, limit), u[p:]), p, variance, step)


@dataclass(frozen=True, eq=False)
class ArmaDraws(Draws):
    records: Array

    def __len__(self) -> int:
        return len(self.records)

    @property
    def orders(self) -> Any:
        return self.records[:, [P, Q]].astype(int)

    @cached_property
    def polynomials(self) -> tuple[Array, Array]:
        """Levinson's recursion for all the draws at once."""
        found, orders = [], self.orders
        for first, order in ((0 * orders[:, 0], orders[:, 0]), orders.T):
            c = np.zeros((len(self), order.max() + 1))
            c[:, 0] = 1.0
            for j in range(order.max()):
                k = np.tanh(self.records[np.arange(len(self)), U + first + j]) * (j < order)
                c[:, : j + 2] -= k[:, None] * c[:, j + 1 :: -1]
            found.append(c)
        return found[0], found[1]

    def density(self, freq: Array, rows: Any) -> Array:
        phi, theta = (_gain(c[rows], freq) for c in self.polynomials)
        return 2 * self.records[rows, VARIANCE, None] * (theta + 1e-300) / (phi + 1e-100)

    def model(self, row: int, step: float, sd: float) -> GP:
        record = self.records[row]
        kernel = arma_kernel(*point(record), record[VARIANCE] * sd**2, step)
        return GP(kernel, noise=0.0, mean=float(record[MEAN] * sd))

    def resonances(self, row: int) -> tuple[Array, Array]:
        poles = np.roots(np.trim_zeros(self.polynomials[0][row], "b"))
        poles = poles[poles.imag >= 0]
        return np.abs(np.angle(poles)) / math.tau, np.abs(np.log(np.abs(poles))) / math.tau


def point(record: Array) -> Point:
    return record[U : U + int(record[P] + record[Q])], int(record[P])
