import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from statespace_gp.inputs import read_data

DATES = pd.date_range("2024-01-01", periods=3, freq="7D")


@given(st.lists(st.tuples(st.integers(-5, 5), st.none() | st.floats(-9, 9)), min_size=1))
def test_observed_rows_are_stably_sorted(rows):
    t, y = zip(*rows, strict=True)
    data = read_data(t, y, yerr=np.arange(len(t)))
    expected = sorted((i for i in range(len(t)) if y[i] is not None), key=lambda i: t[i])
    assert list(data.position) == expected
    assert list(data.t) == list(data.observed_labels) == [t[i] for i in expected]
    assert list(data.y) == [y[i] for i in expected]
    assert list(data.variance) == [i**2 for i in expected]
    assert tuple(data.labels) == t


@pytest.mark.parametrize(
    "y",
    [
        [1, np.nan, 3],
        [1, None, 3],
        [1, pd.NA, 3],
        np.ma.array([1, 2, 3], mask=[0, 1, 0]),
        np.ma.masked_invalid([1, np.inf, 3]),
        pd.Series([1, None, 3], dtype="Int64"),
        pd.array([1, None, 3], dtype="Float32"),
    ],
)
def test_every_kind_of_missing_value_is_dropped(y):
    data = read_data(y)
    assert (list(data.t), list(data.y), list(data.labels)) == ([0, 2], [1, 3], [0, 1, 2])


@pytest.mark.parametrize("wrap", [lambda series: series, pd.Series.to_frame])
def test_a_series_gives_its_index_and_name(wrap):
    data = read_data(wrap(pd.Series([1.0, None, 3.0], DATES, name="co2")))
    assert data.name == "co2"
    assert data.labels.equals(DATES)
    assert_array_equal(data.t, [0, 14])
    assert repr(pickle.loads(pickle.dumps(data))) == "<Data 'co2': 2 observed, 1 missing>"


@pytest.mark.parametrize("wrap", [np.asarray, pd.Series, lambda a: a[::2], lambda a: a[::-1]])
def test_arrays_are_private_contiguous_and_writeable(wrap):
    source = np.arange(6.0)
    source.setflags(write=False)
    given = wrap(source)
    data = read_data(given, given, yerr=given)
    for array in (data.t, data.y, data.variance):
        assert array.dtype == np.float64
        assert array.flags.c_contiguous
        assert array.flags.writeable
    for array in (data.t, data.y, data.variance, data.labels):
        assert not np.shares_memory(array, np.asarray(given))
    assert not (data.labels.flags.writeable and np.shares_memory(data.labels, data.t))


@pytest.mark.parametrize("yerr", [2, 2.0, np.float32(2), np.array(2.0)])
def test_a_scalar_error_gives_one_variance(yerr):
    assert read_data([1, None, 3], yerr=yerr).variance.tolist() == [4]


def test_errors_may_be_missing_where_values_are():
    assert read_data([1, None, 3], yerr=[1, None, 3]).variance.tolist() == [1, 9]


def test_all_values_may_be_missing():
    data = read_data([None, None], yerr=[1, 1])
    assert data.t.shape == data.y.shape == data.variance.shape == data.position.shape == (0,)


def test_further_data_is_read_against_the_first_axis():
    axis = read_data(DATES, [1, 2, 3], time_unit="W").axis
    assert read_data("2024-01-29", 5.0, axis=axis).t.tolist() == [4]


@pytest.mark.parametrize(
    ("t", "y", "yerr", "error", "message"),
    [
        ([0, 1], [1, 2], [1, -1], ValueError, "yerr must not be negative.* position 1"),
        ([0, 1], [1, 2], [1, np.nan], ValueError, "yerr must be finite.* position 1"),
        ([0, 1], [1, 2], [np.inf, 1], ValueError, "yerr must be finite.* position 0"),
        ([0, 1], [1, 2], -1.0, ValueError, "yerr must be finite and not negative"),
        ([0, 1], [1, 2], np.nan, ValueError, "yerr must be finite"),
        ([0, 1], [1, 2], [1], ValueError, "yerr .* length 2, got length 1"),
        ([0, np.nan, 2], [1, 2, 3], None, ValueError, "t must be finite.* position 1"),
        ([0, np.inf], [1, 2], None, ValueError, "t must be finite.* position 1"),
        ([np.nan], [1], None, ValueError, "t must be finite.* position 0"),
        ([0, None], [1, None], None, ValueError, "t must be finite.* position 1"),
        (DATES.insert(1, pd.NaT), [1, 2, 3, 4], None, ValueError, "t .*NaT at position 1"),
        ([0, 1], [1, -np.inf], None, ValueError, "y .*-inf at position 1"),
        ([0, 1], [1, 2, 3], None, ValueError, "same length, got 2 and 3"),
        ([0, 1], [1, "2"], None, TypeError, "y .*'2' at position 1"),
        ([0, 1], [1, 2j], None, TypeError, "y .*2j at position 1"),
        (["01/02/2024"], [1], None, TypeError, "t .*to_datetime"),
        ([True, False], [1, 2], None, TypeError, "t .*booleans"),
        (DATES, None, None, TypeError, "y must hold real numbers"),
        (np.ones((2, 2)), [1, 2], None, ValueError, r"t .*shape \(2, 2\)"),
        ([0, 1], [[1], [2, 3]], None, ValueError, "y must be one-dimensional"),
        (pd.DataFrame({"a": [1], "b": [2]}), None, None, ValueError, "y must be one column"),
        ([], [], None, ValueError, "y is empty"),
        (pd.Series([1, 2]), None, pd.Series([1, 2], [0, 5]), ValueError, "index.* position 1"),
    ],
)
def test_bad_input_is_named_and_located(t, y, yerr, error, message):
    with pytest.raises(error, match=message):
        read_data(t, y, yerr=yerr)


def test_plain_numbers_import_neither_pandas_nor_scipy():
    # The package is stubbed, so that only this layer's imports count.
    script = """
import importlib.util, sys
sys.modules["statespace_gp"] = importlib.util.module_from_spec(
    importlib.util.find_spec("statespace_gp"))
from statespace_gp.inputs import read_data
data = read_data([2, 0, 1], [1.0, None, 2.0], yerr=[1, 1, 1], time_unit="s")
data.axis.numbers(data.axis.future(data.labels, 3))
assert not {"pandas", "scipy"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("text", [["2024-01", "2024-03"], ["2024-01-01T00:00", "2024-03-01"]])
def test_iso_text_is_read_as_dates(text):
    assert read_data(text, [1.0, 2.0]).t.tolist() == [0.0, 60.0]


@pytest.mark.parametrize("last", ["2024", "2024-13-01", "now", None])
def test_other_text_among_iso_dates_is_refused_at_its_position(last):
    with pytest.raises(TypeError, match="at position 1"):
        read_data(["2024-01-01", last], [1.0, 2.0])
