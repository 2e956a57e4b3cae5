from datetime import timedelta

import numpy as np
import pytest

from statespace_gp import kernels as K


def test_a_combination_is_stationary_if_all_its_parts_are():
    assert (K.Matern12() * K.Cosine() + K.Constant()).stationary
    assert not (K.Matern12() + K.Trend()).stationary
    with pytest.raises(ValueError, match="not stationary"):
        (K.Matern12() + K.Trend()) * K.Cosine()


@pytest.mark.parametrize("tau", [np.timedelta64(24, "h"), timedelta(1), np.ones(2, "m8[D]")])
def test_lags_with_units_of_their_own_are_refused(tau):
    with pytest.raises(TypeError, match="tau must be numbers"):
        K.Matern12(1.0, 1.0)(tau)


def test_the_limit_on_states_applies_to_sums():
    with pytest.raises(ValueError, match="the limit is 1,000"):
        sum(K.Periodic(1.0, 10.0, 0.03) for _ in range(3)).state_space()
