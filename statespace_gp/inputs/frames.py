"""Tell the times and errors in a DataFrame from its values."""

from __future__ import annotations

from typing import Any

from .checks import is_pandas

_TIMES = {"t", "time", "ds", "date", "datetime", "timestamp", "year", "jd", "mjd", "bjd"}
_ERRORS = {"yerr", "err", "error", "sigma", "std"}


def split_frame(t: Any, y: Any) -> tuple[Any, Any]:
    """Give ``(t, y)``, taking `t` from a column if a table comes alone and its index is no time.

    That column holds dates, or failing any, is named like a time.
    """
    if y is not None or not is_pandas(t, "DataFrame") or t.shape[1] < 2:
        return t, y
    if t.index.dtype.kind not in "iu" or t.index.name is not None:
        return t, y
    found = [k for k, dtype in enumerate(t.dtypes) if dtype.kind in "mM" or "period" in dtype.name]
    found = found or [k for k, name in enumerate(t.columns) if str(name).lower() in _TIMES]
    if len(found) > 1:
        raise ValueError(f"the time could be any of the columns {list(t.columns[found])}: keep one")
    if not found:
        return t, y
    return t.iloc[:, found[0]], t.iloc[:, [k for k in range(t.shape[1]) if k != found[0]]]


def check_no_errors(frame: Any) -> None:
    """Refuse to take a column of errors for a group's values."""
    for column in frame.columns:
        if (name := str(column).lower()) in _ERRORS or name.endswith(("_err", "_error")):
            raise ValueError(
                f"y's column {column!r} is named like errors, not values: pass it as yerr=, or "
                "rename it if it is a series of its own"
            )
