"""Fitting finds the highest maximum without help, in any units, and says what it found."""

import math
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from statsmodels.datasets import co2, nile

import statespace_gp as sg
from statespace_gp import Fixed, Param, priors
from statespace_gp import kernels as K

OGLE = Path(__file__).parents[3] / "shared" / "data" / "OGLE-LMC-LPV-00007.dat"
T = np.linspace(0.0, 10.0, 200)
SINE = np.sin(2 * np.pi * T) + 0.1 * np.random.default_rng(0).standard_normal(200)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def blank(kernel):
    return kernel.with_values(dict.fromkeys(kernel.parameters()))


def times(layout, n, rng):
    if layout == "nightly":
        return np.sort(rng.choice(2 * n, n, replace=False)) + rng.uniform(0.0, 0.2, n)
    return np.arange(float(n)) if layout == "regular" else np.sort(rng.uniform(0, n, n))


def test_the_nile_has_its_published_variances():
    fit = sg.GP(K.Trend(order=1)).fit(nile.load_pandas().data["volume"].to_numpy())
    assert fit.converged
    assert fit.params["noise"] ** 2 == pytest.approx(15099, rel=1e-3)
    assert fit.params["trend.sigma"] ** 2 == pytest.approx(1469.2, rel=1e-3)
    assert fit.aic == pytest.approx(6 - 2 * fit.log_likelihood)
    assert fit.bic == pytest.approx(3 * math.log(100) - 2 * fit.log_likelihood)


@pytest.mark.skipif(not OGLE.exists(), reason=f"{OGLE.name} is not distributed with the code")
@pytest.mark.parametrize("rng", range(4))
def test_a_variable_star_gets_its_best_mode_and_not_the_daily_alias(rng):
    fit = sg.GP(K.SHO() + K.Matern12(), noise=Param()).fit(*np.loadtxt(OGLE).T, rng=rng)
    assert fit.log_likelihood >= 1383.6
    assert fit.params["sho.period"] == pytest.approx(20.0, abs=1.0)


def fit_co2(scale=1.0, unit="days", day=1.0):
    season = K.Periodic(period=Fixed(365.25 * day), harmonics=4)
    gp = sg.GP(K.Trend(2) + season + K.Matern32(), time_unit=unit)
    return gp.fit(scale * co2.load_pandas().data["co2"])


@pytest.fixture(scope="module")
def in_ppm():
    return fit_co2()


@pytest.mark.parametrize(
    ("scale", "unit", "day"), [(1e3, "days", 1.0), (1e-6, "days", 1.0), (1e-6, "seconds", 86400.0)]
)
def test_the_co2_fit_is_the_same_in_other_units(in_ppm, scale, unit, day):
    fit = fit_co2(scale, unit, day)
    factors = [scale / day**1.5, scale, day, 1.0, scale, day, scale]
    assert_allclose(np.divide([*fit.params.values()], factors), [*in_ppm.params.values()], 1e-3)
    found, expected = fit.forecast(260), in_ppm.forecast(260)
    assert_allclose(found.mean / scale, expected.mean, rtol=1e-6)
    assert_allclose(found.sd / scale, expected.sd, rtol=1e-4)


def test_the_co2_trend_has_a_positive_variance_from_the_start(in_ppm):
    assert (in_ppm.predict(component="trend").var > 0).all()


@pytest.mark.parametrize(("dt", "dy", "t0", "y0"), [(1e-9, 1e40, 0, 0), (1.0, 1.0, 1.7e9, 1e8)])
def test_a_period_search_ignores_units_and_offsets(dt, dy, t0, y0):
    gp = sg.GP(K.SHO())
    y = sg.GP(K.SHO(1.0, 1.3, 5.0), noise=0.2).sample(T, rng=1, observed=True)
    plain, moved = gp.fit(T, y), gp.fit(t0 + dt * T, y0 + dy * y)
    expected = plain.log_likelihood - 200 * math.log(dy)
    assert moved.log_likelihood == pytest.approx(expected, abs=1e-2)
    assert moved.params["sho.period"] == pytest.approx(dt * plain.params["sho.period"], rel=1e-3)


