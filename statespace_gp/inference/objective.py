"""A model's log-likelihood as a function of one unconstrained vector."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.problem import Array
from ..inputs.checks import as_floats
from ..model.coordinates import Coordinates
from ..model.parameters import require_values
from ..model.tracing import Number
from ..solvers import Process, Solver
from .threads import share_rows

if TYPE_CHECKING:
    from .gp import GP

_WORK_FOR_A_THREAD = 100_000  # points times parameters: about half a millisecond


class Objective:
    """The log-likelihood plus any log priors, for outside optimisers and samplers.

    It holds the prepared data, can be pickled, and can be called from several threads. Given many
    vectors at once, it shares them among the cores. Where a vector gives no valid model its value
    is minus infinity, with a zero gradient.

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
        self._evaluator = solver.evaluator(self._process)

    @property
    def x0(self) -> Array:
        """The vector of the model's own values."""
        require_values(self.coordinates.free)
        if self.gp.solver == "kalman":  # say now why these values would give minus infinity
            self.gp.process(self.solver.data).kernel.blocks()
        return self.coordinates.vector({k: p.value for k, p in self.coordinates.free.items()})

    def __call__(self, x: Any) -> Any:
        """The value at a vector; or, as shape (m,), at each row of an array of shape (m, p)."""
        x = self._read(x)
        return self._evaluator.one(x, False)[0] if x.ndim == 1 else self._many(x, False)[0]

    def value_and_grad(self, x: Any) -> tuple[Any, Array]:
        """The value, and its gradient with respect to `x`: one vector, or one in each row."""
        x = self._read(x)
        return self._evaluator.one(x, True) if x.ndim == 1 else self._many(x, True)

    def _many(self, x: Array, differentiate: bool) -> tuple[Array, Array]:
        values, gradients = np.empty(len(x)), np.empty((len(x), x.shape[1] * differentiate))

        def fill(rows: slice) -> None:
            values[rows], gradients[rows] = self._evaluator.many(x[rows], differentiate)

        # The dense solver's linear algebra has threads of its own.
        work = x.size * len(self.solver.data.t) * (self.gp.solver == "kalman")
        share_rows(fill, len(x), work // _WORK_FOR_A_THREAD)
        return values, gradients

    def values(self, x: Any) -> dict[str, float]:
        """The free parameters' values at `x`, by name."""
        with np.errstate(all="ignore"):
            values, _ = self.coordinates.values(list(self._read(x)))
        return {name: float(value) for name, value in values.items()}

    def model(self, x: Any) -> GP:
        """The GP that has the values at `x`."""
        return self.gp.with_values(self.coordinates.settings(self.values(x)))

    def _process(self, x: Sequence[Number]) -> tuple[Process, Number]:
        values, log_jacobian = self.coordinates.values(x)
        extra = self.coordinates.log_prior(values) + log_jacobian * self._jacobian
        return self.gp.with_values(values).process(self.solver.data), extra

    def _read(self, x: Any) -> Array:
        table = (x.ndim if type(x) is np.ndarray else np.ndim(x)) == 2  # np.ndim is slow
        x = np.array(x, float, order="C") if table else as_floats(x, "x")
        if x.shape[-1] != len(self.names):
            raise ValueError(f"x must have one entry for each of {self.names}, got {x.shape[-1]}")
        return x

    def __repr__(self) -> str:
        return f"<Objective of {', '.join(self.names)} on {len(self.solver.data.t):,} points>"
