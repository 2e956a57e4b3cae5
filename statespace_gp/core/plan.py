"""How a pass cuts up a series: into one *stretch* for each lane, and the stretches into chunks."""

import math
from typing import NamedTuple

from .expansion import table_rows
from .jit import inlined, loop
from .lanes import WIDTH
from .matrix import Matrix
from .problem import Model

CHUNK = 32 * WIDTH  # slots that are usually loaded at once
MOST_LOSS = 1e7  # the factor by which rounding errors may grow before a result is rejected

_LARGE_TABLE, _LONG = 128, 100_000  # rows; points whose checkpoints take too much memory


class Plan(NamedTuple):
    width: int  # stretches, which are filtered at once
    length: int  # of a stretch
    span: int  # of a chunk, along a stretch
    chunks: int
    returning: bool  # whether a backward pass follows


@inlined
def make_plan(n: int, model: Model, width: int, returning: bool) -> Plan:
    """With many states, chunks grow as sqrt(n), to balance the checkpoints and the history."""
    d, length, span = model.start.shape[0], (n + width - 1) // width, CHUNK // width
    if table_rows(model) > _LARGE_TABLE and not (returning and n > _LONG):
        span //= 4  # to keep the table in the cache
    if returning and d > (48 if width == 1 else 16):
        span = max(16, int(math.sqrt(length)))
    span = min(span, length)
    return Plan(width, length, span, (length + span - 1) // span, returning)


@inlined
def chunk_length(plan: Plan, index: int) -> int:
    return min(plan.span, plan.length - index * plan.span)


@loop
def forget(means: Matrix, peaks: Matrix) -> int:
    """Zero the means that have decayed to nothing; return how many columns are still in use.

    They would otherwise become subnormal numbers, which are slow.
    """
    used = 0
    for i in range(means.rows):
        for j in range(means.cols):
            peaks[i, j] = max(peaks[i, j], abs(means[i, j]))
            if abs(means[i, j]) <= 1e-17 * peaks[i, j]:
                means[i, j] = 0.0
            else:
                used = max(used, j + 1)
    return used
