"""The posterior for uneven times: any number of oscillators, a bending power law, and noise.

The power law is a ladder of broad oscillators, whose frequencies rise from the bend by factors
of 4 and whose variances go as frequency^(1 - slope). So every model is a sum of oscillators, with
the Kalman filter's exact likelihood. The mean has a flat prior, and is integrated out.

A model is a vector: the log of the noise's sd; (log bend, slope, level) if there is a power law;
and (log frequency, log quality, log sd) for each oscillator, in order of frequency. The level is
the log sd that a rung would have at a fixed frequency, which the data fix whatever the bend.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from ..core.problem import UNUSED, Array, Model, make_series, split
from ..core.run import LANES, run
from ..inference.gp import GP
from ..kernels import SHO, Block, Sum
from ..model.scales import Scales
from ..model.statespace import assemble
from .atlas import Atlas, Point, chart, jump, log_density, stride
from .draws import CHAINS, Draws
from .sampling import Sampled

_MOST_OSCILLATORS = 10
_ANOTHER = 0.3  # the prior odds of one more oscillator
_BROAD = 0.6  # the least quality, and that of the ladder: below 0.71 there is no peak
_RUNG = 4.0
_REACH = 16.0  # of the ladder, over the highest frequency: close pairs of times see that far
_PIVOT = 0.1  # cycles a step
_SLOPES = (0.5, 5.0)  # the ladder's true slope tends to 4, that of one oscillator
_LOG_SD, _LOG_NOISE = (-1.0, 1.5), (-1.5, 2.0)  # normal priors, for data of unit variance
_WARM_ROUNDS, _RECORDS, _THIN = 4, 125, 2
_FIRST_POINTS = 2000
_MOST_WORK = 4e6  # points filtered by each chain in a round, beyond which it takes fewer steps

Term = tuple[float, float, float]  # an oscillator's frequency, quality and sd


def _log_normal(x: Any, mean: Any, sd: float) -> Any:
    return -0.5 * ((x - mean) / sd) ** 2 - math.log(sd * math.sqrt(math.tau))


def _ladder(log_bend: float, slope: float, level: float, highest: float) -> list[Term]:
    """The last rung fades in as the bend falls, so that the likelihood has no steps."""
    freq, terms = math.exp(log_bend), []
    while (room := math.log(_REACH * highest / freq, _RUNG)) > 0:
        sd = math.exp(level) * (freq / _PIVOT) ** (0.5 - 0.5 * slope)
        terms.append((freq, _BROAD, sd * math.sqrt(min(room, 1.0))))
        freq *= _RUNG
    return terms


def _first_rung(log_bend: float, slope: float) -> float:
    """Its log sd, less the level."""
    return (0.5 - 0.5 * slope) * (log_bend - math.log(_PIVOT))


def _terms(u: Array, laws: int, highest: float) -> list[Term]:
    """Every oscillator, the ladder's among them."""
    found: list[Any] = np.exp(u[1 + 3 * laws :]).reshape(-1, 3).tolist()
    return found + _ladder(u.item(1), u.item(2), u.item(3), highest) if laws else found


@cache
def _blank(count: int) -> Model:
    """So many oscillators, and a column for the mean beside that for the data."""
    blocks = [Block([[0.0, 1.0], [-1.0, -1.0]], [1.0, 0.0])] * count
    return assemble(blocks)._replace(start=np.zeros((2 * count, 2)))


def _assemble(terms: list[Term], noise: float) -> Model:
    """What `assemble` gives for these oscillators, in a third of the time."""
    blank = _blank(len(terms))
    values = blank.values.copy()
    F, W, _, loading, variance, _ = split(values)
    for i, (freq, quality, sd) in zip(range(0, len(F), 2), terms, strict=True):
        w, variance[0], loading[0, i] = math.tau * freq, noise**2, sd
        F[i, i + 1], F[i + 1, i], F[i + 1, i + 1] = w, -w, -w / quality
        W[i + 1, i + 1] = 2 * w / quality
    return blank._replace(values=values)


