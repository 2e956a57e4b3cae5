"""Forecasts from a rolling origin. Each says what the first k observations expect of the next."""

from typing import Any

import numpy as np

from ..core.problem import UNUSED, Array, make_series
from ..core.run import LANES, run
from .base import Process, Signal, Solver, by_group
from .kalman import Kalman, integrate_out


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
    rows, (d, columns) = np.arange(len(steps))[lowering.timeline.observed], model.start.shape
    blank = np.full(series.values.shape, np.nan)

    def walk(own: slice, values: Array, method: int, earlier: Array, *outputs: Array) -> int:
        variance = series.variance[own] if len(series.variance) > 1 else series.variance
        described: Any = series.group[own], series.weights[own], earlier
        part = make_series(steps[own], values[own], variance, 1, *described)
        return run(model, part, method, UNUSED, *outputs)[1]

    final, done, method, found, roots = UNUSED, 0, LANES, [], []
    for span in spans:
        seen, ahead = rows[span.start - 1] + 1, rows[span]
        earlier, final = final, np.zeros((d + columns, d + columns))
        method = walk(slice(done, seen), series.values, method, earlier, UNUSED, UNUSED, final)
        estimates, done = np.empty((ahead[-1] + 1 - seen, columns + 1)), seen
        walk(slice(seen, ahead[-1] + 1), blank, method, final, readouts, estimates, UNUSED)
        found.append(estimates[ahead - seen])
        roots.append(final[d:, d:].copy())
    design = points.design.take(np.r_[tuple(spans)])
    estimates = np.concatenate(found)
    estimates[:, -2] += lowering.shift(process)
    estimates *= np.reshape(by_group(process.scale, design), (-1, 1)) ** np.append([1] * columns, 2)
    if design.X is not None:
        estimates[:, solver.order : -2] -= design.X
    each = np.repeat(roots, [len(own) for own in found], axis=0)
    mean, variance = integrate_out(estimates[:, None], each, columns - 1)
    return mean.ravel(), variance.ravel()
