"""Lengths of time: fixed ones, counted in nanoseconds, and calendar ones, counted in months."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import timedelta
from fractions import Fraction
from functools import lru_cache
from typing import TypeAlias

import numpy as np

TimeUnit: TypeAlias = str | timedelta | np.timedelta64

SECOND = 10**9
DAY = 86_400 * SECOND

# name: (nanoseconds, months, abbreviations). "m" is left out: minutes or months?
_UNITS = {
    "years": (0, 12, "Y y yr YS YE"),
    "quarters": (0, 3, "Q QS QE"),
    "months": (0, 1, "M MS ME"),
    "weeks": (7 * DAY, 0, "W w"),
    "days": (DAY, 0, "D d"),
    "hours": (3600 * SECOND, 0, "h H hr"),
    "minutes": (60 * SECOND, 0, "min"),
    "seconds": (SECOND, 0, "s sec"),
    "milliseconds": (10**6, 0, "ms"),
    "microseconds": (10**3, 0, "us"),
    "nanoseconds": (1, 0, "ns"),
}


@dataclass(frozen=True)
class Unit:
    """A length of time. Exactly one of `nanoseconds` and `months` is positive."""

    nanoseconds: int
    months: int = 0

    def __str__(self) -> str:
        for name, (nanoseconds, months, _) in _UNITS.items():
            length, size = (self.months, months) if self.months else (self.nanoseconds, nanoseconds)
            if size and length % size == 0:
                return name if length == size else f"{length // size} {name}"
        raise AssertionError("every length is a whole number of months or nanoseconds")


def read_unit(value: TimeUnit, name: str = "time_unit") -> Unit:
    """Read a length of time such as ``"h"``, ``"7D"``, ``"5 years"`` or a timedelta.

    Raises
    ------
    ValueError, TypeError
        If it is not a positive length of time. The message calls it `name`.
    """
    if isinstance(value, np.timedelta64):
        text = str(value)  # "3 hours": exact at every resolution
    elif isinstance(value, timedelta):
        microseconds = (value.days * 86_400 + value.seconds) * 10**6 + value.microseconds
        text = f"{microseconds * 1000 + getattr(value, 'nanoseconds', 0)}ns"
    elif isinstance(value, str):
        text = value
    else:
        raise TypeError(f"{name} must be a string such as 'h' or a timedelta, got {value!r}")
    if unit := _parse(text):
        return unit
    raise ValueError(
        f"{name} must be a positive length of time such as 's', 'min', 'h', '7D', 'W', "
        f"'month', 'quarter' or 'year', got {value!r}"
    )


@lru_cache(64)
def _parse(text: str) -> Unit | None:
    if match := re.fullmatch(r"\s*(\d*\.?\d+)?\s*([A-Za-z]+)\s*", text):
        count, word = Fraction(match[1] or 1), match[2]
        for full, (nanoseconds, months, short) in _UNITS.items():
            if word in short.split() or word.lower() in (full, full[:-1]):
                length = count * (nanoseconds or months)
                if length > 0 and length.denominator == 1:
                    return Unit(0, int(length)) if months else Unit(int(length))
    return None
