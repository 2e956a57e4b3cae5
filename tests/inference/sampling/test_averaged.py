"""Averages for other likelihoods, against quadrature and simulation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import statespace_gp as sg
from statespace_gp import Fixed, Param, priors
from statespace_gp import kernels as K
from statespace_gp.inference.marginals import mix
from statespace_gp.likelihoods import Bernoulli, Categorical, Poisson, StudentT

T = np.arange(40.0)
F = np.sin(T / 4)
COUNTS = np.random.default_rng(0).poisson(8 * np.exp(F))
LABELS = np.array(["a", "b", "c"])[np.digitize(F + np.sin(T**2) / 2, [-0.4, 0.4])]
NOISY = F + 0.1 * np.random.default_rng(0).standard_t(2, 40)
KERNEL = K.Matern32(Param(prior=priors.LogNormal(0.0, 0.5)), Fixed(6.0))


@pytest.mark.parametrize(
    ("likelihood", "y", "atol"),
    [(Poisson(), COUNTS, 1), (StudentT(), NOISY, 0.0), (Bernoulli(), F > 0, 0.005)],
    ids=["Poisson", "StudentT", "Bernoulli"],
)
def test_a_pooled_prediction_describes_the_pooled_draws(likelihood, y, atol):
    noise, new = 0.2 * likelihood.noisy, np.array([20.0, 42.0])
    models = [sg.GP(K.Matern32(sd, 6.0), noise, 1.0, likelihood) for sd in (0.4, 0.7, 1.0)]
    each = [gp.condition(T, y) for gp in models]
    found = mix([own.predict(new, observed=True) for own in each], np.full(3, 1 / 3))
    rng, latent = np.random.default_rng(0), [own.predict(new) for own in each]
    f = np.vstack([rng.normal(own.mean, own.sd, (100_000, 2)) for own in latent])
    draws = likelihood.draw(np.full(2, noise or 1.0), f, rng)
    assert_allclose([found.mean, found.sd], [draws.mean(0), draws.std(0)], rtol=0.03)
    shown = special.ndtr(f) if likelihood == Bernoulli() else draws
    assert_allclose(found.interval(0.9), np.quantile(shown, [0.05, 0.95], 0), 0.03, atol)


def test_the_evidence_of_counts_agrees_with_quadrature():
    mean, y = Param(prior=priors.Normal(2, 1)), COUNTS[:6]
    gp = sg.GP(K.Constant(Fixed(0.5)), mean=mean, likelihood=Poisson())
    prior = stats.norm(2, np.hypot(1, 0.5))
    exact = integrate.quad(lambda f: stats.poisson.pmf(y, np.exp(f)).prod() * prior.pdf(f), 1, 4)
    assert_allclose(sg.compare_models([gp], y).table.log_evidence, np.log(exact[0]), atol=0.04)


def test_a_flat_level_for_counts_weighs_as_much_as_a_mean():
    kernel = K.Matern32(Fixed(0.5), Fixed(3.0))
    models = [sg.GP(k, likelihood=Poisson()) for k in (kernel, kernel + K.Trend(1, Fixed(0)))]
    found = sg.compare_models(models, COUNTS, exposure=2.0)
    assert_allclose(found.table.probability, 0.5, atol=0.03)


def test_outliers_favour_student_s_t():
    normal = sg.GP(K.Matern32(Fixed(1.0), Fixed(9.0)), mean=Fixed(0.0))
    models = {"normal": normal, "t": normal.with_options(noise=Fixed(0.1), likelihood=StudentT())}
    found = sg.compare_models(models, np.where(T == 9, 4.0, NOISY))
    assert found.table.probability["t"] > 0.99
    assert found.table.loo_gap["normal"] > 10


@pytest.mark.filterwarnings("ignore:.*(disagree|effective draws|diverged):RuntimeWarning")
@pytest.mark.parametrize(
    ("likelihood", "y"),
    [(Poisson(), COUNTS), (Bernoulli(), F > 0), (Categorical(), LABELS), (StudentT(8), NOISY)],
    ids=["Poisson", "Bernoulli", "Categorical", "StudentT"],
)
def test_mcmc_predicts_and_replicates_on_the_data_s_scale(likelihood, y):
    gp = sg.GP(KERNEL, Fixed(0.1) if likelihood.noisy else None, Fixed(0.0), likelihood)
    chains, fit = gp.mcmc(T, y, draws=40, tune=30, chains=1), gp.fit(T, y)
    found, plain = chains.predict(observed=True, draws=20), fit.predict(observed=True)
    assert_allclose(found.mean, plain.mean, rtol=0.1, atol=0.1)
    assert found.to_frame().shape == plain.to_frame().shape
    assert_allclose(chains.loo(draws=20).score, fit.loo().score, atol=3)
    assert list(chains.components(draws=2)) == list(fit.components())
    seen = chains.data.y
    replicates = chains.posterior_predictive(30, rng=0)
    centre = np.median if likelihood.noisy else np.mean  # these tails are nearly Cauchy's
    assert stats.spearmanr(centre(replicates.draws, axis=0), seen).statistic > 0.8
    assert gp.prior_predictive(T, y, size=3, rng=0).draws.shape == (3, 40)
    assert all(prior is not None for prior in chains.priors.values())


def test_scores_of_different_kinds_are_not_compared():
    with pytest.raises(ValueError, match=r"real values and .* Poisson outcomes"):
        sg.compare_models([sg.GP(KERNEL), sg.GP(KERNEL, likelihood=Poisson())], COUNTS)
    with pytest.raises(ValueError, match="diffuse likelihoods cannot be compared"):
        sg.compare_models(sg.GP(KERNEL, likelihood=Categorical()), T, LABELS, X=np.cos(T))
