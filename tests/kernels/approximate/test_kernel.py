import dataclasses
import json
import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import expm
from scipy.special import kv

import statespace_gp as sg
from statespace_gp import kernels as K


def gabor(t):
    return np.exp(-(t**2) / 50) * np.cos(2 * t)


def wendland(t):
    return np.maximum(1 - t, 0) ** 4 * (4 * t + 1)


def cauchy(t):
    return 3 / (1 + t**2)


def worst_error(kernel, scale=1.0):
    """By scipy's matrix exponential, at lags that the fit has not seen."""
    F, W, H, _ = kernel.state_space()
    assert np.linalg.eigvalsh(W)[0] >= -1e-13 * np.abs(W).max()  # so it is a covariance
    lags = scale * np.concatenate([np.geomspace(1e-7, 1e4, 250), np.linspace(0, 30, 350)])
    markov = (H @ expm(lags[:, None, None] * F) @ H.T).ravel()
    return np.abs(markov - kernel(lags)).max() / kernel(0.0)


@pytest.mark.parametrize(
    ("build", "tol", "states"),
    [
        (lambda tol: K.SquaredExponential(2.0, 1.0, tol=tol), 1e-6, 10),
        (lambda tol: K.RationalQuadratic(1.0, 1.0, alpha=2, tol=tol), 1e-5, 12),
        (lambda tol: K.Matern(1.0, 1.0, nu=0.8, tol=tol), 1e-4, 10),
        (lambda tol: K.from_covariance(gabor, tol), 1e-5, 18),
        (lambda tol: K.from_covariance(wendland, tol), 1e-4, 12),
    ],
)
def test_the_standard_functions_take_few_states(build, tol, states):
    kernel = build(tol)
    assert kernel.state_dim <= states
    assert 0.7 * kernel.error_bound < worst_error(kernel) <= kernel.error_bound <= tol


@pytest.mark.parametrize(
    ("function", "tol"),
    [
        (cauchy, 1e-6),
        (lambda t: np.exp(-(t**2)) + 0.3 * np.exp(-(t**2) / 1e4), 1e-6),
        (lambda t: np.exp(-2 * np.sin(t) ** 2), 1e-6),
        (lambda t: 2 + np.cos(3 * t) + np.exp(-(t**2)), 1e-6),
        (lambda t: np.exp(-(t**1.5)), 1e-6),
        (lambda t: np.exp(-(t**0.5)), 1e-3),
        (lambda t: 1 - 1.5 * t + 0.5 * t**3 if t < 1 else 0, 1e-3),
        (lambda t: max(1 - t, 0), 1e-2),
        (lambda t: np.exp(-(t**2) / 1e4) + 0.01 * np.exp(-t / 30) * np.cos(40 * t), 1e-6),
        (lambda t: math.sin(t) / t, 1e-3),
        (lambda t: (1 - np.cos(t)) / t**2, 1e-3),
        (lambda t: t * kv(1, t), 1e-5),
        (lambda t: 1 / math.cosh(t), 1e-6),
    ],
)
def test_other_functions_stay_within_their_error_bound(function, tol):
    kernel = K.from_covariance(function, tol)
    assert kernel(0.7) == pytest.approx(function(0.7), rel=1e-14)
    assert worst_error(kernel) <= kernel.error_bound <= tol


@settings(max_examples=10)
@given(st.integers(-12, 12), st.integers(-12, 12))
def test_the_units_of_time_and_value_do_not_matter(time, value):
    kernel = K.from_covariance(lambda t: 10.0**value * cauchy(t / 10.0**time), 1e-4)
    assert kernel.sigma**2 == pytest.approx(3 * 10.0**value)
    assert kernel.state_dim <= 10
    assert worst_error(kernel, 10.0**time) <= 1e-4


