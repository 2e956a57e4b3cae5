import pickle
from datetime import timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose

import statespace_gp as sg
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


def test_a_repeated_name_is_refused_as_the_kernel_is_built():
    with pytest.raises(ValueError, match="two kernels are named 'a'"):
        K.SHO(name="a") + K.Cosine() * K.Matern12(name="a")
    with pytest.raises(ValueError, match="two components are named 'a'"):
        K.SHO(name="a") + (K.Cosine() * K.Matern12()).named("a")
    assert list(((K.SHO(name="a") * K.SHO()).named("a") + K.SHO()).components()) == ["a", "sho_2"]


def bump(lag):
    return 1 / (1 + lag**2) ** 2


EVERY_KERNEL = [
    *(kind(1.0, 3.0) for kind in (K.Matern12, K.Matern32, K.Matern52, K.Matern72, K.Cosine)),
    *(kind(1.0, 3.0) for kind in (K.SquaredExponential, K.RationalQuadratic, K.DampedTrend)),
    *(kind(2, 0.1) for kind in (K.Trend, K.DiscreteTrend)),
    K.Matern(1.0, 3.0, nu=1.0),
    K.Constant(1.0) + K.SHO(1.0, 5.0, 2.0) * K.Periodic(1.0, 7.0, 2.0),
    K.CARMA([1.0, 0.8], [0.4], 1.0),
    K.ARMA([0.5], [0.2], 1.0),
    K.Seasonal(1.0, 7, 2, 0.01, 0.5),
    K.Drifting("x0", 0.1),
    K.from_covariance(bump, tol=1e-3),
]


def test_the_list_of_every_kernel_is_whole():
    public = {kind for kind in vars(K).values() if isinstance(kind, type) and kind is not K.Term}
    listed = {type(leaf) for kernel in EVERY_KERNEL for leaf in kernel.leaves()}
    assert {kind for kind in public if issubclass(kind, K.Term)} <= listed


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("kernel", EVERY_KERNEL, ids=lambda kernel: type(kernel).__name__)
def test_models_objectives_and_posteriors_survive_pickling(kernel, grouped):
    y, X = np.random.default_rng(0).normal(size=(2, 20))
    data = {"t": y, "X": X, "group": ["a", "b"] * 10 if grouped else None}
    gp = sg.GP(kernel, noise=0.5, scale=sg.Param(2.0) if grouped else None)
    objective, posterior = gp.objective(**data), gp.condition(**data)
    value, gradient = objective.value_and_grad(objective.x0)
    copies = pickle.loads(pickle.dumps((gp, objective, posterior)))
    assert copies[0] == gp
    assert_allclose(np.append(*copies[1].value_and_grad(objective.x0)), [value, *gradient])
    assert_allclose(copies[2].predict().mean, posterior.predict().mean)
