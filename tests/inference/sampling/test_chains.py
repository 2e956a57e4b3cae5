"""NUTS against quadrature, simulation-based calibration and emcee."""

import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats

import statespace_gp as sg
from statespace_gp import kernels as K
from statespace_gp import priors
from statespace_gp.inference.sampling import nuts

pytestmark = pytest.mark.filterwarnings(r"ignore:\s*ArviZ is undergoing")
short = pytest.mark.filterwarnings("ignore:.*(disagree|effective draws|diverged):RuntimeWarning")

T = np.sort(np.random.default_rng(0).uniform(0, 30, 15))
Y = sg.GP(K.Matern12(1.5, 4.0), noise=0.3).sample(T, rng=1, observed=True)
SIGMA, LENGTH = priors.HalfNormal(2.0), priors.LogNormal(1.0, 0.8)
TWO = sg.GP(K.Matern12(sg.Param(prior=SIGMA), sg.Param(prior=LENGTH)), sg.Fixed(0.3), sg.Fixed(0))
QUICK = {"draws": 100, "tune": 100, "chains": 2}


class Quadrature:
    """The posterior of TWO on a grid, from dense matrices and scipy's densities."""

    def __init__(self, t, y):
        logs = np.meshgrid(np.linspace(-2, 2.5, 60), np.linspace(-3, 5, 60))
        self.sigma, self.length = (np.exp(log).ravel() for log in logs)
        self.t, covariance = t, self.kernel(t, t) + 0.09 * np.eye(len(t))
        self.inverse = np.linalg.inv(covariance)
        self.scores = self.inverse @ y
        density = -0.5 * (self.scores @ y + np.linalg.slogdet(covariance)[1])
        density += stats.halfnorm(scale=2.0).logpdf(self.sigma) + np.log(self.sigma)
        self.weights = special.softmax(density + stats.norm(1.0, 0.8).logpdf(np.log(self.length)))

    def kernel(self, s, t):
        lags = np.abs(np.subtract.outer(s, t))
        return self.sigma[:, None, None] ** 2 * np.exp(-lags / self.length[:, None, None])

    def predict(self, time, noise=0.0):
        cross = self.kernel([time], self.t)[:, 0]
        variance = self.sigma**2 - np.einsum("gi,gij,gj->g", cross, self.inverse, cross)
        return stats.norm((cross * self.scores).sum(axis=1), np.sqrt(variance + noise**2))


@pytest.fixture(scope="module")
def chains():
    return TWO.mcmc(T, Y, draws=1500)


@pytest.fixture(scope="module")
def exact():
    return Quadrature(T, Y)


def test_the_draws_have_the_moments_that_quadrature_gives(chains, exact):
    assert chains.converged
    for name, grid in (("matern12.sigma", exact.sigma), ("matern12.lengthscale", exact.length)):
        logs, mean = np.log(chains.params[name]), exact.weights @ np.log(grid)
        sd = np.sqrt(exact.weights @ (np.log(grid) - mean) ** 2)
        assert abs(logs.mean() - mean) < 3.5 * sd / np.sqrt(chains.ess[name])
        assert_allclose(logs.std(), sd, rtol=0.05)


def test_predictions_integrate_the_parameters_out(chains, exact):
    found, each = chains.predict([40.0], draws=1500), exact.predict(40.0)
    high = optimize.brentq(lambda x: exact.weights @ each.sf(x) - 0.0005, 0, 20)
    assert_allclose(found.mean, exact.weights @ each.mean(), atol=0.02)
    assert_allclose(found.interval(0.999)[1], high, rtol=0.04)
    assert found.mean + 3.29 * found.sd < 0.93 * high  # so no Gaussian would have passed
    densities = exact.predict(40.0, 0.3).pdf(3.0)
    density = exact.weights @ densities
    error = np.sqrt(exact.weights @ (densities / density - 1) ** 2 / 1500)
    assert abs(chains.log_predictive([40.0], [3.0], draws=1500) - np.log(density)) < 3 * error
    assert_allclose(chains.sample([40.0], 600, rng=0).std(), found.sd, rtol=0.1)


def test_left_out_values_are_hidden_from_the_parameters_too(chains):
    found = chains.loo(draws=1000)
    for i in (found.log_density.argmin(), 0):
        rest = Quadrature(np.delete(T, i), np.delete(Y, i))
        density = rest.weights @ rest.predict(T[i], 0.3).pdf(Y[i])
        assert_allclose(found.log_density[i], np.log(density), atol=0.06)


@short
def test_the_density_of_an_outlier_is_integrated_afresh():
    y, order = np.where(np.arange(15) == 14, 9.0, Y), np.roll(np.arange(15), 3)
    rest = Quadrature(T[:14], y[:14])
    density = rest.weights @ rest.predict(T[14], 0.3).pdf(9.0)
    found = TWO.mcmc(T[order], y[order], **QUICK).loo()
    assert_allclose(found.log_density[2], np.log(density), atol=0.1)


