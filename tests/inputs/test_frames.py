import io

import numpy as np
import pandas as pd
import pytest
from statsmodels.datasets import sunspots

import statespace_gp as sg
from statespace_gp.inputs import read_data, read_described

Y = [3.0, 1.0, 2.0]
DATES = pd.date_range("2024-01-01", periods=3, freq="2D")


@pytest.mark.parametrize("read", [read_data, read_described])
@pytest.mark.parametrize(
    "times", [{"when": DATES}, {"when": DATES.to_period("D")}, {"Time": [0.0, 2.0, 4.0]}]
)
def test_a_column_of_times_is_the_time(read, times):
    frame = pd.DataFrame({"sales": Y} | times)
    data = read(frame, yerr=frame["sales"])
    assert (list(data.t), list(data.y), data.name) == ([0, 2, 4], Y, "sales")


def saved(frame, **options):
    return pd.read_csv(io.StringIO(frame.to_csv()), **options)


SALES = pd.DataFrame({"date": DATES, "sales": Y}, index=[3, 8, 9])


@pytest.mark.parametrize("read", [read_data, read_described])
@pytest.mark.parametrize(
    "given",
    [
        [saved(SALES, parse_dates=["date"])],
        [saved(saved(SALES))],
        [saved(SALES, parse_dates=["date"], index_col="date")],
        [saved(SALES.set_index("date").rename_axis(None))],
        [saved(pd.DataFrame({"sales": Y}, [0, 2, 4]))],
        [SALES.reset_index(drop=True).reset_index()],
        [SALES.assign(**{"Unnamed: 2": np.nan})],
        [DATES, saved(SALES).drop(columns="date")],
    ],
)
def test_saved_row_numbers_are_no_values(read, given):
    data = read(*given)
    assert (list(data.t), list(data.y), data.schema.groups) == ([0, 2, 4], Y, ())


def test_jobs_give_a_saved_table_the_clean_result():
    clean = sunspots.load_pandas().data[:60]
    for job in (
        lambda frame: sg.GP(sg.kernels.Matern32()).fit(frame).forecast(2).mean,
        lambda frame: sg.identify(frame).forecast(2).mean,
        lambda frame: sg.rolling_evaluation(frame, horizon=2, origins=1)["mase"],
    ):
        np.testing.assert_allclose(job(saved(clean)), job(clean))


def test_the_other_columns_are_groups():
    data = read_described(pd.DataFrame({"a": Y, "t": [0, 2, 4], "b": Y}))
    assert data.schema.groups == ("a", "b")
    assert list(np.unique(data.t)) == [0, 2, 4]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame({"flux": Y, "flux_err": 0.1}, DATES), "'flux_err' is named like errors"),
        (pd.DataFrame({"from": DATES, "to": DATES, "y": Y}), "columns .'from', 'to'"),
        (pd.DataFrame({"date": DATES.strftime("%d/%m/%Y"), "y": Y}), "pandas.to_datetime"),
    ],
)
def test_columns_that_are_no_values_are_not_fitted_as_groups(frame, message):
    with pytest.raises((ValueError, TypeError), match=message):
        read_described(frame)


def test_identify_does_not_take_the_years_for_an_output():
    frame = sunspots.load_pandas().data
    found = sg.identify(frame).forecast(2)
    assert list(found.t) == [2009, 2010] and found.mean.size == 2
