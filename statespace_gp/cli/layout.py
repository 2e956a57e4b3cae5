"""Finds the header and the data among a sheet's titles, comments, blank rows and footnotes."""

import re
from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from .column import Column, fold, shorten, spread
from .reader import Cells, Sheet
from .spelling import Kind, kind_of, usual_kind

_TOTAL = re.compile(r"(grand |sub-?)?(totals?|sum|summe|gesamt|totale|totaal)\b", re.I)
_JOINED = re.compile(r"([;\t|])[-+]?\d")
_MOST_ABOVE = 5000  # rows before the data


def find_columns(sheet: Sheet, missing: Collection[str], notes: list[str]) -> list[Column]:
    """The columns of the data rows, named from any header."""
    filled, comment, aligned = (sheet.cells != "").any(1), _comments(sheet), sheet.aligned
    if not len(rows := np.flatnonzero(filled & ~comment)):
        raise ValueError("the file has no rows of data")
    cells = sheet.cells[rows]
    first, end = _find_data(cells, missing)
    above, width = cells[:first].tolist(), _width(cells[first])
    if commented := not above and rows[0] and comment[rows[0] - 1]:  # it may be the header
        opening, *rest = sheet.cells[rows[0] - 1]
        name = opening.lstrip("#% ")
        above = [[name, *rest] if name or not aligned else rest]
    if aligned or commented:  # such words are names only if there is one for each column
        above = [row for row in above if _width(row) == width > 1]
    # A lone word is a title, unless it names numbers such as 1,5 that were split at the comma.
    if width > 1 and not all(re.fullmatch(r"[-+]?\d*", cell) for cell in cells[first]):
        above = [row for row in above if any(row[1:])]

    if first > len(above) or first > 1:
        notes.append(f"The data start at line {sheet.line(rows[first])}.")
    if end < len(cells):
        notes.append(f"Skipped the text from line {sheet.line(rows[end])} on.")
    if cells.shape[1] == 1 and (blank := (~filled[rows[first] : rows[end - 1]]).sum()):
        notes.append(f"Skipped blank lines ({blank:,}). Write NA for a missing value.")

    headers, columns = sorted(above[-3:], key=_merit)[::-1], []
    for j, own in enumerate(cells[first:end].T):
        names = tuple(row[j] for row in headers if j < len(row) and row[j])
        column = Column(j + 1, names, own, rows[first:end], sheet, missing)
        columns += [column] if column.names or column.sample else []
    _check_widths(columns, aligned)
    _check_total(columns)
    return columns


def _width(row: Iterable[str]) -> int:
    return sum(map(bool, row))


def _comments(sheet: Sheet) -> NDArray[np.bool_]:
    """Which rows are comments. In a CSV, one that starts with an id such as #12 is not."""

    def is_id(opening: str, *rest: str) -> bool:
        data = any(kind_of(cell) in ("number", "date") for cell in rest)
        return data and opening[1:2] not in " #" and kind_of(opening[1:]) != "date"

    cells = sheet.cells
    comment = np.isin(cells[:, 0].astype("U1"), ["#", "%"])
    if not sheet.aligned:
        marked = np.flatnonzero(comment)
        _, firsts, codes = np.unique(cells[marked, 0], return_index=True, return_inverse=True)
        comment[marked] = ~np.array([is_id(*row) for row in cells[marked[firsts]]], bool)[codes]
    return comment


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
    if cells.shape[1] == 1 and first > 1 and re.search(r"\b\d", cells[first - 1, 0]):
        first -= 1  # "about 3" under a name is a value
    while len(typed) > 1 and first < len(cells) - 1 and set(reading(first)) == {"missing"}:
        first += 1  # dashes under the names
    # A header may have numbers among its names, as in "date,2023,2024".
    if not first and len(typed) > 1 and not re.search(r"\d", cells[0, typed[0]]) and len(cells) > 1:
        first = int(reading(0)[0] == "text" or not cells[0, typed[0]])
    end = len(cells)
    while len(typed) > 1 and end > first + 1 and set(reading(end - 1)) <= {"text", "missing"}:
        end -= 1
    return first, end


def _merit(row: list[str]) -> tuple[int, bool, int]:
    """How likely a header row is to hold the names, and not their groups or units."""
    units = sum(cell[0] in "([" or fold(cell) in ("unit", "units", "-") for cell in row if cell)
    timed = any(re.search(r"date|time|year|month|day", cell, re.I) for cell in row)
    return len(set(row) - {""}) - units, timed, sum(map(str.isalpha, "".join(row)))


def _check_widths(columns: list[Column], aligned: bool) -> None:
    """Refuse rows whose cells have slipped into the wrong columns."""
    for column in columns:
        joined = [found[1] for cell in column.sample if (found := _JOINED.search(cell))]
        if 2 * len(joined) > len(column.sample):
            separator = "tab" if joined[0] == "\t" else repr(joined[0])
            column.refuse(column.filled, f"holds several cells: give --sep {separator}")
    last, named = columns[-1], any(column.names for column in columns)
    filled = last.filled
    if not last.names and last.kind == "number" and (named or filled.mean() < 0.5):
        last.refuse(filled, "is one cell too many. If a comma in a number split it, give --sep")
    if aligned and len(columns) > 2 and last.kind == "number":
        last.refuse(~filled, "leaves it unclear which value is missing: write NA in its place")


def _check_total(columns: list[Column]) -> None:
    """Refuse a last row that is labelled as a total, unless a whole series has that label."""
    for column in columns:
        if _TOTAL.match(last := column.cells[-1]) and (column.cells == last).sum() == 1:
            column.fail(-1, "marks a total row: delete that row")
