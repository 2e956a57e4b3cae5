"""Looks for an objective's highest maximum, from starting points that the data suggest."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from ..model.parameters import PERIOD
from ..model.scales import Scales
from .climb import Peak, climb
from .objective import Objective

if TYPE_CHECKING:
    from .gp import GP

_SAME = 5e-3  # peaks whose heights differ by less are taken to be one
_MOST_CLIMBS = 40


class Search:
    """Climbs from the best of many random starts, then from its best peak with a term redrawn.

    Attributes
    ----------
    peaks : list of Peak
        The distinct maxima found, highest first.
    widths : ndarray
        The natural unit of each coordinate: 1 for a logarithm.
    """

    def __init__(self, objective: Objective, rng: np.random.Generator, tick: Callable[[], object]):
        self.objective, self.tick = objective, tick
        self.free = objective.coordinates.free
        data = objective.solver.data
        self.scales = Scales(data.t, data.y, objective.gp.kernel.diffuse, rng)
        self.given = {name: p.value for name, p in self.free.items() if p.value is not None}
        if self.given.get("mean") == 0.0:  # the default, which says nothing about the data
            del self.given["mean"]
        self.peaks: list[Peak] = []
        self.climbs = self.confirmations = 0
        self.widths = np.ones(len(self.free))
        for i, name in enumerate(self.free):
            if objective.coordinates.is_linear(i):
                spread = np.median([abs(self._draw({})[name]) for _ in range(9)])
                self.widths[i] = self.scales.sd if name == "mean" else spread

    def _draw(self, kept: dict[str, float]) -> dict[str, float]:
        """Values for the free parameters, random but for those kept."""
        gp, rng = self.objective.gp, self.scales.rng
        kernel = gp.kernel.with_values(dict.fromkeys(self.free) | kept).guess(self.scales)
        drawn = {name: p.value for name, p in kernel.parameters().items()}
        for name, p in self.free.items():
            if name in kept:
                drawn[name] = kept[name]
                continue
            if name not in drawn and p.kind.guess:
                drawn[name] = p.kind.guess(self.scales)
            low, high = p.interval
            if p.prior and (rng.random() < 0.5 or not low < drawn[name] < high):
                drawn[name] = p.prior.sample(rng)
            if not low < drawn[name] < high:
                drawn[name] = _inside(low, high, rng.uniform(0.05, 0.95))
        return drawn

    def example(self) -> GP:
        """A model that has values for everything."""
        return self.objective.gp.with_values(self._draw(self.given))

    def _screen(self, kept: dict[str, float]) -> list[Peak]:
        """Random starts, best first."""
        starts, unknown = [], len(self.free) - len(kept)
        for _ in range(1 + (12 if self._seeks_period(kept) else 4) * unknown):
            self.tick()
            with suppress(ValueError):  # a vector, part kept and part drawn, may be inadmissible
                x = self.objective.coordinates.vector(self._draw(kept))
                starts.append(Peak(x, self.objective(x)))
        return sorted((s for s in starts if s.value > -math.inf), key=lambda start: -start.value)

    def _seeks_period(self, kept: Collection[str]) -> bool:
        unknown = [p.kind for name, p in self.free.items() if name not in kept]
        return any(kind is PERIOD or kind.joint for kind in unknown)

    def _climb(self, start: Peak) -> bool:
        """Say whether it found a new highest peak."""
        peak = climb(self.objective, start, self.widths, self.peaks, self.tick)
        self.climbs += 1
        twin = next((i for i, p in enumerate(self.peaks) if abs(p.value - peak.value) < _SAME), -1)
        if twin < 0:
            self.peaks = sorted([*self.peaks, peak], key=lambda p: -p.value)
        improved = twin < 0 and self.peaks[0] is peak
        self.confirmations = 0 if improved else self.confirmations + (twin == 0)
        return improved

    def run(self, starts: int | None) -> None:
        for start in self._screen(self.given)[:1]:
            self._climb(start)
        # A period that was given says which mode is meant, so every start keeps it.
        kept = {name: v for name, v in self.given.items() if self.free[name].kind is PERIOD}
        periodic = self._seeks_period(kept)
        wanted = starts or (8 if periodic else 4)
        for start in (
            self._screen(kept)[1 if kept == self.given else 0 :] if wanted > self.climbs else []
        ):
            if self.climbs >= wanted or (not starts and self.confirmations > 2 * periodic):
                break
            self._climb(start)
        while not starts and self.peaks and self.climbs < _MOST_CLIMBS and self._redraw(kept):
            pass

    def _redraw(self, kept: dict[str, float]) -> bool:
        """Give a fresh start to each term that has a period to find, or that has died away."""
        terms = dict.fromkeys(name.rpartition(".")[0] or name for name in self.free)
        for term in terms:
            values = self.objective.values(self.peaks[0].x)
            own = [name for name in self.free if (name.rpartition(".")[0] or name) == term]
            others = {name: v for name, v in values.items() if name not in own} | kept
            tries = 2 if self._seeks_period(others) else self._vanished(own)
            if tries and any(self._climb(start) for start in self._varied(others, tries)):
                return True
        return False

    def _varied(self, kept: dict[str, float], count: int) -> list[Peak]:
        """The best few starts whose periods differ from each other's and the best peak's."""
        periods = [p.kind is PERIOD for name, p in self.free.items()]
        chosen = self.peaks[:1]
        for start in self._screen(kept):
            if not any(periods) or all(abs(start.x - c.x)[periods].max() > 0.05 for c in chosen):
                chosen = [*chosen, start]
        return chosen[1 : 1 + count]

    def _vanished(self, names: list[str]) -> bool:
        """Whether the best peak is much the same without this term."""
        peak = self.peaks[0]
        amplitudes = [name in names and p.kind.may_vanish for name, p in self.free.items()]
        return (
            any(amplitudes)
            and self.objective(peak.x - 3.0 * np.array(amplitudes)) > peak.value - 0.1
        )


def _inside(low: float, high: float, share: float) -> float:
    if math.isinf(high - low):
        return (
            low + share * (abs(low) or 1.0)
            if low > -math.inf
            else high - share * (abs(high) or 1.0)
        )
    return low * (high / low) ** share if low > 0 else low + share * (high - low)
