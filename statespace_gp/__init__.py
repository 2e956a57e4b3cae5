"""Gaussian processes for time series in linear time, by state-space methods."""

from . import kernels, priors
from .inference.fit import Fit
from .inference.gp import GP
from .inference.objective import Objective
from .inference.posterior import Posterior
from .inference.prediction import Components, Prediction
from .jobs.compare import Comparison, compare
from .model.parameters import Fixed, Param

__all__ = [
    "GP",
    "Comparison",
    "Components",
    "Fit",
    "Fixed",
    "Objective",
    "Param",
    "Posterior",
    "Prediction",
    "compare",
    "kernels",
    "priors",
]
