"""Forecasts from a rolling origin. Each says what the first k observations expect of the next."""

from typing import Any

import numpy as np

from ..core.passes import solve
from ..core.problem import UNUSED, Array, Series, make_series
from ..core.run import LANES
from .base import Process, Signal, Solver, by_group
from .kalman import Kalman, integrate_out, rescale


def roll(solver: Solver, process: Process, origins: list[int], horizon: int) -> tuple[Array, Array]:
    """The signal's mean and variance at up to `horizon` observations from each origin in turn."""
    data, points = solver.data, solver.points
    whole = Signal(range(len(process.parts)), range(len(data.schema.regressors)))
    spans = [slice(k, min(k + horizon, len(data.t))) for k in origins]

    def afresh(span: slice) -> Any:
        past = type(solver)(data.reordered(slice(span.start)), process.kernel)
        return past.predict(process, points.take(span), [whole])

    afresh(spans[0])  # which explains itself if the first origin is too early
    if not isinstance(solver, Kalman):
        mean, variance = np.concatenate([afresh(span) for span in spans], axis=2)[:, 0]
        return mean, variance

    lowering, model, series = solver.lower(process)
    steps, readouts = lowering.timeline.steps, lowering.readouts(process, model, [whole])
    rows = np.arange(len(steps))[lowering.timeline.observed]
    blank = np.full(series.values.shape, np.nan)

    def piece(own: slice, values: Array, earlier: Array) -> Series:
        variance = series.variance[own] if len(series.variance) > 1 else series.variance
        described: Any = series.group[own], series.weights[own], earlier
        return make_series(steps[own], values[own], variance, 1, *described)

    final, done, method, found, roots = UNUSED, 0, LANES, [], []
    for span in spans:
        seen, ahead = rows[span.start - 1] + 1, rows[span]
        past = solve(model, piece(slice(done, seen), series.values, final), method, final=True)
        final, done, method = past.final, seen, past.method
        future = piece(slice(seen, ahead[-1] + 1), blank, final)
        found.append(solve(model, future, method, readouts=readouts).estimates[ahead - seen])
        roots.append(past.root.copy())
    design = points.design.take(np.r_[tuple(spans)])
    estimates = np.concatenate(found)
    estimates[:, -2] += lowering.shift(process)
    rescale(estimates, by_group(process.scale, design))
    if design.X is not None:
        estimates[:, solver.order : -2] -= design.X
    each = np.repeat(roots, [len(own) for own in found], axis=0)
    mean, variance = integrate_out(estimates[:, None], each, estimates.shape[1] - 2)
    return mean.ravel(), variance.ravel()
