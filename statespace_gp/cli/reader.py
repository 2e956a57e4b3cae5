"""Turns a file into cells of text. DuckDB finds the separator, and splits the lines."""

from __future__ import annotations

import io
import os
import re
import sys
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

Cells = NDArray[Any]  # of str; an empty cell is ""

MOST_BYTES = 200_000_000
MOST_CELLS = 30_000_000
MOST_COLUMNS = 1000

_NO_SEPARATOR = "\x1f"
# What stands between numbers with decimal commas, as in 0,5;1,25. DuckDB would pick the comma.
_BESIDE_DECIMALS = re.compile(r'^[^"\n]*?\d *([;\t|]) *[-+]?[\d.]+,\d[^"\n]*$', re.MULTILINE)
_CELL = "coalesce(trim({0}), '')"
_LONE_CELL = f"if({{0}} = '', 'NA', {_CELL})"  # a line with only "" is a value, not a blank line
_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "threads": 1,
}


@dataclass(frozen=True, eq=False)
class Sheet:
    """A file's cells, shape (rows, columns), and the text that they came from."""

    cells: Cells
    text: str

    @cached_property
    def _lines(self) -> NDArray[np.intp]:
        # The reader drops empty lines, unless there is only one column.
        every = self.cells.shape[1] == 1
        lines = self.text.removesuffix("\n").split("\n")
        return np.flatnonzero([every or bool(line) for line in lines]) + 1

    def line(self, row: int) -> int:
        """The line of the file on which a row starts, counting from 1."""
        below = self.cells[row:]
        breaks = len(re.findall("\n+", " ".join(below.ravel()))) if '"' in self.text else 0
        return int(self._lines[max(len(self._lines) - len(below) - breaks, 0)])


def read_sheet(path: str, separator: str | None, encoding: str) -> Sheet:
    """Read the file at `path`, or standard input for "-"."""
    text = _read_text(path, encoding)
    if not text.strip():
        raise ValueError("the file is empty")
    lines = text.count("\n")
    check_size(lines, 1)
    found = _BESIDE_DECIMALS.findall(tail := text[-4000:])
    if separator is None and 3 * len(found) > tail.strip().count("\n"):
        separator = found[-1]
    # DuckDB gets a private copy, since it takes a name for a pattern, an archive or an address.
    with TemporaryDirectory() as folder, duckdb.connect(config=_SETTINGS) as connection:
        copy = Path(folder, "table.csv")
        copy.write_bytes(text.encode())
        try:
            relation = connection.read_csv(
                str(copy),
                sep=_NO_SEPARATOR if separator == " " else separator,
                header=False,
                all_varchar=True,
                null_padding=True,
                comment="",
                quotechar="" if separator == " " else '"',
                escapechar="" if separator == " " else '"',
                allow_quoted_nulls=False,
                parallel=False,
            )
            check_size(lines, len(relation.columns))
            cell = _LONE_CELL if len(relation.columns) == 1 else _CELL
            columns = (
                relation.project(", ".join(map(cell.format, relation.columns)))
                .fetchnumpy()
                .values()
            )
        except (duckdb.Error, RuntimeError) as error:
            if re.match(r"(INTERRUPT Error|Query interrupted)", str(error)):  # its form of Ctrl-C
                raise KeyboardInterrupt from error
            raise ValueError(_explain(str(error))) from error
    return Sheet(np.stack([*columns]).T, text)


def check_size(rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS or rows * columns > MOST_CELLS:
        raise ValueError(
            f"the table has {rows:,} rows of {columns:,} cells; the limit is "
            f"{MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells"
        )


def _read_text(path: str, encoding: str) -> str:
    if path == "-" and sys.stdin.isatty():
        raise ValueError("FILE is -, but nothing is piped to standard input")
    too_large = path != "-" and os.path.getsize(path) > MOST_BYTES
    with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
        content = b"" if too_large else file.read(MOST_BYTES + 1)  # a pipe has no size
    if too_large or len(content) > MOST_BYTES:
        raise ValueError(f"the file is larger than the limit of {MOST_BYTES // 10**6} MB")
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding).read().removeprefix("\ufeff")
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise ValueError(
            f"line {line} is not {encoding} text: give --encoding (cp1252 for Excel's CSV, utf-16 "
            "for its Unicode text), or save a workbook or archive as plain CSV"
        ) from error


def _explain(message: str) -> str:
    """Shorten the reader's page of advice, which is about its own options."""
    line = re.search(r"Error on Line: (\d+)", message)
    if line and "Expected Number of Columns" in message:
        return f"line {line[1]} has more cells than the lines above it"
    where = f"line {line[1]}" if line else "the file"
    return f"{where} cannot be split into cells: look for an unclosed quote, or give --sep"