@pytest.mark.parametrize("layout", ["regular", "irregular", "nightly"])
@pytest.mark.parametrize(
    "kernel",
    [
        K.SHO(1.0, 23.0, 8.0) + K.SHO(0.6, 6.1, 15.0),
        K.Cosine(0.5, 12.4) + K.Cosine(0.5, 11.3) + K.Matern32(2.0, 40.0),
        K.Periodic(1.0, 17.3, 0.7, harmonics=5) + K.Trend(1, 0.1),
        K.Trend(1, 0.3) + K.Trend(2, 0.02),
        K.CARMA([0.25, 0.42, 0.02], [3.0], 1.0),
    ],
    ids=["two oscillators", "cosines in red noise", "overtones", "local linear trend", "carma"],
)
def test_no_starting_values_do_as_well_as_the_true_ones(kernel, layout):
    rng, truth = np.random.default_rng(5), sg.GP(kernel, noise=0.2, mean=5.0)
    t = times(layout, 250, rng)
    y = truth.sample(t, rng=rng, observed=True)
    fit = sg.GP(blank(kernel)).fit(t, y)
    assert fit.converged
    assert fit.log_likelihood > truth.fit(t, y, starts=1).log_likelihood - 0.05


def test_a_period_shorter_than_the_nightly_cadence_is_found():
    rng = np.random.default_rng(0)
    t = times("nightly", 150, rng)
    fit = sg.GP(K.Cosine()).fit(t, np.sin(2 * np.pi * t / 0.57) + 0.2 * rng.standard_normal(150))
    assert fit.params["cosine.period"] == pytest.approx(0.57, rel=1e-3)


@pytest.mark.parametrize("kernel", [K.Periodic(), K.Cosine(), K.SHO()], ids=repr)
def test_a_sine_gets_its_own_period_and_not_a_multiple(kernel):
    assert sg.GP(kernel).fit(T, SINE).gp.kernel.period == pytest.approx(1.0, abs=0.01)


def test_a_pattern_with_fine_detail_gets_a_short_lengthscale():
    y = sg.GP(K.Periodic(1.0, 2.07, 0.2), noise=0.05).sample(T, rng=0, observed=True)
    fit = sg.GP(K.Periodic(period=Fixed(2.07))).fit(T, y)
    assert fit.params["periodic.lengthscale"] == pytest.approx(0.2, rel=0.2)


def test_simulated_parameters_come_back_within_their_standard_errors():
    truth, t = sg.GP(K.Matern32(3000.0, 8.0), noise=500.0, mean=7000.0), np.arange(4000.0)
    fit = sg.GP(K.Matern32()).fit(truth.sample(t, rng=0, observed=True))
    for name, parameter in truth.parameters().items():
        error = fit.standard_errors[name]
        assert abs(fit.params[name] - parameter.value) < 3 * error < 0.15 * parameter.value
    assert fit.predict([1e6]).sd == pytest.approx(fit.params["matern32.sigma"])


def test_white_noise_has_the_textbook_estimates_and_errors():
    fit, sd = sg.GP(K.Constant(0.0)).fit(SINE), SINE.std()
    assert fit.params == pytest.approx(
        {"constant.sigma": 0.0, "noise": sd, "mean": SINE.mean()}, abs=1e-5
    )
    assert fit.standard_errors == pytest.approx({"noise": sd / 20, "mean": sd / 200**0.5}, rel=1e-3)


