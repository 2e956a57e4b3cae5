"""Turns a process, its data and the points wanted into the core's model and series.

A drifting coefficient is a state whose loading is weighted by its regressor. For exposures, each
block gains an integral of its output for each *track* of intervals that do not overlap. That
state is reset when an exposure starts, and read, over the exposure's length, when it ends.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.problem import UNUSED, Array, Model, Series, make_series, split
from ..kernels import Kernel
from ..kernels.modes import in_modes
from ..model.statespace import Block, Packed
from .base import Points, Process, Signal, Solver, State
from .timeline import make_timeline, tracks

MOST_TRACKS = 50

_EXACT = np.zeros(1)
_LEAST_SPLIT = 5  # states of a block; the core has unrolled loops for fewer
_SPLIT_WORK = 2e5  # points times cubed states that take as long as finding a block's modes


class Lowering:
    """The rows of one pass of the core. The first wanted row is where the pass starts."""

    def __init__(
        self, solver: Solver, kernel: Kernel, wanted: Points | None, earlier: State | None = None
    ) -> None:
        self.solver, self.kernel, self.wanted, self.earlier = solver, kernel, wanted, earlier
        data, spacing = solver.data, kernel.spacing
        t, exposed = data.t, solver.points.design.exposure is not None
        self.step = (t.item(-1) - t.item(0)) / len(t) or 1.0 if len(t) else 0.0
        self.tracks, self.weighted = 0, drifts(kernel)
        if wanted is None and earlier is None and len(t) and not (exposed or self.weighted):
            self.timeline = make_timeline(t, None, spacing)
            return
        self.wanted = wanted = wanted or Points(t[:0])
        extra: list[Any] = [[earlier.time if earlier else data.start], wanted.t]
        if exposed or wanted.design.exposure is not None:
            if spacing:
                raise ValueError("a kernel on a grid has no averages over exposures or intervals")
            lengths = [
                np.zeros(len(p.t)) + _or(p.design.exposure, 0.0) for p in (solver.points, wanted)
            ]
            ends = np.concatenate([t, wanted.t])
            starts = ends - np.concatenate(lengths)
            self.track, self.lengths = tracks(starts, ends), ends - starts
            self.tracks, self.weighted = int(self.track.max(initial=-1)) + 1, True
            if self.tracks > MOST_TRACKS:
                raise ValueError(
                    f"{self.tracks:,} exposures overlap, and the limit is {MOST_TRACKS}"
                )
            extra.append(starts[self.track >= 0])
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
        if self.earlier or self.tracks:
            return None
        least = (_SPLIT_WORK / len(self.timeline.steps)) ** (1 / 3) if once else 0
        kernel = in_modes(process.kernel, max(_LEAST_SPLIT, int(least)))
        return kernel and process._replace(kernel=kernel)

    def model(self, process: Process, dtype: type = float, probe: Sequence[Block] = ()) -> Model:
        """`probe` puts extra blocks in front."""
        if self.tracks or probe or dtype is object:
            blocks = process.kernel.blocks()
            if self.tracks:
                blocks = [_with_integrals(block, self.tracks) for block in blocks]
            packed = Packed([*probe, *blocks], dtype)
        else:
            packed = process.kernel.packed
        grouped = isinstance(process.mean, np.ndarray)
        noise, mean = process.noise**2, process.mean + process.scale * self.shift(process)
        model = (
            packed.model(0.0, 0.0, self.step) if grouped else packed.model(noise, mean, self.step)
        )
        if grouped:
            rows = np.column_stack([np.outer(process.scale, model.values[-1, :-2]), noise, mean])
            model = model._replace(values=np.vstack([model.values[:-1], rows.astype(dtype)]))
        X = self.solver.points.design.X
        return model if X is None else widened(model, X.shape[1])

    def _states(self, process: Process) -> tuple[Array, Array]:
        """Each state's component, and its track or -1."""
        owners = process.kernel.owners
        track = np.full(len(owners), -1)
        if not self.tracks:
            return owners, track
        ends = np.cumsum([len(block.drift) for block in process.kernel.blocks()])
        places, integrals = ends.repeat(self.tracks), np.tile(np.arange(self.tracks), len(ends))
        return np.insert(owners, places, owners[places - 1]), np.insert(track, places, integrals)

    def weights(self, process: Process) -> Array:
        if not self.weighted:
            return UNUSED
        assert self.wanted is not None
        (part, track), solver, timeline = self._states(process), self.solver, self.timeline
        factors = np.vstack(
            [
                np.column_stack([np.ones(len(p.t)) * solver.factor(k, p) for k in process.parts])
                for p in (solver.points, self.wanted)
            ]
        )[:, part]
        weights = np.zeros((len(timeline.steps), len(part)))
        if self.tracks:
            factors *= track == self.track[:, None]
            factors /= np.where(self.track < 0, 1.0, self.lengths)[:, None]
            starts = timeline.wanted[1 + len(self.wanted.t) :]
            weights[starts] = np.where(track == self.track[self.track >= 0, None], np.nan, 0.0)
        weights[np.concatenate([timeline.observed, self.wanted_rows])] = factors
        return weights

    def without_integrals(self, process: Process, final: Array) -> Array:
        """The core's final state, less the integrals, which no later exposure needs."""
        if not self.tracks:
            return final
        track = self._states(process)[1]
        rows, d = np.delete(final, np.flatnonzero(track >= 0), 0), len(track)
        kept = np.count_nonzero(track < 0)
        factor = np.zeros((len(rows), kept))
        factor[:kept] = np.transpose(np.linalg.qr(rows[:kept, :d].T, "r"))
        return np.hstack([factor, rows[:, d:]])

    def _resumed(self) -> Array:
        """The earlier state, with integrals at zero."""
        if not (self.earlier and self.tracks):
            return self.earlier.final if self.earlier else UNUSED
        ends = np.cumsum([len(block.drift) for block in self.kernel.blocks()]).repeat(self.tracks)
        return np.insert(np.insert(self.earlier.final, ends, 0.0, 0), ends, 0.0, 1)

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
        return make_series(timeline.steps, values, variance, count, group, weights, self._resumed())

    def readouts(
        self, process: Process, model: Model, signals: Sequence[Signal], derivative: int = 0
    ) -> Array:
        (part, track), loading = self._states(process), process.kernel.packed.values[-1, :-2]
        if self.tracks:
            loading, own = np.ones(len(track)), loading
            loading[track < 0] = own
        owners = part.tolist()
        readouts = loading * [[i in signal.parts for i in owners] for signal in signals]
        for _ in range(derivative):
            readouts = readouts * (track < 0) @ split(model.values)[0]
        return readouts


def drifts(kernel: Kernel) -> bool:
    """Whether any of its terms is the coefficient of a regressor."""
    return True in [hasattr(leaf, "column") for leaf in kernel.leaves()]


def _or(value: Any, default: float) -> Any:
    return default if value is None else value


def widened(model: Model, count: int) -> Model:
    """The same model with more columns, whose states start at zero."""
    return model._replace(start=np.hstack([model.start, np.zeros((len(model.start), count))]))


def _with_integrals(block: Block, count: int) -> Block:
    size = len(block.drift)
    F, W, P = np.zeros((3, size + count, size + count), object)
    F[:size, :size], W[:size, :size], P[:size, :size] = block.matrices()
    F[size:, :size] = block.loading
    return Block(F, [*block.loading, *[1.0] * count], W, P, block.diffuse)
