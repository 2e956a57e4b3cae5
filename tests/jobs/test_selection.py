"""Evidence against quadrature and closed forms; weights, inclusion and averages."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import statespace_gp as sg
from statespace_gp import Fixed, Param, priors
from statespace_gp import kernels as K
from statespace_gp.jobs.selection import stack

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

RNG = np.random.default_rng(0)
T = np.sort(RNG.uniform(0, 60, 80))
Y = sg.GP(K.Matern32(1.0, 5.0), noise=0.3).sample(T, rng=1, observed=True)
X = pd.DataFrame(RNG.normal(size=(80, 2)), columns=["real", "idle"])


def known(kernel):
    return sg.GP(kernel, Fixed(0.3), Fixed(0.0))


def agrees(gp, expected, y=Y):
    row = sg.compare_models([gp], T, y).table.iloc[0]
    assert row.evidence_se < 0.03
    assert abs(row.log_evidence - expected) < 4 * row.evidence_se + 0.005


def average_likelihood(kernel, *distributions):
    """The midpoint rule, over the quantiles of two priors."""
    quantiles = [own.ppf((np.arange(70) + 0.5) / 70) for own in distributions]
    grid = np.stack(np.meshgrid(*quantiles), -1).reshape(-1, 2)
    return special.logsumexp(known(kernel).objective(T, Y)(np.log(grid))) - np.log(len(grid))


def test_the_evidence_is_the_likelihood_averaged_over_the_prior_within_its_bounds():
    sigma = Param(prior=priors.Normal(0.5, 1.0))  # cut off at zero
    length = Param(prior=priors.Uniform(0.0, 100.0), bounds=(2.0, 12.0))
    cut = stats.truncnorm(-0.5, np.inf, 0.5), stats.uniform(2.0, 10.0)
    agrees(known(K.Matern32(sigma, length)), average_likelihood(K.Matern32(), *cut))


@pytest.mark.parametrize("lengths", [(1.0, 0.3), (1.5, 1.5)])
def test_the_evidence_counts_every_order_of_terms_that_are_alike(lengths):
    term = K.Matern32(Fixed(0.7), Param(prior=priors.LogNormal(*lengths)))
    prior, plain = stats.lognorm(lengths[1], scale=np.exp(lengths[0])), K.Matern32(Fixed(0.7))
    agrees(known(term + term), average_likelihood(plain + plain, prior, prior))


def test_a_hierarchical_prior_is_integrated_over_too():
    centre = Param(prior=priors.Normal(1.0, 0.6), name="centre")
    kernel = K.Matern32(
        Param(prior=priors.HalfNormal()), Param(prior=priors.LogNormal(centre, 0.8))
    )
    marginal = stats.lognorm(1.0, scale=np.e)
    agrees(known(kernel), average_likelihood(K.Matern32(), stats.halfnorm(), marginal))


def test_an_unknown_spread_of_alike_terms_is_integrated_over():
    spread = Param(prior=priors.HalfNormal(0.5), name="spread")
    term, plain = (
        K.Matern32(Fixed(0.7), v) for v in (Param(prior=priors.LogNormal(1, spread)), None)
    )
    rng = np.random.default_rng(0)
    logs = 1 + abs(rng.normal(0, 0.5, (40_000, 1))) * rng.normal(size=(40_000, 2))
    expected = special.logsumexp(known(plain + plain).objective(T, Y)(logs)) - np.log(len(logs))
    agrees(known(term + term), expected)


@pytest.mark.parametrize("trend", [K.Trend(1, Fixed(0.2)), K.Trend(3, Fixed(0.01))])
def test_with_flat_coefficients_the_evidence_is_still_a_density_of_all_the_data(trend):
    y = Y + 50 + 0.1 * T
    basis = np.linalg.qr(np.c_[np.vander(T, trend.order, True), X], "complete")[0]
    along, across = np.split(basis, [trend.order + 2], axis=1)
    covariance = trend.matrix(T[:, None], T) + 0.09 * np.eye(len(T))
    sds = np.sqrt(len(T)) * y.std() * np.r_[5.0, np.ones(trend.order + 1)]
    expected = stats.multivariate_normal(cov=across.T @ covariance @ across).logpdf(y @ across)
    expected += stats.norm(0, sds).logpdf((y - y.mean()) @ along).sum()
    assert_allclose(sg.compare_models([known(trend)], T, y, X=X).table.log_evidence, expected)


def test_units_and_offsets_change_no_comparison():
    models = {
        "none": (sg.GP(K.Matern32()), []),
        "real": (sg.GP(K.Matern32()), ["real"]),
        "level": (sg.GP(K.Trend(1)), ["real"]),
        "slope": sg.GP(K.Trend(2)),
    }
    y = Y + 0.2 * X.real
    one = sg.compare_models(models, T, y, X=X).table
    other = sg.compare_models(models, 86400 * T + 1e9, 1e-6 * y + 3e-4, X=1e3 * X + 1e6).table
    for column, tolerance in (("log_evidence", 0.15), ("loo", 0.5)):
        assert_allclose(other[column][one.index] + 80 * np.log(1e-6), one[column], atol=tolerance)


def test_a_constant_counts_the_same_as_a_mean_or_as_a_trend():
    kernel = K.Matern32(Fixed(1.0), Fixed(2.0))
    models = [sg.GP(kernel, Fixed(0.3)), sg.GP(kernel + K.Trend(1, Fixed(0)), Fixed(0.3))]
    assert_allclose(sg.compare_models(models, T, Y + 9).table.probability, 0.5, atol=0.02)


@pytest.fixture(scope="module")
def subsets():
    gp = sg.GP(K.Matern32() + K.Cosine(period=Fixed(2.0), name="tide"))
    return sg.compare_models(gp, T, Y + 0.4 * X.real, X=X)


def test_the_terms_and_regressors_that_made_the_data_are_included(subsets):
    assert len(subsets.table) == 16
    assert subsets.best == "matern32 + real"
    prior, posterior = subsets.inclusion.prior, subsets.inclusion.posterior
    assert (prior == 0.5).all()
    assert (posterior[["matern32", "real"]] > 0.99).all()
    assert (posterior[["tide", "idle"]] < 0.3).all()
    with_tide = subsets.table.index.str.contains("tide")
    assert_allclose(posterior["tide"], subsets.table.probability[with_tide].sum())


def test_averaged_components_add_up_and_absent_effects_are_zero(subsets):
    new, rows = [10.0, 70.0], np.array([[1.0, 2.0], [-1.0, 0.5]])
    parts = subsets.components(new, X=rows, draws=50)
    rest = subsets.predict(new, X=rows, draws=50).mean - sum(part.mean for part in parts.values())
    assert_allclose(rest[0], rest[1])  # the mean
    idle = subsets.predict(new, component="idle", X=rows, draws=50)
    assert_allclose([idle.mean, idle.var], [parts["idle"].mean, parts["idle"].var])
    assert not np.any(idle.interval(0.5))
    assert_allclose(subsets.coefficients(draws=50)["mean"]["idle"], idle.mean[0] / 2)
    assert (subsets.sample(new, 40, rng=0, component="tide") == 0).mean() > 0.5


def test_an_array_s_columns_keep_their_places_whichever_a_model_uses():
    gp = known(K.Matern32(Fixed(1.0), Fixed(5.0)))
    found = sg.compare_models([(gp, "x1")], T, Y, X=X.to_numpy())
    alone = gp.condition(T, Y, X=X.idle).predict([5.0], X=[2.0])
    assert_allclose(found.predict([5.0], X=[[9.0, 2.0]]).mean, alone.mean)


@pytest.mark.parametrize("weights", ["probability", "stacking"])
def test_without_free_parameters_everything_is_in_closed_form(weights):
    models = {length: known(K.Matern32(Fixed(1.0), Fixed(length))) for length in (4.0, 6.5)}
    found = sg.compare_models(models, T, Y, weights=weights)
    table, each = found.table.loc[["4.0", "6.5"]], [gp.condition(T, Y) for gp in models.values()]
    assert_allclose(table.probability, special.softmax([own.log_likelihood for own in each]))
    densities = np.array([own.loo().log_density for own in each])
    assert_allclose(table.loo, densities.sum(axis=1))
    assert_allclose(table.loo_se, 80 * stats.sem(densities, axis=1))
    assert_allclose(table.gap_se.max(), 80 * stats.sem(densities[0] - densities[1]))
    means = [own.forecast(3).mean for own in each]
    assert_allclose(found.forecast(3).mean, table[weights] @ np.array(means))


def test_stacking_finds_the_shares_of_a_mixture():
    rng = np.random.default_rng(0)
    values = rng.normal(np.where(rng.random(5000) < 0.3, -3.0, 3.0))
    densities = stats.norm.logpdf(values, np.array([[-3.0], [3.0], [30.0]]))
    assert_allclose(stack(densities), [0.3, 0.7, 0.0], atol=0.02)


def test_a_value_that_alone_sets_a_coefficient_is_scored_in_no_model():
    gp = known(K.Matern32(Fixed(1.0), Fixed(5.0)))
    table = sg.compare_models(gp, T, Y, X={"spike": np.arange(80) == 9}, keep="matern32").table
    assert_allclose(table.loo["matern32"], np.delete(gp.condition(T, Y).loo().log_density, 9).sum())


@pytest.mark.parametrize(
    ("models", "options", "error", "message"),
    [
        ([], {}, ValueError, "from 1 to 256"),
        ([K.Matern12()], {}, TypeError, r"models\[0\] must be a GP"),
        ([(sg.GP(K.SHO()), ["rain"])], {"X": X}, ValueError, "names the column 'rain'"),
        (sg.GP(K.SHO()), {"keep": "trend"}, ValueError, "keep must name some of"),
        (sg.GP(K.SHO()), {"X": np.eye(80, 20)}, ValueError, "the limit is 256"),
        (sg.GP(K.SHO()), {"weights": "aic"}, ValueError, "weights must be"),
    ],
)
def test_bad_requests_are_named(models, options, error, message):
    with pytest.raises(error, match=message):
        sg.compare_models(models, T, Y, **options)
