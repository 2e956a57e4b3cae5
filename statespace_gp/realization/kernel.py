"""A scalar realization as a term of a Gaussian process."""

import hashlib
from dataclasses import field
from typing import Any

import numpy as np

from ..core.problem import Array
from ..kernels import AMPLITUDE, Block, parameter
from ..kernels.grid import GridTerm
from .realization import Realization


def standard_block(model: Realization, spacing: float = 1.0) -> Block:
    """The model with states and outputs of unit variance. Its loading has a row for each output."""
    spread = np.sqrt(np.diag(model.P))
    F, H = model.F / spread[:, None] * spread, model.H * spread / model.sd[:, None]
    scales = np.outer(spread, spread)
    return Block.discrete(F, H, model.Q / scales, model.P / scales, spacing)


class Realized(GridTerm):
    """The correlations of a `Realization`, with a standard deviation `sigma` that can be fitted."""

    model: Any = field(default=None, repr=False)
    sigma: Any = parameter(AMPLITUDE)

    def blocks(self) -> list[Block]:
        block = standard_block(self.model, self.spacing)
        return [block._replace(loading=block.loading[0] * self.sigma)]

    def covariance(self, lag: Array) -> Array:
        correlations = self.model.autocovariance(self.count_steps(lag)) / self.model.sd[0] ** 2
        return self.sigma**2 * correlations

    def __repr__(self) -> str:
        # Kernels are equal if they print alike, so the matrices must show.
        numbers = b"".join(part.tobytes() for part in (self.model.F, self.model.H, self.model.G))
        label = f"<order {self.model.order}, {hashlib.sha256(numbers).hexdigest()[:12]}>"
        return super().__repr__().replace("(", f"({label}, ", 1)
