"""Reads a column of times, or several that make up a date, as an index."""

from __future__ import annotations

import re
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..inputs.codes import CODES, MONTH, YEAR
from .centuries import choose_centuries
from .column import Column, spread
from .markers import apply_markers
from .numbers import Floats, read_numbers
from .spelling import MONTHS, QUARTER, WEEK, date_patterns
from .zones import restore_zone

PARTS = ("year", "month", "day", "hour", "minute", "second")

_EPOCHS = {  # the origin, the seconds in a unit, and the microseconds that times are rounded to
    "excel": ("1899-12-30", 86_400, 10**6),
    "unix": ("1970", 1, 1),
    "unix-ms": ("1970", 0.001, 1),
}
_DISGUISED = CODES | {"%Y.%m": rf"{YEAR}\.({MONTH}|1)", "%m.%Y": rf"{MONTH}\.{YEAR}"}
_NO_CENTURY = "has a year of two digits, whose century is unclear: write the years with four"
_ORDERS = {"day-first": ("dmY", "dmy"), "month-first": ("mdY", "mdy")}
_RIVALS = {"dmY", "dmy", "mdY", "mdy", "ymd"}
_MOST_SPELLINGS = 6  # in one column


def read_times(
    columns: Sequence[Column], table: Sequence[Column], options: Namespace, notes: list[str]
) -> Any:
    """Give numbers, dates, months, quarters or times of day as a pandas Index."""
    column, style = columns[0], options.time_format or ""
    for part in columns:
        part.refuse(~part.filled, "gives no time: fill it in or, for a total, delete the row")
    if len(columns) > 1:
        if column.kind == "number" and "%" not in style:
            if columns[1].kind != "clock":
                return _from_parts(columns, options.decimal)
            return read_times(columns[:1], table, options, notes) + _times_of_day(columns[1])
        column = column.respelled(lambda *cells: " ".join(cells), *columns[1:])
    if "%" in style:
        return _by_pattern(column, style, notes)
    if column.kind == "clock":
        times = _times_of_day(column)
        back = np.append(False, times[1:] < times[:-1])
        column.refuse(back, "is earlier than the time above it: add a column of dates")
        return times
    if style not in ("number", *_EPOCHS):
        if column.kind != "number":
            return _from_text(column, style, notes)
        if pattern := _disguised_pattern(column):
            if pattern == "%Y.%m":  # a spreadsheet writes October as .1
                column = column.respelled(lambda cell: cell.ljust(7, "0"))
            return _by_pattern(column, pattern, notes)
    values = read_numbers(column, options.decimal, table)
    column.refuse(np.isnan(apply_markers(column, values, options.missing, None)), "gives no time")
    return _from_numbers(column, values, style, notes)


def steps_in_year(times: Any) -> int | None:
    """4 or 12, if the times are quarters or months written as decimal years."""
    if times.dtype.kind != "f" or not 1500 <= times.min() < times.max() <= 2200:
        return None
    distinct = np.unique(times)
    for steps in (4, 12):
        phase = (distinct - distinct[0]) * steps
        gaps = np.diff(counts := np.rint(phase))
        near = np.abs(phase - counts).max() < 0.011 * steps  # rounded, or mid-month by days
        if near and len(gaps) >= steps and gaps.min() == 1:
            return steps
    return None


