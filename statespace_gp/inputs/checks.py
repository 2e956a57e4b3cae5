"""Checks of single arguments, and the conversion of array-likes to numbers."""

from __future__ import annotations

import math
import os
import sys
import threading
from collections.abc import Collection
from decimal import Decimal
from functools import lru_cache
from numbers import Integral, Real
from typing import Any, TypeGuard, TypeVar

import numpy as np
from numpy.typing import NDArray

FLOAT = np.dtype(np.float64)
Choice = TypeVar("Choice")


def is_real(value: object) -> TypeGuard[float]:
    """Tell whether `value` is one real number, which a bool or a duration is not."""
    if type(value) is float or type(value) is int:  # ten times as quick as the abstract class
        return True
    return isinstance(value, Real) and not isinstance(value, bool | np.timedelta64)


def is_integer(value: object) -> TypeGuard[int]:
    """Tell whether `value` is one integer, which a bool or a duration is not."""
    return type(value) is int or (isinstance(value, Integral) and is_real(value))


def check_number(
    value: object, name: str, low: float = -math.inf, high: float = math.inf, zero: bool = False
) -> float:
    """Return `value` as a float, if it is strictly between `low` and `high`, or an allowed zero."""
    if not is_real(value):
        raise TypeError(f"{name} must be a number, got {value!r}")
    if low < value < high or (zero and value == 0):
        return float(value)
    if high < math.inf:
        rule = f"lie between {low:g} and {high:g}"
    elif low == 0:
        rule = "be finite and not negative" if zero else "be finite and positive"
    else:
        rule = "be finite" if low == -math.inf else f"be finite and above {low:g}"
    raise ValueError(f"{name} must {rule}, got {value}")


def check_positive(value: object, name: str, zero: bool = False) -> float:
    """Return `value` as a float, if it is finite and positive, or an allowed zero."""
    return check_number(value, name, 0.0, math.inf, zero)


def check_level(level: object) -> float:
    """Return `level` as a float, if it is a fraction strictly between 0 and 1."""
    if is_real(level) and 1 < level < 100:
        raise ValueError(f"level must be a fraction: for {level:g}% write {level / 100:g}")
    return check_number(level, "level", 0.0, 1.0)


def check_count(value: object, name: str, zero: bool = False) -> int:
    """Return `value` as an int, if it is a positive integer, or an allowed zero."""
    if is_integer(value) and value >= (0 if zero else 1):
        return int(value)
    error = ValueError if is_integer(value) else TypeError
    raise error(f"{name} must be {'zero or ' if zero else ''}a positive integer, got {value!r}")


def check_choice(value: Choice, name: str, choices: Collection[Choice]) -> Choice:
    """Return `value`, if it is one of some words or integers."""
    if (isinstance(value, str) or is_integer(value)) and value in choices:
        return value
    *others, last = map(repr, choices)
    listed = f"{', '.join(others)} or {last}" if others else last
    raise ValueError(f"{name} must be {listed}, got {value!r}")


def read_rng(rng: Any) -> np.random.Generator:
    """Give the generator for a seed, a generator or None."""
    if rng is None:
        return _unseeded(os.getpid(), threading.get_ident())
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(f"rng must be a seed or a numpy.random.Generator, got {rng!r}") from error


@lru_cache(64)
def _unseeded(process: int, thread: int) -> np.random.Generator:
    """Making one takes as long as a short draw. Threads and forks must each have their own."""
    return np.random.default_rng()


def refuse(bad: NDArray[np.bool_], values: Any, name: str, rule: str) -> None:
    """Raise a ValueError showing the first entry of `values` that is `bad`, if any is."""
    if np.count_nonzero(bad):
        first = int(bad.argmax())
        raise ValueError(f"{name} must {rule}, got {values[first]} at position {first}")


def check_finite(values: NDArray[Any], name: str) -> None:
    """Refuse NaN and infinity in a vector."""
    refuse(~np.isfinite(values), values, name, "be finite")


def is_pandas(value: object, *class_names: str) -> bool:
    """Test for any of some pandas classes, without importing pandas."""
    if pandas := sys.modules.get("pandas"):
        for name in class_names:
            if isinstance(value, getattr(pandas, name)):
                return True
    return False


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


def as_floats(values: Any, name: str, copy: bool = True) -> NDArray[np.float64]:
    """Give `values` as a 1-D float64 array, with NaN for missing entries."""
    if type(values) is np.ndarray and values.dtype is FLOAT and values.ndim == 1:
        return values.copy() if copy else values
    array = as_vector(values, name)
    if array.dtype.kind in "fiub":
        return array.astype(np.float64)
    result = np.empty(len(array))
    for position, value in enumerate(array):
        if is_missing(value):
            result[position] = np.nan
        elif is_real(value) or isinstance(value, Decimal | bool | np.bool_):
            result[position] = value
        else:
            raise TypeError(f"{name} must hold real numbers, got {value!r} at position {position}")
    return result
