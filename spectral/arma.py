"""The posterior over rational spectra: ARMA models of every order, with the exact likelihood.

Missing values are unknowns like the others. The Kalman smoother draws them given the model, and
the chain then moves given the completed series.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..core.problem import UNUSED, Array, make_series, split
from ..core.run import LANES, run
from ..core.sampler import simulate
from ..inference.gp import GP
from ..kernels.arma import ARMA
from ..model.statespace import assemble
from . import arma_chain
from .arma_chain import MEAN, VARIANCE, P, Q, Target, U
from .arma_likelihood import evaluate, information, polynomial, predictors, prepare
from .arma_starts import burg, interpolate, maxima, score, starts
from .atlas import Point, chart
from .draws import CHAINS, Draws
from .whittle import approximate, binned, ordinates

MOST_ORDERS = (40, 20)
_LONGEST_MEMORY = 5000  # steps, in a first guess at the uncertainty
_LONG = 4000  # values, from which the chains try Whittle's likelihood as a guide
_WARM_ROUNDS = 4
_RECORDS = 125  # from each chain in a round
_THIN = 4  # steps for each record while warming up
_MOST_WORK = 2e8  # by each chain in a round, beyond which it takes fewer steps


def gain(polynomials: Array, freq: Array) -> Array:
    """The squared modulus of each row's polynomial on the unit circle: (rows, freq)."""
    phase = math.tau * np.outer(np.arange(polynomials.shape[-1]), freq)
    return (polynomials @ np.cos(phase)) ** 2 + (polynomials @ np.sin(phase)) ** 2


def arma_kernel(u: Array, p: int, variance: float, step: float = 1.0) -> ARMA:
    """The kernel whose innovations have this variance."""
    table, theta = predictors(u[:p]), polynomial(u[p:])
    # The variance of theta(B) x, from the uncorrelated prediction errors of x.
    rest, total = theta.copy(), 0.0
    for j in reversed(range(len(theta))):
        order = min(j, p)
        total += (rest[j] / table[order, p]) ** 2
        rest[j - order : j] += rest[j] * table[order, :order][::-1]
    sigma = math.sqrt(variance * total)
    try:
        return ARMA(ar=table[p, :p].tolist(), ma=theta[1:].tolist(), sigma=sigma, step=step)
    except ValueError:  # the coefficients' rounding has put a root on the unit circle
        if not (limit := np.abs(u[:p]).max(initial=0.0) - 0.25) > 0:
            raise
        return arma_kernel(np.append(u[:p].clip(-limit, limit), u[p:]), p, variance, step)


@dataclass(frozen=True, eq=False)
class ArmaDraws(Draws):
    records: Array

    def __len__(self) -> int:
        return len(self.records)

    @property
    def orders(self) -> Any:
        return self.records[:, [P, Q]].astype(int)

    @cached_property
    def polynomials(self) -> tuple[Array, Array]:
        """Levinson's recursion for all the draws at once."""
        found, orders = [], self.orders
        for first, order in ((0 * orders[:, 0], orders[:, 0]), orders.T):
            c = np.zeros((len(self), order.max() + 1))
            c[:, 0] = 1.0
            for j in range(order.max()):
                k = np.tanh(self.records[np.arange(len(self)), U + first + j]) * (j < order)
                c[:, : j + 2] -= k[:, None] * c[:, j + 1 :: -1]
            found.append(c)
        return found[0], found[1]

    def density(self, freq: Array, rows: Any) -> Array:
        phi, theta = (gain(c[rows], freq) for c in self.polynomials)
        return 2 * self.records[rows, VARIANCE, None] * (theta + 1e-300) / (phi + 1e-100)

    def model(self, row: int, step: float, sd: float) -> GP:
        record = self.records[row]
        kernel = arma_kernel(*_model(record), record[VARIANCE] * sd**2, step)
        return GP(kernel, noise=0.0, mean=float(record[MEAN] * sd))

    def resonances(self, row: int) -> tuple[Array, Array]:
        poles = np.roots(np.trim_zeros(self.polynomials[0][row], "b"))
        return np.abs(np.angle(poles)) / math.tau, np.abs(np.log(np.abs(poles))) / math.tau


