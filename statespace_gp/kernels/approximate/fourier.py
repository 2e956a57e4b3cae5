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
_FAST = 4.0  # radians over half a panel, up to which Taylor's series is used
_POWERS = np.arange(36)
_FACTORIALS = np.cumprod(np.maximum(_POWERS, 1.0))
_TO_TAYLOR = _NODES ** _POWERS[:, None] @ _QUADRATURE.T / _FACTORIALS[:, None]
_AT_ENDS = legendre.legvander(np.array([-1.0, 1.0]), _TERMS - 1).T
_PER_OCTAVE = 512  # frequencies at which to look for peaks
_OCTAVES = (90, 330)  # on each side of frequency 1; the wider range is for heavy tails
_TAIL = 1e-9  # the variance in an octave at either end, over that in the fullest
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
        # Rounding in x itself blurs the values of a steep function.
        blur = np.minimum(2e-16 * centres / radii, 1e-9) * np.ptp(values, axis=1)
        good = error <= slack(radii) + 1e-14 * np.abs(values).max(1) + blur
        most -= len(centres)
        halve = ~good & (np.cumsum(~good) <= most / 4) & (radii > 1e-15 * centres)
        series[~good] = np.nan
        done.append(np.column_stack([centres, radii, series[:, :_TERMS]])[~halve])
        centres, radii = centres[halve], radii[halve] / 2
        centres, radii = np.ravel([centres - radii, centres + radii], "F"), radii.repeat(2)
    table = np.vstack(done)
    table = table[np.argsort(table[:, 0])]
    return Panels(table[:, 0], table[:, 1], table[:, 2:])


def _scan(density: Function) -> tuple[Array, Array]:
    """Frequencies over a range that holds the variance, and the density times each."""
    for octaves in _OCTAVES:
        f = 2.0 ** ((np.arange(-octaves * _PER_OCTAVE, octaves * _PER_OCTAVE) + 0.4) / _PER_OCTAVE)
        with np.errstate(over="ignore"):
            mass = f * evaluate(density, f)
        known = np.flatnonzero(np.isfinite(mass))
        if not known.size or not (peak := np.abs(mass[known]).max()) > 0:
            raise ValueError("function must be positive at some frequency between 1e-27 and 1e27")
        if mass[known[[0, -1]]].max() <= _TAIL * peak:
            break
    # Formulas break down at the extremes, as 0 / 0 and as inf * 0.
    return f[known[0] : known[-1] + 1], mass[known[0] : known[-1] + 1]


class FourierTransform:
    """k(tau) = the integral over f > 0 of density(f) cos(2 pi f tau). It keeps only numbers."""

    def __init__(self, density: Function, angular: bool) -> None:
        f, mass = _scan(density)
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
        if max(mass[0], mass[-1]) > _TAIL * peak:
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
        order = np.argsort(lag)
        lag, total = lag[order], np.zeros(len(lag))
        for centre, radius, series in zip(self._centres, self._radii, self._series, strict=True):
            share = np.abs(series).sum() / self.variance + 1e-200
            # The lags by which the panel has begun to turn, turns fast, and has cancelled itself.
            bounds = math.sqrt(1e-17 / share) / (centre + radius), _FAST / radius
            last = np.searchsorted(lag, max(1e18 * share / radius, bounds[0]))
            first, fast = np.searchsorted(lag[:last], np.maximum.accumulate(bounds))
            total[:first] += 2 * series[0]
            for rows, transform in (slice(first, fast), _taylor), (slice(fast, last), _bessel):
                if rows.start < rows.stop:
                    real, imaginary = transform(series, radius * lag[rows])
                    phase = centre * lag[rows]
                    total[rows] += real * np.cos(phase) - imaginary * np.sin(phase)
        total[order] = total.copy()
        return total


def _taylor(series: Array, x: Array) -> tuple[Array, Array]:
    """Both parts of the integral of a Legendre series times exp(i x u), for sorted small x."""
    count = np.count_nonzero(x[-1] ** _POWERS > 1e-17 * _FACTORIALS) // 2 + 1
    sums, square = np.zeros((2, len(x))), -x * x
    for pair in (_TO_TAYLOR @ series).reshape(-1, 2, 1)[:count][::-1]:
        sums *= square
        sums += pair
    return sums[0], x * sums[1]


def _bessel(series: Array, x: Array) -> tuple[Array, Array]:
    """The same for large x: P_n gives 2 i^n j_n(x). Where the recurrence loses digits, at n
    beyond x, the series has fallen faster than the errors rise."""
    sums, inverse = np.zeros((2, len(x))), 1 / x
    below, bessel = np.cos(x) * inverse, np.sin(x) * inverse
    for n, coefficient in enumerate(series.tolist()):
        sums[n % 2] += (-1) ** (n // 2) * 2 * coefficient * bessel
        below, bessel = bessel, (2 * n + 1) * inverse * bessel - below
    return sums[0], sums[1]
