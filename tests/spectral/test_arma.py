"""The ARMA likelihood and sampler, against dense algebra, enumeration and calibration."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.signal import lfilter
from scipy.special import logsumexp

import statespace_gp as sg
from statespace_gp import kernels as K
from statespace_gp import spectral
from statespace_gp.spectral.arma import roots
from statespace_gp.spectral.arma import sampler as arma
from statespace_gp.spectral.arma.draws import arma_kernel
from statespace_gp.spectral.arma.likelihood import evaluate, prepare
from statespace_gp.spectral.gaps import Gaps

ORDERS = list(product(range(3), repeat=2))
ORDER_PRIOR = np.array([((1 + p) * (1 + q)) ** -2.0 for p, q in ORDERS])


def from_prior(order, uniforms):
    """The coefficients c of 1 - c[0] z - c[1] z^2, from three uniform numbers for each draw."""
    first, last, which = uniforms.T
    if order < 2:
        return np.column_stack([(2 * last - 1) * order, 0 * last])
    first = np.where(which < 0.5, 2 * first - 1, np.tanh(0.15 * stats.norm.ppf(first)))
    return np.column_stack([first * (2 - 2 * last), 2 * last - 1])


def covariance_matrices(ar, ma, times):
    """By Lyapunov's equation, for each row of `ar` and `ma` and unit innovations."""
    F, shock = np.tile(np.eye(3, k=1), (len(ar), 1, 1)), np.insert(-ma, 0, 1.0, 1)
    F[:, :2, 0] = ar
    system = np.eye(9) - np.einsum("nij,nkl->nikjl", F, F).reshape(-1, 9, 9)
    P = np.linalg.solve(system, np.einsum("ni,nj->nij", shock, shock).reshape(-1, 9, 1))
    column, R = P.reshape(-1, 3, 3)[:, :, :1], []
    for _ in range(times[-1] + 1):
        R.append(column[:, 0, 0])
        column = F @ column
    return np.transpose(R)[:, np.abs(times[:, None] - times)]


def dense_log_likelihood(ar, ma, y):
    """With flat priors on the mean and the log variance, up to a constant."""
    times = np.flatnonzero(~np.isnan(y))
    C, columns = covariance_matrices(ar, ma, times), np.column_stack([y[times] ** 0, y[times]])
    G = columns.T @ np.linalg.solve(C, columns[None])
    squares = G[:, 1, 1] - G[:, 0, 1] ** 2 / G[:, 0, 0]
    return -(np.linalg.slogdet(C)[1] + np.log(G[:, 0, 0]) + (len(times) - 1) * np.log(squares)) / 2


@pytest.mark.parametrize("n", [15, 700])
@pytest.mark.parametrize("size", [0.3, 2.0])
def test_the_likelihood_is_the_dense_one(n, size):
    rng = np.random.default_rng(n)
    y = 3 + lfilter([1, 0.5], [1, -0.7], rng.standard_normal(n))
    for p, q in [(0, 0), (2, 0), (0, 2), (1, 1), (2, 2)]:
        u = size * rng.standard_normal(p + q)
        pairs = (np.append(np.tanh(own), [0, 0])[:2] for own in (u[:p], u[p:]))
        ar, ma = (np.array([[a * (1 - b), b]]) for a, b in pairs)
        found = evaluate(prepare(y), u, p).log_likelihood
        assert found == pytest.approx(dense_log_likelihood(ar, ma, y)[0], abs=1e-6)


@pytest.mark.parametrize("n", [100, 50_000])
@pytest.mark.parametrize(("p", "q"), [(1, 0), (0, 3), (5, 2), (14, 4)])
def test_the_likelihood_is_the_kalman_filters(n, p, q):
    """The long series is known only by its ends and its sums of lagged products."""
    rng = np.random.default_rng(p)
    u, y = 0.6 * rng.standard_normal(p + q), lfilter([1], [1, -0.7], rng.standard_normal(n)) + 2
    found = evaluate(prepare(y), u, p)
    variance = found.squares / n
    gp = sg.GP(arma_kernel(u, p, variance), noise=0.0, mean=found.mean)
    # Undo the integrals over the mean and the variance.
    profile = found.log_likelihood + np.log(found.precision / found.squares) / 2
    expected = profile + n / 2 * (np.log(n / (2 * np.pi)) - 1)
    assert gp.log_likelihood(y) == pytest.approx(expected, rel=1e-10)


