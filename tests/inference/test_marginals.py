"""Mixtures against scipy's root finder and the law of total variance."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from statespace_gp.inference.marginals import mix
from statespace_gp.inference.prediction import Prediction


def mixture(means, sds, weights=None):
    t = np.arange(float(means.shape[1]))
    return mix([Prediction(t, m, s**2) for m, s in zip(means, sds, strict=True)], weights)


@pytest.mark.parametrize("level", [0.1, 0.95, 1 - 1e-9])
@pytest.mark.parametrize("spread", [0.01, 1.0, 100.0])
def test_intervals_are_the_quantiles_of_the_mixture(level, spread):
    rng = np.random.default_rng(0)
    means, sds = spread * rng.normal(size=(7, 5)), rng.lognormal(0, 1.5, (7, 5))
    weights = rng.dirichlet(np.ones(7))
    found = mixture(means, sds, weights).interval(level)

    def excess(x, j, tail):
        return weights @ tail(x, means[:, j], sds[:, j]) - (1 - level) / 2

    for end, tail in zip(found, (stats.norm.cdf, stats.norm.sf), strict=True):
        expected = [optimize.brentq(excess, -1e4, 1e4, (j, tail)) for j in range(5)]
        assert_allclose(end, expected, rtol=1e-7, atol=1e-8)


def test_the_variance_keeps_its_digits_beside_a_large_mean():
    found = mixture(1e9 + np.array([[-1.0], [1.0]]), np.full((2, 1), 2.0))
    assert (found.mean.item(), found.var.item()) == (1e9, 5.0)


def test_members_without_variance_are_points():
    low, high = mixture(np.array([[0.0, 5], [1, 5], [2, 5]]), np.zeros((3, 2))).interval(0.5)
    assert_allclose([low, high], [[0, 5], [2, 5]], atol=1e-12)
