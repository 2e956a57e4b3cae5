"""Arithmetic on numeric times: find their step, continue them, and subtract an origin."""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_HORIZON = 10_000_000

# A rarer shortest step is a stray point, not a grid from which most points are missing.
_GRID_SHARE = 0.1


def is_sorted(times: NDArray[Any]) -> bool:
    """Tell whether times never fall. NaN fails every comparison."""
    # count_nonzero is several times quicker than all() on short arrays.
    return bool(np.count_nonzero(times[1:] >= times[:-1]) >= len(times) - 1)


def since(times: NDArray[np.integer], origin: int) -> NDArray[np.float64]:
    """Subtract an integer exactly, and only then round to floats."""
    if times.dtype.kind == "i" and len(times):
        low, high = times.item(times.argmin()), times.item(times.argmax())
        if max(abs(origin), high - origin, origin - low) < 2**63:
            return np.subtract(times, origin, np.empty(len(times)))
    # The difference might overflow, but that of each half cannot.
    (upper, lower), (origin_upper, origin_lower) = np.divmod(times, 2**32), divmod(origin, 2**32)
    return (upper - float(origin_upper)) * 2.0**32 + (lower - float(origin_lower))


def distinct(times: NDArray[Any]) -> NDArray[Any]:
    """Sort times and drop repeats. There must be enough left to show a step."""
    if np.count_nonzero(times[1:] <= times[:-1]):
        times = np.sort(times)
        times = times[np.append(True, times[1:] != times[:-1])]
    if len(times) < 2:
        raise ValueError(
            "horizon needs at least two different times to set the step; "
            "use predict with the times you want"
        )
    return times


def _sorted_steps(times: NDArray[Any]) -> NDArray[Any]:
    times = distinct(times)
    steps: NDArray[Any] = times[1:] - times[:-1]
    steps = steps if steps.dtype.kind == "f" else steps.view(np.uint64)  # undoes an overflow
    steps.sort()
    return steps


def integer_step(times: NDArray[np.integer]) -> int:
    """Give the step of the grid that 64-bit integers lie on, or else the lower median step."""
    steps = _sorted_steps(times)
    common = steps[math.ceil(_GRID_SHARE * len(steps)) - 1] == steps[0]
    on_grid = common and not np.count_nonzero(steps % steps[0])
    return int(steps[0 if on_grid else (len(steps) - 1) // 2])


def float_step(times: NDArray[np.float64]) -> float:
    """Give the step of the grid that the floats lie on, or else the median step."""
    steps = _sorted_steps(times)
    count, shortest = len(steps), steps.item(0)
    if steps.item(math.ceil(_GRID_SHARE * count) - 1) < 1.5 * shortest:
        ratios = steps / shortest
        multiples = np.rint(ratios)
        if not np.count_nonzero(np.abs(ratios - multiples) >= 1e-3):
            return float(steps.sum() / multiples.sum())  # averages out the rounding of each time
    return float(steps[(count - 1) // 2] + steps[count // 2]) / 2


def future_numbers(times: NDArray[Any], count: int) -> NDArray[Any]:
    """Give the next `count` times. Integers stay integers."""
    if times.dtype.kind == "f":
        step, limit = float_step(times), sys.float_info.max
    else:
        step, limit = integer_step(times), np.iinfo(times.dtype).max
    last = times.item(times.argmax())
    if last + count * step > limit:
        raise ValueError(f"horizon of {count:,} steps goes beyond what {times.dtype} can hold")
    future: NDArray[Any] = last + step * np.arange(1, count + 1, dtype=times.dtype)
    return future
