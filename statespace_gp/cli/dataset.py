"""Reads the chosen columns of a file into one long table, and says what was read."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from .column import Column, fold
from .layout import find_columns
from .markers import apply_markers
from .numbers import Floats, read_numbers
from .reader import read_sheet
from .roles import find, guess_id, guess_time, guess_value, is_error, show
from .spelling import MISSING_WORDS
from .times import read_times

_ROLES = ("time", "value", "error", "id")


@dataclass(frozen=True, eq=False)
class Dataset:
    """What a file holds.

    Attributes
    ----------
    frame : DataFrame
        With columns ``ds`` and ``y``, and perhaps ``yerr`` and ``unique_id``, in the file's order.
    time_name, value_name : str
        For the axes of plots.
    """

    frame: pd.DataFrame
    time_name: str
    value_name: str


def read_dataset(options: Namespace, notes: list[str]) -> Dataset:
    """Read the file that the options name, and add to `notes` what was found and chosen."""
    missing = MISSING_WORDS | {marker.lower() for marker in options.missing}
    table = find_columns(read_sheet(options.file, options.sep, options.encoding), missing, notes)
    roles = _given_roles(table, options)

    def free() -> list[Column]:
        return [c for c in table if not any(c in chosen for chosen in roles.values())]

    value = roles["value"][0] if "value" in roles else None
    series = pd.factorize(roles["id"][0].cells)[0] if roles.get("id") else None
    if "time" not in roles:
        roles["time"] = guess_time(free(), value, series)
    if time := roles["time"]:
        times = read_times(time, table, options, notes)
    else:
        rows = pd.Series(np.ones(len(table[0].cells), int))
        times = pd.Index((rows if series is None else rows.groupby(series)).cumsum())
    if "id" not in roles:
        roles["id"] = guess_id(free(), times, value)
    if roles["id"]:
        series, ids = _read_ids(roles["id"][0], times, notes)
    value = value or guess_value(free(), table, bool(time))
    roles["value"] = [value]
    roles.setdefault("error", [c for c in free() if is_error(c, value)][:1])

    def read(column: Column) -> Floats:
        values = read_numbers(column, options.decimal, table)
        return apply_markers(column, values, options.missing, series)

    y = read(value)
    _check_values(value, y, bool(time))
    if time and times.dtype.kind not in "if" and times.min() == times.max():
        raise ValueError(f"{time[0]} holds only one time, and a series needs at least two")
    frame = pd.DataFrame({"ds": times, "y": y})
    for column in roles["error"]:
        frame["yerr"] = errors = np.where(np.isnan(y), 0.0, read(column))
        column.refuse(~(errors >= 0), "is no standard deviation: correct it, or give --error none")
    if series is not None:
        frame["unique_id"] = pd.Categorical.from_codes(series, ids)
    notes[:0] = _describe(frame, {role: roles[role] for role in _ROLES}, free())
    time_names = time[0].names if len(time) == 1 else ()
    return Dataset(frame, (*time_names, "time")[0], (*value.names, "value")[0])


def _given_roles(table: Sequence[Column], options: Namespace) -> dict[str, list[Column]]:
    """The columns that the options name, and any whose name leaves no doubt."""
    roles: dict[str, list[Column]] = {}
    for role in _ROLES:
        if (given := getattr(options, role)) is not None:
            found = find(table, role, given)
            for other, columns in roles.items():
                if shared := [c for c in found if c in columns]:
                    raise ValueError(f"--{other} and --{role} both name {shared[0]}")
            roles[role] = found
    if ids := [c for c in table if c.words in (["unique", "id"], ["series", "id"])]:
        roles.setdefault("id", ids[:1])
    return roles


def _check_values(column: Column, y: Floats, timed: bool) -> None:
    if np.isnan(y).all():
        raise ValueError(f"{column} has no values")
    stands_out = not timed and len(y) > 4 and y[-1] > 2 * np.nanmax(y[:-1], initial=0) > 0
    if stands_out and np.isclose(y[-1], np.nansum(y[:-1])):
        column.fail(-1, "is the total of the values above it: delete that row")


def _read_ids(column: Column, times: Any, notes: list[str]) -> tuple[Any, Any]:
    """Number the series, and name them.

    Spellings such as "north", "NORTH" and "north." are one series, unless they share a time.
    """
    column.refuse(~column.filled, "names no series")
    codes, labels = pd.factorize(column.cells)
    same, labels = pd.factorize(np.array([normalize("NFC", label) for label in labels], object))
    codes = same[codes]
    merged, kinds = pd.factorize(np.array([fold(label).rstrip(".") for label in labels], object))
    if len(kinds) == len(labels):
        return codes, labels
    moments = pd.factorize(times)[0] * len(labels)
    if len(pd.unique(moments + merged[codes])) < len(pd.unique(moments + codes)):
        return codes, labels
    usual = pd.Series(np.bincount(codes)).groupby(merged).idxmax().to_numpy()
    other = np.setdiff1d(np.arange(len(labels)), usual)[0]
    notes.append(f"Read ids such as {labels[other]!r} as {labels[usual[merged[other]]]!r}.")
    return merged[codes], labels[usual]


def _describe(frame: pd.DataFrame, roles: dict[str, Any], unused: Sequence[Column]) -> list[str]:
    times, missing = frame["ds"], frame["y"].isna().sum()
    ends = pd.Index([times.min(), times.max()])
    first, last = (f"{end:.12g}" for end in ends) if ends.dtype.kind == "f" else ends.astype(str)
    series = f" in {frame['unique_id'].nunique():,} series" if "unique_id" in frame else ""
    read = f"Read {len(frame):,} rows{series}, from {first} to {last}"
    read += f"; {missing:,} missing" * bool(missing)
    if repeats := frame.duplicated([c for c in ("unique_id", "ds") if c in frame]).sum():
        read += f"; {repeats:,} at a repeated time"
    chosen = [
        f"{role} {' + '.join(str(c).removeprefix('column ') for c in columns)}"
        for role, columns in roles.items()
        if columns
    ]
    chosen += [] if roles["time"] else ["no time, so rows count from 1"]
    chosen += [f"not used: {show(unused)}"] * bool(unused)
    return [f"{read}.", f"Columns: {'; '.join(chosen)}."]