@pytest.mark.parametrize(
    "exact",
    [
        K.Constant(2.0),
        K.Cosine(1.0, 3.0),
        K.Matern12(1.0, 1e5),
        K.Matern32(3.0, 0.1),
        K.Matern52(1.0, 2.0),
        K.Matern72(1.0, 2.0),
        K.SHO(1.0, 2.0, 300.0),
        K.CARMA([3.0, 5.0, 2.0], [0.5], 1.0),
        K.Matern32(1.0, 0.1) + K.SHO(1.0, 20.0, 3.0) + K.Matern12(0.01, 500.0),
        K.Matern32(1.0, 9.0) * K.Cosine(1.0, 2.0),
    ],
    ids=repr,
)
def test_a_markov_covariance_comes_back_with_its_order(exact):
    kernel = K.from_covariance(exact)
    assert kernel.state_dim == exact.state_dim == K.from_covariance(exact, 1e-3).state_dim
    assert worst_error(kernel) < 1e-9


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda t: t < 1, "no covariance.*negative eigenvalue"),
        (lambda t: np.exp(-(t**3)), "no covariance.*negative eigenvalue"),
        (lambda t: np.exp(-(t**2.01)), "no covariance.*negative eigenvalue"),
        (lambda t: (1 + 2 * t) * np.exp(-t), "no covariance: it is 1 at lag 0, but"),
        (lambda t: 1 - t, "no covariance"),
        (lambda t: -np.exp(-t), "no covariance: at lag 0 it is -1"),
        (lambda t: 1 / t, "no covariance"),
        (lambda t: 0 * t, "no covariance"),
        (lambda t: np.exp(-t) + (t == 0), "white noise"),
        (lambda t: np.sqrt(1 - t), "must be finite, got nan at lag 1"),
    ],
)
def test_a_function_that_is_no_covariance_is_refused(function, message):
    with pytest.raises(ValueError, match=message):
        K.from_covariance(function)


def test_bad_arguments_are_refused():
    with pytest.raises(TypeError, match="function must be callable"):
        K.from_covariance([1.0, 0.5])
    with pytest.raises(TypeError, match="real numbers"):
        K.from_covariance(lambda t: np.exp(1j * t))
    with pytest.raises(ValueError, match="tol must lie between"):
        K.from_covariance(cauchy, 0.0)
    with pytest.raises(TypeError, match="nu must be a number"):
        K.Matern(nu=sg.Param(1.0))
    with pytest.raises(ValueError, match="alpha must be finite and above"):
        K.RationalQuadratic(alpha=-1)


def test_a_tolerance_out_of_reach_says_what_was_reached():
    with pytest.raises(ValueError, match=r"cannot be reached.*least error was \d\.\d+e-1[2-4]"):
        K.SquaredExponential(tol=1e-17)


@pytest.mark.parametrize("nu", [0.3, 1.0, 1.5, 4.5, 24.0, 26.0, 60.0])
def test_materns_closed_form_is_right_for_any_nu(nu):
    import mpmath

    lags, kernel = [1e-9, 0.01, 0.5, 3.0, 12.0], K.Matern(2.0, 1.5, nu=nu, tol=1e-5)
    xs = [mpmath.sqrt(2 * nu) * lag / 1.5 for lag in lags]
    exact = [float(8 / mpmath.gamma(nu) * (x / 2) ** nu * mpmath.besselk(nu, x)) for x in xs]
    assert kernel([0.0, *lags, 1e300]) == pytest.approx([4.0, *exact, 0.0], abs=1e-12)
    assert worst_error(kernel) <= 1e-5


@pytest.mark.parametrize(
    ("kernel", "derivatives"),
    [
        (K.SquaredExponential(1.0, 1.0), 2),
        (K.RationalQuadratic(1.0, 1.0), 2),
        (K.Matern(1.0, 1.0, nu=1.3), 1),
        (K.Matern(1.0, 1.0, nu=0.8), 0),
    ],
    ids=repr,
)
def test_smooth_functions_keep_their_first_derivatives(kernel, derivatives):
    F, W, H, _ = kernel.state_space()
    rows = [H[0] @ np.linalg.matrix_power(F, j) for j in range(derivatives + 1)]
    roughness = [row @ W @ row / (row @ row * np.abs(W).max()) for row in rows]
    assert [abs(r) < 1e-14 for r in roughness] == [True] * derivatives + [False]


def test_kernels_pickle_and_compare_by_what_they_are():
    kernel, other = K.from_covariance(cauchy, 1e-3), K.from_covariance(lambda t: 3 * gabor(t), 1e-3)
    assert pickle.loads(pickle.dumps(kernel)) == kernel != other
    assert kernel + K.Constant(1.0) != other + K.Constant(1.0)
    assert pickle.loads(pickle.dumps(K.Matern(1.0, 2.0, nu=0.8))) == K.Matern(1.0, 2.0, nu=0.8)


def test_plain_fields_rebuild_a_kernel_without_its_function():
    kernel, lags = K.from_covariance(cauchy, lengthscale=2.0), np.linspace(0, 50, 99)
    fields = {f.name: getattr(kernel, f.name) for f in dataclasses.fields(kernel)}
    rebuilt = type(kernel)(**json.loads(json.dumps(fields | {"function": None})))
    assert rebuilt == kernel
    assert rebuilt(lags) == pytest.approx(cauchy(lags / 2), abs=3 * kernel.error_bound)


def test_a_function_of_two_times_is_told_to_take_the_lag():
    with pytest.raises(TypeError, match="must take one argument, the lag"):
        K.from_covariance(lambda s, t: np.exp(-abs(s - t)))
