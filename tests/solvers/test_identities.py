"""Identities that hold for every kernel. To test a new kernel, add it to `KERNELS`."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm

import statespace_gp as sg
from statespace_gp import Fixed, Param, priors
from statespace_gp import kernels as K

KERNELS = {
    "matern12": K.Matern12(1.3, 2.0),
    "matern32": K.Matern32(0.7, 3.0),
    "matern52": K.Matern52(1.1, 2.5),
    "matern72": K.Matern72(2.0, 1.5),
    "sho": K.SHO(1.2, 5.0, 4.0),
    "sho critical": K.SHO(1.2, 5.0, 0.5),
    "sho overdamped": K.SHO(1.2, 5.0, 0.1),
    "cosine": K.Cosine(0.9, 4.3),
    "constant": K.Constant(1.5),
    "periodic": K.Periodic(1.1, 6.1, 0.9),
    "periodic cut short": K.Periodic(1.1, 6.1, 0.5, harmonics=2),
    "carma(1,0)": K.CARMA([0.4], [], 1.2),
    "carma(3,2)": K.CARMA([1.1, 2.3, 0.7], [1.5, 0.4], 0.8),
    "carma triple root": K.CARMA([3.0, 3.0, 1.0], [0.6], 1.0),
    "carma double pair": K.CARMA([1.0, 2.25, 1.0, 1.0], [0.5], 1.0),
    "level": K.Trend(1, 0.4),
    "slope": K.Trend(2, 0.2),
    "curvature": K.Trend(3, 0.05),
    "line": K.Trend(2, Fixed(0)),
    "parabola and matern": K.Trend(3, Fixed(0)) + K.Matern32(1.0, 2.0),
    "local linear trend": K.Trend(1, 0.3) + K.Trend(2, 0.1),
    "three trends": K.Trend(2, 0.1) + K.Trend(3, 0.01) + K.Trend(2, 0.05) + K.Cosine(1.0, 3.3),
    "structural": K.Trend(2, 0.05) + K.Periodic(1.0, 7.0, 1.2, 3) + K.Matern12(0.5, 2.0),
    "sum": K.SHO(1.0, 3.0, 8.0) + K.SHO(0.5, 11.0, 0.3) + K.Constant(2.0) + K.Matern52(0.4, 6.0),
    "product": K.Matern32(1.2, 9.0) * K.Cosine(0.8, 3.7),
    "triple product": K.Matern12(1.1, 20.0) * K.SHO(0.9, 4.0, 3.0) * K.CARMA([1.0, 0.5], [0.7], 1),
    "quasi-periodic": K.Periodic(1.0, 5.2, 1.0, 3) * K.Matern32(0.9, 15.0),
    "nested": (K.Matern12(1, 8) + K.Cosine(0.5, 3) * K.Matern32(1, 6))
    * (K.Constant(0.7) + K.SHO(1, 7, 2))
    + K.Trend(1, 0.2),
}
STATIONARY = [name for name, kernel in KERNELS.items() if not kernel.diffuse]
# These have too few degrees of freedom to pass through arbitrary points.
SMOOTH = ["cosine", "constant", "periodic", "periodic cut short", "line"]
ROUGH = [name for name in KERNELS if name not in SMOOTH]


def series(layout, n=40):
    rng = np.random.default_rng(n)
    t = np.arange(n) * 0.75 if layout == "regular" else np.cumsum(rng.uniform(0.4, 1.2, n))
    t *= min(1.0, 80 / n)  # longer spans would be beyond the dense solver, for a Trend(3)
    y, yerr = 3.0 + np.sin(t) + 0.3 * rng.standard_normal(n), None
    if layout == "untidy":
        t[5:8], y[[0, 11, 12, -1]], yerr = t[5], np.nan, rng.uniform(0.1, 0.5, n)
        return tuple(column[np.random.default_rng(0).permutation(n)] for column in (t, y, yerr))
    return t, y, yerr


def assert_same(found, expected, tolerance=1e-7):
    assert_allclose(found.mean, expected.mean, rtol=tolerance, atol=tolerance)
    assert_allclose(found.var, expected.var, rtol=10 * tolerance, atol=tolerance)


def assert_solvers_agree(gp, data, tolerance=1e-7):
    dense = gp.with_options(solver="dense")
    assert gp.log_likelihood(*data) == pytest.approx(dense.log_likelihood(*data), rel=tolerance)
    found, expected = gp.condition(*data), dense.condition(*data)
    t = data[0]
    later = np.array([t.max() + 4.0, t[3], t.mean(), t.mean(), t.min() + 0.01])
    for times in (None, np.append(later, t.min() - 2.5)):
        assert_same(found.predict(times), expected.predict(times), tolerance)
    parts = found.components(later)
    for name, part in expected.components(later).items():
        assert_same(parts[name], part, tolerance)
    total = gp.mean + sum(part.mean for part in parts.values())
    assert_allclose(total, found.predict(later).mean, atol=1e-9)


def assert_gradient_is_right(objective, tolerance=1e-6, rounding=1e-13):
    """`rounding` is the relative error in the values, which their differences magnify."""
    x = objective.x0
    value, gradient = objective.value_and_grad(x)
    assert value == pytest.approx(objective(x), rel=1e-9)
    assert np.isfinite(value)
    differences = [
        8 * (objective(x + h) - objective(x - h)) - (objective(x + 2 * h) - objective(x - 2 * h))
        for h in 1e-4 * np.eye(len(x))
    ]
    margin = 10 * tolerance + rounding * abs(value) / 1e-4
    assert_allclose(gradient, np.array(differences) / 12e-4, rtol=tolerance, atol=margin)


@pytest.mark.parametrize("name", STATIONARY)
def test_the_closed_form_is_the_state_space_covariance(name):
    kernel, lags = KERNELS[name], np.array([0.0, 1e-3, 0.4, 1.7, 6.0, 25.0])
    F, W, H, P = kernel.state_space()
    assert F.shape == (kernel.state_dim, kernel.state_dim)
    assert_allclose(F @ P + P @ F.T + W, 0.0, atol=1e-12)
    expected = [(H @ expm(F * lag) @ P @ H.T).item() for lag in lags]
    assert_allclose(kernel(lags), expected, atol=1e-11)
    assert_allclose(kernel(-lags), expected, atol=1e-11)


@pytest.mark.parametrize("layout", ["regular", "irregular", "untidy"])
@pytest.mark.parametrize("name", KERNELS)
def test_the_solvers_agree(name, layout):
    assert_solvers_agree(sg.GP(KERNELS[name], noise=0.3, mean=2.0), series(layout))


@pytest.mark.parametrize("name", KERNELS)
def test_the_solvers_agree_on_a_series_long_enough_for_vector_lanes(name):
    n = min(24 * KERNELS[name].state_dim, 400) + 111
    assert_solvers_agree(sg.GP(KERNELS[name], noise=0.3, mean=2.0), series("untidy", n), 2e-6)


@pytest.mark.parametrize("name", ROUGH)
def test_the_solvers_agree_without_noise(name):
    assert_solvers_agree(sg.GP(KERNELS[name], noise=0.0), series("irregular", 15), 1e-6)


@pytest.mark.parametrize(
    ("layout", "n"), [("irregular", 30), ("untidy", 30), ("regular", 601), ("untidy", 2500)]
)
@pytest.mark.parametrize("name", KERNELS)
def test_the_gradient_matches_finite_differences(name, layout, n):
    gp = sg.GP(KERNELS[name], noise=0.3, mean=2.0)
    rounding = 1e-9 if name == "three trends" and n > 100 else 1e-13  # wide starts, in lanes
    assert_gradient_is_right(gp.objective(*series(layout, n)), rounding=rounding)


@pytest.mark.parametrize("name", ROUGH)
def test_the_gradient_is_right_without_noise(name):
    objective = sg.GP(KERNELS[name], noise=0.0).objective(*series("irregular", 15))
    assert_gradient_is_right(objective, 1e-5)


@pytest.mark.parametrize("name", KERNELS)
def test_the_gradient_is_right_where_some_points_are_nearly_exact(name):
    """One such point is enough to send the whole series to the square-root form."""
    t, y, _ = series("irregular", 300)
    yerr = np.where(np.arange(300) == 0, 1e-7, 0.3)
    t[1], y[1], yerr[1] = t[0], y[0] + 1e-7, 1e-7
    assert_gradient_is_right(sg.GP(KERNELS[name], mean=2.0).objective(t, y, yerr), 1e-4)


@pytest.mark.parametrize(
    "kernel", [K.Matern72(1.0, 1e4), K.Matern72(1.0, 1e4) * K.Cosine(1.0, 500.0)], ids=repr
)
def test_the_gradient_is_right_with_steps_far_shorter_than_the_lengthscale(kernel):
    t = np.cumsum(10 ** np.random.default_rng(0).uniform(-7, 1, 200))
    gp = sg.GP(kernel, noise=1e-5, mean=Fixed(0.0))
    assert_gradient_is_right(gp.objective(t, gp.sample(t, rng=0, observed=True)), 1e-3)


@pytest.mark.parametrize("jacobian", [False, True])
@pytest.mark.parametrize("name", KERNELS)
def test_the_gradient_is_right_with_priors_and_bounds(name, jacobian):
    rules = [
        lambda v: Param(v, prior=priors.LogNormal(0.3, 1.5)),
        lambda v: Param(v, bounds=(v / 3, 5 * v)),
        lambda v: Param(v, prior=priors.Gamma(2.0, 3.0), bounds=(None, 2 * v)),
        lambda v: Param(v, prior=priors.HalfCauchy(2.0), bounds=(v / 2, None)),
    ]
    free = [(key, p.value) for key, p in KERNELS[name].parameters().items() if p.free]
    kernel = KERNELS[name].with_values({k: rules[i % 4](v) for i, (k, v) in enumerate(free)})
    noise = Param(0.3, prior=priors.InverseGamma(3.0, 1.0))
    gp = sg.GP(kernel, noise, Param(2.0, prior=priors.Normal(1.0, 2.0), bounds=(None, 9.0)))
    assert_gradient_is_right(gp.objective(*series("untidy"), jacobian=jacobian))


@pytest.mark.parametrize("name", KERNELS)
def test_the_dense_solver_has_the_same_objective(name):
    gp, data = sg.GP(KERNELS[name], noise=0.3, mean=2.0), series("untidy", 20)
    kalman, dense = gp.objective(*data), gp.with_options(solver="dense").objective(*data)
    x = kalman.x0 + 0.2 * np.cos(np.arange(len(kalman.names)))
    assert kalman(x) == pytest.approx(kalman.model(x).log_likelihood(*data), rel=1e-12)
    assert dense(x) == pytest.approx(kalman(x), rel=1e-8)
    assert_allclose(dense.value_and_grad(x)[1], kalman.value_and_grad(x)[1], rtol=1e-4, atol=1e-5)


def assert_moments(draws, mean, covariance):
    sd, margin = np.sqrt(np.diag(covariance)), 4.5 / np.sqrt(len(draws))
    assert (abs(draws.mean(0) - mean) <= margin * sd + 1e-9).all()
    assert (abs(np.cov(draws.T) - covariance) <= margin * 2**0.5 * np.outer(sd, sd) + 1e-9).all()


@pytest.mark.parametrize("solver", ["kalman", "dense"])
@pytest.mark.parametrize("name", KERNELS)
def test_prior_draws_have_the_kernels_moments(name, solver):
    kernel, t = KERNELS[name], np.array([3.0, 0.0, 0.7, 0.7, 9.0])
    draws = sg.GP(kernel, 0.5, 2.0, solver=solver).sample(t + 100, 4000, rng=1, observed=True)
    assert_moments(draws, 2.0, kernel.matrix(t[:, None], t) + 0.25 * np.eye(5))


@pytest.mark.parametrize("name", KERNELS)
def test_posterior_draws_have_the_posteriors_moments(name):
    gp, data = sg.GP(KERNELS[name], noise=0.3, mean=2.0), series("untidy", 16)
    t = np.array([6.1, 6.5, 15.0, 2.0])
    posterior, dense = gp.condition(*data), gp.with_options(solver="dense").condition(*data)
    for component in (None, list(gp.kernel.components())[-1]):
        expected = dense.predict(t, component=component)
        many = dense.sample(t, 40_000, rng=2, component=component)
        covariance = np.corrcoef(many.T) * np.outer(expected.sd, expected.sd)
        assert_moments(posterior.sample(t, 600, 3, component=component), expected.mean, covariance)


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_survives_pickling_and_its_own_repr(name):
    kernel = KERNELS[name]
    for copy in (
        pickle.loads(pickle.dumps(kernel)),
        eval(repr(kernel), vars(K) | {"Fixed": Fixed}),
    ):
        assert copy == kernel
        assert hash(copy) == hash(kernel)
        assert_allclose(copy.state_space().F, kernel.state_space().F)


@pytest.mark.parametrize("name", KERNELS)
def test_extreme_vectors_give_a_true_likelihood_or_minus_infinity(name):
    t, y, _ = series("irregular", 20)
    gp = sg.GP(KERNELS[name], noise=0.3, mean=2.0)
    objective, dense = gp.objective(t, y), gp.with_options(solver="dense").objective(t, y)
    for i, key in enumerate(objective.names):
        for extreme in (-800.0, -69.0, 69.0, 800.0):
            x = np.where(np.arange(len(objective.names)) == i, extreme, objective.x0)
            value, gradient = objective.value_and_grad(x)
            assert np.isfinite(gradient).all()
            if key == "noise":
                assert value < np.inf
                continue
            # No density exceeds that of the noise at zero, but for the trend's flat prior.
            assert max(value, objective(x)) < -20 * np.log(0.3 * np.sqrt(2 * np.pi))
            if key.endswith(("sigma", "lengthscale", "quality")) and extreme == -69.0:
                assert value == -np.inf or value == pytest.approx(dense(x), rel=1e-6), key
