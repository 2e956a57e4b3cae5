"""The covariance function of a spectral density, to nearly full precision at any lag.

The density is replaced by polynomials on adaptive panels, whose products with a cosine have exact
integrals however fast it oscillates (Filon's method). The result is tabulated in the same way.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import legendre

from ...core.problem import Array
from .target import Function, evaluate

_TERMS = 16
_NODES = legendre.leggauss(32)[0]
_TO_LEGENDRE = np.linalg.inv(legendre.legvander(_NODES, 31)).T
_QUADRATURE = 2 * _TO_LEGENDRE[:, 0] * legendre.legvander(_NODES, _TERMS - 1).T
_AT_ENDS = legendre.legvander(np.array([-1.0, 1.0]), _TERMS - 1).T
_PER_OCTAVE = 512  # frequencies at which to look for peaks
_OCTAVES = 90  # on each side of frequency 1
_MOST_PANELS = 2000


class Panels(NamedTuple):
    """Legendre series on intervals, in order. Those that did not converge hold NaN."""

    centres: Array
    radii: Array
    series: Array

    def __call__(self, x: Array) -> Array:
        i = np.searchsorted(self.centres[1:] - self.radii[1:], x, "right")
        u = (x - self.centres[i]) / self.radii[i]
        inside = legendre.legval(u.clip(-1, 1), self.series.T[:, i], tensor=False)
        return np.where(u > 1, np.nan, inside)


def _bisect(
    function: Callable[[Array], Array], edges: Array, slack: Callable[[Array], Any], most: int
) -> Panels:
    """Halve panels until each one's error is below `slack(radius)`, or there are too many."""
    centres, radii, done = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2, []
    while len(centres):
        # Points just inside the ends reveal a jump that lies beyond the outermost node.
        x = centres[:, None] + radii[:, None] * np.append(_NODES, [1e-13 - 1, 1 - 1e-13])
        values = function(x.ravel()).reshape(x.shape)
        series = values[:, :-2] @ _TO_LEGENDRE
        ends = np.abs(series[:, :_TERMS] @ _AT_ENDS - values[:, -2:]).max(1)
        error = np.maximum(np.abs(series[:, _TERMS:]).max(1), ends / 300)
        good = error <= slack(radii) + 1e-14 * np.abs(values).max(1)
        most -= len(centres)
        halve = ~good & (np.cumsum(~good) <= most / 4) & (radii > 1e-15 * centres)
        series[~good] = np.nan
        done.append(np.column_stack([centres, radii, series[:, :_TERMS]])[~halve])
        centres, radii = centres[halve], radii[halve] / 2
        centres, radii = np.ravel([centres - radii, centres + radii], "F"), radii.repeat(2)
    table = np.vstack(done)
    table = table[np.argsort(table[:, 0])]
    return Panels(table[:, 0], table[:, 1], table[:, 2:])


