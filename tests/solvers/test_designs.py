"""Regressors, groups, exposures, derivatives and averages: the two solvers, and plain algebra."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import statespace_gp as sg
from statespace_gp import kernels as K

SMOOTH = K.Matern52(1.0, 4.0, name="slow") + K.SHO(0.7, 5.0, 3.0, name="cycle")
TRENDING = K.Trend(2, 0.05, name="slow") + K.Matern32(0.7, 3.0, name="cycle")
KERNELS = {"stationary": SMOOTH, "trend": TRENDING}
DESIGNS = ["X", "drift", "group", "exposure", "all"]


def describe(design, n, rng):
    described = {}
    if design in ("X", "drift", "all"):
        kind = rng.permutation(np.resize(["u", "v", "w"], n))
        described["X"] = pd.DataFrame({"price": rng.normal(2, 1, n), "kind": kind})
    if design in ("group", "all"):
        described["group"] = rng.permutation(np.resize(["a", "b"], n))
    if design in ("exposure", "all"):
        described["exposure"] = rng.uniform(0, 1.5, n) * (rng.random(n) < 0.8)
    return described


def problem(kernel, design, n=45):
    rng = np.random.default_rng(n)
    t, y = rng.uniform(0, n, n), rng.normal(5, 1, n)
    y[[3, 11]] = np.nan
    kernel, options = KERNELS[kernel], {"noise": 0.4, "mean": 4.0}
    if design in ("drift", "all"):
        kernel += K.Drifting("price", 0.1)
    if design in ("group", "all"):
        options = {"noise": {"a": 0.4, "b": 0.2}, "mean": {"a": 4.0, "b": 6.0}, "scale": -1.5}
    data = {"t": t, "y": y, "yerr": rng.uniform(0.1, 0.3, n), **describe(design, n, rng)}
    return sg.GP(kernel, **options), data


def assert_same(a, b, tolerance=1e-7):
    assert_allclose(a.mean, b.mean, tolerance, tolerance)
    assert_allclose(a.var, b.var, tolerance, tolerance)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("kernel", KERNELS)
def test_the_solvers_agree(kernel, design):
    gp, data = problem(kernel, design)
    fast, dense = gp.condition(**data), gp.with_options(solver="dense").condition(**data)
    assert fast.log_likelihood == pytest.approx(dense.log_likelihood, abs=1e-7)
    assert gp.log_likelihood(**data) == pytest.approx(dense.log_likelihood, abs=1e-7)
    rng = np.random.default_rng(0)
    for times in (rng.uniform(2, 55, 9), rng.uniform(50, 55, 9)):
        new = describe(design, 9, rng)
        assert_same(fast.predict(times, True, **new), dense.predict(times, True, **new))
        parts, expected = fast.components(times, **new), dense.components(times, **new)
        for name in expected:
            assert_same(parts[name], expected[name])
    assert_same(fast.loo(), dense.loo())
    assert_same(fast.innovations(), dense.innovations(), 1e-6)
    assert_allclose(fast.breaks(), dense.breaks(), 1e-6)
    if "X" in data:
        assert_allclose(fast.coefficients(), dense.coefficients(), 1e-6)


@pytest.mark.parametrize("n", [45, 700])
@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("kernel", KERNELS)
def test_gradients_equal_finite_differences(kernel, design, n):
    gp, data = problem(kernel, design, n)
    objective = gp.objective(**data)
    x = objective.x0
    expected = [(objective(x + h) - objective(x - h)) / 2e-5 for h in 1e-5 * np.eye(len(x))]
    assert_allclose(objective.value_and_grad(x)[1], expected, 1e-5, 1e-5)
    assert objective(x) == pytest.approx(gp.log_likelihood(**data))


def test_the_dense_gradient_allows_for_scales_and_regressors():
    gp, data = problem("trend", "all")
    del data["exposure"]
    fast, dense = gp.objective(**data), gp.with_options(solver="dense").objective(**data)
    assert_allclose(dense.value_and_grad(fast.x0)[1], fast.value_and_grad(fast.x0)[1], 1e-5, 1e-5)


@pytest.mark.parametrize("solver", ["kalman", "dense"])
def test_draws_have_the_predicted_moments(solver):
    gp, data = problem("trend", "all", 30)
    posterior = gp.with_options(solver=solver).condition(**data)
    times, new = [3.0, 20.0, 34.0], describe("all", 3, np.random.default_rng(1))
    draws, expected = posterior.sample(times, 3000, 0, **new), posterior.predict(times, **new)
    assert_allclose((draws.mean(0) - expected.mean) / expected.sd, 0, atol=0.08)
    assert_allclose(draws.std(0), expected.sd, 0.06)


@pytest.mark.parametrize("derivative", [1, 2])
@pytest.mark.parametrize("kernel", [K.Trend(3, 0.05), K.Matern72(1.0, 4.0) + K.Cosine(1.0, 7.0)])
def test_derivatives_agree_with_the_dense_solver_and_with_differences(kernel, derivative):
    data, times = problem("trend", "none")[1], np.array([-3.0, 7.3, 20.0, 50.0])
    fast = sg.GP(kernel, noise=0.3).condition(**data)
    found = fast.predict(times, derivative=derivative)
    dense = sg.GP(kernel, noise=0.3, solver="dense").condition(**data)
    assert_same(found, dense.predict(times, derivative=derivative), 1e-4)
    ahead, behind = (fast.predict(times + h, derivative=derivative - 1) for h in (1e-4, -1e-4))
    assert_allclose(found.mean, (ahead.mean - behind.mean) / 2e-4, 1e-5, 1e-7)


@pytest.mark.parametrize(
    ("kernel", "derivative"),
    [(K.Matern12(1, 2), 1), (K.Trend(2, 1), 2), (K.CARMA([3, 2], [0.5], 1), 1), (SMOOTH, 2)],
)
def test_a_derivative_that_the_kernel_lacks_is_refused(kernel, derivative):
    with pytest.raises(ValueError, match=f"derivative={derivative} does not exist"):
        sg.GP(kernel, noise=1.0).condition([1.0, 2.0, 0.0]).predict([1], derivative=derivative)


@pytest.mark.parametrize("kernel", KERNELS)
def test_averages_over_overlapping_intervals_equal_integrals_of_the_posterior(kernel):
    gp, data = problem(kernel, "none")
    fast, start = gp.condition(**data), np.arange(2.0, 12.0)
    found = fast.average(start, start + 6.5)
    assert_same(
        found, gp.with_options(solver="dense").condition(**data).average(start, start + 6.5)
    )
    nodes = start[:, None] + 6.5 * (np.arange(2000) + 0.5) / 2000
    assert_allclose(found.mean, fast.predict(nodes.ravel()).mean.reshape(10, -1).mean(1), 1e-6)


def test_an_exposure_has_the_variance_of_an_averaged_damped_walk():
    variance = 2 * (3.0 - 1 + np.exp(-3.0)) / 3.0**2
    found = sg.GP(K.Matern12(1.0, 2.0), noise=0.0).log_likelihood([5.0], [0.0], exposure=6.0)
    assert found == pytest.approx(-0.5 * np.log(2 * np.pi * variance))


def test_coefficients_are_those_of_generalised_least_squares():
    from statsmodels.regression.linear_model import GLS

    rng = np.random.default_rng(2)
    t, X = np.arange(200.0), rng.normal(3, 1, (200, 2))
    y = sg.GP(K.Matern12(1.0, 9.0), noise=0.5).sample(t, rng=rng, observed=True) + X @ [2, -1] + 50
    fit = sg.GP(K.Matern12()).fit(t, y, X=X)
    covariance = fit.gp.kernel(t - t[:, None]) + fit.params["noise"] ** 2 * np.eye(200)
    gls = GLS(y, np.column_stack([X, np.ones(200)]), covariance).fit()
    assert_allclose(fit.coefficients()["mean"], gls.params[:2], 1e-6)
    assert_allclose(fit.coefficients()["sd"], gls.bse[:2] / gls.scale**0.5, 1e-6)
    assert "x1" in fit.summary()
    assert "mean" not in sg.GP(K.Matern12()).fit(t, y, X=np.column_stack([X, t**0])).params


def test_components_and_the_mean_add_up_to_the_whole():
    gp, data = problem("stationary", "drift")
    data["X"] = data["X"][["price"]]
    posterior = gp.condition(**data)
    parts = posterior.components()
    assert list(parts) == ["slow", "cycle", "price"]
    assert_allclose(sum(p.mean for p in parts.values()) + 4.0, posterior.predict().mean)


def test_fit_finds_each_outputs_offset_scale_and_noise_from_a_table_with_gaps():
    rng, index = np.random.default_rng(3), pd.date_range("2020", periods=600)
    f = sg.GP(K.Matern32(1.0, 20.0)).sample(index, rng=rng)
    errors = rng.normal(size=(2, 600))
    frame = pd.DataFrame({"a": f + 0.1 * errors[0], "b": 5e4 - 1e3 * f + 300 * errors[1]}, index)
    frame = frame.mask(rng.random((600, 2)) < 0.3)
    fit = sg.GP(K.Matern32(), scale=sg.Param()).fit(frame)
    found = [fit.params[name] for name in ("scale[b]", "mean[b]", "noise[a]", "noise[b]")]
    assert_allclose(found, [-1e3, 5e4, 0.1, 300], 0.12)
    assert fit.forecast(3, group="b").t[0] == index[-1] + pd.Timedelta(days=1)
    assert fit.gp.log_likelihood(frame) == pytest.approx(fit.log_likelihood)


T = np.arange(6.0)


@pytest.mark.parametrize(
    ("described", "message"),
    [
        ({"X": {"a": T**2, "b": T**3, "c": 2 * T**2}}, "'c' is collinear with a,"),
        ({"X": {"one": T**0}}, "'one' is collinear with the trend"),
        ({"X": {"none": 0 * T}}, "'none' is zero wherever"),
        ({"X": np.where(T == 4, np.nan, T)}, "'x0' must be finite, but is not at position 4"),
        ({"X": np.ones((5, 2))}, "one entry for each of 6 times"),
        ({"exposure": 2 - T}, "exposure must be finite and not negative, got -1.0 at position 3"),
        ({"group": ["a", "b", None, "a", "a", "b"]}, "group must be one of .* position 2"),
    ],
)
def test_bad_descriptions_are_refused_by_name(described, message):
    with pytest.raises(ValueError, match=message):
        sg.GP(K.Trend(1, 1.0), noise=1.0).condition(T, np.sin(T), **described)


def test_new_times_need_regressors_only_for_signals_that_include_them():
    posterior = sg.GP(K.Trend(1, 1.0), noise=1.0).condition(T, np.sin(T), X={"day": list("ababab")})
    assert len(posterior.predict([9.0], component="trend")) == 1
    with pytest.raises(ValueError, match="X is needed"):
        posterior.forecast(2)
    with pytest.raises(ValueError, match=r"'day' must be one of \['a', 'b'\].* position 1"):
        posterior.forecast(2, X={"day": ["a", "c"]})


@pytest.mark.parametrize("design", ["X", "drift", "group"])
def test_backtests_agree(design):
    gp, data = problem("trend", design)
    fast, dense = (gp.with_options(solver=s).condition(**data) for s in ("kalman", "dense"))
    assert_allclose(fast.backtest(3, step=2), dense.backtest(3, step=2), 1e-7)
