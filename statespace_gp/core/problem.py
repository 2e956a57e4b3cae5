"""What the core is asked: a linear Gaussian model, and a series of scalar observations.

    dx = F x dt + dw,   cov(dw) = W dt,   x(first time) ~ N(start, P0)
    y_k = mean + h' x(t_k) + e_k,   var(e_k) = noise + variance_k

F and W are block diagonal. The filter runs on several *columns* at once, which share every
covariance and differ in their data and starting means. The last `targets` columns are series to
explain. Each one before them is the effect of an unknown coefficient with a flat prior (the
start of a trend, or a regressor), which is integrated out.

A *mode* is a block for one term in the partial fractions of a stationary covariance. It has
Q = P0 - A P0 A', and neither need be positive. The covariance form still gives the likelihood and
the estimates of the modes' sum, but their states are no process: they cannot be sampled, or have a
square root. It needs no W, so the entries of that hold its *sensitivity*: how much an error in
its gradient is magnified on the way to the parameters.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from .jit import inlined, lean_entry

Array = NDArray[Any]

BALANCED = -1.0  # marks a block whose W is -(F + F') whatever F is, so that they share a gradient
SCALED = -2.0  # marks a balanced block whose F can only be rescaled, so needs no other gradient
MODE, SCALED_MODE = -3.0, -4.0  # mark a mode, and one whose F can only be rescaled
INDEFINITE = 1e-7  # W or P0 is refused if an eigenvalue is below minus this share of its norm
UNUSED = np.empty((0, 0))

_MOST_SHARED_STEPS = 128
_UNSHARED, _ONE_GROUP = np.empty(0, np.uint8), np.empty(0, np.uint32)


class Model(NamedTuple):
    edges: NDArray[np.uint32]  # (blocks + 1,) where each block's states begin
    spacing: Array  # (blocks,) the step of a block with A = I + F dt and Q = W dt; 0; or a mark
    support: NDArray[np.uint32]  # the states that have loadings
    start: Array  # (states, columns)
    values: Array  # every number that has a gradient; see `split`


class Series(NamedTuple):
    steps: Array  # the time since the point before; or the distinct ones, zero first
    step_index: NDArray[np.uint8]  # (n,) which distinct step; empty if steps are not shared
    longest_step: float
    values: Array  # (n, p) data of the last p columns; a NaN in the last: nothing is observed
    targets: int
    variance: Array  # (n,), or (1,) for all
    group: NDArray[np.uint32]  # (n,) whose loading, noise and mean apply; empty for the first
    weights: Array  # (n, states) or empty: scale loadings and readouts; NaN resets a state to 0
    earlier: Array  # empty; or the `final` that `run` gave for the data before, to go on from


@register_jitable
def split(values: Array) -> tuple[Array, Array, Array, Array, Array, Array]:
    """Views of F, W and P0, and of each group's loading, noise variance and mean."""
    d = values.shape[1] - 2
    dynamics, groups = values[: 3 * d, :d], values[3 * d :, :]
    drift, diffusion, initial = dynamics[:d, :], dynamics[d : 2 * d, :], dynamics[2 * d :, :]
    return drift, diffusion, initial, groups[:, :d], groups[:, d], groups[:, d + 1]


@inlined
def has_modes(model: Model) -> bool:
    found = False
    for block in range(model.spacing.size):
        found |= model.spacing[block] <= MODE
    return found


@lean_entry
def _index_steps(steps: Array, distinct: Array, index: NDArray[np.uint8]) -> int:
    count = 1
    for k in range(steps.size):
        found = 0
        while found < count and distinct[found] != steps[k]:
            found += 1
        if found == distinct.size:
            return 0
        distinct[found], index[k] = steps[k], found
        count = max(count, found + 1)
    return count


def make_series(
    steps: Array,
    values: Array,
    variance: Array,
    targets: int = 1,
    group: Array | None = None,
    weights: Array = UNUSED,
    earlier: Array = UNUSED,
) -> Series:
    """Prepare at least one point, noticing when the steps take only a few lengths."""
    distinct = np.zeros(min(_MOST_SHARED_STEPS, steps.size // 4 + 1))
    index = np.empty(steps.size, np.uint8)
    if count := _index_steps(steps, distinct, index):
        steps = distinct[:count]
    else:
        index = _UNSHARED
    groups = _ONE_GROUP if group is None else group.astype(np.uint32)
    longest = steps[steps.argmax()]
    return Series(steps, index, longest, values, targets, variance, groups, weights, earlier)
