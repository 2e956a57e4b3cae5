import pickle
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from statespace_gp.inputs import read_times

NAIVE = pd.date_range("2024-03-30", periods=3)
AWARE = NAIVE.tz_localize("Europe/Paris")


def numbers(t, time_unit=None):
    return read_times(t, time_unit).numbers(t).tolist()


def test_numbers_are_unchanged():
    axis = read_times([2459000.5, 3.0])
    assert (axis.dated, axis.unit) == (False, "")
    assert axis.numbers([2459000.5, 3.0]).tolist() == [2459000.5, 3.0]
    assert axis.numbers(7).shape == (1,)


@pytest.mark.parametrize("start", [2**62 + 1, -(2**63), 2**64 - 9])
def test_large_integers_keep_their_differences(start):
    assert_array_equal(np.diff(numbers([start, start + 1, start + 4])), [1, 3])


@pytest.mark.parametrize(
    "t",
    [
        *(NAIVE.to_numpy().astype(f"M8[{unit}]") for unit in ("D", "h", "s", "ms", "us", "ns")),
        [date(2024, 3, 30), date(2024, 3, 31), date(2024, 4, 1)],
        list(NAIVE),
        list(NAIVE.to_pydatetime()),
        pd.Series(NAIVE),
        NAIVE.to_period("D"),
        list(NAIVE.to_period("D")),
        NAIVE - NAIVE[0],
        [timedelta(days=k) for k in range(3)],
    ],
)
def test_every_form_of_date_counts_in_days(t):
    axis = pickle.loads(pickle.dumps(read_times(t)))
    assert (axis.dated, axis.unit) == (True, "days")
    assert axis.numbers(t).tolist() == [0, 1, 2]
    assert isinstance(axis.labels(t), pd.Index)
    assert axis.numbers([]).shape == (0,)


@given(st.lists(st.datetimes(datetime(1, 1, 2), datetime(9999, 1, 1)), min_size=1))
def test_dates_agree_with_the_standard_library(t):
    assert_allclose(numbers(t, "h"), [(x - min(t)) / timedelta(hours=1) for x in t], rtol=1e-15)


def test_nanoseconds_survive():
    t = np.datetime64("2024-01-01T00:00:00.999999999") + np.array([0, 1, 3])
    assert numbers(t, "ns") == [0, 1, 3]


def test_new_times_may_lie_outside_the_range_of_the_resolution():
    axis = read_times(NAIVE.as_unit("ns"))
    assert axis.numbers(date(3000, 1, 1))[0] == (date(3000, 1, 1) - date(2024, 3, 30)).days


def test_time_zones_count_elapsed_time():
    assert numbers(AWARE, "h") == numbers(list(AWARE), "h") == [0, 24, 47]
    axis = read_times(AWARE, "h")
    assert axis.numbers(AWARE.tz_convert("Asia/Tokyo")).tolist() == [0, 24, 47]
    assert axis.numbers(["2024-04-01", "2024-03-30T00:00Z"]).tolist() == [47, 1]


def test_strings_come_back_as_the_periods_they_start():
    axis = read_times(pd.period_range("2020Q1", periods=4, freq="Q"), "quarter")
    assert axis.labels(["2021Q2"]).equals(pd.PeriodIndex(["2021Q2"], freq="Q"))
    assert axis.numbers(["2021Q2", "2020-02-01"]).tolist() == [5, 1 / 3]


@pytest.mark.parametrize(
    ("unit", "name", "day"),
    [
        ("s", "seconds", 86400),
        ("7D", "weeks", 1 / 7),
        ("W", "weeks", 1 / 7),
        ("1.5 hours", "90 minutes", 16),
        (timedelta(hours=6), "6 hours", 4),
        (pd.Timedelta("12h"), "12 hours", 2),
        (np.timedelta64(2, "D"), "2 days", 0.5),
    ],
)
def test_time_units(unit, name, day):
    assert read_times(NAIVE, unit).unit == name
    assert numbers(NAIVE, unit)[1] == day


@pytest.mark.parametrize("unit", ["m", "0D", "-1h", "fortnight", "0.5 month", 7, timedelta(0)])
def test_bad_time_units_are_refused(unit):
    with pytest.raises((ValueError, TypeError), match="time_unit"):
        read_times(NAIVE, unit)


@pytest.mark.parametrize("zone", [None, "America/New_York"])
@pytest.mark.parametrize("start", ["2019-01-01", "2019-01-15 09:30", "2019-01-30", "2019-01-31"])
def test_monthly_dates_are_one_month_apart(start, zone):
    t = [pd.Timestamp(start, tz=zone) + pd.DateOffset(months=k) for k in range(1, 30)]
    assert numbers(t, "month") == list(range(29))
    assert numbers(t, "year") == [k / 12 for k in range(29)]


def test_calendar_units_interpolate_within_a_month():
    axis = read_times(np.array(["2023-01", "2023-02"], dtype="M8[M]"), "month")
    assert axis.numbers(["2023-02-15", "2022-11-16"]).tolist() == [1.5, -1.5]


@pytest.mark.parametrize(
    ("data", "t", "message"),
    [
        (NAIVE, [1.0], "new must be dates.* numbers"),
        ([1.0], NAIVE, "new must be numbers.* dates"),
        ([1.0], ["2024-01-01"], "new must hold real numbers"),
        (NAIVE, AWARE, "new must be dates without a time zone"),
        (AWARE, NAIVE, "new must be dates with a time zone"),
        (NAIVE, NAIVE - NAIVE[0], "holds timedeltas"),
        (NAIVE, [NAIVE[0], 3], "got 3 at position 1"),
    ],
)
def test_times_of_another_kind_are_refused(data, t, message):
    with pytest.raises(TypeError, match=message):
        read_times(data).numbers(t, "new")


def test_naive_and_aware_dates_do_not_mix():
    with pytest.raises(TypeError, match=r"time zone.* position 1"):
        read_times([datetime(2024, 1, 1), datetime(2024, 1, 2, tzinfo=UTC)])


@pytest.mark.parametrize("text", ["01/02/2024", "2024-13-45", "now", "", None])
def test_only_iso_strings_are_read(text):
    with pytest.raises(ValueError, match="position 1"):
        read_times(NAIVE).numbers(["2024-01-01", text])
