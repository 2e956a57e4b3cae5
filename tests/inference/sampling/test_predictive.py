"""Predictive draws against the moments that the priors imply, and checks that find faults."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import statespace_gp as sg
from statespace_gp import Fixed, Param, priors
from statespace_gp import kernels as K

T = np.arange(150.0)
Y = sg.GP(K.Matern32(1.0, 8.0), noise=0.2).sample(T, rng=0, observed=True)


def test_each_prior_draw_has_parameters_of_its_own():
    gp = sg.GP(K.Matern12(Param(prior=priors.HalfNormal(2.0)), 1.0), mean=5.0)
    found = gp.prior_predictive([0.0, 50.0], size=1000, rng=0)
    sigma = found.params["matern12.sigma"]
    assert stats.kstest(sigma, stats.halfnorm(scale=2.0).cdf).pvalue > 0.01
    assert stats.kstest(((found.draws.T - 5) / sigma).ravel(), "norm").pvalue > 0.01


def test_draws_keep_within_bounds_and_share_their_parents():
    centre = Param(prior=priors.Normal(0.0, 2.0), name="centre")
    size = Param(prior=priors.LogNormal(centre, 1.0))
    length = Param(prior=priors.Normal(0.0, 3.0), bounds=(1.0, None), name="length")
    gp = sg.GP(K.Matern12(size, length) + K.Matern32(size, length))
    drawn = gp.prior_predictive([0.0], size=500, rng=0).params
    logs = np.log([drawn["matern12.sigma"], drawn["matern32.sigma"]])
    assert_allclose(np.cov(logs), [[5, 4], [4, 5]], rtol=0.2)
    assert (drawn["matern12.lengthscale"] == drawn["matern32.lengthscale"]).all()
    cut = stats.truncnorm(1 / 3, np.inf, scale=3.0)
    assert stats.kstest(drawn["matern12.lengthscale"], cut.cdf).pvalue > 0.01


@pytest.mark.parametrize(
    "kernel",
    [K.SHO() * K.Matern12(), K.Trend(2) + K.Periodic(), K.CARMA(3, 1), K.ARMA(2, 1)],
    ids=["product", "trend", "carma", "arma"],
)
def test_default_priors_follow_the_units_of_the_data(kernel):
    stretch = 1.0 if kernel.spacing else 3600.0
    one = sg.GP(kernel).prior_predictive(T, Y, size=10, rng=0)
    other = sg.GP(kernel).prior_predictive(stretch * T, 1e-6 * Y + 1e-3, size=10, rng=0)
    assert_allclose((other.draws - 1e-3) * 1e6, one.draws, atol=1e-4 * one.draws.std())


def test_default_periods_are_not_aliases_on_a_grid():
    drawn = sg.GP(K.Cosine()).prior_predictive(T, Y, size=100, rng=0).params["cosine.period"]
    assert 2 < drawn.min() < 4


def test_replicates_have_each_row_s_error_in_the_caller_s_order():
    t, y, yerr = [3.0, 1.0, 2.0, 0.0], [1.0, np.nan, 2.0, 3.0], [0.1, np.nan, 1.0, 10.0]
    gp = sg.GP(K.Constant(Fixed(0.0)), mean=Fixed(0.0))
    found = gp.prior_predictive(t, y, yerr, size=400, rng=0)
    assert found.t.tolist() == [3.0, 2.0, 0.0]
    assert_allclose(found.draws.std(axis=0), [0.1, 1.0, 10.0], rtol=0.15)


@pytest.mark.filterwarnings("ignore:.*(disagree|effective draws|diverged):RuntimeWarning")
@pytest.mark.parametrize("fresh", [False, True])
def test_a_check_passes_the_right_model_and_finds_outliers(fresh):
    def chances(y):
        chains = sg.GP(K.Matern32()).mcmc(T, y, draws=100, tune=100, chains=1)
        return chains.posterior_predictive(rng=0, fresh=fresh).check().p_value

    assert chances(Y).min() > 0.02
    assert chances(Y + 3 * (T % 50 == 20))["step kurtosis"] < 0.02


def test_plots_show_the_draws_beside_the_data_of_each_group():
    frame = pd.DataFrame({"$a$": Y, "b": Y[::-1]}, pd.date_range("2020", periods=len(Y)))
    found = sg.GP(K.Matern32()).prior_predictive(frame, size=20, rng=0)
    *paths, data = found.plot(paths=3).lines
    assert_allclose([path.get_ydata() for path in paths], found.draws[:3, ::2])
    assert_allclose(data.get_ydata(), Y)
    panels = found.plot_check({"first": lambda values: values[0]}).axes
    assert [ax.get_xlabel() for ax in panels] == ["first [$a$]", "first [b]"]
    assert [ax.lines[0].get_xdata()[0] for ax in panels] == [Y[0], Y[-1]]
    plt.close("all")


def test_what_is_missing_is_named():
    with pytest.raises(ValueError, match=r"no prior or value for matern12\.lengthscale"):
        sg.GP(K.Matern12(1.0)).prior_predictive(T)
    with pytest.raises(ValueError, match="a check needs data"):
        sg.GP(K.Matern12(1.0, 1.0)).prior_predictive(T, size=2).check()
    with pytest.raises(ValueError, match=r"matern12\.sigma has almost no mass"):
        sg.GP(K.Matern12(Param(prior=priors.Normal(-9.0, 1.0)), 1.0)).prior_predictive(T)