def _model(record: Array) -> tuple[Array, int]:
    return record[U : U + int(record[P] + record[Q])], int(record[P])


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
        self.y, self.rng, self.gaps, filled = y, rng, int(np.isnan(y).sum()), interpolate(y)
        self.grid = make_series(np.arange(len(y)).clip(0, 1.0), np.zeros((len(y), 1)), np.zeros(1))
        # The more is missing, the more often it must be redrawn; long series can afford less.
        wanted = min(2 + 100 * self.gaps / len(y), 25, max(2e5 / len(y), 1))
        self.sweeps = int(wanted) if self.gaps else 1
        (freq, _, ratios), limit = maxima(filled), (len(y) - self.gaps) // 3
        angles = math.tau * np.append(0.25, freq[ratios.argsort()])[-4:]
        target = Target(prepare(filled), min(most[0], limit), min(most[1], limit), angles)
        guided = with_bins(target) if len(y) >= _LONG else target
        if not self._warm_up(guided, candidates := starts(guided)):
            candidates += self.points
            self._warm_up(target, sorted(candidates, key=lambda point: -score(target, point)))
        self.kept = self.states[:, None][:, :0]

    def _warm_up(self, target: Target, candidates: list[Point]) -> bool:
        """Say whether to go on: not if Whittle's likelihood misleads where the exact is cheap."""
        self.targets, self.completions = [target] * CHAINS, [target]
        self.states = np.zeros((CHAINS, U + target.most_p + target.most_q))
        for state, (u, p) in zip(self.states, candidates, strict=False):
            state[P], state[Q], state[U : U + len(u)] = p, len(u) - p, u
        self.atlas = chart([[candidate] for candidate in candidates], self._uncertainty)
        self.cost = np.mean([evaluate(target.series, *model).work for model in candidates])
        for _ in range(_WARM_ROUNDS):
            records = self._round(_THIN, exact=not target.bins.size)
            points = [list(map(_model, chain[_RECORDS // 5 :])) for chain in records]
            self.atlas = chart(points, self._uncertainty)
        if not target.bins.size:
            return True
        target, some = self.targets[0], [point for chain in points for point in chain[::-20]]
        found = [evaluate(target.series, *point) for point in some]
        self.cost = np.mean([own.work for own in found]) / (2 * _THIN)
        errors = np.subtract(
            [own.log_likelihood for own in found], [approximate(target.bins, *at) for at in some]
        )
        errors = np.abs(errors - np.median(errors)).reshape(CHAINS, -1)
        self.states = records[np.arange(CHAINS), -1 - 20 * errors.argmin(1)]
        return bool(np.median(errors) < 1 or self.cost > _MOST_WORK / _RECORDS / (4 * _THIN))

    def _uncertainty(self, u: Array, p: int) -> Array:
        n = len(self.y) - self.gaps
        values, vectors = np.linalg.eigh(n * information(u, p, min(n // 2, _LONGEST_MEMORY)))
        return vectors / (np.abs(values) + 3) @ vectors.T  # the prior is worth about 3

    def _round(self, thin: int, exact: bool = True) -> Array:
        quick = self.targets[0].bins.size > 0
        thin = thin if quick else max(1, min(thin, int(_MOST_WORK / _RECORDS / self.cost)))
        records, work = np.empty((CHAINS, _RECORDS, self.states.shape[1])), 0
        for chain, state in enumerate(self.states):
            for part in np.array_split(records[chain], self.sweeps):
                part[:], spent = arma_chain.advance(
                    self.targets[chain],
                    self.atlas,
                    state,
                    len(part),
                    3 * thin if quick else thin,
                    exact,
                    self.rng,
                )
                state[:], work = part[-1], work + spent
                if self.gaps:
                    self.targets[chain] = self._complete(state)
        self.cost = 1 + work / (CHAINS * _RECORDS * thin)
        if self.gaps:
            self.completions = self.completions[-CHAINS:] + self.targets
        return records

    def _complete(self, state: Array) -> Target:
        """Matheron's rule, as in `Posterior.sample`, whose checks would cost most of the time."""
        model = assemble(arma_kernel(*_model(state), state[VARIANCE]).blocks())
        loading = split(model.values)[3].copy()
        draw, smoothed = np.empty((len(self.y), 1)), np.empty((len(self.y), 2))
        simulate(model, self.grid, loading, self.rng, draw)
        draw += state[MEAN]
        rest = self.grid._replace(values=self.y[:, None] - draw)
        deviance = run(model, rest, LANES, UNUSED, loading, smoothed, UNUSED)[0]
        if not math.isfinite(deviance):
            raise ValueError("y is predictable to rounding error, and so has no spectral density")
        filled = np.where(np.isnan(self.y), draw[:, 0] + smoothed[:, 0], self.y)
        target = self.targets[0]._replace(series=prepare(filled))
        return with_bins(target) if target.bins.size else target

    @property
    def points(self) -> list[Point]:
        """Where the chains are."""
        return [_model(state) for state in self.states]

    @property
    def affordable(self) -> float:
        """How many times `extend` is worth its cost."""
        filtering = 300 * self.sweeps * len(self.y) * bool(self.gaps)
        return 5 * _MOST_WORK / (2 * _THIN * _RECORDS * self.cost + filtering)

    def extend(self) -> ArmaDraws:
        """Run on, and give all the draws since the warm-up."""
        self.kept = np.concatenate([self.kept, self._round(2 * _THIN)], axis=1)
        return ArmaDraws(self.kept.reshape(-1, self.kept.shape[2]))

    def forget(self) -> None:
        """Count the draws so far as more warm-up."""
        self.atlas = chart([list(map(_model, chain)) for chain in self.kept], self._uncertainty)
        self.kept = self.kept[:, :0]

    def log_evidence(self, target: Target) -> float:
        """That of one of the `completions`, on the scale of `evaluate`."""
        count = int(
            min(max(_MOST_WORK / self.cost / (2 * _THIN if target.bins.size else 1), 100), 1500)
            / len(self.completions) ** 0.5
        )
        return arma_chain.log_evidence(target, self.atlas, count, self.rng)
