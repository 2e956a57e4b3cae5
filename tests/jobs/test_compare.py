"""The comparison of the two solvers."""

import numpy as np
import pytest

import statespace_gp as sg
from statespace_gp import kernels as K

GP = sg.GP(K.Trend(2, 0.01) + K.Periodic(1.0, 7.0, 1.0), noise=0.3)
Y = np.where(np.arange(80) == 9, np.nan, np.sin(np.arange(80.0)))


def test_it_reports_each_solvers_own_results():
    found, dense = sg.compare(GP, Y, t_new=[3.5, 90.0]), GP.with_options(solver="dense")
    assert found.kalman_log_likelihood == GP.log_likelihood(Y)
    assert found.dense_log_likelihood == dense.log_likelihood(Y)
    ours, theirs = (gp.condition(Y).predict([3.5, 90.0]) for gp in (GP, dense))
    assert found.mean_difference == abs(ours.mean - theirs.mean).max()
    assert found.variance_difference == abs(ours.var - theirs.var).max()


def test_the_differences_are_small_and_are_shown():
    found = sg.compare(GP, Y)
    assert found.log_likelihood_difference + found.mean_difference < 1e-7
    assert f"{found.variance_difference:.1e}" in repr(found)


def test_it_asks_for_a_model():
    with pytest.raises(TypeError, match=r"gp must be a GP, such as fit\.gp"):
        sg.compare(GP.condition(Y), Y)
