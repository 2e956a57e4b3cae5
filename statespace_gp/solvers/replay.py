"""Evaluates a family of processes from recordings of its lowering, without building any."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from ..core.evaluation import Frozen
from ..core.problem import Array, Series
from ..model.tracing import Recorder, explained
from .base import LOG_TAU, Evaluator, Family
from .lowering import Lowering

_MOST_RECORDINGS = 16
_NO_GRADIENT = np.empty(0)


class Replay(Evaluator):
    """A kernel whose form depends on its parameters has a recording for each.

    Large blocks are recorded as modes, and a second replay takes the vectors where those fail.
    It does not check that vectors are contiguous arrays of floats, of the right length.
    """

    def __init__(
        self, lowering: Lowering, series: Series, family: Family, modal: bool = True
    ) -> None:
        self.lowering, self.series, self.family, self.modal = lowering, series, family, modal
        self.unsplit: Replay | None = None
        self.recordings: list[Frozen] = []  # replaced, never changed, so that threads can share it

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"recordings": []}  # addresses cannot be pickled

    def _record(self, x: Array) -> Frozen:
        recorder = Recorder(x)
        with np.errstate(all="ignore"), explained():
            process, extra = self.family(recorder.inputs)
            if split := self.modal and self.lowering.split(process, once=False):
                self.unsplit = self.unsplit or Replay(
                    self.lowering, self.series, self.family, False
                )
            model = self.lowering.model(split or process, object)
            series = self.series._replace(weights=self.lowering.weights(process))
        program = recorder.program(model.values, extra)
        constant = len(self.lowering.solver.data.t) * LOG_TAU
        return Frozen(program, model._replace(values=program.constants), series, constant)

    def _others(self, x: Array) -> Iterator[Frozen]:
        """Every recording, and then a new one."""
        yield from self.recordings
        yield self._record(x)

    def one(self, x: Array, differentiate: bool) -> tuple[float, Array]:
        gradient, recordings = np.empty(len(x)) if differentiate else _NO_GRADIENT, self.recordings
        if not recordings or (value := recordings[0].one(x, gradient)) != value:
            value = self._search(x, gradient)
        if value == -math.inf and self.unsplit:
            return self.unsplit.one(x, differentiate)
        return value, gradient

    def _search(self, x: Array, gradient: Array) -> float:
        """Evaluate by whichever recording holds, and put that one first."""
        recordings = self.recordings
        with suppress(ValueError, ArithmeticError):
            for recording in self._others(x):
                if (value := recording.one(x, gradient)) == value:
                    others = [other for other in recordings if other is not recording]
                    self.recordings = [recording, *others[:_MOST_RECORDINGS]]
                    return value
        gradient[:] = 0.0
        return -math.inf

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
                break
            row = left.argmax()
            values[row] = self._search(x[row], gradients[row])
        if self.unsplit and (failed := values == -math.inf).any():
            values[failed], gradients[failed] = self.unsplit.many(x[failed], differentiate)
        return values, gradients
