"""Chooses the families of spectra that suit the sampling, runs them, and weighs them."""

import math
import warnings
from numbers import Integral
from typing import Any

import numpy as np

from ..core.problem import Array
from ..inputs import TimeUnit
from .arma import MOST_ORDERS, ArmaSampler
from .conventions import check_positive
from .diagnostics import convergence
from .oscillators import OscillatorSampler
from .posterior import Part, SpectralPosterior
from .sampling import Sampled, read_series
from .smooth import SmoothFit, draw_smooth

_METHODS = ("auto", "arma", "smooth", "oscillators")
_SHORTEST = 12
_LEAST_SHARE = 0.4  # of a grid: with less, missing values are too many to redraw efficiently
_DRAWS = 1000
_ENOUGH, _TOO_FEW = 220, 40  # effective draws
_MOST_ROUNDS = 10


def fit(
    t: Any,
    y: Any = None,
    yerr: Any = None,
    *,
    method: str = "auto",
    max_order: tuple[int, int] | None = None,
    max_freq: float | None = None,
    sampling_rate: float | None = None,
    time_unit: TimeUnit | None = None,
    rng: Any = 0,
) -> SpectralPosterior:
    """Find the posterior distribution of a stationary series' spectral density.

    Parameters
    ----------
    t, y, yerr
        Times and values; a Series indexed by time; or plain values. NaN is missing. `yerr` is
        the sd of errors that are no part of the spectrum.
    method : {"auto", "arma", "smooth", "oscillators"}
        On a grid, "auto" averages ARMA models of every order and smooth log spectra, each by its
        evidence. With uneven times, `yerr` or a grid that is mostly empty it uses oscillators.
    max_order : (int, int), optional
        The greatest ARMA orders p and q. By default 40 and 20.
    max_freq : float, optional
        The highest frequency of an oscillator. By default, what the sampling can resolve.
    sampling_rate : float, optional
        Samples per time unit, for values without times.
    time_unit : str or timedelta, optional
        What dates count in: days by default.
    rng : int or numpy.random.Generator
        The default makes fits repeatable.

    Examples
    --------
    >>> noise = np.random.default_rng(1).standard_normal(400)
    >>> posterior = fit(np.sin(2 * np.pi * np.arange(400) / 12) + noise)
    >>> round(posterior.peaks()[0].period)
    12
    """
    if method not in _METHODS:
        raise ValueError(f"method must be one of {list(_METHODS)}, got {method!r}")
    series, rng = (
        read_series(t, y, yerr, sampling_rate, time_unit, _SHORTEST),
        np.random.default_rng(rng),
    )
    errors = series.data.variance is not None and series.data.variance.any()
    if method == "auto" and (errors or series.share < _LEAST_SHARE):
        method = "oscillators"
    if method == "oscillators":
        posterior = _fit_oscillators(series, max_order, max_freq, rng)
    elif errors or not series.on_grid:
        raise ValueError(f"method {method!r} needs times on a grid and no yerr: use 'oscillators'")
    elif max_freq is not None:
        raise ValueError("max_freq applies only to method 'oscillators'")
    else:
        posterior = _fit_grid(series, method, _read_orders(max_order), rng)
    if posterior.ess < _TOO_FEW:
        warnings.warn(
            f"the chains mixed slowly (effective sample size {posterior.ess:.0f}, R-hat "
            f"{posterior.rhat:.2f}), so the bands are rough. Trends and pure tones cause this",
            RuntimeWarning,
            stacklevel=2,
        )
    return posterior


def _read_orders(orders: Any) -> tuple[int, int]:
    if orders is None:
        return MOST_ORDERS
    pair = np.iterable(orders) and len(orders) == 2
    if not pair or not all(isinstance(k, Integral) and 0 <= k <= 100 for k in orders):
        raise ValueError(f"max_order must be two integers from 0 to 100, got {orders!r}")
    return int(orders[0]), int(orders[1])


def _sample(
    sampler: ArmaSampler | OscillatorSampler, weight: float, freq: Array
) -> tuple[Part, float, float]:
    """Run until this family's draws are enough for its weight; give their ESS and R-hat too."""
    count = round(weight * _DRAWS)
    for rounds in range(1, _MOST_ROUNDS + 1):
        draws = sampler.extend()
        if len(draws) >= count:
            ess, rhat = convergence(draws.density(freq, np.arange(len(draws))))
            if ess >= _ENOUGH * weight**1.5 or rounds >= sampler.affordable:
                break
    return Part(draws, np.arange(count) * len(draws) // max(count, 1), weight), ess, rhat


def _fit_oscillators(
    series: Sampled, max_order: Any, max_freq: float | None, rng: np.random.Generator
) -> SpectralPosterior:
    if max_order is not None:
        raise ValueError("max_order applies only to ARMA models, which need a grid and no yerr")
    highest = series.highest
    if max_freq is not None:
        highest = check_positive(max_freq, "max_freq") * series.step
        least, most = 1 / series.t[-1], 0.5 + 1e-9 if series.on_grid else 1e6
        if not least <= highest <= most:
            raise ValueError(
                f"max_freq must be from {least / series.step:g} to {most / series.step:g}, "
                f"got {max_freq:g}"
            )
    freq = np.geomspace(1 / series.t[-1], highest, 24)
    part, ess, rhat = _sample(OscillatorSampler(series, highest, rng), 1.0, freq)
    return SpectralPosterior(series, {"oscillators": part}, highest, min(ess, _DRAWS), rhat)


def _fit_grid(
    series: Sampled, method: str, orders: tuple[int, int], rng: np.random.Generator
) -> SpectralPosterior:
    from scipy.special import expit, logsumexp

    # Smooth spectra too take their missing values from the ARMA models.
    sampler, freq = ArmaSampler(series.gridded(), orders, rng), np.linspace(0, 0.5, 33)
    completions = sampler.completions
    fits = [SmoothFit(target.series) for target in completions if method != "arma"]
    weight = float(method == "smooth")
    if method == "auto":
        # The Bayes factor is the average of the completions' own, over their ARMA posterior.
        pairs = zip(fits, completions, strict=True)
        factors = [own.log_evidence - sampler.log_evidence(target) for own, target in pairs]
        weight = float(expit(logsumexp(factors) - math.log(len(factors))))

    found = {}
    if method != "smooth":
        found["arma"] = _sample(sampler, 1 - weight, freq)
    if method != "arma":
        count = round(weight * _DRAWS)
        draws = draw_smooth(fits, max(count, 1), rng)
        found["smooth"] = Part(draws, np.arange(count), weight), count, 1.0  # independent draws
    parts = {name: part for name, (part, _, _) in found.items()}
    # The variances of the two families' averages add.
    spread = sum(p.weight**2 / min(ess, len(p.rows)) for p, ess, _ in found.values() if len(p.rows))
    rhat = 1 + sum(part.weight * (rhat - 1) for part, _, rhat in found.values())
    return SpectralPosterior(series, parts, 0.5, 1 / spread, rhat)
