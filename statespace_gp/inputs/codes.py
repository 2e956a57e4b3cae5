"""Dates that are written as numbers, such as 202401 or 20240131."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

YEAR, MONTH, _DAY = r"(1[89]|20)\d\d", "(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
CODES = {
    "%Y%m": YEAR + MONTH,
    "%Y%m%d": YEAR + MONTH + _DAY,
    "%Y%m%d%H": YEAR + MONTH + _DAY + r"[0-2]\d",
    "%Y%m%d%H%M": YEAR + MONTH + _DAY + r"[0-2]\d[0-5]\d",
    "%Y%m%d%H%M%S": YEAR + MONTH + _DAY + r"[0-2]\d([0-5]\d){2}",
}
LEAST_CODE = 180_001
_BY_DIGITS = {len(pattern) + 2: pattern for pattern in CODES}
_ANY_CODE = re.compile(rf"{YEAR}{MONTH}({_DAY}(\d\d){{0,3}})?")


def refuse_codes(times: NDArray[Any], name: str) -> None:
    """Refuse numbers that all spell dates, and that jump where a year, month or day ends."""
    first = times.item(0)
    if first % 1 or not _ANY_CODE.fullmatch(text := str(int(first))):  # the usual case, quickly
        return
    if not all(_ANY_CODE.fullmatch(f"{time:.0f}") for time in times[:: len(times) // 12 + 1]):
        return
    codes, pattern = np.unique(times), _BY_DIGITS[digits := len(text)]
    # A few numbers may spell dates by chance, and evenly spaced ones do not jump.
    if len(codes) < digits - 2 or (codes % 1).any() or not np.ptp(steps := np.diff(codes)):
        return
    import pandas as pd

    dates = pd.to_datetime(codes.astype(np.int64).astype(str), format=pattern, errors="coerce")
    if dates.hasnans or len(str(int(codes[-1]))) > digits or len(str(int(codes[0]))) < digits:
        return
    pace = steps / np.diff(dates.values).astype(float)
    if pace[k := pace.argmax()] > 2 * pace.min():
        raise ValueError(
            f"{name} holds dates written as numbers, which jump from {codes[k]:.0f} to "
            f"{codes[k + 1]:.0f}: convert them with "
            f"pandas.to_datetime(numpy.asarray(t, int).astype(str), format={pattern!r})"
        )
