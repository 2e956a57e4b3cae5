"""All that follows from the draws, for each family of spectra."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import statespace_gp as sg
from statespace_gp import kernels as K
from statespace_gp import spectral
from statespace_gp.spectral.chains import convergence

AR = [1.0, -0.6]
VALUES = 40 + 3 * lfilter([1], [1, -1.0, 0.6], np.random.default_rng(0).standard_normal(500))[100:]
SERIES = pd.Series(VALUES, pd.date_range("2001-01-07", periods=400, freq="W"), name="$x_")
TRUTH = K.ARMA(AR, sigma=3 / K.ARMA(AR, sigma=1.0).innovation_sd, step=7.0)
NYQUIST = 1 / 14


@pytest.fixture(scope="module", params=["arma", "smooth", "oscillators"])
def posterior(request):
    return spectral.fit(SERIES, method=request.param)


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_a_band_holds_its_share_of_the_posteriors_own_curves(posterior, level):
    curves = posterior.draws()
    low, high = posterior.band(level=level, simultaneous=True)
    assert ((low <= curves) & (curves <= high)).all(1).mean() == pytest.approx(level, abs=0.01)
    low, high = posterior.band(level=level)
    assert_allclose(((low <= curves) & (curves <= high)).mean(0), level, atol=0.02)


def test_band_power_and_autocovariance_are_integrals_of_the_draws(posterior):
    freq = (np.arange(2000) + 0.5) / 2000 * NYQUIST
    shares = posterior.draws(freq) * NYQUIST / 2000
    expected = np.quantile(shares[:, 400:1000].sum(1), [0.5, 0.1, 0.9])
    assert_allclose(posterior.band_power(NYQUIST / 5, NYQUIST / 2, 0.8), expected, rtol=0.03)
    lags = np.array([0, 7, 21])
    expected = np.median(shares @ np.cos(2 * np.pi * np.outer(freq, lags)), 0)
    assert_allclose(posterior.autocovariance(lags).median, expected, atol=0.02 * expected[0])


def test_a_peak_has_an_interval_for_its_period(posterior):
    peak = posterior.peaks(0.99)[0]
    assert peak.low < 7 * 2 * np.pi / np.arccos(1.6 / 2.4) < peak.high < 1.5 * peak.low
    assert posterior.peaks(0.99).to_frame()["period"][0] == peak.period


def test_forecasts_are_dated_and_near_those_of_the_true_model(posterior):
    found, best = posterior.forecast(10), sg.GP(TRUTH, 0.0, 40.0).condition(SERIES).forecast(10)
    assert found.t.equals(best.t)
    assert np.abs((found.mean - best.mean) / best.sd).max() < 0.4
    assert_allclose(found.sd, best.sd, rtol=0.12)


def test_forecasts_from_a_short_series_carry_the_doubt_about_the_spectrum():
    """For white noise the exact answer is Student's."""
    y, n = VALUES[:14], 14
    found = spectral.fit(y, method="arma", max_order=(0, 0)).forecast(1)
    assert found.var[0] == pytest.approx(y.var(ddof=1) * (1 + 1 / n) * (n - 1) / (n - 3), rel=0.1)


def test_the_model_is_nearly_as_likely_as_the_true_one(posterior):
    assert (
        posterior.gp().log_likelihood(SERIES) > sg.GP(TRUTH, 0.0, 40.0).log_likelihood(SERIES) - 8
    )
    assert posterior.kernel()(7.0) == pytest.approx(TRUTH(7.0), rel=0.3)


@pytest.mark.parametrize("freq", ["MS", "QE", "YS"])
def test_the_model_of_calendar_dates_applies_to_them(freq):
    y = pd.Series(VALUES[:120], pd.date_range("1900", periods=120, freq=freq))
    posterior = spectral.fit(y, method="arma")
    found, expected = posterior.gp().condition(y).forecast(3), posterior.forecast(3)
    assert np.abs((found.mean - expected.mean) / expected.sd).max() < 0.4


def test_daylight_saving_leaves_the_step_whole():
    posterior = spectral.fit(SERIES[:130].tz_localize("Europe/Paris"), method="arma")
    assert posterior.step == 7


def test_it_plots_tabulates_and_pickles(posterior):
    ax = posterior.plot()
    ax.figure.canvas.draw()
    plt.close(ax.figure)
    assert ax.get_xlabel() == "frequency (cycles per day)"
    assert_allclose(
        pickle.loads(pickle.dumps(posterior)).to_frame()["density"], posterior.density()
    )
    assert posterior.draws([0.01, 0.02], size=5, rng=0).shape == (5, 2)


def test_frequencies_beyond_the_grids_are_refused(posterior):
    with pytest.raises(ValueError, match=r"Nyquist frequency, 0\.0714.*position 1"):
        posterior.density([0.01, 0.1])


def test_the_diagnostics_know_an_autoregression_and_a_stray_chain():
    chains = lfilter([1], [1, -0.8], np.random.default_rng(0).standard_normal((4, 5000)))
    ess, rhat = convergence(chains.reshape(-1, 1))
    assert ess == pytest.approx(20_000 * 0.2 / 1.8, rel=0.15)
    assert rhat < 1.01
    chains[0] += 3
    assert convergence(chains.reshape(-1, 1))[1] > 1.2
