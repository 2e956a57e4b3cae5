import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import statespace_gp as sg

FURNACE = Path(__file__).parents[4] / "shared" / "data" / "gas-furnace.csv"
POLES = np.array([0.95 * np.exp(0.4j), 0.8 * np.exp(1.5j)])


def two_modes(n, seed):
    rng = np.random.default_rng(seed)
    z = np.array([lfilter([1], [1, -p], rng.standard_normal((n, 2)) @ [1, 1j]) for p in POLES])
    signal = np.vstack([z.real, z.imag]).T @ rng.standard_normal((4, 2))
    return signal + 0.5 * rng.standard_normal((n, 2))


def pole_error(model):
    return max(np.abs(model.poles - pole).min() for pole in POLES)


def test_order_and_poles_of_a_long_series_are_found():
    models = [sg.identify(two_modes(100_000, seed)) for seed in range(9)]
    assert [model.order for model in models] == [4] * 9
    assert np.median([pole_error(model) for model in models]) < 0.005


@pytest.mark.parametrize("dated", [False, True])
def test_memory_does_not_grow_with_the_series(dated):
    peaks = []
    for n in (100_000, 100_000, 800_000):  # the first call imports
        y = two_modes(n, 0)
        y = pd.DataFrame(y, pd.date_range("2000", periods=n, freq="min")) if dated else y
        tracemalloc.start()
        sg.identify(y)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 500_000


@pytest.mark.skipif(not FURNACE.exists(), reason="the gas furnace data are absent")
def test_akaikes_method_reproduces_the_gas_furnace_example_of_sas():
    model = sg.identify(pd.read_csv(FURNACE), method="akaike")
    chosen = model.selection
    assert (chosen.ar_order, round(chosen.aic[4], 2)) == (4, -1651.52)
    published = [0.804883, 0.607529, 0.186274, 0.206823, 0.083258]
    assert_allclose(chosen.correlations, published, atol=1e-6)
    assert chosen.state == ((0, 0), (1, 0), (0, 1), (1, 1), (1, 2))
    assert_allclose(model.F[2], [-0.84718, 0.026794, 1.711715, -0.05019, 0], atol=5e-6)
    assert "CO2[t+2|t]" in model.summary()


@pytest.mark.parametrize("method", ["cva", "akaike"])
@given(
    st.integers(30, 200),
    st.integers(1, 3),
    st.sampled_from(["white", "walk", "growth", "tone", "differenced", "spike"]),
    st.sampled_from([None, 3]),
)
@example(60, 2, "growth", None)  # rounding suggests states that are not there
@example(120, 3, "growth", None)
@example(180, 1, "spike", 3)  # Akaike's F has entries of 17,000
def test_the_model_is_always_stable_and_valid(method, n, d, kind, order):
    rng = np.random.default_rng(n)
    e, t = rng.standard_normal((n, d)), np.arange(n)[:, None]
    y = {
        "white": e,
        "walk": e.cumsum(0).cumsum(0),
        "growth": 1.1**t * (1 + 0.01 * e),
        "tone": np.sin(t * rng.uniform(0.1, 3, d)),
        "differenced": np.diff(e, axis=0),
        "spike": 1.0 * (t == 7 + 3 * np.arange(d)),
    }[kind]
    model = sg.identify(y, order, method)
    assert np.abs(model.poles).max(initial=0) < 1
    assert np.linalg.eigvalsh(model.Q)[0] > -1e-12 * model.P.max()
    assert_allclose(model.F @ model.P @ model.F.T + model.Q, model.P, atol=1e-8 * model.P.max())
    assert_allclose(model.G, model.P @ model.H.T, atol=1e-10 * np.abs(model.G).max())


@pytest.mark.parametrize("method", ["cva", "akaike"])
def test_units_do_not_matter(method):
    y, scale = two_modes(1000, 0), np.array([1e-9, 1e9])
    plain, scaled = (sg.identify(v, method=method) for v in (y, (y + 1000) * scale))
    assert_allclose(scaled.poles, plain.poles, atol=1e-8)
    assert_allclose(scaled.canonical_correlations, plain.canonical_correlations, atol=1e-8)
    assert_allclose(scaled.forecast(3).mean / scale - 1000, plain.forecast(3).mean, atol=1e-7)


