"""The linear-time solver: calls the core, and integrates the diffuse columns out of its results."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..core.passes import Solution, solve
from ..core.problem import UNUSED, Array, Model, Series, make_series, split
from ..core.run import LANES, SQUARE_ROOT
from ..core.sampler import normals, simulate
from ..inputs import Data
from ..inputs.grids import is_sorted
from ..kernels import Kernel
from ..model.statespace import Block, require_covariances
from .base import (
    LOG_TAU,
    Evaluator,
    Family,
    Points,
    Process,
    Signal,
    Solver,
    State,
    Surprises,
    by_group,
    error_variance,
)
from .exposures import tracks
from .lowering import Lowering, drifts, widened
from .replay import Replay
from .timeline import make_timeline

_DRAWS_AT_ONCE = 12  # the filter's cost grows as the square of its columns
_TRACKS_AT_ONCE = 3  # and of its states
_TELLING = 1000
_TOO_EXTREME = (
    "the parameters are too extreme for these times and values to be resolved in double precision"
)


def integrate_out(estimates: Array, root: Array, diffuse: int) -> tuple[Array, Array]:
    """Turn the core's estimates into the targets' means and their variance.

    The shapes are (points, signals, columns + 1) and, for one root or each point's, (..., c, c).
    """
    mean, variance = estimates[..., diffuse:-1], np.maximum(estimates[..., -1], 0.0)
    if not diffuse:
        return mean, variance
    rows = estimates[..., :diffuse] if root.ndim > 2 else estimates.reshape(variance.size, -1)
    effects = rows[..., :diffuse] @ np.linalg.inv(root[..., :diffuse, :diffuse])
    mean = mean - (effects @ root[..., :diffuse, diffuse:]).reshape(mean.shape)
    return mean, variance + np.einsum("...i,...i", effects, effects).reshape(variance.shape)


def rescale(estimates: Array, scale: Any) -> None:
    """Multiply each point's signals by its scale."""
    powers = np.append(np.ones(estimates.shape[-1] - 1), 2)
    estimates *= np.reshape(scale, (-1, *[1] * (estimates.ndim - 1))) ** powers


def _simulate(
    model: Model, series: Series, readouts: Array, count: int, rng: np.random.Generator
) -> Array:
    """Prior draws, of shape (rows, readouts, count)."""
    paths = np.empty((len(series.values), len(readouts) * count))
    simulate(model, series, readouts, rng, paths)
    if not math.isfinite(paths[-1, 0]):
        require_covariances(model)
        raise ValueError(_TOO_EXTREME)
    return paths.reshape(len(paths), -1, count)


