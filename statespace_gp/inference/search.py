"""Looks for an objective's highest maximum, from starting points that the data suggest.

1. Climb from the values that were given, with the gaps filled in.
2. Climb from the best of many random starts, until the highest peak has been found again.
3. Keep all terms of the highest peak but one, and start that one afresh, with periods from the
   residuals and from the aliases and multiples of its own. Repeat while that helps.

Where periods must be found, all this is done on a sketch of the model with few harmonics. With a
likelihood that is not Gaussian, a long series is searched on an excerpt, if that shows every term.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from contextlib import suppress
from itertools import cycle, islice

import numpy as np

from ..core.problem import Array
from ..kernels import Periodic
from ..model.parameters import LEVEL, PERIOD
from ..model.scales import Scales
from .climb import RIVAL, SAME, Peak, climb
from .objective import Objective
from .starts import draw, measure, natural_widths

_MOST_CLIMBS = 80
# How far in log period each start in turn must be from those before it. The wide gap matters
# because the best starts crowd where an oscillator does least harm, rather than most good.
_GAPS = (0.05, 1.0)
_SKETCHED_HARMONICS = 8  # all but 0.2% of the variance, at the floor of Periodic's lengthscale
_EXCERPT, _STRETCHES = 40_000, 40  # points, and the runs that they come in
_PLAIN = 50.0  # what a term must add to the log-likelihood of an excerpt, to be sought there
_FAINT = 0.15  # a share of the usual amplitudes
_EXACT = 1e-12  # residuals this small, relative to the scatter, are rounding errors

Values = dict[str, float]


class Search:
    """The state of one search.

    Attributes
    ----------
    peaks : list of Peak
        The distinct ends of its climbs, highest first.
    widths : ndarray
        The natural scale of each coordinate.
    ceiling : float
        A height that only an exact fit reaches.
    """

    def __init__(self, objective: Objective, rng: np.random.Generator, tick: Callable[[], object]):
        self.exact, self.tick, self.free = objective, tick, objective.coordinates.free
        data = objective.solver.data
        self.scales = measure(objective, rng)
        self.widths = natural_widths(objective, self.scales)
        self.given = {name: p.value for name, p in self.free.items() if p.value is not None}
        for name, parameter in self.free.items():
            if parameter.kind is LEVEL and parameter.value == 0:  # the default, which says nothing
                del self.given[name]
        # A period that was given says which mode is meant, so every start keeps it.
        self.anchors = {k: v for k, v in self.given.items() if self.free[k].kind is PERIOD}
        self.objective = (_sketch if self._seeks_period(self.anchors) else _excerpt)(objective)
        self.floor = objective.coordinates.floor()
        self.ceiling = -len(data.t) * math.log(_EXACT * self.scales.sd)
        self.peaks: list[Peak] = []
        self.climbs = self.confirmations = 0

    def run(self, starts: int | None) -> list[Peak]:
        """Give the peaks from this many climbs or, by default, from as many as prove useful."""
        if self.given != self.anchors:
            for start in self._screen(self.given, self.scales, 1):
                self._climb(start)
        self._explore(starts)
        if self.objective.solver is not self.exact.solver and (
            not self.peaks or any(self._has_vanished(term, _PLAIN) for term in self._terms())
        ):
            self.objective, self.peaks, self.climbs, self.confirmations = self.exact, [], 0, 0
            return self.run(starts)
        if not self.peaks:
            gp = self.objective.gp.with_values(draw(self.objective, self.scales, self.given))
            solver = self.objective.solver
            solver.log_likelihood(gp.process(solver.data))  # raises the cause, if it can name one
            raise ValueError("no starting point gives the data a finite density")
        while not starts and any(self._restart(term) for term in self._terms()):
            pass
        return self._finish()

    def _finish(self) -> list[Peak]:
        """Take the highest peaks to the exact objective, and let the first go below the floor."""
        best, *others = self.peaks
        others = [peak for peak in others if (peak.x > self.floor + 0.01).all()]
        if self.objective is self.exact and (best.x > self.floor + 0.01).all():
            return [best, *others]
        near = [peak for peak in others[:3] if peak.value > best.value - RIVAL]
        starts = _best_first([Peak(p.x, self.exact(p.x)) for p in (best, *near)])
        return _best_first([climb(self.exact, s, self.widths, tick=self.tick) for s in starts])

    def _explore(self, starts: int | None) -> None:
        count, enough = 4, 1
        if self._seeks_period(self.anchors):  # short series have more modes, and cheaper climbs
            count, enough = (12, 5) if len(self.objective.solver.data.t) < 1000 else (8, 3)
        for start in self._screen(self.anchors, self.scales, (starts or count) - self.climbs):
            if not starts and (self.confirmations >= enough or self._exhausted()):
                break
            self._climb(start)

    def _terms(self) -> list[list[str]]:
        """The names of the free parameters, grouped by the kernel that they belong to."""
        terms: dict[str, list[str]] = {}
        for name in self.free:
            terms.setdefault(name.rpartition(".")[0] or name, []).append(name)
        return list(terms.values())

    def _restart(self, term: list[str]) -> bool:
        """Redraw a term that has a period to find, or has died away; say whether that helped."""
        values = self.objective.values(self.peaks[0].x)
        kept = {name: v for name, v in values.items() if name not in term} | self.anchors
        if self._exhausted() or not (self._seeks_period(kept) or self._has_vanished(term)):
            return False
        if not self._seeks_period(kept):
            # A faint signal is lost from the usual starts, which are too strong for any duration.
            tries = (self._screen(kept, self.scales.rescaled(share), 1) for share in (1.0, _FAINT))
            return any(self._climb(start) for starts in tries for start in starts)
        related = [
            start
            for name in term
            if self.free[name].kind is PERIOD
            for period in self.scales.periods.relatives(values[name])
            for start in self._screen(kept | {name: period}, self.scales, 1)
        ]
        fresh = self._screen(kept, self.scales.with_residual(self._residual()), 4, self.peaks[:1])
        return any(map(self._climb, [*_best_first(related)[:1], *fresh]))

    def _screen(
        self, kept: Values, scales: Scales, count: int, avoid: Collection[Peak] = ()
    ) -> list[Peak]:
        """The best few of many random starts, with periods unlike each other's and `avoid`'s."""
        draws = 1 + (12 if self._seeks_period(kept) else 4) * (len(self.free) - len(kept))
        points = []
        for _ in range(max(count, draws) if count > 0 else 0):
            with suppress(ValueError):  # a vector, part kept and part drawn, may be inadmissible
                points.append(self.objective.coordinates.vector(draw(self.objective, scales, kept)))
        self.tick()
        heights = self.objective(np.reshape(points, (len(points), len(self.free)))).tolist()
        pool = _best_first(list(map(Peak, points, heights)))
        periods = [p.kind is PERIOD for p in self.free.values()]
        chosen: list[Peak] = []
        for gap in islice(cycle(_GAPS), max(0, min(count, len(pool)))):
            taken = [np.sort(start.x[periods]) for start in (*avoid, *chosen)]
            unlike = (
                i
                for i, start in enumerate(pool)
                if all((abs(np.sort(start.x[periods]) - other) > gap).any() for other in taken)
            )
            chosen.append(pool.pop(next(unlike, 0)))
        return chosen

    def _climb(self, start: Peak) -> bool:
        """Say whether it found a new highest peak."""
        peak = climb(self.objective, start, self.widths, self.peaks, self.tick, self.floor)
        self.climbs += 1
        twins = [i for i, known in enumerate(self.peaks) if abs(known.value - peak.value) < SAME]
        if not twins:
            self.peaks = _best_first([*self.peaks, peak])
        improved = not twins and self.peaks[0] is peak
        self.confirmations = 0 if improved else self.confirmations + (0 in twins)
        return improved

    def _seeks_period(self, kept: Collection[str]) -> bool:
        unknown = [p.kind for name, p in self.free.items() if name not in kept]
        return any(kind is PERIOD or kind.joint for kind in unknown)

    def _exhausted(self) -> bool:
        """Whether the budget is spent, or the data are fitted exactly and there is no maximum."""
        return self.climbs >= _MOST_CLIMBS or any(p.value > self.ceiling for p in self.peaks)

    def _has_vanished(self, term: list[str], margin: float = RIVAL) -> bool:
        """Whether the highest peak is much the same without this term."""
        x, value, _ = self.peaks[0]
        own = np.array([name in term and p.kind.may_vanish for name, p in self.free.items()])
        return bool(own.any()) and self.objective(x - 3.0 * own) > value - margin

    def _residual(self) -> Array:
        """K^-1 y at the highest peak. Its periodogram scores an added cosine."""
        solver, data = self.objective.solver, self.objective.solver.data
        process = self.objective.model(self.peaks[0].x).process(data)
        return solver.surprises(process).score


def _sketch(objective: Objective) -> Objective:
    """The objective with few harmonics in each Periodic whose number of them is open."""
    changes = {
        f"{name}.harmonics": _SKETCHED_HARMONICS
        for name, leaf in objective.gp.kernel.named_leaves().items()
        if isinstance(leaf, Periodic) and leaf.harmonics is None
        if f"{name}.lengthscale" in objective.names
    }
    if not changes or type(objective) is not Objective or objective.gp.solver == "dense":
        return objective
    return Objective(objective.gp.with_values(changes), objective.solver)


def _excerpt(objective: Objective) -> Objective:
    """The objective on evenly spaced stretches, if the whole takes sweeps of many points."""
    gp, data = objective.gp, objective.solver.data
    n = len(data.t)
    # An excerpt might lack a group or a level of X.
    if gp.likelihood and n >= 4 * _EXCERPT and not (data.schema.groups or data.schema.columns):
        kept = np.arange(n) % (n // _STRETCHES) < _EXCERPT // _STRETCHES
        with suppress(ValueError):  # a Trend may separate its labels
            return Objective(gp, gp._solver(data.reordered(kept)))
    return objective


def _best_first(points: list[Peak]) -> list[Peak]:
    return sorted((p for p in points if p.value > -math.inf), key=lambda p: -p.value)
