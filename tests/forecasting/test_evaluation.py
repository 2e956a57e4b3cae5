"""Rolling-origin scores equal those worked out from separate forecasts."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import statespace_gp as sg
from statespace_gp import kernels as K

Y = np.random.default_rng(0).normal(size=60).cumsum() + 3 * np.tile([1, 0, -1, 0], 15)


def test_scores_use_only_the_data_before_each_origin():
    table = sg.rolling_evaluation(Y, horizon=4, origins=3, step=5, period=4, level=0.5)
    assert list(table.origin) == [45, 50, 55]
    for row in table.itertuples():
        past, actual = Y[: row.origin + 1], Y[row.origin + 1 :][:4]
        result = sg.forecast(past, horizon=4, period=4)
        low, high = result.interval(0.5)
        naive = np.abs(past[4:] - past[:-4]).mean()
        assert row.mase == pytest.approx(np.abs(result.mean - actual).mean() / naive)
        assert row.coverage == np.mean((low <= actual) & (actual <= high))


def test_crps_matches_the_closed_form_for_a_gaussian():
    gp = sg.GP(K.Matern12())
    table = sg.rolling_evaluation(Y, horizon=6, origins=1, model=gp)
    result = gp.fit(Y[:-6]).forecast(6)
    z = (Y[-6:] - result.mean) / result.sd
    exact = result.sd * (z * (2 * norm.cdf(z) - 1) + 2 * norm.pdf(z) - np.pi**-0.5)
    assert table.crps[0] == pytest.approx(exact.mean(), rel=2e-3)


def test_a_long_table_is_scored_series_by_series():
    ds = pd.period_range("2000Q1", periods=60, freq="Q")
    frame = pd.concat(pd.DataFrame({"unique_id": k, "ds": ds, "y": k * Y}) for k in (1, 2))
    table = sg.rolling_evaluation(frame, horizon=4, origins=2).set_index("unique_id")
    assert list(table.origin[1]) == list(ds[[51, 55]])
    np.testing.assert_allclose(table.mase[2], table.mase[1])
    np.testing.assert_allclose(table.crps[2], 2 * table.crps[1])


@pytest.mark.parametrize("model", [None, sg.GP(K.Matern12())])
def test_regressors_that_explain_the_series_lower_its_scores(model):
    X = np.random.default_rng(1).normal(size=60)
    y, settings = Y + 30 * X, {"horizon": 4, "origins": 2, "model": model}
    with_X, without = (sg.rolling_evaluation(y, X=x, **settings) for x in (X, None))
    assert with_X.crps.mean() < 0.2 * without.crps.mean()


def test_too_short_a_series_is_refused():
    with pytest.raises(ValueError, match="at 22 times or more"):
        sg.rolling_evaluation(Y[:21], horizon=4)


def test_a_table_of_dates_and_values_is_one_series():
    dates = pd.date_range("2020", periods=len(Y), freq="QS")
    found = sg.rolling_evaluation(pd.DataFrame({"date": dates, "y": Y}), horizon=4)
    pd.testing.assert_frame_equal(found, sg.rolling_evaluation(dates, Y, horizon=4))
