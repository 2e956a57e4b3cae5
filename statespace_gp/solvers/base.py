"""The interface that solvers share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ..core.problem import UNUSED, Array
from ..inputs import NO_DESIGN, Data, Design
from ..kernels import Kernel
from ..model.tracing import Number

LOG_TAU = math.log(math.tau)


class Process(NamedTuple):
    """A model whose parameters all have values: y = mean + scale f(t) + X b + noise.

    With groups, `noise`, `mean` and `scale` are arrays with an entry for each.
    """

    kernel: Kernel
    noise: Any
    mean: Any
    scale: Any = 1.0
    likelihood: Any = None  # if it is not Gaussian; with classes, `mean` has an entry for each

    @property
    def parts(self) -> tuple[Kernel, ...]:
        """The kernel's components."""
        return self.kernel.summands

    @property
    def owner(self) -> int:
        """The component that holds the diffuse polynomial, if there is one."""
        orders = [part.diffuse for part in self.parts]
        return orders.index(max(orders))


def by_group(values: Any, design: Design) -> Any:
    """Each point's entry of a process's noise, mean or scale. The default group is the first."""
    if isinstance(values, np.ndarray):
        return values[0 if design.group is None else design.group]
    return values


def error_variance(process: Process, data: Data) -> Any:
    """The square of each observed value's noise and `yerr`."""
    errors = 0.0 if data.variance is None else data.variance
    return by_group(process.noise, data.observed) ** 2 + errors


class Points(NamedTuple):
    """Times in any order, or rows of inputs, and their design. An exposure ends at its time."""

    t: Array
    design: Design = NO_DESIGN

    def take(self, rows: Any) -> "Points":
        return Points(self.t[rows], self.design.take(rows))


class Signal(NamedTuple):
    """A sum of the kernel's components and of the effects of regressors, without the mean."""

    parts: Sequence[int]
    regressors: Sequence[int] = ()


class State(NamedTuple):
    """All that the observations so far say about later times."""

    log_likelihood: float
    time: float = math.inf  # from which on it holds; never, if the solver cannot resume
    shift: float = 0.0
    final: Array = UNUSED  # as the core gives it
    delicate: bool = False  # whether it took the square-root form


class Surprises(NamedTuple):
    """For each observation, in time order. K is their covariance, and B the diffuse columns."""

    whitened: Array  # L^-1 [B y], where L L' = K
    variance: Array  # the squares of L's diagonal
    score: Array  # C y, where C is K^-1 with B projected out
    information: Array  # the diagonal of C
    step_score: Array  # z' C y, where z is the effect of a unit step in f at the observation
    step_information: Array  # z' C z


# Maps a vector to a process and a term to add to its log-likelihood. It works on symbols too.
Family = Callable[[Sequence[Number]], tuple[Process, Number]]


class Evaluator:
    """Gives a family's value at a vector and, if asked, its gradient. It can be pickled.

    Where there is no valid model the value is minus infinity, and the gradient zero. There,
    `function` may raise a ValueError or return what is not finite.
    """

    def __init__(self, function: Callable[[Array, bool], tuple[float, Array]]) -> None:
        self.function = function

    def one(self, x: Array, differentiate: bool) -> tuple[float, Array]:
        with suppress(ValueError, ArithmeticError):
            value, gradient = self.function(x, differentiate)
            if math.isfinite(value + gradient.sum() if differentiate else value):
                return value, gradient
        return -math.inf, np.zeros(len(x))

    def many(self, x: Array, differentiate: bool) -> tuple[Array, Array]:
        """For each row. Unless they are asked for, the gradients have no columns."""
        values, gradients = np.empty(len(x)), np.empty((len(x), x.shape[1] * differentiate))
        for i, row in enumerate(x):
            values[i], gradient = self.one(row, differentiate)
            gradients[i] = gradient[: gradients.shape[1]]
        return values, gradients


class Solver(ABC):
    """Holds data, prepared once for processes whose kernels are built like `kernel`.

    A process that does not give the data a density raises a ValueError.
    """

    several_inputs = False  # whether it takes them

    def __init__(self, data: Data, kernel: Kernel) -> None:
        if count := len(data.axis.inputs):
            if not self.several_inputs:
                raise ValueError(
                    f"t has {count} inputs, and the Kalman solver needs times: use solver='dense'"
                )
            kernel.for_inputs(count)  # refuses one that cannot take them
        elif kernel.inputs:
            raise ValueError(
                f"the kernel has lengthscales for {kernel.inputs} inputs, so it needs t of shape "
                f"(n, {kernel.inputs}) and solver='dense'"
            )
        self.data, self.order = data, kernel.diffuse
        self.points = Points(data.t, data.observed)

    @property
    def guide(self) -> Data:
        """Values on the scale of the signal, from which to start its parameters."""
        return self.data

    @abstractmethod
    def log_likelihood(self, process: Process) -> float: ...

    @abstractmethod
    def evaluator(self, family: Family) -> Evaluator: ...

    @abstractmethod
    def predict(
        self, process: Process, points: Points, signals: Sequence[Signal], derivative: int = 0
    ) -> tuple[Array, Array]:
        """Posterior means and variances, of shape (signals, points)."""

    @abstractmethod
    def sample(
        self, process: Process, points: Points, signal: Signal, size: int, rng: np.random.Generator
    ) -> Array:
        """Draws of shape (size, points). With no data, trends start from rest."""

    def draw(self, process: Process, t: Array, size: int, rng: np.random.Generator) -> Array:
        """`sample` the whole signal at bare times, from a solver that has no data."""
        return self.sample(process, Points(t), Signal(range(len(process.parts))), size, rng)

    @abstractmethod
    def root(self, process: Process) -> Array:
        """The triangular R with R'R = [B y]' K^-1 [B y], where B is [polynomials, X]."""

    @abstractmethod
    def surprises(self, process: Process) -> Surprises: ...

    def state(self, process: Process) -> State:
        return State(self.log_likelihood(process))

    def shift(self, process: Process) -> Number:
        """A diffuse level absorbs any constant, so take out one that keeps the data's digits."""
        if not (self.order and len(self.data.y)):
            return 0.0
        return self.data.y.item(0) - by_group(process.mean, self.points.design.take(0))

    def factor(self, part: Kernel, points: Points) -> Any:
        """What multiplies a component at each point: its regressor, if it is a coefficient."""
        if (column := getattr(part, "column", None)) is None:
            return 1.0
        names = list(self.data.schema.regressors)
        if column not in names:
            raise ValueError(f"Drifting needs X with a numeric column {column!r}, got {names}")
        return 1.0 if points.design.X is None else points.design.X[:, names.index(column)]

    def singular(self, index: int) -> ValueError:
        return ValueError(
            f"the covariance is singular: y at position {self.data.position[index]} is fixed by "
            "the points before it, as at a repeated time. Give the model some noise, or pass yerr"
        )

    def undetermined(self) -> ValueError:
        return ValueError(
            f"a Trend of order {self.order} needs observations at {self.order} or more different "
            f"times, got {len(np.unique(self.data.t))}"
        )
