import matplotlib.dates as mdates
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import statespace_gp as sg
from statespace_gp.inference.prediction import Components, Prediction
from statespace_gp.inputs import read_data


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def flat(t, **options):
    return Prediction(t, np.zeros(len(t)), np.ones(len(t)), **options)


def drawn(ax, label):
    return next(artist for artist in ax.get_children() if artist.get_label() == label)


def ticks(ax):
    ax.figure.canvas.draw()
    return {label.get_text(): label.get_position()[0] for label in ax.get_xticklabels()}


def test_unsorted_times_are_drawn_in_order_with_their_band():
    ax = Prediction(np.array([2, 0, 1]), np.array([5.0, 3, 4]), np.ones(3)).plot(level=0.8)
    assert drawn(ax, "mean").get_xydata().tolist() == [[0, 3], [1, 4], [2, 5]]
    heights = drawn(ax, "80% interval").get_paths()[0].vertices[:, 1]
    assert_allclose([heights.min(), heights.max()], [3 - 1.281552, 5 + 1.281552], rtol=1e-6)


def test_ticks_show_local_time():
    t = pd.date_range("2024-06-01 08:00", periods=7, freq="h", tz="Asia/Kolkata")
    assert ticks(flat(t).plot())["09:00"] == pytest.approx(mdates.date2num(t[1]), abs=1e-8)


def test_periods_are_drawn_at_their_starts():
    ax = flat(pd.period_range("2015", periods=28, freq="Q")).plot()
    assert ticks(ax)["2016"] == drawn(ax, "mean").get_xdata()[4]


def test_timedeltas_are_drawn_from_zero_in_the_time_unit():
    t = pd.to_timedelta([2, 3, 4], unit="h")
    ax = flat(t, history=read_data(t, [1, 2, 3], time_unit="h")).plot()
    assert ax.get_xlabel() == "t (hours)"
    assert drawn(ax, "mean").get_xdata().tolist() == [2, 3, 4]
    assert drawn(ax, "data").get_xdata().tolist() == [2, 3, 4]


@pytest.mark.parametrize("yerr", [0.5, [0.5, np.nan, 0.5]])
def test_observed_points_carry_their_error_bars(yerr):
    data = read_data([2, 1, 0], [5, None, 3], yerr=yerr)
    bars = flat(data.labels, history=data).plot().collections[0].get_segments()
    assert_allclose(bars, [[[0, 2.5], [0, 3.5]], [[2, 4.5], [2, 5.5]]])


@pytest.mark.parametrize(("horizon", "first"), [(1, 950), (100, 599), (500, 0)])
def test_a_forecast_shows_history_in_proportion(horizon, first):
    data = read_data(np.zeros(1000))
    ax = flat(data.axis.future(data.labels, horizon), history=data).plot()
    assert drawn(ax, "data").get_xdata()[0] == first


def test_a_million_points_are_thinned_but_keep_their_spikes():
    y = np.random.default_rng(0).normal(size=1_000_000)
    y[123_457] = 50
    data = read_data(y, yerr=1.0)
    ax = Prediction(data.labels, y, np.ones(len(y)), history=data).plot()
    for label in ("mean", "data"):
        assert len(drawn(ax, label).get_xdata()) < 60_000
        assert [123_457, 50] in drawn(ax, label).get_xydata().tolist()
    assert drawn(ax, "95% interval").get_paths()[0].vertices[:, 1].max() == pytest.approx(
        51.96, 1e-4
    )


@pytest.mark.parametrize("t", [np.array([]), np.array([1.0]), pd.to_datetime(["2024-01-01"])])
def test_the_shortest_predictions_can_be_drawn(t):
    flat(t).plot().figure.canvas.draw()


def test_components_share_their_axis_and_names_stay_text():
    names = ["_hidden", r"$\nonsense^$"]
    figure = Components({name: flat(np.arange(3)) for name in names}).plot()
    figure.canvas.draw()
    assert [ax.get_ylabel() for ax in figure.axes] == names
    assert figure.axes[0].get_shared_x_axes().joined(*figure.axes)


def test_given_axes_are_used():
    figure, axes = plt.subplots(2)
    prediction = flat(np.arange(3))
    assert prediction.plot(axes[0]) is axes[0]
    assert Components({"a": prediction, "b": prediction}).plot(axes) is figure
    with pytest.raises(ValueError, match="axes must hold one Axes for each"):
        Components({"a": prediction}).plot(axes)
    assert plt.get_fignums() == [figure.number]


def test_the_history_is_joined_only_before_a_forecast():
    history = read_data([1.0, 2.0, 1.0])
    for t, style in (([3.0, 4.0], "-"), ([0.0, 4.0], "None")):
        assert drawn(flat(np.array(t), history=history).plot(), "data").get_linestyle() == style


def test_an_automatic_forecast_is_labelled_as_a_median():
    result = sg.forecast([10, 20, 30, 21] * 6, horizon=4)
    assert_allclose(drawn(result.plot(), "median").get_ydata(), result.median)
