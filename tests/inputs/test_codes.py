import numpy as np
import pandas as pd
import pytest

import statespace_gp as sg
from statespace_gp.inputs import read_data, read_times


@pytest.mark.parametrize("kind", [int, float])
@pytest.mark.parametrize(
    ("freq", "pattern"),
    [
        ("MS", "%Y%m"),
        ("QS", "%Y%m"),
        ("D", "%Y%m%d"),
        ("B", "%Y%m%d"),
        ("ME", "%Y%m%d"),
        ("h", "%Y%m%d%H"),
        ("10min", "%Y%m%d%H%M%S"),
    ],
)
def test_codes_are_refused_with_a_conversion_that_works(freq, pattern, kind):
    dates = pd.date_range("2021", periods=60, freq=freq)
    t, y = np.array(dates.strftime(pattern), kind), np.arange(60.0)
    for job in (
        lambda: sg.forecast(t, y, horizon=2),
        lambda: sg.GP(sg.kernels.Matern32()).fit(pd.Series(y, t[::-1])),
        lambda: read_times(t),
    ):
        with pytest.raises(ValueError, match="dates written as numbers") as caught:
            job()
    advice = str(caught.value).partition("convert them with ")[2]
    assert list(eval(advice, {"pandas": pd, "numpy": np, "t": t})) == list(dates)


@pytest.mark.parametrize(
    "t",
    [
        np.arange(202101, 202513),
        np.arange(20210101, 20210132),
        np.delete(np.arange(202101, 202113), 4),
        np.delete(np.arange(200001, 203001, 100), 4),
        np.delete(np.arange(1801010100, 1801013100, 100), 4),
        np.array([202111, 202112, 202201]),
        np.array([202110, 202111, 202112, 202201.25, 202202]),
        np.r_[202101:202114, 202201:202213],
    ],
    ids=range(8),
)
def test_ordinary_numbers_are_kept(t):
    assert list(read_data(t, np.ones(len(t))).t) == list(t)
