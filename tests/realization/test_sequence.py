import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import solve_discrete_are, solve_discrete_lyapunov, svdvals, toeplitz
from scipy.signal import lfilter
from statsmodels.tsa.arima_process import arma_acovf

import statespace_gp as sg

LAGS = np.arange(100)
seeds = st.integers(0, 2**32)


def powers(F, H, G, count=100):
    return np.array([H @ np.linalg.matrix_power(F, lag) @ G for lag in range(count)])


def arma(ar, ma):
    return arma_acovf(np.array(ar, float), np.array(ma, float), 100)


def random_polynomial(degree, rng):
    pairs = rng.uniform(0.3, 0.95, degree // 2) * np.exp(1j * rng.uniform(0, np.pi, degree // 2))
    single = rng.uniform(0.3, 0.95, degree % 2) * rng.choice([-1, 1])
    return np.atleast_1d(np.poly([*pairs, *pairs.conj(), *single]).real)


def random_varma(order, d, rng):
    A, B, C, D = (rng.standard_normal(s) for s in [(order, order), (order, d), (d, order), (d, d)])
    A *= rng.uniform(0.5, 0.95) / np.abs(np.linalg.eigvals(A)).max()
    P = solve_discrete_lyapunov(A, B @ B.T)
    return np.concatenate([[C @ P @ C.T + D @ D.T], powers(A, C, A @ P @ C.T + B @ D.T, 99)])


def assert_all_forms_give(model, R):
    R, sd = np.reshape(R, (len(R), len(model.H), -1)), np.outer(model.sd, model.sd)
    forward, backward, form = model.forward(), model.backward(), model.innovations()
    later = powers(form.A, form.C, form.A @ form.C.T + form.K @ form.covariance, len(R) - 1)
    for found in (
        model.autocovariance(len(R)).reshape(R.shape),
        powers(model.F, model.H, model.G, len(R)),
        powers(forward.F, forward.H, forward.G, len(R)),
        powers(backward.F, backward.H, backward.G, len(R)).swapaxes(1, 2),
        np.concatenate([[form.C @ form.C.T + form.covariance], later]),
    ):
        assert_allclose(found / sd, R / sd, atol=1e-9, rtol=0)
    for markov in (forward, backward):
        assert np.linalg.eigvalsh(markov.Q)[0] > -1e-5


@given(st.integers(0, 5), st.integers(0, 5), seeds)
def test_arma_comes_back_with_its_order_and_the_lags_not_given(p, q, seed):
    rng = np.random.default_rng(seed)
    R = arma(random_polynomial(p, rng), random_polynomial(q, rng))
    model = sg.realize(R[:25])
    assert (model.order, len(model.F)) == (max(p, q), max(p, q + 1))
    assert_all_forms_give(model, R)


@given(st.integers(1, 6), st.integers(2, 3), seeds)
def test_varma_comes_back_whatever_the_units(order, d, seed):
    rng = np.random.default_rng(seed)
    scale = 10 ** rng.uniform(-9, 9, d)
    R = random_varma(order, d, rng) * np.outer(scale, scale)
    model = sg.realize(R[:20])
    assert (model.order, len(model.F)) == (order, order + d)
    assert_all_forms_give(model, R)


@pytest.mark.parametrize(
    ("R", "given_lags", "order"),
    [
        (3.0 * (LAGS == 0), 1, 0),
        (3.0 * (LAGS == 0), 9, 0),
        (0.5**LAGS, 2, 1),
        (arma([1], [1, 0.5]), 3, 1),
        (arma([1, -0.5, 0.3], [1, 0.4]), 5, 2),
        (arma([1], [1, 1]), 20, 1),
        (arma([1], [1, -2, 1]), 20, 2),
        (arma([1, -0.5], [1, 0.9999]), 20, 1),
        (arma(np.poly([0.9] * 3), [1]), 30, 3),
        (np.cos(0.7 * LAGS), 3, 2),
        (np.cos(0.7 * LAGS) + 0.8**LAGS + (LAGS == 0), 20, 3),
        (np.ones(100), 5, 1),
        (0.7 ** LAGS[:, None, None] * np.array([[1, 2], [2, 4]]), 10, 1),
    ],
)
def test_degenerate_sequences_come_back(R, given_lags, order):
    model = sg.realize(R[:given_lags])
    assert model.order == order == len(model.poles) == len(model.canonical_correlations)
    assert_all_forms_give(model, R)


def test_a_spectrum_that_underflows_is_still_a_covariance():
    R = np.exp(-(LAGS**2) / 50)
    assert_allclose(sg.realize(R).autocovariance(100), R, atol=1e-9)


def test_the_lag_runs_forward_in_time():
    """The second output repeats the first a step later, so E[y2[n+1] y1[n]] = 1."""
    R = np.zeros((6, 2, 2))
    R[0], R[1, 1, 0] = np.diag([1, 1.01]), 1.0
    model = sg.realize(R)
    assert_allclose(model.autocovariance([1, -1]), [R[1], R[1].T], atol=1e-12)
    y = model.sample(200, rng=0)
    assert np.std(y[1:, 1] - y[:-1, 0]) == pytest.approx(0.1, rel=0.2)


def test_poles_of_a_moving_average_are_exactly_zero():
    model = sg.realize(arma([1, -0.6], [1, 0.5, 0.2, -0.3, 0.4]))
    assert_allclose(model.poles, [0.6, 0, 0, 0], atol=1e-10)


def test_canonical_correlations_are_those_of_a_long_past_and_future():
    R = arma([1, -0.5, 0.3], [1, 0.4, 0.2, 0.1])
    white = np.linalg.inv(np.linalg.cholesky(toeplitz(R[:50])))
    expected = svdvals(white @ toeplitz(R)[50:, :50] @ white.T)[:3]
    assert_allclose(sg.realize(R).canonical_correlations, expected, atol=1e-10)


def test_mutual_information_has_its_closed_form():
    assert sg.realize(0.8**LAGS).mutual_information == pytest.approx(-0.5 * np.log(1 - 0.64))
    assert sg.realize(np.cos(LAGS) + (LAGS == 0)).mutual_information == np.inf


def test_forward_and_backward_states_are_paired_by_the_correlations():
    model = sg.realize(random_varma(3, 2, np.random.default_rng(1)))
    forward, backward = model.forward(), model.backward()
    correlations = forward.canonical_correlations
    assert_allclose(correlations[:2], 1)
    assert_allclose(forward.F * correlations[:, None], backward.F.T * correlations, atol=1e-10)
    assert_allclose(
        np.linalg.eigvals(np.linalg.solve(model.P_max, model.P_min)).real.min(),
        correlations[-1] ** 2,
    )


def test_innovations_are_those_of_the_kalman_filter():
    model = sg.realize(random_varma(3, 2, np.random.default_rng(2)))
    noisy = model.markov((model.P_min + model.P_max) / 2)
    error = solve_discrete_are(noisy.F.T, noisy.H.T, noisy.Q, np.zeros((2, 2)))
    assert_allclose(model.innovations().covariance, noisy.H @ error @ noisy.H.T, rtol=1e-7)


def test_the_extremes_are_the_invertible_and_the_reversed_moving_average():
    model = sg.realize(arma([1], [1, 0.5]))
    for P, first_response in [(model.P_min, 1.0), (model.P_max, 0.5)]:
        markov = model.markov(P)
        assert_allclose(markov.H @ markov.Q @ markov.H.T, first_response**2)
        assert_allclose(markov.G, model.G, atol=1e-12)
    with pytest.raises(ValueError, match="negative eigenvalue"):
        model.markov(2 * model.P_max - model.P_min)
    with pytest.raises(ValueError, match="differs from G"):
        model.markov(2 * model.P_min)


def test_sample_covariances_are_reproduced_or_reduced():
    y = lfilter([1], [1, -1.5, 0.8], np.random.default_rng(0).standard_normal(20_000))
    R = np.array([y[lag:] @ y[: len(y) - lag] / len(y) for lag in range(30)])
    assert_all_forms_give(sg.realize(R), R)
    reduced = sg.realize(R, order=2)
    assert_allclose(reduced.poles, np.roots([1, -1.5, 0.8]), atol=0.02)
    assert reduced.autocovariance([0]) == pytest.approx(R[0])


@pytest.mark.parametrize(
    ("R", "reason"),
    [
        ([1, 0.9, 0, 0], "not positive definite. Lags 0 to 2"),
        ([1, 0.5, 1.2], "correlation of 1.2 at lag 2"),
        ([-1, 0], "positive variances"),
        ([1, np.nan], "finite, got nan at lag 1"),
        ([[[1, 0.5], [0.2, 1]]], "not symmetric"),
        (np.ones((3, 2)), "shape"),
        ([], "shape"),
        (1.0, "shape"),
    ],
)
def test_what_is_no_covariance_is_refused_with_the_reason(R, reason):
    with pytest.raises(ValueError, match=reason):
        sg.realize(R)
