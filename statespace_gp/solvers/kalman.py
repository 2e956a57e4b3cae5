"""The linear-time solver: lowers a process to a state-space model, and calls the core."""

import math
from collections.abc import Sequence

import numpy as np

from ..core.problem import Array, Model, Series, make_series, split
from ..core.run import LANES, run
from ..core.sampler import simulate
from ..core.tape import Program, play, rewind
from ..inputs import Data
from ..kernels import Kernel
from ..model.statespace import assemble
from ..model.tracing import Recorder
from .base import LOG_TAU, Evaluator, Family, Process, Solver
from .timeline import Timeline, make_timeline

UNUSED = np.empty((0, 0))
_EXACT = np.zeros(1)
_DRAWS_AT_ONCE = 12  # the filter's cost grows as the square of its columns
_MOST_PROGRAMS = 16


class Kalman(Solver):
    def __init__(self, data: Data, kernel: Kernel) -> None:
        self.data, self.spacing, self.order = data, kernel.spacing, kernel.diffuse
        t = data.t
        self.step = (t[-1] - t[0]) / len(t) or 1.0 if len(t) else 1.0
        self.timeline = make_timeline(t, None if len(t) else np.zeros(1), self.spacing)
        self.series = self._series(self.timeline, data.y[:, None])
        self.constant = len(t) * LOG_TAU

    def _series(self, timeline: Timeline, values: Array, targets: int = 1) -> Series:
        variance = self.data.variance
        if variance is None or not len(variance):
            variance = _EXACT
        elif len(variance) > 1:
            variance = timeline.spread(variance, 0.0)
        return make_series(timeline.steps, timeline.spread(values, np.nan), variance, targets)

    def _offset(self, process: Process) -> float:
        """A diffuse level absorbs any mean, so take one that keeps the data's digits."""
        return self.data.y[0] if self.order and len(self.data.y) else process.mean

    def lower(self, process: Process, dtype: type = float) -> Model:
        blocks = process.kernel.blocks()
        return assemble(blocks, process.noise**2, self._offset(process), self.step, dtype)

    def _check(self, timeline: Timeline, deviance: float, _: int, singular: int) -> float:
        if singular >= 0:
            rows = np.arange(len(timeline.steps))[timeline.observed]
            raise self.singular(int(np.searchsorted(rows, singular)))
        if deviance == math.inf and len(np.unique(self.data.t)) < self.order:
            raise self.undetermined(self.order)
        if not math.isfinite(deviance):
            raise ValueError(
                "the parameters are too extreme for these times and values to be resolved in "
                "double precision"
            )
        return deviance

    def log_likelihood(self, process: Process) -> float:
        outcome = run(self.lower(process), self.series, LANES, UNUSED, UNUSED, UNUSED, UNUSED)
        return -0.5 * (self._check(self.timeline, *outcome) + self.constant)

    def evaluator(self, family: Family) -> Evaluator:
        return _Replay(self, family)

    def _readouts(
        self, process: Process, model: Model, signals: Sequence[Sequence[int]], derivative: int
    ) -> Array:
        F, _, _, loading, _, _ = split(model.values)
        sizes = [part.state_dim for part in process.parts]
        component = np.repeat(np.arange(len(sizes)), sizes)
        readouts = np.array([loading[0] * np.isin(component, signal) for signal in signals])
        for _ in range(derivative):
            readouts = readouts @ F
        return readouts

    def _timeline(self, process: Process, t: Array, signals: Sequence[Sequence[int]]) -> Timeline:
        """Its first wanted time is the data's start, where all trends but one are at rest."""
        start = self.data.start
        trends = {i for i, part in enumerate(process.parts) if part.diffuse}
        if any(set() < trends & set(signal) < trends for signal in signals) and t.min() < start:
            raise ValueError(
                "before the data begin, several trends can be predicted only as their sum"
            )
        return make_timeline(self.data.t, np.append(start, t), self.spacing)

    def _smooth(
        self, model: Model, timeline: Timeline, values: Array, readouts: Array
    ) -> tuple[Array, Array]:
        """Means (times, readouts, columns of values) and variances (times, readouts)."""
        (d, columns), order = model.start.shape, self.order
        series = self._series(timeline, values, columns - order)
        estimates = np.empty((len(timeline.steps), len(readouts) * (columns + 1)))
        final = np.empty((d + columns, d + columns))
        self._check(timeline, *run(model, series, LANES, UNUSED, readouts, estimates, final))
        estimates = estimates.take(timeline.wanted[1:], 0).reshape(-1, len(readouts), columns + 1)
        mean, variance = estimates[..., order:-1], np.maximum(estimates[..., -1], 0.0)
        if order:
            root = final[d : d + order, d:]
            effects = np.tensordot(estimates[..., :order], np.linalg.inv(root[:, :order]), 1)
            mean = mean - np.tensordot(effects, root[:, order:], 1)
            variance += np.einsum("...i,...i", effects, effects)
        return mean, variance

    def _shift(self, process: Process, signal: Sequence[int]) -> float:
        return (self._offset(process) - process.mean) * (process.owner in signal)

    def predict(
        self, process: Process, t: Array, signals: Sequence[Sequence[int]], derivative: int = 0
    ) -> tuple[Array, Array]:
        model, timeline = self.lower(process), self._timeline(process, t, signals)
        readouts = self._readouts(process, model, signals, derivative)
        mean, variance = self._smooth(model, timeline, self.data.y[:, None], readouts)
        shifts = [[0.0 if derivative else self._shift(process, signal)] for signal in signals]
        return mean[..., 0].T + shifts, variance.T

    def sample(
        self, process: Process, t: Array, signal: Sequence[int], size: int, rng: np.random.Generator
    ) -> Array:
        """Matheron's rule: a prior draw, plus the smoothed gap between the data and that draw."""
        data, timeline = self.data, self._timeline(process, t, [signal])
        model = assemble(
            process.kernel.blocks(), process.noise**2, step=self.step * len(data.t[:1])
        )
        readouts = self._readouts(process, model, [signal, range(len(process.parts))], 0)
        blank = make_series(timeline.steps, np.zeros((len(timeline.steps), 1)), _EXACT)
        error = np.sqrt(process.noise**2 + (0.0 if data.variance is None else data.variance))
        draws = np.empty((size, len(t)))
        batch = max(_DRAWS_AT_ONCE, 0 if len(data.t) else 100_000 // len(timeline.steps))
        for first in range(0, size, batch):
            count = min(batch, size - first)
            prior = np.empty((len(timeline.steps), 2 * count))
            simulate(model, blank, readouts, rng, prior)
            draws[first : first + count] = prior[timeline.wanted[1:], :count].T
            if len(data.t):
                noise = error * rng.standard_normal((count, len(data.t)))
                gaps = (data.y - self._offset(process) - noise).T - prior[timeline.observed, count:]
                columns = model._replace(start=np.pad(model.start, [(0, 0), (0, count - 1)]))
                mean, _ = self._smooth(columns, timeline, np.ascontiguousarray(gaps), readouts[:1])
                draws[first : first + count] += mean[:, 0].T + self._shift(process, signal)
        return draws


class _Replay:
    """Evaluates a family of processes from recordings, without building any of them."""

    def __init__(self, solver: Kalman, family: Family) -> None:
        self.solver, self.family = solver, family
        self.recordings: list[tuple[Program, Model]] = []

    def _record(self, x: Array) -> tuple[Program, Model]:
        recorder = Recorder(x)
        with np.errstate(all="ignore"):
            process, extra = self.family(recorder.inputs)
            model = self.solver.lower(process, object)
        program = recorder.program(model.values, extra)
        return program, model._replace(values=program.constants)

    def _play(self, x: Array) -> tuple[Program, Model, Array]:
        recordings = self.recordings  # replaced, never changed, so that threads can share it
        for recording in (*recordings, None):
            program, model = recording = recording or self._record(x)
            registers, values = program.registers.copy(), program.constants.copy()
            if play(program.operations, program.outputs, x, registers, values):
                if not recordings or recording is not recordings[0]:
                    others = [other for other in recordings if other is not recording]
                    self.recordings = [recording, *others[:_MOST_PROGRAMS]]
                return program, Model(*model[:-1], values), registers
        raise ValueError("rounding decides the model's form")

    def __call__(self, x: Array, differentiate: bool) -> tuple[float, Array]:
        program, model, registers = self._play(x)
        slope = np.empty(model.values.shape) if differentiate else UNUSED
        deviance = run(model, self.solver.series, LANES, slope, UNUSED, UNUSED, UNUSED)[0]
        value = registers.item(program.total) - 0.5 * (deviance + self.solver.constant)
        if not differentiate:
            return value, x
        gradient = np.zeros(len(registers))
        gradient[program.total] = 1.0
        rewind(program.operations, program.outputs, slope, registers, gradient)
        return value, gradient[: len(x)]