def test_with_priors_it_maximises_the_posterior():
    prior = priors.LogNormal(0.5, 0.1)
    gp = sg.GP(K.Matern32(1.0, Param(1.0, prior=prior)), noise=0.1)
    fit, objective = gp.fit(T, SINE), gp.objective(T, SINE)
    best = minimize(lambda x: -objective(x), objective.x0, method="Powell", tol=1e-9)
    assert fit.log_likelihood == pytest.approx(fit.gp.log_likelihood(T, SINE))
    found = fit.log_likelihood + prior.log_density(fit.params["matern32.lengthscale"])
    assert found == pytest.approx(-best.fun, abs=1e-3)
    assert fit.summary().startswith("Maximum posterior")


def test_an_estimate_on_a_bound_has_no_standard_error():
    fit = sg.GP(K.Matern32(lengthscale=Param(bounds=(2, 5)))).fit(T, SINE)
    assert 2.0 <= fit.params["matern32.lengthscale"] < 2.001
    assert fit.standard_errors["matern32.lengthscale"] == math.inf
    assert "undetermined" in fit.summary()


def test_a_given_period_chooses_the_mode():
    y = SINE + 0.5 * np.sin(2 * np.pi * T / 0.37)
    for start, period in ((None, 1.0), (0.372, 0.37)):
        fit = sg.GP(K.Cosine(period=start)).fit(T, y)
        assert fit.params["cosine.period"] == pytest.approx(period, rel=0.01)


def test_a_rival_mode_is_reported_once():
    fit = sg.GP(K.Cosine()).fit(T, SINE + np.sin(2 * np.pi * T / 0.37) * 1.005)
    periods = [params["cosine.period"] for params in (fit.params, *(r.params for r in fit.rivals))]
    assert sorted(periods) == pytest.approx([0.37, 1.0], rel=0.01)
    assert "rival" in fit.summary()


def test_swapped_terms_are_no_rivals():
    assert not sg.GP(K.Cosine() + K.Cosine()).fit(T, SINE + np.sin(17 * T)).rivals


def test_absurd_starting_values_do_no_harm():
    expected = sg.GP(K.Matern32()).fit(T, SINE).log_likelihood
    fit = sg.GP(K.Matern32(1e-30, 1e30), noise=1e-30).fit(T, SINE)
    assert fit.log_likelihood == pytest.approx(expected, abs=1e-4)


def test_the_dense_solver_gives_the_same_fit():
    kalman, dense = (
        sg.GP(K.Matern32(), solver=s).fit(T[:60], SINE[:60]) for s in ("kalman", "dense")
    )
    assert dense.params == pytest.approx(kalman.params, rel=1e-3, abs=1e-4)
    assert dense.standard_errors == pytest.approx(kalman.standard_errors, rel=1e-2)


def test_a_model_with_nothing_free_is_left_alone():
    gp = sg.GP(K.Matern32(Fixed(1.0), Fixed(2.0)), Fixed(0.1), Fixed(0.0))
    fit = gp.fit(T, SINE)
    assert (fit.gp, fit.converged, fit.standard_errors) == (gp, True, {})
    assert fit.summary().count("fixed") == 4


def test_a_products_redundant_amplitude_is_pinned():
    fit = sg.GP(K.Matern32() * K.Cosine()).fit(T, SINE)
    assert fit.params["cosine.sigma"] == 1.0
    assert "cosine.sigma" not in fit.standard_errors


def test_a_high_order_carma_on_a_damped_random_walk_predicts_finite_values():
    y = sg.GP(K.Matern12(1.0, 2.0), noise=0.1).sample(T, rng=0, observed=True)
    fit = sg.GP(K.CARMA(5, 3)).fit(T, y, starts=3)
    found = fit.predict(np.linspace(-50, 50, 500))
    assert np.isfinite([found.mean, found.sd]).all()
    assert fit.log_likelihood > sg.GP(K.Matern12()).fit(T, y).log_likelihood - 1.0


