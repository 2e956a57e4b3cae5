import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels import datasets
from statsmodels.tsa.statespace.structural import UnobservedComponents

import statespace_gp as sg
from statespace_gp import kernels as K

NILE = datasets.nile.load_pandas().data
LEVEL = sg.GP(K.Trend(1, 1469.2**0.5), noise=15099**0.5)
MODELS = {
    "noisy": sg.GP(K.Trend(2, 0.1) + K.SHO(1.0, 7.0, 3.0), noise=0.3),
    "exact": sg.GP(K.Matern32(1.0, 3.0), noise=0.0, mean=1.0),
    "square root": sg.GP(K.Matern32(1.0, 3.0) + K.Constant(1e6), noise=0.0),
}


def simulated(gp, n=40):
    rng = np.random.default_rng(0)
    t = rng.permutation(np.cumsum(rng.uniform(0.5, 1.5, n)))
    return t, gp.sample(t, rng=rng, observed=True)


@pytest.mark.parametrize("n", [40, 600])
@pytest.mark.parametrize("name", MODELS)
def test_loo_equals_conditioning_on_the_other_points(name, n):
    gp = MODELS[name]
    t, y = simulated(gp, n)
    found = gp.condition(t, y).loo()
    for k in (0, 17, t.argmin(), t.argmax()):
        rest = gp.condition(np.delete(t, k), np.delete(y, k))
        expected = rest.predict([t[k]], observed=True)
        assert found.mean[k] == pytest.approx(expected.mean[0], abs=1e-5)
        assert found.var[k] == pytest.approx(expected.var[0], rel=1e-5)
        assert found.log_density[k] == pytest.approx(
            rest.log_predictive([t[k]], [y[k]])[0], abs=1e-5
        )


@pytest.mark.parametrize("name", MODELS)
def test_a_break_is_the_coefficient_of_a_step(name):
    gp = MODELS[name]
    t, y = simulated(gp)
    time, (size, sd, *_) = next(gp.condition(t, y).breaks().iterrows())
    step = gp.condition(t, y, X=t >= time).coefficients().iloc[0]
    assert_allclose([size, sd], step[["mean", "sd"]], 1e-5)


def test_innovations_and_their_tests_are_those_of_statsmodels():
    model = UnobservedComponents(NILE.volume.to_numpy(), "local level", use_exact_diffuse=True)
    peer = model.filter([15099, 1469.2])
    found = LEVEL.condition(NILE.year, NILE.volume).innovations()
    assert_allclose(found.t, NILE.year[1:])
    assert_allclose(found.value, peer.forecasts_error[0, 1:], 1e-9)
    assert_allclose(found.standardised, peer.standardized_forecasts_error[0, 1:], 1e-9)
    tests = found.tests(lags=10)
    assert_allclose(
        tests.loc["Ljung-Box"], peer.test_serial_correlation("ljungbox", lags=10)[0, :, -1]
    )
    assert_allclose(tests.loc["Jarque-Bera"], peer.test_normality("jarquebera")[0, :2])
    assert_allclose(tests.loc["variance break"], peer.test_heteroskedasticity("breakvar")[0])


def test_the_nile_has_its_known_break_and_outlier():
    posterior = LEVEL.condition(NILE.year, NILE.volume)
    assert posterior.breaks().index[0] == 1899  # the first year at the new level
    assert posterior.outliers().index[0] == 1913
    assert len(posterior.plot_diagnostics().axes) == 5


def test_a_value_that_alone_determines_a_coefficient_is_not_judged():
    pulse = NILE.year == 1913
    posterior = LEVEL.condition(NILE.year, NILE.volume, X=pulse.to_numpy())
    assert np.isinf(posterior.loo().var).tolist() == pulse.tolist()
    assert np.isfinite(posterior.loo().score)
    assert len(posterior.innovations()) == 98
    assert 1913 not in posterior.outliers(None).index


@pytest.mark.parametrize("horizon", [1, 3])
def test_a_backtest_of_overlapping_exposures_equals_conditioning_at_each_origin(horizon):
    gp, t = MODELS["noisy"], np.arange(30.0)
    y, X = np.random.default_rng(0).normal(size=(2, 30))
    table = gp.condition(t, y, X=X, exposure=2.5).backtest(horizon, step=4)
    for origin, rows in table.groupby("origin"):
        past = gp.condition(t[t <= origin], y[t <= origin], X=X[t <= origin], exposure=2.5)
        expected = past.predict(rows.t, True, X=X[rows.t.astype(int)], exposure=2.5)
        assert_allclose(rows[["mean", "sd"]].T, [expected.mean, expected.sd], 1e-8)


@pytest.mark.parametrize("solver", ["kalman", "dense"])
def test_a_backtest_equals_conditioning_at_each_origin(solver):
    gp = MODELS["noisy"].with_options(solver=solver)
    t, y = simulated(gp)
    table = gp.condition(t, y).backtest(horizon=4, start=20, step=6)
    assert table.ahead.tolist() == [1, 2, 3, 4] * 3 + [1, 2]
    for origin, rows in table.groupby("origin"):
        expected = gp.condition(t[t <= origin], y[t <= origin]).predict(rows.t, observed=True)
        assert_allclose(rows[["mean", "sd"]].T, [expected.mean, expected.sd], 1e-8)
        assert_allclose(rows.y, [y[t == time][0] for time in rows.t])
