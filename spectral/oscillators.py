"""The posterior for uneven times: any number of oscillators, a bending power law, and noise.

The power law is a ladder of broad oscillators, whose frequencies rise from the bend by factors
of 4 and whose variances go as frequency^(1 - slope). So every model is a sum of oscillators, with
the Kalman filter's exact likelihood. The mean has a flat prior, and is integrated out.

A model is a vector: the log of the noise's sd; (log bend, slope, log sd) if there is a power law;
and (log frequency, log quality, log sd) for each oscillator, in order of frequency.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.problem import UNUSED, Array, make_series
from ..core.run import LANES, run
from ..inference.gp import GP
from ..kernels import SHO, Block, Sum
from ..model.scales import Scales
from ..model.statespace import assemble
from .atlas import Point, chart, jump, log_density, stride
from .draws import CHAINS, Draws
from .sampling import Sampled

_MOST_OSCILLATORS = 10
_ANOTHER = 0.4  # the prior odds of one more oscillator
_BROAD = 0.6  # the least quality, and that of the ladder: below 0.71 there is no peak
_RUNG = 4.0
_SLOPES = (0.5, 4.0)
_LOG_SD, _LOG_NOISE = (-1.0, 1.5), (-1.5, 2.0)  # normal priors, for data of unit variance
_WARM_ROUNDS, _RECORDS, _THIN = 4, 125, 2
_MOST_WORK = 4e6  # points filtered by each chain in a round, beyond which it takes fewer steps


def _log_normal(x: Any, mean: Any, sd: float) -> Any:
    return -0.5 * ((x - mean) / sd) ** 2 - math.log(sd * math.sqrt(math.tau))


def _terms(u: Array, laws: int, highest: float) -> list[tuple[float, float, float]]:
    """The frequency, quality and sd of every oscillator, the ladder's among them."""
    found = [
        (f, quality, sd) for f, quality, sd in np.exp(u[1 + 3 * laws :]).reshape(-1, 3).tolist()
    ]
    if laws:
        bend, slope, sd = math.exp(u[1]), float(u[2]), math.exp(u[3])
        rungs = range(1 + int(math.log(2 * highest / bend, _RUNG)))
        shares = [_RUNG ** (j * (1 - slope)) for j in rungs]
        found += [(bend * _RUNG**j, _BROAD, sd * math.sqrt(shares[j] / sum(shares))) for j in rungs]
    return found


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

    def __init__(self, series: Sampled, highest: float, rng: np.random.Generator) -> None:
        self.sampled, self.highest, self.rng = series, highest, rng
        self.n, self.span, errors = len(series.t), series.t[-1], series.data.variance
        variance = np.zeros(1) if errors is None else errors / series.sd**2
        columns = np.column_stack([np.ones(self.n), series.y])
        self.series = make_series(np.diff(series.t, prepend=0.0), columns, variance)
        self.log_freq = (math.log(0.5 / self.span), math.log(highest))
        self.log_quality = (math.log(_BROAD), math.log(20 * self.span))
        scales = Scales(series.t, series.y, 1, rng)
        self.peaks = np.array([1 / p for p in scales.peaks if 1 / p < highest] or [highest / 3])

        noise, bend = math.log(0.5 * scales.roughness), float(np.mean(self.log_freq))
        self.states = [self._best_start([noise, bend, 2.0, 0.0], chain) for chain in range(CHAINS)]
        self.atlas = chart([[state] for state in self.states], self._uncertainty)
        self.kept: list[list[tuple[Point, float]]] = [[] for _ in range(CHAINS)]
        for _ in range(_WARM_ROUNDS):
            chains = [self._advance(chain, _THIN) for chain in range(CHAINS)]
            points = [[point for point, _ in chain[len(chain) // 4 :]] for chain in chains]
            self.atlas = chart(points, self._uncertainty)

    def _best_start(self, law: list[float], chain: int) -> Point:
        """A power law, and in turn each of the periodogram's peaks that adds much to it."""
        best = np.array(law) + 0.2 * self.rng.standard_normal(4)
        best[1], best[3] = np.clip(best[1], *self.log_freq), best[3] - 0.7 * chain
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
            low, high = _SLOPES if i < laws else self.log_quality
            if not (below <= log_freq <= highest and low <= shape <= high and abs(log_sd) < 20):
                return -math.inf
            below = lowest if i < laws else log_freq
            total += _log_normal(log_sd, *_LOG_SD) - math.log((highest - lowest) * (high - low))
        return total if abs(u[0]) < 20 else -math.inf

    def _evaluate(self, u: Array, laws: int) -> tuple[float, float, float]:
        """The log posterior, and the mean's estimate and sd."""
        if (prior := self._log_prior(u, laws)) == -math.inf:
            return prior, 0.0, 0.0
        blocks = [
            Block([[0.0, math.tau * f], [-math.tau * f, -math.tau * f / quality]], [sd, 0.0])
            for f, quality, sd in _terms(u, laws, self.highest)
        ]
        d = 2 * len(blocks)
        model = assemble(blocks, math.exp(2 * u[0]))._replace(start=np.zeros((d, 2)))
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
            widths += [frequency, 0.15 if i < laws else loose, 0.4 * loose]
        return np.array(widths)

    def _uncertainty(self, u: Array, laws: int) -> Array:
        return np.diag((0.7 * self._widths(u, laws)) ** 2)

    def _log_birth(self, triple: Array, law: bool) -> float:
        """The density of a newborn term: the prior's, but half of all oscillators are on a peak."""
        low, high = _SLOPES if law else self.log_quality
        place = 1 / (self.log_freq[1] - self.log_freq[0])
        if not law:
            f = math.exp(triple[0])
            place = (place + f * np.exp(_log_normal(f, self.peaks, 0.2 / self.span)).mean()) / 2
        return math.log(place / (high - low)) + _log_normal(triple[2], *_LOG_SD)

    def _resize(self, u: Array, laws: int) -> tuple[Array, int, float]:
        """Add or remove the power law or an oscillator; give the log proposal ratio."""
        rng, law, count = self.rng, self.rng.random() < 0.25, len(u) // 3 - laws
        if laws if law else rng.random() < 0.5:
            if not (law or count):
                return u, laws, -math.inf
            first = 1 if law else 1 + 3 * (laws + int(rng.random() * count))
            ratio = self._log_birth(u[first : first + 3], law) + (0 if law else math.log(count))
            return np.append(u[:first], u[first + 3 :]), laws - law, ratio
        shape = rng.uniform(*(_SLOPES if law else self.log_quality))
        triple = np.array([rng.uniform(*self.log_freq), shape, rng.normal(*_LOG_SD)])
        if law:
            return np.concatenate([u[:1], triple, u[1:]]), 1, -self._log_birth(triple, law)
        if rng.random() < 0.5:
            triple[0] = math.log(max(rng.normal(rng.choice(self.peaks), 0.2 / self.span), 1e-300))
        ratio = -self._log_birth(triple, law) - math.log(count + 1)
        return _sorted(np.append(u, triple), laws), laws, ratio

    def _propose(self, u: Array, laws: int) -> tuple[Array, int, float]:
        rng, atlas, move = self.rng, self.atlas, self.rng.random()
        if move < 0.35:
            new, new_laws = jump(atlas, rng)
            return new, new_laws, log_density(atlas, u, laws) - log_density(atlas, new, new_laws)
        if move < 0.55 and (new := stride(atlas, u, laws, rng)) is not u:
            return new, laws, 0.0
        if 0.55 <= move < 0.72:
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
        return 0.5 * _MOST_WORK / (2 * _THIN * _RECORDS * (self.n + 200))

    def extend(self) -> OscillatorDraws:
        """Run on, and give all the draws since the warm-up."""
        for chain, kept in enumerate(self.kept):
            kept += self._advance(chain, 2 * _THIN)
        points, means = zip(*(record for kept in self.kept for record in kept), strict=True)
        return OscillatorDraws(list(points), np.array(means), self.highest, self.sampled.on_grid)


def _sorted(u: Array, laws: int) -> Array:
    triples = u[1 + 3 * laws :].reshape(-1, 3)
    triples[:] = triples[triples[:, 0].argsort()]
    return u
