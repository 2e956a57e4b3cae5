"""Turns a file into cells of text. DuckDB finds the separator, and splits the lines.

pandas' reader judges the separator from the first line alone, so a title would mislead it.
"""

from __future__ import annotations

import io
import re
import sys
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from statistics import median_high
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

Cells = NDArray[Any]  # of str; an empty cell is ""

MOST_BYTES = 200_000_000
MOST_CELLS = 30_000_000
MOST_COLUMNS = 1000

_BESIDE_DECIMALS = re.compile(r'[^"]*?\d *([;\t|]) *[-+]?[\d.]+,\d[^"]*')  # as in 0,5;1,25
# Two numbers with only blanks between them. One has a point, and they are not as in 1 234.5.
_BESIDE_BLANKS = re.compile(
    r"(?<!\S)(?![-+]?\d{1,3} \d{3}\b)[-+]?(\d*\.\d+ +[-+]?[\d.]+|\d+ +[-+]?\d*\.\d+)(?!\S)",
    re.ASCII,
)
_WORD = r'[^\s"]+'  # a no-break space stays inside, where it marks thousands
_WHOLE_LINES = {"sep": "\x1f", "quotechar": "", "escapechar": ""}
_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "threads": 1,
}


@dataclass(frozen=True, eq=False)
class Sheet:
    """A file's cells, shape (rows, columns), its text, and whether only blanks part the cells."""

    cells: Cells
    text: str
    aligned: bool

    def line(self, row: int) -> int:
        """The line of the file on which a row starts, counting from 1."""
        # The reader drops empty lines, unless it sees only one column, and it may skip a title.
        every, below = self.aligned or self.cells.shape[1] == 1, self.cells[row:]
        lines = self.text.removesuffix("\n").split("\n")
        kept = np.flatnonzero([every or bool(line) for line in lines]) + 1
        breaks = len(re.findall("\n+", " ".join(below.ravel()))) if '"' in self.text else 0
        return int(kept[max(len(kept) - len(below) - breaks, 0)])


def read_sheet(path: str, separator: str | None, encoding: str) -> Sheet:
    """Read the file at `path`, or standard input for "-"."""
    text = _read_text(path, encoding)
    if not text.strip():
        raise ValueError("the file is empty")
    _check_size(rows := text.count("\n"), 1)
    late = _late_lines(text)
    if all(_BESIDE_BLANKS.search(line.replace("\xa0", " ")) and " " not in line for line in late):
        text = text.replace("\xa0", " ")  # as in a table copied from a web page
        late = _late_lines(text)
    separator = separator or _missed_separator(late)
    aligned = separator == " "
    dialect = _WHOLE_LINES if aligned else {"sep": separator, "quotechar": '"', "escapechar": '"'}
    # DuckDB gets a private copy, since it takes a name for a pattern, an archive or an address.
    with TemporaryDirectory() as folder, duckdb.connect(config=_SETTINGS) as connection:
        copy = Path(folder, "table.csv")
        copy.write_bytes(text.encode())
        try:
            table = connection.read_csv(
                str(copy),
                header=False,
                all_varchar=True,
                null_padding=True,
                comment="",
                allow_quoted_nulls=False,
                parallel=False,
                **dialect,
            )
            cells = [f"trim({name})" for name in table.columns]
            if aligned:  # two spare columns show which rows are too long to be data or a header
                table = table.project(f"regexp_extract_all(column0, '{_WORD}') AS words")
                cells = [f"words[{k + 1}]" for k in range(_usual_words(late) + 2)]
            elif len(cells) == 1:  # a line with only "" is a missing value, not a blank line
                cells = ["if(column0 = '', 'NA', trim(column0))"]
            _check_size(rows, len(cells) - 2 * aligned)
            columns = table.project(", ".join(f"coalesce({c}, '')" for c in cells)).fetchnumpy()
        except duckdb.Error as error:
            raise ValueError(_explain(str(error))) from error
    return Sheet(np.stack([*columns.values()]).T, text, aligned)


def _read_text(path: str, encoding: str) -> str:
    if path == "-" and sys.stdin.isatty():
        raise ValueError("FILE is -, but nothing is piped to standard input")
    with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
        content = file.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise ValueError(f"the file is larger than the limit of {MOST_BYTES // 10**6} MB")
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding).read().removeprefix("\ufeff")
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise ValueError(
            f"line {line} is not {encoding} text: give --encoding (cp1252 for Excel's CSV, utf-16 "
            "for its Unicode text), or save a workbook or archive as plain CSV"
        ) from error


def _check_size(rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS or rows * columns > MOST_CELLS:
        raise ValueError(
            f"the table has {rows:,} rows of {columns:,} cells; the limit is "
            f"{MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells"
        )


def _late_lines(text: str) -> list[str]:
    """Lines that are mostly data: late ones with a digit, which are not comments."""
    lines = re.findall(r"(?m)^(?! *[#%]).*?\d.*", text[-100_000:])
    return lines[len(lines) // 2 :][-100:] or [""]


def _usual_words(lines: list[str]) -> int:
    return median_high(len(re.findall(_WORD, line, re.ASCII)) for line in lines)


def _missed_separator(lines: list[str]) -> str | None:
    """DuckDB never picks blanks, and among decimal commas it picks the comma."""
    found = [match[1] for line in lines if (match := _BESIDE_DECIMALS.fullmatch(line))]
    if 3 * len(found) > len(lines):
        return found[-1]
    plain = [line for line in lines if not re.search("[,;|]", line)]
    if 3 * len([*filter(_BESIDE_BLANKS.search, plain)]) > len(lines):  # whatever tabs there are
        return " "
    unsplit = [line for line in plain if "\t" not in line]
    return " " if 2 * len(unsplit) > len(lines) and _usual_words(lines) > 1 else None


def _explain(message: str) -> str:
    """Shorten the reader's page of advice, which is about its own options."""
    line = re.search(r"Error on Line: (\d+)", message)
    if line and "Expected Number of Columns" in message:
        return f"line {line[1]} has more cells than the lines above it"
    where = f"line {line[1]}" if line else "the file"
    return f"{where} cannot be split into cells: look for an unclosed quote, or give --sep"
