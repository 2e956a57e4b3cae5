"""What `spectral.fit` finds in series whose spectra are known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp
from statsmodels.datasets import sunspots

import statespace_gp as sg
from benchmarks.spectra import AR4, W, bump_and_step, rational, simulate
from statespace_gp import kernels as K
from statespace_gp import spectral
from statespace_gp.spectral.arma.chain import Target
from statespace_gp.spectral.arma.likelihood import prepare
from statespace_gp.spectral.arma.sampler import with_bins
from statespace_gp.spectral.power_law import PowerLawFit

pytestmark = pytest.mark.filterwarnings("error")
NOISE = np.random.default_rng(0).standard_normal(512)


def held(posterior, density):
    """The share of frequencies at which the 95% pointwise band holds the truth."""
    low, high = posterior.band(W, convention="angular")
    return np.mean((low <= density(W)) & (density(W) <= high))


def log_error(posterior, density):
    return np.abs(np.log(posterior.density(W, "angular") / density(W))).mean()


@pytest.mark.parametrize(
    ("density", "error"),
    [
        (rational(), 0.1),
        (AR4, 0.2),
        (rational([0] * 11 + [0.8]), 0.25),
        (bump_and_step, 0.3),
        (lambda w: 1 / np.maximum(w, 1e-4), 0.15),
        (lambda w: np.maximum(w, 1e-4) ** -3.0, 0.2),
        (lambda w: 1e-8 + 1 / (1 + w**40), 0.35),
    ],
    ids=["white", "AR(4)", "seasonal", "bump", "pink", "steep", "low-pass"],
)
def test_the_default_suits_every_kind_of_spectrum(density, error):
    posterior = spectral.fit(simulate(density, 1024, 1001))
    assert log_error(posterior, density) < error
    assert held(posterior, density) > 0.8


def test_the_evidence_chooses_the_family_and_the_order():
    posterior = spectral.fit(simulate(AR4, 2000, 1002))
    assert posterior.weights["arma"] > 0.99
    assert next(iter(posterior.orders)) == (4, 0)
    assert posterior.ess > 200
    assert posterior.rhat < 1.05
    assert spectral.fit(simulate(bump_and_step, 4000, 1002)).weights["smooth"] > 0.9


def test_leakage_does_not_bias_the_smooth_family():
    sharp = rational([2.7607, -3.8106, 2.6535, -0.9238])  # Percival and Walden's, over 65 dB
    assert log_error(spectral.fit(simulate(sharp, 512, 1003), method="smooth"), sharp) < 0.35


@pytest.mark.parametrize("density", [AR4, bump_and_step])
def test_missing_values_do_not_flatten_the_spectrum(density):
    y = simulate(density, 700, 1004)
    y[np.random.default_rng(0).random(700) < 0.25] = np.nan
    assert log_error(spectral.fit(y), density) < 0.35


def test_smooth_spectra_draw_the_gaps_for_themselves():
    """The only ARMA model here is white noise, whose values in the gaps would fill the troughs."""
    density = rational([0.8])
    y = simulate(density, 700, 1008)
    y[np.random.default_rng(0).random(700) < 0.2] = np.nan
    assert log_error(spectral.fit(y, method="smooth", max_order=(0, 0)), density) < 0.3


def test_uneven_times_with_errors_give_an_oscillator_its_spectrum():
    t, kernel = np.random.default_rng(2).uniform(0, 600, 300), K.SHO(2.0, 15.0, 6.0)
    posterior = spectral.fit(t, sg.GP(kernel, 0.4).sample(t, rng=1, observed=True), yerr=0.4)
    freq = np.geomspace(0.005, 0.2, 50)
    (low, high), truth = posterior.band(freq, simultaneous=True), spectral.density(kernel, freq)
    assert ((low < truth) & (truth < high)).all()
    assert posterior.peaks()[0].period == pytest.approx(15.0, rel=0.06)
    assert np.isfinite(posterior.forecast(3).sd).all()


def test_weak_tones_are_found_among_the_aliases_of_a_strong_one():
    rng, periods = np.random.default_rng(4), np.array([13.0, 6.1, 5.2, 31.0])
    t = rng.uniform(0, 1500, 100)
    y = np.sin(2 * np.pi * t[:, None] / periods) @ [1.0, 0.3, 0.15, 0.1] + rng.normal(0, 0.05, 100)
    posterior = spectral.fit(t, y, yerr=0.05)
    assert_allclose(sorted(peak.period for peak in posterior.peaks()), sorted(periods), rtol=3e-3)
    power = posterior.band_power(1 / 14, 1 / 12, level=0.8)
    assert power.low < 0.5 < power.high
    assert posterior.ess > 100


def test_a_tone_in_little_noise_keeps_its_power_and_its_exact_period():
    rng = np.random.default_rng(9)
    t = rng.uniform(0, 100, 80)
    (peak,) = spectral.fit(t, np.sin(t) + rng.normal(0, 1e-3, 80), yerr=1e-3).peaks(0.99)
    assert 6.28 < peak.low < 2 * np.pi < peak.high < 6.29
    assert 0.25 < peak.power < 1.0


def test_chains_run_on_where_a_notch_comes_and_goes():
    posterior = spectral.fit(simulate(rational([1.2, -0.8], [-0.5, 0.9]), 512, 5012))
    assert posterior.ess > 100


def test_uneven_times_give_a_power_law_its_slope():
    t = np.random.default_rng(3).uniform(0, 1000, 400)
    y = sg.GP(K.Matern12(1.0, 50.0), 0.05).sample(t, rng=1, observed=True)
    posterior = spectral.fit(t, y, yerr=0.05)
    assert np.diff(np.log10(posterior.density([0.02, 0.2]))) == pytest.approx(-2.0, abs=0.3)
    assert not posterior.peaks()


def test_a_long_power_law_is_followed_over_three_decades():
    posterior = spectral.fit(simulate(lambda w: 1 / np.maximum(w, 1e-5), 20_000, 1006))
    w = np.geomspace(3e-3, 3, 20)
    assert_allclose(np.log(posterior.density(w, "angular") * w), 0, atol=0.15)
    assert posterior.weights["power law"] > 0.9
    assert np.isfinite(posterior.forecast(3).sd).all()
    assert not len(posterior.lines.freq)


def test_the_evidence_for_power_laws_is_the_integral_of_whittles_likelihood():
    """By importance sampling, for the model with a slope and one cosine."""
    y, rng = simulate(lambda w: np.maximum(w, 1e-3) ** -0.6, 200, 1007), np.random.default_rng(0)
    fit = PowerLawFit(with_bins(Target(prepare(y), 0, 0)), [(np.empty(0), 0)])
    height, used, mode, covariance = fit.modes[1]
    proposal = stats.multivariate_t(mode, covariance, df=5, seed=rng)
    logs = (c := proposal.rvs(4000)) @ fit.basis[used]
    terms = -(logs @ fit.counts + np.exp(-logs) @ fit.power) / 2 - proposal.logpdf(c)
    terms += stats.norm.logpdf(c[:, 0], 1.0, 1.5) + stats.norm.logpdf(c[:, 2])
    assert height == pytest.approx(logsumexp(terms) - np.log(4000), abs=0.08)


def test_a_cycle_that_is_barely_repeated_is_no_power_law():
    posterior = spectral.fit(np.sin(np.arange(15)) + 0.01 * NOISE[:15])
    assert posterior.peaks()[0].period == pytest.approx(2 * np.pi, rel=0.02)


def test_the_sunspot_cycle_lasts_about_eleven_years():
    data = sunspots.load_pandas().data
    peak = spectral.fit(data["YEAR"], data["SUNACTIVITY"]).peaks()[0]
    assert 10 < peak.low < peak.period < peak.high < 11.5


def test_units_only_rescale_the_result():
    """Rounding sends the chains elsewhere, so compare where Monte Carlo error is small."""
    y, freq = simulate(AR4, 200, 1005), np.array([0.05, 0.2, 0.45])
    expected = spectral.fit(y).density(freq)
    hourly = pd.Series(y, pd.date_range("2020-01-01", periods=200, freq="h"))
    for posterior, rate, size in (
        (spectral.fit(1e-6 * y + 1, sampling_rate=44100), 44100, 1e-6),
        (spectral.fit(1.7e9 + 86400.0 * np.arange(200), 1e9 * y), 1 / 86400, 1e9),
        (spectral.fit(hourly), 24, 1),
        (spectral.fit(hourly[::-1], time_unit="hour"), 1, 1),
    ):
        assert_allclose(posterior.density(freq * rate) * rate / size**2, expected, rtol=0.1)


def test_a_seed_repeats_a_fit():
    first, again, other = (spectral.fit(NOISE[:50], rng=seed).density(0.1) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (NOISE[:11], {}, "too short"),
        ([3.0] * 50, {}, "constant"),
        ([np.nan] * 50, {}, "all missing"),
        (np.append(NOISE, np.inf), {}, "position 512"),
        (NOISE, {"method": "burg"}, "method must"),
        (NOISE, {"method": "arma", "yerr": 0.1}, "no yerr"),
        (NOISE, {"max_order": (1, -1)}, "max_order"),
        (NOISE, {"max_freq": 0.2}, "max_freq"),
        (NOISE, {"sampling_rate": 0}, "sampling_rate"),
    ],
)
def test_bad_input_is_named(y, options, message):
    with pytest.raises(ValueError, match=message):
        spectral.fit(y, **options)
