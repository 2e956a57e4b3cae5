import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from scipy.stats import multivariate_normal
from statsmodels.datasets import macrodata
from statsmodels.tsa.api import VAR, VARMAX
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.statespace.sarimax import SARIMAX

import statespace_gp as sg
from statespace_gp import kernels as K
from statespace_gp.jobs.markov.refinement import Likelihood

GROWTH = 100 * np.log(macrodata.load_pandas().data[["realgdp", "realinv"]]).diff().dropna()
GROWTH.index = pd.period_range("1959Q2", periods=len(GROWTH), freq="Q")
ARMA21 = 3 + lfilter([1, 0.4], [1, -1.2, 0.6], np.random.default_rng(0).standard_normal(400))


@pytest.fixture(scope="module")
def model():
    return sg.identify(GROWTH, order=3)


def dense_covariance(model, n):
    R = model.autocovariance(np.subtract.outer(np.arange(n), np.arange(n)))
    return R.swapaxes(1, 2).reshape(2 * n, 2 * n)


def test_likelihood_gaps_smoothing_and_forecasts_equal_dense_conditioning(model):
    y = GROWTH.iloc[:150].copy()
    y.iloc[[0, 20, 21], 0] = y.iloc[[21, 149], 1] = np.nan
    values = np.append(y - model.mean, np.full(8, np.nan))
    seen, covariance = ~np.isnan(values), dense_covariance(model, 154)
    inner = covariance[np.ix_(seen, seen)]
    density = multivariate_normal(cov=inner).logpdf(values[seen])
    assert model.log_likelihood(y) == pytest.approx(density, rel=1e-10)

    def conditional(prior):
        weights = np.linalg.solve(inner, prior[seen]).T
        moments = weights @ values[seen], np.diag(prior - weights @ prior[seen])
        return np.reshape(moments, (2, -1, 2)) + np.array([[model.mean], [[0, 0]]])

    whole, signal = (
        conditional(covariance - np.diag(np.tile(v, 154))) for v in ([0, 0], model.noise**2)
    )
    assert_allclose(model.fill(y), whole[0, :150], atol=1e-8)
    for found, expected in [
        (model.smooth(y, observed=True), whole[:, :150]),
        (model.smooth(y), signal[:, :150]),
        (model.forecast(4, y), whole[:, 150:]),
    ]:
        assert_allclose([found.mean, found.var], expected, atol=1e-8)


def test_white_noise_is_the_floor_of_the_spectrum():
    noise = sg.realize([1.25, 0.5, 0, 0]).noise  # |1 + 0.5 z| is at least 0.5
    assert noise == pytest.approx(0.5, rel=1e-3)


def test_forecasts_are_named_and_dated(model):
    forecast = model.forecast("1 year")
    assert list(forecast) == ["realgdp", "realinv"]
    assert str(forecast.t[0]) == "2009Q4"
    assert_allclose(forecast.interval(0.9)[1][:, 1], forecast["realinv"].interval(0.9)[1])
    with pytest.raises(ValueError, match="must have the columns"):
        model.forecast(1, GROWTH[["realinv", "realgdp"]])


def test_samples_have_the_models_moments(model):
    paths = (model.sample(3, size=40_000, rng=0) - model.mean).reshape(-1, 6)
    sd = np.tile(model.sd, 3)
    expected = dense_covariance(model, 3) / np.outer(sd, sd)
    assert_allclose((paths / sd).T @ (paths / sd) / len(paths), expected, atol=0.03)


def test_the_gradient_for_refinement_equals_finite_differences():
    rng = np.random.default_rng(0)
    values, system = rng.standard_normal((300, 2)), 0.3 * rng.standard_normal((4, 5))
    values[5, 0], system[2:, 2:4] = np.nan, system[2:, 2:4] + np.eye(2)
    likelihood, h = Likelihood(values), 1e-6 * rng.standard_normal((4, 5))
    difference = (likelihood(system + h)[0] - likelihood(system - h)[0]) / 2
    assert np.sum(likelihood(system)[1] * h) == pytest.approx(difference, rel=1e-6)


def test_refinement_reaches_the_maximum_of_the_same_family_in_statsmodels():
    peer = ARIMA(ARMA21, order=(2, 0, 2)).fit()
    refined = sg.identify(ARMA21, order=2, refine=True)
    assert refined.log_likelihood() == pytest.approx(peer.llf, abs=1e-3)


