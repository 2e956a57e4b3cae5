import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import statespace_gp as sg
from statespace_gp import kernels as K

MODELS = {
    "stationary": sg.GP(K.Matern32(1.0, 5.0) + K.Cosine(1.0, 9.0), noise=0.3, mean=2.0),
    "trends": sg.GP(K.Trend(1, 0.2) + K.Trend(2, 0.01), noise=0.3),
    "grid": sg.GP(K.ARMA([0.6], [0.3], 1.0), noise=0.0),
    "square root": sg.GP(K.Constant(1e6) + K.Matern52(1e6, 1e4) + K.Matern12(1.0, 3.0), noise=0.01),
}


def assert_same(a, b, times):
    assert a.log_likelihood == pytest.approx(b.log_likelihood, rel=1e-8)
    found, expected = a.components(times), b.components(np.append(0.0, times))
    for name in expected:  # the early time makes the expected ones come from the smoother
        assert_allclose(found[name].mean, expected[name].mean[1:], 1e-6, 1e-6)
        assert_allclose(found[name].var, expected[name].var[1:], 1e-6)
    assert_allclose(a.predict(times).var, b.predict(np.append(0.0, times)).var[1:], 1e-6)


@pytest.mark.parametrize("name", MODELS)
@given(cuts=st.sets(st.integers(5, 899), min_size=1, max_size=4))
def test_appending_agrees_with_conditioning_on_everything(name, cuts):
    gp, t = MODELS[name], np.arange(900.0)
    y = gp.sample(t, rng=0, observed=True)
    y[[0, 40, 41, 899]] = np.nan
    first, *rest = zip(np.split(t, sorted(cuts)), np.split(y, sorted(cuts)), strict=True)
    posterior, whole = gp.condition(*first), gp.condition(t, y)
    for piece in rest:
        posterior = posterior.append(*piece)
    assert_same(posterior, whole, np.array([899.0, 905.0]))
    assert "solver" not in vars(posterior._history)  # the past was not revisited
    assert_same(posterior, whole, np.array([3.0, 400.0]))


def test_late_arrivals_regressors_and_errors_can_be_appended():
    rng, gp = np.random.default_rng(0), MODELS["trends"]
    t, y, X = np.r_[:30, 10.5, 31:40], rng.normal(size=40), rng.normal(size=(40, 2))
    yerr = np.r_[np.zeros(20), rng.uniform(0, 1, 20)]
    posterior = gp.condition(t[:20], y[:20], X=X[:20])
    for own in (slice(20, 30), slice(30, 31), slice(31, 40)):
        posterior = posterior.append(t[own], y[own], yerr[own], X=X[own])
    whole = gp.condition(t, y, yerr, X=X)
    assert_allclose(posterior.coefficients(), whole.coefficients(), 1e-9)
    assert_allclose(posterior.loo().mean, whole.loo().mean, 1e-9)


def test_a_stream_forecasts_dates_and_keeps_no_history():
    gp, index = MODELS["trends"], pd.date_range("2000", periods=30_000, freq="h")
    y = pd.Series(gp.sample(index, rng=0, observed=True), index)
    stream = gp.filter(y.iloc[k : k + 7000] for k in range(0, len(y), 7000))
    found, expected = stream.forecast(5), gp.condition(y).forecast(5)
    assert found.t.equals(expected.t)
    assert_allclose([found.mean, found.var], [expected.mean, expected.var], 1e-8)
    assert len(pickle.dumps(stream)) < 50_000
    with pytest.raises(ValueError, match="forgotten its data"):
        stream.predict(index[:1])


def test_plain_values_go_on_from_the_last_time_and_leave_the_original_alone():
    gp, y = MODELS["stationary"], np.sin(np.arange(1500.0))
    posterior = first = gp.condition(y[:10])
    for value in y[10:]:
        posterior = posterior.append(value)
    posterior = pickle.loads(pickle.dumps(posterior))
    assert posterior.log_likelihood == pytest.approx(gp.log_likelihood(y))
    assert len(first.data.t) == 10


@pytest.mark.parametrize("name", ["stationary", "trends", "square root"])
def test_an_average_over_the_future_needs_only_the_last_state(name):
    gp, t = MODELS[name], np.arange(50.0)
    posterior = gp.condition(t, gp.sample(t, rng=0, observed=True))
    found = posterior.forget().average([49.0, 51.0], [53.0, 60.0])
    expected = posterior.average([3.0, 49.0, 51.0], [4.0, 53.0, 60.0])
    assert_allclose([found.mean, found.var], [expected.mean[1:], expected.var[1:]], 1e-6)


@pytest.mark.parametrize("name", ["stationary", "trends", "square root"])
def test_a_stream_takes_exposures_that_follow_one_another(name):
    gp, t = MODELS[name], 0.1 * np.arange(60)
    y = gp.sample(t, rng=0, observed=True)
    stream = gp.filter(
        {"t": t[k : k + 3], "y": y[k : k + 3], "exposure": 0.1} for k in range(0, 60, 3)
    )
    assert_same(stream, gp.condition(t, y, exposure=0.1), np.array([6.0, 9.0]))


def test_values_that_had_errors_must_go_on_having_them():
    with pytest.raises(ValueError, match="yerr is needed"):
        sg.GP(K.Trend(1, 1.0)).condition([1.0, 2.0], yerr=0.1).append([3.0])


def test_a_stream_lets_an_approximate_kernel_tighten_while_it_can():
    gp, t = sg.GP(K.SquaredExponential(1.0, 30.0), noise=0.03), np.arange(60_000.0)
    y, cuts = np.sin(t / 30), [20, 100, 5000, 55_000]
    y[:20] = np.nan
    stream = gp.filter(zip(np.split(t, cuts), np.split(y, cuts), strict=True))
    assert stream.log_likelihood == pytest.approx(gp.log_likelihood(t, y), rel=1e-9)
    with pytest.raises(ValueError, match="a smaller tol"):
        gp.condition(y[20:30]).forget().append(y[30:])


def test_a_plot_of_groups_moves_them_all_to_the_first_ones_units():
    first = np.sin(np.arange(8.0))
    gp = sg.GP(K.Matern32(1.0, 2.0), noise=0.1, mean={"a": 1.0, "b": 5.0}, scale={"b": -2.0})
    ax = gp.condition(pd.DataFrame({"a": 1 + first, "b": 5 - 2 * first})).plot()
    (points,) = (line for line in ax.lines if line.get_label() == "data")
    assert_allclose(np.sort(points.get_ydata()), np.sort(np.repeat(1 + first, 2)))
