"""The spectrum of a kernel or a realization."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.problem import Array
from .conventions import is_angular, read_frequencies
from .systems import System, read_model

_SAME = 1e-12  # frequencies whose relative difference is less are one


@dataclass(frozen=True, eq=False)
class Tones:
    """The jumps of a spectral distribution.

    Attributes
    ----------
    freq : ndarray, shape (tones,)
        Ascending. Angular frequencies come in pairs of opposite sign.
    power : ndarray, shape (tones,) or (tones, d, d)
        The variance at each.
    """

    freq: Array
    power: Any


def _shaped(values: Any, shape: tuple[int, ...]) -> Any:
    """Matrices for several outputs, and real numbers for one."""
    if values.shape[1] == 1:
        return values.real.reshape(shape)[()]
    return values.reshape(*shape, *values.shape[1:])


def density(model: Any, freq: Any, convention: str = "cycles", *, step: float | None = None) -> Any:
    """The spectral density of a stationary model, apart from any pure `tones`.

    Parameters
    ----------
    model : Kernel or realization
    freq : array_like
    convention : {"cycles", "angular"}
        One-sided in cycles per time unit, integrating to the variance; or the two-sided f(w) for
        which R(j) is the integral of exp(i w j) f(w).
    step : float, optional
        The time between samples. A continuous kernel's spectrum is then folded about the Nyquist
        frequency. Beyond that frequency, the density of any model on a grid is zero.

    Returns
    -------
    ndarray, shaped like `freq`
        For d outputs, complex with two more axes: entry (i, j) transforms E[y_i[n+l] y_j[n]].

    Examples
    --------
    >>> from statespace_gp import kernels as K
    >>> density(K.Matern12(sigma=1.0, lengthscale=2.0), [0.0, 0.1]).round(3)
    array([8.   , 3.102])
    """
    flat, factor = read_frequencies(freq, convention)
    total = None
    for system in read_model(model, step):
        total = system.density(flat, total)
    return factor * _shaped(total, np.shape(freq))


def _tones(systems: list[System], angular: bool) -> tuple[Array, Any]:
    """Distinct frequencies in cycles, and the power at each."""
    freq, power = (np.concatenate(part) for part in zip(*(s.tones() for s in systems), strict=True))
    close = _SAME * np.abs(freq).max(initial=0.0)
    power = np.where((freq < 0)[:, None, None], power.conj(), power)
    freq = np.where(np.abs(freq) > close, np.abs(freq), 0.0)
    if angular:
        freq, power = np.append(-freq, freq) + 0.0, np.concatenate([power.conj(), power]) / 2
    order = freq.argsort()
    firsts = np.flatnonzero(np.diff(freq[order], prepend=-math.inf) > close)
    return freq[order][firsts], np.add.reduceat(power[order], firsts)


def tones(model: Any, convention: str = "cycles", *, step: float | None = None) -> Tones:
    """The pure tones of a model, such as a `Periodic` kernel's. Arguments are as in `density`."""
    angular = is_angular(convention)
    freq, power = _tones(read_model(model, step), angular)
    return Tones(freq * (math.tau if angular else 1.0), _shaped(power, freq.shape))


def distribution(
    model: Any, freq: Any, convention: str = "cycles", *, step: float | None = None
) -> Any:
    """The variance at frequencies up to and including `freq`: it jumps at pure tones.

    Arguments are as in `density`. Angular frequencies are counted from the most negative.

    Examples
    --------
    >>> from statespace_gp import kernels as K
    >>> distribution(K.Cosine(sigma=2.0, period=10.0), [0.09, 0.1]).round(6)
    array([0., 4.])
    """
    flat, systems = read_frequencies(freq, convention, infinite=True)[0], read_model(model, step)
    angular = is_angular(convention)
    ends = np.append(np.abs(flat), math.inf if angular else 0.0)
    both = np.sum([system.integral(ends) for system in systems], 0)
    total = both[:-1]
    if angular:
        total = (both[-1].conj() + np.where(flat[:, None, None] < 0, -total.conj(), total)) / 2
    places, power = _tones(systems, angular)
    jumps = np.concatenate([0 * both[:1], power]).cumsum(0)
    passed = np.searchsorted(places - _SAME * np.abs(places), flat, "right")
    return _shaped(total + jumps[passed], np.shape(freq))


def _cross_spectra(model: Any, freq: Any, convention: str, step: float | None) -> Any:
    spectra = density(model, freq, convention, step=step)
    if np.ndim(spectra) == np.ndim(freq):
        raise ValueError("model must have several outputs to have a coherence or a phase")
    return spectra


def coherence(
    model: Any, freq: Any, convention: str = "cycles", *, step: float | None = None
) -> Array:
    """The squared coherence of each pair of outputs, from 0 to 1: shape (..., d, d).

    Arguments are as in `density`. It is zero where an output has no power.
    """
    spectra = np.abs(_cross_spectra(model, freq, convention, step))
    sd = np.sqrt(np.diagonal(spectra, axis1=-2, axis2=-1)).clip(1e-300)
    return np.minimum((spectra / sd[..., None] / sd[..., None, :]) ** 2, 1.0)


def phase(model: Any, freq: Any, convention: str = "cycles", *, step: float | None = None) -> Array:
    """The angle in radians by which output i leads output j: shape (..., d, d).

    Arguments are as in `density`.
    """
    return np.angle(_cross_spectra(model, freq, convention, step))
