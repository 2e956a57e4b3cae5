"""From a spectrum back to its covariances.

The function is replaced by Legendre series on panels, which are halved until those converge.
A series times a sinusoid has an exact integral (Filon's method), so long lags cost no more than
short ones. The jumps of a distribution are what is left when a panel cannot be halved again.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial import legendre

from ..core.problem import Array
from ..inputs import check_positive
from ..inputs.checks import refuse
from ..kernels import Kernel
from ..realization.realization import Realization
from .conventions import is_angular, read_numbers
from .systems import read_model

_TERMS = 16
_NODES = np.cos(np.linspace(math.pi, 0, _TERMS + 4))  # with both ends, so that no jump hides
_TO_LEGENDRE = np.linalg.inv(legendre.legvander(_NODES, _TERMS + 3))
_OCTAVES = 2.0 ** (np.arange(-80, 80) + 0.137)  # no round frequency, where a tone might lie
_MOST_PANELS = 100_000
_TOLERANCE = 1e-13


def _values(function: Callable[..., Any], x: Array, name: str) -> Any:
    with np.errstate(all="ignore"):
        try:
            values = np.asarray(function(x.copy()))
        except (TypeError, ValueError):  # it may take only scalars
            values = np.empty(())
        if values.shape[:1] != x.shape:
            values = np.array([function(point) for point in x])
    if values.dtype.kind not in "fiuc":
        raise TypeError(f"{name} must return numbers, got {values.flat[0]!r}")
    bad = ~np.isfinite(values).reshape(len(x), -1).all(1)
    if values.ndim == 1:
        bad |= values.real < -1e-12 * np.abs(values[~bad]).max(initial=0.0)
    if bad.any():
        raise ValueError(
            f"{name} must be finite and not negative, got {values[bad][0]} at frequency "
            f"{x[bad][0]:g}"
        )
    return values


def _panels(
    function: Callable[[Array], Any], edges: Array, cumulative: bool
) -> tuple[Array, Array, Any]:
    """Centres, radii, and the Legendre series (panels, terms, ...) of radius times density."""
    low, high, variance = edges[:-1], edges[1:], 0.0
    found: list[tuple[Array, Array, Any]] = []
    while len(low):
        centres, radii = (low + high) / 2, (high - low) / 2
        x = centres[:, None] + radii[:, None] * _NODES
        x[:, 0], x[:, -1] = low, high
        values = function(x.ravel())
        values = values.reshape(*x.shape, *values.shape[1:])
        if not cumulative:
            values = np.einsum("i,i...->i...", radii, values)
        series = np.einsum("kj,ij...->ik...", _TO_LEGENDRE, values)
        sizes = np.abs(series).reshape(*x.shape, -1).max(2)
        variance = sizes[:, 0].max() if cumulative and not found else variance or sizes[:, 0].sum()
        if (
            not (cumulative or found)
            and len(edges) > len(_OCTAVES)
            and sizes[-1, 0] > 1e-9 * variance
        ):
            raise ValueError(
                "density must have a finite integral, but falls too slowly at high frequencies. "
                "For a spectrum on a grid, give the step"
            )
        smooth = sizes[:, _TERMS:].max(1) <= _TOLERANCE * variance
        if not cumulative:  # a first look at a sharp peak can overstate the variance
            smooth &= sizes[:, _TERMS:].max(1) <= 1e-9 * sizes[:, 0] + 1e-20 * variance
            smooth |= sizes[:, 0] < 1e-17 * variance
        done = smooth | (radii <= 1e-15 * centres + 1e-17 * edges[1])
        if cumulative:
            series[~smooth] = 0.0
            series = legendre.legder(series[:, : _TERMS + 1], axis=1)
            series[:, 0] = (values[:, -1] - values[:, 0]) / 2
        found.append((centres[done], radii[done], series[done, :_TERMS]))
        low, high = np.append(low[~done], centres[~done]), np.append(centres[~done], high[~done])
        if len(low) + sum(len(part[0]) for part in found) > _MOST_PANELS:
            raise ValueError(f"the spectrum is too rough to integrate on {_MOST_PANELS:,} panels")
    centres, radii, series = (np.concatenate(part) for part in zip(*found, strict=True))
    kept = np.abs(series).reshape(len(series), -1).max(1) > 1e-17 * variance
    return centres[kept], radii[kept], series[kept]


def autocovariance(
    density: Callable[..., Any] | None = None,
    lags: Any = None,
    convention: str = "cycles",
    *,
    distribution: Callable[..., Any] | None = None,
    step: float | None = None,
) -> Any:
    """The covariances that have a given spectral density or distribution.

    Parameters
    ----------
    density, distribution : callable
        Give one. It maps frequencies to numbers, or to (d, d) cross-spectra. A distribution may
        jump, and so can hold pure tones. A kernel or realization may stand for its density.
    lags : array_like
        In time units.
    convention : {"cycles", "angular"}
        As in `spectral.density`.
    step : float, optional
        The time between samples, if the spectrum ends at their Nyquist frequency.

    Returns
    -------
    ndarray, shaped like `lags`, with two more axes for cross-spectra

    Examples
    --------
    >>> autocovariance(lambda f: 2 + 2 * np.cos(2 * np.pi * f), [0, 1], step=1).round(9)
    array([1. , 0.5])
    """
    from scipy.special import spherical_jn

    cumulative = distribution is not None
    name, given = ("distribution", distribution) if cumulative else ("density", density)
    if (density is None) != cumulative or lags is None:
        raise TypeError("give lags, and either a density or a distribution")
    if isinstance(density, Realization):
        return density.autocovariance(np.atleast_1d(lags))[0 if np.ndim(lags) == 0 else ...]
    if isinstance(density, Kernel):
        read_model(density, step)  # refuses a term that is not stationary, by name
        return density(lags)
    if given is None or not callable(given) or isinstance(given, Kernel):
        raise TypeError(f"{name} must be a function of frequency, got {given!r}")
    flat, angular = read_numbers(lags, "lags"), is_angular(convention)
    turn, edges = 1.0 if angular else math.tau, np.append(0.0, _OCTAVES)
    if step is not None:
        top = math.pi / turn / check_positive(step, "step")
        top *= 1 + 1e-11 * cumulative  # to pass a tone at the very end
        edges = top * np.concatenate([[0.0], _OCTAVES[20:74], np.linspace(0.0213, 1, 48)])
        counts = flat / step
        refuse(np.abs(counts - np.rint(counts)) > 1e-6, flat, "lags", f"be whole steps of {step:g}")

    def one_sided(x: Array) -> Any:
        if not cumulative:  # long memory makes a density infinite at zero
            return (1 + angular) * _values(given, np.maximum(x, 1e-18 * edges[1]), name)
        values = _values(given, x, name) + 0.0
        if angular:
            values -= _values(given, -x, name).conj()
        values[x == 0] = 0.0  # so that the variance of a constant is a jump too
        return values

    centres, radii, series = _panels(one_sided, edges, cumulative)
    total = np.zeros((len(flat), *series.shape[2:]))
    orders, rows = np.arange(_TERMS), 2**16 // (len(radii) + 1) + 1
    for first in range(0, len(flat), rows):
        speed = turn * flat[first : first + rows, None, None]
        # The integral of P_n(u) exp(i x u) over (-1, 1) is 2 i^n j_n(x).
        weights = spherical_jn(orders, np.abs(speed) * radii[:, None]) * np.sign(speed) ** orders
        weights = 2 * 1j**orders * weights * np.exp(1j * speed * centres[:, None])
        total[first : first + rows] += np.tensordot(weights, series, 2).real
    return total.reshape((*np.shape(lags), *total.shape[1:]))[()]
