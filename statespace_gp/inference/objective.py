"""A model's log-likelihood as a function of one unconstrained vector."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.problem import Array
from ..inputs.checks import as_floats
from ..model.coordinates import Coordinates
from ..model.parameters import require_values
from ..model.tracing import Number
from ..solvers import Process, Solver

if TYPE_CHECKING:
    from .gp import GP


class Objective:
    """The log-likelihood plus any log priors, for outside optimisers and samplers.

    It holds the prepared data, can be pickled, and can be called from several threads. Where a
    vector gives no valid model its value is minus infinity, with a zero gradient.

    Attributes
    ----------
    names : tuple of str
        The free parameters, in the order of the vector.

    Examples
    --------
    >>> import statespace_gp as sg
    >>> gp = sg.GP(sg.kernels.Matern32(1.0, 3.0), noise=0.5)
    >>> objective = gp.objective([0.3, 0.1, -0.4, 0.2])
    >>> objective.names
    ('matern32.sigma', 'matern32.lengthscale', 'noise', 'mean')
    >>> round(objective(objective.x0), 3)
    -3.484
    """

    def __init__(self, gp: GP, solver: Solver, jacobian: bool = False) -> None:
        self.gp, self.solver, self._jacobian = gp, solver, jacobian
        self.coordinates = Coordinates(gp.parameters(solver.data))
        self.names = self.coordinates.names
        self._evaluate = solver.evaluator(self._process)

    @property
    def x0(self) -> Array:
        """The vector of the model's own values."""
        require_values(self.coordinates.free)
        if self.gp.solver == "kalman":  # say now why these values would give minus infinity
            self.gp.process(self.solver.data).kernel.blocks()
        return self.coordinates.vector({k: p.value for k, p in self.coordinates.free.items()})

    def __call__(self, x: Any) -> float:
        x = self._read(x)
        try:
            value = self._evaluate(x, False)[0]
        except (ValueError, ArithmeticError):
            return -math.inf
        return value if value < math.inf else -math.inf

    def value_and_grad(self, x: Any) -> tuple[float, Array]:
        """The value, and its gradient with respect to `x`."""
        x = self._read(x)
        try:
            value, gradient = self._evaluate(x, True)
        except (ValueError, ArithmeticError):
            return -math.inf, np.zeros(len(x))
        if math.isfinite(value + sum(gradient.tolist())):
            return value, gradient
        return -math.inf, np.zeros(len(x))

    def values(self, x: Any) -> dict[str, float]:
        """The free parameters' values at `x`, by name."""
        with np.errstate(all="ignore"):
            values, _ = self.coordinates.values(list(self._read(x)))
        return {name: float(value) for name, value in values.items()}

    def model(self, x: Any) -> GP:
        """The GP that has the values at `x`."""
        return self.gp.with_values(self.values(x))

    def _process(self, x: Sequence[Number]) -> tuple[Process, Number]:
        values, log_jacobian = self.coordinates.values(x)
        extra = self.coordinates.log_prior(values) + log_jacobian * self._jacobian
        return self.gp.with_values(values).process(self.solver.data), extra

    def _read(self, x: Any) -> Array:
        x = as_floats(x, "x")
        if len(x) != len(self.names):
            raise ValueError(f"x must have one entry for each of {self.names}, got {len(x)}")
        return x

    def __repr__(self) -> str:
        return f"<Objective of {', '.join(self.names)} on {len(self.solver.data.t):,} points>"
