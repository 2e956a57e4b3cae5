"""Expectation propagation against exact posteriors, the dense solver and finite differences."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import statespace_gp as sg
from statespace_gp import kernels as K
from statespace_gp import likelihoods as L

MODELS = {
    "labels": {"likelihood": L.Bernoulli()},
    "counts": {"likelihood": L.Poisson()},
    "outliers": {"likelihood": L.StudentT(3.0), "noise": 0.3},
    "classes": {"likelihood": L.Categorical(3)},
}
each_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


def simulated(model, n=40):
    t = np.random.default_rng(0).uniform(0, 30, n).round(1)
    return t, sg.GP(K.Matern32(1.0, 3.0), **model).sample(t, rng=1, observed=True)


def weighted(logs, values):
    """The log of the mean weight, and each value's weighted mean and sd."""
    weights = special.softmax(logs)
    mean = np.tensordot(weights, values, 1)
    sd = np.sqrt(np.tensordot(weights, (values - mean) ** 2, 1))
    return special.logsumexp(logs) - np.log(len(logs)), mean, sd


def prior_draws(kernel, t, count=1):
    unit = stats.qmc.MultivariateNormalQMC(np.zeros(len(t) * count), seed=0).random(2**17)
    return np.linalg.cholesky(kernel(t[:, None] - t)) @ unit.reshape(-1, len(t), count)


@pytest.mark.parametrize(
    ("options", "sigma", "y", "log_density"),
    [
        (MODELS["labels"], 1.5, [1, 0, 1, 1, 0], lambda y, f: special.log_ndtr((2 * y - 1) * f)),
        (MODELS["labels"], 20.0, [0, 0, 1, 1, 1], lambda y, f: special.log_ndtr((2 * y - 1) * f)),
        (MODELS["counts"], 1.0, [2, 0, 1, 5, 3], lambda y, f: stats.poisson.logpmf(y, np.exp(f))),
        (MODELS["counts"], 3.0, [0, 0, 0, 0, 1], lambda y, f: stats.poisson.logpmf(y, np.exp(f))),
        (
            MODELS["outliers"],
            0.7,
            [0.1, 0.4, 30, 0.5, 0],
            lambda y, f: stats.t.logpdf(y, 3, f, 0.3),
        ),
    ],
    ids=["labels", "separable", "counts", "zeros", "outlier"],
)
def test_the_posterior_is_close_to_quadrature(options, sigma, y, log_density):
    t, y, kernel = np.array([0, 0.7, 1.5, 2.1, 3.5]), np.array(y), K.Matern32(sigma, 2.5)
    f = prior_draws(kernel, t)[..., 0]
    logs = log_density(y, f)
    evidence, mean, sd = weighted(logs.sum(axis=1), f)
    posterior = sg.GP(kernel, **options).condition(t, y)
    assert posterior.log_likelihood == pytest.approx(evidence, abs=0.04)
    assert np.abs((posterior.predict().mean - mean) / sd).max() < 0.03
    assert posterior.predict().sd == pytest.approx(sd, rel=0.08)
    without = special.logsumexp(logs.sum(axis=1)[:, None] - logs, axis=0) - np.log(len(f))
    assert posterior.loo().log_density == pytest.approx(evidence - without, abs=0.1)


def test_class_probabilities_are_close_to_quadrature():
    t, y, kernel = np.array([0, 0.7, 1.5, 2.1]), np.array([0, 0, 2, 1]), K.Matern32(1.5, 2.0)
    f = prior_draws(kernel, t, 3)
    nodes, weights = np.polynomial.hermite_e.hermegauss(8)
    chances = np.zeros(f.shape)
    for k in range(3):
        leads = f[..., [k]] - np.delete(f, k, axis=-1)
        for node, weight in zip(nodes, weights / weights.sum(), strict=True):
            chances[..., k] += weight * special.ndtr(leads + node).prod(axis=-1)
    evidence, mean, _ = weighted(np.log(chances[:, np.arange(4), y]).sum(axis=1), chances)
    posterior = sg.GP(kernel, likelihood=L.Categorical()).condition(t, y)
    assert posterior.predict(observed=True).mean == pytest.approx(mean, abs=0.02)
    assert posterior.log_likelihood == pytest.approx(evidence, abs=0.02)


def test_many_classes_get_one_answer_however_they_are_coupled(monkeypatch):
    t, y = np.arange(40.0), np.arange(40) // 2 % 10
    gp = sg.GP(K.Matern32(1.5, 2.0), likelihood=L.Categorical())
    by_matrices = gp.condition(t, y)
    monkeypatch.setattr("statespace_gp.solvers.latent.solver._FEW_CLASSES", 10)
    by_states = gp.condition(t, y)
    assert by_matrices.log_likelihood == pytest.approx(by_states.log_likelihood, abs=1e-6)
    assert by_matrices.forecast(2).mean == pytest.approx(by_states.forecast(2).mean, abs=1e-5)


