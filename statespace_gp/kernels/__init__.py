"""Covariance functions that have a state-space form. Combine them with ``+`` and ``*``."""

from ..model.parameters import AMPLITUDE, DURATION, PERIOD, Kind
from ..model.statespace import Block
from .base import Kernel, Product, Sum
from .carma import CARMA
from .matern import Matern12, Matern32, Matern52, Matern72
from .oscillators import SHO, Constant, Cosine, Periodic
from .term import Term, parameter
from .trend import Trend

__all__ = [
    "AMPLITUDE",
    "CARMA",
    "DURATION",
    "PERIOD",
    "SHO",
    "Block",
    "Constant",
    "Cosine",
    "Kernel",
    "Kind",
    "Matern12",
    "Matern32",
    "Matern52",
    "Matern72",
    "Periodic",
    "Product",
    "Sum",
    "Term",
    "Trend",
    "parameter",
]
