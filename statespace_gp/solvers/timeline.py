"""Puts observed times and requested times into the one sequence that the core walks."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.jit import entry
from ..core.problem import Array

MOST_GRID_POINTS = 100_000_000

_ALL, _NOTHING = slice(None), np.empty(0, np.intp)


class Timeline(NamedTuple):
    steps: Array  # from each row's predecessor
    observed: Any  # indexes the rows that hold the observations
    wanted: NDArray[np.intp]  # the row of each requested time

    def spread(self, values: Any, blank: float) -> Any:
        """Give each row its observation's entry of `values`, or else `blank`."""
        if len(values) == len(self.steps):
            return values
        rows = np.full((len(self.steps), *values.shape[1:]), blank)
        rows[self.observed] = values
        return rows


def make_timeline(
    t: Array, wanted: Array | None = None, spacing: float = 0.0, shared: bool = True
) -> Timeline:
    """Merge sorted times with others in any order. With a `spacing`, fill in the whole grid.

    Unless rows are `shared`, every wanted time has its own, after any observations at that time.
    """
    if wanted is None:
        steps = _steps(t)
        if not spacing:
            return Timeline(steps, _ALL, _NOTHING)
        if np.abs(steps[1:] - spacing).max(initial=0.0) < 1e-9 * spacing:
            steps[1:] = spacing
            return Timeline(steps, _ALL, _NOTHING)
        wanted = t[:0]
    n, m, filled = len(t), len(wanted), 0
    if spacing:
        counts = _count_steps(np.concatenate([t, wanted]), spacing)
        t, wanted, filled = counts[:n], counts[n:], int(counts.max())
    rising = not np.count_nonzero(wanted[1:] < wanted[:-1])
    ranks = np.arange(m) if rising else np.argsort(wanted, kind=None if shared else "stable")
    steps, rows = np.empty(n + m + filled), np.empty(n + m, np.intp)
    count = _merge(t, wanted, ranks, shared, float(spacing), steps, rows)
    return Timeline(steps[:count], rows[:n], rows[n:])


@entry
def _merge(
    t: Array, wanted: Array, ranks: Array, shared: bool, spacing: float, steps: Array, rows: Array
) -> int:
    """Fill `steps`, and the `rows` of `t` and then of `wanted`; return the number of steps.

    With a `spacing`, times are given as counts of it.
    """
    i = j = count = 0
    last = 0.0
    while i + j < rows.size:
        observed = j == wanted.size or (i < t.size and t[i] <= wanted[ranks[j]])
        time = t[i] if observed else wanted[ranks[j]]
        while spacing and time > last + 1:
            steps[count], last = spacing, last + 1
            count += 1
        if observed or not shared or time != last or not count:
            steps[count], last = (time - last) * (spacing or 1.0) if count else 0.0, time
            count += 1
        rows[i if observed else t.size + ranks[j]] = count - 1
        i, j = i + observed, j + (not observed)
    return count


def _steps(t: Array) -> Array:
    steps = np.empty(len(t))
    steps[0] = 0.0
    np.subtract(t[1:], t[:-1], out=steps[1:])
    return steps


def _count_steps(times: Array, spacing: float) -> Array:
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
    return counts