def test_a_gap_in_a_long_series_is_drawn_given_all_the_rest():
    kernel, rng = K.ARMA([1.2, -0.8], [0.7], 1.0), np.random.default_rng(0)
    gp, t = sg.GP(kernel, noise=0.0, mean=2.0), np.arange(3000)
    y, missing = gp.sample(t, rng=rng), [0, 900, 901, 902, 2500]
    y[missing] = np.nan
    gaps, expected = Gaps(y), gp.condition(t, y).predict(missing)
    draws = np.array([gaps.fill(kernel, 2.0, rng)[missing] for _ in range(400)])
    assert_allclose((draws.mean(0) - expected.mean) / expected.sd, 0, atol=0.2)
    assert_allclose(draws.std(0), expected.sd, rtol=0.12)


@pytest.mark.parametrize(("missing", "guided"), [([], False), ([3, 4, 11, 17], False), ([], True)])
def test_the_chains_agree_with_enumeration_of_nine_orders(missing, guided, monkeypatch):
    """If `guided`, by Whittle's likelihood, which is far from the exact one at this length."""
    monkeypatch.setattr(arma, "_LONG", 22 if guided else 23)
    rng = np.random.default_rng(3)
    y = np.sin(1.2 * np.arange(22)) + 0.6 * rng.standard_normal(22)
    y[missing] = np.nan
    uniforms = stats.qmc.Sobol(6, seed=0).random(2**13)
    evidence, last_ar = [], []
    for p, q in ORDERS:
        own = uniforms[: 2 ** (9 + p + q)]
        ar, ma = from_prior(p, own[:, :3]), from_prior(q, own[:, 3:])
        heights = dense_log_likelihood(ar, ma, y)
        evidence.append(logsumexp(heights) - np.log(len(own)))
        last_ar.append(np.exp(heights - logsumexp(heights)) @ ar[:, 1])
    joint = evidence + np.log(ORDER_PRIOR)
    expected = np.exp(joint - logsumexp(joint))

    sampler = arma.ArmaSampler(y, (2, 2), rng)
    sampler.extend()
    sampler.adapt()
    close = np.array([0.4, -1.0, 0.3, -0.6]), 2  # complex poles, with zeros behind them
    sampler.maps = sampler.maps._replace(pairs=roots.map_pairs([close], len(y)))
    assert len(sampler.maps.pairs.sizes) == 1
    for _ in range(15 if missing or guided else 40):
        draws = sampler.extend()
    assert bool(sampler.targets[0].bins.size) == guided
    shares = [(draws.orders == order).all(1).mean() for order in ORDERS]
    assert_allclose(shares, expected, atol=0.025)
    assert -draws.polynomials[0][:, 2].mean() == pytest.approx(expected @ last_ar, abs=0.025)
    if not missing:
        found = sampler.log_evidence(sampler.completions[0].series)
        assert found == pytest.approx(logsumexp(joint) + 2 * np.log(6 / np.pi**2), abs=0.2)


def test_the_truth_has_a_uniform_rank_when_it_is_drawn_from_the_prior():
    """Simulation-based calibration. Flat priors on the mean and scale are calibrated too."""
    rng, freq, ranks = np.random.default_rng(0), np.array([0.02, 0.2, 0.45]), []
    z = np.exp(2j * np.pi * np.outer([1, 2], freq))
    for _ in range(120):
        order = ORDERS[rng.choice(9, p=ORDER_PRIOR / ORDER_PRIOR.sum())]
        ar, ma = (from_prior(k, rng.random((1, 3))) for k in order)
        y = np.linalg.cholesky(covariance_matrices(ar, ma, np.arange(30))[0]) @ rng.normal(size=30)
        truth = 2 * np.abs((1 - ma @ z) / (1 - ar @ z)) ** 2
        draws = spectral.fit(y, method="arma", max_order=(2, 2), rng=rng).draws(freq)
        ranks.append((draws < truth).mean(0))
    assert min(stats.kstest(own, "uniform").pvalue for own in np.transpose(ranks)) > 0.01
