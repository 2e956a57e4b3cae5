"""Chooses the families of spectra that suit the sampling, runs them, and weighs them."""

import warnings
from typing import Any

import numpy as np

from ..core.problem import Array
from ..inputs import TimeUnit, check_choice, check_positive, is_integer, read_rng
from .arma.sampler import MOST_ORDERS, ArmaSampler, with_bins
from .arma.starts import is_predictable
from .chains import DRAWS, NEEDED, run_chains
from .draws import Part
from .line_search import find_lines
from .lines import LinedDraws, Lines
from .oscillator_chains import OscillatorSampler
from .posterior import SpectralPosterior
from .power_law import PowerLawFit, draw_power_law
from .series import Sampled, read_series
from .smooth import SmoothFit, draw_smooth, refill

_METHODS = ("auto", "arma", "smooth", "oscillators")
_PRIOR = {"arma": 1.0, "smooth": 1.0, "power law": 0.01}  # the last is as likely as ARMA(2, 1)
_HOPELESS = 10.0  # a log Bayes factor that no better filling of the gaps would make up
_SHORTEST = 12
_LEAST_SHARE = 0.4  # of a grid: with less, missing values are too many to redraw efficiently
_FLOOR = 1e-4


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
        On a grid, "auto" averages ARMA models of every order, smooth log spectra and power laws,
        each by its evidence, beside any pure tones and straight trend that it finds. With uneven
        times, `yerr` or a grid that is mostly empty it uses oscillators.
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
    check_choice(method, "method", _METHODS)
    series = read_series(t, y, yerr, sampling_rate, time_unit, _SHORTEST)
    rng = read_rng(rng)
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
    if round(posterior.ess) < NEEDED:
        warnings.warn(
            f"the chains mixed slowly (effective sample size {posterior.ess:.0f}, R-hat "
            f"{posterior.rhat:.2f}), so the bands are rough",
            RuntimeWarning,
            stacklevel=2,
        )
    return posterior


def _read_orders(orders: Any) -> tuple[int, int]:
    if orders is None:
        return MOST_ORDERS
    pair = list(orders) if np.iterable(orders) else []
    if len(pair) != 2 or not all(is_integer(k) and 0 <= k <= 100 for k in pair):
        raise ValueError(f"max_order must be two integers from 0 to 100, got {orders!r}")
    return int(pair[0]), int(pair[1])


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
    part, ess, rhat = run_chains(OscillatorSampler(series, highest, rng), 1.0, freq)
    return SpectralPosterior(series, {"oscillators": part}, highest, min(ess, DRAWS), rhat)


def _with_floor(y: Array, rng: np.random.Generator) -> Array:
    if not is_predictable(y):
        return y
    warnings.warn(
        "y is predictable to rounding error, and so has no spectral density: white noise of "
        f"{_FLOOR:g} of its sd was added as a floor",
        RuntimeWarning,
        stacklevel=4,
    )
    return y + _FLOOR * rng.standard_normal(len(y))


def _log_mean(logs: Array) -> float:
    return float(np.logaddexp.reduce(logs) - np.log(len(logs)))


def _weigh(
    sampler: ArmaSampler, smooth: list[SmoothFit], laws: list[PowerLawFit], rng: np.random.Generator
) -> tuple[dict[str, float], list[SmoothFit]]:
    """The probability of each family, and the smooth fits to their own completions if they count.

    A Bayes factor is the average of the completions' own, over their ARMA posterior. That is too
    small if those miss what the other family would draw, so a geometric bridge uses both kinds.
    """
    rational = [sampler.log_evidence(target.series) for target in sampler.completions]
    own, others = (np.subtract([f.log_evidence for f in fits], rational) for fits in (smooth, laws))
    factors = np.array([0.0, _log_mean(own), _log_mean(others)])
    if sampler.gaps.count and factors[1] > factors.max() - _HOPELESS:
        refilled = refill(smooth, sampler.gaps, rng)
        if refilled != smooth:
            back = [sampler.log_evidence(fit.series) - fit.log_evidence for fit in refilled]
            factors[1], smooth = _log_mean(own / 2) - _log_mean(np.array(back) / 2), refilled
    odds = np.exp(factors - factors.max()) * list(_PRIOR.values())
    return dict(zip(_PRIOR, (odds / odds.sum()).tolist(), strict=True)), smooth


def _fit_grid(
    series: Sampled, method: str, orders: tuple[int, int], rng: np.random.Generator
) -> SpectralPosterior:
    y = _with_floor(series.gridded(), rng)
    lines = find_lines(y) if method == "auto" else Lines.none(len(y))
    if len(lines.freq):
        y = _with_floor(lines.subtract(y), rng)
    # The other families first take their missing values from the ARMA models.
    sampler, weights = ArmaSampler(y, orders, rng), {method: 1.0}
    smooth = [SmoothFit(target.series) for target in sampler.completions if method != "arma"]
    if method == "auto":
        laws = [PowerLawFit(with_bins(target), sampler.points) for target in sampler.completions]
        weights, smooth = _weigh(sampler, smooth, laws, rng)
    elif method == "smooth" and sampler.gaps.count:
        smooth = refill(smooth, sampler.gaps, rng)

    parts, spread, rhat = dict[str, Part](), 0.0, 1.0
    for name, weight in weights.items():
        ess: float = (count := round(weight * DRAWS))  # independent draws, but for the chains'
        if name == "arma":
            parts[name], ess, own = run_chains(sampler, weight, np.linspace(0, 0.5, 33))
            rhat += weight * (own - 1)
        elif name == "smooth":
            parts[name] = Part(draw_smooth(smooth, max(count, 1), rng), np.arange(count), weight)
        else:
            draws = draw_power_law(laws, max(count, 1), rng, parts["arma"].draws)
            parts[name] = Part(draws, np.arange(count), weight)
        spread += weight**2 / min(ess, count) if count else 0.0  # the families' variances add
    for name, part in parts.items() if len(lines.freq) else ():
        lined = LinedDraws(part.draws, lines, lines.draw(len(part.draws), rng))
        parts[name] = part._replace(draws=lined)
    return SpectralPosterior(series, parts, 0.5, 1 / spread, rhat)
