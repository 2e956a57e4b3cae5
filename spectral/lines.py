"""Pure tones and a straight trend, beside a continuous spectrum.

A tone has no density. It is shown as a Gaussian peak that holds its variance, and is as narrow as
the length of the series can resolve. A trend is shown in the same way, at frequency zero.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.problem import Array
from ..inference.gp import GP
from ..kernels import Cosine, Sum, Trend
from .draws import Draws

LOG_ODDS = -3.0  # of one more line, or of a trend
_WIDTH = 0.5  # the sd of a peak, in Fourier frequencies


@dataclass(frozen=True, eq=False)
class Lines:
    """The sum of a cos(2 pi f s) + b sin(2 pi f s), where s counts steps from a series' middle.

    At f = 0 the term is a s. Methods take times that count from the last value.
    """

    table: Array  # (lines, 3): a, b and f
    covariance: Array  # of the flattened table
    size: int  # of the series

    @classmethod
    def none(cls, size: int) -> Lines:
        return cls(np.zeros((0, 3)), np.zeros((0, 0)), size)

    @property
    def freq(self) -> Array:
        return self.table[:, 2]

    def plus(self, freq: float) -> Lines:
        table = np.vstack([self.table, [0.0, 0.0, freq]])
        return Lines(table, np.pad(self.covariance, (0, 3)), self.size)

    def only(self, kept: Any) -> Lines:
        return Lines(
            self.table[kept], self.covariance[kept.repeat(3)][:, kept.repeat(3)], self.size
        )

    def moved(self, change: Array, covariance: Array) -> Lines:
        """No frequency moves far at once, or reaches either end of the spectrum."""
        table, reach = self.table + change.reshape(-1, 3), 0.25 / self.size
        near = table[:, 2].clip(self.freq - reach, self.freq + reach).clip(4 * reach, 0.5 - reach)
        table[:, 2] = np.where(self.freq % 0.5 == 0, self.freq, near)
        return Lines(table, covariance, self.size)

    def values(self, time: Any) -> Array:
        s, total = time + self.size // 2, np.zeros(len(time))
        for a, b, f in self.table:
            total += math.hypot(a, b) * np.cos(math.tau * f * s - math.atan2(b, a)) if f else a * s
        return total

    def subtract(self, y: Array) -> Array:
        return y - self.values(np.arange(1 - len(y), 1))

    def slopes(self, time: Array) -> Array:
        """Those of `values` for the flattened table: (entries, time)."""
        s, found = time + self.size // 2, np.zeros((*self.table.shape, len(time)))
        for rows, (a, b, f) in zip(found, self.table, strict=True):
            rows[0] = np.cos(math.tau * f * s) if f else s
            if f % 0.5:
                rows[1] = np.sin(math.tau * f * s)
                rows[2] = math.tau * s * (b * rows[0] - a * rows[1])
        return found.reshape(-1, len(time))

    def powers(self) -> Array:
        """The variance of each line."""
        squares = (self.table[:, :2] ** 2).sum(1)
        return squares * np.where(self.freq % 0.5, 0.5, np.where(self.freq, 1, self.size**2 / 12))

    def strengths(self) -> Array:
        """Each amplitude over its standard error."""
        variances = np.diag(self.covariance).reshape(-1, 3)[:, :2].max(1)
        return np.sqrt((self.table[:, :2] ** 2).sum(1) / (variances + 1e-300))

    def occam(self) -> Array:
        """The log of each line's prior odds, and of the share of its prior that the data leave."""
        strength = np.log(self.strengths() + 2)
        return LOG_ODDS - np.where(self.freq > 0, math.log(self.size) + 3 * strength, 2 + strength)

    def log_odds(self) -> Array:
        """That each line is there at all, by Wald's and Laplace's approximations."""
        return self.strengths() ** 2 / 2 + self.occam()

    def draw(self, count: int, rng: np.random.Generator) -> list[Lines]:
        """A doubtful line has no amplitude in its share of the draws."""
        sd = np.sqrt(np.diag(self.covariance))
        correlation = self.covariance / (np.outer(sd, sd) + 1e-300)
        normal = rng.multivariate_normal(0 * sd, correlation, count, "ignore", method="eigh")
        tables = self.table + (sd * normal).reshape(count, -1, 3)
        tables[rng.logistic(size=tables.shape[:2]) > self.log_odds(), :2] = 0.0
        return [replace(self, table=table) for table in tables]


@dataclass(frozen=True, eq=False)
class LinedDraws(Draws):
    """Each draw of a continuous spectrum, with a draw of the lines."""

    rest: Draws
    estimate: Lines
    lines: list[Lines]

    def __len__(self) -> int:
        return len(self.rest)

    @property
    def _width(self) -> float:
        return _WIDTH / self.estimate.size

    def density(self, freq: Array, rows: Any) -> Array:
        found, picked = self.rest.density(freq, rows), [self.lines[row] for row in rows]
        centres, powers = np.transpose([(own.freq, own.powers()) for own in picked], (1, 2, 0))
        for centre, power in zip(centres[..., None], powers[..., None], strict=True):
            for image in (centre, -centre, 1 - centre):
                near = np.abs(freq - image[0]) < 12 * self._width
                shape = np.exp(-0.5 * ((freq[near] - image) / self._width) ** 2)
                found[:, near] += power * shape / (self._width * math.sqrt(math.tau))
        return found

    def distribution(self, row: int, freq: Array) -> Array:
        from scipy.special import ndtr

        centre, ends = self.lines[row].freq, np.append(0.0, freq)[:, None]
        below = ndtr((ends - np.array([[centre], [-centre], [1 - centre]])) / self._width).sum(0)
        return self.rest.distribution(row, freq) + (below[1:] - below[0]) @ self.lines[row].powers()

    def resonances(self, row: int) -> tuple[Array, Array]:
        (centres, widths), freq = self.rest.resonances(row), self.lines[row].freq
        return np.append(centres, freq), np.append(widths, np.full(len(freq), self._width))

    def autocovariance(self, row: int, lags: Array) -> Array:
        waves = np.cos(math.tau * np.outer(lags, self.lines[row].freq))
        return self.rest.autocovariance(row, lags) + waves @ self.lines[row].powers()

    def predict(self, row: int, t: Array, y: Array, yerr: Any, ahead: Array) -> tuple[Array, Array]:
        mean, variance = self.rest.predict(row, t, y - self.lines[row].values(t), yerr, ahead)
        return mean + self.lines[row].values(ahead), variance

    def model(self, row: int, step: float, sd: float) -> GP:
        gp, lines = self.rest.model(row, step, sd), self.lines[row]
        pairs = zip(lines.freq.tolist(), np.sqrt(lines.powers()).tolist(), strict=True)
        terms = [Cosine(sd * size, step / f) if f else Trend(2, 0.0) for f, size in pairs if size]
        return GP(Sum(gp.kernel, *terms), gp.noise, gp.mean) if terms else gp
