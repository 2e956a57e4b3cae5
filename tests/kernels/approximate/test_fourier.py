import math

import numpy as np
import pytest

from statespace_gp import kernels as K
from statespace_gp.kernels.approximate.fourier import FourierTransform

LAGS = np.append(0.0, np.geomspace(1e-9, 1e7, 500))


@pytest.mark.parametrize(
    ("density", "covariance"),
    [
        (lambda f: 4 / (1 + (math.tau * f) ** 2), lambda t: np.exp(-t)),
        (lambda f: math.tau * 1e6 * math.exp(-math.tau * 1e6 * f), lambda t: 1 / (1 + t**2 / 1e12)),
        (
            lambda f: f**-0.8 * np.exp(-math.tau * f) * math.tau**0.2 / math.gamma(0.2),
            lambda t: ((1 - 1j * t) ** -0.2).real,
        ),
        (lambda f: f < 1, lambda t: np.sinc(2 * t)),
        (lambda f: (2 / f) ** 0.5 * np.exp(-math.tau * f), lambda t: ((1 - 1j * t) ** -0.5).real),
        (
            lambda f: np.exp(-0.5 * ((f - 3) / 0.003) ** 2) / 0.003 / math.tau**0.5,
            lambda t: np.cos(3 * math.tau * t) * np.exp(-0.5 * (math.tau * 0.003 * t) ** 2),
        ),
    ],
)
def test_the_transform_matches_closed_forms_at_every_lag(density, covariance):
    assert FourierTransform(density, False)(LAGS) == pytest.approx(covariance(LAGS), abs=1e-11)


def test_a_rational_angular_spectrum_gives_its_exact_kernel():
    kernel = K.from_spectrum(lambda w: 2 * 3**1.5 / np.pi / (3 + w**2) ** 2, convention="angular")
    assert kernel.state_dim == 2
    assert kernel.error_bound < 1e-12
    assert kernel(LAGS) == pytest.approx(K.Matern32(1.0, 1.0)(LAGS), abs=1e-12)


def test_a_sharp_resonance_gives_its_oscillator_from_few_panels():
    kernel = K.from_spectrum(lambda f: 1 / ((f * f - 1) ** 2 + f * f / 1e8), sigma=1.0)
    assert kernel.state_dim == 2
    assert len(kernel.function._centres) < 150  # the time to build it is in proportion
    assert kernel(LAGS) == pytest.approx(K.SHO(1.0, 1.0, 1e4)(LAGS), abs=1e-9)


def test_a_gaussian_spectrum_gives_the_squared_exponential():
    kernel = K.from_spectrum(lambda f: 8 * math.tau**0.5 * np.exp(-2 * (np.pi * f) ** 2), 1e-6)
    assert kernel.state_dim <= 10
    assert kernel(LAGS) == pytest.approx(4 * np.exp(-(LAGS**2) / 2), abs=1e-12)


@pytest.mark.parametrize(
    ("density", "message"),
    [
        (lambda f: 1 / (1 + f), "finite integral.*infinity"),
        (lambda f: f**-2, "finite integral.*zero"),
        (lambda f: (1 - f) * np.exp(-f), "not negative, but is -.* at frequency 1.0"),
        (lambda f: 0.0, "positive at some frequency"),
    ],
)
def test_a_function_that_is_no_density_is_refused(density, message):
    with pytest.raises(ValueError, match=message):
        K.from_spectrum(density)
