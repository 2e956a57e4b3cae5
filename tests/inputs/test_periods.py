"""A period that counts steps is never silently taken for a number of days."""

import numpy as np
import pandas as pd
import pytest

import statespace_gp as sg
from statespace_gp import kernels as K


def series(freq, count=120, **options):
    index = pd.date_range("2020-01-01", periods=count, freq=freq, **options)
    return pd.Series(np.random.default_rng(0).normal(size=count), index)


def model(period, **options):
    return sg.GP(K.Seasonal(1.0, period, 1, 1e-3) + K.Matern12(1.0, 3.0), noise=0.5, **options)


JOBS = {
    "log_likelihood": sg.GP.log_likelihood,
    "condition": sg.GP.condition,
    "objective": sg.GP.objective,
    "fit": sg.GP.fit,
    "mcmc": sg.GP.mcmc,
    "compare": sg.compare,
    "sample": lambda gp, y: gp.sample(y.index[::-1]),
    "prior_predictive": lambda gp, y: gp.prior_predictive(y.index, size=1),
    "filter": lambda gp, y: gp.filter(y.iloc[[k]] for k in range(9)),
    "expansion": lambda gp, y: sg.canonical_expansion(gp, y.index),
}


@pytest.mark.parametrize("job", JOBS)
def test_every_job_refuses_twelve_days_for_twelve_months(job):
    with pytest.raises(ValueError, match=r"seasonal\.period is 12 days.* write period=365\.25"):
        JOBS[job](model(12), series("MS"))


@pytest.mark.parametrize("untidy", [False, True])
@pytest.mark.parametrize(
    ("y", "period", "meant"),
    [
        (series("ME").to_period(), 12, 365.25),
        (series("QS"), 4, 365.25),
        (series("W"), 52, 365.25),
        (series("B"), 5, 7),
        (series("B", tz="America/New_York"), 252, 365.25),
        (series("h"), [24, 168], 1),
        (series("30min"), 336, 7),
        (series("MS"), 6, 182.625),
        (series("YS"), 11, 4015),
    ],
)
def test_the_error_gives_the_period_in_days(y, period, meant, untidy):
    if untidy:  # gaps, any order, and a time for each of many groups
        y = y.sample(frac=0.85, random_state=0).repeat(70)
    with pytest.raises(ValueError, match=f"write period={meant},"):
        model(period).log_likelihood(y)


@pytest.mark.parametrize(
    ("freq", "period", "unit"),
    [("MS", 365.25, None), ("MS", 12, "month"), ("MS", 12, "D"), ("D", 5, None), ("h", 7, None)],
)
def test_a_period_that_can_be_meant_in_days_is_taken(freq, period, unit):
    y = series(freq)
    t = np.arange(len(y)) if unit == "month" else (y.index - y.index[0]) / pd.Timedelta(days=1)
    found = model(period, time_unit=unit).log_likelihood(y)
    assert found == pytest.approx(model(period).log_likelihood(t, y.to_numpy()))


def test_irregular_dates_have_no_steps_to_count():
    days = np.cumsum(np.random.default_rng(0).gamma(4.0, 7.5, 200))
    dates = pd.Timestamp("2000") + pd.to_timedelta(days, "D")
    assert np.isfinite(model(12).log_likelihood(dates, np.sin(days)))
