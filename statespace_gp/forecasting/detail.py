"""The fixed part of long seasons: the harmonics that are too many or too slow for the filter.

Over k whole cycles, harmonic j is bin j k of the Fourier transform, and the bins around it show
how much power chance puts there. Each harmonic is shrunk by that background.
"""

from typing import NamedTuple

import numpy as np

from ..core.problem import Array
from .schedule import Periods
from .structure import harmonics

LONGEST_DRIFTING = 2500  # steps; a longer season is wholly fixed
_SHORTEST = 25  # steps; a shorter season has every harmonic in the filter
_MOST_CYCLES = 16  # older ones say little about the present shape
_CAUTION = 1.5  # a harmonic is dropped unless its power is this many times the background
_NEIGHBOURS = 2  # harmonics on each side that share a background


class Detail(NamedTuple):
    period: float
    shape: Array  # at equally spaced phases, from time zero
    variance: float  # of the error in the shape

    def at(self, t: Array) -> Array:
        phases = np.linspace(0.0, self.period, len(self.shape) + 1)
        return np.interp(t % self.period, phases, np.append(self.shape, self.shape[0]))


def find_details(t: Array, y: Array, periods: Periods) -> tuple[list[Detail], Periods]:
    """The detail of the periods that have any, and the periods that the filter must hold."""
    cycles = {period: _usable_cycles(t, period) for period in periods}
    drifting = tuple(p for p in periods if p <= LONGEST_DRIFTING or not cycles[p])
    details: list[Detail] = []
    for period in reversed(periods):
        if cycles[period] and all(longer.period % period for longer in details):
            wanted = _wanted(period, periods, drifting)
            details.append(_detail(t, y, period, cycles[period], wanted))
    return details, drifting


def _usable_cycles(t: Array, period: float) -> int:
    """It takes two cycles, of which a third is observed."""
    cycles = min(int((t[-1] - t[0] + 1) / period), _MOST_CYCLES)
    if period < _SHORTEST or cycles < 2:
        return 0
    return cycles if 3 * np.count_nonzero(t > t[-1] - cycles * period) > cycles * period else 0


def _wanted(period: float, periods: Periods, drifting: Periods) -> Array:
    """Mark the harmonics that are not states, and that no other season can be mistaken for."""
    numbers = np.arange(round(period) // 2 + 1)
    wanted = numbers > 0
    modelled = dict(zip(drifting, harmonics(drifting), strict=True))
    for other in periods:
        ratio = period / other
        if period % other == 0:
            wanted[round(ratio) * np.array(modelled.get(other, []), int)] = False
        elif ratio > 1:
            wanted &= np.abs(numbers - ratio * np.rint(numbers / ratio).clip(1)) > 1.5
    return wanted


def _detail(t: Array, y: Array, period: float, cycles: int, wanted: Array) -> Detail:
    size = round(period)
    ticks = np.floor(t[-1] * size / period + 1e-9) + np.arange(1 - cycles * size, 1)
    grid, first = ticks * (period / size), max(np.searchsorted(t, t[-1] - cycles * period) - 1, 0)
    t, y, detail = t[first:], y[first:], Detail(period, np.zeros(size), 0.0)
    for _ in range(3):  # each round fills the gaps with the shape found so far
        values = np.interp(grid, t, y - detail.at(t)) + detail.at(grid)
        spectrum, variance = _shrunk(values, cycles, wanted)
        detail = Detail(period, np.roll(np.fft.irfft(spectrum, size), int(ticks[0])), variance)
    return detail


def _shrunk(values: Array, cycles: int, wanted: Array) -> tuple[Array, float]:
    """The transform of one cycle of the wanted harmonics, and the variance of its error."""
    size, index = len(values) // cycles, np.arange(len(values))
    slope = (values[-size:].mean() - values[:size].mean()) / (len(values) - size)
    bins = np.fft.fft(values - slope * index).reshape(size, cycles) / cycles
    power = np.abs(bins) ** 2
    # Dividing by a random walk's spectrum keeps the slowest bins from swamping their neighbours.
    walk = np.sin(np.pi * index.clip(1) / len(values)).reshape(size, cycles) ** -2.0
    between = (power / walk)[:, 1:].mean(1)
    around = np.mean([np.roll(between, k) for k in range(1 - _NEIGHBOURS, 1 + _NEIGHBOURS)], 0)
    half = slice(len(wanted))
    background = walk[half, 0] * around[half]
    kept = wanted * np.maximum(1 - _CAUTION * background / np.maximum(power[half, 0], 1e-300), 0.0)
    return kept * bins[half, 0], 2 * float(np.sum(kept * background)) / size**2
