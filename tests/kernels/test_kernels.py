"""Each kernel's formula, names and refusals. Shared identities are in tests/solvers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.linalg import expm
from scipy.special import gamma, kv

from statespace_gp import Fixed, Param
from statespace_gp import kernels as K

LAGS = np.array([0.01, 0.3, 1.0, 2.9, 7.0])


@pytest.mark.parametrize(
    ("kind", "nu"), [(K.Matern12, 0.5), (K.Matern32, 1.5), (K.Matern52, 2.5), (K.Matern72, 3.5)]
)
def test_a_matern_kernel_is_the_bessel_formula(kind, nu):
    r = np.sqrt(2 * nu) * LAGS / 1.7
    assert_allclose(kind(3.0, 1.7)(LAGS), 9.0 * 2 ** (1 - nu) / gamma(nu) * r**nu * kv(nu, r))


@pytest.mark.parametrize(
    ("kernel", "a", "b"),
    [
        *((K.SHO(2.0, np.pi, q), [1.0, 2.0 / q, 4.0], [1.0]) for q in (0.1, 0.5, 3.0)),
        (K.CARMA([1.1, 2.3, 0.7], [-1.5, 0.4], 2.0), [1.0, 1.1, 2.3, 0.7], [0.4, -1.5, 1.0]),
    ],
)
def test_a_filter_kernel_is_the_transform_of_its_spectrum(kernel, a, b):
    def spectrum(w):
        return abs(np.polyval(b, 1j * w) / np.polyval(a, 1j * w)) ** 2

    expected = [quad(spectrum, 0, np.inf, weight="cos", wvar=lag)[0] for lag in LAGS[1:]]
    assert_allclose(
        kernel(LAGS[1:]), np.divide(expected, quad(spectrum, 0, np.inf)[0] / 4), atol=1e-6
    )


@pytest.mark.parametrize("lengthscale", [0.05, 0.3, 1.0, 10.0, 1e4])
def test_the_periodic_state_space_form_keeps_its_tolerance(lengthscale):
    F, _, H, P = K.Periodic(1.0, 3.0, lengthscale).state_space()
    for lag in (0.0, 0.01, 1.4):
        exact = np.exp(-2 * np.sin(np.pi * lag / 3.0) ** 2 / lengthscale**2)
        assert (H @ expm(F * lag) @ P @ H.T).item() == pytest.approx(exact, abs=1.1e-12, rel=0)


def test_default_names_are_numbered_when_they_repeat():
    kernel = K.SHO() + K.Constant(name="offset") + K.SHO() * K.Matern12()
    assert list(kernel.components()) == ["sho_1", "offset", "sho_2*matern12"]
    assert {"sho_2.quality", "offset.sigma", "matern12.lengthscale"} < set(kernel.parameters())


@pytest.mark.parametrize("kernel", [K.SHO(1.0, 2.0, 3.0), K.SHO() + K.Cosine()], ids=repr)
def test_kernels_are_immutable(kernel):
    with pytest.raises(AttributeError):
        kernel.name = "other"


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: K.Matern32(1.0, 0.0), ValueError, "matern32.lengthscale must be finite and pos"),
        (lambda: K.SHO(-1.0, name="star"), ValueError, "star.sigma must be finite and not neg"),
        (lambda: K.Cosine(1.0, np.nan), ValueError, "cosine.period"),
        (lambda: K.Cosine("1"), TypeError, "cosine.sigma must be a number"),
        (lambda: K.Cosine(Fixed(None)), TypeError, "cosine.sigma must be a number"),
        (lambda: K.Cosine(Param(5.0, bounds=(1, 2))), ValueError, r"within \[1, 2\]"),
        (lambda: K.Cosine(Param(bounds=(-2, -1))), ValueError, "leave it no values"),
        (lambda: K.Trend(4), ValueError, "order must be 1, 2 or 3"),
        (lambda: K.Trend(1, 1.0)(0.0), ValueError, "not stationary"),
        (lambda: K.Trend() * K.Cosine(), ValueError, "Trend cannot be a factor"),
        (lambda: K.Cosine() + 1.0, TypeError, "combined only with another"),
        (lambda: K.CARMA([1.0, 1.0, 5.0]), ValueError, "not stationary"),
        (lambda: K.CARMA([-1.0]), ValueError, "not stationary"),
        (lambda: K.CARMA(2, 2), ValueError, "more ar than ma"),
        (lambda: K.Periodic(harmonics=0), ValueError, "harmonics"),
        (lambda: K.Periodic(1.0, 1.0, 1e-3).state_space(), ValueError, "at least 0.02"),
        (lambda: K.SHO(1.0)(0.0), ValueError, "no value for sho.period, sho.quality"),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(make, error, message):
    with pytest.raises(error, match=message):
        make()
