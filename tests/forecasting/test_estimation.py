"""The structural model's filter and search agree with its covariance, written out in full."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import multivariate_normal

from statespace_gp.core.problem import make_series, split
from statespace_gp.forecasting.estimation import (
    Problem,
    extrapolate,
    find_mode,
    log_density,
    residuals,
)
from statespace_gp.forecasting.structure import structure

RNG = np.random.default_rng(0)
T = np.append(0.0, RNG.uniform(0.5, 1.5, 44).cumsum())
Y = 0.1 * T + np.sin(np.pi * T / 2) + RNG.normal(0, 0.5, 45)
N, VAGUE = 40, 30.0


def series(rows):
    values = np.where(np.arange(45) < N, Y, np.nan)
    return make_series(np.diff(T, prepend=0.0)[rows], values[rows, None], np.zeros(1))


@pytest.fixture(params=[40, 1000], ids=["short", "long"])
def problem(request):
    return Problem(structure(request.param, (4.0,)), series(slice(N)), VAGUE)


def covariance(problem, x):
    rates = -split(problem.structure.model.values)[0].diagonal()
    lag, first = np.abs(T - T[:, None]), np.minimum(T, T[:, None])

    def integrated(r):
        decays = np.exp(-r * T)
        return (2 * r * first - 1 + decays + decays[:, None] - np.exp(-r * lag)) / r**2

    season = np.cos(np.pi * lag / 2) + 2**-1.3 * np.cos(np.pi * lag)
    terms = {
        "noise": np.eye(len(T)),
        "level": first,
        "fast slope": integrated(rates[1]),
        "slow slope": integrated(rates[2]),
        "steady slope": np.outer(T, T),
        "short-term": np.exp(-rates[4] * lag),
        "medium-term": np.exp(-rates[5] * lag),
        "intermediate": np.exp(-rates[6] * lag),
        "smooth": (1 + rates[8] / 2 * lag) * np.exp(-rates[8] / 2 * lag),
        "season 4": season,
        "season 4 drift": season * first,
    }
    sources = zip(problem.structure.sources, np.exp(2 * x), strict=True)
    return VAGUE + sum(variance * terms[name] for name, variance in sources)


def dense_log_density(problem, x):
    offset = x - problem.structure.centre
    likelihood = multivariate_normal(cov=covariance(problem, x)[:N, :N]).logpdf(Y[:N])
    return (
        likelihood + N / 2 * np.log(2 * np.pi) - offset @ problem.structure.precision @ offset / 2
    )


def test_the_search_ends_at_the_mode_of_the_dense_posterior(problem):
    start = problem.structure.centre
    assert log_density(problem, start)[0] == pytest.approx(dense_log_density(problem, start))
    best = minimize(lambda x: -dense_log_density(problem, x), start, tol=1e-2)
    assert dense_log_density(problem, find_mode(problem, start).x) > -best.fun - 0.1


def test_forecasts_and_residuals_are_those_of_the_dense_process(problem):
    x = problem.structure.centre + 0.3
    K = covariance(problem, x)
    inverse = np.linalg.inv(K[:N, :N])
    mean, variance = extrapolate(problem, series(slice(N, None)), x)
    np.testing.assert_allclose(mean, K[N:, :N] @ inverse @ Y[:N])
    left = K[N:, N:] - K[N:, :N] @ inverse @ K[:N, N:]
    np.testing.assert_allclose(variance + np.exp(2 * x[0]), left.diagonal())
    scores = (inverse @ Y[:N]) ** 2 / inverse.diagonal()
    np.testing.assert_allclose(residuals(problem, x).given_others, scores, atol=1e-7)
