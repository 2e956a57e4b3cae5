"""Find the step of numeric times, and continue them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_HORIZON = 10_000_000

# A rarer shortest step is a stray point, not a grid from which most points are missing.
_GRID_SHARE = 0.1


def distinct(times: NDArray[Any]) -> NDArray[Any]:
    """Sort times and drop repeats. There must be enough left to show a step."""
    ordered = np.sort(times)
    if len(ordered) < 2 or ordered[0] == ordered[-1]:
        raise ValueError(
            "horizon needs at least two different times to set the step; "
            "use predict with the times you want"
        )
    return ordered[np.append(True, ordered[1:] != ordered[:-1])]


def integer_step(times: NDArray[np.integer]) -> int:
    """Give the step of the grid that the integers lie on, or else the lower median step."""
    steps = np.sort(np.diff(distinct(times).astype(np.uint64)))
    on_grid = np.mean(steps == steps[0]) >= _GRID_SHARE and not (steps % steps[0]).any()
    return int(steps[0 if on_grid else (len(steps) - 1) // 2])


def float_step(times: NDArray[np.float64]) -> float:
    """Give the step of the grid that the floats lie on, or else the median step."""
    steps = np.diff(distinct(times))
    ratios = steps / steps.min()
    multiples = np.rint(ratios)
    if np.mean(multiples == 1) >= _GRID_SHARE and np.abs(ratios - multiples).max() < 1e-3:
        return float(steps.sum() / multiples.sum())  # averages out the rounding of each time
    return float(np.median(steps))


def future_numbers(times: NDArray[Any], count: int) -> NDArray[Any]:
    """Give the next `count` times. Integers stay integers."""
    if times.dtype.kind == "f":
        step, limit = float_step(times), float(np.finfo(np.float64).max)
    else:
        step, limit = integer_step(times), np.iinfo(times.dtype).max
    last = times.max().item()
    if last + count * step > limit:
        raise ValueError(f"horizon of {count:,} steps goes beyond what {times.dtype} can hold")
    future: NDArray[Any] = last + step * np.arange(1, count + 1, dtype=times.dtype)
    return future
