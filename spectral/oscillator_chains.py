"""Reversible-jump Metropolis chains over the models of `oscillators`.

Terms that are far apart in frequency are nearly independent. So most proposals change one term,
by a map of where single terms have been.
"""

import math
from collections import deque

import numpy as np

from ..core.problem import Array
from .atlas import Point, chart, cover, jump, log_density, stride
from .chains import CHAINS, RECORDS
from .oscillators import OscillatorDraws, Target, first_rung
from .series import Sampled

_WARM_ROUNDS, _MOST_WARM_ROUNDS = 4, 12
_THIN = 4  # steps for each record, and half as many while warming up
_FIRST_POINTS = 2000
_USUAL_WORK = 6e6  # points filtered by each chain
_SAMPLE, _HINT_WEIGHT = 400, 5  # draws that make a map of terms, and that a hint is worth
_MOST_HINTS = 8
_MAPPED = 0.75  # the share of new terms that come from the map
_PEAKED = 3.0  # the quality below which an oscillator can stand in for the power law
_SDS = (0.6, 0.2, 0.07, 0.02)  # to try for a new line
_ASTRAY = 12.0  # how far a chain's log posterior may trail the best after a round of warm-up

Record = tuple[Point, float]  # a model, and a draw of the mean
Proposal = tuple[Array, int, float]  # a model, and the log of the proposal ratio


def _sorted(u: Array, laws: int) -> Array:
    terms = u[1 + 3 * laws :].reshape(-1, 3)
    terms[:] = terms[terms[:, 0].argsort()]
    return u


def _is_broad(term: Array, law: int) -> bool:
    return bool(law or term[1] < math.log(_PEAKED))


def _without(u: Array, laws: int, i: int) -> Point:
    return np.concatenate([u[: 1 + 3 * i], u[4 + 3 * i :]]), laws - (i < laws)


def _with(u: Array, laws: int, term: Array, law: int) -> Point:
    u = np.concatenate([u[:1], term, u[1:]] if law else [u, term])
    return _sorted(u, laws + law), laws + law