@pytest.mark.parametrize(
    ("kernel", "y"),
    [
        (K.Matern32(), np.full(30, 3.0)),
        (K.SHO(), np.zeros(30)),
        (K.Trend(2), 0.1 * np.arange(30)),
        (K.Matern12(), np.array([2.0])),
    ],
)
def test_an_exact_fit_warns_and_still_predicts(kernel, y):
    with pytest.warns(RuntimeWarning, match="did not converge"):
        fit = sg.GP(kernel).fit(y)
    assert not fit.converged
    assert "Not converged" in fit.summary()
    assert_allclose(fit.predict().mean, y, atol=1e-8)


def test_a_fit_is_repeatable_and_picklable():
    first, second = (sg.GP(K.SHO()).fit(T, SINE) for _ in range(2))
    assert first.params == second.params
    assert_allclose(pickle.loads(pickle.dumps(first)).forecast(3).mean, first.forecast(3).mean)


@pytest.mark.parametrize("progress", [True, False, None])
def test_progress_is_shown_off_a_terminal_only_on_request(capsys, progress):
    sg.GP(K.Matern12()).fit(T, SINE, progress=progress)
    assert ("fit:" in capsys.readouterr().err) == bool(progress)


def test_impossible_fits_name_the_cause():
    with pytest.raises(ValueError, match="more than 2 observed values"):
        sg.GP(K.Trend(2)).fit([1.0, 2.0, np.nan])
    with pytest.raises(ValueError, match="singular: y at position 1"):
        sg.GP(K.Matern32(), noise=0.0).fit([0.0, 0.0, 1.0], [1.0, 2.0, 3.0])
    with pytest.raises(ValueError, match="starts"):
        sg.GP(K.Matern32()).fit(SINE, starts=0)


@pytest.mark.parametrize(
    ("freq", "steps", "days"),
    [("ME", 12, 365.25), ("QS", 4, 365.25), ("W", 52, 365.25), ("B", 5, 7), ("h", 24, 1)],
)
def test_a_period_meant_in_steps_is_not_taken_for_days(freq, steps, days):
    y = pd.Series(SINE[:60], pd.date_range("2020", periods=60, freq=freq))
    with pytest.raises(ValueError, match=f"seasonal.period is {steps} days.*period={days},"):
        sg.GP(K.Seasonal(period=steps)).fit(y)
    for period, unit in ((steps, "D"), (days, None)):
        kernel = K.Seasonal(Fixed(1.0), period, drift=0)
        assert sg.GP(kernel, time_unit=unit).fit(y, starts=1).converged


@pytest.mark.parametrize("seed", range(6))
def test_a_faint_signal_in_a_long_series_is_found_without_starting_values(seed):
    truth = sg.GP(K.Matern32(0.15, 20.0), noise=1.25)
    y = truth.sample(np.arange(8000.0), rng=seed, observed=True)
    assert sg.GP(K.Matern32()).fit(y).log_likelihood > truth.fit(y, starts=1).log_likelihood - 0.01


@pytest.mark.parametrize(
    ("kernel", "noise", "inputs"),
    [
        (K.RationalQuadratic(1.0, 5.0), 1e-4, 1),
        (K.SquaredExponential(1.0, 5.0), 1e-5, 1),
        (K.SquaredExponential(1.0, 5.0), 1e-5, 2),
        (K.Matern72(1.0, 50.0) * K.Cosine(1.0, 1.3), 1e-4, 1),
    ],
)
def test_a_dense_fit_at_low_noise_converges_with_the_kalman_fits_errors(kernel, noise, inputs):
    gp, t = sg.GP(kernel, noise=noise), np.arange(200) * 0.5
    y, places = gp.sample(t, rng=1, observed=True), t if inputs == 1 else np.c_[t, 0 * t]
    fast, dense = gp.fit(t, y, starts=1), gp.with_options(solver="dense").fit(places, y, starts=1)
    assert dense.converged
    assert dense.log_likelihood == pytest.approx(fast.log_likelihood, abs=0.01)
    assert dense.standard_errors == pytest.approx(fast.standard_errors, rel=0.15)