@short
def test_the_true_parameters_have_uniform_ranks_among_the_draws():
    rng, ranks = np.random.default_rng(0), []
    for _ in range(60):
        truth = SIGMA.sample(rng), LENGTH.sample(rng)
        y = sg.GP(K.Matern12(*truth), noise=0.3).sample(T, rng=rng, observed=True)
        drawn = TWO.mcmc(T, y, draws=100, tune=60, chains=1, rng=rng).params.values()
        ranks.append([(own < true).mean() for own, true in zip(drawn, truth, strict=True)])
    for own in np.transpose(ranks):
        assert stats.kstest(own, "uniform").pvalue > 0.01


def test_the_objective_gives_emcee_the_same_posterior(exact):
    import emcee

    objective = TWO.objective(T, Y, jacobian=True)
    start = optimize.minimize(lambda x: -objective(x), [0.0, 0.0]).x
    start = start + 0.1 * np.random.default_rng(0).normal(size=(20, 2))
    sampler = emcee.EnsembleSampler(20, 2, objective, vectorize=True)
    sampler.run_mcmc(emcee.State(start, random_state=np.random.RandomState(0).get_state()), 800)
    means = exact.weights @ np.log([exact.sigma, exact.length]).T
    assert_allclose(sampler.get_chain(discard=100, flat=True).mean(axis=0), means, atol=0.08)


def test_separate_modes_get_their_share_of_the_draws():
    t = np.arange(40.0) + np.random.default_rng(0).normal(0, 0.012, 40)  # so 0.2 aliases 0.8
    y = np.sin(2 * np.pi * 0.2 * t) + np.random.default_rng(1).normal(0, 0.3, 40)
    period = sg.Param(prior=priors.LogUniform(1.1, 10.0))
    gp = sg.GP(K.Cosine(sg.Fixed(1.0), period), sg.Fixed(0.3), sg.Fixed(0.0))
    grid, objective = np.linspace(-4, 2, 12_000)[:, None], gp.objective(t, y, jacobian=True)
    fast = special.softmax(objective(grid))[grid[:, 0] < -1].sum()
    assert 0.1 < fast < 0.9
    found = gp.mcmc(t, y, draws=500)
    assert_allclose((found.params["cosine.period"] < 2).mean(), fast, atol=0.04)


def test_an_oscillator_that_is_not_needed_spoils_neither_the_draws_nor_the_evidence():
    """It can also stand in for the other term. The reference weighs draws from the prior."""
    t, rng = np.arange(150.0), np.random.default_rng(0)
    y = sg.GP(K.Matern32(1.0, 6.0), noise=0.3).sample(t, rng=rng, observed=True)
    gp = sg.GP(K.Matern32() + K.SHO(), sg.Fixed(0.3), sg.Fixed(0.0))
    found, objective = gp.mcmc(t, y, draws=500), gp.objective(t, y)
    drawn = np.column_stack([found.priors[name].sample(rng, 300_000) for name in objective.names])
    drawn = drawn[drawn[:, 3] > 2]  # the default prior allows no period below two steps
    logs = objective(np.log(drawn))
    assert found.converged
    for name, own in zip(objective.names, drawn.T, strict=True):
        share = special.softmax(logs) @ (own < np.median(found.params[name]))
        assert share == pytest.approx(0.5, abs=0.06)
    estimates = [sg.compare_models([gp], t, y, rng=seed).table.log_evidence for seed in range(3)]
    assert_allclose(estimates, special.logsumexp(logs) - np.log(len(logs)), atol=0.07)


def test_the_eight_schools_have_no_divergences_and_the_exact_posterior():
    y, yerr = np.array([[28.0, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]])
    mu = sg.Param(prior=priors.Normal(0, 5), name="mu")
    tau = sg.Param(prior=priors.HalfNormal(5), name="tau")
    gp = sg.GP(K.Constant(sg.Fixed(0)), mean=sg.Param(prior=priors.Normal(mu, tau)))
    found = gp.mcmc(np.zeros(8), y, yerr, group=list("ABCDEFGH"), draws=500)
    grid = np.linspace(0.02, 25, 625)
    densities = [stats.multivariate_normal.pdf(y, cov=25 + np.diag(yerr**2 + s**2)) for s in grid]
    weights = densities * stats.halfnorm.pdf(grid, scale=5)
    assert found.converged
    assert_allclose(found.params["tau"].mean(), weights @ grid / weights.sum(), rtol=0.08)
    assert_allclose((found.params["tau"] < 1).mean(), weights[grid < 1].sum() / weights.sum(), 0.2)


@short
def test_the_trace_is_arviz_s_and_the_summary_shows_default_priors():
    import arviz

    found = sg.GP(K.Matern12(sg.Param(prior=SIGMA))).mcmc(T, Y, 0.3, draws=200)
    assert list(arviz.summary(found.trace).index) == list(found.params)
    assert found.trace.sample_stats.diverging.shape == (4, 200)
    assert (arviz.bfmi(found.trace) > 0.3).all()
    assert_array_equal(found.trace.observed_data.y, Y)
    sigma, length = found.summary().splitlines()[3:5]
    assert sigma.endswith("HalfNormal(sigma=2.0)")
    assert length.endswith(f"{found.priors['matern12.lengthscale']}, default")
    assert pickle.loads(pickle.dumps(found)).to_frame().equals(found.to_frame())


