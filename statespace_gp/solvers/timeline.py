"""Puts observed times and requested times into the one sequence that the core walks."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.problem import Array

MOST_GRID_POINTS = 100_000_000


class Timeline(NamedTuple):
    steps: Array  # from each row's predecessor
    observed: Any  # indexes the rows that hold the observations
    wanted: NDArray[np.intp]  # the row of each requested time

    def spread(self, values: Array, blank: float) -> Array:
        """Give each row its observation's entry of `values`, or else `blank`."""
        if len(values) == len(self.steps):
            return values
        rows = np.full((len(self.steps), *values.shape[1:]), blank)
        rows[self.observed] = values
        return rows


_NOTHING = np.empty(0, np.intp)


def make_timeline(t: Array, wanted: Array | None = None, spacing: float = 0.0) -> Timeline:
    """Merge sorted times with others in any order. With a `spacing`, fill in the whole grid."""
    if wanted is None and not spacing:
        return Timeline(_steps(t), slice(None), _NOTHING)
    wanted = t[:0] if wanted is None else wanted
    if spacing:
        t, wanted = _count_steps(t, wanted, spacing)
        extra = np.arange(max(t.max(initial=0), wanted.max(initial=0)) + 1)
    else:
        extra = np.unique(wanted)
    place = np.searchsorted(t, extra)
    if len(t):
        new = t[np.minimum(place, len(t) - 1)] != extra
        place, extra = place[new], extra[new]
    times = np.insert(t, place, extra)
    observed = np.insert(np.ones(len(t), bool), place, False)
    return Timeline(_steps(times) * (spacing or 1.0), observed, np.searchsorted(times, wanted))


def _steps(t: Array) -> Array:
    steps = np.empty(len(t))
    steps[0] = 0.0
    np.subtract(t[1:], t[:-1], out=steps[1:])
    return steps


def _count_steps(t: Array, wanted: Array, spacing: float) -> tuple[Array, Array]:
    times = np.concatenate([t, wanted])
    exact = (times - times[0]) / spacing
    counts = np.rint(exact)
    if (off := np.abs(exact - counts) > 1e-3).any():
        raise ValueError(
            f"the kernel is defined on a grid with step {spacing:g}, but time "
            f"{times[off.argmax()]:g} is not a whole number of steps from {times[0]:g}. "
            "For months, quarters or years, set the GP's time_unit"
        )
    counts -= counts.min()
    if counts.max() >= MOST_GRID_POINTS:
        raise ValueError(
            f"the times span {counts.max():,.0f} steps of the kernel's grid, and the limit is "
            f"{MOST_GRID_POINTS:,}"
        )
    return counts[: len(t)], counts[len(t) :]
