"""The data behind a posterior: the filter's state after them, and the pieces that they came in."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..core.problem import Array
from ..inputs import Data, Design, join
from ..kernels import Kernel
from ..kernels.approximate.settling import Moments, agree, has_forms, resolution, settle
from ..solvers import Kalman, Points, Process, Solver
from ..solvers.base import Signal, State, by_group, error_variance
from .signals import whole_signal

LATEST = 1000  # rows that set the step of a forecast, and that its plot shows
SETTLING = 50_000  # points that a stream keeps at first, while approximate kernels may tighten


def observe(process: Process, data: Data, mean: Array, variance: Array) -> tuple[Array, Array]:
    """Turn the signal's moments at each of the data's points into those of the observation."""
    return mean + by_group(process.mean, data.observed), variance + error_variance(process, data)


@dataclass(frozen=True, eq=False)
class History:
    """Appending shares the earlier pieces, which are joined only when the past is asked about.

    Attributes
    ----------
    pieces : tuple or None
        A linked list (newest data, earlier pieces), or None once forgotten.
    """

    process: Process
    state: State
    count: int
    latest: Data
    pieces: tuple[Data, Any] | None
    kind: type[Solver] = Kalman

    @classmethod
    def of(cls, solver: Solver, process: Process, state: State | None = None) -> History:
        """The history of a solver's data, which it filters unless their `state` is given."""
        data, state = solver.data, state or solver.state(process)
        history = cls(process, state, len(data.t), data.latest(LATEST), (data, None), type(solver))
        vars(history)["solver"] = solver
        return history

    def _joined(self, *newer: Data) -> Data:
        if self.pieces is None:
            raise ValueError(
                "this posterior has forgotten its data, so it can only predict and append at "
                "times from its last observation on"
            )
        pieces, link = list(newer), self.pieces
        while link is not None:
            pieces.append(link[0])
            link = link[1]
        return join(pieces[::-1]) if pieces[1:] else pieces[0]

    @cached_property
    def solver(self) -> Solver:
        """A solver of all the data."""
        return self.kind(self._joined(), self.process.kernel)

    @cached_property
    def _approximates(self) -> bool:
        return self.kind is Kalman and has_forms([self.process.kernel])

    def _follows(self, points: Points) -> bool:
        starts = points.t
        if (exposure := points.design.exposure) is not None:
            # One that starts as the last ended may seem, by rounding, to start before.
            starts = starts - exposure + 4 * np.spacing(np.abs(starts) + exposure)
        time = self.state.time
        return time < math.inf and not np.count_nonzero(starts < time)

    def solver_for(self, points: Points) -> Solver:
        """The cheapest solver that can predict at these points."""
        if self._follows(points):
            return Kalman(self.latest.reordered(slice(0)), self.process.kernel, self.state)
        return self.solver

    def predict(self, points: Points, signals: list[Signal]) -> Moments:
        """The means and variances of each signal."""
        moments = self.solver_for(points).predict(self.process, points, signals)
        if not self._approximates:
            return moments
        return self._settled(points, signals, moments, self._follows(points))[1]

    def _settled(
        self, points: Points, signals: list[Signal], moments: Moments, ahead: bool
    ) -> tuple[Kernel, Moments]:
        """Use closer forms if a variance is so small that the kernel's error could show in it."""
        process, kernel = self.process, self.process.kernel
        parts = [process.parts[i] for i in {i for signal in signals for i in signal.parts}]
        low, high = resolution(parts)
        if not np.any(moments[1] < high * by_group(process.scale, points.design) ** 2):
            return kernel, moments
        solver = Kalman(self.latest, kernel) if ahead else self.solver

        def predict(form: Kernel) -> Moments:
            return solver.predict(process._replace(kernel=form), points, signals)

        if not ahead:
            return settle(kernel, parts, predict, moments, low)
        # The state is tied to its form, so take the correction that the latest data show.
        with suppress(ValueError):  # they may not determine every coefficient
            loose = predict(kernel)
            mean, variance = np.subtract(settle(kernel, parts, predict, loose, low)[1], loose)
            moments = moments[0] + mean, np.maximum(moments[1] + variance, 0.0)
        return kernel, moments

    def for_draws(self, points: Points, signal: Signal) -> Process:
        """The process, with forms that suit these times as well as the data's."""
        process = self.process
        if not (self._approximates and self.count):
            return process
        data, moments = self.solver.data, self.solver.predict(process, points, [signal])
        times = np.sort(np.append(data.t, np.setdiff1d(points.t, data.t)))
        noise = np.min(error_variance(process, data)) / (np.max(np.square(process.scale)) or 1.0)
        near = self._settled(points, [signal], moments, False)[0]
        pairs = zip(near.leaves(), near.refined(noise, times, strict=False).leaves(), strict=True)
        closer = (max(pair, key=lambda leaf: leaf.state_dim) for pair in pairs)
        return process._replace(kernel=near._with_leaves(closer))

    def derivative(self, points: Points, signal: Signal, order: int) -> tuple[Array, Array]:
        """Its means and variances, for which approximate kernels may need closer forms."""
        process = self.process

        def predict(solver: Solver, kernel: Kernel) -> tuple[Array, Array]:
            return solver.predict(process._replace(kernel=kernel), points, [signal], order)

        moments = predict(self.solver_for(points), process.kernel)
        parts = [process.parts[i] for i in signal.parts]
        if self.kind is not Kalman or not has_forms(parts):
            return moments
        if self.pieces is not None:
            return settle(process.kernel, parts, partial(predict, self.solver), moments)[1]
        # The state is tied to its form, which can only be checked on the latest data.
        recent = partial(predict, Kalman(self.latest, process.kernel))
        loose = recent(process.kernel)
        if not agree(loose, settle(process.kernel, parts, recent, loose)[1]):
            raise ValueError(
                "this derivative needs a closer form of the kernel, but the posterior has "
                "forgotten its data: give the kernel a tol, such as 1e-10"
            )
        return moments

    def expect(self, new: Data) -> tuple[Array, Array]:
        """The mean and variance of each new observation, in time order."""
        points, process = Points(new.t, new.observed), self.process
        if not len(new.t):
            return new.y, new.y
        whole = whole_signal(process, new.schema)
        (mean,), (variance,) = self.predict(points, [whole])
        return observe(process, new, mean, variance)

    def extended(self, new: Data, process_for: Callable[[Data], Process]) -> History:
        """`process_for` lets approximate kernels tighten to suit the new data."""
        latest, process = join([self.latest, new]), self.process
        refined = process_for(replace(latest, variance=None) if new.variance is None else latest)
        close = refined.kernel is process.kernel
        close = close or refined.kernel.state_dim <= process.kernel.state_dim
        if not close and self.pieces is None:
            raise ValueError(
                "these values need a closer state-space form of the kernel than the one that saw "
                "the forgotten data: start again, giving the kernel a smaller tol"
            )
        if close and self._follows(Points(new.t, new.observed)):
            state = Kalman(new, process.kernel, self.state).state(process)
            pieces = self.pieces and (new, self.pieces)
            return History(process, state, self.count + len(new.t), latest.latest(LATEST), pieces)
        data = self._joined(new)
        return History.of(self.kind(data, process.kernel), process_for(data))

    def forgotten(self) -> History:
        if self.state.time == math.inf:
            raise ValueError("only the Kalman solver can forget, and only once it has seen a value")
        return replace(self, pieces=None)

    def shown(self, design: Design) -> Data:
        """The observations to draw beside a prediction for these groups."""
        data = self.solver.data if "solver" in vars(self) else self.latest
        if not data.schema.groups:
            return data
        wanted = 0 if design.group is None else design.group
        return data.reordered(np.isin(data.observed.group, wanted))  # type: ignore[arg-type]

    def aligned(self) -> Data:
        """The observations of every group that sees the signal, in the first one's units."""
        data, mean, scale = self.solver.data, self.process.mean, self.process.scale
        data = data.reordered(by_group(scale, data.observed) != 0)
        factor = scale[0] / by_group(scale, data.observed)
        y = mean[0] + factor * (data.y - by_group(mean, data.observed))
        variance = None if data.variance is None else data.variance * factor**2
        return replace(data, y=y, variance=variance)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"pieces": self.pieces and (self.solver.data, None)}
