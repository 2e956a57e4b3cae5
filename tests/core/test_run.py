"""The core's four methods give one answer, and it chooses one that is accurate."""

import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from statespace_gp import kernels as K
from statespace_gp.core.problem import make_series
from statespace_gp.core.run import LANES, SEQUENTIAL, SEQUENTIAL_ROOT, SQUARE_ROOT, run
from statespace_gp.core.sampler import normals, simulate
from statespace_gp.model.statespace import assemble

NONE = np.empty((0, 0))
KERNELS = [
    K.Matern12(1.0, 5.0),
    K.SHO(1.0, 9.0, 4.0) + K.Matern52(0.5, 20.0),
    K.Trend(2, 0.01) + K.Cosine(0.5, 7.0) * K.Matern32(1.0, 40.0),
    K.Matern32(1.0, 5.0),
    K.Matern52(1.0, 5.0),
    K.SHO(1.0, 9.0, 4.0) * K.Matern32(1.0, 30.0),
    K.SHO(1.0, 9.0, 4.0) + K.Matern32(0.5, 20.0),
    K.CARMA([0.7, 0.4], [1.5], 1.0),
    K.Matern52(1.0, 20.0) * K.Matern32(1.0, 9.0),
]
NAMES = ["1", "2+3", "trend+4", "2", "3", "4", "2+2", "2, both loaded", "6"]  # sizes of blocks


