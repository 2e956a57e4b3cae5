"""The interface that solvers share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..core.problem import Array
from ..inputs import Data
from ..kernels import Kernel, Sum
from ..model.tracing import Number

LOG_TAU = math.log(math.tau)


class Process(NamedTuple):
    """A model whose parameters all have values."""

    kernel: Kernel
    noise: Number
    mean: Number

    @property
    def parts(self) -> tuple[Kernel, ...]:
        """The components."""
        return self.kernel.parts if isinstance(self.kernel, Sum) else (self.kernel,)

    @property
    def owner(self) -> int:
        """The component that holds the diffuse polynomial, if there is one."""
        return int(np.argmax([part.diffuse for part in self.parts]))


# Maps a vector to a process and a term to add to its log-likelihood. It works on symbols too.
Family = Callable[[Sequence[Number]], tuple[Process, Number]]
Evaluator = Callable[[Array, bool], tuple[float, Array]]


class Solver(ABC):
    """Holds data, prepared once for processes whose kernels are built like `kernel`.

    A *signal* is a list of component numbers, and stands for their sum without the mean.
    """

    def __init__(self, data: Data, kernel: Kernel) -> None:
        self.data = data

    @abstractmethod
    def log_likelihood(self, process: Process) -> float:
        """Raise a ValueError if the process does not give the data a density."""

    @abstractmethod
    def evaluator(self, family: Family) -> Evaluator:
        """Make a picklable function of (x, whether to differentiate), giving value and gradient.

        Where there is no value, that function raises a ValueError or returns one not finite.
        """

    @abstractmethod
    def predict(
        self, process: Process, t: Array, signals: Sequence[Sequence[int]], derivative: int = 0
    ) -> tuple[Array, Array]:
        """Posterior means and variances at times in any order, of shape (signals, times)."""

    @abstractmethod
    def sample(
        self, process: Process, t: Array, signal: Sequence[int], size: int, rng: np.random.Generator
    ) -> Array:
        """Draws of shape (size, times). With no data they are from the prior, and trends start
        from rest."""

    def singular(self, index: int) -> ValueError:
        return ValueError(
            f"the covariance is singular: y at position {self.data.position[index]} is fixed by "
            "the points before it, as at a repeated time. Give the model some noise, or pass yerr"
        )

    def undetermined(self, order: int) -> ValueError:
        return ValueError(
            f"a Trend of order {order} needs observations at {order} or more different times, "
            f"got {len(np.unique(self.data.t))}"
        )
