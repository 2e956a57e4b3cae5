import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from statespace_gp.inference.prediction import Components, Prediction

DATES = pd.to_datetime(["2024-01-08", "2024-01-01", "2024-01-01"])
PREDICTION = Prediction(DATES, np.array([1.0, 2.0, 3.0]), np.array([4.0, 9.0, 1.0]), "co2")


@given(st.floats(1e-6, 1 - 1e-9))
def test_intervals_agree_with_scipy(level):
    expected = stats.norm.interval(level, [1, 2, 3], [2, 3, 1])
    assert_allclose(PREDICTION.interval(level), expected, atol=1e-6)


def test_a_percentage_is_not_a_level():
    with pytest.raises(ValueError, match=r"0\.95"):
        PREDICTION.interval(95)


def test_the_table_keeps_the_order_of_the_times():
    frame = PREDICTION.to_frame(0.8)
    assert frame.index.equals(DATES)
    assert list(frame) == ["mean", "sd", "low", "high"]
    assert_allclose(frame.iloc[0], [1, 2, 1 - 2 * 1.281552, 1 + 2 * 1.281552], rtol=1e-6)


def test_a_prediction_is_frozen_and_picklable():
    with pytest.raises(dataclasses.FrozenInstanceError):
        PREDICTION.name = "other"
    assert len(pickle.loads(pickle.dumps(PREDICTION))) == 3


def test_the_repr_is_a_short_table():
    assert repr(PREDICTION).splitlines()[0] == "Prediction of 'co2' at 3 times"
    assert repr(PREDICTION).splitlines()[2].split() == ["2024-01-08", "1", "2"]
    for size, lines in ((0, 1), (10_000, 9)):
        values = np.arange(float(size))
        assert len(repr(Prediction(values, values, values)).splitlines()) == lines


def test_components_are_a_read_only_mapping():
    parts = pickle.loads(pickle.dumps(Components({"trend": PREDICTION, "season": PREDICTION})))
    assert repr(parts) == "<Components ['trend', 'season'] at 3 times>"
    with pytest.raises(TypeError):
        parts["trend"] = PREDICTION
    with pytest.raises(KeyError, match=r"'trnd'.*'trend', 'season'"):
        parts["trnd"]


def test_the_table_of_components_allows_repeated_times():
    parts = Components({"trend": PREDICTION, "season": PREDICTION})
    assert parts.to_frame().index.equals(DATES)
    assert parts.to_frame().to_dict("list") == {"trend": [1, 2, 3], "season": [1, 2, 3]}
    assert parts.to_frame(0.9)["season", "sd"].tolist() == [2, 3, 1]
