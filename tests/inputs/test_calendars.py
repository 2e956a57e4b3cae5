import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from statespace_gp.inputs import read_times


def future(t, horizon):
    return read_times(t).future(t, horizon)


def dates(freq, start="2023-01-01", **options):
    return pd.date_range(start, periods=70, freq=freq, **options)


CALENDARS = {
    **{
        freq: dates(freq)
        for freq in [
            "250ms",
            "15min",
            "D",
            "3D",
            "W-SAT",
            "4W",
            "B",
            "MS",
            "ME",
            "2MS",
            "BMS",
            "BME",
        ]
    },
    **{freq: dates(freq) for freq in ["QS", "QE", "QE-NOV", "BQE", "YS", "YE", "YE-FEB"]},
    **{freq: dates(freq) for freq in ["SMS", "SME", "WOM-3FRI"]},
    "mid-month": dates(pd.DateOffset(months=1), "2023-01-15 12:00"),
    "hourly into summer": dates("h", "2024-03-29", tz="Europe/Paris"),
    "hourly into winter": dates("h", "2024-10-25", tz="Europe/Paris"),
    "hourly from winter": dates("h", "2024-10-26", tz="Europe/Paris"),
    "daily in a zone": dates("D", "2024-02-10 09:00", tz="Europe/Paris"),
    "daily in UTC": dates("D", "2024-03-10", tz="UTC").tz_convert("Europe/Paris"),
    "monthly in a zone": dates("ME", tz="America/New_York"),
    "nanosecond resolution": dates("W", unit="ns", name="week"),
    "periods": pd.period_range("2020-01", periods=70, freq="M"),
    "double periods": pd.period_range("2020-01", periods=70, freq="2M"),
    "timedeltas": pd.timedelta_range(0, periods=70, freq="90s"),
}


@pytest.mark.parametrize("name", CALENDARS)
@pytest.mark.parametrize("untidy", [False, True])
def test_the_future_is_what_pandas_would_have_generated(name, untidy):
    whole = CALENDARS[name]
    past = whole[:40]
    if untidy:
        rng = np.random.default_rng(0)
        past = past[rng.permutation([*rng.integers(39, size=40), 39])]
    result = future(past, 30)
    assert list(result) == list(whole[40:])
    assert (result.dtype, result.name) == (whole.dtype, whole.name)


@pytest.mark.parametrize("freq", ["SMS", "WOM-3FRI", "bh", pd.offsets.CDay(weekmask="Sun Mon")])
def test_an_index_with_a_frequency_keeps_it(freq):
    assert future(dates(freq)[:40], 30).equals(dates(freq)[40:])


@pytest.mark.parametrize("name", ["D", "B", "15min", "ME", "periods", "timedeltas"])
@pytest.mark.parametrize("size", [1, 2])
def test_a_frequency_is_enough_for_the_shortest_series(name, size):
    assert future(CALENDARS[name][:size], 9).equals(CALENDARS[name][size : size + 9])


def test_dates_near_the_middle_of_each_month_do_not_drift():
    past = pd.to_datetime(["2023-01-16", "2023-02-15", "2023-03-16", "2023-04-16"])
    assert future(past, 120)[-1] == pd.Timestamp("2033-04-16")


def test_a_skipped_local_time_moves_forward():
    past = pd.date_range("2024-03-28 02:30", periods=3, tz="Europe/Paris")
    assert list(future(past, 2).strftime("%d %H:%M")) == ["31 03:00", "01 02:30"]


@pytest.mark.parametrize(
    ("name", "duration", "count"),
    [
        ("D", "2W", 14),
        ("D", pd.Timedelta(days=3.5), 3),
        ("ME", "2 years", 24),
        ("periods", "year", 12),
        ("daily in a zone", "300D", 300),
        ("timedeltas", np.timedelta64(1, "h"), 40),
    ],
)
def test_a_horizon_may_be_a_duration(name, duration, count):
    assert future(CALENDARS[name], duration).equals(future(CALENDARS[name], count))


@pytest.mark.parametrize("name", ["W-SAT", "YE", "BME", "periods", "nanosecond resolution"])
@pytest.mark.parametrize("horizon", [0, 2.5, 10**6, 10**30, "1s", "100000 years"])
@pytest.mark.parametrize("rows", [slice(None), [0, 1, 2, 4]])
def test_absurd_horizons_are_refused(name, horizon, rows):
    with pytest.raises((ValueError, TypeError), match="horizon"):
        future(CALENDARS[name][rows], horizon)


@pytest.mark.parametrize("t", [[1.0, 1.0], dates("D")[[0, 0]], dates("D", tz="UTC")[[0, 0]]])
def test_one_time_has_no_step(t):
    with pytest.raises(ValueError, match="two different times"):
        future(t, 1)


@given(st.floats(-1e3, 1e3), st.floats(1e-3, 1e3), st.sets(st.integers(2, 9)))
def test_numbers_continue_their_grid_despite_gaps(start, step, kept):
    t = start + step * np.array([10, 0, 1, *kept])
    assert future(t, 2) == pytest.approx(start + step * np.array([11, 12]), abs=1e-9)


def test_irregular_numbers_take_the_median_step():
    assert future([0.0, 1.0, 2.5, 6.5, 6.5], 2).tolist() == [8.0, 9.5]


def test_a_stray_point_does_not_set_the_step():
    assert future([1, *range(0, 141, 7)], 1).tolist() == [147]


def test_large_integers_continue_exactly():
    assert future([2**62 + 1, 2**62 + 2], 1).tolist() == [2**62 + 3]
    with pytest.raises(ValueError, match="horizon"):
        future([0, 2**62], 2)


def opening_hours(freq, first, last, days, **options):
    times = pd.date_range("2024-03-04", "2024-04-20", freq=freq, **options)
    return times[times.hour.isin(range(first, last)) & times.day_of_week.isin(days)]


TIMETABLES = {
    "Sunday to Thursday": opening_hours("D", 0, 1, [6, 0, 1, 2, 3]),
    "closed on Sundays": opening_hours("D", 0, 1, range(6)),
    "three days a week": opening_hours("D", 0, 1, [0, 2, 4]),
    "weekdays as periods": opening_hours("D", 0, 1, range(5)).to_period("D"),
    "office hours": opening_hours("h", 9, 17, range(5), tz="Europe/Paris"),
    "daytime": opening_hours("15min", 6, 22, range(7)),
    "all hours of weekdays": opening_hours("h", 0, 24, range(5)),
}


@pytest.mark.parametrize("times", TIMETABLES.values(), ids=TIMETABLES)
def test_days_and_hours_that_never_occur_are_skipped(times):
    cut = 7 * len(times) // 12 + 2
    assert list(future(times[:cut].delete(cut - 2), len(times) - cut)) == list(times[cut:])


@pytest.mark.parametrize("freq", ["h", "2h", "7h", "D", "2D"])
@pytest.mark.parametrize("seed", range(5))
def test_chance_gaps_make_no_timetable(freq, seed):
    times = dates(freq, "2024-03-26", tz="Europe/Paris")
    kept = np.append(np.random.default_rng(seed).random(59) < 0.85, True)
    assert list(future(times[:60][kept], 10)) == list(times[60:])


@pytest.mark.parametrize(("freq", "count"), [("365D", 3), ("D", 1), ("MS", 1), ("BME", 1)])
def test_a_frequency_is_followed_forwards_whatever_the_dates_suggest(freq, count):
    whole = pd.date_range("2021-01-01", periods=count + 5, freq=freq)
    assert list(future(whole[:count][::-1], 5)) == list(whole[count:])
