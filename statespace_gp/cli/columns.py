"""Decides which columns hold the times, values, errors and ids, and reads them."""

from __future__ import annotations

import re
import unicodedata
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .numbers import Floats, apply_markers, read_numbers
from .reader import read_sheet
from .spelling import MISSING_WORDS
from .table import Column, find_columns, fold, shorten
from .times import PARTS, read_times

_TIME_WORDS = {
    "time", "t", "date", "datetime", "timestamp", "ds", "year", "quarter", "month", "week", "day",
    "hour", "period", "epoch", "step", "jd", "mjd", "bjd", "hjd", "datum", "zeit", "jahr", "monat",
}  # fmt: skip
_ERROR = "err|error|sigma|sd|std|stdev|stddev|stderr|unc|uncertainty"
_SHOWN = 8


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
    roles = {
        role: _find(table, role, getattr(options, role))
        for role in ("time", "value", "error", "id")
    }

    def free() -> list[Column]:
        return [c for c in table if not any(c in (chosen or []) for chosen in roles.values())]

    if roles["id"] is None:
        roles["id"] = [c for c in free() if c.words in (["unique", "id"], ["series", "id"])] or None
    if roles["time"] is None:
        roles["time"] = _guess_time(free(), bool(roles["value"]), options.decimal)
    time = roles["time"]
    count = len(table[0].cells)
    times = read_times(time, table, options, notes) if time else pd.RangeIndex(1, count + 1)
    if roles["id"] is None:
        roles["id"] = _guess_id(free(), times, bool(roles["value"]))
    value = (roles["value"] or [_guess_value(free(), table, bool(time))])[0]
    roles["value"] = [value]
    if roles["error"] is None:
        roles["error"] = [c for c in free() if _is_error(c, value)][:1]

    frame, series = pd.DataFrame({"ds": times}), None
    if roles["id"]:
        series, ids = _read_ids(roles["id"][0])
        frame["unique_id"] = pd.Categorical.from_codes(series, ids)
        if not time:
            frame["ds"] = frame.groupby(series).cumcount() + 1

    def read(column: Column) -> Floats:
        values = read_numbers(column, options.decimal, table)
        return apply_markers(column, values, options.missing, series)

    frame["y"] = y = read(value)
    if np.isnan(y).all():
        raise ValueError(f"{value} has no values")
    if not time and count > 4 and y[-1] > 1.5 * np.nanmax(y[:-1], initial=0) > 0:
        value.refuse(
            (np.arange(count) == count - 1) & np.isclose(y[-1], np.nansum(y[:-1])),
            "is the total of the values above it: delete that row",
        )
    for error in roles["error"]:
        frame["yerr"] = errors = np.where(np.isnan(y), 0.0, read(error))
        error.refuse(~(errors >= 0), "is no standard deviation: correct it, or give --error none")
    notes[:0] = _describe(frame, roles, free())
    names = [column.names[0] if column.names else "" for column in (*time[:1], value)]
    return Dataset(frame, names[0] if len(time) == 1 and names[0] else "time", names[-1] or "value")


def _find(table: Sequence[Column], role: str, given: str | None) -> list[Column] | None:
    """The columns that an option names: None if it was not given, and none for "none"."""
    if given is None:
        return None
    found = [c for c in table if given in c.names[:1]]
    found = found or [c for c in table if given == str(c.number)]
    found = found or [c for c in table if fold(given) in map(fold, c.names)]
    if len(found) > 1:
        numbers = " or ".join(str(c.number) for c in found)
        raise ValueError(f"several columns are named {given!r}: give --{role} {numbers}")
    if found or (given == "none" and role != "value"):
        return found
    if role == "time" and "," in given:
        return [c for part in given.split(",") for c in _find(table, role, part.strip()) or []]
    raise ValueError(f"--{role} {given} names no column: the columns are {_list(table)}")


def _list(columns: Sequence[Column]) -> str:
    """Show columns by name, or else by number with a first cell."""
    shown = [
        shorten(c.names[0]) if c.names else f"{c.number} ({c.sample[0][:20]})"
        for c in columns[:_SHOWN]
    ]
    return ", ".join(shown) + f" and {len(columns) - _SHOWN} more" * (len(columns) > _SHOWN)


