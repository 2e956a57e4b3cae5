"""Decides which columns hold the times, values, errors and ids."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import pandas as pd

from ..inputs.codes import YEAR
from .column import Column, fold, shorten
from .numbers import read_numbers
from .spelling import MONTHS, kind_of
from .times import PARTS

_TIME_WORDS = {
    "time", "t", "date", "datetime", "timestamp", "ds", "year", "quarter", "month", "week", "day",
    "hour", "period", "epoch", "step", "jd", "mjd", "bjd", "hjd", "datum", "zeit", "jahr", "monat",
}  # fmt: skip
_ERROR = "err|error|sigma|sd|std|stdev|stddev|stderr|unc|uncertainty"
_SHOWN = 8


def find(table: Sequence[Column], role: str, given: str) -> list[Column]:
    """The columns that an option names, by name or number."""
    found = [c for c in table if given in c.names[:1]]
    found = found or [c for c in table if given == str(c.number)]
    found = found or [c for c in table if fold(given) in map(fold, c.names)]
    if len(found) > 1:
        numbers = " or ".join(str(c.number) for c in found)
        raise ValueError(f"several columns are named {given!r}: give --{role} {numbers}")
    if found or (given == "none" and role != "value"):
        return found
    if role == "time" and "," in given:
        return [c for part in given.split(",") for c in find(table, role, part.strip())]
    raise ValueError(f"--{role} {given} names no column: the columns are {show(table)}")


def show(columns: Sequence[Column]) -> str:
    """Show columns by name, or else by number with their first value."""
    shown = [
        shorten(c.names[0]) if c.names else f"{c.number} (first value {c.sample[0][:20]})"
        for c in columns[:_SHOWN]
    ]
    return ", ".join(shown) + f" and {len(columns) - _SHOWN} more" * (len(columns) > _SHOWN)


def guess_time(columns: Sequence[Column], value: Column | None, series: Any) -> list[Column]:
    """Dates; or else columns named like times; or else numbers that run one way; or else none.

    `value` is the column of values if it is known, and `series` numbers each row's series.
    """
    dates, clocks, numbers = (
        [c for c in columns if c.kind == k] for k in ("date", "clock", "number")
    )
    if dates:
        dates = [c for c in dates if (c.cells != c.cells[0]).any()] or dates  # not an export date
        dates = [c for c in dates if c.words in (["date"], ["time"], ["ds"])] or dates
        if len(dates) > 1:
            raise ValueError(f"several columns hold dates: give --time with one of {show(dates)}")
        return dates if ":" in dates[0].sample[0] else dates + clocks[:1]

    by_name = {" ".join(c.words): c for c in columns}
    if clocks and "date" in by_name and by_name["date"].kind == "number":
        return [by_name["date"], clocks[0]]
    for parts in (PARTS, ("year", "quarter")):
        if len(found := list(takewhile(by_name.__contains__, parts))) > 1:
            return [by_name[part] for part in found]

    if len(numbers) == 1 and value is None and all(c.kind != "missing" for c in columns):
        numbers = []  # the only numbers are the values, whatever their name
    texts = [c for c in columns if c.kind == "text" and " ".join(c.words) in _TIME_WORDS]
    named = clocks or [c for c in numbers if _named_like_time(c)]
    if len(named) > 1:
        named = [c for c in named if _runs_one_way(c, series, strictly=True)] or named
    if len(named) > 1:
        raise ValueError(f"the times are unclear: give --time with one of {show(named)}")
    if named or texts:
        return (named or texts)[:1]
    if any(c.names for c in numbers):  # further right, a column that grows is hardly the time
        numbers = [c for c in numbers[:1] if value is None or c.number < value.number]
    ordered = next(([c] for c in numbers if _runs_one_way(c, series, strictly=True)), [])
    return ordered or [c for c in numbers[:1] if _runs_one_way(c, series, strictly=False)]


def _named_like_time(column: Column) -> bool:
    """As in "Time (s)" or "obs_date"."""
    return not _TIME_WORDS.isdisjoint(column.words[:1] + column.words[-1:])


def _runs_one_way(column: Column, series: Any, strictly: bool) -> bool:
    try:
        values = pd.Series(read_numbers(column, "," if "," in "".join(column.sample) else "."))
    except ValueError:
        return column.number == 1  # reading it as the time will name the bad cell
    steps = (values if series is None else values.groupby(series)).diff().dropna().to_numpy()
    moves = steps.all() if strictly else steps.any()
    return bool(moves and ((steps >= 0).all() or (steps <= 0).all()))


def guess_id(columns: Sequence[Column], times: Any, value: Column | None) -> list[Column]:
    """If times repeat often, the column that tells their rows apart."""
    moments, distinct = pd.factorize(times)
    if (repeats := len(times) - len(distinct)) < 0.1 * len(times):
        return []

    def separates(column: Column) -> bool:
        codes, labels = pd.factorize(column.cells)
        left = len(times) - len(pd.unique(moments * len(labels) + codes))
        return 2 * len(labels) <= len(times) and left < 0.1 * repeats

    def is_label(column: Column) -> bool:
        padded = any(re.match(r"0\d", cell) for cell in column.sample)
        return column.kind != "number" or "id" in column.words or padded

    if value is None and sum(c.kind == "number" for c in columns) == 1:
        columns = [c for c in columns if c.kind != "number"]
    found = [c for c in columns if separates(c)]
    if len(labels := [c for c in found if is_label(c)]) == 1 or not found:
        return labels
    raise ValueError(
        f"times repeat: give --id with one of {show(found)}, or --id none for one series, "
        "or list all the parts of the date in --time"
    )


def guess_value(columns: Sequence[Column], table: Sequence[Column], timed: bool) -> Column:
    numbers = [c for c in columns if c.kind == "number"]
    if len(numbers) > 1 and numbers[0].number == 1 and not numbers[0].names and numbers[1].names:
        numbers = numbers[1:]  # row numbers, as pandas and R write them
    values = [c for c in numbers if not any(is_error(c, other) for other in numbers if other != c)]
    if timed:
        values = [c for c in values if " ".join(c.words) not in _TIME_WORDS] or values
        values = [c for c in values if c.words in (["y"], ["value"])] or values
    if len(values) == 1:
        return values[0]
    if not values:
        if len(columns) == 1:
            return columns[0]  # reading it will say what is wrong
        raise ValueError(f"no column is left that holds values: the columns are {show(table)}")
    if len(wide := _named_by_times(values)) > 2:
        raise ValueError(
            f"the table is wide: the times run across its columns {show(wide[:1])} to "
            f"{show(wide[-1:])}. Reshape it to one row for each time, as pandas.melt does"
        )
    also = ", and --error if another is its error" if timed else ", and --time if one holds times"
    raise ValueError(f"several columns hold numbers: give --value with one of {show(values)}{also}")


def _named_by_times(columns: Sequence[Column]) -> list[Column]:
    """Those whose names are months, quarters, years or dates."""
    named = {fold(c.names[0]): c for c in columns if c.names}
    if [name.lstrip("m0") for name in named] == [str(month) for month in range(1, 13)]:
        return [*named.values()]
    return [
        column
        for name, column in named.items()
        if name in MONTHS or re.fullmatch(f"q(tr)?[1-4]|{YEAR}", name) or kind_of(name) == "date"
    ]


def is_error(column: Column, value: Column) -> bool:
    """Whether a name such as err, flux_err, e_mag or errvel marks the error of `value`."""
    name, owner = "".join(column.words), "".join(value.words)
    if column.kind != "number" or not owner:
        return False
    if column.words == ["e", *value.words] or re.fullmatch(f"y?({_ERROR})|dy", name):
        return True
    stems = re.fullmatch(f"(?:{_ERROR})(.+)|(.+?)(?:{_ERROR})", name)
    return stems is not None and len(stem := stems[1] or stems[2]) > 1 and stem in owner
