"""The map between parameters and unconstrained vectors."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from statespace_gp import Param
from statespace_gp import kernels as K
from statespace_gp.model.coordinates import Coordinates
from statespace_gp.model.parameters import LEVEL, read_parameter


@pytest.mark.parametrize("bounds", [(None, None), (2, None), (None, -3), (-1, 4), (1e-3, 1e6)])
@given(x=st.floats(-8, 8))
def test_a_bounded_map_is_invertible_and_knows_its_jacobian(bounds, x):
    parameter = read_parameter(Param(bounds=bounds), LEVEL, "a")
    coordinates = Coordinates({"a": parameter})
    values, log_jacobian = coordinates.values([x])
    assert parameter.interval[0] < values["a"] < parameter.interval[1]
    assert coordinates.vector(values) == pytest.approx([x], abs=1e-8)
    below, above = (coordinates.values([x + h])[0]["a"] for h in (-1e-4, 1e-4))
    assert np.log(abs(above - below) / 2e-4) == pytest.approx(log_jacobian, abs=1e-6)


@given(st.lists(st.floats(-2, 2), min_size=2, max_size=7))
def test_every_vector_gives_a_stationary_carma(x):
    coordinates = Coordinates(K.CARMA(len(x) - 1).parameters())
    values, _ = coordinates.values(x)
    assert (np.roots([1.0, *list(values.values())[:-1]]).real < 0).all()
    assert_allclose(coordinates.vector(values), x, atol=1e-6)


def test_slopes_equal_finite_differences():
    kernel = K.CARMA(3, 1) + K.Matern12(Param(bounds=(0.1, 9.0)), Param(bounds=(None, 4.0)))
    coordinates = Coordinates(kernel.parameters())
    x = np.random.default_rng(0).normal(size=len(coordinates.names))
    above, below = (
        np.array([list(coordinates.values(x + h)[0].values()) for h in step * np.eye(len(x))])
        for step in (1e-6, -1e-6)
    )
    assert_allclose(coordinates.slopes(x), (above - below) / 2e-6, rtol=1e-6, atol=1e-8)
