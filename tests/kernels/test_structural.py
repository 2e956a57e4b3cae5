import pickle

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

import statespace_gp as sg
from statespace_gp import kernels as K

KERNELS = {
    "damped": K.DampedTrend(0.4, 3.0),
    "damped briefly": K.DampedTrend(20.0, 1e-3),
    "hardly damped": K.DampedTrend(0.4, 1e4),
    "damped and level": K.Trend(1, 0.2) + K.DampedTrend(0.4, 3.0),
    "walk": K.DiscreteTrend(1, 0.3, step=0.5),
    "hodrick-prescott": K.DiscreteTrend(2, 0.1, step=0.5),
    "third differences": K.DiscreteTrend(3, 0.01, step=0.25),
    "two trends": K.DiscreteTrend(2, 0.1, step=0.5) + K.Trend(3, 0.01),
    "season": K.Seasonal(1.2, 6.0, 3, drift=0.05, decay=0.7),
    "fixed season": K.Seasonal(1.2, 6.0, 2, drift=0),
    "seasons": K.DampedTrend(0.2, 5.0) + K.Seasonal(1.2, [2.5, 7.5], [2, 4], 0.02),
}


def series():
    rng = np.random.default_rng(0)
    t = 0.5 * np.sort(rng.choice(60, 40, replace=False)) + 3
    return t, 5 + np.sin(t) + 0.1 * t + 0.3 * rng.standard_normal(40)


@pytest.mark.parametrize("name", KERNELS)
def test_state_space_form_agrees_with_the_closed_form(name):
    (t, y), new = series(), np.arange(-2, 38, 0.5)
    fast, dense = (sg.GP(KERNELS[name], 0.3, solver=solver) for solver in ("kalman", "dense"))
    a, b = pickle.loads(pickle.dumps(fast.objective(t, y))), dense.objective(t, y)
    assert_allclose(a(a.x0), b(a.x0), rtol=1e-9)
    slopes = [(a(a.x0 + h) - a(a.x0 - h)) / 2e-5 for h in 1e-5 * np.eye(len(a.x0))]
    assert_allclose(a.value_and_grad(a.x0)[1], slopes, rtol=1e-5, atol=1e-6)
    fast, dense = fast.condition(t, y), dense.condition(t, y)
    pairs = [(fast.predict(new), dense.predict(new))]
    pairs += zip(fast.components().values(), dense.components().values(), strict=True)
    for ours, theirs in pairs:
        assert_allclose(ours.mean, theirs.mean, atol=1e-7)
        assert_allclose(ours.var, theirs.var, rtol=1e-6, atol=1e-10)


@pytest.mark.parametrize("lengthscale", [1e-6, 0.3, 2.1, 1e3, 1e12])
def test_damped_trend_keeps_its_digits_at_every_lengthscale(lengthscale):
    t = np.array([-3.0, -1e-7, 1e-9, 1.0, 1.0 + 1e-9, 50.0])

    def half_variance(u):
        x = abs(u) / mpmath.mpf(lengthscale)
        return mpmath.mpf(lengthscale) ** 2 * (x - 1 + mpmath.exp(-x))

    with mpmath.workdps(120):
        times = [mpmath.mpf(u) for u in t]
        exact = [
            [float(half_variance(a) + half_variance(b) - half_variance(a - b)) for a in times]
            for b in times
        ]
    assert_allclose(K.DampedTrend(1.0, lengthscale).matrix(t[:, None], t), exact, rtol=1e-13)


def test_damped_forecasts_flatten_geometrically():
    mean = sg.GP(K.DampedTrend(1.0, 4.0), 0.1).condition(np.arange(20.0)).forecast(6).mean
    assert_allclose(np.diff(mean)[1:] / np.diff(mean)[:-1], np.exp(-1 / 4))


def test_second_order_discrete_trend_is_the_hodrick_prescott_filter():
    from statsmodels.datasets import macrodata
    from statsmodels.tsa.filters.hp_filter import hpfilter

    y = np.log(macrodata.load_pandas().data["realgdp"].to_numpy())
    trend = sg.GP(K.DiscreteTrend(2, 1.0), noise=40.0).condition(y).predict().mean
    assert_allclose(trend, hpfilter(y, 1600)[1], rtol=0, atol=1e-9)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_discrete_trend_without_noise_has_the_density_of_its_differences(order):
    y = np.random.default_rng(order).standard_normal(30).cumsum()
    squares = (np.diff(y, order) ** 2).sum() / 0.7**2
    expected = -0.5 * (30 * np.log(2 * np.pi) + squares) - (30 - order) * np.log(0.7)
    assert_allclose(sg.GP(K.DiscreteTrend(order, 0.7), noise=0.0).log_likelihood(y), expected)


def test_season_has_variance_sigma_squared_and_counts_shared_harmonics_once():
    season = K.Seasonal(3.0, [168, 24], [8, 2], drift=0)
    assert_allclose(season([0, 168]), 9.0)
    assert_allclose(sorted(season.frequencies), np.array([*range(1, 9), 14]) / 168)
    assert abs(season(np.arange(168)).mean()) < 1e-12


def test_fit_recovers_a_damped_trend_and_a_drifting_season_in_any_units():
    t = np.arange(1500.0)
    truth = K.DampedTrend(0.2, 15.0) + K.Seasonal(2.0, 12, drift=0.004)
    y = sg.GP(truth, 0.5).sample(t, rng=1, observed=True)
    fit = sg.GP(K.DampedTrend() + K.Seasonal(period=12)).fit(t, y)
    for name, parameter in truth.parameters().items():
        assert abs(fit.params[name] - parameter.value) <= 3 * fit.standard_errors.get(name, 0)
    scaled = sg.GP(K.DampedTrend() + K.Seasonal(period=12e6)).fit(1e6 * t, 1e-6 * y)
    assert_allclose(scaled.predict().mean, 1e-6 * fit.predict().mean, atol=1e-9)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: K.Seasonal(1.0), TypeError, "period must be known"),
        (lambda: K.Seasonal(period=sg.Param(7.0)), TypeError, "period must be known"),
        (lambda: K.Seasonal(period=[7, -1]), ValueError, "period must be finite and positive"),
        (lambda: K.Seasonal(period=[]), ValueError, "at least one period"),
        (lambda: K.Seasonal(period=[7, 30], harmonics=[2]), ValueError, "one for each"),
        (lambda: K.Seasonal(period=7, harmonics=0), ValueError, "harmonics"),
        (lambda: K.Seasonal(period=7, harmonics=10**9), ValueError, "limit"),
        (lambda: K.DiscreteTrend(4), ValueError, "order must be 1, 2 or 3"),
        (lambda: K.DampedTrend(1.0, 1.0)(0.0), ValueError, "not stationary"),
        (lambda: K.DampedTrend() * K.Cosine(), ValueError, "cannot be a factor"),
    ],
)
def test_bad_arguments_are_explained(build, error, message):
    with pytest.raises(error, match=message):
        build()
