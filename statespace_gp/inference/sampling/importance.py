"""Adaptive importance sampling, which gives the evidence and moves draws between modes.

The proposal is a mixture of Student's t distributions. It starts at the modes, and is refitted by
EM to its own weighted draws. The estimate comes from fresh draws.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from ...core.problem import Array
from .target import Target

_FREEDOM = 7.0
_MOST_ROUNDS = 12
_MOST_DRAWS = 20_000
_MOST_TRIES = 3  # each with the modes that the heaviest draws of the last led to
_GOOD_SHARE = 0.5  # of a batch: an effective size at which the proposal is left alone
_ENOUGH = 1200  # effective draws
_PATCHES = 5
_MOST_JUMPS = 24
_MOVES = 4  # accepted jumps for each draw, on average


class Proposal(NamedTuple):
    weights: Array  # (k,)
    centres: Array  # (k, p)
    roots: Array  # (k, p, p)

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        chosen = rng.choice(len(self.weights), size, p=self.weights)
        z = rng.standard_normal((size, self.centres.shape[1], 1))
        z *= np.sqrt(_FREEDOM / rng.chisquare(_FREEDOM, (size, 1, 1)))
        return self.centres[chosen] + (self.roots[chosen] @ z)[..., 0]

    def _parts(self, x: Array) -> tuple[Array, Array]:
        """Each component's weighted log density, and its squared distance: shapes (k, draws)."""
        p, half = x.shape[1], 0.5 * (_FREEDOM + x.shape[1])
        z = (x - self.centres[:, None]) @ np.linalg.inv(self.roots).transpose(0, 2, 1)
        squares = np.einsum("kij,kij->ki", z, z)
        constant = math.lgamma(half) - math.lgamma(_FREEDOM / 2)
        constant -= 0.5 * p * math.log(_FREEDOM * math.pi)
        peaks = constant + np.log(self.weights) - np.linalg.slogdet(self.roots)[1]
        return peaks[:, None] - half * np.log1p(squares / _FREEDOM), squares

    def log_density(self, x: Array) -> Array:
        return np.logaddexp.reduce(self._parts(x)[0], axis=0)

    def refitted(self, x: Array, weights: Array) -> Proposal:
        """One step of EM. The weights add up to their effective number."""
        (parts, squares), p = self._parts(x), x.shape[1]
        shares = softmax(parts, axis=0) * weights
        counts, pulls = shares.sum(axis=1), shares * (_FREEDOM + p) / (_FREEDOM + squares)
        inertia = p + 2.0  # a component that explains few draws stays much as it was
        centres = (pulls @ x + inertia * self.centres) / (pulls.sum(axis=1) + inertia)[:, None]
        gaps = x - centres[:, None]
        scatter = (gaps * pulls[..., None]).transpose(0, 2, 1) @ gaps
        scatter += inertia * self.roots @ self.roots.transpose(0, 2, 1)
        roots = np.linalg.cholesky(scatter / (counts + inertia)[:, None, None])
        counts += 0.1 * counts.mean()
        return Proposal(counts / counts.sum(), centres, roots)

    def defended(self) -> Proposal:
        """The same with a wider copy, so that no weight is huge."""
        weights, roots = np.outer([0.85, 0.15], self.weights).ravel(), [self.roots, 2 * self.roots]
        return Proposal(weights, np.vstack([self.centres] * 2), np.vstack(roots))


class Evidence(NamedTuple):
    """The log of a target's integral, its standard error, and draws of equal weight."""

    value: float
    error: float
    draws: Array


def _batch(target: Target) -> int:
    return 200 * len(target.names)


def _effective(log_weights: Array) -> float:
    return float(1 / (softmax(log_weights) ** 2).sum()) if log_weights.max() > -math.inf else 0.0


def _first(target: Target, rng: np.random.Generator) -> Proposal:
    """Components at the modes, around the first, and where each term has died away."""
    best, parts = target.modes[0], []
    for mode in target.modes:
        parts.append((0.3 + 3 * math.exp(mode.log_mass - best.log_mass), mode.x, mode.root))
    parts += [(1.0, best.x + best.root @ z, best.root) for z in rng.normal(size=(2, len(best.x)))]
    parts += [(1.0, plateau.x, plateau.root) for plateau in target.plateaus]
    weights, centres, roots = map(np.array, zip(*parts, strict=True))
    return Proposal(weights / weights.sum(), centres, roots)


