import numpy as np
import pandas as pd
import pytest
from scipy.integrate import trapezoid

import statespace_gp as sg
from statespace_gp import kernels as K

KL = "karhunen-loeve"
RNG = np.random.default_rng(0)
T = np.sort(RNG.uniform(0.5, 20, 300))
KERNELS = [
    K.Matern32(2.0, 1.5),
    K.SHO(1.0, 3.0, 5.0) * K.Matern12(1.0, 9.0) + K.Matern52(0.5, 2.0),
    K.Trend(1, 0.7),
    K.Trend(3, 0.02) + K.Matern12(1.0, 1.0),
]


def dense(kernel, s, t):
    return kernel.matrix(s[:, None], t)


@pytest.mark.parametrize("most_dense", [0, 100])
@pytest.mark.parametrize("noise", [0.0, 0.3])
@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_pugachevs_expansion_is_the_dense_ldl_factorisation(kernel, noise, most_dense, monkeypatch):
    monkeypatch.setattr("statespace_gp.jobs.expansion._MOST_DENSE", most_dense)
    t, new, y = T[::10], np.array([25.0, 0.1, 7.7]), np.sin(T[::10])
    root = np.linalg.cholesky(dense(kernel, t, t) + noise**2 * np.eye(len(t)))
    L, D = root / root.diagonal(), root.diagonal() ** 2
    expansion = sg.canonical_expansion(sg.GP(kernel, noise=noise, mean=3.0), t)
    assert expansion.dispersions == pytest.approx(D, rel=1e-8)
    assert expansion.functions() == pytest.approx(L, abs=1e-7)
    between = np.linalg.solve(L, dense(kernel, t, new)).T / D
    assert expansion.functions(new) == pytest.approx(between, abs=1e-7)
    assert expansion.coefficients(y) == pytest.approx(np.linalg.solve(L, y - 3), abs=1e-7)
    assert expansion.series(expansion.coefficients(y)) == pytest.approx(y, abs=1e-7)
    assert expansion.kernel() == pytest.approx(root @ root.T, rel=1e-7, abs=1e-9)


def test_a_finite_triangular_expansion_defines_the_covariance_that_its_times_explain():
    kernel, t = KERNELS[0], T[::30]
    expansion, cross = sg.canonical_expansion(kernel, t, 4), dense(kernel, t[:4], T)
    explained = cross.T @ np.linalg.solve(dense(kernel, t[:4], t[:4]), cross)
    assert expansion.kernel(T, T[:7]) == pytest.approx(explained[:, :7], abs=1e-10)


def test_brownian_motions_triangular_coefficients_are_its_increments():
    expansion = sg.canonical_expansion(K.Trend(1, 2.0), [3.0, 0.0, 1.0])
    assert expansion.dispersions == pytest.approx([4.0, 8.0])
    assert expansion.coefficients([5.0, 0.0, 2.0]) == pytest.approx([2.0, 3.0])
    assert (
        pytest.approx(np.array([[0.5, 1, 1], [0, 0.5, 1]]))
        == expansion.functions([0.5, 2.0, 9.0]).T
    )


def test_brownian_motion_has_its_known_eigenvalues_and_sines_at_100000_times():
    expansion = sg.canonical_expansion(K.Trend(1, 1.0), np.linspace(0, 1, 100_000), 20, KL)
    rates, t = (np.arange(20) + 0.5) * np.pi, RNG.random(50)
    assert expansion.dispersions == pytest.approx(rates**-2, rel=1e-6)
    assert expansion.functions(t) == pytest.approx(2**0.5 * np.sin(t[:, None] * rates), abs=1e-5)


@pytest.mark.parametrize("n", [30, 300])
@pytest.mark.parametrize("kernel", [*KERNELS, K.SquaredExponential(1.0, 3.0)], ids=repr)
def test_karhunen_loeve_terms_are_the_dense_eigenpairs(kernel, n):
    t, order = T[:: 300 // n], RNG.permutation(n)
    weights = trapezoid(np.eye(n), t)
    values, vectors = np.linalg.eigh(dense(kernel, t, t) * np.outer(weights, weights) ** 0.5)
    values, functions = values[:-13:-1], vectors[:, :-13:-1] / weights[:, None] ** 0.5
    expansion = sg.canonical_expansion(kernel, t[order], 12, KL)
    tolerance = 1e-3 if kernel.approximate else 1e-7
    assert expansion.dispersions == pytest.approx(values, rel=tolerance)
    assert abs(expansion.functions()) == pytest.approx(abs(functions[order]), abs=tolerance)
    assert expansion.kernel(t) == pytest.approx(functions * values @ functions.T, abs=1e-6)
    path = expansion.series(np.arange(12.0))
    assert expansion.coefficients(path) == pytest.approx(np.arange(12.0), abs=1e-5)


@pytest.mark.parametrize("first", [3.0, 2000.0])
@pytest.mark.parametrize(
    "kernel", [K.Trend(3, 1.0), K.DampedTrend(1.0, 3.0), K.DiscreteTrend(2, 1.0)], ids=repr
)
def test_every_trend_starts_from_rest_at_time_zero(kernel, first):
    t = first + np.array([0.0, 1, 2, 500, 1000])
    expansion = sg.canonical_expansion(kernel, t, 1)
    assert expansion.kernel(t[:1], t) == pytest.approx(dense(kernel, t[:1], t), rel=1e-9)


def test_a_kernel_of_finite_rank_has_that_many_terms():
    kernel = K.Cosine(1.0, 3.0) + K.Constant(2.0)
    expansion = sg.canonical_expansion(kernel, T, method=KL)
    assert len(expansion.dispersions) == 3
    assert expansion.kernel([-5.0], [40.0])[0, 0] == pytest.approx(kernel(45.0))


@pytest.mark.parametrize("method", ["pugachev", KL])
def test_dates_and_kernels_on_a_grid_are_expanded_in_full(method):
    days, kernel = np.array([0, 1, 2, 5, 6, 9]), K.ARMA([0.6], [0.3], 1.0)
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    expansion = sg.canonical_expansion(kernel, dates, method=method)
    assert expansion.kernel(dates[::-1], dates) == pytest.approx(kernel(days[::-1, None] - days))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((KERNELS[0], [1.0, 2.0, 1.0]), "no time twice, got 1.0 at position 2"),
        ((KERNELS[0], [1.0, np.nan]), "t must be finite"),
        ((KERNELS[0], T, 0), "terms must be a positive integer"),
        ((KERNELS[0], T, 3, "fourier"), "method must be"),
        ((KERNELS[0], [1.0], 3, KL), "at least two times"),
        ((K.Matern32(1.0), T), "matern32.lengthscale"),
        ((K.Drifting("price", 1.0), T), "needs X"),
        ((KERNELS[2], [-1.0, 1.0], 1, KL), "before time 0"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        sg.canonical_expansion(*arguments)


def test_missing_values_and_huge_matrices_are_refused():
    expansion = sg.canonical_expansion(KERNELS[0], np.arange(20_000.0))
    with pytest.raises(ValueError, match="y must be finite, got nan at position 0"):
        expansion.coefficients(np.full(20_000, np.nan))
    with pytest.raises(ValueError, match="limit"):
        expansion.functions()
