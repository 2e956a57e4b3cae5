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


def __getattr__(name: str) -> object:  # PROVISIONAL
    from importlib import import_module

    if name in ("DampedTrend", "Seasonal", "DiscreteTrend"):
        return getattr(import_module(".structural", __name__), name)
    if name == "ARMA":
        return import_module(".arma", __name__).ARMA
    if name in "from_covariance from_spectrum Matern SquaredExponential RationalQuadratic".split():
        return getattr(import_module(".approximate", __name__), name)
    raise AttributeError(name)
