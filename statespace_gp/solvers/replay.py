"""Evaluates a family of processes from recordings of its lowering, without building any."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from ..core.evaluation import Frozen
from ..core.problem import Array, Series
from ..model.tracing import Recorder
from .base import LOG_TAU, Evaluator, Family
from .lowering import Lowering

_MOST_RECORDINGS = 16
_NO_GRADIENT = np.empty(0)


class Replay(Evaluator):
    """A kernel whose form depends on its parameters has a recording for each.

    It does not check that vectors are contiguous arrays of floats, of the right length.
    """

    def __init__(self, lowering: Lowering, series: Series, family: Family) -> None:
        self.lowering, self.series, self.family = lowering, series, family
        self.recordings: list[Frozen] = []  # replaced, never changed, so that threads can share it

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"recordings": []}  # addresses cannot be pickled

    def _record(self, x: Array) -> Frozen:
        recorder = Recorder(x)
        with np.errstate(all="ignore"):
            process, extra = self.family(recorder.inputs)
            model = self.lowering.model(process, object)
            series = self.series._replace(weights=self.lowering.weights(process))
        program = recorder.program(model.values, extra)
        constant = len(self.lowering.solver.data.t) * LOG_TAU
        return Frozen(program, model._replace(values=program.constants), series, constant)

    def _others(self, x: Array) -> Iterator[Frozen]:
        """Every recording but the first, and then a new one."""
        yield from self.recordings[1:]
        yield self._record(x)

    def one(self, x: Array, differentiate: bool) -> tuple[float, Array]:
        gradient, recordings = np.empty(len(x)) if differentiate else _NO_GRADIENT, self.recordings
        if recordings and (value := recordings[0].one(x, gradient)) == value:
            return value, gradient
        with suppress(ValueError, ArithmeticError):
            for recording in self._others(x):
                if (value := recording.one(x, gradient)) == value:
                    others = [other for other in recordings if other is not recording]
                    self.recordings = [recording, *others[:_MOST_RECORDINGS]]
                    return value, gradient
        return -np.inf, np.zeros(len(gradient))

    def many(self, x: Array, differentiate: bool) -> tuple[Array, Array]:
        """The value and any gradient for each row, nearly all without holding the GIL.

        A row that gives no model has the value minus infinity, and a zero gradient.
        """
        x = np.require(x, float, ["C", "W", "E"])
        values, gradients = np.full(len(x), np.nan), np.zeros((len(x), x.shape[1] * differentiate))
        tried = None
        while True:
            if self.recordings and self.recordings[0] is not tried:
                tried = self.recordings[0]
                tried.rows(x, values, gradients)
            if not (left := np.isnan(values)).any():
                return values, gradients
            row = left.argmax()
            values[row], gradients[row] = self.one(x[row], differentiate)
