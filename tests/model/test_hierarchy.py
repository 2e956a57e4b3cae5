"""Shared parameters and hierarchical priors, against densities written out by hand."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import statespace_gp as sg
from statespace_gp import kernels as K
from statespace_gp import priors

T = np.linspace(0, 60, 120)
Y = sg.GP(K.Matern32(1.0, 8.0) + K.Matern12(0.7, 8.0), noise=0.3).sample(T, rng=0, observed=True)


def model():
    top = sg.Param(prior=priors.Normal(-0.5, 1.0), name="top")
    typical = sg.Param(prior=priors.LogNormal(top, 0.5), name="typical")
    size = sg.Param(prior=priors.Gamma(3.0, typical))
    length = sg.Param(prior=priors.LogNormal(2.0, 1.0), name="length")
    return sg.GP(K.Matern32(size, length) + K.Matern12(size, length), size, sg.Fixed(0.0))


def by_hand(x):
    a, length, b, noise, typical = np.exp(x[:5])
    gp = sg.GP(K.Matern32(a, length) + K.Matern12(b, length), noise, solver="dense")
    return (
        gp.log_likelihood(T, Y)
        + stats.gamma(3.0, scale=typical).logpdf([a, b, noise]).sum()
        + stats.lognorm(1.0, scale=np.exp(2.0)).logpdf(length)
        + stats.lognorm(0.5, scale=np.exp(x[5])).logpdf(typical)
        + stats.norm(-0.5, 1.0).logpdf(x[5])
    )


def test_the_objective_counts_each_prior_once_and_has_their_gradient():
    objective = pickle.loads(pickle.dumps(model().objective(T, Y)))
    assert objective.names[-3:] == ("noise", "typical", "top")
    x = np.array([0.1, 2.0, -0.3, -1.0, -0.7, 0.2])
    value, gradient = objective.value_and_grad(x)
    assert_allclose(value, by_hand(x))
    assert_allclose(gradient, optimize.approx_fprime(x, by_hand, 1e-7), atol=1e-4)


def test_a_fit_reports_and_saves_shared_values_and_those_of_priors(tmp_path):
    fit = model().fit(T, Y)
    best = optimize.minimize(lambda x: -by_hand(x), [0, 2, 0, -1, -1, 0]).x
    assert_allclose([fit.params["typical"], fit.params["top"]], [np.exp(best[4]), best[5]], 1e-2)
    for table in (fit.params, fit.standard_errors):
        assert table["matern32.lengthscale"] == table["matern12.lengthscale"]
    assert "Gamma(shape=3.0, scale=typical)" in fit.summary()
    fit.save(tmp_path / "fit")
    loaded = sg.load(tmp_path / "fit")
    assert loaded.gp == fit.gp
    assert loaded.summary() == fit.summary()
    assert (
        loaded.gp.objective(T, Y).values(loaded.gp.objective(T, Y).x0)["top"] == fit.params["top"]
    )


def test_a_parameter_of_the_model_can_set_the_prior_of_another():
    noise = sg.Param(0.3, priors.HalfNormal(1.0), name="level")
    gp = sg.GP(K.Matern12(sg.Param(2.0, priors.HalfNormal(noise)), sg.Fixed(5)), noise, sg.Fixed(0))
    objective = gp.objective(T, Y)
    prior = stats.halfnorm.logpdf([0.3, 2.0], scale=[1.0, 0.3]).sum()
    assert_allclose(objective(objective.x0), gp.log_likelihood(T, Y) + prior)


def test_groups_can_share_one_noise():
    gp = sg.GP(K.Matern32(), noise=sg.Param(name="noise"))
    params = gp.fit(T, Y, group=np.resize(["a", "b"], len(T))).params
    assert params["noise[a]"] == params["noise[b]"]


def test_what_cannot_be_shared_is_named():
    one, other = (sg.Param(prior=priors.HalfNormal(s), name="size") for s in (1, 2))
    with pytest.raises(ValueError, match="'size' are one parameter"):
        sg.GP(K.Matern12(one) + K.Matern32(other)).objective(T, Y)
    with pytest.raises(ValueError, match="needs a name and a prior"):
        priors.HalfNormal(sg.Param(1.0))
    with pytest.raises(TypeError, match="shape must be a number"):
        priors.Gamma(one)
    clash = priors.HalfNormal(sg.Param(prior=priors.HalfNormal(), name="noise"))
    with pytest.raises(ValueError, match="'noise' names both"):
        sg.GP(K.Matern12(sg.Param(prior=clash))).objective(T, Y)
