"""Kernels for covariances that are not Markov, by approximants that are.

`target` reads a function. `lines` takes out its undamped cosines, `poles` fits a sum of decaying
exponentials to the rest in the basis of `cascade`, `positive` makes that a covariance, and
`search` finds how many states it takes, giving an `approximant`. `ladder` chooses a tolerance to
suit the data, and `settling` to suit a prediction. `pade` takes the squared exponential beyond
the reach of a fit.
"""

from .families import Matern, RationalQuadratic, SquaredExponential
from .kernel import FromFunction, from_covariance, from_spectrum

__all__ = [
    "FromFunction",
    "Matern",
    "RationalQuadratic",
    "SquaredExponential",
    "from_covariance",
    "from_spectrum",
]
