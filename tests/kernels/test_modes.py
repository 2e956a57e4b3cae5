"""Modes give what the blocks themselves give, or else give way to them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import statespace_gp as sg
from statespace_gp import kernels as K
from statespace_gp.core.problem import UNUSED, make_series, split
from statespace_gp.core.run import LANES, SQUARE_ROOT, run
from statespace_gp.kernels.modes import in_modes
from statespace_gp.model.tracing import roots

T = np.cumsum(np.random.default_rng(0).exponential(0.3, 900))
CARMA = K.CARMA([1.1, 1.4, 0.7, 0.25, 0.02], [2.0, 0.6], 1.5)
KERNELS = [
    CARMA,
    K.CARMA(np.poly([-0.01, -0.2, -1, -5, -40, -300])[1:], [3.0], 1.0),
    K.SquaredExponential(2.0, 3.0, tol=1e-6),
    K.RationalQuadratic(1.0, 2.0, tol=1e-5) + K.Trend(2, 0.01),
    K.Matern(1.0, 4.0, nu=1.2, tol=1e-5) * K.Cosine(1.0, 5.0) + CARMA,
    K.from_covariance(lambda t: np.exp(-t * t) + np.cos(t), tol=1e-5),
]


def carma(poles, ma=()):
    poles = [*poles, *(np.conj(p) for p in poles if np.imag(p))]
    return K.CARMA(np.poly(poles).real[1:], ma, 1.0)


def draw(kernel, noise, t):
    return sg.GP(kernel, noise=noise).sample(t, rng=1, observed=True)


def smoothed(kernel, t, y, noise, method=LANES):
    """The deviance, and the signal's means and variances; NaN if the core rejects them."""
    model, found = kernel.packed.model(noise**2), np.empty((len(t), 2))
    series = make_series(np.diff(t, prepend=t[0]), y[:, None], np.zeros(1))
    loading = split(model.values)[3].copy()
    if np.isnan(run(model, series, method, UNUSED, loading, found, UNUSED)[0]):
        found[:] = np.nan
    return run(model, series, method, *[UNUSED] * 4)[0], *found.T


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("n", [150, 900])
def test_the_objective_and_predictions_use_modes_and_are_unchanged(kernel, n, monkeypatch):
    t, gp = T[:n], sg.GP(kernel, noise=0.3)
    y, components = draw(kernel, 0.3, t), list(kernel.components())

    def results():
        objective, posterior = gp.objective(t, y), gp.condition(t, y)
        value, gradient = objective.value_and_grad(objective.x0 + 0.01)
        found = [posterior.predict(t[::9] + 0.1, component=name) for name in components]
        moments = np.ravel([[p.mean, p.var] for p in found])
        return objective._evaluator.unsplit, [value, gp.log_likelihood(t, y)], gradient, moments

    monkeypatch.setattr("statespace_gp.kernels.carma._ROOTING", 0)
    fallback, *ours = results()
    assert fallback.recordings == []
    monkeypatch.setattr("statespace_gp.solvers.lowering.in_modes", lambda *_: None)
    fallback, *unsplit = results()
    assert fallback is None
    for a, b, tolerance in zip(ours, unsplit, (1e-11, 1e-7, 1e-7), strict=True):
        assert_allclose(a, b, rtol=tolerance, atol=tolerance)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.floats(-6, 0) | st.floats(-1.5, 0),
    st.sampled_from(["real", "complex", "critical", "triple", "cancelled"]),
    st.floats(-4, 0),
    st.floats(-3, 1),
    st.sampled_from([120, 900]),
    st.booleans(),
)
def test_what_the_core_accepts_is_accurate_near_repeated_poles_and_at_low_noise(
    gap, kind, noise, stretch, n, regular
):
    gap, noise, pole = 10**gap, 10**noise, -0.3 + 1j
    kernel = {
        "real": carma([-1, -1 - gap, -3, pole], [0.7]),
        "complex": carma([pole, pole * (1 + gap), -2]),
        "critical": carma([-1 + gap * 1j, -3, pole], [0.7, 0.1]),
        "triple": carma([-1, -1 - gap, -1 - 2 * gap, pole], [2.0]),
        "cancelled": carma([-1, -1 - gap, -3, pole], [1.0]),
    }[kind]
    t = 10**stretch * (np.arange(n) * 0.25 if regular else T[:n])
    y = draw(kernel, noise, t)
    deviance, mean, variance = smoothed(in_modes(kernel, np.inf), t, y, noise)
    exact, true_mean, true_variance = smoothed(kernel, t, y, noise, SQUARE_ROOT)
    assert not abs(deviance - exact) > 2e-8 * n
    assert not (np.abs(mean - true_mean) > 1e-5 * true_variance**0.5).any()
    assert not (np.abs(variance / true_variance - 1) > 1e-5).any()
    objective = sg.GP(kernel, noise=noise).objective(t, y)
    gradient = objective.value_and_grad(objective.x0)[1]
    slope = objective._evaluator.unsplit.one(objective.x0, True)[1]
    assert np.abs(gradient - slope).max() < 1e-6 * n**0.5


