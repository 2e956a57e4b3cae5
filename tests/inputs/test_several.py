"""Several inputs on the dense solver, against scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import statespace_gp as sg
from statespace_gp import kernels as K

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(70, 3)), RNG.normal(size=(9, 3))
Y = np.sin(2 * X[:, 0]) + 0.5 * X[:, 1] + 0.1 * RNG.normal(size=70)
L = [0.7, 2.0, 5.0]


def dense(kernel, **options):
    return sg.GP(kernel, solver="dense", **{"noise": 0.2} | options)


def pairs():
    sk = pytest.importorskip("sklearn.gaussian_process.kernels")
    return [
        (K.SquaredExponential(1.5, L), 2.25 * sk.RBF(L)),
        (K.SquaredExponential(1.0, 2.0), sk.RBF(2.0)),
        (K.RationalQuadratic(1.0, 2.0, alpha=0.7), sk.RationalQuadratic(2.0, 0.7)),
        (K.Matern(1.0, np.array(L), nu=0.9), sk.Matern(L, nu=0.9)),
        (K.Matern12(1.0, L) + K.Constant(2.0), sk.Matern(L, nu=0.5) + 4.0),
        (K.Matern32(1.0, L) * K.Matern52(1.0, 3.0), sk.Matern(L) * sk.Matern(3.0, nu=2.5)),
    ]


def regressor(kernel, alpha=0.04, **options):
    from sklearn.gaussian_process import GaussianProcessRegressor

    return GaussianProcessRegressor(kernel, alpha=alpha, **options).fit(X, Y)


@pytest.mark.parametrize("case", range(6))
def test_likelihood_and_predictions_match_scikit_learn(case):
    ours, theirs = pairs()[case]
    peer, posterior = regressor(theirs, optimizer=None), dense(ours).condition(X, Y)
    assert_allclose(dense(ours).log_likelihood(X, Y), peer.log_marginal_likelihood_value_, 1e-10)
    found = posterior.predict(NEW)
    assert_allclose([found.mean, found.sd], peer.predict(NEW, return_std=True), atol=1e-9)


def test_the_gradient_matches_scikit_learn():
    ours, theirs = pairs()[0]
    objective = dense(ours).objective(X, Y)
    assert objective.names[1:4] == tuple(f"squaredexponential.lengthscale[{i}]" for i in range(3))
    _, slope = regressor(theirs, optimizer=None).log_marginal_likelihood(theirs.theta, True)
    found = pickle.loads(pickle.dumps(objective)).value_and_grad(objective.x0)[1]
    assert_allclose(found[:4], slope * [2, 1, 1, 1], 1e-6)


def test_the_gradient_of_a_whole_model_matches_differences():
    kernel = (K.Matern12(0.8, L) + K.Constant(0.5)) * K.RationalQuadratic(1.2, 3.0)
    gp = dense(kernel + K.Matern52(0.0, L), scale={"b": -1.4}, mean=0.3)
    repeated = np.vstack([X[:-1], X[:1]])
    objective = gp.objective(repeated, Y, 0.1, X=X[:, 2], group=["a", "b"] * 35)
    x = objective.x0
    expected = [(objective(x + h) - objective(x - h)) / 2e-5 for h in 1e-5 * np.eye(len(x))]
    assert_allclose(objective.value_and_grad(x)[1], expected, 1e-6, 1e-6)


@pytest.mark.filterwarnings("ignore:The optimal value")
def test_a_fit_finds_the_irrelevant_input_in_any_units(tmp_path):
    sk = pytest.importorskip("sklearn.gaussian_process.kernels")
    peer = regressor(1.0 * sk.RBF([1.0] * 3) + sk.WhiteKernel(), 0.0)
    frame = pd.DataFrame(X * [1e-3, 1e4, 1.0], columns=list("abc"))
    fit = dense(K.SquaredExponential(name="f"), noise=None, mean=sg.Fixed(0)).fit(frame, Y)
    assert fit.converged
    assert fit.log_likelihood > peer.log_marginal_likelihood_value_ - 1e-3
    assert fit.params["f.lengthscale[2]"] > 10e3 * fit.params["f.lengthscale[0]"]
    fit.save(tmp_path / "fit")
    assert_allclose(sg.load(tmp_path / "fit").predict(frame[list("cab")]).mean, fit.predict().mean)


def test_a_prior_without_a_value_goes_to_each_input():
    prior = sg.priors.LogNormal(0.5, 1.0)
    kernel = K.Matern32(lengthscale=sg.Param(prior=prior)) * K.Matern12(lengthscale=2.0)
    fit = dense(kernel).fit(X, Y, X=X[:, 1], starts=1)
    priors = [p.prior for name, p in fit.gp.parameters().items() if "lengthscale" in name]
    assert priors == [prior, prior, prior, None]


def test_draws_have_the_kernels_covariance():
    kernel = K.Matern32(1.0, L)
    draws = dense(kernel).sample(NEW, 20_000, rng=0)
    assert_allclose(np.cov(draws.T), kernel(NEW[:, None] - NEW), atol=0.05)
    posterior = dense(kernel).condition(X.tolist(), Y)
    assert_allclose(posterior.sample(NEW, 5000, 0).std(0), posterior.predict(NEW).sd, 0.05)


def test_missing_values_appending_and_leaving_out_agree():
    gp, y = dense(K.Matern52(1.0, L)), np.where(np.arange(70) == 4, np.nan, Y)
    whole, holed = gp.condition(X, Y), gp.condition(X, y)
    assert_allclose(holed.append(X[4:5], Y[4:5]).log_likelihood, whole.log_likelihood)
    assert_allclose(whole.loo().log_density[4], holed.log_predictive(X[4:5], Y[4:5]))
    assert holed.predict().to_frame().index.nlevels == whole.outliers().index.nlevels == 3
    assert "at 70" in repr(holed.predict())


def test_one_column_is_a_time():
    gp = sg.GP(K.Matern32(1.0, 1.0), noise=0.2)
    assert gp.log_likelihood(X[:, :1], Y) == gp.log_likelihood(X[:, 0], Y)


POSTERIOR = dense(K.Matern32(1.0, L)).condition(pd.DataFrame(X, columns=list("abc")), Y)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sg.GP(K.Matern32()).fit(X, Y), "3 inputs.*solver='dense'"),
        (lambda: sg.GP(K.Matern32(1.0, 1.0)).sample(X), "solver='dense'"),
        (lambda: dense(K.Matern32() + K.SHO()).fit(X, Y), "SHO is defined only in time"),
        (lambda: dense(K.Trend(2)).fit(X, Y, X=Y), "Trend needs times"),
        (lambda: dense(K.Matern32(1.0, L[:2])).fit(X, Y), "2 lengthscales, but t has 3"),
        (lambda: sg.GP(K.Matern32(1.0, L) + K.SHO()).fit(Y), r"shape \(n, 3\)"),
        (lambda: K.Matern32(1.0, [1.0, -1.0]), r"lengthscale\[1\] must be finite and positive"),
        (lambda: POSTERIOR.predict(X[:, :2]), r"shape \(m, 3\)"),
        (lambda: POSTERIOR.predict(pd.DataFrame(X, columns=list("abd"))), "no column 'c'"),
        (lambda: POSTERIOR.predict([[0, 0, 0], [0, np.nan, 0]]), "column b .* position 1"),
        (lambda: POSTERIOR.predict(X, exposure=1.0), "exposure needs times"),
        (lambda: POSTERIOR.predict(X, derivative=1), "derivative needs times"),
        (lambda: POSTERIOR.forecast(3), "forecast needs times"),
        (POSTERIOR.breaks, "needs times"),
        (POSTERIOR.backtest, "needs times"),
        (POSTERIOR.plot, "needs times"),
    ],
)
def test_what_has_no_meaning_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
