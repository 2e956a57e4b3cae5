"""Spectra of kernels and realizations, and the way back to covariances."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad

import statespace_gp as sg
from statespace_gp import kernels as K
from statespace_gp import spectral

CONTINUOUS = [
    K.Matern12(1.5, 2.0),
    K.Matern32(1.0, 0.3),
    K.Matern72(2.0, 5.0),
    K.SHO(1.0, 3.0, 0.1),
    K.SHO(1.0, 3.0, 0.5),
    K.SHO(0.5, 3.0, 2000.0),
    K.CARMA([1.1, 2.3, 0.7], [-1.5, 0.4], 2.0),
    K.Matern32(1.0, 9.0) * K.Cosine(1.0, 2.0) + K.Matern12(0.3, 1.0),
]
TONAL = [
    K.Cosine(2.0, 7.0),
    K.Constant(1.5) + K.Matern32(1.0, 2.0),
    K.Periodic(1.0, 5.0, 1.0, harmonics=14) + K.SHO(1.0, 3.0, 4.0),
]
ARMA = K.ARMA([1.2, -0.8], [-0.5, 0.9], 2.0)
LAGS, STEPS = np.array([0.0, 0.1, 1.0, -2.5, 40.0]), np.array([0, 1, 2, 7, 30])
CONVENTIONS = pytest.mark.parametrize("convention", ["cycles", "angular"])


@pytest.fixture(scope="module")
def delayed():
    """y0 is white, and y1[n] = y0[n-1] + noise of the same variance."""
    R = np.zeros((6, 2, 2))
    R[0], R[1, 1, 0] = np.diag([1.0, 2.0]), 1.0
    return R, sg.realize(R)


@CONVENTIONS
@pytest.mark.parametrize("kernel", CONTINUOUS, ids=repr)
def test_a_density_gives_back_the_covariance(kernel, convention):
    density = partial(spectral.density, kernel, convention=convention)
    assert_allclose(spectral.autocovariance(density, LAGS, convention), kernel(LAGS), 0, 1e-8)


@CONVENTIONS
@pytest.mark.parametrize("kernel", [*CONTINUOUS[::3], *TONAL], ids=repr)
def test_a_distribution_gives_back_the_covariance(kernel, convention):
    distribution = partial(spectral.distribution, kernel, convention=convention)
    found = spectral.autocovariance(None, LAGS, convention, distribution=distribution)
    assert_allclose(found, kernel(LAGS), 0, 1e-8)


@pytest.mark.parametrize("kernel", [ARMA, CONTINUOUS[1], CONTINUOUS[5]], ids=repr)
def test_a_spectrum_on_a_grid_gives_back_the_covariance(kernel):
    for kind in ("density", "distribution"):
        function = partial(getattr(spectral, kind), kernel, step=1.0)
        found = spectral.autocovariance(lags=STEPS, step=1.0, **{kind: function})
        assert_allclose(found, kernel(STEPS), 0, 1e-8)


@pytest.mark.parametrize("kernel", [*CONTINUOUS[:5], K.SquaredExponential(1.5, 2.0)], ids=repr)
def test_a_density_integrates_to_the_variance(kernel):
    total = quad(partial(spectral.density, kernel), 0, np.inf)[0]
    assert total == pytest.approx(kernel(0.0), rel=1e-5)
    assert spectral.distribution(kernel, np.inf) == pytest.approx(total, rel=1e-7)


def test_densities_are_the_textbook_formulas():
    w = np.linspace(-np.pi, np.pi, 9)
    z = np.exp(1j * w)
    shape = np.abs((1 - 0.5 * z + 0.9 * z**2) / (1 - 1.2 * z + 0.8 * z**2)) ** 2
    assert_allclose(spectral.density(ARMA, w, "angular"), ARMA.innovation_sd**2 * shape / 2 / np.pi)
    w = np.array([0.0, 1.0, 1e3, 1e6])
    expected = 2 * 3**1.5 / np.pi / (3 + w**2) ** 2
    assert_allclose(spectral.density(K.Matern32(1.0, 1.0), w, "angular"), expected, 1e-9)


def test_a_density_is_not_remembered_for_another_step():
    kernel = K.Matern12(1.0, 2.0)
    free, folded = (spectral.density(kernel, 0.25, step=step) for step in (None, 1.0))
    assert free == pytest.approx(8 / (1 + np.pi**2))
    assert folded == pytest.approx(2 * np.tanh(0.5))


def test_tones_are_the_jumps_of_the_distribution():
    kernel = K.Cosine(2.0, 10.0) + K.Constant(3.0)
    tones = spectral.tones(kernel)
    assert_allclose([tones.freq, tones.power], [[0.0, 0.1], [9.0, 4.0]])
    assert_allclose(spectral.distribution(kernel, [0.0, 0.0999, 0.1]), [9.0, 9.0, 13.0])
    assert not spectral.density(kernel, [0.0, 0.1]).any()


def test_a_delay_shows_in_the_phase_and_noise_in_the_coherence(delayed):
    freq = np.array([0.05, 0.2, 0.4])
    assert_allclose(spectral.phase(delayed[1], freq)[:, 0, 1], 2 * np.pi * freq)
    assert_allclose(spectral.coherence(delayed[1], freq)[:, 0, 1], 0.5)


@CONVENTIONS
@pytest.mark.parametrize("kind", ["density", "distribution"])
def test_cross_spectra_keep_the_direction_of_lag(delayed, kind, convention):
    R, model = delayed
    function = partial(getattr(spectral, kind), model, convention=convention)
    found = spectral.autocovariance(
        lags=range(6), convention=convention, step=1, **{kind: function}
    )
    assert_allclose(found, R, 0, 1e-8)


def test_long_memory_has_the_covariances_of_fractional_noise():
    d = 0.2
    found = spectral.autocovariance(lambda f: np.sin(np.pi * f) ** (-2 * d), [0, 1], step=1)
    assert found[1] / found[0] == pytest.approx(d / (1 - d), abs=1e-8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: spectral.density(K.Trend(1, 1.0, name="drift") + CONTINUOUS[0], 1), "'drift'"),
        (lambda: spectral.density(K.Matern32(), 1), "sigma"),
        (lambda: spectral.density(ARMA, [0.1, -0.1]), "negative.*position 1"),
        (lambda: spectral.density(ARMA, [np.nan]), "freq must be finite"),
        (lambda: spectral.density(ARMA, 0.1, "hertz"), "convention"),
        (lambda: spectral.density(sg.GP(ARMA), 0.1), "pass its kernel"),
        (lambda: spectral.coherence(ARMA, 0.1), "several outputs"),
        (lambda: spectral.autocovariance(lambda f: 1 + 0 * f, [0]), "finite integral"),
        (lambda: spectral.autocovariance(lambda f: 0.2 - f, [0], step=1), "not negative"),
        (lambda: spectral.autocovariance(np.cos, [0.5], step=1), "whole steps"),
    ],
)
def test_what_has_no_spectrum_is_refused(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_a_model_stands_for_its_density():
    lags = np.arange(4.0)
    for model in K.Matern12(2.0, 3.0), sg.realize(4 * np.exp(-np.arange(20) / 3)):
        np.testing.assert_allclose(spectral.autocovariance(model, lags), 4 * np.exp(-lags / 3))
        assert spectral.autocovariance(model, 3) == pytest.approx(4 / np.e)
    with pytest.raises(ValueError, match=r"'trend' .* not stationary"):
        spectral.autocovariance(K.Trend(1, 1.0), lags)