@short
def test_a_seed_repeats_the_draws_with_or_without_threads(monkeypatch):
    first = TWO.mcmc(T, Y, **QUICK).params["matern12.sigma"]
    monkeypatch.setattr(nuts, "_WORK_FOR_THREADS", 0)
    assert_array_equal(TWO.mcmc(T, Y, **QUICK).params["matern12.sigma"], first)
    assert (TWO.mcmc(T, Y, rng=1, **QUICK).params["matern12.sigma"] != first).all()


@short
def test_dated_data_with_regressors_forecast_and_decompose():
    rng, dates = np.random.default_rng(0), pd.date_range("2020-01-05", periods=60, freq="W")
    X = pd.DataFrame({"price": rng.normal(size=60)}, dates)
    y = pd.Series(rng.normal(size=60).cumsum() + 2 * X.price, dates, name="sales")
    y.iloc[7] = np.nan
    found = sg.GP(K.Trend() + K.Matern12()).mcmc(y, X=X, **QUICK)
    forecast = found.forecast(2, X={"price": [0.0, 1.0]}, draws=20)
    assert list(forecast.t) == list(pd.date_range("2021-02-28", periods=2, freq="W"))
    parts = found.components(draws=20)
    assert_allclose(parts.to_frame().sum(axis=1), found.predict(draws=20).mean)
    assert_allclose(found.predict(component="price", draws=20).var, parts["price"].var)
    _, _, low, high = found.coefficients(0.99, draws=20).loc["price"]
    assert low < 2 < high


@short
def test_terms_that_are_alike_keep_their_places():
    t = np.arange(300.0)
    y = sg.GP(K.Matern32(1.0, 2.0) + K.Matern32(1.0, 20.0), 0.1).sample(t, rng=0, observed=True)
    one = K.Matern32(sg.Fixed(1.0))
    found = sg.GP(one + one, sg.Fixed(0.1)).mcmc(t, y, **QUICK)
    gaps = found.params["matern32_1.lengthscale"] - found.params["matern32_2.lengthscale"]
    assert abs(np.sign(gaps).mean()) == 1
    assert "told apart by" in found.summary()


def test_chains_that_disagree_say_so():
    with pytest.warns(RuntimeWarning) as caught:
        found = sg.GP(K.Matern12()).mcmc(T, Y, draws=12, tune=10)
    assert not found.converged
    assert [str(warning.message) for warning in caught] == found.problems
    assert "disagree (R-hat: " in found.summary()


@short
def test_a_wall_in_the_posterior_is_reported_as_divergences(monkeypatch):
    monkeypatch.setattr(nuts, "_ACCEPTANCES", (0.5, 0.6))  # higher ones take long to fail
    ar = sg.Param(prior=priors.Normal(2.0, 1.0))  # stationarity cuts it off at 1
    y = np.arange(5.0) / 10
    gp = sg.GP(K.ARMA([sg.Fixed(0.0), ar], sigma=sg.Fixed(1.0)), sg.Fixed(1.0), sg.Fixed(0.0))
    with pytest.warns(RuntimeWarning) as caught:
        found = gp.mcmc(y, draws=100, tune=50, chains=1)
    assert found.divergences
    assert any("draws diverged" in str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    ("gp", "options", "message"),
    [
        (TWO, {"draws": 3}, "at least 10"),
        (TWO, {"chains": 0}, "chains must be a positive"),
        (sg.GP(K.Constant(sg.Fixed(1)), sg.Fixed(1), sg.Fixed(0)), {}, "nothing to sample"),
    ],
)
def test_bad_requests_are_named(gp, options, message):
    with pytest.raises(ValueError, match=message):
        gp.mcmc(T, Y, **options)


def test_a_funnel_that_cannot_be_removed_is_named():
    spread = sg.Param(prior=priors.HalfNormal(), name="spread")
    gp = sg.GP(K.Matern12(), sg.Param(prior=priors.Normal(0.3, spread)))
    with pytest.raises(ValueError, match=r"prior of noise\[a\] is cut off"):
        gp.mcmc(T, Y, group=np.resize(list("abc"), 15))


def test_an_interruption_stops_every_chain():
    class Chain:
        stopped = False

        def wait(self):
            raise KeyboardInterrupt

        def cancel(self):
            self.stopped = True

    running = [Chain(), Chain()]
    with pytest.raises(KeyboardInterrupt):
        next(nuts._finish(iter(running), 2))
    assert all(chain.stopped for chain in running)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "nutpie", None)
    with pytest.raises(ModuleNotFoundError, match=r"needs nutpie.*\[mcmc\]"):
        TWO.mcmc(T, Y)