def problem(kernel, n, regular=False, noise=0.1):
    rng = np.random.default_rng(n)
    steps = np.append(0.0, np.ones(n - 1) if regular else rng.uniform(0.2, 2.0, n - 1))
    y = rng.standard_normal((n, 1))
    y[n // 4 : n // 2] = np.nan  # longer than a stretch
    series = make_series(steps, y, noise * rng.uniform(0.0, 1.0, n))
    return assemble(kernel.blocks(), noise, 0.2, 1.0), series


def solve(model, series, method):
    gradient = np.empty(model.values.shape)
    deviance, used, _ = run(model, series, method, gradient, NONE, NONE, NONE)
    assert used == method
    assert run(model, series, method, NONE, NONE, NONE, NONE)[0] == pytest.approx(deviance, 1e-10)
    readouts = model.values[-1:, :-2].copy()
    estimates = np.empty((len(series.values), model.start.shape[1] + 1))
    run(model, series, method, NONE, readouts, estimates, NONE)
    return deviance, gradient[-1], estimates


@pytest.mark.parametrize("regular", [False, True])
@pytest.mark.parametrize("n", [257, 2040, 2041, 5003])  # around the ends of rounds of stretches
@pytest.mark.parametrize("kernel", KERNELS, ids=NAMES)
def test_the_methods_agree(kernel, n, regular):
    model, series = problem(kernel, n, regular)
    expected = solve(model, series, SEQUENTIAL_ROOT)
    for method in (LANES, SEQUENTIAL, SQUARE_ROOT):
        for found, exact in zip(solve(model, series, method), expected, strict=True):
            assert_allclose(found, exact, rtol=1e-6, atol=1e-7)


def test_an_ill_conditioned_problem_goes_to_the_square_root_form():
    model, series = problem(K.Matern52(1.0, 1e4), 500, noise=1e-14)
    deviance, method, singular = run(model, series, LANES, NONE, NONE, NONE, NONE)
    assert (np.isfinite(deviance), method, singular) == (True, SQUARE_ROOT, -1)


@given(
    st.sampled_from([*KERNELS, K.Matern72(1.0, 300.0), K.Constant(1.0) + K.Matern52(1.0, 900.0)]),
    st.integers(64, 1500),
    st.sampled_from([0.0, 1e-7, 1e-5, 1e-3]),
    st.sampled_from([1.0, 1e4]),
)
def test_square_roots_in_lanes_keep_their_digits_on_precise_data(kernel, n, error, gap):
    rng, model, y = np.random.default_rng(n), assemble(kernel.blocks(), 0, 0, 1.0), np.empty((n, 1))
    steps = np.append(0.0, rng.uniform(0.1, 2.0, n - 1))
    steps[rng.integers(1, n, 3)] = gap
    series, loading = make_series(steps, y, np.full(1, error**2)), model.values[-1:, :-2].copy()
    simulate(model, series, loading, rng, y)
    y += error * rng.standard_normal(y.shape)
    y[rng.integers(n) :][: n // 5] = np.nan
    deviances, gradients = np.empty(2), np.empty((2, *model.values.shape))
    estimates = np.empty((2, n, model.start.shape[1] + 1))
    for i, method in enumerate([SQUARE_ROOT, SEQUENTIAL_ROOT]):
        deviances[i] = run(model, series, method, NONE, loading, estimates[i], NONE)[0]
        run(model, series, method, gradients[i], NONE, NONE, NONE)
    assert_allclose(*deviances, rtol=0, atol=1e-8 * n)
    assert_allclose(*gradients[:, -1, :-2] * loading, rtol=0, atol=1e-6 * n)
    assert_allclose(*estimates[:, :, -2], rtol=1e-9, atol=1e-9)
    assert_allclose(*estimates[:, :, -1], rtol=1e-6, atol=1e-20)


@pytest.mark.parametrize("error", [1e-4, 1e-6, 1e-7])
def test_the_gradient_for_a_precisely_measured_constant_has_its_closed_form(error):
    n, model = 2000, assemble(K.Constant(1.0).blocks())
    y = 1.7 + error * np.random.default_rng(0).standard_normal((n, 1))
    series, gradient = make_series(np.ones(n), y, np.full(1, error**2)), np.empty((4, 3))
    run(model, series, LANES, gradient, NONE, NONE, NONE)
    spread = 1 + error**2 / n  # the variance of the average
    assert gradient[-1, 0] == pytest.approx((y.mean() ** 2 / spread - 1) / spread, abs=2e-4)


@pytest.mark.parametrize("shape", [(3, 4), (3, 4000)])
def test_normals_are_those_of_the_generator(shape):
    ours, theirs = np.random.default_rng(5), np.random.default_rng(5)
    assert_allclose(normals(ours, shape), theirs.standard_normal(shape), rtol=1e-14)
    assert ours.random() == theirs.random()


ALIKE = [  # sums whose terms the data can hardly tell apart
    K.Constant(1.0) + K.Matern32(1.0, 1e6),
    K.Cosine(0.3, 1.25) + K.Constant(1.0) + K.Matern32(0.8, 1e7),
]


@pytest.mark.parametrize("error", [1e-2, 1e-3, 5e-4])
@pytest.mark.parametrize("kernel", ALIKE, ids=["two terms", "three terms"])
def test_rounding_does_not_build_up_in_terms_that_look_alike(kernel, error):
    rng, n = np.random.default_rng(0), 10_000
    model, y = assemble(kernel.blocks()), np.empty((n, 1))
    series = make_series(np.append(0.0, rng.exponential(size=n - 1)), y, np.full(1, error**2))
    loading = model.values[-1:, :-2].copy()
    simulate(model, series, loading, rng, y)
    y += error * rng.standard_normal(y.shape)
    loading[0, :-2] = 0.0  # reads the last term
    estimates, gradients = np.empty((2, n, 2)), np.empty((2, *model.values.shape))
    for i, method in enumerate([LANES, SQUARE_ROOT]):
        run(model, series, method, NONE, loading, estimates[i], NONE)
        run(model, series, method, gradients[i], NONE, NONE, NONE)
    assert_allclose(*estimates[:, :, 1], rtol=1e-5)
    assert_allclose(*gradients[:, -1, :-2], rtol=1e-5, atol=5e-4)


@pytest.mark.parametrize("method", [LANES, SEQUENTIAL, SQUARE_ROOT, SEQUENTIAL_ROOT])
@pytest.mark.parametrize("gap", [1e5, 1e7, 1e9])
def test_a_cosine_across_huge_gaps_errs_no_more_than_rounding_its_period_would(gap, method):
    mp = pytest.importorskip("mpmath").mp.clone()
    mp.dps, rng, n, period, variance = 40, np.random.default_rng(1), 300, 1.7, 1e-4
    steps = np.append(0.0, rng.exponential(size=n - 1))
    steps[[70, 150, 260]] = gap
    t = np.cumsum([mp.mpf(step) for step in steps])
    y = np.cos(math.tau * t.astype(float) / period) + 0.01 * rng.standard_normal(n)

    def deviance(period):
        """A cosine is a regression on two columns."""
        X = np.array([[f(2 * mp.pi * time / period) for f in (mp.cos, mp.sin)] for time in t])
        normal, score = mp.matrix(X.T @ X) + variance * mp.eye(2), mp.matrix(X.T @ y)
        squares = mp.fdot(y, y) - mp.fdot(score, mp.lu_solve(normal, score))
        return squares / variance + mp.log(mp.det(normal)) + (n - 2) * mp.log(variance)

    exact = deviance(mp.mpf(period))
    moved = max(abs(deviance(period * (1 + sign * mp.mpf(2) ** -50)) - exact) for sign in (1, -1))
    series = make_series(steps, y[:, None], np.full(1, variance))
    found = run(assemble(K.Cosine(1.0, period).blocks()), series, method, *[NONE] * 4)[0]
    assert abs(found - exact) <= moved + 1e-9 * abs(exact)


@pytest.mark.parametrize("method", [LANES, SEQUENTIAL, SQUARE_ROOT, SEQUENTIAL_ROOT])
def test_work_space_is_small_and_is_given_back(method):
    model, series = problem(KERNELS[1], 200_000)
    run(model, series, method, NONE, NONE, NONE, NONE)
    tracemalloc.start()
    run(model, series, method, NONE, NONE, NONE, NONE)
    left, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert left < 10_000 < peak < 600_000  # the values alone take 1.6 MB
