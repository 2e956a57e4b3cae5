"""Many series in one call give what one call for each gives, wherever they run."""

import os

import joblib
import numpy as np
import pandas as pd
import pytest

import statespace_gp as sg
from statespace_gp import kernels as K
from statespace_gp.forecasting.panel import map_series


@pytest.fixture(scope="module")
def frame():
    rng, tables = np.random.default_rng(0), []
    for k in range(12):
        ds = pd.date_range("2015-01-01", periods=30 + k, freq="MS")
        y = 50 + rng.normal(size=len(ds)).cumsum() + 5 * np.sin(ds.month * np.pi / 6)
        tables.append(pd.DataFrame({"unique_id": f"shop {k}", "ds": ds, "y": y}))
    return pd.concat(tables).sample(frac=1, random_state=0)


def test_each_series_gets_the_forecast_it_would_get_alone(frame):
    result = sg.forecast_many(frame, horizon=3)
    assert list(result) == ["unique_id", "ds", "forecast", "lo-80", "hi-80", "lo-95", "hi-95"]
    assert list(result.unique_id.unique()) == list(frame.unique_id.unique())
    for name, rows in frame.groupby("unique_id"):
        alone, own = sg.forecast(rows.ds, rows.y, horizon=3), result[result.unique_id == name]
        assert list(own.ds) == list(alone.t)
        expected = [alone.mean, *alone.interval(0.8), *alone.interval(0.95)]
        np.testing.assert_array_equal(own.iloc[:, 2:].T, expected)


def test_results_do_not_depend_on_the_number_of_processes(frame):
    serial, parallel = sg.forecast_many(frame, 3), sg.forecast_many(frame, 3, n_jobs=2)
    pd.testing.assert_frame_equal(serial, parallel, check_exact=True)


def test_the_same_call_runs_on_the_workers_of_a_dask_cluster(frame):
    distributed = pytest.importorskip("distributed")
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with (
        distributed.LocalCluster(**settings, dashboard_address="127.0.0.1:0") as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        result = sg.forecast_many(frame, 3)
        used = map_series(lambda *series: {"process": [os.getpid()]}, frame, 1, False)
        workers = set(client.run(os.getpid).values())
    assert set(used.process) <= workers and os.getpid() not in workers
    pd.testing.assert_frame_equal(result, sg.forecast_many(frame, 3), check_exact=True)


def test_a_bad_series_is_reported_by_id_and_the_rest_finish(frame):
    broken = frame.assign(y=frame.y.mask(frame.unique_id == "shop 3", np.inf))
    with pytest.warns(UserWarning, match="1 of 12 series failed. 'shop 3': y must be finite"):
        result = sg.forecast_many(broken, 2)
    assert list(result.attrs["failures"]) == ["shop 3"]
    assert result.unique_id.nunique() == 11


def test_a_users_model_is_fitted_and_forecast_for_each_series(frame):
    gp, few = sg.GP(K.Matern12()), frame[frame.unique_id.isin(["shop 1", "shop 2"])]
    rows = few[few.unique_id == "shop 2"]
    alone = gp.fit(rows.ds, rows.y)
    table = sg.fit_many(gp, few).set_index("unique_id")
    assert table.loc["shop 2", list(alone.params)].to_dict() == alone.params
    forecasts = sg.forecast_many(few, 2, model=gp).set_index("unique_id")
    np.testing.assert_array_equal(forecasts.forecast["shop 2"], alone.forecast(2).mean)


def test_the_progress_bar_counts_series(frame, capsys):
    sg.forecast_many(frame, 1, progress=True)
    assert "12/12" in capsys.readouterr().err


def test_a_bad_table_or_argument_is_named(frame):
    with pytest.raises(ValueError, match="one column 'ds'"):
        sg.forecast_many(frame.drop(columns="ds"), 2)
    with pytest.raises(ValueError, match="n_jobs"):
        sg.forecast_many(frame, 2, n_jobs=0)
    with pytest.raises(ValueError, match="horizon must be a positive integer"):
        sg.forecast_many(frame, -1)
