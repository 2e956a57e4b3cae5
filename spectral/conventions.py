"""The two conventions for a spectrum. Inside this package it is always one-sided, in cycles."""

import math
from typing import Any

import numpy as np

from ..core.problem import Array
from ..inputs import check_choice
from ..inputs.checks import as_floats, refuse


def is_angular(convention: str) -> bool:
    return check_choice(convention, "convention", ("cycles", "angular")) == "angular"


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
