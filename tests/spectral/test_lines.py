"""Pure tones and trends, and the peaks that only look like them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.datasets import co2

from benchmarks.spectra import AR1, AR4, rational, simulate
from statespace_gp import spectral
from statespace_gp.spectral.line_search import find_lines

pytestmark = pytest.mark.filterwarnings("error")
TIME = np.arange(540)
WAVES = 2 * np.sin(0.7 * TIME) + np.cos(0.75 * TIME) + 0.5 * (-1.0) ** TIME


@pytest.mark.parametrize("missing", [0.0, 0.15])
def test_tones_and_a_trend_are_measured_and_forecast(missing):
    rng, signal = np.random.default_rng(0), WAVES + 0.01 * TIME
    y = signal[:500] + 0.3 * rng.standard_normal(500)
    y[rng.random(500) < missing] = np.nan
    posterior = spectral.fit(np.arange(500) / 2, y)
    assert_allclose(posterior.lines.freq * np.pi, [0.0, 0.7, 0.75, np.pi], atol=1e-3)
    assert_allclose(posterior.lines.power, [25 / 12, 2.0, 0.5, 0.25], rtol=0.15)
    assert_allclose([peak.power for peak in posterior.peaks()], [2.0, 0.5, 0.25], rtol=0.15)
    assert posterior.peaks()[2].period == pytest.approx(1.0, abs=1e-3)
    assert posterior.density(0.6) == pytest.approx(0.3**2, rel=0.2)
    assert posterior.band_power(0, 1).median == pytest.approx(np.nanvar(y), rel=0.05)
    assert posterior.autocovariance(0).median == pytest.approx(np.nanvar(y), rel=0.05)
    assert_allclose(posterior.forecast(40).mean, signal[500:], atol=0.3)
    assert_allclose(posterior.forecast(40).sd, 0.31, atol=0.04)
    kept = posterior.gp().condition(np.arange(500) / 2, y).forecast(40)
    assert_allclose(kept.mean, signal[500:], atol=0.5)


def test_the_error_of_a_frequency_is_as_stated():
    scores = []
    for seed in range(60):
        lines = find_lines(np.sin(2 * TIME + seed) + simulate(AR1, 540, seed))
        i = lines.freq.argmax()
        scores.append((lines.freq[i] - 1 / np.pi) / np.sqrt(np.diag(lines.covariance)[3 * i + 2]))
    assert np.sqrt(np.mean(np.square(scores))) == pytest.approx(1.0, abs=0.25)


@pytest.mark.parametrize(
    "density",
    [
        rational(),
        AR4,
        rational([0.999]),
        lambda w: rational([1.98 * np.cos(1), -0.98])(w) / 50 + 0.16,
    ],
    ids=["white", "AR(4)", "nearly a walk", "narrow peak in noise"],
)
def test_a_continuous_spectrum_seldom_gets_a_line(density):
    assert sum(len(find_lines(simulate(density, 512, seed)).freq) > 0 for seed in range(20)) <= 1


def test_a_doubtful_tone_is_absent_from_its_share_of_the_draws():
    noise = np.random.default_rng(5).standard_normal(540)
    found = (find_lines(size * np.sin(2 * TIME) + noise) for size in np.arange(0.2, 0.6, 0.005))
    lines = next(lines for lines in found if len(lines.freq))
    present = [own.powers()[0] > 0 for own in lines.draw(2000, np.random.default_rng(0))]
    assert 0.45 < np.mean(present) < 0.95
    assert np.mean(present) == pytest.approx(1 / (1 + np.exp(-lines.log_odds()[0])), abs=0.03)


def test_co2_has_a_year_and_a_half_year():
    peaks = spectral.fit(co2.load_pandas().data["co2"]).peaks()
    assert_allclose([peak.period for peak in peaks[:2]], [365.25, 182.62], rtol=2e-3)
    assert len(peaks) <= 4


def test_a_series_without_noise_gets_a_floor_and_a_warning():
    with pytest.warns(RuntimeWarning, match="predictable to rounding error"):
        posterior = spectral.fit(WAVES[:500])
    assert posterior.peaks()[0].period == pytest.approx(2 * np.pi / 0.7, rel=1e-5)
    assert_allclose(posterior.forecast(40).mean, WAVES[500:], atol=1e-3)
