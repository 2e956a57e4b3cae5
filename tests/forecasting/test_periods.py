"""Periods come from the calendar or the values, and forecasts step by the calendar."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from statsmodels.datasets import co2

import statespace_gp as sg


def noise(n, seed=0):
    return np.random.default_rng(seed).normal(size=n)


@pytest.mark.parametrize("period", [4, 7, 12, 17.3, 30])
@pytest.mark.parametrize("spread", [0.0, 1.0])
def test_a_period_is_found_and_not_a_multiple_of_it(period, spread):
    y = 5 * np.sin(2 * np.pi * np.arange(200) / period) + spread * noise(200)
    assert sg.forecast(y, horizon=1).periods == pytest.approx((period,), rel=0.005)


def test_daily_and_weekly_periods_are_found_in_undated_hours():
    t = np.arange(1200)
    y = 8 * np.sin(np.pi * t / 12) + 5 * (t % 168 >= 120) + lfilter([1], [1, -0.7], noise(1200))
    assert sg.forecast(y, horizon=1).periods == (24, 168)


@pytest.mark.parametrize("poles", [[1], [1, -1], [1, -2, 1], [1, -1.4, 0.7]])
def test_noise_walks_and_loose_cycles_seldom_get_a_season(poles):
    series = [lfilter([1], poles, noise(150, seed)) for seed in range(30)]
    assert sum(bool(sg.forecast(y, horizon=1).periods) for y in series) <= 3


@pytest.mark.parametrize(
    ("frequency", "size", "periods"),
    [
        ("YS", 30, ()),
        ("QE", 40, (4,)),
        ("MS", 60, (12,)),
        ("ME", 60, (12,)),
        ("BME", 60, (12,)),
        ("W", 160, (52.1775,)),
        ("B", 100, (5,)),
        ("D", 100, (7,)),
        ("D", 800, (7, 365.2425)),
        ("h", 400, (24, 168)),
    ],
)
def test_the_calendar_gives_periods_and_future_dates_despite_gaps(frequency, size, periods):
    dates = pd.date_range("2001-01-01", periods=size + 6, freq=frequency)
    y = pd.Series(noise(size), dates[:size]).drop(dates[[3, 10, 11]])
    result = sg.forecast(y, horizon=6)
    assert result.periods == pytest.approx(periods)
    assert list(result.t) == list(dates[size:])


def test_a_pattern_of_business_days_keeps_its_weekdays_across_holidays():
    dates = pd.bdate_range("2023-01-02", periods=130)
    truth = pd.Series(20.0 + 6 * (dates.day_of_week == 4), dates)
    y = (truth + 0.3 * noise(130))[:120].drop(dates[[20, 64, 65, 110]])
    np.testing.assert_allclose(sg.forecast(y, horizon=10).mean, truth[120:], atol=0.6)


def test_office_hours_follow_the_clock_when_it_changes():
    for start in ("2021-02-22", "2021-09-27"):
        dates = pd.date_range(start, periods=24 * 38, freq="h", tz="Europe/Berlin")
        truth = pd.Series(10.0 * ((dates.hour >= 8) & (dates.hour < 17)), dates)
        result = sg.forecast((truth + 0.3 * noise(len(dates)))[:-120], horizon=120, period=24)
        np.testing.assert_allclose(result.mean, truth[-120:], atol=0.6)


def test_a_sharp_weekly_pattern_in_hours_is_kept_through_a_gap():
    t = np.arange(168 * 11)
    truth = 20.0 * ((t % 24 >= 9) & (t % 24 < 18) & (t % 168 < 120))
    y = (truth + noise(len(t)))[:-168]
    y[500:700] = np.nan
    result = sg.forecast(y, horizon=168, period=(24, 168))
    assert np.abs(result.mean - truth[-168:]).mean() < 0.6
    np.testing.assert_allclose(result.components().to_frame().sum(axis=1)[-168:], result.mean)


@pytest.mark.parametrize("dated", [True, False])
def test_years_of_hours_show_a_yearly_season(dated):
    t = np.arange(40_000)
    truth = 3 * np.sin(2 * np.pi * t / 24) + 10 * np.cos(2 * np.pi * t / 8766)
    y = pd.Series(truth + noise(len(t)), pd.to_datetime(t, unit="h") if dated else t)
    result = sg.forecast(y.iloc[:-3000], horizon=3000)
    assert result.periods[-1] == pytest.approx(8766, rel=0.005)
    assert np.abs(result.mean - truth[-3000:]).mean() < 0.4


def test_weekly_co2_without_a_frequency_is_forecast_two_years_ahead():
    y = co2.load_pandas().data["co2"].dropna()
    result = sg.forecast(y[:-104], horizon="104 weeks")
    assert list(result.t) == list(y.index[-104:])
    assert np.abs(result.mean - y[-104:]).mean() < 0.8


def test_rounded_decimal_years_have_a_period_of_one_year():
    t = 2000 + np.arange(240) / 12
    result = sg.forecast(t.round(3), 5 * np.sin(2 * np.pi * t) + noise(240), horizon=2)
    assert result.periods == pytest.approx((1.0,), rel=1e-4)


def test_a_period_may_be_a_duration_or_switched_off():
    y = pd.Series(noise(100), pd.date_range("2020-01-01", periods=100, freq="6h"))
    assert sg.forecast(y, horizon=1, period=["1 day", "1 week"]).periods == (4, 28)
    assert sg.forecast(y, horizon=1, period=1).periods == ()
