"""Reads regressors for the data and the future, and puts them on one scale."""

from typing import Any

import numpy as np

from ..core.problem import Array
from ..inputs import Data
from ..inputs.described import read_described
from ..inputs.design import table

_MOST_COEFFICIENTS = 100


def read_regressors(
    series: tuple[Any, ...], X: Any, X_future: Any, data: Data, horizon: int
) -> Array:
    """One row for each time of `series`, which is (t, y), and then for each future step."""
    size = len(data.labels)
    if X is None:
        if X_future is not None:
            raise ValueError("X_future needs X, the regressors at the data's times")
        return np.empty((size + horizon, 0))
    if X_future is None and horizon:
        rows = sum(np.shape(next(iter(X.values()), ()) if isinstance(X, dict) else X)[:1])
        if rows != size + horizon:
            raise ValueError(
                f"X must have a row for each of the {size} values and, unless X_future has them, "
                f"for each of the {horizon} future steps; got {rows} rows"
            )
        columns = table(X, size + horizon).items()
        X, X_future = {k: v[:size] for k, v in columns}, {k: v[size:] for k, v in columns}
    described = read_described(series[0], series[1], X=X, order=1)
    past: Any = described.design.X
    if past.shape[1] > _MOST_COEFFICIENTS:
        raise ValueError(f"X may have {_MOST_COEFFICIENTS} coefficients, got {past.shape[1]}")
    if not horizon:
        return past
    try:
        future = described.schema.read(horizon, data.axis, X_future, None, None)
        described.schema.check(future)
    except ValueError as error:
        raise ValueError(f"in the {horizon} future rows, {error}") from None
    return np.vstack([past, future.X])  # type: ignore[list-item]


def standardise(regressors: Array, rows: Array) -> Array:
    """Centre and scale by the observed `rows`. A constant or unknown entry has no effect."""
    if not regressors.size:
        return regressors
    seen = regressors[rows]
    scale = np.where(np.ptp(seen, axis=0) > 0, seen.std(0), np.inf)
    return np.nan_to_num((regressors - seen.mean(0)) / scale, posinf=0.0, neginf=0.0)