def test_a_scalar_model_is_a_gp_term():
    y = pd.Series(ARMA21, pd.date_range("2000", periods=400, freq="W"))
    model = sg.identify(y)
    alone = sg.GP(model.kernel(), noise=0.0, mean=model.mean[0])
    assert alone.log_likelihood(y) == pytest.approx(model.log_likelihood(), rel=1e-10)
    gp = sg.GP(model.kernel() + K.Matern12(1.0, 30.0), noise=0.1)
    objectives = [gp.with_options(solver=s).objective(y[:50]) for s in ("kalman", "dense")]
    ours, dense = (np.hstack(o.value_and_grad(o.x0)) for o in objectives)
    assert_allclose(ours, dense, rtol=1e-5, atol=1e-6)
    assert sg.realize([1, 0.5]).kernel() != sg.realize([1, 0.6]).kernel()


def test_modes_give_frequency_and_damping():
    lags, decay, angle = np.arange(30), 0.1, 0.5
    mode = sg.realize(np.exp(-decay * lags) * np.cos(angle * lags)).modes().iloc[0]
    expected = [angle / (2 * np.pi), decay / np.hypot(decay, angle), 1 / decay]
    assert_allclose(mode[["frequency", "damping", "decay_time"]], expected)


def test_a_model_survives_pickling(model):
    assert pickle.loads(pickle.dumps(model)).summary() == model.summary()


def test_the_plot_shows_the_correlations_and_keeps_names_as_text():
    model = sg.identify(GROWTH.set_axis(["$a^$", "b"], axis=1), method="akaike")
    ax = model.plot()
    ax.figure.canvas.draw()
    assert sorted(bar.get_height() for bar in ax.patches) == sorted(model.selection.correlations)
    plt.close(ax.figure)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "fit",
    [
        lambda: ARIMA(ARMA21, order=(2, 0, 1)).fit(),
        lambda: ARIMA(ARMA21, order=(0, 0, 2), concentrate_scale=True).fit(),
        lambda: SARIMAX(ARMA21, order=(1, 0, 0), seasonal_order=(0, 0, 1, 4), trend="c").fit(
            disp=0
        ),
        lambda: SARIMAX(ARMA21, order=(2, 0, 0), measurement_error=True).fit(disp=0),
        lambda: VARMAX(GROWTH, order=(1, 0)).fit(disp=0, maxiter=2),
    ],
)
def test_state_space_results_keep_their_likelihood_and_forecasts(fit):
    results = fit()
    model, expected = sg.from_statsmodels(results), results.get_forecast(5)
    assert model.log_likelihood() == pytest.approx(results.llf, rel=1e-9)
    assert_allclose(model.forecast(5).mean, expected.predicted_mean, rtol=1e-7)
    assert_allclose(model.forecast(5).sd, expected.se_mean, rtol=1e-7)


@pytest.mark.parametrize("lags", [1, 3])
def test_var_results_keep_their_covariances_and_forecasts(lags):
    results = VAR(GROWTH).fit(lags)
    model = sg.from_statsmodels(results)
    assert model.order == 2 * lags
    assert_allclose(model.autocovariance(9), results.acf(8), atol=1e-10)
    mean, low, _ = results.forecast_interval(GROWTH.to_numpy(), 4)
    assert_allclose([model.forecast(4).mean, model.forecast(4).interval()[0]], [mean, low])


@pytest.mark.filterwarnings("ignore")
def test_models_that_are_not_stationary_are_refused():
    for results in (
        ARIMA(ARMA21, order=(1, 1, 0)).fit(),
        ARIMA(ARMA21, order=(1, 0, 0), trend="ct").fit(),
        VAR(GROWTH).fit(1, trend="ct"),
    ):
        with pytest.raises(ValueError, match="stationary"):
            sg.from_statsmodels(results)
    with pytest.raises(TypeError, match="fit"):
        sg.from_statsmodels(VAR(GROWTH))


def test_a_fit_of_a_realized_kernel_can_be_saved(tmp_path):
    model = sg.realize([1.25, 0.5, 0.0, 0.0])
    fit = sg.GP(model.kernel()).fit(model.sample(100, rng=0))
    fit.save(tmp_path / "fit")
    loaded = sg.load(tmp_path / "fit")
    assert loaded.gp.kernel == fit.gp.kernel
    assert_allclose(loaded.forecast(2).mean, fit.forecast(2).mean)


@pytest.mark.parametrize("days", [range(4), range(5), range(6), (6, 0, 1, 2, 3)])
def test_a_forecast_keeps_in_step_across_closed_days(days):
    dates = pd.date_range("2024-01-01", periods=400)
    dates = dates[dates.day_of_week.isin(days)]
    noise = 0.05 * np.random.default_rng(0).standard_normal(len(dates))
    found = sg.identify(pd.Series(dates.day_of_week + noise, dates)).forecast(9)
    assert set(found.t.day_of_week) == set(days)
    np.testing.assert_allclose(found.mean, found.t.day_of_week, atol=0.3)
