"""How data that are not Gaussian depend on a latent function: ``sg.GP(kernel, likelihood=...)``."""

from .base import Likelihood
from .classes import Bernoulli, Categorical
from .counts import Poisson
from .student import StudentT

__all__ = ["Bernoulli", "Categorical", "Likelihood", "Poisson", "StudentT"]