def test_two_classes_are_bernoulli_labels():
    t, y = simulated(MODELS["labels"])
    kernel, X = K.Matern32(2.0, 3.0), np.cos(t)
    two = sg.GP(kernel, mean=0.3, likelihood=L.Bernoulli()).condition(t, y, X=X)
    many = sg.GP(kernel, mean=0.3 * 2**0.5, likelihood=L.Categorical()).condition(t, y, X=X)
    assert many.log_likelihood == pytest.approx(two.log_likelihood, abs=1e-6)
    assert many.predict(observed=True)[1].mean == pytest.approx(two.predict(None, True).mean, 1e-4)
    assert many.loo().log_density == pytest.approx(two.loo().log_density, abs=1e-4)
    assert many.coefficients().to_numpy() == pytest.approx(2**0.5 * two.coefficients(), 1e-4)


@pytest.mark.parametrize(("classes", "sigma"), [(3, 1.0), (3, 3.0), (5, 2.0)])
def test_classes_that_are_simulated_and_refitted_give_the_same_sigma(classes, sigma):
    t, kernel = np.arange(3000.0), K.Matern32(sigma, 6.0)
    gp = sg.GP(kernel, mean=sg.Fixed(0.0), likelihood=L.Categorical(classes))
    fit = gp.fit(t, gp.sample(t, rng=0, observed=True), starts=1)
    assert fit.params["matern32.sigma"] == pytest.approx(sigma, rel=0.12)


def test_bands_hold_the_truth_beside_outliers_that_could_be_either():
    rng, kernel = np.random.default_rng(0), K.Matern32(1.0, 2.0)
    gp, errors = sg.GP(kernel, 0.05, likelihood=L.StudentT(1.0)), []
    for t in np.sort(rng.uniform(0, 500, (8, 500))):
        f = sg.GP(kernel).sample(t, rng=rng)
        y = f + 0.05 * rng.standard_t(1, 500)
        posterior = gp.condition(t, y)
        found = posterior.predict()
        errors.append((found.mean - f) / found.sd)
    z = np.concatenate(errors)
    assert np.mean(abs(z) < 1.96) == pytest.approx(0.95, abs=0.015)
    assert np.mean(z**2) < 1.25
    ratios = posterior.sample(size=200, rng=0).std(axis=0) / found.sd
    assert ratios == pytest.approx(1, abs=0.25)


def test_many_degrees_of_freedom_are_gaussian():
    t, y = simulated({"noise": 0.3})
    plain = sg.GP(K.Matern32(1.0, 3.0) + K.Trend(1, 0.1), noise=0.2)
    robust = plain.with_options(likelihood=L.StudentT(999.0)).condition(t, y, 0.25)
    exact = plain.condition(t, y, 0.25)
    assert robust.log_likelihood == pytest.approx(exact.log_likelihood, abs=0.02)
    assert robust.predict().mean == pytest.approx(exact.predict().mean, abs=2e-3)


def described(model, design, n=40):
    rng, kernel = (
        np.random.default_rng(2),
        K.Matern32(1.2, sg.Param(2.0, sg.priors.LogNormal(2, 1))),
    )
    if design == "plain":
        return sg.GP(kernel, mean=0.2, **model), {}
    if design == "diffuse":
        kernel += K.Trend(2, 0.02) + K.Drifting("x0", 0.1)
        return sg.GP(kernel, **model), {"X": rng.normal(size=(n, 2))}
    if model["likelihood"].classes:
        return sg.GP(kernel, **model), {"exposure": 0.05}
    more = {"group": rng.integers(2, size=n), "exposure": rng.uniform(0.1, 0.3, n)}
    return sg.GP(kernel, scale=0.7, **model), more


@each_model
@pytest.mark.parametrize("design", ["plain", "diffuse", "grouped"])
def test_the_solvers_agree_and_their_gradients_are_true(model, design):
    (gp, more), (t, y) = described(model, design), simulated(model)
    objective = gp.objective(t, y, **more)
    x, dense = objective.x0, gp.with_options(solver="dense")
    value, gradient = objective.value_and_grad(x)
    slopes = [(objective(x + h) - objective(x - h)) / 2e-3 for h in 1e-3 * np.eye(len(x))]
    assert gradient == pytest.approx(slopes, abs=3e-4)
    other_value, other_gradient = dense.objective(t, y, **more).value_and_grad(x)
    assert value == pytest.approx(other_value, abs=1e-6)
    assert gradient == pytest.approx(other_gradient, abs=3e-4)
    ours, theirs = (g.condition(t, y, **more).predict(observed=True) for g in (gp, dense))
    assert ours.mean == pytest.approx(theirs.mean, rel=1e-5, abs=1e-6)


