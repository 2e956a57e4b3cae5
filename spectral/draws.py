"""What the posterior needs from each family of spectra."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from ..core.problem import Array
from ..inference.gp import GP
from .quadrature import cumulative


class Draws(ABC):
    """Posterior draws of a spectrum, chain after chain.

    Values have unit variance, and times count in typical steps. `posterior` restores the units.
    """

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def density(self, freq: Array, rows: Any) -> Array:
        """One-sided densities of the draws that the index array `rows` picks: (rows, freq)."""

    @abstractmethod
    def model(self, row: int, step: float, sd: float) -> GP:
        """One draw as a model of the data, in units where a step and an sd have these sizes."""

    def resonances(self, row: int) -> tuple[Array, Array]:
        """The frequencies and half-widths of one draw's poles, near which it changes quickly."""
        return np.empty(0), np.empty(0)

    def distribution(self, row: int, freq: Array) -> Array:
        return cumulative(lambda f: self.density(f, [row])[0], *self.resonances(row), freq)

    def autocovariance(self, row: int, lags: Array) -> Array:
        return self.model(row, 1.0, 1.0).kernel(lags)

    def predict(self, row: int, t: Array, y: Array, yerr: Any, ahead: Array) -> tuple[Array, Array]:
        """One draw's mean and variance of new observations, at times after the data."""
        found = self.model(row, 1.0, 1.0).condition(t, y, yerr).predict(ahead, observed=True)
        return found.mean, found.var


class Part(NamedTuple):
    """One family's share of the posterior: `rows` of its draws stand for that share."""

    draws: Draws
    rows: Any
    weight: float