def _guess_time(columns: Sequence[Column], value_known: bool, decimal: str | None) -> list[Column]:
    """Dates; or else columns named like times; or else numbers that run one way; or else none."""
    dates, clocks, numbers = (
        [c for c in columns if c.kind == k] for k in ("date", "clock", "number")
    )
    by_name = {" ".join(c.words): c for c in columns}
    if dates:
        dates = [c for c in dates if (c.cells != c.cells[0]).any()] or dates  # not an export date
        if len(dates) > 1:
            dates = [c for c in dates if c.words in (["date"], ["time"], ["ds"])] or dates
        if len(dates) > 1:
            raise ValueError(f"several columns hold dates: give --time with one of {_list(dates)}")
        if ":" in dates[0].sample[0]:
            return dates
        return dates + clocks[:1]
    if "year" in by_name and "quarter" in by_name and "month" not in by_name:
        return [by_name["year"], by_name["quarter"]]
    count = next((i for i, part in enumerate(PARTS) if part not in by_name), len(PARTS))
    if count > 1:
        return [by_name[part] for part in PARTS[:count]]
    named = [c for c in columns if c.words and c.words[0] in _TIME_WORDS and c.kind != "missing"]
    named = named or [
        c for c in columns if c.words and c.words[-1] in _TIME_WORDS and len(numbers) > 1
    ]
    if numbers == named and len(numbers) == 1 and not value_known:
        named = []  # the only numbers are the values, whatever their name
    if len(named) > 1:
        named = [c for c in named if _runs_one_way(c, decimal, strictly=True)] or named
        if len(named) > 1:
            raise ValueError(f"the times are unclear: give --time with one of {_list(named)}")
    if named or clocks:
        return (named or clocks)[:1]
    if len(numbers) < (1 if value_known else 2):
        return []
    if any(c.names for c in numbers):
        numbers = numbers[:1]  # further right, a named column that grows is hardly the time
    for strictly in (True, False):
        for column in numbers if strictly else numbers[:1]:
            if _runs_one_way(column, decimal, strictly):
                return [column]
    return []


def _runs_one_way(column: Column, decimal: str | None, strictly: bool) -> bool:
    if column.kind != "number":
        return False
    try:
        steps = np.diff(read_numbers(column, decimal or ("," if "," in column.sample[0] else None)))
    except ValueError:
        return column.number == 1  # reading it as the time will name the bad cell
    steps = steps[~np.isnan(steps)]
    return bool(
        (steps.all() if strictly else steps.any()) and ((steps >= 0).all() or (steps <= 0).all())
    )


def _guess_id(columns: Sequence[Column], times: Any, value_known: bool) -> list[Column]:
    """If times repeat often, the column that tells their rows apart."""
    moments, distinct = pd.factorize(times)
    if len(distinct) > 0.9 * len(times):
        return []
    found = []
    for column in columns:
        codes, labels = pd.factorize(column.cells)
        pairs = len(pd.unique(moments * len(labels) + codes))
        if 2 * len(labels) <= len(times) and pairs > len(distinct) + 0.9 * (
            len(times) - len(distinct)
        ):
            found.append(column)
    if not value_known and sum(column.kind == "number" for column in columns) == 1:
        found = [column for column in found if column.kind != "number"]
    labelled = [
        c
        for c in found
        if c.kind != "number" or "id" in c.words or any(re.match(r"0\d", cell) for cell in c.sample)
    ]
    if len(labelled) == 1 or not found:
        return labelled
    raise ValueError(
        f"times repeat: give --id with one of {_list(found)}, or --id none for one series"
    )


def _guess_value(columns: Sequence[Column], table: Sequence[Column], timed: bool) -> Column:
    numbers = [c for c in columns if c.kind == "number"]
    if len(numbers) > 1 and numbers[0].number == 1 and not numbers[0].names and numbers[1].names:
        numbers = numbers[1:]  # row numbers, as pandas and R write them
    values = [c for c in numbers if not any(_is_error(c, other) for other in numbers if other != c)]
    if len(values) > 1:
        values = [c for c in values if c.words in (["y"], ["value"]) and timed] or values
    if len(values) == 1:
        return values[0]
    if not values:
        if len(columns) == 1:
            return columns[0]  # reading it will say what is wrong
        raise ValueError(f"no column is left that holds values: the columns are {_list(table)}")
    also = ", and --error if another is its error" if timed else ", and --time if one holds times"
    raise ValueError(
        f"several columns hold numbers: give --value with one of {_list(values)}{also}"
    )


def _is_error(column: Column, value: Column) -> bool:
    """Whether a name such as err, flux_err, e_mag or errvel marks the error of `value`."""
    name, owner = "".join(column.words), "".join(value.words)
    if column.kind != "number" or not owner:
        return False
    if column.words == ["e", *value.words] or re.fullmatch(f"y?({_ERROR})|dy", name):
        return True
    stems = re.fullmatch(f"(?:{_ERROR})(.+)|(.+?)(?:{_ERROR})", name)
    return stems is not None and len(stem := stems[1] or stems[2]) > 1 and stem in owner


def _read_ids(column: Column) -> tuple[Any, Any]:
    """Number the series. Ids that differ only in how accents or spaces are coded are one."""
    column.refuse(column.cells == "", "names no series")
    codes, labels = pd.factorize(column.cells)
    plain = [unicodedata.normalize("NFC", label).replace("\xa0", " ") for label in labels]
    merged, ids = pd.factorize(np.array(plain, object))
    return merged[codes], ids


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
    chosen += [f"not used: {_list(unused)}"] * bool(unused)
    return [f"{read}.", f"Columns: {'; '.join(chosen)}."]
