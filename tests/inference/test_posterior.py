"""Predictions, forecasts, components and draws in the situations where other tools went wrong."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

import statespace_gp as sg
from statespace_gp import kernels as K

T = np.arange(30.0)
Y = 340.0 + np.sin(T) + 0.1 * np.random.default_rng(0).standard_normal(30)
GP = sg.GP(K.Cosine(1.0, 6.3, name="wave") + K.Matern32(0.3, 5.0), noise=0.1, mean=340.0)


def test_prediction_takes_linear_memory():
    t = np.cumsum(np.random.default_rng(0).uniform(0.5, 1.5, 100_000))
    posterior = sg.GP(K.Matern32(1.0, 10.0), noise=0.1).condition(t, np.sin(t / 10))
    posterior.predict([0.0])
    tracemalloc.start()
    found = posterior.predict(t + 0.3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    assert_allclose(found.mean, np.sin((t + 0.3) / 10), atol=0.05)


@pytest.mark.parametrize("kernel", [K.Matern32(1.0, 0.2), K.SHO(1.0, 0.2, 0.1)], ids=repr)
def test_points_thousands_of_timescales_apart_are_predicted_as_by_the_dense_gp(kernel):
    t, new = 700.0 * np.arange(4), [-350.0, 0.1, 350.0, 699.9, 5000.0]
    found, expected = (
        sg.GP(kernel, 0.1, solver=solver).condition(t, [1.0, -1.0, 2.0, 0.5]).predict(new)
        for solver in ("kalman", "dense")
    )
    assert_allclose([found.mean, found.var], [expected.mean, expected.var], atol=1e-11)


def test_components_and_the_mean_add_up_with_the_mean_counted_once():
    posterior = GP.condition(T, Y)
    wave, rest = (posterior.predict(component=name).mean for name in ("wave", "matern32"))
    assert abs(wave).max() < 2.0
    assert_allclose(340.0 + wave + rest, posterior.predict().mean)
    assert_allclose(posterior.predict(component=["wave", "matern32"]).mean, wave + rest)
    with pytest.raises(ValueError, match=r"component.*'wave', 'matern32'"):
        posterior.predict(component="season")


def test_draws_of_a_cosine_component_are_cosines():
    posterior = GP.condition(T, Y)
    draws = posterior.sample([1.0, 1.0 + 6.3, 1.0 + 3.15], 20, rng=0, component="wave")
    assert_allclose(draws, draws[:, :1] * [1.0, 1.0, -1.0], atol=1e-9)
    assert draws[:, 0].std() > 0.005


@pytest.mark.parametrize("t", [[0.0, 1e14], [1e14, 0.0]])
def test_a_draw_whose_phase_is_lost_to_rounding_is_refused(t):
    with pytest.raises(ValueError, match="too extreme"):
        sg.GP(K.Cosine(1.0, 1.0)).sample(t)


def test_prior_draws_follow_their_times_in_any_order():
    gp, t = sg.GP(K.Trend(2, 0.1) + K.SHO(1.0, 5.0, 2.0), mean=3.0), np.linspace(0, 9, 30) ** 2
    assert_allclose(gp.sample(t[::-1], 2, rng=0)[:, ::-1], gp.sample(t, 2, rng=0))


def test_an_unknown_argument_is_named_beside_those_that_exist():
    gp = sg.GP(K.Matern32(1.0, 1.0), noise=0.1)
    with pytest.raises(TypeError, match=r"no argument 'derivative' .* X, group and exposure"):
        gp.condition([1.0, 2.0]).sample(derivative=1)
    with pytest.raises(TypeError, match="no argument 'x'"):
        gp.fit([1.0, 2.0, 4.0], x=[1, 2, 3])


def test_draws_are_repeatable_and_have_the_shape_asked_for():
    posterior = GP.condition(T, Y)
    assert_array_equal(posterior.sample(rng=3), posterior.sample(rng=np.random.default_rng(3)))
    assert posterior.sample([1.0, 2.0], 5).shape == (5, 2)
    assert posterior.sample([], 5).shape == (5, 0)


def test_a_weekly_series_without_a_frequency_gets_weekly_forecasts_with_noise():
    weeks = pd.date_range("2020-01-04", periods=33, freq="W-SAT")
    series = pd.Series(Y, weeks[:30]).drop(weeks[[3, 4, 17]])
    posterior = GP.condition(series)
    forecast = posterior.forecast(3)
    assert list(forecast.t) == list(weeks[30:])
    assert_allclose(forecast.var, posterior.predict(weeks[30:]).var + 0.01)


def test_the_predictive_density_is_that_of_each_new_observation():
    posterior, t, y = GP.condition(T, Y), [33.0, 31.0, 32.0], [340.5, np.nan, 339.0]
    signal = posterior.predict(t)
    expected = norm.logpdf(y, signal.mean, np.sqrt(signal.var + 0.1**2 + 0.2**2))
    assert_allclose(posterior.log_predictive(t, y, 0.2), expected)


DAYS = pd.date_range("2024-01-01", periods=30)


def test_regressors_dated_otherwise_than_the_times_are_refused():
    X = pd.DataFrame({"price": np.cos(T**2)}, DAYS)
    posterior = GP.condition(DAYS, Y, X=X)
    assert_array_equal(posterior.predict(DAYS, X=X).mean, posterior.predict().mean)
    for call in (
        lambda: posterior.predict(DAYS, X=X[::-1]),
        lambda: posterior.forecast(2, X={"price": X["price"][-2:]}),
        lambda: GP.condition(DAYS, Y, X=X[::-1]),
    ):
        with pytest.raises(ValueError, match=r"X is dated 2024-01-.* at position 0"):
            call()


@pytest.mark.parametrize("solver", ["kalman", "dense"])
@pytest.mark.parametrize("drifting", [False, True])
def test_a_row_without_value_or_regressor_leaves_the_others_their_predictions(solver, drifting):
    kernel = GP.kernel + K.Drifting("x", 0.1) if drifting else GP.kernel
    gp, x, kept = GP.with_options(kernel=kernel, solver=solver), np.cos(T**2), T != 7
    posterior = gp.condition(T, np.where(kept, Y, np.nan), X={"x": np.where(kept, x, np.nan)})
    rest = gp.condition(T[kept], Y[kept], X={"x": x[kept]})
    found, expected = posterior.predict(), rest.predict()
    assert_allclose([found.mean[kept], found.var[kept]], [expected.mean, expected.var])
    assert np.isnan([found.mean[7], found.var[7]]).all()
    for order in (0, 1):
        wave = {"t": T, "component": "wave", "derivative": order}
        assert_allclose(posterior.predict(**wave | {"t": None}).mean, rest.predict(**wave).mean)
    parts = posterior.components()
    assert_array_equal(np.isfinite(parts["x"].mean), kept)
    assert_array_equal(np.isfinite(posterior.sample(rng=0)), kept)


def test_a_derivative_is_named_with_its_unit():
    posterior = GP.condition(pd.Series(Y, DAYS, name="level"))
    assert posterior.predict(derivative=1).name == "level per day"
    assert posterior.predict(component="wave", derivative=2).name == "wave per day^2"


def test_parameters_stay_readable_after_appending():
    assert GP.condition(T, Y).forget().append([340.0]).params["wave.period"] == 6.3


def test_a_backtest_may_start_at_a_date():
    posterior = GP.condition(DAYS, Y)
    pd.testing.assert_frame_equal(posterior.backtest(2, "2024-01-21"), posterior.backtest(2, 20))
    with pytest.raises(ValueError, match="start must lie within"):
        posterior.backtest(2, "2025-01-01")
