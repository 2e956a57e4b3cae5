"""Each likelihood's integrals against adaptive quadrature of scipy's densities."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from statespace_gp import likelihoods as L
from statespace_gp.likelihoods.base import Normal


def belief(mean, var):
    return Normal(np.array([mean], float), np.array([var], float))


def assert_matches(likelihood, log_density, y, scale, mean, var, centre, width):
    """The grid is fine near the belief, near the likelihood's own peak, and between them."""
    sd, spread = var**0.5, np.sinh(np.linspace(-8, 8, 20_001)) / 30
    between = np.linspace(mean, centre, 20_001)
    f = np.unique(np.concatenate([mean + sd * spread, centre + width * spread, between]))
    with np.errstate(over="ignore"):
        logs = log_density(f) + stats.norm.logpdf(f, mean, sd)
    weights = np.exp(logs - logs.max())
    total = integrate.trapezoid(weights, f)
    first = integrate.trapezoid(weights * f, f) / total
    second = integrate.trapezoid(weights * (f - first) ** 2, f) / total

    value, slope, precision = likelihood.tilt(np.array([y]), np.array([scale]), belief(mean, var))
    assert value.item() == pytest.approx(logs.max() + np.log(total), abs=2e-5, rel=1e-7)
    assert mean + var * slope.item() == pytest.approx(first, abs=1e-4 * second**0.5)
    assert 1 / (1 / var + precision.item()) == pytest.approx(second, rel=2e-4)


VARIANCES = st.floats(-4, 3).map(lambda power: 10**power)


@given(st.sampled_from([0.0, 1.0]), st.floats(-60, 60), VARIANCES)
def test_probit_moments(y, mean, var):
    def log_density(f):
        return special.log_ndtr((2 * y - 1) * f)

    assert_matches(L.Bernoulli(), log_density, y, 1.0, mean, var, 0.0, 1.0)


@given(st.sampled_from([0.0, 1.0, 7.0, 5000.0]), st.floats(-30, 12), VARIANCES, st.floats(0.1, 9))
def test_poisson_moments(y, mean, var, exposure):
    def log_density(f):
        return y * (f + np.log(exposure)) - exposure * np.exp(f) - special.gammaln(y + 1)

    centre = np.log((y + 0.5) / exposure)
    assert_matches(L.Poisson(), log_density, y, exposure, mean, var, centre, (y + 1) ** -0.5)


@given(st.sampled_from([0.7, 1.0, 4.0, 30.0, 900.0]), st.floats(-80, 80), VARIANCES)
def test_student_moments(df, y, var):
    def log_density(f):
        return stats.t.logpdf(y, df, f, 0.5)

    assert_matches(L.StudentT(df), log_density, y, 0.5, 0.0, var, y, 0.5)


def test_class_probabilities_are_gaussian_orthants():
    mean, var = np.array([0.3, -1.0, 2.0]), np.array([0.1, 9.0, 2.0])
    chances = L.Categorical(3).moments(np.ones(1), belief(mean, var))[0][0]
    for k in range(3):
        contrast = np.delete(np.eye(3), k, 0) - np.eye(3)[k]
        gaps = stats.multivariate_normal(contrast @ mean, contrast * (1 + var) @ contrast.T)
        assert chances[k] == pytest.approx(gaps.cdf([0, 0]), abs=2e-5)


@given(st.floats(-40, 40), VARIANCES, VARIANCES)
def test_two_classes_are_a_probit_of_their_difference(mean, first, second):
    y, total = np.ones(1), 2 + first + second
    many = L.Categorical(2).log_density(y, y, belief([0, mean], [first, second]))
    two = L.Bernoulli().log_density(y, y, belief(mean, total - 1))
    assert many == pytest.approx(two, abs=1e-7)


@pytest.mark.parametrize("level", [0.5, 0.99])
@pytest.mark.parametrize(
    ("mean", "var"), [(-4, 0.5), (1, 0.0), (1, 0.04), (0, 6), (9, 1e-4), (7, 1)]
)
def test_count_intervals_are_the_least_counts_that_reach_their_shares(mean, var, level):
    z = np.linspace(-8, 8, 40_001)
    rates, weights = 2 * np.exp(mean + var**0.5 * z), special.softmax(-0.5 * z**2)
    ends = L.Poisson().interval(np.array([2.0]), belief(mean, var), level)
    for count, share in zip(ends, (0.5 - level / 2, 0.5 + level / 2), strict=True):
        below, reached = (weights @ stats.poisson.cdf(k, rates) for k in (count - 1, count))
        assert below - 1e-5 < share < reached + 1e-5


@pytest.mark.parametrize("df", [0.6, 1.0, 4.0, 500.0])
@pytest.mark.parametrize("var", [0.0, 0.3, 20.0])
def test_student_intervals_hold_their_share(df, var):
    z = np.linspace(-8, 8, 4001)
    low, high = L.StudentT(df).interval(np.array([0.5]), belief(1.0, var), 0.99)
    errors = stats.t(df, 1.0 + var**0.5 * z, 0.5)
    share = special.softmax(-0.5 * z**2) @ (errors.cdf(high) - errors.cdf(low))
    assert share == pytest.approx(0.99, abs=1e-5)
