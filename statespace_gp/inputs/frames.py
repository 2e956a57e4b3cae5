"""Take pandas objects apart: into times and values, and a table's columns into groups."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from .checks import as_floats, is_pandas
from .design import Schema, per_row, table
from .times import holds_dates

_TIMES = {"t", "time", "ds", "date", "datetime", "timestamp", "year", "jd", "mjd", "bjd"}
_ERRORS = {"yerr", "err", "error", "sigma", "std"}
_UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?")  # as read_csv calls a column with no header


def split_frame(t: Any, y: Any = None) -> tuple[Any, Any]:
    """Give ``(t, y)``, taking `t` from a column if a table comes alone and its index is no time.

    That column holds dates, or failing any, is named like a time, or is an index that was saved.
    """
    if y is not None or not is_pandas(t, "DataFrame") or t.shape[1] < 2:
        return t, y
    whole, t = t, without_row_numbers(t)
    if t.index.dtype.kind not in "iu" or t.index.name is not None:
        return t, y
    found = [k for k, dtype in enumerate(t.dtypes) if holds_dates(dtype)]
    found = found or [k for k, name in enumerate(t.columns) if str(name).lower() in _TIMES]
    if len(found) > 1:
        raise ValueError(f"the time could be any of the columns {list(t.columns[found])}: keep one")
    if not found and "Unnamed: 0" in whole.columns:
        return whole["Unnamed: 0"].rename(None), t.drop(columns="Unnamed: 0", errors="ignore")
    if not found or t.shape[1] < 2:
        return t, y
    return t.iloc[:, found[0]], t.iloc[:, [k for k in range(t.shape[1]) if k != found[0]]]


def without_row_numbers(frame: Any) -> Any:
    """Drop the columns that `to_csv`, `reset_index` or a comma at each line's end leave behind."""

    def is_spare(k: int, name: Any) -> bool:
        if name in ("index", "level_0"):
            return np.array_equal(frame.iloc[:, k].to_numpy(), np.arange(len(frame)))
        if not _UNNAMED.fullmatch(name):
            return False
        column = frame.iloc[:, k]
        return bool(
            (name.startswith("Unnamed: 0") and column.dtype.kind in "iu") or column.isna().all()
        )

    names = frame.columns.tolist()
    kept = [k for k, name in enumerate(names) if not (isinstance(name, str) and is_spare(k, name))]
    return frame.iloc[:, kept] if 0 < len(kept) < len(names) else frame


def as_series(value: Any, name: str) -> Any:
    """Give the Series that `value` is or holds, or None if it is not a pandas object."""
    if is_pandas(value, "Series"):
        return value
    if not is_pandas(value, "DataFrame"):
        return None
    if value.shape[1] != 1 and (value := without_row_numbers(value)).shape[1] != 1:
        raise ValueError(
            f"{name} must be one column, got a table of shape {value.shape}: "
            "pass its columns one by one, as t, y and yerr"
        )
    return value.iloc[:, 0]


def check_index(y: Any, **others: Any) -> None:
    """Refuse pandas objects whose rows pandas would not match to those of `y` by position."""
    for name, other in others.items() if is_pandas(y, "Series", "DataFrame") else ():
        alike = is_pandas(other, "Series", "DataFrame") and type(other.index) is type(y.index)
        if alike and not y.index.equals(other.index):
            raise ValueError(
                f"{name} must have the same index as y; pass an array to match by position"
            )


def stack(t: Any, y: Any, yerr: Any, X: Any, group: Any, exposure: Any, schema: Schema) -> Any:
    """Give each cell of a table its own row, in the group that its column names."""
    import pandas as pd

    frame, t = (t, t.index) if y is None else (y, t)
    if group is not None or not frame.columns.is_unique:
        raise ValueError("y's columns are its groups, so they need different names, and no group=")
    if yerr is None:
        _check_no_errors(frame)
    size, count = frame.shape
    rows = np.repeat(np.arange(size), count)
    cells = np.column_stack([as_floats(c, f"y's column {name!r}") for name, c in frame.items()])
    if np.ndim(yerr):
        yerr = yerr.reindex(columns=frame.columns) if is_pandas(yerr, "DataFrame") else yerr
        if np.shape(yerr) != frame.shape:
            raise ValueError(f"yerr must be a scalar or have y's shape {frame.shape}")
        yerr = np.asarray(yerr).ravel()
    if X is not None:
        given = table(X, size, schema)
        X = {name: pd.Series(values).iloc[rows] for name, values in given.items()}
    if exposure is not None:
        exposure = np.asarray(per_row(exposure, size, "exposure"))[rows]
    group = pd.Categorical.from_codes(
        np.tile(np.arange(count), size), list(map(str, frame.columns))
    )
    return pd.Index(per_row(t, size, "t"))[rows], cells.ravel(), yerr, X, group, exposure


def _check_no_errors(frame: Any) -> None:
    """Refuse to take a column of errors for a group's values."""
    for column in frame.columns:
        if (name := str(column).lower()) in _ERRORS or name.endswith(("_err", "_error")):
            raise ValueError(
                f"y's column {column!r} is named like errors, not values: pass it as yerr=, or "
                "rename it if it is a series of its own"
            )
