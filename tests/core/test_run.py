"""The core's three methods give one answer, and it chooses one that is accurate."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from statespace_gp import kernels as K
from statespace_gp.core.problem import make_series
from statespace_gp.core.run import LANES, SEQUENTIAL, SQUARE_ROOT, run
from statespace_gp.model.statespace import assemble

NONE = np.empty((0, 0))
KERNELS = [
    K.Matern12(1.0, 5.0),
    K.SHO(1.0, 9.0, 4.0) + K.Matern52(0.5, 20.0),
    K.Trend(2, 0.01) + K.Cosine(0.5, 7.0) * K.Matern32(1.0, 40.0),
]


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
@pytest.mark.parametrize("kernel", KERNELS, ids=["one state", "sum", "trend and product"])
def test_the_methods_agree(kernel, n, regular):
    model, series = problem(kernel, n, regular)
    expected = solve(model, series, SQUARE_ROOT)
    for method in (LANES, SEQUENTIAL):
        for found, exact in zip(solve(model, series, method), expected, strict=True):
            assert_allclose(found, exact, rtol=1e-6, atol=1e-7)


def test_an_ill_conditioned_problem_goes_to_the_square_root_form():
    model, series = problem(K.Matern52(1.0, 1e4), 500, noise=1e-14)
    deviance, method, singular = run(model, series, LANES, NONE, NONE, NONE, NONE)
    assert (np.isfinite(deviance), method, singular) == (True, SQUARE_ROOT, -1)
