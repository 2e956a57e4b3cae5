import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from statsmodels.tsa.arima.model import ARIMA

import statespace_gp as sg
from statespace_gp import kernels as K

MODELS = [
    ([], []),
    ([0.9], []),
    ([], [0.5, 0.2]),
    ([0.5, -0.3], [0.4]),
    ([1.8, -0.81], [1.0]),  # a repeated pole, and a zero on the circle
    ([1.6, -0.9, 0.1], [-2.0, 0.1, 0.2]),  # not invertible
]


def simulate(ar, ma, n):
    return lfilter([1, *ma], [1, *np.negative(ar)], np.random.default_rng(0).standard_normal(n))


@pytest.mark.parametrize(("ar", "ma"), MODELS)
def test_likelihood_equals_statsmodels(ar, ma):
    y, kernel = simulate(ar, ma, 2000), K.ARMA(ar, ma, 1.3)
    y[[5, 6, 900]] = np.nan
    peer = ARIMA(y, order=(len(ar), 0, len(ma)), trend="n")
    peer.ssm.tolerance = 0  # it would stop updating the covariance early
    expected = peer.loglike([*ar, *ma, kernel.innovation_sd**2])
    assert sg.GP(kernel, noise=0.0).log_likelihood(y) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("ar", "ma"), MODELS)
def test_a_sum_on_a_grid_with_gaps_equals_the_dense_gp(ar, ma):
    t, y = 0.5 * np.array([0, 1, 2, 2, 5, 9, 8, 20]), simulate(ar, ma, 8)
    gp = sg.GP(K.ARMA(ar, ma, 1.3, step=0.5) + K.Matern32(1.0, 2.0), noise=0.2)
    dense, new = gp.with_options(solver="dense"), [-1.0, 1.5, 12.0]
    assert gp.log_likelihood(t, y) == pytest.approx(dense.log_likelihood(t, y), rel=1e-10)
    ours, theirs = (model.condition(t, y).predict(new) for model in (gp, dense))
    assert_allclose([ours.mean, ours.var], [theirs.mean, theirs.var], atol=1e-9)


@pytest.mark.parametrize(("ar", "ma"), MODELS)
def test_gradient_equals_finite_differences(ar, ma):
    objective = sg.GP(K.ARMA(ar, ma, 1.3), noise=0.3).objective(simulate(ar, ma, 300))
    x = objective.x0
    differences = [(objective(x + h) - objective(x - h)) / 2e-6 for h in 1e-6 * np.eye(len(x))]
    assert_allclose(objective.value_and_grad(x)[1], differences, rtol=1e-5, atol=1e-4)


def test_fit_without_starting_values_finds_the_maximum_that_statsmodels_does():
    y = simulate([0.5, -0.3], [0.4], 400)
    fit, peer = sg.GP(K.ARMA(2, 1), noise=0.0).fit(y), ARIMA(y, order=(2, 0, 1)).fit()
    assert fit.log_likelihood == pytest.approx(peer.llf, abs=1e-4)
    assert_allclose(fit.forecast(3).mean, peer.forecast(3), atol=1e-3)


def test_sigma_is_the_sd_of_the_process():
    assert_allclose(K.ARMA([0.5], sigma=2.0)([0, -1, 2, 1e12]), [4, 2, 1, 0])


@pytest.mark.parametrize(("freq", "unit"), [("W", "week"), ("MS", "month"), ("QE", "quarter")])
def test_dated_data_never_get_lags_of_one_day_unawares(freq, unit):
    y, kernel = simulate([0.8], [], 30), K.ARMA([0.8], sigma=1.0)
    series = pd.Series(y, pd.date_range("2000", periods=30, freq=freq))
    with pytest.raises(ValueError, match="time_unit"):
        sg.GP(kernel, noise=0.0).log_likelihood(series)
    dated = sg.GP(kernel, noise=0.0, time_unit=unit).log_likelihood(series)
    assert dated == pytest.approx(sg.GP(kernel, noise=0.0).log_likelihood(y))


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="not stationary"):
        K.ARMA([0.5, 0.5])
    with pytest.raises(ValueError, match="step must be finite and positive"):
        K.ARMA(1, step=0)
    with pytest.raises(ValueError, match="whole steps"):
        K.ARMA([0.5], sigma=1.0)(0.5)


@pytest.mark.parametrize("solver", ["kalman", "dense"])
@pytest.mark.parametrize(("freq", "unit", "step"), [("D", None, 1), ("W", None, 7), ("W", "W", 1)])
def test_a_grid_of_days_runs_on_across_daylight_saving(freq, unit, step, solver, tmp_path):
    dates = pd.date_range("2023-01-01 09:00", periods=120, freq=freq, tz="Europe/Paris")
    y = pd.Series(simulate([0.6], [], 120), dates)
    gp = sg.GP(K.ARMA([0.6], sigma=1.0, step=step), 0.1, solver=solver, time_unit=unit)
    expected = gp.condition(y.tz_localize(None)).forecast(250)
    gp.condition(y[:30]).append(y[30:]).save(tmp_path / "saved")
    for posterior in (gp.condition(y), sg.load(tmp_path / "saved")):
        found = posterior.forecast(250)
        assert list(found.t.tz_localize(None)) == list(expected.t)
        assert found.mean == pytest.approx(expected.mean, abs=1e-9)
        assert posterior.predict(found.t.tz_convert("UTC")).mean == pytest.approx(found.mean)
    assert gp.sample(dates, rng=0) == pytest.approx(gp.sample(dates.tz_localize(None), rng=0))
