"""Writes tables as CSV, and files whole or not at all."""

from __future__ import annotations

import math
import os
import re
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..inputs.files import replacing

_PICTURES = ("png", "svg", "pdf")
_CHUNK = 50_000  # rows
_EXACT = ("time", "value")  # columns that keep every digit
# What a spreadsheet would run as a formula, or turn into some other number, a date or a boolean.
_NOT_TEXT = re.compile(
    r"\s*[-=+@'\N{FULLWIDTH EQUALS SIGN}].*|(?!(0|[1-9]\d{0,10})$)[\d\s.,:/%$()-]*\d[\d\s.,:/%()-]*"
    r"(e[-+]?\d+)?|(\d+[- ]?)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}[- ]?\d+"
    r"|true|false",
    re.IGNORECASE | re.DOTALL,
)


def check_destinations(options: Namespace) -> None:
    """Refuse, before any work is done, files that cannot or should not be written."""
    if options.plot is not None and picture_format(options.plot) not in _PICTURES:
        raise ValueError(f"--plot must end in .png, .svg or .pdf, got {options.plot!r}")
    paths = {"--out": None if options.out == "-" else options.out, "--plot": options.plot}
    targets = {option: Path(path).resolve() for option, path in paths.items() if path is not None}
    if len(set(targets.values())) < len(targets):
        raise ValueError("--out and --plot name the same file")
    for option, target in targets.items():
        named = f"{option} {paths[option]}"
        if not target.parent.is_dir():
            raise ValueError(f"{named} is in a folder that does not exist")
        if target.exists():
            if not target.is_file():
                raise ValueError(f"{named} is not an ordinary file")
            with suppress(OSError):
                source = os.stat(sys.stdin.fileno() if options.file == "-" else options.file)
                if os.path.samestat(source, target.stat()):
                    raise ValueError(f"{named} would overwrite the input")
        if not all(os.access(path, os.W_OK) for path in (target.parent, target) if path.exists()):
            raise ValueError(f"{named} cannot be written: permission denied")


def picture_format(path: str) -> str:
    return Path(path).suffix[1:].lower()


def write(lines: Iterator[str], picture: bytes | None, options: Namespace) -> None:
    """Write the table and the picture. Neither file is replaced unless both are complete."""
    to_file = options.out not in (None, "-")
    with ExitStack() as stack:
        if picture is not None:
            file = stack.enter_context(replacing(Path(options.plot)))
            file.write(picture)
            file.flush()
        if to_file:
            stack.enter_context(replacing(Path(options.out))).writelines(map(str.encode, lines))
    if not to_file:
        if hasattr(sys.stdout, "reconfigure"):
            sys.stdout.reconfigure(encoding="utf-8")
        sys.stdout.writelines(lines)
        sys.stdout.flush()


def protect(label: str) -> str:
    """Put an apostrophe before an id that would not stay text in a spreadsheet."""
    return f"'{label}" if _NOT_TEXT.fullmatch(label) else label


def useful_digits(frame: pd.DataFrame) -> int:
    """Enough significant digits to show the variation of each series read to five or six."""
    y = frame["y"]
    groups = y.groupby(frame["unique_id"].cat.codes) if "unique_id" in frame else y
    low, high = np.asarray(groups.min()), np.asarray(groups.max())
    ratio = np.nanmax(np.maximum(-low, high) / np.where(high > low, high - low, 1.0), initial=1.0)
    return int(np.clip(6 + np.ceil(np.log10(ratio)), 7, 15))


def to_csv(table: pd.DataFrame, digits: int, plain_ids: bool) -> Iterator[str]:
    """Give the text in pieces. Formatting whole rows is several times quicker than pandas."""
    yield ",".join(table.columns) + "\n"
    formats, columns = [], []
    for name, column in table.items():
        form = f"%.{15 if name in _EXACT else digits}g"
        if column.dtype.kind != "f":
            form, cells = "%s", _as_text(column, not plain_ids)
        elif column.hasnans:
            texts = ["" if math.isnan(value) else form % value for value in column.tolist()]
            form, cells = "%s", np.array(texts, object)
        else:
            cells = column.to_numpy()
        formats.append(form)
        columns.append(cells)
    row = ",".join(formats) + "\n"
    for start in range(0, len(table), _CHUNK):
        rows = zip(*(cells[start : start + _CHUNK].tolist() for cells in columns), strict=True)
        yield "".join([row % cells for cells in rows])


def _as_text(column: pd.Series, guarded: bool) -> Any:
    codes, distinct = pd.factorize(column)
    labels = distinct.astype(str).tolist()
    if column.name == "id":
        labels = [_quote(protect(label) if guarded else label) for label in labels]
    return np.array(labels, object)[codes]


def _quote(label: str) -> str:
    return '"' + label.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', label) else label
