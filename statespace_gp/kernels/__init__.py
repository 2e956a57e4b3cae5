"""Covariance functions that have a state-space form. Combine them with ``+`` and ``*``."""

from ..model.parameters import AMPLITUDE, DURATION, PERIOD, Kind
from ..model.statespace import Block
from .approximate import (
    Matern,
    RationalQuadratic,
    SquaredExponential,
    from_covariance,
    from_spectrum,
)
from .arma import ARMA
from .base import Kernel
from .carma import CARMA
from .combination import Product, Sum
from .drifting import Drifting
from .matern import Matern12, Matern32, Matern52, Matern72
from .oscillators import SHO, Constant, Cosine, Periodic
from .structural import DampedTrend, DiscreteTrend, Seasonal
from .term import Term, parameter
from .trend import Trend

__all__ = [
    "AMPLITUDE",
    "ARMA",
    "CARMA",
    "DURATION",
    "PERIOD",
    "SHO",
    "Block",
    "Constant",
    "Cosine",
    "DampedTrend",
    "DiscreteTrend",
    "Drifting",
    "Kernel",
    "Kind",
    "Matern",
    "Matern12",
    "Matern32",
    "Matern52",
    "Matern72",
    "Periodic",
    "Product",
    "RationalQuadratic",
    "Seasonal",
    "SquaredExponential",
    "Sum",
    "Term",
    "Trend",
    "from_covariance",
    "from_spectrum",
    "parameter",
]