def _from_numbers(column: Column, values: Floats, style: str, notes: list[str]) -> Any:
    if style in _EPOCHS:
        origin, seconds, tick = _EPOCHS[style]
        column.refuse(np.abs(values * seconds) > 2e11, f"is out of range for --time-format {style}")
        ticks = np.rint(values * seconds * (1e6 / tick)).astype("m8[us]") * tick
        return pd.DatetimeIndex(np.datetime64(origin, "us") + ticks)
    words = set(column.words)
    dated = bool(words & {"date", "datum", "day", "week", "month", "ds", "datetime"})
    least, most = (10_000, 60_000) if dated else (36_526, 50_000)
    named = (dated or words & {"time", "timestamp"}) and not words & {"julian", "jd", "mjd"}
    if not style and named and least <= values.min() and values.max() <= most:
        column.fail(
            0, "may be a spreadsheet's date: give --time-format excel or --time-format number"
        )
    if (
        not style
        and words & {"year", "yr", "yy"}
        and max(values.max(), len(set(values // 1))) < 100
    ):
        column.refuse(np.abs(np.diff(values, prepend=values[0])) > 98, _NO_CENTURY)  # 99, then 00
    if (values == np.rint(values)).all() and np.abs(values).max() < 2**63:
        exact = np.abs(values).max() > 2**53 and all(cell.isdecimal() for cell in column.cells)
        return pd.Index((column.cells if exact else values).astype(np.int64))
    if not style and (steps := steps_in_year(values)):  # undo the rounding
        notes.append(f"The times are decimal years, at {steps} steps a year.")
        counts = np.rint((values - values[0]) * steps)
        origin = np.mean(values * steps - counts)
        tidy = np.rint(2 * origin) / 2  # the start or the middle of a step
        values = (counts + (tidy if abs(tidy - origin) < 0.1 else origin)) / steps
    return pd.Index(values)


def _disguised_pattern(column: Column) -> str | None:
    """The pattern of dates that look like numbers: 20240131, 202401, 2024.01 or 01.2024."""
    cells = [*column.cells[:12], *column.sample]
    for pattern, form in _DISGUISED.items():
        if all(re.fullmatch(form, cell) for cell in cells):
            return pattern
    return None


def _from_parts(columns: Sequence[Column], decimal: str | None) -> Any:
    """Assemble a year and a quarter, or a year, month, day and so on."""
    if len(columns) > len(PARTS):
        raise ValueError(f"--time takes at most {len(PARTS)} columns: {','.join(PARTS)}")
    if "quarter" in columns[1].words:
        joined = columns[0].respelled(lambda y, q: f"{y}Q{q.lstrip('Qq')}", columns[1])
        return _quarters(joined.respelled(lambda cell: cell.replace(".0", "")))
    parts = {"day": np.ones(len(columns[0].cells))}
    limits = (1, 9999), (1, 12), (1, 31), (0, 24), (0, 60), (0, 61)
    for name, column, (least, most) in zip(PARTS, columns, limits, strict=False):
        if name == "month" and column.kind == "text":
            values = np.array([MONTHS.get(cell.lower(), np.nan) for cell in column.cells])
        else:
            values = read_numbers(column, decimal)
        whole = name not in PARTS[:3] or values == np.rint(values)
        column.refuse(~((least <= values) & (values <= most) & whole), f"is no {name}")
        parts[name] = values
    columns[0].refuse(parts["year"] < 100, _NO_CENTURY)
    dates = pd.DatetimeIndex(pd.to_datetime(pd.DataFrame(parts), errors="coerce"))
    columns[min(2, len(columns) - 1)].refuse(dates.isna(), "gives a date that does not exist")
    return dates.to_period("M") if len(columns) == 2 else dates.round("ms")


def _quarters(column: Column) -> Any:
    codes, distinct = pd.factorize(column.cells)
    found: list[Any] = [QUARTER.fullmatch(cell) for cell in distinct]
    column.refuse(np.array([not match for match in found])[codes], "is not a quarter like 2024Q1")
    quarters = [f"{match['y'] or match['Y']}Q{match['q'] or match['Q']}" for match in found]
    return pd.PeriodIndex(quarters, freq="Q")[codes]


def _times_of_day(column: Column) -> Any:
    cells = [cell + ":00" * (cell.count(":") == 1) for cell in column.cells]
    times = pd.to_timedelta(cells, errors="coerce")
    column.refuse(times.isna() | [cell[-1].isalpha() for cell in column.cells], "is not like 13:30")
    return times


def _by_pattern(column: Column, pattern: str, notes: list[str]) -> Any:
    dates = _convert(column.cells, pattern)
    column.refuse(dates.isna(), f"is not a date of the form {pattern}")
    return _finish(dates, column, pattern, notes)


def _convert(cells: Any, pattern: str) -> Any:
    """Apply a pattern, with NaT where it fails. Times with an offset are given in UTC."""
    if pattern.endswith("%z") and len(cells) and re.search(r":\d\d\S*[-+]\d\d$", cells[0]):
        cells = [cell + ":00" * (cell[-3:-2] in "-+") for cell in cells]  # as PostgreSQL writes
    cells = pd.Index(cells, object)
    try:
        dates = pd.to_datetime(cells, format=pattern, errors="coerce", utc="%z" in pattern)
    except re.error as error:
        raise ValueError(f"--time-format {pattern} is not a usable pattern") from error
    dates = dates.where(~cells.isin(["now", "today"]))  # pandas reads these
    if "%y" in pattern:  # strptime's century starts in 1969, which is late for data
        dates = dates.where(dates.year < 2050, dates - pd.DateOffset(years=100))
    return dates


def _finish(dates: Any, column: Column, pattern: str, notes: list[str]) -> Any:
    if "%y" in pattern or any("y" in order for order in date_patterns(column.cells[-1])):
        if (moved := choose_centuries(dates)) is None:
            column.fail(dates.argmax(), f"{_NO_CENTURY}, or put the rows in order")
        if not moved.equals(dates):
            notes.append(
                f"Read the years as {moved.min().year} to {moved.max().year}, by their order."
            )
        dates = moved
    if pattern.endswith("%z"):
        return restore_zone(dates, column.cells, notes)
    monthly = re.search("%[mbB]", pattern) and not re.search("%[djH]", pattern)
    return dates.to_period("M") if monthly else dates


def _from_text(column: Column, style: str, notes: list[str]) -> Any:
    if QUARTER.fullmatch(column.sample[0]):
        return _quarters(column)
    if WEEK.fullmatch(column.sample[0]):
        dates = _convert([f"{cell.replace('-', '')}-1" for cell in column.cells], "%GW%V-%u")
        column.refuse(dates.isna(), "is not a week like 2024-W05")
        return dates
    cells = column.cells
    if not (patterns := date_patterns(cells[0])):
        column.fail(0, "cannot be read as a time: give --time-format, another --time or none")
    orders = [order for order in patterns if order in _ORDERS.get(style, ())] or [*patterns]
    if len(orders) > 1:  # a sample rules most orders out, at a fraction of the cost
        orders = [o for o in orders if not _read_in_order(spread(cells), o).hasnans] or orders
    readings = {order: _read_in_order(cells, order) for order in orders}
    best = min(readings.values(), key=lambda dates: dates.isna().sum())
    column.refuse(best.isna(), "is not a date like the others: correct it, or give --time-format")

    readings = {order: dates for order, dates in readings.items() if not dates.hasnans}
    order = next(iter(readings))
    if differ := [dates != best for dates in readings.values() if not dates.equals(best)]:
        placed = {o: choose_centuries(d) if "y" in o else d for o, d in readings.items()}
        even = [o for o, d in placed.items() if d is not None and _evenly_spaced(d.unique())]
        if len(even) != 1 or best.nunique() <= 12:
            ways = "day-first or --time-format month-first"
            ways += ", or a pattern such as %y-%m-%d" * ("ymd" in readings)
            column.refuse(differ[0], f"is ambiguous: give --time-format {ways}")
        order = even[0]
        notes.append(f"Read the dates as {patterns[order]}, the only way that spaces them evenly.")
    dates = readings[order]
    if order == "by" and (dates.year % 100).max() <= 31 and 0 in np.diff(dates.unique().month):
        column.fail(0, "may give a day or a year: add the year, or give --time-format")
    return _finish(dates, column, patterns[order], notes)


def _read_in_order(cells: Any, order: str) -> Any:
    """Read cells whose spelling may vary, as when midnight has no time, but not their order."""
    first = date_patterns(cells[0])[order]
    dates = pd.Series(_convert(cells, first).as_unit("us"), copy=True)
    for _ in range(_MOST_SPELLINGS):
        if not len(left := np.flatnonzero(dates.isna())):
            break
        patterns = date_patterns(cells[left[0]])
        usable = [p for o, p in patterns.items() if o.lower() == order.lower() or o not in _RIVALS]
        if not usable or any((code in usable[0]) != (code in first) for code in ("%d", "%z")):
            break
        dates.iloc[left] = _convert(cells[left], usable[0]).as_unit("us")
    return pd.DatetimeIndex(dates)


def _evenly_spaced(dates: Any) -> bool:
    """Whether they run one way, in equal steps or by months or quarters with some left out."""
    days = np.diff(dates.values) / np.timedelta64(1, "D")
    monthly = len(set(dates.day)) == 1 and abs(np.median(days)) <= 92
    return len(set(days)) == 1 or bool(monthly and len(set(np.sign(days))) == 1)