class Kalman(Solver):
    """Given the state that `earlier` data left, it goes on from there."""

    def __init__(self, data: Data, kernel: Kernel, earlier: State | None = None) -> None:
        super().__init__(data, kernel)
        self.kernel, self.earlier = kernel, earlier

    def _prepare(self) -> tuple[Lowering, Series]:
        lowering = Lowering(self, self.kernel, None, self.earlier)
        return lowering, lowering.series(UNUSED)

    def solve(self, lowering: Lowering, model: Model, series: Series, **wanted: Any) -> Solution:
        """Call the core, and say why if it finds no likelihood."""
        # A few points may not show the core how many digits the earlier ones needed.
        delicate = self.earlier and self.earlier.delicate and len(self.data.t) < _TELLING
        found = solve(model, series, SQUARE_ROOT if delicate else LANES, **wanted)
        if math.isfinite(found.deviance):
            return found
        if found.singular >= 0:
            rows = np.arange(len(series.values))[lowering.timeline.observed]
            raise self.singular(int(np.searchsorted(rows, found.singular)))
        require_covariances(model)
        if found.deviance == math.inf and len(np.unique(self.data.t)) < self.order:
            raise self.undetermined()
        raise ValueError(_TOO_EXTREME)

    def value(self, found: Solution) -> float:
        """The log-likelihood of the data."""
        return -0.5 * (found.deviance + len(self.data.t) * LOG_TAU)

    def _weighted(self, process: Process) -> tuple[Lowering, Series]:
        lowering, series = self._prepare()
        if lowering.weighted:
            series = series._replace(weights=lowering.weights(process))
        return lowering, series

    def lower(self, process: Process) -> tuple[Lowering, Model, Series]:
        """What the core needs in order to filter the data."""
        lowering, series = self._weighted(process)
        return lowering, lowering.model(process), series

    def log_likelihood(self, process: Process) -> float:
        lowering, series = self._weighted(process)
        if modal := lowering.split(process):
            with suppress(ValueError):
                return self.value(self.solve(lowering, lowering.model(modal), series))
        return self.value(self.solve(lowering, lowering.model(process), series))

    def evaluator(self, family: Family) -> Evaluator:
        return Replay(*self._prepare(), family)

    def state(self, process: Process) -> State:
        lowering, model, series = self.lower(process)
        if sum(part.diffuse > 0 for part in process.parts) > 1 and not lowering.weighted:
            lowering = Lowering(self, self.kernel, self.points.take(slice(0)), self.earlier)
            series = lowering.series(UNUSED)  # from the data's start, where the trends are split
        found = self.solve(lowering, model, series, final=True)
        value, final, delicate = self.value(found), found.final, found.method >= SQUARE_ROOT
        if lowering.exposures:
            final = lowering.exposures.reduced_state(process.kernel, final)
        time = -math.inf if len(self.data.t) else math.inf
        if self.earlier:  # whose root the core has counted again
            columns, time = model.start.shape[1], self.earlier.time
            *diffuse, last = np.abs(np.diagonal(self.earlier.final)[-columns:])
            value += self.earlier.log_likelihood + np.log(diffuse).sum() + 0.5 * last**2
        time = max([time, *self.data.t[-1:].tolist()])
        return State(float(value), float(time), lowering.shift(process), final, delicate)

    def root(self, process: Process) -> Array:
        final, design = self.state(process).final, self.points.design
        columns = self.order + (0 if design.X is None else design.X.shape[1]) + 1
        return np.triu(final[-columns:, -columns:])

    def _lowering(self, process: Process, points: Points, signals: Sequence[Signal]) -> Lowering:
        trends = {i for i, part in enumerate(process.parts) if part.diffuse}
        divided = any(set() < trends & set(signal.parts) < trends for signal in signals)
        exposure = 0.0 if points.design.exposure is None else points.design.exposure
        if divided and not self.earlier and (points.t - exposure).min() < self.data.start:
            raise ValueError(
                "before the data begin, several trends can be predicted only as their sum"
            )
        return Lowering(self, self.kernel, points, self.earlier)

    def _smooth(
        self,
        process: Process,
        lowering: Lowering,
        model: Model,
        series: Series,
        signals: Sequence[Signal],
        derivative: int = 0,
    ) -> tuple[Array, Array]:
        """Means (points, signals, targets) and variances (points, signals)."""
        columns, design = model.start.shape[1], lowering.wanted.design  # type: ignore[union-attr]
        diffuse = columns - series.targets
        readouts = lowering.readouts(process, model, signals, derivative)
        *_, estimates, _, root = self.solve(lowering, model, series, readouts=readouts)
        estimates = estimates.take(lowering.wanted_rows, 0).reshape(-1, len(signals), columns + 1)
        if self.order and not derivative:
            owns = [process.owner in signal.parts for signal in signals]
            estimates[:, owns, diffuse:-1] += lowering.shift(process)
        if self.data.schema.groups:
            rescale(estimates, by_group(process.scale, design))
        for i, (_, regressors) in enumerate(signals):
            if len(regressors):
                estimates[:, i, self.order + np.array(regressors)] -= design.X[:, regressors]  # type: ignore[index]
        return integrate_out(estimates, root, diffuse)

    def predict(
        self, process: Process, points: Points, signals: Sequence[Signal], derivative: int = 0
    ) -> tuple[Array, Array]:
        if (exposure := points.design.exposure) is not None:
            batches = np.maximum(tracks(points.t - exposure, points.t), 0) // _TRACKS_AT_ONCE
            if batches.any():
                found = np.empty((2, len(signals), len(batches)))
                for batch in range(batches.max() + 1):
                    own = batches == batch
                    found[:, :, own] = self.predict(process, points.take(own), signals)
                return found[0], found[1]
        lowering = self._lowering(process, points, signals)
        series = lowering.series(lowering.weights(process))

        def smooth(form: Process) -> tuple[Array, Array]:
            model = lowering.model(form)
            mean, variance = self._smooth(form, lowering, model, series, signals, derivative)
            return mean[..., 0].T, variance.T

        if modal := not derivative and lowering.split(process):
            with suppress(ValueError):
                return smooth(modal)
        return smooth(process)

    def sample(
        self, process: Process, points: Points, signal: Signal, size: int, rng: np.random.Generator
    ) -> Array:
        """Matheron's rule: a prior draw, plus the smoothed gap between the data and that draw."""
        data, own = self.data, self.points.design
        lowering = self._lowering(process, points, [signal])
        model, weights = lowering.model(process), lowering.weights(process)
        series, rows = lowering.series(weights), len(lowering.timeline.steps)
        signals = [signal, Signal(range(len(process.parts)))] if len(data.t) else [signal]
        readouts = lowering.readouts(process, model, signals)
        levels, noise = split(model.values)[5], error_variance(process, data)
        means, levels[:] = levels[0 if own.group is None else own.group], 0.0

        def prior(count: int) -> Array:
            """Shape (signals, count, rows)."""
            read = np.eye(readouts.shape[1]) if weights.size else readouts
            paths = _simulate(model, series, read, count, rng)
            if weights.size:
                paths = readouts @ (paths * np.nan_to_num(weights)[:, :, None])
            return paths.transpose(1, 2, 0)

        draws = np.empty((size, len(points.t)))
        batch = max(_DRAWS_AT_ONCE, 0 if len(data.t) else 100_000 // rows)
        for first in range(0, size, batch):
            count = min(batch, size - first)
            paths, block = prior(count), draws[first : first + count]
            block[:] = paths[0].take(lowering.wanted_rows, 1)
            block *= by_group(process.scale, points.design)
            if len(data.t):
                drawn = paths[1][:, lowering.timeline.observed] * by_group(process.scale, own)
                drawn += np.sqrt(noise) * normals(rng, drawn.shape)
                gaps = lowering.series(weights, np.ascontiguousarray((data.y - means - drawn).T))
                mean, _ = self._smooth(process, lowering, widened(model, count - 1), gaps, [signal])
                block += mean[:, 0].T
        return draws

    def draw(self, process: Process, t: Array, size: int, rng: np.random.Generator) -> Array:
        kernel = process.kernel
        if kernel.spacing or drifts(kernel) or not is_sorted(t):
            return super().draw(process, t, size, rng)
        model, steps = kernel.packed.model(), make_timeline(t).steps
        series, loading = make_series(steps, t[:, None], np.zeros(1)), model.values[-1:, :-2].copy()
        return np.ascontiguousarray(_simulate(model, series, loading, size, rng)[:, 0].T)

    def surprises(self, process: Process) -> Surprises:
        """These are gradients: for each value, for its noise, and for a level's steps."""
        lowering, _, series = self.lower(process)
        rows = lowering.timeline.observed
        if lowering.weighted:
            series = series._replace(weights=np.insert(series.weights, 0, 1.0, axis=1))

        def differentiate(series: Series, diffusion: float) -> Solution:
            model = lowering.model(process, probe=[Block([[0.0]], [1.0], [[diffusion]], [[0.0]])])
            return self.solve(lowering, model, series, pointwise=True)

        found = differentiate(series, 0.0)
        errors, precision, *slopes = (own[rows] for own in found.pointwise)
        if found.method >= SQUARE_ROOT:
            # That form has no gradient for a variance that is exactly zero, so take the limit.
            # This trace of variance balances its own effect against rounding errors.
            trace = 2e-11 * np.cbrt(precision.max() / precision) / precision.max()
            variance = series.variance + lowering.timeline.spread(trace, 0.0)
            diffusion = trace.min() / (np.ptp(self.data.t) or 1.0)
            found = differentiate(series._replace(variance=variance), diffusion)
            slopes = [own[rows] for own in found.pointwise[2:]]
        (value, noise, step), whitened = slopes, -errors * np.sqrt(precision)[:, None]
        beyond = np.cumsum((-value * by_group(process.scale, self.points.design))[::-1])[::-1]
        information = value**2 - 2 * noise, beyond**2 - 2 * step
        return Surprises(whitened, 1 / precision, -value, information[0], beyond, information[1])
