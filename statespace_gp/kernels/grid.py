"""What all kernels on a grid of times share."""

from dataclasses import field

import numpy as np
from numpy.typing import NDArray

from ..core.problem import Array
from ..inputs.checks import refuse
from ..model.parameters import DURATION, read_parameter
from .term import Term


class GridTerm(Term):
    """A kernel that exists only at times a whole number of steps apart."""

    step: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        step = read_parameter(self.step, DURATION, "step")
        if step.rule is not None:
            raise TypeError(f"step must be a plain number, got {self.step!r}")
        vars(self)["step"] = step.value

    @property
    def spacing(self) -> float:
        return self.step or 1.0

    def check_times(self, t: Array) -> None:
        """Refuse the default step on a coarser grid, where a lag of one is never observed."""
        if self.step is None and len(t) > 3 and not (np.abs(np.diff(t[:64]) - 1) < 0.5).any():
            gaps = np.diff(np.unique(t))
            if len(gaps) > 2 and 1.5 < gaps.min() > 0.85 * np.median(gaps):
                raise ValueError(
                    f"{type(self).__name__} counts lags in steps of 1 time unit (a day, for "
                    f"dates), but the observations are {np.median(gaps):g} apart. Give the GP a "
                    "time_unit such as 'week' or 'month', or give the kernel its step"
                )

    def count_steps(self, lag: Array) -> NDArray[np.intp]:
        """Convert lags in time units to whole steps."""
        exact = np.minimum(lag / self.spacing, 2.0**62)
        counts = np.rint(exact)
        rule = f"be whole steps of {self.spacing:g} for {type(self).__name__}"
        refuse(np.abs(exact - counts).ravel() > 1e-3, lag.ravel(), "lags", rule)
        return counts.astype(np.intp)
