"""Runs one job on every series of a long DataFrame, in batches, through joblib."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ..inference.progress import progress_bar
from ..inputs import is_integer
from ..inputs.checks import is_pandas, refuse

if TYPE_CHECKING:
    import pandas as pd

Job = Callable[[Any, Any, Any], dict[str, Any]]  # from (t, y, yerr) to equally long columns

_LARGEST_BATCH = 200
_FAILURES_SHOWN = 5


def map_series(job: Job, frame: pd.DataFrame, n_jobs: int, progress: bool | None) -> pd.DataFrame:
    """Stack each series' table under its id, in order of first appearance.

    Series that fail are left out, with a warning, and listed in ``attrs["failures"]``.
    """
    import joblib
    import pandas as pd

    _check(frame, n_jobs)
    codes, ids = pd.factorize(frame["unique_id"])
    refuse(codes < 0, frame["unique_id"].array, "frame's unique_id", "not be missing")
    order = np.argsort(codes, kind="stable")
    edges = np.append(0, np.bincount(codes).cumsum())
    del codes
    columns = [frame[name].array for name in ("ds", "y", "yerr") if name in frame]
    size = int(np.clip(len(ids) // (8 * joblib.effective_n_jobs(n_jobs)), 1, _LARGEST_BATCH))

    def batches() -> Iterator[Any]:
        for first in range(0, len(ids), size):
            cuts = edges[first : first + size + 1]
            rows = order[cuts[0] : cuts[-1]]
            yield joblib.delayed(_run)(job, first, cuts - cuts[0], *(c[rows] for c in columns))

    tables = []
    failures: dict[Any, str] = {}
    with progress_bar(progress, leave=True, total=len(ids), unit=" series") as bar:
        for table, failed in joblib.Parallel(n_jobs, return_as="generator")(batches()):
            tables += [] if table is None else [table]
            failures |= {ids[[code]].tolist()[0]: reason for code, reason in failed.items()}
            bar.update(min(size, len(ids) - bar.n))
    if failures:
        shown = "; ".join(f"{k!r}: {v}" for k, v in list(failures.items())[:_FAILURES_SHOWN])
        message = f"{len(failures):,} of {len(ids):,} series failed. {shown}"
        if not tables:
            raise ValueError(message)
        warnings.warn(f"{message}. The result's attrs['failures'] lists them all", stacklevel=3)
    result = pd.concat(tables, ignore_index=True)
    result["unique_id"] = ids.take(result["unique_id"].to_numpy())
    result.attrs["failures"] = failures
    return result


def _check(frame: Any, n_jobs: Any) -> None:
    if not is_pandas(frame, "DataFrame"):
        raise TypeError(f"frame must be a pandas DataFrame, got {type(frame).__name__}")
    for name in ("unique_id", "ds", "y"):
        if list(frame.columns).count(name) != 1:
            raise ValueError(f"frame must have one column {name!r}, got {list(frame.columns)}")
    if not len(frame):
        raise ValueError("frame is empty")
    if not is_integer(n_jobs) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a number of processes, or -1 for all, got {n_jobs!r}")


def as_arrays(t: Any, y: Any, yerr: Any = None) -> tuple[Any, Any, Any]:
    """Columns as a `Job` takes them, in the forms that are quickest to slice and to read."""
    import pandas as pd

    t, yerr = pd.Index(t, name="ds"), None if yerr is None else np.asarray(yerr)
    return t.to_numpy() if t.dtype.kind in "iuf" else t, np.asarray(y), yerr


def _run(
    job: Job, first: int, cuts: Any, *columns: Any
) -> tuple[pd.DataFrame | None, dict[int, str]]:
    """Work through one batch, whose series are numbered from `first`."""
    import pandas as pd

    t, y, yerr = as_arrays(*columns)
    results, failed = {}, {}
    for code, rows in enumerate(map(slice, cuts, cuts[1:]), first):
        try:
            results[code] = job(t[rows], y[rows], None if yerr is None else yerr[rows])
        except (ValueError, TypeError, ArithmeticError) as error:
            failed[code] = str(error)
    if not results:
        return None, failed
    parts = list(results.values())
    lengths = [len(next(iter(part.values()))) for part in parts]
    table = {"unique_id": np.repeat(list(results), lengths)}
    for name, column in parts[0].items():
        rest = [part[name] for part in parts[1:]]
        dated = isinstance(column, pd.Index)
        table[name] = column.append(rest) if dated else np.concatenate([column, *rest])
    return pd.DataFrame(table), failed