def test_a_carma_in_modes_has_the_dense_likelihood_and_gradient():
    gp, t = sg.GP(CARMA, noise=0.3), T[:60]
    ours, dense = (
        gp.objective(t, np.sin(t)),
        gp.with_options(solver="dense").objective(t, np.sin(t)),
    )
    (value, gradient), (exact, slope) = ours.value_and_grad(ours.x0), dense.value_and_grad(ours.x0)
    assert ours._evaluator.unsplit.recordings == []
    assert value == pytest.approx(exact, rel=1e-12)
    assert_allclose(gradient, slope, rtol=1e-5, atol=1e-6)


def test_each_row_falls_back_by_itself_and_unstable_poles_have_no_model():
    kernel = K.CARMA([sg.Fixed(1.1), 1.4, 0.7, 0.25, 0.02], [], 1.0)
    y = draw(kernel, 1e-6, T)
    objective = sg.GP(kernel, noise=0.3).objective(T, y)
    x = np.tile(objective.x0, (4, 1))
    x[1, objective.names.index("noise")] = np.log(1e-6)
    x[2, objective.names.index("carma.ar[4]")] += 8
    values, gradients = objective.value_and_grad(x)
    assert np.isfinite(values).tolist() == [True, True, False, True]
    assert len(objective._evaluator.unsplit.recordings) == 1
    for row, value, gradient in zip(x, values, gradients, strict=True):
        assert_allclose(np.append(*objective.value_and_grad(row)), [value, *gradient], rtol=0)
    assert values[1] == pytest.approx(objective.model(x[1]).condition(T, y).log_likelihood)


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_modes_do_not_depend_on_the_unit_of_time(unit):
    poles, y = np.array([-0.1, -0.5, -2, -0.2 + 1j, -0.1 + 3j, -1 + 9j]), np.sin(T)
    values = [smoothed(in_modes(carma(poles / u), np.inf), T * u, y, 0.3)[0] for u in (1.0, unit)]
    assert values[1] == pytest.approx(values[0], rel=1e-10)


def test_roots_are_numpys():
    rng = np.random.default_rng(0)
    for p in [*range(1, 13)] * 5:
        coefficients = [*np.exp(rng.normal(size=p - 1)), 1.0]
        found = [complex(*parts) for parts in roots(coefficients)]
        assert np.all(np.diff(np.imag(found)) <= 0)
        assert np.abs(np.roots([1, *coefficients])[:, None] - found).min(axis=1).max() < 1e-9


@pytest.mark.parametrize("design", ["groups", "regressors", "exact", "counts"])
def test_modes_serve_every_design(design, monkeypatch):
    rng, kernel = np.random.default_rng(0), K.RationalQuadratic(1.0, 2.0, tol=1e-5)
    t, x = T[:500], rng.standard_normal((500, 1))
    y, data, new = draw(kernel, 0.2, t), {}, {}
    gp = sg.GP(kernel, noise=0.2)
    if design == "groups":
        gp = gp.with_options(scale=sg.Param(1.5))
        data, new = {"group": rng.choice(["a", "b"], 500)}, {"group": "b"}
    elif design == "regressors":
        gp, data, new = sg.GP(kernel + K.Drifting("x0", 0.1), noise=0.2), {"X": x}, {"X": x[::25]}
    elif design == "exact":
        gp, data = sg.GP(kernel), {"yerr": np.where(np.arange(500) % 50, 0.2, 0.0)}
    else:
        gp, y = sg.GP(kernel, likelihood=sg.likelihoods.Poisson()), rng.poisson(np.exp(y))

    def results():
        objective = gp.objective(t, y, **data)
        found = gp.condition(t, y, **data).predict(t[::25], **new)
        return np.hstack([*objective.value_and_grad(objective.x0), found.mean, found.var])

    ours = results()
    monkeypatch.setattr("statespace_gp.solvers.lowering.in_modes", lambda *_: None)
    unsplit = results()
    assert (ours != unsplit).any()
    assert_allclose(ours, unsplit, rtol=1e-8, atol=1e-9)


def test_an_optimisers_wild_vectors_get_the_whole_blocks_values():
    objective = sg.GP(CARMA, noise=0.2).objective(T[:300], np.sin(T[:300]))
    moves = np.random.default_rng(0).normal(size=(600, 10)) * np.geomspace(1, 30, 600)[:, None]
    x = objective.x0 + moves * ([1] * 7 + [0.1, 0.1, 0])
    values, gradients = objective.value_and_grad(x)
    exact, slopes = objective._evaluator.unsplit.many(x, True)
    assert_allclose([values, objective(x)], [exact, exact], rtol=1e-7)
    assert (np.abs(gradients - slopes).max(axis=1) / (1 + np.abs(slopes).max(axis=1))).max() < 1e-5
