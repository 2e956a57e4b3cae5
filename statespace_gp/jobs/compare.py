"""Checks the linear-time solver against the dense one."""

from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from ..inference.gp import GP


@dataclass(frozen=True, repr=False)
class Comparison:
    """How far apart the two solvers are, and how long each took.

    Attributes
    ----------
    kalman_log_likelihood, dense_log_likelihood : float
    mean_difference, variance_difference : float
        The largest absolute differences in the posterior of the signal.
    kalman_time, dense_time : float
        Seconds for the likelihood and the prediction, without compiling.
    """

    kalman_log_likelihood: float
    dense_log_likelihood: float
    mean_difference: float
    variance_difference: float
    kalman_time: float
    dense_time: float

    @property
    def log_likelihood_difference(self) -> float:
        """The absolute difference."""
        return abs(self.kalman_log_likelihood - self.dense_log_likelihood)

    @property
    def speedup(self) -> float:
        """The dense solver's time over the Kalman solver's."""
        return self.dense_time / self.kalman_time

    def __repr__(self) -> str:
        return (
            "Kalman solver against the dense GP\n"
            f"  log-likelihood  {self.kalman_log_likelihood:.6f} and "
            f"{self.dense_log_likelihood:.6f}, {self.log_likelihood_difference:.1e} apart\n"
            f"  mean            largest difference {self.mean_difference:.1e}\n"
            f"  variance        largest difference {self.variance_difference:.1e}\n"
            f"  time            {1e3 * self.kalman_time:,.2f} ms and "
            f"{1e3 * self.dense_time:,.2f} ms, a ratio of {self.speedup:,.1f}"
        )


def compare(gp: GP, t: Any, y: Any = None, yerr: Any = None, *, t_new: Any = None) -> Comparison:
    """Compute the likelihood and the posterior with both solvers.

    Parameters
    ----------
    gp : GP
        With a value for every parameter, such as ``fit.gp``.
    t, y, yerr
        The data.
    t_new : array_like, optional
        Where to compare predictions. By default at the data's times, missing values included.
    """
    if not isinstance(gp, GP):
        raise TypeError(f"gp must be a GP, such as fit.gp, got {type(gp).__name__}")

    def solve(solver: str) -> tuple[float, Any, float]:
        model, began = gp.with_options(solver=solver), perf_counter()
        log_likelihood = model.log_likelihood(t, y, yerr)
        return log_likelihood, model.condition(t, y, yerr).predict(t_new), perf_counter() - began

    import scipy.linalg  # noqa: F401  (loaded now, so that it is not timed)

    dense_likelihood, dense, dense_time = solve("dense")
    solve("kalman")  # compiles, or loads the cache
    kalman_likelihood, kalman, kalman_time = solve("kalman")
    gaps = kalman.mean - dense.mean, kalman.var - dense.var
    mean, variance = (np.abs(gap).max(initial=0) for gap in gaps)
    return Comparison(
        kalman_likelihood, dense_likelihood, float(mean), float(variance), kalman_time, dense_time
    )
