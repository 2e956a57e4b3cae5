"""One call forecasts any reasonable series, with honest intervals."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from statsmodels.datasets import sunspots

import statespace_gp as sg


def seasonal(t, period=12, noise=1.0, seed=0):
    pattern = 100 + 0.2 * t + 10 * np.sin(2 * np.pi * t / period)
    return pattern + np.random.default_rng(seed).normal(0, noise, len(t))


def test_trend_and_season_are_continued():
    t = np.arange(132.0)
    result = sg.forecast(seasonal(t)[:120], horizon=12)
    assert result.periods == (12,)
    np.testing.assert_array_equal(result.t, t[120:])
    np.testing.assert_allclose(result.mean, seasonal(t, noise=0)[120:], atol=2.0)


@pytest.mark.parametrize("kind", ["noise", "walk", "season", "season on a walk", "loose cycle"])
def test_intervals_hold_about_what_they_claim(kind):
    rng, hits = np.random.default_rng(1), []
    for seed in range(150):
        noise, season = rng.normal(size=66), seasonal(np.arange(66), seed=seed)
        y = {
            "noise": noise,
            "walk": noise.cumsum(),
            "season": season,
            "season on a walk": season + noise.cumsum(),
            "loose cycle": lfilter([1], [1, -1.4, 0.7], noise),
        }
        low, high = sg.forecast(y[kind][:60], horizon=6).interval(0.8)
        hits.append((low < y[kind][60:]) & (y[kind][60:] < high))
    assert 0.74 < np.mean(hits) < 0.9


def test_intervals_hold_the_sunspots_although_no_term_follows_their_cycle():
    y = sunspots.load_pandas().data["SUNACTIVITY"].to_numpy()
    hits = []
    for n in range(100, 298, 4):
        ends = sg.forecast(y[:n], horizon=11).quantile([0.1, 0.025, 0.9, 0.975])
        hits.append((ends[:2] <= y[n : n + 11]) & (y[n : n + 11] <= ends[2:]))
    np.testing.assert_allclose(np.mean(hits, (0, 2)), [0.8, 0.95], atol=0.04)


@pytest.mark.parametrize("factor", [1e-150, 1e-9, 1e9, 1e150])
def test_units_do_not_matter(factor):
    t = np.arange(60.0)
    y = seasonal(t)
    plain, scaled = sg.forecast(t, y, horizon=5), sg.forecast(3600 * t, factor * y, horizon=5)
    assert scaled.periods == pytest.approx((12 * 3600,))
    np.testing.assert_allclose(scaled.interval(), factor * np.array(plain.interval()), rtol=1e-6)


def test_a_series_of_both_signs_can_be_shifted_and_mirrored():
    y = seasonal(np.arange(60)) - 105
    plain, mirrored = sg.forecast(y, horizon=5), sg.forecast(1 - y, horizon=5)
    np.testing.assert_allclose(mirrored.interval(), 1 - np.array(plain.interval())[::-1], atol=1e-6)


@pytest.mark.parametrize("value", [0.0, 7.0, -3.0])
def test_a_constant_stays_constant(value):
    result = sg.forecast(np.full(30, value), horizon=3)
    np.testing.assert_allclose([result.mean, *result.interval()], value)


@pytest.mark.parametrize("y", [[5.0], [5.0, 6.0], [5.0, 6.0, 5.5]])
def test_a_very_short_series_gets_a_wide_forecast_near_its_values(y):
    result = sg.forecast(y, horizon=2)
    low, high = result.interval()
    assert abs(result.mean[0] - y[-1]) <= np.ptp(y)
    assert (low < min(y)).all() and (high > max(y)).all()


def test_a_positive_series_that_falls_towards_zero_stays_positive():
    y = np.linspace(100, 3, 40) + np.random.default_rng(0).normal(0, 0.5, 40)
    result = sg.forecast(y, horizon=30)
    assert (result.interval(0.999)[0] > 0).all()
    assert (result.mean < y[-1]).all()


def test_steady_growth_is_followed_on_the_log_scale():
    y = np.exp(0.03 * np.arange(212) + np.random.default_rng(0).normal(0, 0.02, 212))
    result = sg.forecast(y[:200], horizon=12)
    assert result.models[0].scale == "log"
    np.testing.assert_allclose(result.mean, y[200:], rtol=0.1)


@pytest.mark.parametrize(("position", "error"), [(87, 60.0), (0, 1e4), (50, -1e4), (94, 1e7)])
def test_one_wild_value_barely_moves_the_forecast(position, error):
    y = seasonal(np.arange(96)) - 110
    clean = sg.forecast(y, horizon=12)
    y[position] += error
    np.testing.assert_allclose(sg.forecast(y, horizon=12).interval(), clean.interval(), atol=1.5)


def test_error_bars_discount_poor_values():
    y, yerr = np.random.default_rng(0).normal(0, 0.1, 40), np.full(40, 0.1)
    y[-3:], yerr[-3:] = 20, 100
    assert abs(sg.forecast(np.arange(40), y, yerr, horizon=1).mean[0]) < 0.5


def test_irregular_unsorted_times_are_used_as_they_are():
    t = np.random.default_rng(0).uniform(0, 120, 200)
    result = sg.forecast(t, seasonal(t), horizon=20, period=12)
    np.testing.assert_allclose(result.mean, seasonal(result.t, noise=0), atol=2.5)


def test_regressors_carry_their_effect_into_the_future():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"offer": rng.random(90) < 0.3, "price": rng.normal(5, 1, 90)})
    truth = 50 + 8.0 * X.offer - 3 * X.price
    y = (truth + rng.normal(0, 0.3, 90)).to_numpy()[:80]
    result = sg.forecast(y, horizon=10, X=X)
    np.testing.assert_allclose(result.mean, truth[80:], atol=0.7)
    apart = sg.forecast(y, horizon=10, X=X[:80], X_future=X[80:][["price", "offer"]])
    np.testing.assert_array_equal(apart.mean, result.mean)


def test_a_column_of_labels_gets_an_effect_for_each_label():
    rng = np.random.default_rng(0)
    weather = pd.Series(rng.choice(["rain", "snow", "sun"], 70))
    truth = weather.map({"rain": 0.0, "snow": -9.0, "sun": 4.0}).to_numpy()
    y, X = (truth + rng.normal(0, 0.3, 70))[:60], weather.to_frame("weather")
    y[7], X.loc[7] = np.nan, None
    result = sg.forecast(y, horizon=10, X=X)
    np.testing.assert_allclose(result.mean, truth[60:], atol=0.6)
    assert result.components().to_frame().notna().all(axis=None)
    with pytest.raises(ValueError, match="future rows, X's column 'weather' must be one of"):
        sg.forecast(y, horizon=1, X=X[:60], X_future={"weather": ["hail"]})


def test_intermittent_demand_has_a_median_of_zero_and_the_right_total():
    rng = np.random.default_rng(0)
    y = (rng.random((30, 210)) < 0.2) * rng.integers(1, 10, (30, 210))  # the mean is 1
    results = [sg.forecast(past, horizon=10) for past in y[:, :200]]
    assert not np.any([result.mean for result in results])
    assert np.mean([result.chance for result in results]) == pytest.approx(0.2, abs=0.03)
    assert np.mean([result.expectation for result in results]) == pytest.approx(1, abs=0.15)
    assert 0.87 < np.mean(y[:, 200:] <= [result.quantile(0.9) for result in results]) < 0.95


def test_a_shop_that_shuts_on_sundays_is_forecast_to_sell_nothing_then():
    dates = pd.date_range("2024-01-01", periods=154)
    truth = pd.Series(50.0 * (dates.day_of_week < 6), dates)
    y = (truth * np.random.default_rng(0).normal(1, 0.05, 154))[:140]
    result = sg.forecast(y, horizon=14)
    np.testing.assert_allclose(result.interval(0.8), [truth[140:]] * 2, rtol=0.15)
    np.testing.assert_allclose(result.chance, truth[140:] > 0, atol=0.01)
    assert "% zeros" in result.describe()
    assert result.components()["season"].mean[6] == pytest.approx(-50 * 6 / 7, abs=2)


def test_a_long_record_has_intervals_of_the_true_width():
    y = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=100_000))
    result, steps = sg.forecast(y, horizon=100), np.arange(1, 101)
    np.testing.assert_allclose(result.sd, np.sqrt((1 - 0.81**steps) / 0.19), rtol=0.25)
    np.testing.assert_allclose(result.mean, y[-1] * 0.9**steps, atol=1.0)


def test_an_exact_line_of_many_hours_is_continued():
    y = pd.Series(np.arange(3000.0) - 5, pd.date_range("2020-01-01", periods=3000, freq="h"))
    np.testing.assert_allclose(sg.forecast(y[:-48], horizon=48).mean, y[-48:], atol=0.05)


def test_a_single_date_cannot_set_a_step():
    with pytest.raises(ValueError, match="two different times"):
        sg.forecast(pd.to_datetime(["2020-01-01"]), [1.0], horizon=1)


def test_components_recover_the_parts_and_add_up():
    t = np.arange(132)
    result = sg.forecast(seasonal(t)[:120] - 110, horizon=12)
    parts = result.components().to_frame()
    np.testing.assert_allclose(parts["season"], 10 * np.sin(2 * np.pi * t / 12), atol=1.2)
    np.testing.assert_allclose(parts.sum(axis=1)[120:], result.mean, atol=1e-6)


def test_a_result_describes_plots_and_pickles_itself():
    result = sg.forecast(seasonal(np.arange(60)), horizon=6)
    assert "period 12" in repr(result) and "raw scale" in result.describe()
    assert sum(model.weight for model in result.models) == pytest.approx(1)
    np.testing.assert_array_equal(result.quantile(0.5), result.median)
    assert result.plot().lines
    copy = pickle.loads(pickle.dumps(result))
    assert copy.components().to_frame().equals(result.components().to_frame())


def test_expectation_and_variance_are_those_of_the_quantiles():
    y = np.exp(np.random.default_rng(0).normal(0, 0.5, 100))
    result = sg.forecast(y, horizon=3)
    draws = result.quantile((np.arange(20_000) + 0.5) / 20_000)
    np.testing.assert_allclose(result.expectation, draws.mean(0), rtol=0.01)
    np.testing.assert_allclose(result.sd, draws.std(0), rtol=0.05)


@given(st.lists(st.floats(-1e12, 1e12) | st.sampled_from([0.0, 1.0]), min_size=1, max_size=40))
def test_any_values_give_finite_ordered_quantiles(y):
    quantiles = sg.forecast(y, horizon=5).quantile([0.025, 0.5, 0.975])
    assert np.isfinite(quantiles).all()
    assert (np.diff(quantiles, axis=0) >= 0).all()
    assert min(y) < 0 or quantiles.min() >= 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"horizon": 0}, "horizon must be a positive integer"),
        ({"horizon": 10**9}, "horizon must be at most"),
        ({"period": -4}, "period must be finite and at least two steps"),
        ({"period": "1 year"}, "period must be a number or, with dates"),
        ({"X": np.ones(20)}, "X must have a row for each"),
        ({"X": [1.0] * 5 + [np.nan] * 17}, "position 5"),
        ({"X_future": [1, 2]}, "X_future needs X"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sg.forecast(np.arange(20.0), **{"horizon": 2, **arguments})


def test_a_series_with_no_values_is_refused():
    with pytest.raises(ValueError, match="no observed values"):
        sg.forecast([np.nan, np.nan], horizon=1)


def test_future_regressors_with_past_dates_are_refused():
    y = pd.Series(np.sin(np.arange(40.0)), pd.date_range("2020", periods=40, freq="MS"))
    X = np.cos(3 * y).to_frame("price")
    with pytest.raises(ValueError, match="X_future is dated 2020-01-01"):
        sg.forecast(y, horizon=2, X=X, X_future=X[:2])