class FourierTransform:
    """k(tau) = the integral over f > 0 of density(f) cos(2 pi f tau). It keeps only numbers."""

    def __init__(self, density: Function, angular: bool) -> None:
        f = 2.0 ** (
            (np.arange(-_OCTAVES * _PER_OCTAVE, _OCTAVES * _PER_OCTAVE) + 0.4) / _PER_OCTAVE
        )
        mass = f * evaluate(density, f)
        known = np.flatnonzero(np.isfinite(mass))
        if not known.size or not np.abs(mass[known]).max() > 0:
            raise ValueError("function must be positive at some frequency between 1e-27 and 1e27")
        # Formulas break down at the extremes, as 0 / 0 and as inf * 0.
        f, mass = f[known[0] : known[-1] + 1], mass[known[0] : known[-1] + 1]
        lowest, peak = f[0], np.abs(mass[np.isfinite(mass)]).max()

        def checked(x: Array) -> Array:
            values = evaluate(density, x := np.maximum(x, lowest))
            if (bad := ~((values * x > -1e-13 * peak) & (values < math.inf))).any():
                raise ValueError(
                    "function is no spectral density: it must be finite and not negative, but is "
                    f"{values[bad][0]:g} at frequency {x[bad][0]:g}"
                )
            return values

        checked(f[~((mass >= 0) & (mass < math.inf))])
        if max(mass[0], mass[-1]) > 1e-9 * peak:
            raise ValueError(
                "function must have a finite integral, which is the variance, but falls too slowly "
                f"towards frequency {'zero' if mass[0] > mass[-1] else 'infinity'}"
            )
        total = mass.sum() * math.log(2) / _PER_OCTAVE
        first, last = np.flatnonzero(mass > 1e-16 * total)[[0, -1]]
        # One panel can start on all the low frequencies where the density is level.
        level = np.abs(mass / f - mass[first] / f[first]) <= 1e-3 * mass[first] / f[first]
        first += np.argmin(level[first:])
        octaves = f[max(first - 1, 0) : last + _PER_OCTAVE : _PER_OCTAVE]
        inner = mass[1:-1]
        tops = 1 + np.flatnonzero(
            (inner > mass[:-2]) & (inner >= mass[2:]) & (inner > 1e-14 * peak)
        )
        tops = tops[np.argsort(-mass[tops])[:50]]
        around = f[(tops[:, None] + [-16, -2, 2, 16]).clip(0, len(f) - 1)]
        edges = np.unique(np.concatenate([[0.0], octaves, around.ravel()]))
        panels = _bisect(checked, edges, lambda radii: 2e-15 * total / radii, _MOST_PANELS)
        rough = np.isnan(panels.series[:, 0])
        x = panels.centres[rough, None] + panels.radii[rough, None] * _NODES
        series = checked(x.ravel()).reshape(x.shape) @ _TO_LEGENDRE
        panels.series[rough] = series[:, :_TERMS]
        doubt = panels.radii[rough] @ np.abs(series[:, _TERMS:]).sum(1) / total
        if doubt > 1e-7:
            raise ValueError(
                f"function is too irregular to integrate: {len(rough):,} pieces leave a relative "
                f"error of {doubt:.1e}. Smooth it, or pass its covariance to from_covariance"
            )
        turn, sides = (1.0, 2.0) if angular else (math.tau, 1.0)
        self._centres, self._radii = turn * panels.centres, turn * panels.radii
        self._series = sides * panels.radii[:, None] * panels.series
        self.variance = float(2 * self._series[:, 0].sum())
        lags = 2.0 ** np.arange(-46, 48) / (turn * f[mass.argmax()])
        slack = 1e-14 * self.variance
        self._table = _bisect(self._integrate, np.append(0.0, lags), lambda _: slack, 500)

    def __call__(self, lag: Array) -> Array:
        values = self._table(lag)
        if (missing := np.isnan(values)).any():
            values[missing] = self._integrate(lag[missing])
        return values

    def _integrate(self, lag: Array) -> Array:
        total = np.zeros(len(lag))
        for centre, radius, series in zip(self._centres, self._radii, self._series, strict=True):
            turns, size = radius * lag, np.abs(series).sum()
            still = (centre + radius) * lag < math.sqrt(1e-17 * self.variance / (size + 1e-200))
            slow, fast = ~still & (turns < _TERMS), ~still & (turns >= _TERMS)
            fast &= 1e-18 * self.variance * turns < size
            total[still] += 2 * series[0]
            total[slow] += np.cos(np.outer(lag[slow], centre + radius * _NODES)) @ (
                series @ _QUADRATURE
            )
            # The integral of P_n(u) exp(i x u) is 2 i^n j_n(x), whose recurrence is stable here.
            x, sums = turns[fast], np.zeros((2, np.count_nonzero(fast)))
            below, bessel = np.cos(x) / x, np.sin(x) / x
            for n, coefficient in enumerate(series):
                sums[n % 2] += (-1) ** (n // 2) * 2 * coefficient * bessel
                below, bessel = bessel, (2 * n + 1) / x * bessel - below
            total[fast] += sums[0] * np.cos(centre * lag[fast]) - sums[1] * np.sin(
                centre * lag[fast]
            )
        return total
