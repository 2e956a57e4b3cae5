"""The peaks of a posterior spectrum, with intervals for their periods."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from ..core.problem import Array

if TYPE_CHECKING:
    import pandas as pd

_RISE = math.log(2)  # of a peak's log density, over the troughs beside it

Resonances = Callable[[int], tuple[Array, Array]]  # a draw's poles: frequencies and half-widths


@dataclass(frozen=True)
class Peak:
    """A local maximum of the spectrum.

    Attributes
    ----------
    period, low, high : float
        The posterior median of its period, in time units, and the interval for that.
    freq : float
        One over `period`.
    power : float
        Its variance above the higher of the troughs beside it.
    probability : float
        The share of draws that have such a peak.
    """

    period: float
    low: float
    high: float
    freq: float
    power: float
    probability: float


class Peaks(tuple[Peak, ...]):
    """A tuple of `Peak`, strongest first, that prints as a table."""

    def to_frame(self) -> pd.DataFrame:
        """Make a table with a row for each peak."""
        import pandas as pd

        return pd.DataFrame(map(asdict, self), columns=[field.name for field in fields(Peak)])

    def __repr__(self) -> str:
        rows = [[field.name for field in fields(Peak)]]
        rows += [[f"{value:.6g}" for value in asdict(peak).values()] for peak in self]
        lines = ("".join(f"{cell:>13}" for cell in row) for row in rows)
        return "\n".join(lines) if self else "no peaks"


def find_peaks(
    freq: Array,
    curves: Array,
    powers: Callable[[Array], Array],
    resonances: Resonances,
    level: float,
    folded: bool,
) -> Peaks:
    """Follow each peak of the median of `curves`, shape (draws, freq), through the draws.

    `powers` gives some draws' variances between successive frequencies: (draws, intervals).
    A `folded` spectrum is mirrored at its last frequency, and so can have a peak there.
    """
    from scipy import signal

    top, logs = freq[-1], np.log(curves)
    if folded:
        freq, logs = np.append(freq, 2 * top - freq[-2::-1]), np.hstack([logs, logs[:, -2::-1]])
    median = np.median(logs, 0)
    tops = signal.find_peaks(median, prominence=_RISE)[0]
    troughs = [a + median[a : b + 1].argmin() for a, b in pairwise([0, *tops, len(freq) - 1])]
    found, edges, floors = [], [], []
    for summit, (first, last) in zip(tops, pairwise(troughs), strict=True):
        own = slice(first, last + 1)
        places = _summits(freq[own], logs[:, own], median[own], resonances)
        if (probability := len(places) / len(logs)) >= 0.5 and freq[summit] <= top:
            found.append((1 / np.minimum(places, 2 * top - places), probability))
            floors.append(max(median[first], median[last]))
            feet = first + np.flatnonzero(median[own] <= floors[-1])
            edges += [freq[feet[feet < summit][-1]], min(freq[feet[feet > summit][0]], top)]
    if not found:
        return Peaks()
    excess = np.median(powers(np.array(edges)), 0)[::2] - np.exp(floors) * np.diff(edges)[::2]
    peaks = []
    for (periods, probability), power in zip(found, excess.clip(0).tolist(), strict=True):
        low, period, high = np.quantile(periods, [(1 - level) / 2, 0.5, (1 + level) / 2]).tolist()
        peaks.append(Peak(period, low, high, 1 / period, power, probability))
    return Peaks(sorted(peaks, key=lambda peak: -peak.power))


def _summits(freq: Array, logs: Array, median: Array, resonances: Resonances) -> Array:
    """In each row that has peaks, the frequency of that where the median is highest."""
    before = np.minimum.accumulate(logs, 1)
    after = np.minimum.accumulate(logs[:, ::-1], 1)[:, ::-1]
    standing = logs > _RISE + np.maximum(before, after)
    standing[:, 1:-1] &= logs[:, 1:-1] >= np.maximum(logs[:, :-2], logs[:, 2:])
    heights = np.where(standing, median, -np.inf)[present := standing.any(1)]
    around: Array = heights.argmax(1)[:, None] + [-1, 0, 1]
    x = freq[around]
    slopes = (rises := np.diff(np.take_along_axis(logs[present], around, 1))) / np.diff(x)
    share = slopes[:, 0] / np.maximum(slopes[:, 0] - slopes[:, 1], 1e-300)
    places = (x[:, 0] + x[:, 1] + share * (x[:, 2] - x[:, 0])) / 2
    # A parabola misplaces a peak that is narrower than the grid, but its pole shows where it is.
    rows = np.flatnonzero(present)
    for i in np.flatnonzero(rises[:, 0] - rises[:, 1] > _RISE):
        centres, widths = resonances(rows[i])
        inside = (x[i, 0] < centres) & (centres < x[i, 2]) & (widths < x[i, 2] - x[i, 0])
        if inside.any():
            places[i] = centres[inside][widths[inside].argmin()]
    return places
