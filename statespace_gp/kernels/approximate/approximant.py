"""A state-space form that stands for a correlation function."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...core.problem import Array
from ..modes import LEAST_SPLIT, exponentials
from .cascade import Lags, covariance

_MOST_WEIGHT = 1e3  # of all the modes; they lose its square, so the core would reject more


@dataclass(frozen=True, eq=False)
class Approximant:
    """Independent blocks (F, h) with P = I, of which only the last is large; and their error."""

    blocks: list[tuple[Array, Array]]
    error: float  # the largest, at any lag
    exact: bool = False  # whether the function is itself Markov

    @classmethod
    def of(cls, matrices: Any, error: float) -> Approximant:
        return cls([(np.array(F, float), np.array(h, float)) for F, h in matrices], error)

    @cached_property
    def matrices(self) -> Any:
        """The blocks as nested tuples of floats."""
        return tuple((tuple(map(tuple, F.tolist())), tuple(h.tolist())) for F, h in self.blocks)

    @cached_property
    def modes(self) -> list[tuple[complex, complex]]:
        """The poles and weights of the last block; or none, if they are of no use."""
        F, h = self.blocks[-1]
        found = exponentials(h, F, h) if len(h) >= LEAST_SPLIT else []
        return found if sum(abs(weight) for _, weight in found) < _MOST_WEIGHT else []

    @property
    def states(self) -> int:
        return sum(len(h) for _, h in self.blocks)

    def __call__(self, t: Array) -> Array:
        """The covariance at any lags."""
        return sum((covariance(F, h, t) for F, h in self.blocks), np.zeros(len(t)))

    def at(self, lags: Lags) -> Array:
        return sum((lags.propagate(F, h) @ h for F, h in self.blocks), np.zeros(len(lags.t)))
