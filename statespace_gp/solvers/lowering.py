"""Turns a process, its data and the points wanted into the core's model and series.

A drifting coefficient is a state whose loading is weighted by its regressor.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.problem import UNUSED, Array, Model, Series, make_series, split
from ..kernels import Kernel
from ..kernels.modes import in_modes
from ..model.statespace import Block, Packed
from .base import Points, Process, Signal, Solver, State
from .exposures import Exposures
from .timeline import make_timeline

_EXACT = np.zeros(1)


class Lowering:
    """The rows of one pass of the core. The first wanted row is where the pass starts."""

    def __init__(
        self, solver: Solver, kernel: Kernel, wanted: Points | None, earlier: State | None = None
    ) -> None:
        self.solver, self.kernel, self.wanted, self.earlier = solver, kernel, wanted, earlier
        data, spacing = solver.data, kernel.spacing
        t, exposed = data.t, solver.points.design.exposure is not None
        self.step = (t.item(-1) - t.item(0)) / len(t) or 1.0 if len(t) else 0.0
        self.exposures: Exposures | None = None
        self.weighted = drifts(kernel)
        if wanted is None and earlier is None and len(t) and not (exposed or self.weighted):
            self.timeline = make_timeline(t, None, spacing)
            return
        self.wanted = wanted = wanted or Points(t[:0])
        extra: list[Any] = [[earlier.time if earlier else data.start], wanted.t]
        if exposed or wanted.design.exposure is not None:
            if spacing:
                raise ValueError("a kernel on a grid has no averages over exposures or intervals")
            if exposures := Exposures.of([solver.points, wanted]):
                self.exposures, self.weighted = exposures, True
                extra.append(exposures.starts)
        self.timeline = make_timeline(t, np.concatenate(extra), spacing, not self.weighted)

    @property
    def wanted_rows(self) -> NDArray[np.intp]:
        return self.timeline.wanted[1 : 1 + len(self.wanted.t if self.wanted else ())]

    def shift(self, process: Process) -> Any:
        return self.earlier.shift if self.earlier else self.solver.shift(process)

    def split(self, process: Process, once: bool = True) -> Process | None:
        """The process with its large blocks as modes, if it has any and they can serve.

        They give the likelihood and the components' estimates, but no state, draw or derivative.
        """
        if self.earlier or self.exposures:
            return None
        kernel = in_modes(process.kernel, len(self.timeline.steps) if once else math.inf)
        return process._replace(kernel=kernel) if kernel else None

    def model(self, process: Process, dtype: type = float, probe: Sequence[Block] = ()) -> Model:
        """`probe` puts extra blocks in front."""
        if self.exposures or probe or dtype is object:
            blocks = process.kernel.blocks()
            if self.exposures:
                blocks = [self.exposures.extended(block) for block in blocks]
            packed = Packed([*probe, *blocks], dtype)
        else:
            packed = process.kernel.packed
        noise, mean = process.noise**2, process.mean + process.scale * self.shift(process)
        if isinstance(process.mean, np.ndarray):  # a row for each group
            model = packed.model(step=self.step)
            rows = np.column_stack([np.outer(process.scale, model.values[-1, :-2]), noise, mean])
            model = model._replace(values=np.vstack([model.values[:-1], rows.astype(dtype)]))
        else:
            model = packed.model(noise, mean, self.step)
        X = self.solver.points.design.X
        return model if X is None else widened(model, X.shape[1])

    def _owners(self, kernel: Kernel) -> Array:
        """The component of each state. An integral has that of the block before it."""
        if not self.exposures:
            return kernel.owners
        return kernel.owners[np.cumsum(self.exposures.state_tracks(kernel) < 0) - 1]

    def weights(self, process: Process) -> Array:
        """The series' weights, if it has any."""
        if not self.weighted:
            return UNUSED
        assert self.wanted is not None
        solver, timeline = self.solver, self.timeline
        by_part = [
            np.column_stack([np.ones(len(p.t)) * solver.factor(part, p) for part in process.parts])
            for p in (solver.points, self.wanted)
        ]
        factors = np.vstack(by_part)[:, self._owners(process.kernel)]
        weights = np.zeros((len(timeline.steps), factors.shape[1]))
        if self.exposures:
            reading, resetting = self.exposures.weights(process.kernel)
            factors *= reading
            weights[timeline.wanted[1 + len(self.wanted.t) :]] = resetting
        weights[np.concatenate([timeline.observed, self.wanted_rows])] = factors
        return weights

    def series(self, weights: Array, targets: Array | None = None) -> Series:
        """The data; or, in their place, several columns of `targets`."""
        timeline, data, (X, group, _) = self.timeline, self.solver.data, self.solver.points.design
        values = data.y[:, None] if targets is None else targets
        count, variance = values.shape[1], data.variance
        if variance is None or not len(variance):
            variance = _EXACT
        elif len(variance) > 1:
            variance = timeline.spread(variance, 0.0)
        if X is not None:
            values = np.ascontiguousarray(np.hstack([X, values]))
        group = None if group is None else timeline.spread(group, 0)
        values = timeline.spread(values, np.nan)
        earlier = self.earlier.final if self.earlier else UNUSED
        if self.earlier and self.exposures:
            earlier = self.exposures.extended_state(self.kernel, earlier)
        return make_series(timeline.steps, values, variance, count, group, weights, earlier)

    def readouts(
        self, process: Process, model: Model, signals: Sequence[Signal], derivative: int = 0
    ) -> Array:
        """A row for each signal, which reads it or its derivative from the state."""
        kernel = process.kernel
        own: Any = True  # which states are no integrals
        loading, owners = kernel.packed.values[-1, :-2], self._owners(kernel).tolist()
        if self.exposures:
            own = self.exposures.state_tracks(kernel) < 0
            loading = np.where(own, loading[np.cumsum(own) - 1], 1.0)
        readouts = loading * [[i in signal.parts for i in owners] for signal in signals]
        for _ in range(derivative):
            readouts = readouts * own @ split(model.values)[0]
        return readouts


def drifts(kernel: Kernel) -> bool:
    """Whether any of its terms is the coefficient of a regressor."""
    return any(hasattr(leaf, "column") for leaf in kernel.leaves())


def widened(model: Model, count: int) -> Model:
    """The same model with more columns, whose states start at zero."""
    return model._replace(start=np.hstack([model.start, np.zeros((len(model.start), count))]))
