"""A regression coefficient that changes with time."""

from typing import Any

from ..core.problem import Array
from ..model.parameters import AMPLITUDE
from ..model.scales import Scales
from ..model.statespace import Block
from .term import parameter
from .trend import Nonstationary, Trend


class Drifting(Nonstationary):
    """Lets the coefficient of a numeric column of `X` wander from its first value.

    Parameters
    ----------
    column : str
        Its name; "x0", "x1", ... for an array. The component has this name too, and is the
        column's whole effect.
    sigma : float
        The standard deviation that the coefficient gains in one time unit.
    """

    column: str = "x0"
    sigma: Any = parameter(AMPLITUDE)

    state_dim = 1

    def __post_init__(self) -> None:
        vars(self).update(column=str(self.column), name=self.name or str(self.column))
        super().__post_init__()

    def blocks(self) -> list[Block]:
        return [Block([[0.0]], [1.0], [[self.sigma**2]], [[0.0]])]

    def matrix(self, s: Array, t: Array) -> Array:
        """The covariance of the coefficient's change since time zero."""
        return Trend(1, self.sigma).matrix(s, t)

    def propose(self, scales: Scales) -> dict[str, float]:
        size = scales.sizes.get(self.column, 1.0)
        return {"sigma": Trend(1).propose(scales)["sigma"] / size}
