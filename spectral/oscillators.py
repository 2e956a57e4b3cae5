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
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..core.passes import solve
from ..core.problem import Array, Model, make_series, split
from ..inference.gp import GP
from ..kernels import SHO, Block, Sum
from ..model.statespace import assemble
from .atlas import Point
from .draws import Draws
from .periodograms import lomb_scargle
from .series import Sampled

_MOST_OSCILLATORS = 10
_ANOTHER = 0.3  # the prior odds of one more oscillator
_BROAD = 0.6  # the least quality, and that of the ladder: below 0.71 there is no peak
_SHARP = 20.0  # times the span in steps: the quality beyond which an oscillator is a pure tone
_TONES, _PURER = 0.25, 40.0  # the prior share of those, and their range of log quality
_RUNG = 4.0
_REACH = 16.0  # of the ladder, over the highest frequency: close pairs of times see that far
_PIVOT = 0.1  # cycles a step
_SLOPES = (0.5, 5.0)  # the ladder's true slope tends to 4, that of one oscillator
_LOG_SD, _LOG_NOISE = (-1.0, 1.5), (-1.5, 2.0)  # normal priors, for data of unit variance
_LINES = 4  # that one look at the residuals suggests

Term = tuple[float, float, float]  # an oscillator's frequency, quality and sd


def _log_normal(x: float, mean: float, sd: float) -> float:
    return -0.5 * ((x - mean) / sd) ** 2 - math.log(sd * math.sqrt(math.tau))


def _ladder(log_bend: float, slope: float, level: float, highest: float) -> list[Term]:
    """The last rung fades in as the bend falls, so that the likelihood has no steps."""
    freq, terms = math.exp(log_bend), []
    while (room := math.log(_REACH * highest / freq, _RUNG)) > 0:
        sd = math.exp(level) * (freq / _PIVOT) ** (0.5 - 0.5 * slope)
        terms.append((freq, _BROAD, sd * math.sqrt(min(room, 1.0))))
        freq *= _RUNG
    return terms


def first_rung(log_bend: float, slope: float) -> float:
    """Its log sd, less the level."""
    return (0.5 - 0.5 * slope) * (log_bend - math.log(_PIVOT))


def _terms(u: Array, laws: int, highest: float) -> list[Term]:
    """Every oscillator, the ladder's among them."""
    found: list[Any] = np.exp(u[1 + 3 * laws :]).reshape(-1, 3).tolist()
    return found + _ladder(u.item(1), u.item(2), u.item(3), highest) if laws else found


def _gp(u: Array, laws: int, highest: float, mean: float, step: float, sd: float) -> GP:
    terms = [SHO(sd * size, step / f, quality) for f, quality, size in _terms(u, laws, highest)]
    return GP(Sum(*terms), sd * math.exp(u[0]), float(mean * sd))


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
    span: float

    def __len__(self) -> int:
        return len(self.points)

    def _terms(self, row: int) -> Array:
        """A pure tone keeps its variance, but is widened so that a grid of frequencies shows it."""
        freq, quality, sd = np.array(_terms(*self.points[row], self.highest)).T
        return np.array([freq, np.minimum(quality, _SHARP * self.span), sd])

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
        return _gp(*self.points[row], self.highest, self.means[row], step, sd)

    def resonances(self, row: int) -> tuple[Array, Array]:
        freq, quality, _ = self._terms(row)
        centres = freq * np.sqrt(1 - 0.25 / quality**2)
        return np.abs(centres - self.on_grid * np.rint(centres)), 0.5 * freq / quality

    def autocovariance(self, row: int, lags: Array) -> Array:
        gp = self.model(row, 1.0, 1.0)
        return gp.kernel(lags) + self.on_grid * gp.noise**2 * (lags == 0)


class Height(NamedTuple):
    log_posterior: float
    mean: float = 0.0  # of the series: its estimate, and the sd of that
    mean_sd: float = 0.0


