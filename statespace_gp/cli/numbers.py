"""Reads a column of numbers as people write them, and notices markers of missing values."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .table import Column

Floats = NDArray[np.float64]

_PLAIN = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": " ", "'": " "}
    | dict.fromkeys("$€£¥%", "")
    | {"D": "e", "d": "e"}  # Fortran's exponent
)
_STYLES = {
    mark: re.compile(
        rf"[-+]?(\d*|[1-9]\d?\d?([{group} ]\d\d\d)+|[1-9]\d?(,\d\d)+,\d\d\d)"
        rf"([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_NINES = [float("9" * whole + "." + "9" * part) for whole in range(2, 11) for part in range(7)]
_MARKERS = [
    *_NINES, *(-x for x in _NINES), -1, -9, -9.9, -9.99, -9.999, 9.999, -999.25, -888, -8888, -7777,
    32767, -32767, -32768, 65535, 2**31 - 1, -(2**31), 2**32 - 1,
    *(sign * x for sign in (1, -1) for x in (1e20, 1e30, 1e32, 1e35, 1e36, 1e38, 1e99)),
]  # fmt: skip
_FILL = 9.96e36  # netCDF's fill value, and the largest single-precision number, lie beyond this


def read_numbers(column: Column, decimal: str | None, others: Sequence[Column] = ()) -> Floats:
    """Convert a column, with NaN where it is missing.

    Without `decimal`, the mark is found from the column or, if that could go either way, `others`.
    """
    cells = np.where(column.cells == "", "nan", column.cells)
    values = None
    if decimal != "," and {"."} <= _marks(column.sample) and "," not in _hint(column, others):
        with suppress(ValueError):
            values = cells.astype(np.float64)
    if values is None:
        values = _read_spelled(column, decimal, others)
    column.refuse(np.isinf(values), "is not finite: correct it, or give it to --missing")
    return values


def _read_spelled(column: Column, decimal: str | None, others: Sequence[Column]) -> Floats:
    codes, distinct = pd.factorize(column.cells)
    cells = ["" if cell.lower() in column.missing else _plain(cell) for cell in distinct]
    marks = {decimal} if decimal else _marks(cells)
    if len(marks) > 1:
        marks = _hint(column, others) or ({"."} if "," not in "".join(cells) else marks)
    if len(marks) > 1:
        problem = "may have a decimal comma or a thousands comma: give --decimal , or --decimal ."
        column.refuse(np.array(["," in cell for cell in cells])[codes], problem)
    mark = marks.pop()
    values = np.array([to_number(cell, mark) if cell else math.nan for cell in cells])
    bad = np.isnan(values) & np.array([bool(cell) for cell in cells])
    style = " with a decimal comma" * (mark == ",")
    column.refuse(bad[codes], f"is not a number{style}: correct it, or give it to --missing")
    return values[codes]


def _plain(cell: str) -> str:
    """Remove currencies and typography, and move an accountant's minus to the front."""
    if not cell.strip("0123456789.,"):
        return cell
    plain = unicodedata.normalize("NFKC", cell).translate(_PLAIN).strip()
    if plain.startswith("(") and plain.endswith(")"):
        plain = f"-{plain[1:-1].strip()}"
    elif plain.endswith("-"):
        plain = f"-{plain[:-1].strip()}"
    return plain or cell


def to_number(cell: str, mark: str) -> float:
    """Read a plain cell whose decimal mark is known. It is NaN if it is no number."""
    if not _STYLES[mark].fullmatch(cell):
        return math.nan
    try:
        return float(
            cell.replace(" ", "").replace("," if mark == "." else ".", "").replace(",", ".")
        )
    except ValueError:
        return math.nan


def _marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that suit the most cells: both, if all are like 12 or 1,234 or 1.234."""
    lead = 0
    for cell in cells:
        if "," in cell or "." in cell:
            lead += bool(_STYLES["."].fullmatch(cell)) - bool(_STYLES[","].fullmatch(cell))
            if abs(lead) > 20:
                break
    return {"."} if lead > 0 else {","} if lead < 0 else {".", ","}


def _hint(column: Column, others: Sequence[Column]) -> set[str]:
    """The decimal mark that the rest of the table suggests, if the column's own cells do not."""
    cells = [_plain(cell) for cell in column.sample]
    if len(_marks(cells)) == 1:
        return set()
    rest = _marks(_plain(cell) for c in others if c.kind == "number" for cell in c.sample)
    if len(rest) == 1:
        return rest
    # Beside 987, the mark in 1,234 is for thousands.
    hundreds = any(re.fullmatch(r"-?[1-9]\d\d", cell) for cell in cells)
    if hundreds and any(re.fullmatch(r"-?\d[.,]\d\d\d", cell) for cell in cells):
        return {"."} if "," in "".join(cells) else {","}
    return set()


def apply_markers(column: Column, values: Floats, given: Sequence[str], series: Any) -> Floats:
    """Blank the `given` markers, and stop at any other number that looks like one.

    `series` numbers each row's series, or is None.
    """
    numbers = [to_number(_plain(marker).replace(",", "."), ".") for marker in given]
    values = np.where(np.isin(values, numbers), np.nan, values)
    if "none" in given:
        return values
    suspect = np.isin(values, _MARKERS) | (np.abs(values) > _FILL)
    if not suspect.any():
        return values
    rest = pd.Series(np.where(suspect, np.nan, values))
    commonest = rest[rest != 0].value_counts().to_numpy().max(initial=0)
    for marker in pd.unique(values[suspect])[:100]:
        at = values == marker
        low, high = rest.min(), rest.max()
        if series is not None and abs(marker) > 99:  # smaller ones turn up by chance
            low, high = (rest.groupby(series).transform(end).to_numpy() for end in ("min", "max"))
        gap = np.maximum(low - marker, marker - high)
        apart = gap > (high - low) * (0.0 if marker <= -99.9 else 0.5 if abs(marker) > 9 else 2.0)
        only_negative = (marker < 0) & (low >= 0) & (gap > 1)
        frequent = (
            abs(marker) > 9 and at.sum() > 3 * max(commonest, 1) and rest.count() > at.sum() / 9
        )
        if (found := at & (apart | only_negative | frequent)).any():
            cell = column.cells[found.argmax()]
            times = "once" if at.sum() == 1 else f"{at.sum():,} times"
            column.refuse(
                found,
                f"looks like a marker of missing values ({times}): give --missing {cell}, "
                "or --missing none if it is data",
            )
    return values
