"""Reads a column of numbers as people write them."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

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


def read_numbers(column: Column, decimal: str | None, others: Sequence[Column] = ()) -> Floats:
    """Convert a column, with NaN where it is missing.

    Without `decimal`, the mark is found from the column or, if that could go either way, `others`.
    """
    marks = (
        {decimal}
        if decimal
        else _hint(column, others) or {"." if "." in _marks(column.sample) else ","}
    )
    if len(marks) == 1 and (values := _read_bare(column, marks.pop())) is not None:
        return values
    return _read_spelled(column, decimal, others)


def _read_bare(column: Column, mark: str) -> Floats | None:
    """The quick way, for cells that hold only digits, signs, exponents and the decimal mark."""
    words = [form(word) for word in column.missing for form in (str.lower, str.upper)]
    given = ~pd.Index(column.cells, object).isin([*words, "NaN"])
    text, values = "\n".join(column.cells[given]), np.full(len(given), np.nan)
    if text.encode().translate(None, f"0123456789+-eE\n{mark}".encode()):
        return None
    try:
        values[given] = np.array(text.replace(",", ".").split("\n"), np.float64)
    except ValueError:
        return None
    return None if np.isinf(values).any() else values


def _read_spelled(column: Column, decimal: str | None, others: Sequence[Column]) -> Floats:
    codes, distinct = pd.factorize(column.cells)
    cells = ["" if cell.lower() in column.missing else _plain(cell) for cell in distinct]
    marks = {decimal} if decimal else _marks(cells)
    if len(marks) > 1:
        marks = _hint(column, others) or ({"."} if "," not in "".join(cells) else marks)
    if len(marks) > 1:
        problem = "may have a mark for decimals or for thousands: give --decimal . or --decimal ,"
        column.refuse(np.array(["," in cell or "." in cell for cell in cells])[codes], problem)
    mark = marks.pop()
    values = np.array([to_number(cell, mark) if cell else math.nan for cell in cells])
    bad = ~np.isfinite(values) & np.array([bool(cell) for cell in cells])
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
    # Beside 987, the mark in 1,234 is for thousands, and that in 1.234 may be.
    hundreds = any(re.fullmatch(r"-?[1-9]\d\d", cell) for cell in cells)
    if hundreds and any(re.fullmatch(r"-?\d[.,]\d\d\d", cell) for cell in cells):
        return {"."} if "," in "".join(cells) else {".", ","}
    return set()