class OscillatorSampler:
    """Warmed-up chains. A long series is taken in by stages, as a part of it shows the modes."""

    def __init__(self, series: Sampled, highest: float, rng: np.random.Generator) -> None:
        self.rng, self.on_grid, size = rng, series.on_grid, len(series.t)
        self.target = Target(series, highest, min(size, _FIRST_POINTS))
        self.hints: deque[Point] = deque(maxlen=_MOST_HINTS)  # oscillators that are worth trying
        self.early: list[Point] = []  # from the warm-up, so that the maps forget no mode
        self.jumps = 0.2  # the share of proposals that replace the whole model
        self.states = [self._start(chain) for chain in range(CHAINS)]
        self._learn([[state] for state in self.states])
        best = -math.inf
        for rounds in range(1, _MOST_WARM_ROUNDS + 1):
            before, best = best, self._warm_up(rounds % CHAINS)
            if rounds >= _WARM_ROUNDS and best < before + 3:
                break
        while self.target.n < size:
            self.target = Target(series, highest, min(size, 4 * self.target.n))
            self._warm_up(0)
        self.kept: list[list[Record]] = [[] for _ in range(CHAINS)]

    def _start(self, chain: int) -> Point:
        """A power law, with any lines that it misses. One chain must find those by itself."""
        ends, noise = self.target.log_freq, 0.35 * np.diff(self.target.y).std() + 1e-3
        u = self.rng.normal([math.log(noise), sum(ends) / 2, 2.0, -0.7 * chain], 0.2)
        u[1] = np.clip(u[1], *ends)
        u[3] -= first_rung(u[1], u[2])
        return self._with_lines(u, 1) if chain else (u, 1)

    def _score(self, u: Array, laws: int) -> float:
        """Laplace's approximation to the log probability of the mode near this model."""
        volume = np.log(math.tau * np.diag(self.target.covariance(u, laws))).sum() / 2
        return self.target(u, laws).log_posterior + volume

    def _suggest(self, u: Array, laws: int) -> tuple[float, Point]:
        """Note a term for each line that a model misses. Give the best result, after its score."""
        found, span = [], self.target.t[-1]
        for f in self.target.missed_lines(u, laws):
            terms = np.log([(f, quality, sd) for quality in (5.0, 10 * f * span) for sd in _SDS])
            trials = [_with(u, laws, term, 0) for term in terms]
            best = int(np.argmax(scores := [self._score(*trial) for trial in trials]))
            found.append((scores[best], trials[best]))
            self.hints.append((terms[best], 0))
        return max(found, key=lambda pair: pair[0], default=(-math.inf, (u, laws)))

    def _with_lines(self, u: Array, laws: int) -> Point:
        """Add oscillators at the peaks of the residuals, for as long as that helps."""
        score = self._score(u, laws)
        while score > -math.inf and (trial := self._suggest(u, laws))[0] > score:
            score, (u, laws) = trial
        return u, laws

    def _warm_up(self, searcher: int) -> float:
        """Run a round, and bring back any chain that is astray. Give the best chain's score."""
        self.states[searcher] = self._with_lines(*self.states[searcher])
        chains = [[at for at, _ in own[RECORDS // 4 :]] for own in self._round(_THIN // 2)]
        scores = [np.mean([self._score(*at) for at in own[::-20]]) for own in chains]
        best, self.early = int(np.argmax(scores)), self.early + [own[-1] for own in chains]
        for chain in np.flatnonzero(scores < scores[best] - _ASTRAY):
            self.states[chain], chains[chain] = self.states[best], chains[best]
        self._learn(chains)
        return float(scores[best])

    def _learn(self, chains: list[list[Point]]) -> None:
        """Map the posterior of whole models, and that of single terms."""
        self.models = chart(chains, self.target.covariance)
        points = [at for chain in chains for at in chain]
        some = [points[i] for i in self.rng.permutation(len(points))[:_SAMPLE]] + self.early
        terms = [(own, i < laws) for u, laws in some for i, own in enumerate(u[1:].reshape(-1, 3))]
        self.terms = cover([*self.hints] * _HINT_WEIGHT + terms, self.target.doubts)
        self.broad = cover([term for term in terms if _is_broad(*term)], self.target.doubts)

    def _birth(self) -> Point:
        """A term from the map or the prior, and whether it is a power law."""
        if self.rng.random() < _MAPPED:
            return jump(self.terms, self.rng)
        law = int(self.rng.random() < 0.5)
        return self.target.draw_term(law, self.rng), law

    def _log_birth(self, term: Array, law: int) -> float:
        fresh = math.log(0.5 - 0.5 * _MAPPED) + self.target.log_term_prior(term.tolist(), law)
        return float(np.logaddexp(fresh, math.log(_MAPPED) + log_density(self.terms, term, law)))

    def _resize(self, u: Array, laws: int) -> Proposal:
        """Remove a term, add one, or do both."""
        move, ratio = self.rng.random(), 0.0
        if move < 0.6:
            i = int(self.rng.random() * (len(u) // 3))
            ratio += self._log_birth(u[1 + 3 * i : 4 + 3 * i], int(i < laws))
            ratio += math.log(len(u) // 3)
            u, laws = _without(u, laws, i)
        if move > 0.4:
            term, law = self._birth()
            if law and laws:
                return u, laws, -math.inf
            u, laws = _with(u, laws, term, law)
            ratio -= self._log_birth(term, law) + math.log(len(u) // 3)
        return u, laws, ratio

    def _replace_broad(self, u: Array, laws: int) -> Proposal:
        """Quite different broad terms can make the same background, so draw one afresh."""
        terms = u[1:].reshape(-1, 3)
        broad = [i for i, term in enumerate(terms) if _is_broad(term, i < laws)]
        if not (broad and len(self.broad.sizes)):
            return u, laws, -math.inf
        i, new = broad[int(self.rng.random() * len(broad))], jump(self.broad, self.rng)
        rest = _without(u, laws, i)
        if (new[1] and rest[1]) or not _is_broad(*new):
            return u, laws, -math.inf
        ratio = log_density(self.broad, terms[i], int(i < laws)) - log_density(self.broad, *new)
        return *_with(*rest, *new), ratio

    def _move_term(self, u: Array, laws: int) -> Proposal:
        i, new, afresh = int(self.rng.random() * (len(u) // 3)), u.copy(), self.rng.random() < 0.6
        own = slice(1 + 3 * i, 4 + 3 * i)
        new[own], ratio = stride(self.terms, u[own], int(i < laws), afresh, self.rng)
        return _sorted(new, laws), laws, ratio

    def _move_number(self, u: Array, laws: int) -> Proposal:
        """This needs no map, and so explores. It favours the noise and the power law."""
        rng, target, new = self.rng, self.target, u.copy()
        i = int(rng.random() * (1 + 3 * laws if rng.random() < 0.6 else len(u)))
        # A sharp peak fixes its frequency to a small part of one cycle in the whole span.
        sharp = i % 3 == 1 and i > 3 * laws
        finest = 0.05 / (target.t[-1] * target.highest) if sharp else target.n**-0.5
        new[i] += 2.0 * finest ** rng.random() * rng.standard_normal()
        return _sorted(new, laws), laws, 0.0

    def _resize_and_replace(self, u: Array, laws: int) -> Proposal:
        """A term that comes or goes changes what the background must explain."""
        first, second = (self._resize, self._replace_broad)[:: 1 if self.rng.random() < 0.5 else -1]
        u, laws, ratio = first(u, laws)
        u, laws, more = second(u, laws)
        return u, laws, ratio + more

    def _stride(self, u: Array, laws: int) -> Proposal:
        new, ratio = stride(self.models, u, laws, False, self.rng)
        return new, laws, ratio

    def _jump(self, u: Array, laws: int) -> Proposal:
        new = jump(self.models, self.rng)
        return *new, log_density(self.models, u, laws) - log_density(self.models, *new)

    def _thin(self, wanted: int) -> int:
        return max(1, min(wanted, int(_USUAL_WORK / 2 / RECORDS / self.target.n)))

    def _round(self, thin: int) -> list[list[Record]]:
        shares = {
            self._jump: self.jumps / (1 - self.jumps),
            self._stride: 0.05,
            self._move_term: 0.3,
            self._move_number: 0.2,
            self._resize: 0.18,
            self._replace_broad: 0.12,
            self._resize_and_replace: 0.15,
        }
        moves, odds, rng, jumped = list(shares), np.array(list(shares.values())), self.rng, []
        plan = rng.choice(len(moves), (CHAINS, RECORDS, self._thin(thin)), p=odds / odds.sum())
        records: list[list[Record]] = [[] for _ in range(CHAINS)]
        for chain, own in enumerate(records):
            at = self.states[chain]
            height = self.target(*at)
            for steps in plan[chain].tolist():
                for move in steps:
                    new, laws, ratio = moves[move](*at)
                    trial = self.target(new, laws) if ratio > -math.inf else height
                    ratio += trial.log_posterior - height.log_posterior
                    if accepted := -rng.standard_exponential() < ratio:
                        at, height = (new, laws), trial
                    if move == 0:
                        jumped.append(accepted)
                own.append((at, height.mean + height.mean_sd * rng.standard_normal()))
            self.states[chain] = at
        self.jumps = min(0.02 + 2 * sum(jumped) / (len(jumped) + 1), 0.7)
        return records

    @property
    def affordable(self) -> float:
        return _USUAL_WORK / (self._thin(_THIN) * RECORDS * (self.target.n + 200))

    def extend(self, skip: int = 0) -> OscillatorDraws:
        for kept, new in zip(self.kept, self._round(_THIN), strict=True):
            kept += new
        points, means = zip(*(one for kept in self.kept for one in kept[skip:]), strict=True)
        highest, span = self.target.highest, self.target.t[-1]
        return OscillatorDraws(list(points), np.array(means), highest, self.on_grid, span)

    def adapt(self) -> None:
        length = len(self.kept[0])
        self._suggest(*self.states[self.rng.integers(CHAINS)])
        self._learn([[at for at, _ in kept[:: length // 500 + 1]] for kept in self.kept])
