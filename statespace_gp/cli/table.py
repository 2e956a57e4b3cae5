"""Finds the header and the data among a sheet's titles, comments, blank rows and footnotes."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .reader import MOST_COLUMNS, Cells, Sheet, check_size
from .spelling import Kind, kind_of, usual_kind

Rows = NDArray[np.intp]

TOTAL = re.compile(r"(grand |sub-?)?(totals?|sum|summe|gesamt|totale|totaal)\b", re.I)
_SAMPLE = 100  # cells from which a column's kind is judged
_MOST_ABOVE = 5000  # rows before the data


@dataclass(frozen=True, eq=False)
class Column:
    """One column of the data rows.

    Attributes
    ----------
    number : int
        Its place, from 1.
    names : tuple of str
        Its name, and then what any other header rows call it. Empty if it has none.
    rows : ndarray
        The row of `sheet` that each cell is in.
    missing : collection of str
        The words, in lower case, that stand for no value.
    """

    number: int
    names: tuple[str, ...]
    cells: Cells
    rows: Rows
    sheet: Sheet
    missing: Collection[str]

    def __str__(self) -> str:
        return f"column {shorten(self.names[0]) if self.names else self.number}"

    @cached_property
    def words(self) -> list[str]:
        """The words of its name, in lower case."""
        spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", self.names[0] if self.names else "")
        return re.findall(r"[^\W_]+", spaced.lower())

    @cached_property
    def sample(self) -> list[str]:
        """Some cells that are not empty, from top to bottom."""
        return list(spread(self.cells[self.cells != ""]))

    @cached_property
    def kind(self) -> Kind:
        return usual_kind(self.sample, self.missing)

    def fail(self, row: Any, problem: str) -> NoReturn:
        """Stop at one cell, naming its line."""
        cell = shorten(self.cells[row]) if self.cells[row] else "an empty cell"
        raise ValueError(f"line {self.sheet.line(self.rows[row])}: {cell} in {self} {problem}")

    def refuse(self, bad: NDArray[np.bool_], problem: str) -> None:
        """Stop at the first bad cell, if there is one."""
        if bad.any():
            self.fail(bad.argmax(), problem)


def shorten(text: str) -> str:
    return repr(text if len(text) <= 40 else f"{text[:37]}...")


def fold(name: str) -> str:
    """The form in which names are compared."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def spread(values: NDArray[Any]) -> NDArray[Any]:
    """A sample at even steps."""
    return values[:: len(values) // _SAMPLE + 1]


def find_columns(sheet: Sheet, missing: Collection[str], notes: list[str]) -> list[Column]:
    """The columns of the data rows, named from any header."""
    cells, filled = sheet.cells, sheet.cells != ""
    comment = np.isin(cells[:, 0].astype("U1"), ["#", "%"])
    for row in np.flatnonzero(comment & filled[:, 1:].any(1)):  # an id such as #12 is no comment
        kinds = {kind_of(cell) for cell in cells[row, 1:]}
        comment[row] = cells[row, 0][1:2] in " #" or not kinds & {"number", "date"}
    rows = np.flatnonzero(filled.any(1) & ~comment)
    if not len(rows):
        raise ValueError("the file has no rows of data")
    late = spread(rows[len(rows) // 2 :])
    aligned = (
        np.mean([not filled[row, 1:].any() and len(cells[row, 0].split()) > 1 for row in late])
        > 0.5
    )
    cells = (
        _split_at_blanks(cells[rows], len(cells[late[len(late) // 2], 0].split()))
        if aligned
        else cells[rows]
    )

    first, end = _find_data(cells, missing)
    above = [list(row) for row in cells[:first]]
    if not above and rows[0] and comment[rows[0] - 1]:  # a header written as a comment
        header = [sheet.cells[rows[0] - 1, 0].lstrip("#% "), *sheet.cells[rows[0] - 1, 1:]]
        header = " ".join(header).split() if aligned else header
        above = [header] * bool(sum(map(bool, header)) == (cells[first] != "").sum() > 1)
    if aligned:  # a name stands over its column only if there is one for each
        above = [row for row in above if sum(map(bool, row)) == (cells[first] != "").sum()]
    if end < len(cells):
        notes.append(f"Skipped the text from line {sheet.line(rows[end])} on.")
    if cells.shape[1] == 1 and (blank := (~filled[rows[first] : rows[end - 1]].any(1)).sum()):
        notes.append(f"Skipped blank lines ({blank:,}). Write NA for a missing value.")

    headers = _rank_headers(above)
    columns = []
    for j in range(cells.shape[1]):
        names = tuple(row[j] for row in headers if j < len(row) and row[j])
        columns.append(Column(j + 1, names, cells[first:end, j], rows[first:end], sheet, missing))
    columns = [column for column in columns if column.names or column.sample]
    _check_widths(columns, aligned)
    _check_total(columns)
    return columns


def _split_at_blanks(cells: Cells, width: int) -> Cells:
    """Make columns of a table that has no separator. Overlong rows keep their ends whole."""
    lines = cells[:, 0].copy()
    for row in np.flatnonzero((cells[:, 1:] != "").any(1)):
        lines[row] = ",".join(filter(None, cells[row]))
    most = min(width + 2, MOST_COLUMNS)
    check_size(len(lines), width)
    table = pd.DataFrame([line.replace('"', "").split(None, most) for line in lines], dtype=object)
    split: Cells = table.to_numpy(na_value="")
    return split


def _find_data(cells: Cells, missing: Collection[str]) -> tuple[int, int]:
    """The first data row, and the row after the last.

    A row with a stray word still counts as data, so that the word is reported and not skipped.
    """
    late = spread(cells[len(cells) // 2 :])
    kinds = [usual_kind(column, missing) for column in late.T]
    typed = [j for j, kind in enumerate(kinds) if kind not in ("text", "missing")]
    if not typed:
        typed = [
            j for j, column in enumerate(cells.T) if usual_kind(spread(column), missing) == "number"
        ]
    if not typed:
        if len(cells) == 1:
            raise ValueError("the file has no rows of data below its header")
        raise ValueError(
            f"no column holds numbers: a row reads {shorten(' | '.join(filter(None, late[0])))}. "
            "If it is split wrongly, give --sep"
        )

    def reading(row: int) -> list[Kind]:
        return [kind_of(cell, missing) for cell in cells[row, typed]]

    def wordy(row: int) -> bool:
        return "text" in (found := reading(row)) and set(found) <= {"text", "missing"}

    def faults(row: int) -> int:
        return sum(kind != kinds[j] for j, kind in zip(typed, reading(row), strict=True))

    top = range(min(len(cells), _MOST_ABOVE))
    first = next((row for row in top if not faults(row)), None)
    first = min(top, key=faults) if first is None else first
    while first and not wordy(first - 1):
        first -= 1
    # A header may have numbers among its names, as in "date,2023,2024".
    if not first and len(typed) > 1 and not re.search(r"\d", cells[0, typed[0]]) and len(cells) > 1:
        first = int(reading(0)[0] == "text" or not cells[0, typed[0]])
    end = len(cells)
    while len(typed) > 1 and end > first + 1 and set(reading(end - 1)) <= {"text", "missing"}:
        end -= 1
    return first, end


def _rank_headers(above: list[list[str]]) -> list[list[str]]:
    """The rows that name columns, likeliest first: beside the names may be groups and units."""

    def merit(row: list[str]) -> tuple[int, int, int]:
        units = sum(cell[0] in "([" or fold(cell) in ("unit", "units", "-") for cell in row if cell)
        times = any(re.search(r"date|time|year|month|day", cell, re.I) for cell in row)
        return len(set(row) - {""}) - units, times, sum(map(len, row))

    rows = [row for row in above[-3:] if sum(map(bool, row)) > 1 or row is above[-1]]
    return sorted(rows, key=merit)[::-1]


def _check_widths(columns: list[Column], aligned: bool) -> None:
    """Refuse rows whose cells have slipped into the wrong columns."""
    for column in columns:
        joined = [bool(re.search(r"\d[;\t|][-+\d]", cell)) for cell in column.sample]
        if joined and np.mean(joined) > 0.5:
            column.fail(np.argmax(column.cells != ""), "holds several cells: give --sep")
    last, named = columns[-1], any(column.names for column in columns)
    filled = last.cells != ""
    if not last.names and last.kind == "number" and (named or filled.mean() < 0.5):
        last.refuse(filled, "is one cell too many. If a comma in a number split it, give --sep")
    if aligned and len(columns) > 2 and last.kind == "number":
        last.refuse(~filled, "leaves it unclear which value is missing: write NA in its place")


def _check_total(columns: list[Column]) -> None:
    """Refuse a last row that is labelled as a total, unless a whole series has that label."""
    for column in columns:
        if TOTAL.match(last := column.cells[-1]) and (column.cells == last).sum() == 1:
            column.fail(-1, "marks a total row: delete that row")