def _covering(proposal: Proposal, x: Array, heights: Array) -> Proposal:
    """Add components at the draws that it covers worst, and fit it to them all."""
    for _ in range(_PATCHES):
        weights, centres, roots = proposal
        worst = x[np.argmax(heights - proposal.log_density(x))]
        weights = np.append(0.95 * weights, 0.05)
        proposal = Proposal(weights, np.vstack([centres, worst]), np.vstack([roots, roots[:1]]))
        proposal = proposal.refitted(x, np.full(len(x), 0.3))
    return proposal


def adapt(target: Target, proposal: Proposal, rng: np.random.Generator) -> Proposal:
    """Improve a proposal, until its draws have nearly equal weights or the rounds run out."""
    points: list[Array] = []
    weights: list[Array] = []
    for rounds in range(_MOST_ROUNDS):
        wide = proposal.defended()
        x = wide.sample(_batch(target), rng)
        logs = target.folded(x) - wide.log_density(x)
        if not (size := _effective(logs)):
            continue
        # A few huge weights would make the components collapse onto them.
        logs = np.minimum(logs, np.sort(logs[logs > -math.inf])[-10:][0])
        points.append(x)
        weights.append(softmax(logs) * _effective(logs))
        for _ in range(3):
            proposal = proposal.refitted(np.vstack(points[-3:]), np.hstack(weights[-3:]))
        if size > _GOOD_SHARE * len(x) and rounds:
            break
    return proposal.defended()


def _weigh(target: Target, proposal: Proposal, rng: np.random.Generator) -> tuple[Array, Array]:
    """Draws and their log weights: enough of them, if that is within the budget."""
    points: list[Array] = []
    logs = np.empty(0)
    while len(logs) < _MOST_DRAWS and not (points and _effective(logs) > _ENOUGH):
        points.append(x := proposal.sample(_batch(target), rng))
        logs = np.append(logs, target.folded(x) - proposal.log_density(x))
    return np.vstack(points), logs


def evidence(target: Target, size: int, rng: np.random.Generator) -> Evidence:
    """Integrate a target, with its prior renormalised, and draw `size` vectors from it."""
    if not target.names:
        return Evidence(target.condition(np.empty(0)).log_likelihood, 0.0, np.empty((1, 0)))
    target.explore(rng)
    for _ in range(_MOST_TRIES):
        x, logs = _weigh(target, adapt(target, _first(target, rng), rng), rng)
        if (effective := _effective(logs)) > _ENOUGH / 4:
            break
        if not effective:
            raise ValueError("no draw of the parameters gives the data a finite density")
        target.add_modes(x[np.argsort(-logs)[: min(4, np.isfinite(logs).sum())]])
    value = logsumexp(logs) - math.log(len(logs)) - target.draw_prior(1, rng)[1]
    rows = np.cumsum(softmax(logs)).searchsorted((np.arange(size) + 0.5) / size)
    error = math.sqrt(max(1 / effective - 1 / len(logs), 0.0))
    return Evidence(float(value), error, x[rows])


def log_integral(target: Target, rng: np.random.Generator) -> float:
    """The log of a target's integral, given its modes or some near them."""
    logs = _weigh(target, adapt(target, _first(target, rng), rng), rng)[1]
    return float(logsumexp(logs) - math.log(len(logs)))


def jump(target: Target, x: Array, rng: np.random.Generator) -> tuple[Array, float]:
    """Give each row some independent Metropolis steps, which let each mode take its share.

    Also give the share of the rows that moved.
    """
    x, heights = x.copy(), target.folded(x)
    proposal = adapt(target, _covering(_first(target, rng), x, heights), rng)
    logs = heights - proposal.log_density(x)
    moves = np.zeros(len(x))
    for _ in range(_MOST_JUMPS):
        offered = proposal.sample(len(x), rng)
        new = target.folded(offered) - proposal.log_density(offered)
        taken = new - logs > -rng.exponential(size=len(x))
        x[taken], logs[taken] = offered[taken], new[taken]
        moves += taken
        if moves.mean() > _MOVES and (moves == 0).mean() < 0.005:
            break
    return x, float(np.mean(moves > 0))
