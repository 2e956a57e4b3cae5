"""The objective, as outside optimisers and samplers use it."""

import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

import statespace_gp as sg
from statespace_gp import kernels as K

Y = np.random.default_rng(0).standard_normal(400)
GP = sg.GP(K.Periodic(1.0, 9.0, 1.5) + K.Matern12(sg.Fixed(0.5), 3.0), noise=0.7)


def test_it_has_the_free_parameters_at_their_own_values():
    objective = GP.objective(Y)
    periodic = ("periodic.sigma", "periodic.period", "periodic.lengthscale")
    assert objective.names == (*periodic, "matern12.lengthscale", "noise", "mean")
    assert objective(objective.x0) == pytest.approx(GP.log_likelihood(Y), rel=1e-12)
    with pytest.raises(ValueError, match="one entry for each"):
        objective([1.0])


def test_priors_are_added_to_the_likelihood():
    gp = GP.with_options(noise=sg.Param(0.7, prior=sg.priors.Gamma(2.0, 3.0)))
    objective = gp.objective(Y)
    expected = GP.log_likelihood(Y) + stats.gamma(2.0, scale=3.0).logpdf(0.7)
    assert objective(objective.x0) == pytest.approx(expected, rel=1e-12)


def test_threads_get_the_same_values_while_the_number_of_harmonics_changes():
    objective = GP.objective(Y)
    points = objective.x0 + 0.4 * np.random.default_rng(1).standard_normal((60, 6))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(objective.value_and_grad, points))
    for x, (value, gradient) in zip(points, found, strict=True):
        assert value == pytest.approx(objective.model(x).log_likelihood(Y), rel=1e-11)
        assert_array_equal(gradient, objective.value_and_grad(x)[1])


@pytest.mark.parametrize(("solver", "n"), [("kalman", 20), ("kalman", 400), ("dense", 20)])
def test_many_vectors_at_once_give_what_each_gives_alone(solver, n, monkeypatch):
    monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", 3)
    objective = GP.with_options(solver=solver).objective(Y[:n])
    points = objective.x0 + 0.4 * np.random.default_rng(1).standard_normal((n // 3, 6))
    points[1, 0], points[-1, 2] = np.nan, 1e4
    values, gradients = objective.value_and_grad(np.asfortranarray(points))
    alone = [objective.value_and_grad(x) for x in points]
    assert values[1] == -np.inf and np.isfinite(values[2:-1]).all()
    assert_array_equal(values, [value for value, _ in alone])
    assert_array_equal(gradients, [gradient for _, gradient in alone])
    assert_array_equal(objective(points.tolist()), [objective(x) for x in points])
    assert objective(points[:0]).shape == (0,)


@pytest.mark.parametrize("solver", ["kalman", "dense"])
def test_a_pickled_copy_gives_the_same_values(solver):
    objective = GP.with_options(solver=solver).objective(Y[:50])
    value = objective(objective.x0)
    assert pickle.loads(pickle.dumps(objective))(objective.x0) == value


def test_another_process_gets_the_same_value():
    objective = GP.objective(Y)
    value = objective(objective.x0)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(objective, objective.x0).result() == value


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_starts_threads_of_its_own(monkeypatch):
    monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", 2)
    objective = GP.objective(Y)
    points = np.tile(objective.x0, (100, 1))
    values = objective(points)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(objective, (points,)).get(120), values)
