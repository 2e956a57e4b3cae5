"""The peaks of a posterior spectrum, with intervals for their periods."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from ..core.problem import Array

if TYPE_CHECKING:
    import pandas as pd

_RISE = 1.5  # the least factor by which a peak stands above the troughs on both sides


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
        The variance that it adds to the troughs beside it.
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


def find_peaks(freq: Array, curves: Array, powers: Callable[[Array], Array], level: float) -> Peaks:
    """Follow each peak of the median of `curves`, shape (draws, freq), through the draws.

    `powers` gives some draws' variances between successive frequencies: (draws, intervals).
    """
    from scipy import signal

    median, found = np.median(curves, 0), []
    tops = signal.find_peaks(np.log(median), prominence=np.log(_RISE))[0]
    ends = [0, *tops, len(freq) - 1]
    troughs = [a + median[a : b + 1].argmin() for a, b in pairwise(ends)]
    floors = np.diff(freq[troughs]) * np.sqrt(median[troughs[1:]] * median[troughs[:-1]])
    excess = (np.median(powers(freq[troughs]), 0) - floors).clip(0)
    for power, (first, last) in zip(excess.tolist(), pairwise(troughs), strict=True):
        f, own = freq[first : last + 1], curves[:, first : last + 1]
        before = np.minimum.accumulate(own, 1)
        after = np.minimum.accumulate(own[:, ::-1], 1)[:, ::-1]
        standing = own > _RISE * np.maximum(before, after)
        standing[:, 1:-1] &= own[:, 1:-1] >= np.maximum(own[:, :-2], own[:, 2:])
        present = standing.any(1)
        if present.mean() < 0.5:
            continue
        # One over a resonance is a parabola, whose vertex lies between the grid's points.
        around = (own * standing)[present].argmax(1)[:, None] + [-1, 0, 1]
        x = f[around]
        slopes = np.diff(1 / np.take_along_axis(own[present], around, 1)) / np.diff(x)
        share = slopes[:, 0] / np.minimum(slopes[:, 0] - slopes[:, 1], -1e-300)
        periods = 2 / (x[:, 0] + x[:, 1] + share * (x[:, 2] - x[:, 0]))
        low, period, high = np.quantile(periods, [(1 - level) / 2, 0.5, (1 + level) / 2]).tolist()
        found.append(Peak(period, low, high, 1 / period, power, float(present.mean())))
    return Peaks(sorted(found, key=lambda peak: -peak.power))
