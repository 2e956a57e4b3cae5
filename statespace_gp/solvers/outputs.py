"""Runs one block on a grid through the core, with its outputs as successive scalar observations.

Values here are standardised, and shaped (n, d).
"""

import math
from typing import Any

import numpy as np

from ..core.passes import Solution, solve
from ..core.problem import Array, Model, Series, make_series, split
from ..core.sampler import simulate
from ..model.statespace import Block, assemble
from .base import LOG_TAU

_EXACT = np.zeros(1)


def lower(block: Block, noise: Array | float = 0.0, mean: Array | float = 0.0) -> Model:
    """Pack a block whose loading has a row for each output. `noise` is a variance."""
    d, m = block.loading.shape
    model = assemble([block._replace(loading=np.ones(m))])
    values = np.vstack([model.values[:-1], np.zeros((d, m + 2))])
    for target, source in zip(split(values)[3:], (block.loading, noise, mean), strict=True):
        target[:] = source
    return model._replace(values=values)


def unroll(values: Array) -> Series:
    """Outputs at one time follow each other with a step of zero."""
    n, d = values.shape
    steps = np.zeros(n * d)
    steps[d::d] = 1.0
    group: Any = np.tile(np.arange(d, dtype=np.uint32), n) if d > 1 else None
    return make_series(steps, np.ascontiguousarray(values).reshape(-1, 1), _EXACT, group=group)


def _solve(model: Model, values: Array, **wanted: Any) -> Solution:
    found = solve(model, unroll(values), **wanted)
    if found.singular >= 0:
        row, output = divmod(found.singular, values.shape[1])
        raise ValueError(
            f"the covariance is singular: output {output} at step {row} is fixed by the values "
            "before it, as with pure tones. The model needs some white noise"
        )
    if not math.isfinite(found.deviance):
        raise ValueError("y is too far from the model to be resolved in double precision")
    return found


def log_density(model: Model, values: Array) -> float:
    return -0.5 * (_solve(model, values).deviance + np.count_nonzero(values == values) * LOG_TAU)


def _loadings(model: Model) -> Array:
    return np.ascontiguousarray(split(model.values)[3])


def smooth(model: Model, values: Array) -> tuple[Array, Array]:
    """The means and variances of the outputs without their noise."""
    estimates = _solve(model, values, readouts=_loadings(model)).estimates[:: values.shape[1]]
    return estimates[:, ::2].copy(), np.maximum(estimates[:, 1::2], 0.0)


def smooth_means(block: Block, values: Array, noise: float = 0.0) -> Array:
    """The means alone, several times faster.

    Variances of zero, as at exact observations, send the core to its slow square-root form. An
    unobserved constant in each readout keeps them large, and leaves the means as they are.
    """
    d, m = values.shape[1], len(block.drift)
    matrices, loading = np.zeros((3, m + 1, m + 1)), np.zeros((d, m + 1))
    matrices[:, :m, :m], matrices[2, m, m], loading[:, :m] = block.matrices(), 1.0, block.loading
    F, W, P = matrices
    padded = lower(Block(F, loading, W, P, spacing=block.spacing), noise)
    return _solve(padded, values, readouts=loading + P[m]).estimates[::d, ::2].copy()


def forecast(model: Model, values: Array, horizon: int) -> tuple[Array, Array]:
    """Filter the values, and then start afresh from the last state with nothing observed."""
    m, final = len(model.start), _solve(model, values, final=True).final
    onward = model._replace(start=final[:m, m:].copy(), values=model.values.copy())
    split(onward.values)[2][:] = final[:m, :m] @ final[:m, :m].T
    mean, variance = smooth(onward, np.full((horizon + 1, values.shape[1]), np.nan))
    return mean[1:], variance[1:]


def draw(model: Model, n: int, size: int, rng: np.random.Generator) -> Array:
    """Paths of the outputs without their noise, shaped (size, n, d)."""
    loadings = _loadings(model)
    paths = np.empty((n, len(loadings) * size))
    simulate(model, unroll(np.zeros((n, 1))), loadings, rng, paths)
    return np.moveaxis(paths.reshape(n, -1, size), 2, 0)


def complete(block: Block, values: Array, rng: np.random.Generator) -> Array:
    """Replace each NaN by a draw, given the other values.

    Matheron's rule: a draw from the prior, plus the smoothed gap between the data and it.
    """
    prior = draw(lower(block), len(values), 1, rng)[0]
    # The trace of noise is for data that are exactly predictable, such as pure tones.
    drawn = prior + smooth_means(block, values - prior, 1e-13)
    return np.where(np.isnan(values), drawn, values)
