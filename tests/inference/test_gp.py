"""The model's conventions, against closed forms and statsmodels."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from statsmodels.tsa.statespace.structural import UnobservedComponents

import statespace_gp as sg
from statespace_gp import kernels as K

T = np.array([0.0, 0.4, 1.5, 1.9, 4.0])
Y = np.array([1.0, 1.4, 0.2, -0.3, 0.8])
KERNEL = K.Matern32(1.2, 2.0)


@pytest.mark.parametrize("solver", ["kalman", "dense"])
@pytest.mark.parametrize(("noise", "yerr"), [(0.3, None), (None, 0.4), (0.3, 0.1 + T), (0.0, None)])
def test_noise_and_errors_add_in_quadrature_without_jitter(solver, noise, yerr):
    variance = np.full(5, (noise or 0.0) ** 2) + (0.0 if yerr is None else yerr**2)
    density = multivariate_normal(np.full(5, 0.7), KERNEL(T[:, None] - T) + np.diag(variance))
    found = sg.GP(KERNEL, noise, 0.7, solver=solver).log_likelihood(T, Y, yerr)
    assert found == pytest.approx(density.logpdf(Y), rel=1e-12)


@pytest.mark.parametrize("n", [30, 1000])
def test_a_diffuse_level_agrees_with_statsmodels(n):
    y = np.cumsum(np.random.default_rng(0).standard_normal(n))
    y[[4, 5, 20]] = np.nan
    peer = UnobservedComponents(y, "local level", use_exact_diffuse=True).smooth([0.25, 0.81])
    gp = sg.GP(K.Trend(1, 0.9), noise=0.5)
    assert gp.log_likelihood(y) == pytest.approx(peer.llf_obs.sum(), rel=1e-8)
    level = gp.condition(y).predict()
    assert_allclose(level.mean, peer.smoothed_state[0], atol=1e-7)
    assert_allclose(level.var, peer.smoothed_state_cov[0, 0], rtol=1e-7)


def test_a_diffuse_level_and_slope_agree_with_statsmodels():
    y = np.cumsum(np.random.default_rng(0).normal(0.3, 1.0, 300))
    peer = UnobservedComponents(y, "lldtrend", use_exact_diffuse=True).smooth([0.25, 0.81])
    gp = sg.GP(K.Trend(1, 0.9) + K.Trend(2, sg.Fixed(0)), noise=0.5)
    assert gp.log_likelihood(y) == pytest.approx(peer.llf_obs.sum(), rel=1e-8)
    assert_allclose(gp.condition(y).forecast(9).var, peer.get_forecast(9).var_pred_mean, rtol=1e-7)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_a_trend_without_noise_of_its_own_is_a_least_squares_polynomial(order):
    found = sg.GP(K.Trend(order, sg.Fixed(0)), noise=0.3).condition(T, Y).predict([-2.0, 9.0])
    assert_allclose(found.mean, np.polyval(np.polyfit(T, Y, order - 1), [-2.0, 9.0]))


def test_a_model_is_immutable_and_picklable():
    gp = sg.GP(KERNEL, noise=sg.Param(0.3, bounds=(0.1, 1.0)), mean=sg.Fixed(1.0))
    with pytest.raises(AttributeError):
        gp.noise = 1.0
    gp.fit(T, Y)
    assert (gp.noise, gp.kernel.sigma) == (0.3, 1.2)
    assert pickle.loads(pickle.dumps(gp)) == gp


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((T, Y, [0.1, 0.1, -0.1, 0.1, 0.1]), "yerr.*position 2"),
        (([0.0, np.nan, 2.0], Y[:3]), "t .*position 1"),
        ((T[:3], [0.0, 1.0, np.inf]), "y .*position 2"),
        (([0.0, 1.0, 1.0], Y[:3], 0.0), "singular: y at position 2"),
    ],
)
@pytest.mark.parametrize("solver", ["kalman", "dense"])
def test_bad_data_are_refused_by_name_and_position(data, message, solver):
    with pytest.raises(ValueError, match=message):
        sg.GP(KERNEL, noise=0.0, solver=solver).log_likelihood(*data)


def test_values_that_were_left_out_are_named():
    with pytest.raises(ValueError, match=r"matern32\.lengthscale, noise"):
        sg.GP(K.Matern32(1.0)).condition(T, Y)


@pytest.mark.parametrize("solver", ["kalman", "dense"])
def test_a_trend_needs_enough_different_times(solver):
    with pytest.raises(ValueError, match="order 3 needs observations at 3"):
        sg.GP(K.Trend(3, 1.0), noise=0.1, solver=solver).log_likelihood([0, 0, 1, 1], Y[:4])


def test_the_dense_solver_refuses_what_would_not_fit_in_memory():
    with pytest.raises(ValueError, match="GB of memory for 2,000,000 points"):
        sg.GP(KERNEL, noise=0.1, solver="dense").log_likelihood(np.zeros(2_000_000))


def test_a_changed_model_forgets_what_the_first_one_worked_out():
    gp = sg.GP(KERNEL + K.Matern12(1.0, 3.0), noise=0.3)
    first = gp.log_likelihood(T, Y)
    gp.condition(T, Y).sample(rng=0)
    changed = gp.with_values({"matern12.sigma": 2.0, "mean": 1.0})
    dense = changed.with_options(solver="dense")
    assert changed.log_likelihood(T, Y) == pytest.approx(dense.log_likelihood(T, Y), rel=1e-12)
    assert gp.log_likelihood(T, Y) == first


def test_borrowed_times_are_left_alone_whatever_their_layout():
    gp, table = sg.GP(KERNEL + K.Drifting("x0", 0.1), noise=0.3), np.column_stack([T, Y])
    table.setflags(write=False)
    assert gp.log_likelihood(*table.T, X=T**2) == gp.log_likelihood(T, Y, X=T**2)
    assert T.flags.writeable


def test_unseeded_draws_differ_and_a_bad_seed_is_named():
    gp = sg.GP(KERNEL)
    assert (gp.sample(T) != gp.sample(T)).all()
    with pytest.raises(TypeError, match="rng must be a seed"):
        gp.sample(T, rng="seven")
