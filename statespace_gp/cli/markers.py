"""Notices numbers such as -999 that stand for a missing value."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .column import Column
from .numbers import Floats, to_number

_NINES = [float("9" * whole + "." + "9" * part) for whole in range(2, 11) for part in range(7)]
_MARKERS = [
    *_NINES, *(-x for x in _NINES), -1, -9, -9.9, -9.99, -9.999, 9.999, -999.25, -888, -8888, -7777,
    32767, -32767, -32768, 65535, 2**31 - 1, -(2**31), 2**32 - 1,
    *(sign * x for sign in (1, -1) for x in (1e20, 1e30, 1e32, 1e35, 1e36, 1e38, 1e99)),
]  # fmt: skip
_MOST_SUSPECTS = 100
_FILL = 9.96e36  # netCDF's fill value, and the largest single-precision number, lie beyond this


def apply_markers(column: Column, values: Floats, given: Sequence[str], series: Any) -> Floats:
    """Blank the `given` markers, and stop at any other number that looks like one.

    `series` numbers each row's series, or is None.
    """
    values = np.where(np.isin(values, [to_number(marker, ".") for marker in given]), np.nan, values)
    suspect = pd.Index(values).isin(_MARKERS) | (np.abs(values) > _FILL)
    if "none" in given or not suspect.any():
        return values
    rest = pd.Series(np.where(suspect, np.nan, values))
    whole = own = rest.min(), rest.max()
    if series is not None:
        own = tuple(rest.groupby(series).transform(end).to_numpy() for end in ("min", "max"))
    commonest = rest[rest != 0].value_counts().to_numpy().max(initial=1)
    for marker in pd.unique(values[suspect])[:_MOST_SUSPECTS]:
        at = values == marker
        count = at.sum()
        # A small number may lie outside one short series by chance.
        found = _lies_apart(marker, *(own if abs(marker) > 99 else whole))
        found |= abs(marker) >= 999 and count > 3 * commonest
        found |= marker <= -99.9 and _is_too_exact(marker, rest.dropna().to_numpy())
        if (found := at & found).any():
            times = "once" if count == 1 else f"{count:,} times"
            column.refuse(
                found,
                f"looks like a marker of missing values ({times}): "
                f"give --missing {column.cells[found.argmax()]}, or --missing none if it is data",
            )
    return values


def _lies_apart(marker: float, low: Any, high: Any) -> Any:
    """Whether it is far outside the other values' range, or is the only one below zero."""
    gap = np.maximum(low - marker, marker - high)
    ranges = 0.0 if marker <= -99.9 else 0.5 if abs(marker) > 9 else 2.0
    apart = (gap > ranges * (high - low)) | ((marker < 0) & (low >= 0) & (gap > 1))
    return apart & (marker != -high)  # as in a series of signs


def _is_too_exact(marker: float, rest: Floats) -> bool:
    """Whether the other values lie so thinly that one would hit it less than once in 100 files."""
    decimals = next((d for d in range(7) if (rest.round(d) == rest).all()), 7)
    return not (np.abs(rest - marker) < 50 * 10.0**-decimals).any()
