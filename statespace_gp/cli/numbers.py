"""Reads a column of numbers as people write them."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .column import Column

Floats = NDArray[np.float64]

_PLAIN = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": " ", "'": " "}
    | dict.fromkeys("$€£¥%", "")
    | {"D": "e", "d": "e"}  # Fortran's exponent
)
_STYLES = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)(\d*|[1-9]\d?\d?([{group} ]\d\d\d)+|[1-9]\d?(,\d\d)+,\d\d\d)"
        rf"([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_WITNESSES = 1000  # cells with a point or a comma, from which the decimal mark is judged


def read_numbers(column: Column, decimal: str | None, others: Sequence[Column] = ()) -> Floats:
    """Convert a column, with NaN where it is missing.

    Without `decimal`, the mark is found from the column or, if that could go either way, `others`.
    """
    mark = decimal or _find_mark(column, others)
    if (values := _read_bare(column, mark)) is not None:
        return values
    codes, distinct = pd.factorize(column.cells)
    given = np.array([cell.lower() not in column.missing for cell in distinct])
    values = np.where(given, [to_number(cell, mark) for cell in distinct], np.nan)
    style = " with a decimal comma" * (mark == ",")
    problem = f"is not a number{style}: correct it, or give it to --missing"
    column.refuse((given & ~np.isfinite(values))[codes], problem)
    return values[codes]


def to_number(cell: str, mark: str) -> float:
    """Read a cell whose decimal mark is known. It is NaN if it is no number."""
    if not _STYLES[mark].fullmatch(cell := _plain(cell)):
        return math.nan
    return float(cell.replace(" ", "").replace("," if mark == "." else ".", "").replace(",", "."))


def _read_bare(column: Column, mark: str) -> Floats | None:
    """The quick way, for cells that hold only digits, signs, exponents and the decimal mark."""
    words = [form(word) for word in column.missing for form in (str.lower, str.upper)]
    given = ~pd.Index(column.cells, object).isin([*words, "NaN"])
    cells, values = column.cells[given].tolist(), np.full(len(given), np.nan)
    if (text := "\n".join(cells)).encode().translate(None, f"0123456789+-eE\n{mark}".encode()):
        return None
    try:
        values[given] = np.array(cells if mark == "." else text.replace(",", ".").split(), float)
    except ValueError:
        return None
    return None if np.isinf(values).any() else values


def _plain(cell: str) -> str:
    """Remove currencies and typography, and move an accountant's minus to the front."""
    if not cell.strip("0123456789.,"):
        return cell
    plain = unicodedata.normalize("NFKC", cell).translate(_PLAIN).strip()
    if plain.startswith("(") and plain.endswith(")"):
        return f"-{plain[1:-1].strip()}"
    return f"-{plain[:-1].strip()}" if plain.endswith("-") else plain


def _find_mark(column: Column, others: Sequence[Column]) -> str:
    cells = column.cells
    marked = (c for c in cells if ("." in c or "," in c) and c.lower() not in column.missing)
    if not (own := list(islice(marked, _WITNESSES))):
        return "."
    rest = (cell for other in others if other.kind == "number" for cell in other.sample)
    if lead := _lead_of_point(own) or _lead_of_point(rest):
        return "." if lead > 0 else ","
    # Three digits follow each mark. Beside 987, that in 1,234 is for thousands; 1.234's may be.
    plain = [_plain(cell) for cell in column.sample]
    forms = r"-?[1-9]\d\d", r"-?\d[.,]\d\d\d"
    thousands = all(any(re.fullmatch(form, cell) for cell in plain) for form in forms)
    if thousands != ("," in "".join(own)):
        problem = "may have a mark for decimals or for thousands: give --decimal . or --decimal ,"
        column.refuse(cells == own[0], problem)
    return "."


def _lead_of_point(cells: Iterable[str]) -> int:
    """How many more cells suit a decimal point than a decimal comma."""
    point, comma = (style.fullmatch for style in _STYLES.values())
    return sum(bool(point(cell)) - bool(comma(cell)) for cell in map(_plain, cells))
