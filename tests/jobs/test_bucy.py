import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad

import statespace_gp as sg
from statespace_gp import kernels as K

KERNELS = {
    "matern12": K.Matern12(1.3, 2.0),
    "matern52": K.Matern52(1.3, 2.0),
    "sum": K.SHO(1.0, 3.0, 5.0) + K.Matern32(0.5, 1.0),
    "product": K.Matern32(1.0, 4.0) * K.Cosine(1.0, 2.0),
    "slope": K.Trend(2, 0.7),
    "three trends": K.DampedTrend(0.5, 2.0) + K.Trend(2, 0.3) + K.Trend(1, 0.4),
}


@pytest.mark.parametrize("name", KERNELS)
def test_it_is_the_limit_of_the_discrete_filter_and_smoother(name):
    def discrete(h):
        t = h * np.arange(round(80 / h) + 1)
        posterior = sg.GP(KERNELS[name], noise=0.4 / np.sqrt(h)).condition(t, np.zeros(len(t)))
        return posterior.predict([t[-1], 40.0]).var

    steady = sg.kalman_bucy(KERNELS[name], 0.4)
    limit = 2 * discrete(0.002) - discrete(0.004)  # the error is of first order in h
    assert_allclose([steady.variance, steady.smoothed_variance], limit, rtol=1e-4)


@pytest.mark.parametrize("noise", [1e-8, 1e-3, 1.0, 1e3, 1e8])
@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
def test_a_trend_gives_a_butterworth_filter_in_any_units(noise, unit):
    steady = sg.kalman_bucy(K.Trend(3, unit**-2.5), noise * unit**0.5)
    corner = noise ** (-1 / 3)
    assert_allclose(np.poly(steady.poles * unit / corner).real, [1, 2, 2, 1], rtol=1e-7)
    assert_allclose(steady.variance, 2 * corner * noise**2, rtol=1e-7)
    assert_allclose(steady.smoothed_variance, corner * noise**2 / 3, rtol=1e-7)
    assert_allclose(steady.response([0, corner / unit / (2 * np.pi)]), [1, 1.5 - 0.5j], rtol=1e-7)


@pytest.mark.parametrize("noise", [1e-3, 1.0, 1e4])
def test_errors_follow_from_the_spectrum_as_wiener_and_yovits_and_jackson_say(noise):
    def ratio(w):  # of the signal's density to the noise's
        return (12 * np.sqrt(3) / (3 + w**2) ** 2 + 10 / (1 + 25 * w**2)) / noise**2

    def integral(function):
        area = quad(lambda u: function(np.exp(u)) * np.exp(u), -40, 50, epsabs=0, limit=500)[0]
        return noise**2 / np.pi * area

    steady = sg.kalman_bucy(K.Matern32(1.0, 1.0) + K.Matern12(1.0, 5.0), noise)
    assert_allclose(steady.variance, integral(lambda w: np.log1p(ratio(w))), rtol=1e-6)
    assert_allclose(steady.smoothed_variance, integral(lambda w: 1 / (1 + 1 / ratio(w))), rtol=1e-6)


def test_terms_without_driving_noise_are_known_in_the_end():
    exact = K.Cosine(1.0, 3.0) + K.Trend(2, sg.Fixed(0))
    assert sg.kalman_bucy(exact, 1.0).variance == 0
    assert_allclose(sg.kalman_bucy(exact + K.Trend(1, 2.0), 0.5).variance, 1.0)


@pytest.mark.parametrize(
    ("kernel", "noise", "error", "message"),
    [
        (K.Matern12(1.0, 1.0), 0.0, ValueError, "noise must be finite and positive"),
        (K.Matern12(1.0, 1.0), None, TypeError, "noise must be a number"),
        (K.Matern12(1.0), 1.0, ValueError, "no value for matern12.lengthscale"),
        (K.ARMA([0.5], sigma=1.0), 1.0, ValueError, "no continuous-time form"),
        ("matern", 1.0, TypeError, "kernel must come from"),
    ],
)
def test_bad_arguments_are_explained(kernel, noise, error, message):
    with pytest.raises(error, match=message):
        sg.kalman_bucy(kernel, noise)
