"""The two conventions for a spectrum. Inside this package it is always one-sided, in cycles."""

import math
from numbers import Real
from typing import Any

import numpy as np

from ..core.problem import Array
from ..inputs.checks import as_floats, refuse


def is_angular(convention: str) -> bool:
    if convention not in ("cycles", "angular"):
        raise ValueError(f"convention must be 'cycles' or 'angular', got {convention!r}")
    return convention == "angular"


def read_numbers(values: Any, name: str, infinite: bool = False) -> Array:
    """A flat copy of a number or an array of any shape."""
    flat = as_floats(np.ravel(values), name)
    refuse(np.isnan(flat) if infinite else ~np.isfinite(flat), flat, name, "be finite")
    return flat


def read_frequencies(freq: Any, convention: str, infinite: bool = False) -> tuple[Array, float]:
    """Flat frequencies in cycles, and the factor from a one-sided density to the convention's.

    Only angular frequencies may be negative.
    """
    flat = read_numbers(freq, "freq", infinite)
    if is_angular(convention):
        return flat / math.tau, 0.5 / math.tau
    refuse(flat < 0, flat, "freq", "not be negative in a one-sided spectrum")
    return flat, 1.0


def check_positive(value: Any, name: str) -> float:
    if isinstance(value, bool | np.timedelta64) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a positive number, got {value!r}")
    if not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be positive and finite, got {value}")
    return float(value)