@dataclass(frozen=True, eq=False)
class OscillatorDraws(Draws):
    points: list[Point]
    means: Array
    highest: float
    on_grid: bool

    def __len__(self) -> int:
        return len(self.points)

    def _terms(self, row: int) -> Array:
        return np.array(_terms(*self.points[row], self.highest)).T

    def density(self, freq: Array, rows: Any) -> Array:
        found, z = np.empty((len(rows), len(freq))), np.exp(1j * math.tau * freq)
        for own, row in zip(found, rows, strict=True):
            centre, quality, sd = self._terms(row)[..., None]
            if not self.on_grid:
                x = (freq / centre) ** 2
                height = 2 * sd**2 / (math.pi * centre * quality)
                own[:] = (height / ((1 - x) ** 2 + x / quality**2)).sum(0)
                continue
            # The covariance is the real part of weight * pole^lag; the noise too has a density.
            root = np.sqrt(4 * quality**2 - 1)
            pole = np.exp(math.pi * centre / quality * (1j * root - 1))
            folded = sd**2 * (1 - 1j / root) * (1 - pole**2) / ((1 - pole * z) * (1 - pole / z))
            own[:] = 2 * folded.real.sum(0).clip(0) + 2 * math.exp(2 * self.points[row][0][0])
        return found

    def model(self, row: int, step: float, sd: float) -> GP:
        kernel = Sum(*(SHO(sd * s, step / f, quality) for f, quality, s in self._terms(row).T))
        return GP(kernel, sd * math.exp(self.points[row][0][0]), float(self.means[row] * sd))

    def resonances(self, row: int) -> tuple[Array, Array]:
        freq, quality, _ = self._terms(row)
        centres = freq * np.sqrt(1 - 0.25 / quality**2)
        return np.abs(centres - self.on_grid * np.rint(centres)), 0.5 * freq / quality

    def autocovariance(self, row: int, lags: Array) -> Array:
        gp = self.model(row, 1.0, 1.0)
        return gp.kernel(lags) + self.on_grid * gp.noise**2 * (lags == 0)