def test_white_noise_has_order_zero():
    model = sg.identify(np.random.default_rng(0).standard_normal((2000, 2)))
    assert (model.order, model.mutual_information) == (0, 0)


def test_missing_values_bias_neither_the_poles_nor_the_errors():
    y = two_modes(5000, 1)
    whole = sg.identify(y)
    gappy = sg.identify(np.ma.masked_where(np.random.default_rng(0).random(y.shape) < 0.2, y))
    assert gappy.order == 4
    assert pole_error(gappy) < 0.03
    errors = [np.diag(model.innovations().covariance) for model in (gappy, whole)]
    assert_allclose(*errors, rtol=0.06)


@pytest.mark.parametrize(
    "index",
    [
        *(pd.date_range("2001", periods=200, freq=f) for f in ("h", "B", "W", "MS", "QE", "YS")),
        pd.date_range("2001", periods=200, freq="D", tz="Europe/Paris"),
        pd.period_range("2001", periods=200, freq="M"),
        pd.Index(0.1 * np.arange(200)),
    ],
    ids=lambda index: str(getattr(index, "freqstr", "numbers")),
)
def test_rows_may_be_dropped_and_shuffled(index):
    y = pd.Series(two_modes(200, 0)[:, 0], index)
    y.iloc[[10, 50, 51]] = np.nan
    shuffled = y.dropna().sample(frac=1, random_state=0)
    model, expected = sg.identify(shuffled), sg.identify(y.to_numpy())
    assert_allclose(model.forecast(2).mean, expected.forecast(2).mean)
    assert_allclose(model.smooth(observed=True).mean, shuffled, atol=1e-8)


NOISE = np.random.default_rng(0).standard_normal((50, 2))


@pytest.mark.parametrize(
    ("y", "options", "reason"),
    [
        (NOISE[:4], {}, "too short"),
        (NOISE.T, {}, "Time runs down the rows"),
        (NOISE * [1, 0] + 0.1, {}, "output 1 of y is constant"),
        (NOISE * [np.nan, 1], {}, "output 0 of y has no values"),
        (NOISE[:, [0, 1, 0]], {}, "output 2 of y is a linear combination"),
        (np.append(NOISE, np.inf), {}, "inf at position 100"),
        (pd.Series(NOISE[:, 0], np.arange(50) ** 1.1), {}, "regular grid"),
        (pd.Series(NOISE[:, 0], np.arange(50) // 2), {}, "repeat"),
        (NOISE, {"method": "n4sid"}, "method"),
        (NOISE, {"order": -1}, "order"),
        (NOISE, {"order": 1, "method": "akaike"}, "order must be from 2"),
        (NOISE, {"order": 10**6}, "at most 1,000"),
    ],
)
def test_bad_input_is_refused_with_the_reason(y, options, reason):
    with pytest.raises(ValueError, match=reason):
        sg.identify(y, **options)


def test_a_season_is_found_though_no_lower_order_helps():
    shocks = np.random.default_rng(0).standard_normal((8, 500))
    series = lfilter([1], [1, *[0] * 11, -0.8], shocks)
    assert [sg.identify(y).order for y in series] == [12] * 8


def test_a_series_that_is_mostly_missing_keeps_its_noise():
    rng = np.random.default_rng(0)
    y = lfilter([1], [1, -0.9], rng.standard_normal(10_000)) + rng.standard_normal(10_000)
    y[rng.random(10_000) < 0.8] = np.nan
    R = sg.identify(y).autocovariance(3)
    assert_allclose(R[1:] / R[0], 0.9 ** np.array([1, 2]) / 1.19, atol=0.03)


def test_a_series_without_noise_is_continued():
    t = np.arange(403)
    y = np.column_stack([np.sin(0.3 * t), np.cos(0.3 * t) + np.sin(t)])
    assert_allclose(sg.identify(y[:400]).forecast(3).mean, y[400:], atol=0.1)


@pytest.mark.parametrize("kind", ["tone", "twice summed"])
def test_poles_near_the_unit_circle_do_not_widen_the_forecasts(kind):
    e = np.random.default_rng(0).standard_normal(500)
    y = 100 * np.sin(0.3 * np.arange(500)) + e if kind == "tone" else e.cumsum().cumsum()
    assert sg.identify(y).forecast(1).sd == pytest.approx(1.0, rel=0.1)
