"""Checks of single arguments, and the conversion of array-likes to numbers."""

from __future__ import annotations

import sys
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

FLOAT = np.dtype(np.float64)


def check_level(level: float) -> float:
    """Return `level` as a float, if it is a fraction strictly between 0 and 1."""
    if isinstance(level, bool) or not isinstance(level, Real):
        raise TypeError(f"level must be a fraction such as 0.95, got {level!r}")
    value = float(level)
    if not 0 < value < 1:
        hint = f"; for {value:g}% write {value / 100:g}" if 1 < value < 100 else ""
        raise ValueError(f"level must be a fraction between 0 and 1, got {level}{hint}")
    return value


def check_count(value: object, name: str) -> int:
    """Return `value` as an int, if it is a positive integer. Errors call it `name`."""
    if isinstance(value, bool | np.timedelta64) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a positive integer, got {value!r}")
    if value < 1:
        raise ValueError(f"{name} must be a positive integer, got {value}")
    return int(value)


def refuse(bad: NDArray[np.bool_], values: Any, name: str, rule: str) -> None:
    """Raise a ValueError showing the first entry of `values` that is `bad`, if any is."""
    if bad.any():
        first = int(bad.argmax())
        raise ValueError(f"{name} must {rule}, got {values[first]} at position {first}")


def is_pandas(value: object, class_name: str) -> bool:
    """Test for a pandas class without importing pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, getattr(pandas, class_name))


def is_missing(value: object) -> bool:
    """Tell whether one entry is None, NaN, NaT, ``pd.NA`` or masked."""
    if value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return True
    return isinstance(value, float | np.generic) and bool(value != value)


def as_vector(values: Any, name: str) -> NDArray[Any]:
    """View `values` as a 1-D array of any type. A scalar gives shape (1,)."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must be one-dimensional, got ragged rows") from error
    if array.ndim > 1:
        raise ValueError(f"{name} must be one-dimensional, got shape {array.shape}")
    if array.dtype.kind in "USc":
        # One string in a list makes numpy turn all into strings, hiding the culprit.
        array = np.asarray(values, dtype=object)
    if hasattr(values, "fill_value") and np.ma.is_masked(values):
        blank = array.dtype.type("NaT") if array.dtype.kind in "mM" else np.nan
        array = np.where(np.ma.getmaskarray(values), blank, array)
    return array.reshape(-1)


def as_floats(values: Any, name: str) -> NDArray[np.float64]:
    """Copy `values` to a new 1-D float64 array, with NaN for missing entries."""
    if type(values) is np.ndarray and values.dtype is FLOAT and values.ndim == 1:
        return values.copy()
    array = as_vector(values, name)
    if array.dtype.kind in "fiub":
        return array.astype(np.float64)
    result = np.empty(len(array))
    for position, value in enumerate(array):
        if is_missing(value):
            result[position] = np.nan
        elif isinstance(value, Real | Decimal | np.bool_) and not isinstance(value, np.timedelta64):
            result[position] = value
        else:
            raise TypeError(f"{name} must hold real numbers, got {value!r} at position {position}")
    return result
