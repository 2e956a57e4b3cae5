"""The periods that stand out in a series, as places to start a search."""

import math
from functools import cached_property

import numpy as np

from ..core.problem import Array

_PEAKS = 6
_MOST_CELLS = 2**20


class Periods:
    """Nothing is computed until it is asked for. Times start at zero, and `gaps` are positive."""

    def __init__(self, elapsed: Array, gaps: Array, values: Array) -> None:
        self._elapsed, self._gaps, self._values = elapsed, gaps, values

    @cached_property
    def peaks(self) -> list[float]:
        """In turn the strongest, and the highest above their neighbours."""
        return self.find(self._values)

    def find(self, values: Array) -> list[float]:
        """The peaks of other values at the same times."""
        from scipy.ndimage import maximum_filter1d, uniform_filter1d

        power, duration, padding = self._periodogram(values / (values.std() or 1.0))
        if self._cadence:  # faster peaks only echo these, and `relatives` will offer them
            power = power[: int(0.5 * self._cadence * duration) + 2]
        local = np.flatnonzero(power == maximum_filter1d(power, 2 * padding + 1))
        local = local[local >= padding]
        background = np.exp(uniform_filter1d(np.log(power + 1e-30), 40 * padding)[local])
        ranks = [local[np.argsort(-power[local] / level)[:_PEAKS]] for level in (1, background)]
        return [duration / k for k in dict.fromkeys(np.column_stack(ranks).ravel().tolist())]

    def relatives(self, period: float) -> list[float]:
        """Periods that are easily mistaken for this one: multiples, fractions and aliases."""
        related = [period * factor for factor in (2, 3, 1 / 2, 1 / 3)]
        if rate := self._cadence:
            slowest = abs(math.remainder(1 / period, rate))
            aliases = [slowest, *(k * rate + sign * slowest for k in (1, 2) for sign in (-1, 1))]
            related += [1 / f for f in aliases if f > 0 and abs(f * period - 1) > 1e-6]
        return related

    @property
    def shortest(self) -> float:
        """Two steps, if the times lie on a grid: any shorter period is an alias. Otherwise zero."""
        cell, regular = self._grid
        return 2 * cell * regular

    @cached_property
    def _cadence(self) -> float:
        """The frequency at which irregular times nearly repeat, as nightly ones do, or zero."""
        count = len(self._elapsed)
        window, duration, _ = self._periodogram(np.full(count, 1 / count))
        first = int(0.25 * duration / np.median(self._gaps))  # slower peaks come from gaps
        strong = first + np.flatnonzero(window[first:] > 0.5 + 5 / count)
        if first <= 8 or not len(strong):
            return 0.0
        strong = strong[strong < 1.2 * strong[0]]
        return float(strong[window[strong].argmax()] / duration)

    @cached_property
    def _grid(self) -> tuple[float, bool]:
        """The length of a cell, and whether the times lie on cells already."""
        shortest = float(np.quantile(self._gaps, 0.1))
        multiples = self._gaps / shortest
        regular = bool(np.abs(multiples - np.rint(multiples)).max() < 0.15)
        return max(shortest if regular else shortest / 4, self._gaps.sum() / _MOST_CELLS), regular

    def _periodogram(self, values: Array) -> tuple[Array, float, int]:
        """Give (power, duration, padding): entry k is at the frequency k / duration.

        Each value is shared between the two nearest cells of a grid, so that one FFT stands in
        for Lomb and Scargle's sums.
        """
        from scipy.fft import next_fast_len, rfft

        cell, regular = self._grid
        share, below = np.modf(np.rint(self._elapsed / cell) if regular else self._elapsed / cell)
        cells = np.concatenate([below, below + 1]).astype(int)
        grid = np.bincount(cells, np.concatenate([values * (1 - share), values * share]))
        padding = 8 if len(grid) < _MOST_CELLS / 4 else 2
        size = next_fast_len(padding * len(grid), real=True)
        amplitude = np.abs(rfft(grid.astype(np.float32), size)[: size // (2 if regular else 4) + 1])
        if not regular:  # sharing smooths the series
            amplitude /= np.sinc(np.arange(len(amplitude), dtype=np.float32) / size) ** 2
        return amplitude**2, size * cell, padding
