"""Classical estimates, against scipy and against each other."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal

from statespace_gp import spectral

Y = 5 + 2 * np.random.default_rng(0).standard_normal(2000)


def test_plain_and_welch_are_scipys():
    for found, (freq, density) in (
        (spectral.periodogram(Y, sampling_rate=50), signal.periodogram(Y, 50)),
        (
            spectral.periodogram(Y, method="welch", segment=200, sampling_rate=50),
            signal.welch(Y - Y.mean(), 50, nperseg=200, detrend=False),
        ),
    ):
        assert_allclose(found.freq, freq)
        assert_allclose(found.density[1:-1], density[1:-1])


@pytest.mark.parametrize("method", ["plain", "welch", "multitaper", "lomb-scargle"])
def test_every_method_has_one_normalisation(method):
    found = spectral.periodogram(np.arange(2000) / 10, Y, method)
    assert found.density.mean() * 5 == pytest.approx(Y.var(), rel=0.04)
    angular = spectral.periodogram(np.arange(2000) / 10, Y, method, convention="angular")
    assert 2 * angular.density.mean() * angular.freq[-1] == pytest.approx(Y.var(), rel=0.04)


def test_lomb_scargle_on_a_grid_is_the_plain_periodogram():
    plain = spectral.periodogram(Y[:200])
    found = spectral.periodogram(Y[:200], freq=plain.freq[1:-1])
    assert_allclose(found.density, plain.density[1:-1])


@pytest.mark.parametrize("grid", [False, True])
def test_lomb_scargle_at_the_default_frequencies_is_scipys(grid):
    rng = np.random.default_rng(2)
    t = 1e5 + (rng.choice(400, 300, replace=False) if grid else rng.uniform(0, 400, 300))
    found = spectral.periodogram(t, Y[:300])
    expected = spectral.periodogram(t, Y[:300], freq=found.freq).density
    assert_allclose(found.density, expected, atol=1e-7 * expected.mean())


def test_a_long_uneven_series_loses_no_line_between_frequencies():
    rng = np.random.default_rng(3)
    t = rng.uniform(0, 30_000, 30_000)
    found = spectral.periodogram(t, 0.1 * np.sin(2 * np.pi * 0.31234 * t) + rng.normal(size=len(t)))
    assert found.freq[found.density.argmax()] == pytest.approx(0.31234, abs=2e-5)


@pytest.mark.parametrize("n", [2000, 50_000])
def test_multitaper_is_the_mean_of_scipys_tapered_periodograms(n):
    y, tapers = np.random.default_rng(0).standard_normal(n).cumsum(), signal.windows.dpss(n, 4, 7)
    each = [signal.periodogram(y - y.mean(), window=own, detrend=False)[1] for own in tapers]
    found = spectral.periodogram(y, method="multitaper").density
    assert_allclose(found[1:-1], np.mean(each, 0)[1:-1], rtol=1e-5)


def test_uneven_times_show_a_line_beyond_their_mean_nyquist_frequency():
    t = np.random.default_rng(1).uniform(0, 200, 200)
    found = spectral.periodogram(t, np.sin(2 * np.pi * 0.9 * t))
    assert found.method == "lomb-scargle"
    assert found.to_frame()["density"].idxmax() == pytest.approx(0.9, abs=0.002)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([1, 2, np.nan, 4, 3, 1], {"method": "welch"}, "lomb-scargle"),
        (Y, {"method": "burg"}, "method must be"),
        (Y, {"segment": 8}, "does not apply"),
        (Y, {"method": "welch", "segment": 2001}, "segment must"),
        (Y, {"method": "multitaper", "bandwidth": 0.1}, "bandwidth must"),
    ],
)
def test_options_that_cannot_apply_are_refused(y, options, message):
    with pytest.raises(ValueError, match=message):
        spectral.periodogram(y, **options)