class Target:
    """The posterior given the first `n` values. `highest` bounds frequencies, in cycles a step."""

    def __init__(self, series: Sampled, highest: float, n: int) -> None:
        self.highest, self.n, self.t, self.y = highest, n, series.t[:n], series.y[:n]
        self.log_freq = (math.log(0.5 / series.t[-1]), math.log(highest))
        self.shapes = (math.log(_BROAD), math.log(_SHARP * series.t[-1])), _SLOPES
        errors = series.data.variance
        self.variance = np.zeros(1) if errors is None else errors[:n] / series.sd**2
        columns = np.column_stack([np.ones(n), self.y])
        self.series = make_series(np.diff(self.t, prepend=0.0), columns, self.variance)

    def draw_term(self, law: int, rng: np.random.Generator) -> Array:
        """An oscillator or a power law from the prior."""
        log_freq, shape = (rng.uniform(*ends) for ends in (self.log_freq, self.shapes[law]))
        if not law and rng.random() < _TONES:
            shape = self.shapes[0][1] + _PURER * rng.random()
        return np.array([log_freq, shape, rng.normal(*_LOG_SD) - law * first_rung(log_freq, shape)])

    def log_term_prior(self, term: Sequence[float], law: int) -> float:
        (log_freq, shape, log_sd), (low, high) = term, self.shapes[law]
        (lowest, highest), share = self.log_freq, 1.0 if law else 1 - _TONES
        if not law and shape > high:
            low, high, share = high, high + _PURER, _TONES
        if not (lowest <= log_freq <= highest and low <= shape <= high and abs(log_sd) < 20):
            return -math.inf
        log_sd += first_rung(log_freq, shape) if law else 0.0
        return _log_normal(log_sd, *_LOG_SD) - math.log((highest - lowest) * (high - low) / share)

    def log_prior(self, u: Array, laws: int) -> float:
        terms = u[1:].reshape(-1, 3).tolist()
        count, places = len(terms) - laws, [term[0] for term in terms[laws:]]
        if not terms or count > _MOST_OSCILLATORS or abs(u[0]) > 20 or places != sorted(places):
            return -math.inf
        total = _log_normal(u.item(0), *_LOG_NOISE) + count * math.log(_ANOTHER)
        total += sum(self.log_term_prior(term, i < laws) for i, term in enumerate(terms))
        return total + math.lgamma(count + 1)  # for the orders that the oscillators could have had

    def __call__(self, u: Array, laws: int) -> Height:
        if (prior := self.log_prior(u, laws)) == -math.inf:
            return Height(prior)
        model = _assemble(_terms(u, laws, self.highest), math.exp(u[0]))
        deviance, *_, root = solve(model, self.series, final=True)
        if not math.isfinite(deviance):
            return Height(-math.inf)
        return Height(prior - 0.5 * deviance, root[0, 1] / root[0, 0], 1 / root[0, 0])

    def doubts(self, term: Array, law: int) -> Array:
        """Rough posterior variances of a term, from how many independent stretches it has."""
        cycles = max(self.t[-1], 1.0) * math.exp(min(term[0], self.log_freq[1]))
        quality = 1.0 if law else math.exp(term[1])
        loose = (0.5 + min(cycles / quality, self.n / 20)) ** -0.5
        frequency = min(0.5 * loose / quality + 0.03 / cycles, 1.0)
        return 0.5 * np.square([frequency, 0.15, 0.1] if law else [frequency, loose, 0.4 * loose])

    def covariance(self, u: Array, laws: int) -> Array:
        """A guess at that of a whole model."""
        terms = [self.doubts(term, i < laws) for i, term in enumerate(u[1:].reshape(-1, 3))]
        return np.diag(np.concatenate([[0.005], *terms]))

    def missed_lines(self, u: Array, laws: int) -> Array:
        """The frequencies at which one more tone would raise the likelihood fastest."""
        from scipy.signal import find_peaks

        height, yerr = self(u, laws), np.sqrt(np.broadcast_to(self.variance, self.n))
        gp = _gp(u, laws, self.highest, height.mean, 1.0, 1.0)
        others = gp.condition(self.t, self.y, yerr).loo()
        freq, power = lomb_scargle(self.t, (self.y - others.mean) / others.var, self.highest)
        tops = find_peaks(power)[0]
        tops = tops[np.argsort(-power[tops])[:_LINES]]
        left, right = power[tops] - power[tops - 1], power[tops] - power[tops + 1]
        return freq[tops] + freq[0] * (left - right) / (2 * (left + right) + 1e-300)
