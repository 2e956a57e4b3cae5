"""An objective's recordings give what the model itself gives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import statespace_gp as sg
from statespace_gp import kernels as K
from statespace_gp.core.problem import Array
from statespace_gp.kernels.term import Term
from statespace_gp.model.statespace import Block

T = np.cumsum(np.random.default_rng(0).exponential(size=60))
Y = np.sin(T)


def test_many_rows_may_need_several_recordings_or_have_no_model():
    objective = sg.GP(K.Periodic(1.0, 6.3, 1.0), noise=0.3).objective(T, Y)
    x = np.tile(objective.x0, (6, 1))
    x[:, objective.names.index("periodic.lengthscale")] = np.log([1, 0.3, 1e-3, 1, 2, 0.3])
    values, gradients = objective.value_and_grad(x)
    assert (values[2], gradients[2].any()) == (-np.inf, False)  # too short a lengthscale
    dense = objective.gp.with_options(solver="dense").objective(T, Y)
    for i in (0, 1, 3, 4, 5):
        value, gradient = dense.value_and_grad(x[i])
        assert_allclose([values[i], *gradients[i]], [value, *gradient], rtol=1e-5, atol=1e-5)
    assert_allclose(objective(x), values, rtol=1e-12)


@pytest.mark.parametrize(
    ("block", "name"),
    [
        (Block([[-1.0, 5.0], [0.0, -1.0]], [1.0, 0.0]), "diffusion"),
        (Block([[0.01]], [1.0]), "diffusion"),
        (Block(-np.eye(2), [1.0, 0.0], [[1.0, 2.0], [2.0, 1.0]], np.eye(2)), "diffusion"),
        (Block([[-1.0]], [1.0], [[2.0]], [[-0.01]]), "initial covariance"),
    ],
)
def test_a_block_with_an_indefinite_covariance_is_refused(block, name):
    class Faulty(Term):
        state_dim = len(block.drift)

        def blocks(self) -> list[Block]:
            return [block]

        def covariance(self, lag: Array) -> Array:
            return np.exp(-lag)

    gp = sg.GP(K.Matern32(1.0, 2.0) + Faulty(), noise=3.0)
    with pytest.raises(ValueError, match=f"{name}.* block 1 must be positive semidefinite"):
        gp.log_likelihood(T, Y)
    objective = gp.objective(T, Y)
    assert objective(objective.x0) == -np.inf
