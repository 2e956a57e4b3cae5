import numpy as np
import pytest

import statespace_gp as sg
from statespace_gp import kernels as K

T = np.sort(np.random.default_rng(0).uniform(0, 40, 250))
NEW = np.append(T[::9] + 0.03, 40.1)
Y = np.sin(T) + 0.1 * np.random.default_rng(1).standard_normal(len(T))
GAUSSIAN = K.SquaredExponential(1.0, 1.0)
CAUCHY = K.from_covariance(lambda r: 1 / (1 + r * r))


@pytest.mark.parametrize(
    ("kernel", "noise", "derivative", "cross", "prior"),
    [
        (GAUSSIAN, 0.1, 1, lambda r: -r * GAUSSIAN(r), 1),
        (GAUSSIAN, 0.1, 2, lambda r: (r * r - 1) * GAUSSIAN(r), 3),
        (GAUSSIAN, 1e-3, 2, lambda r: (r * r - 1) * GAUSSIAN(r), 3),
        (CAUCHY, 1e-3, 1, lambda r: -2 * r * CAUCHY(r) ** 2, 2),
        (CAUCHY, 0.1, 2, lambda r: (6 * r * r - 2) * CAUCHY(r) ** 3, 24),
    ],
)
def test_derivatives_match_the_closed_form(kernel, noise, derivative, cross, prior):
    y, cross = np.sin(T) + 10 * noise * (Y - np.sin(T)), cross(NEW[:, None] - T)
    weights = np.linalg.solve(kernel(T[:, None] - T) + noise**2 * np.eye(len(T)), cross.T)
    found = sg.GP(kernel, noise=noise).condition(T, y).predict(NEW, derivative=derivative)
    assert found.var == pytest.approx(prior - (cross.T * weights).sum(0), rel=0.005)
    assert np.abs((found.mean - y @ weights) / found.sd).max() < 0.01


def test_a_smooth_component_has_its_derivative_beside_a_rough_one():
    kernel = GAUSSIAN.named("smooth") + K.Matern(0.1, 1.0, nu=0.8)
    cross = ((NEW[:, None] - T) ** 2 - 1) * GAUSSIAN(NEW[:, None] - T)
    weights = np.linalg.solve(kernel(T[:, None] - T) + 0.01 * np.eye(len(T)), cross.T)
    found = sg.GP(kernel, noise=0.1).condition(T, Y).predict(NEW, component="smooth", derivative=2)
    assert found.var == pytest.approx(3 - (cross.T * weights).sum(0), rel=0.005)


def test_a_derivative_that_cannot_be_checked_is_refused_unless_a_tolerance_is_given():
    with pytest.raises(ValueError, match="'matern' is beyond its state-space forms"):
        sg.GP(K.Matern(1.0, 1.0, nu=1.1), noise=0.1).condition(T, Y).predict(NEW, derivative=1)
    whole = sg.GP(GAUSSIAN, noise=0.01).condition(T, Y)
    slopes = [post.predict([41.0], derivative=1).var for post in (whole, whole.forget())]
    assert slopes[0] == pytest.approx(slopes[1], rel=0.005)
    with pytest.raises(ValueError, match="forgotten its data: give the kernel a tol"):
        sg.GP(K.Matern(1.0, 1.0, nu=1.3), noise=0.1).condition(T, Y).forget().predict(
            [41.0], derivative=1
        )
    explicit = sg.GP(K.SquaredExponential(1.0, 1.0, tol=1e-10), noise=0.1).condition(T, Y)
    assert explicit.forget().predict([41.0], derivative=1).var < 1


@pytest.mark.parametrize("solver", ["kalman", "dense"])
def test_a_saved_fit_predicts_the_same_without_its_function(solver, tmp_path):
    kernel = K.from_covariance(lambda r: np.exp(-r * r)) * K.Cosine(1.0, 30.0) + K.Constant(1.0)
    fit = sg.GP(kernel, solver=solver).fit(T[:60], Y[:60], starts=1)
    fit.save(tmp_path / "fit")
    sg.load(tmp_path / "fit").save(tmp_path / "again")
    loaded, error = sg.load(tmp_path / "again"), 1e-12 if solver == "kalman" else 1e-8
    for derivative in (0, 1, 2) if solver == "kalman" else (0,):
        before, after = (post.predict(NEW, derivative=derivative) for post in (fit, loaded))
        assert after.mean == pytest.approx(before.mean, abs=error)
        assert after.var == pytest.approx(before.var, abs=error)


@pytest.mark.parametrize(("nu", "noise"), [(0.8, 1e-4), (0.8, 0.0), (1.2, 0.0), (1.8, 1e-4)])
def test_variances_very_near_precise_data_are_those_of_the_dense_gp(nu, noise):
    t, offsets = np.arange(200) * 0.5, 10.0 ** np.arange(-5, 0)
    gp, y = sg.GP(K.Matern(1.0, 5.0, nu=nu), noise=noise), np.sin(t / 5)
    ours, dense = gp.condition(t, y), gp.with_options(solver="dense").condition(t, y)
    for posterior, new in (ours, 25 + offsets), (ours.forget(), t[-1] + offsets):
        exact = dense.predict(new).var
        assert posterior.predict(new).var == pytest.approx(exact, rel=0.01, abs=0)
        assert ours.sample(new, 3000, rng=0).var(0) == pytest.approx(exact, rel=0.1, abs=0)
    assert ours.predict().var == pytest.approx(dense.predict().var, rel=0.01, abs=1e-13)
