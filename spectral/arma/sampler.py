"""Starts the ARMA chains, warms them up and runs them.

Missing values are unknowns like the others. The Kalman smoother draws them given the model, and
the chain then moves given the completed series.
"""

from __future__ import annotations

import math

import numpy as np

from ...core.problem import Array
from ..atlas import Point, chart
from ..chains import CHAINS, RECORDS
from ..gaps import Gaps, interpolate
from .chain import MEAN, VARIANCE, Maps, P, Q, Target, U, advance, log_evidence
from .draws import ArmaDraws, arma_kernel, point
from .likelihood import Complete, evaluate, information, prepare
from .roots import map_pairs
from .starts import burg, maxima, score, starts
from .whittle import approximate, binned, ordinates

MOST_ORDERS = (40, 20)
_LONGEST_MEMORY = 5000  # steps, in a first guess at the uncertainty
_LONG = 4000  # values, from which the chains try Whittle's likelihood as a guide
_WARM_ROUNDS = 4
_THIN = 4  # steps for each record while warming up
_MOST_WORK = 2e8  # by each chain in a round, beyond which it takes fewer steps


def with_bins(target: Target) -> Target:
    y = target.series.y
    return target._replace(
        bins=binned(ordinates(y - y.mean(), burg(y[-_LONG:], min(12, len(y) // 4))))
    )


class ArmaSampler:
    """Warmed-up chains for a standardised series on a grid, with NaN for missing values.

    Attributes
    ----------
    completions : list of Target
        The series; or versions of it whose gaps hold draws from the posterior.
    """

    def __init__(self, y: Array, most: tuple[int, int], rng: np.random.Generator) -> None:
        self.y, self.rng, self.gaps, filled = y, rng, Gaps(y), interpolate(y)
        # The more is missing, the more often it must be redrawn; long series can afford less.
        wanted = min(2 + 100 * self.gaps.count / len(y), 25, max(2e5 / len(y), 1))
        self.sweeps = int(wanted) if self.gaps.count else 1
        (freq, _, ratios), limit = maxima(filled), (len(y) - self.gaps.count) // 3
        angles = math.tau * np.append(0.25, freq[ratios.argsort()])[-4:]
        target = Target(prepare(filled), min(most[0], limit), min(most[1], limit))
        blank = chart([], self._uncertainty)
        self.maps = Maps(blank, blank, angles)
        guided = with_bins(target) if len(y) >= _LONG else target
        if not self._warm_up(guided, candidates := starts(guided)):
            candidates += self.points
            self._warm_up(target, sorted(candidates, key=lambda at: -score(target, at)))
        self.kept = self.states[:, None][:, :0]

    def _warm_up(self, target: Target, candidates: list[Point]) -> bool:
        """Say whether to go on: not if Whittle's likelihood misleads where the exact is cheap."""
        self.targets, self.completions = [target] * CHAINS, [target]
        self.states = np.zeros((CHAINS, U + target.most_p + target.most_q))
        for state, (u, p) in zip(self.states, candidates, strict=False):
            state[P], state[Q], state[U : U + len(u)] = p, len(u) - p, u
        self._map([[candidate] for candidate in candidates])
        self.cost = np.mean([evaluate(target.series, *model).work for model in candidates])
        for _ in range(_WARM_ROUNDS):
            records = self._round(_THIN, exact=not target.bins.size)
            points = [list(map(point, chain[RECORDS // 5 :])) for chain in records]
            self._map(points)
        if not target.bins.size:
            return True
        target, some = self.targets[0], [at for chain in points for at in chain[::-20]]
        found = [evaluate(target.series, *at) for at in some]
        self.cost = np.mean([own.work for own in found]) / (2 * _THIN)
        errors = np.subtract(
            [own.log_likelihood for own in found], [approximate(target.bins, *at) for at in some]
        )
        errors = np.abs(errors - np.median(errors)).reshape(CHAINS, -1)
        self.states = records[np.arange(CHAINS), -1 - 20 * errors.argmin(1)]
        return bool(np.median(errors) < 1 or self.cost > _MOST_WORK / RECORDS / (4 * _THIN))

    def _map(self, chains: list[list[Point]]) -> None:
        self.maps = self.maps._replace(models=chart(chains, self._uncertainty))

    def _uncertainty(self, u: Array, p: int) -> Array:
        n = len(self.y) - self.gaps.count
        values, vectors = np.linalg.eigh(n * information(u, p, min(n // 2, _LONGEST_MEMORY)))
        return vectors / (np.abs(values) + 3) @ vectors.T  # the prior is worth about 3

    def _round(self, thin: int, exact: bool = True) -> Array:
        quick = self.targets[0].bins.size > 0
        thin = thin if quick else max(1, min(thin, int(_MOST_WORK / RECORDS / self.cost)))
        records, work = np.empty((CHAINS, RECORDS, self.states.shape[1])), 0
        for chain, state in enumerate(self.states):
            for part in np.array_split(records[chain], self.sweeps):
                part[:], spent = advance(
                    self.targets[chain],
                    self.maps,
                    state,
                    len(part),
                    3 * thin if quick else thin,
                    exact,
                    self.rng,
                )
                state[:], work = part[-1], work + spent
                if self.gaps.count:
                    self.targets[chain] = self._complete(state)
        self.cost = 1 + work / (CHAINS * RECORDS * thin)
        if self.gaps.count:
            self.completions = self.completions[-CHAINS:] + self.targets
        return records

    def _complete(self, state: Array) -> Target:
        filled = self.gaps.fill(arma_kernel(*point(state), state[VARIANCE]), state[MEAN], self.rng)
        target = self.targets[0]._replace(series=prepare(filled))
        return with_bins(target) if target.bins.size else target

    @property
    def points(self) -> list[Point]:
        """Where the chains are."""
        return [point(state) for state in self.states]

    @property
    def affordable(self) -> float:
        filtering = 300 * self.sweeps * len(self.y) * bool(self.gaps.count)
        return 5 * _MOST_WORK / (2 * _THIN * RECORDS * self.cost + filtering)

    def extend(self, skip: int = 0) -> ArmaDraws:
        self.kept = np.concatenate([self.kept, self._round(2 * _THIN)], axis=1)
        return ArmaDraws(self.kept[:, skip:].reshape(-1, self.kept.shape[2]))

    def adapt(self) -> None:
        length = self.kept.shape[1]
        self._map([list(map(point, chain[:: length // 250 + 1])) for chain in self.kept])
        some = self.rng.choice(self.kept.reshape(CHAINS * length, -1), 400, replace=False)
        self.maps = self.maps._replace(pairs=map_pairs(map(point, some), len(self.y)))

    def log_evidence(self, series: Complete) -> float:
        """That of a completion of the series, on the scale of `evaluate`."""
        target = self.targets[0]._replace(series=series)
        count = _MOST_WORK / self.cost / (2 * _THIN if target.bins.size else 1)
        count = min(max(count, 100), 1500) / len(self.completions) ** 0.5
        return log_evidence(target, self.maps.models, int(count), self.rng)
