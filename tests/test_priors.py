"""Priors against scipy.stats."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from statespace_gp import priors

PAIRS = [
    (priors.Normal(-1.0, 2.0), stats.norm(-1.0, 2.0)),
    (priors.LogNormal(0.5, 0.7), stats.lognorm(0.7, scale=np.exp(0.5))),
    (priors.HalfNormal(3.0), stats.halfnorm(scale=3.0)),
    (priors.HalfCauchy(0.2), stats.halfcauchy(scale=0.2)),
    (priors.Gamma(2.5, 4.0), stats.gamma(2.5, scale=4.0)),
    (priors.InverseGamma(3.0, 5.0), stats.invgamma(3.0, scale=5.0)),
    (priors.Uniform(-2.0, 5.0), stats.uniform(-2.0, 7.0)),
    (priors.LogUniform(0.1, 50.0), stats.loguniform(0.1, 50.0)),
]


@pytest.mark.parametrize(("prior", "peer"), PAIRS, ids=[repr(prior) for prior, _ in PAIRS])
def test_density_support_and_draws_agree_with_scipy(prior, peer):
    values = peer.ppf([1e-6, 0.1, 0.5, 0.9, 1 - 1e-6])
    assert_allclose([prior.log_density(value) for value in values], peer.logpdf(values))
    assert prior.support == peer.support()
    assert stats.kstest(prior.sample(rng=0, size=5000), peer.cdf).pvalue > 0.01


def test_numpy_numbers_show_as_plain_ones():
    assert repr(priors.LogNormal(np.log(1.0), 2)) == "LogNormal(mu=0.0, sigma=2.0)"


@pytest.mark.parametrize(
    ("kind", "arguments", "error", "message"),
    [
        (priors.Normal, (0.0, 0.0), ValueError, "sigma must be finite and positive"),
        (priors.Normal, (np.nan, 1.0), ValueError, "mu must be finite"),
        (priors.Gamma, ("2",), TypeError, "shape must be a number"),
        (priors.Uniform, (1.0, 1.0), ValueError, "low must be less than high"),
    ],
)
def test_bad_arguments_are_named(kind, arguments, error, message):
    with pytest.raises(error, match=message):
        kind(*arguments)