def test_the_gradient_is_true_among_outliers_that_contradict_each_other():
    rng = np.random.default_rng(3)
    t = np.sort(rng.uniform(0, 100, 200))
    y = np.sin(t / 7) + 0.2 * rng.standard_t(3, 200) + 5 * (rng.random(200) < 0.3)
    gp = sg.GP(K.Matern52(100.0, 0.8), 0.35, likelihood=L.StudentT(4.0))
    objective = gp.objective(t, y)
    problem = objective.solver.pose(gp.process(objective.solver.data), objective.solver.smoother())
    problem.settle()
    assert len(problem.committed)
    x = objective.x0
    slopes = [(objective(x + h) - objective(x - h)) / 2e-6 for h in 1e-6 * np.eye(len(x))]
    assert objective.value_and_grad(x)[1] == pytest.approx(slopes, abs=0.02)


@each_model
def test_an_objective_gives_the_same_whatever_came_before_and_wherever_it_runs(model):
    objective = sg.GP(K.Matern32(1.0, 3.0), **model).objective(*simulated(model))
    points = objective.x0 + 2 * np.random.default_rng(0).normal(size=(8, len(objective.names)))
    fresh = [pickle.loads(pickle.dumps(objective)).value_and_grad(x) for x in points]
    with ThreadPoolExecutor(4) as pool:
        shared = list(pool.map(objective.value_and_grad, points))
    for (value, gradient), found in zip(fresh, shared, strict=True):
        assert found[0] == pytest.approx(value, abs=1e-7)
        assert found[1] == pytest.approx(gradient, abs=1e-3)
    assert pickle.loads(pickle.dumps(objective))(points[0]) == fresh[0][0]


@settings(max_examples=25)
@given(st.floats(-1, 3), st.floats(-1, 3), st.floats(-2, 0.5), st.integers(0, 100))
def test_hard_data_settle_at_any_parameters(sigma, lengthscale, noise, seed):
    rng, kernel = np.random.default_rng(seed), K.Matern32(10**sigma, 10**lengthscale)
    t = np.sort(rng.uniform(0, 100, 80))
    wild = np.sin(t / 7) + np.where(rng.random(80) < 0.2, 10 ** rng.uniform(0, 8), 0.0)
    for y, likelihood in [
        (t > 50, L.Bernoulli()),
        (t < 0, L.Bernoulli()),
        (t // 34, L.Categorical()),
        (rng.poisson(500 * (t > 90)), L.Poisson()),
        (wild, L.StudentT()),
    ]:
        gp = sg.GP(kernel, 10**noise if likelihood.noisy else None, likelihood=likelihood)
        assert np.isfinite(gp.log_likelihood(t, y))


@pytest.mark.parametrize("solver", ["kalman", "dense"])
def test_an_absurd_amplitude_gives_the_limit_or_minus_infinity(solver):
    t, kernel = np.arange(30.0), K.Matern32(1.0, sg.Fixed(10.0))
    objective = sg.GP(kernel, None, sg.Fixed(0), L.Bernoulli(), solver).objective(t, t > 12)
    limit = objective(np.log([1e4]))
    assert -8 < limit < -4
    for sigma in (1e8, 1e15, 1e30, 1e100):
        assert objective(np.log([sigma])) in (-np.inf, pytest.approx(limit, abs=1e-3))
    assert objective(np.log([1e-30])) == pytest.approx(30 * np.log(0.5))


@pytest.mark.parametrize(
    ("likelihood", "order", "y", "blamed"),
    [
        (L.Bernoulli(), 2, np.arange(2000) > 700, "the Trend"),
        (L.Bernoulli(), 1, np.arange(2000) % 5 > 2, r"column 'day\[off\]'"),
        (L.Poisson(), 1, np.arange(2000) % 5, r"column 'day\[off\]'"),
        (L.Categorical(4), 1, np.arange(2000) % 3, "the Trend"),
    ],
)
def test_a_flat_prior_that_separates_the_data_is_refused_by_name(likelihood, order, y, blamed):
    gp = sg.GP(K.Trend(order, 1e-3), likelihood=likelihood)
    X = {"day": np.where(np.arange(2000) % 5, "busy", "off")} if "column" in blamed else None
    with pytest.raises(ValueError, match=f"no posterior, because .*{blamed}"):
        gp.fit(y, X=X)
    y = y.astype(int)
    y[5] = 3 if likelihood.classes else 1  # one exception is enough
    assert np.isfinite(gp.log_likelihood(y, X=X))
