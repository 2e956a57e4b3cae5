"""Each command gives what the library gives, or what was put into the data."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import statespace_gp as sg

ROOT = Path(__file__).parents[2]
CO2 = ROOT / "examples/co2.csv"
MONTHS = pd.period_range("2015-01", periods=96, freq="M")
SEASON = 5 * np.sin(2 * np.pi * np.arange(96) / 12)
TREND = 100 + 0.5 * np.arange(96)
SALES = (TREND + SEASON + 0.3 * np.random.default_rng(0).standard_normal(96)).round(3)
TEXT = pd.DataFrame({"month": MONTHS, "sales": SALES}).to_csv(index=False)


def panel(*ids):
    rows = [
        (x, month, y + 10 * k)
        for k, x in enumerate(ids)
        for month, y in zip(MONTHS, SALES, strict=True)
    ]
    return pd.DataFrame(rows, columns=["shop", "month", "sales"]).to_csv(index=False)


def real(name):
    path = ROOT.parent / "shared/data" / name
    if not path.exists():
        pytest.skip(f"{name} is not beside the checkout")
    return path


def test_the_forecast_is_the_librarys(command):
    frame = pd.read_csv(CO2)
    expected = sg.forecast(pd.PeriodIndex(frame["date"], freq="M"), frame["co2"], horizon=24)
    done = command("forecast", CO2, "--horizon", "2 years")
    assert list(done.rows[0]) == ["time", "forecast", "lo-80", "hi-80", "lo-95", "hi-95"]
    assert [row["time"] for row in done.rows] == list(expected.t.astype(str))
    assert_allclose(done.numbers("forecast"), expected.mean, rtol=1e-6)
    assert_allclose(done.numbers("lo-95"), expected.interval(0.95)[0], rtol=1e-6)
    assert "526 rows, from 1958-03 to 2001-12; 5 missing" in done.err


def test_errors_periods_and_levels_reach_the_model(command, save):
    t, yerr = np.arange(96), np.linspace(0.1, 2, 96)
    path = save(pd.DataFrame({"t": t, "y": SALES, "yerr": yerr}).to_csv(index=False))
    done = command("forecast", path, "--period", 6, "--level", 0.5, "--horizon", 3, "--quiet")
    expected = sg.forecast(t, SALES, yerr, horizon=3, period=6)
    assert_allclose(done.numbers("hi-50"), expected.interval(0.5)[1], rtol=1e-6)
    assert done.err == ""


def test_small_changes_on_a_large_level_keep_their_digits(command, save):
    done = command("forecast", save("\n".join(f"{1e9 + k / 100:.2f}" for k in range(30))))
    assert_allclose(done.numbers("forecast")[0] - 1e9, 0.30, atol=0.005)


def test_decimal_years_have_a_yearly_season(command, save):
    text = "".join(f"{2015 + (k + 0.5) / 12:.2f} {y}\n" for k, y in enumerate(SALES))
    done = command("forecast", save(text))
    assert_allclose(done.numbers("time"), 2023 + (np.arange(12) + 0.5) / 12, atol=1e-6, rtol=0)
    assert_allclose(done.numbers("forecast"), TREND[:12] + 48 + SEASON[:12], atol=1)
    assert "Model: period 1 year;" in done.err
    assert "Periods: 1 year." in command("decompose", save(text)).err


def test_components_are_recovered_and_add_up(command, save):
    done = command("decompose", save(TEXT.replace(f",{SALES[40]}\n", ",NA\n")))
    assert_allclose(done.numbers("trend"), TREND, atol=0.5)
    assert_allclose(done.numbers("season"), SEASON, atol=0.5)
    total = np.sum([done.numbers(name) for name in list(done.rows[0])[2:]], axis=0)
    assert_allclose(total, done.numbers("value"), atol=1e-3)
    assert done.rows[40]["value"] == done.rows[40]["residual"] == ""


def test_a_growing_season_is_steady_in_logarithms(command, save):
    text = pd.DataFrame({"month": MONTHS, "y": np.exp(SALES / 20)}).to_csv(index=False)
    done = command("decompose", save(text), "--log")
    assert_allclose(done.numbers("season"), SEASON / 20, atol=0.025)
    assert "positive" in command("decompose", save("1\n0\n2\n"), "--log").error


def test_the_spectrum_finds_the_period_in_the_datas_own_steps(command, save):
    y = SEASON + 2 * np.random.default_rng(1).standard_normal(96)
    path = save(pd.DataFrame({"month": MONTHS, "y": y + 3 * TREND}).to_csv(index=False))
    done = command("spectrum", path, "--detrend", "--peaks")
    assert done.numbers("period")[0] == pytest.approx(12, abs=0.3)
    assert "Periods are in months" in done.err


def test_the_spectrum_integrates_to_the_variance(command, save):
    y = 3 * np.random.default_rng(2).standard_normal(300)
    done = command("spectrum", save("\n".join(map(str, y))))
    freq, density = np.array(done.numbers("freq")), np.array(done.numbers("density"))
    assert np.diff(freq) @ density[1:] == pytest.approx(y.var(), rel=0.1)


def test_the_solvers_agree_on_the_latest_points(command):
    done = command("compare", CO2, "--points", 200, "--kernel", "matern52")
    assert done.numbers("points") == [200]
    assert done.numbers("log_likelihood_difference")[0] < 1e-6
    assert "latest 200 values" in done.err


@pytest.mark.parametrize("name", ["forecast", "decompose", "compare"])
def test_each_of_many_series_gives_its_own_result(command, save, name):
    many = command(name, save(panel("north", "south"))).rows
    alone = command(name, save(TEXT)).rows
    assert [row["id"] for row in many] == ["north"] * len(alone) + ["south"] * len(alone)
    key = {"forecast": "hi-95", "decompose": "trend", "compare": "kalman_log_likelihood"}[name]
    assert_allclose(
        *([float(row[key]) for row in rows[: len(alone)]] for rows in (many, alone)), 1e-5
    )


def test_processes_do_not_change_the_result(command, save):
    path = save(panel("north", "south", "east"))
    assert command("decompose", path, "--jobs", 2).rows == command("decompose", path).rows


def test_a_bad_series_is_named_and_the_rest_finish(command, save):
    done = command("forecast", save(panel("a", "b") + "c,2015-01,\nc,2015-02,NA\n"))
    assert {row["id"] for row in done.rows} == {"a", "b"}
    assert "warning: series 'c' is left out" in done.err


def test_series_without_peaks_give_an_empty_table(command, save, tmp_path):
    y = np.random.default_rng(3).standard_normal(40)
    path = save("".join(f"a,{t},{v}\n" for t, v in enumerate(y)))
    done = command("spectrum", path, "--id", 1, "--peaks", "--plot", tmp_path / "p.pdf")
    assert done.rows == []
    assert done.out.startswith("id,period,lo-95,hi-95")


def test_ids_stay_text(command, save):
    ids = ["007", "7", "=1+1", "@x", "-2", "1e5", "3-4", "MARCH1", 'a,"b"', "NA", "#12", "é"]
    guarded = ["'007", "7", "'=1+1", "'@x", "'-2", "'1e5", "'3-4", "'MARCH1", *ids[8:]]
    arguments = "forecast", save(panel(*ids)), "--horizon", 1, "--id", "shop"
    assert [row["id"] for row in command(*arguments).rows] == guarded
    assert [row["id"] for row in command(*arguments, "--plain-ids").rows] == ids


@pytest.mark.parametrize("name", ["forecast", "decompose", "spectrum", "compare"])
def test_names_in_a_plot_are_not_mathtext(command, save, tmp_path, name):
    y = np.random.default_rng(3).standard_normal(40)
    text = "id,$\\when$,$\\much$\n" + "".join(f"$\\shop$,{t},{v}\n" for t, v in enumerate(y))
    done = command(name, save(text), "--id", 1, "--plot", tmp_path / "p.svg")
    assert done.rows
    assert "$\\shop$: $\\much$" in (tmp_path / "p.svg").read_text()


def test_a_plot_of_many_series_shows_the_first(command, save, tmp_path):
    done = command("forecast", save(panel(*"abcdefghi")), "--plot", tmp_path / "p.PNG")
    assert "first 8 of 9 series" in done.err
    assert plt.imread(tmp_path / "p.PNG").std() > 0


def test_the_mauna_loa_file_needs_its_marker_named(command):
    arguments = "forecast", real("co2_mm_mlo.txt"), "--value", 4
    assert "line 76: '-99.99'" in command(*arguments).error
    done = command(*arguments, "--missing", "-99.99")
    assert "7 missing" in done.err
    assert done.numbers("forecast")[0] == pytest.approx(408.6, abs=0.5)


@pytest.mark.parametrize(
    ("name", "options", "count"),
    [
        ("OGLE-LMC-LPV-00007.dat", ["--value", 2, "--error", 3], 437),
        ("164922_fixed.txt", ["--value", "mnvel"], 401),
    ],
)
def test_astronomers_files_are_read_with_their_errors(command, name, options, count):
    done = command("compare", real(name), *options)
    assert done.numbers("points") == [count]
    assert "; error " in done.err