class OscillatorSampler:
    """Warmed-up reversible-jump chains. `highest` bounds the frequencies, in cycles a step."""

    atlas: Atlas

    def __init__(self, series: Sampled, highest: float, rng: np.random.Generator) -> None:
        self.sampled, self.highest, self.rng = series, highest, rng
        self.span = series.t[-1]
        self._use(min(len(series.t), _FIRST_POINTS))
        self.log_freq = (math.log(0.5 / self.span), math.log(highest))
        self.shapes = (math.log(_BROAD), math.log(20 * self.span)), _SLOPES
        scales = Scales(series.t, series.y, 1, rng)
        self.peaks = np.array([1 / p for p in scales.peaks if 1 / p < highest] or [highest / 3])

        noise, bend = math.log(0.5 * scales.roughness), float(np.mean(self.log_freq))
        self.states = [self._best_start([noise, bend, 2.0, 0.0], chain) for chain in range(CHAINS)]
        self._learn([[state] for state in self.states])
        self.kept: list[list[tuple[Point, float]]] = [[] for _ in range(CHAINS)]
        for _ in range(_WARM_ROUNDS):
            self._warm_up()
        while self.n < len(series.t):
            before = self.n
            self._use(min(len(series.t), 4 * before))
            self.atlas = self.atlas._replace(roots=self.atlas.roots * (before / self.n) ** 0.25)
            self._warm_up()

    def _use(self, n: int) -> None:
        """A long series is taken in by stages, as finding the mode needs only a part of it."""
        series, errors = self.sampled, self.sampled.data.variance
        variance = np.zeros(1) if errors is None else errors[:n] / series.sd**2
        steps, columns = (
            np.diff(series.t[:n], prepend=0.0),
            np.column_stack([np.ones(n), series.y[:n]]),
        )
        self.n, self.series = n, make_series(steps, columns, variance)

    def _warm_up(self) -> None:
        chains = [self._advance(chain, _THIN) for chain in range(CHAINS)]
        self._learn([[point for point, _ in chain[len(chain) // 4 :]] for chain in chains])

    def _best_start(self, law: list[float], chain: int) -> Point:
        """A power law, and in turn each of the periodogram's peaks that adds much to it."""
        best = np.array(law) + 0.2 * self.rng.standard_normal(4)
        best[1], best[3] = np.clip(best[1], *self.log_freq), best[3] - 0.7 * chain
        best[3] -= _first_rung(best[1], best[2])
        height = self._evaluate(best, 1)[0]
        for f in self.peaks if chain else ():
            for quality, log_sd in ((self.span, -0.7), (self.span, -2.0), (5.0, -0.7)):
                trial = _sorted(np.append(best, [math.log(f), math.log(quality), log_sd]), 1)
                if (new := self._evaluate(trial, 1)[0]) > height + 3:
                    best, height = trial, new
                    break
        return best, 1

    def _log_prior(self, u: Array, laws: int) -> float:
        (lowest, highest), triples = self.log_freq, u[1:].reshape(-1, 3).tolist()
        count, below = len(triples) - laws, lowest
        if not triples or count > _MOST_OSCILLATORS:
            return -math.inf
        total = (
            _log_normal(u.item(0), *_LOG_NOISE)
            + count * math.log(_ANOTHER)
            + math.lgamma(count + 1)
        )
        for i, (log_freq, shape, log_sd) in enumerate(triples):
            low, high = self.shapes[i < laws]
            if not (below <= log_freq <= highest and low <= shape <= high and abs(log_sd) < 20):
                return -math.inf
            below = lowest if i < laws else log_freq
            log_sd += _first_rung(log_freq, shape) if i < laws else 0.0
            total += _log_normal(log_sd, *_LOG_SD) - math.log((highest - lowest) * (high - low))
        return total if abs(u[0]) < 20 else -math.inf

    def _evaluate(self, u: Array, laws: int) -> tuple[float, float, float]:
        """The log posterior, and the mean's estimate and sd."""
        if (prior := self._log_prior(u, laws)) == -math.inf:
            return prior, 0.0, 0.0
        model = _assemble(_terms(u, laws, self.highest), math.exp(u[0]))
        d = len(model.start)
        final = np.empty((d + 2, d + 2))
        deviance = run(model, self.series, LANES, UNUSED, UNUSED, UNUSED, final)[0]
        if not math.isfinite(deviance):
            return -math.inf, 0.0, 0.0
        return prior - 0.5 * deviance, final[d, d + 1] / final[d, d], 1 / final[d, d]

    def _widths(self, u: Array, laws: int) -> Array:
        """Rough posterior sds, from how many independent stretches each term has."""
        widths = [0.1]
        for i, (log_freq, shape, _) in enumerate(u[1:].reshape(-1, 3).tolist()):
            cycles = self.span * math.exp(min(log_freq, self.log_freq[1]))
            quality = 1.0 if i < laws else math.exp(shape)
            loose = (0.5 + min(cycles / quality, self.n / 20)) ** -0.5
            frequency = min(0.5 * loose / quality + 0.03 / cycles, 1.0)
            widths += [frequency, 0.15, 0.1] if i < laws else [frequency, loose, 0.4 * loose]
        return np.array(widths)

    def _uncertainty(self, u: Array, laws: int) -> Array:
        return np.diag((0.7 * self._widths(u, laws)) ** 2)

    def _learn(self, chains: list[list[Point]]) -> None:
        """Map the posterior of whole models, and that of single terms."""
        self.atlas, pool = chart(chains, self._uncertainty), []
        for u, laws in (point for chain in chains for point in chain[:: len(chain) // 12 + 1]):
            pool += [[(own, int(i < laws))] for i, own in enumerate(u[1:].reshape(-1, 3))]
        self.pool = chart(pool, lambda own, law: self._uncertainty(np.append(0, own), law)[1:, 1:])

    def _birth(self) -> Point:
        """A term from the pool or the prior, or one at a peak; and whether it is a power law."""
        rng = self.rng
        if rng.random() < 0.5:
            return jump(self.pool, rng)
        law = rng.random() < 0.25
        log_freq, shape = (rng.uniform(*ends) for ends in (self.log_freq, self.shapes[law]))
        if not law and rng.random() < 0.5:
            peak = self.peaks[int(rng.random() * len(self.peaks))]
            log_freq = math.log(max(rng.normal(peak, 0.2 / self.span), 1e-300))
        log_sd = rng.normal(*_LOG_SD) - law * _first_rung(log_freq, shape)
        return np.array([log_freq, shape, log_sd]), int(law)

    def _log_birth(self, term: Array, law: int) -> float:
        (log_freq, shape, log_sd), (low, high) = term.tolist(), self.shapes[law]
        place = 1 / (self.log_freq[1] - self.log_freq[0])
        if not law:
            f = math.exp(min(log_freq, self.log_freq[1]))
            place = 1.5 * (place + f * np.exp(_log_normal(f, self.peaks, 0.2 / self.span)).mean())
        size = _log_normal(log_sd + law * _first_rung(log_freq, shape), *_LOG_SD)
        fresh = math.log(0.25 * place / (high - low)) + size
        return float(np.logaddexp(fresh, log_density(self.pool, term, law))) - math.log(2)

    def _resize(self, u: Array, laws: int) -> tuple[Array, int, float]:
        """Remove a term, add one, or do both; give the log proposal ratio."""
        move, ratio = self.rng.random(), 0.0
        if move < 0.7:
            i = int(self.rng.random() * (len(u) // 3))
            law, first = int(i < laws), 1 + 3 * i
            ratio += self._log_birth(u[first : first + 3], law) + math.log(len(u) // 3)
            u, laws = np.concatenate([u[:first], u[first + 3 :]]), laws - law
        if move > 0.3:
            term, law = self._birth()
            if law and laws:
                return u, laws, -math.inf
            u, laws = np.concatenate([u[:1], term, u[1:]] if law else [u, term]), laws + law
            ratio -= self._log_birth(term, law) + math.log(len(u) // 3)
        return _sorted(u, laws), laws, ratio

    def _propose(self, u: Array, laws: int) -> tuple[Array, int, float]:
        rng, atlas, move = self.rng, self.atlas, self.rng.random()
        if move < 0.3:
            new, new_laws = jump(atlas, rng)
            return new, new_laws, log_density(atlas, u, laws) - log_density(atlas, new, new_laws)
        if move < 0.45 and (new := stride(atlas, u, laws, rng)) is not u:
            return new, laws, 0.0
        if 0.45 <= move < 0.8:
            return self._resize(u, laws)
        # A sharp peak fixes its frequency to a small part of one cycle in the whole span.
        new, i = u.copy(), int(rng.random() * len(u))
        finest = 0.05 / (self.span * self.highest) if i % 3 == 1 and i > 3 * laws else self.n**-0.5
        new[i] += 2.0 * finest ** rng.random() * rng.standard_normal()
        return _sorted(new, laws), laws, 0.0

    def _advance(self, chain: int, thin: int) -> list[tuple[Point, float]]:
        (u, laws), records = self.states[chain], []
        height, mean, sd = self._evaluate(u, laws)
        for _ in range(_RECORDS):
            for _ in range(max(1, min(thin, int(_MOST_WORK / _RECORDS / self.n)))):
                new, new_laws, ratio = self._propose(u, laws)
                if ratio > -math.inf:
                    trial = self._evaluate(new, new_laws)
                    if -self.rng.standard_exponential() < trial[0] - height + ratio:
                        u, laws, (height, mean, sd) = new, new_laws, trial
            records.append(((u, laws), mean + sd * self.rng.standard_normal()))
        self.states[chain] = u, laws
        return records

    @property
    def affordable(self) -> float:
        """How many times `extend` is worth its cost."""
        return _MOST_WORK / (2 * _THIN * _RECORDS * (self.n + 200))

    def extend(self) -> OscillatorDraws:
        """Run on, and give all the draws since the warm-up."""
        for chain, kept in enumerate(self.kept):
            kept += self._advance(chain, 2 * _THIN)
        self._learn([[point for point, _ in kept] for kept in self.kept])
        points, means = zip(*(record for kept in self.kept for record in kept), strict=True)
        return OscillatorDraws(list(points), np.array(means), self.highest, self.sampled.on_grid)

    def forget(self) -> None:
        """Count the draws so far as more warm-up."""
        self.kept = [[] for _ in range(CHAINS)]


def _sorted(u: Array, laws: int) -> Array:
    triples = u[1 + 3 * laws :].reshape(-1, 3)
    triples[:] = triples[triples[:, 0].argsort()]
    return u
