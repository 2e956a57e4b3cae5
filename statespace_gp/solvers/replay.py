"""Evaluates a family of processes from recordings of its lowering, without building any."""

from typing import Any, NamedTuple

import numpy as np

from ..core.jit import Function, bind
from ..core.problem import UNUSED, Array, Model, Series
from ..core.run import LANES, run
from ..core.tape import Program, play, rewind
from ..model.tracing import Recorder
from .base import LOG_TAU, Family
from .lowering import Lowering

_MOST_RECORDINGS = 16


class Recording(NamedTuple):
    program: Program
    model: Model
    series: Series
    run: Function


class Replay:
    """An evaluator. A kernel whose form depends on its parameters has a recording for each."""

    def __init__(self, lowering: Lowering, series: Series, family: Family) -> None:
        self.lowering, self.series, self.family = lowering, series, family
        self.constant = len(lowering.solver.data.t) * LOG_TAU
        self.recordings: list[Recording] = []

    def _record(self, x: Array) -> Recording:
        recorder = Recorder(x)
        with np.errstate(all="ignore"):
            process, extra = self.family(recorder.inputs)
            model = self.lowering.model(process, object)
            series = self.series._replace(weights=self.lowering.weights(process))
        program = recorder.program(model.values, extra)
        model = model._replace(values=program.constants)
        return Recording(program, model, series, bind(run, model, series, LANES, *[UNUSED] * 4))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"recordings": []}  # machine code cannot be pickled

    def _play(self, x: Array) -> tuple[Recording, Array, Array]:
        recordings = self.recordings  # replaced, never changed, so that threads can share it
        for recording in (*recordings, None):
            recording = recording or self._record(x)
            program = recording.program
            registers, values = program.registers.copy(), program.constants.copy()
            if play(program.operations, program.outputs, x, registers, values):
                if not recordings or recording is not recordings[0]:
                    others = [other for other in recordings if other is not recording]
                    self.recordings = [recording, *others[:_MOST_RECORDINGS]]
                return recording, registers, values
        raise ValueError("rounding decides the model's form")

    def __call__(self, x: Array, differentiate: bool) -> tuple[float, Array]:
        (program, model, series, run), registers, values = self._play(x)
        slope = np.empty(values.shape) if differentiate else UNUSED
        deviance = run((*model[:-1], values), series, LANES, slope, UNUSED, UNUSED, UNUSED)[0]
        value = registers.item(program.total) - 0.5 * (deviance + self.constant)
        if not differentiate:
            return value, x
        gradient = np.zeros(len(registers))
        gradient[program.total] = 1.0
        rewind(program.operations, program.outputs, slope, registers, gradient)
        return value, gradient[: len(x)]
