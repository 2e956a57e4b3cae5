import numpy as np
import pytest
from scipy.stats import multivariate_normal

import statespace_gp as sg
from statespace_gp import kernels as K

T = np.sort(np.random.default_rng(0).uniform(0, 40, 250))
CLUSTERS = np.sort((np.arange(5)[:, None] * 300 + T[::5] / 100).ravel())
CAUCHY = K.from_covariance(lambda t: 3 / (1 + t**2), lengthscale=4.0)


def draw(kernel, noise, t=T):
    return sg.GP(kernel, noise=noise, solver="dense").sample(t, rng=1, observed=True)


@pytest.mark.parametrize(
    ("kernel", "noise", "t"),
    [
        (K.SquaredExponential(2.0, 3.0), 0.3, T),
        (K.SquaredExponential(2.0, 3.0), 1e-3, T),
        (K.SquaredExponential(1.0, 50.0), 1e-4, T),
        (K.SquaredExponential(1.0, 1.0), 1e-3, CLUSTERS),
        (K.SquaredExponential(1.0, 1.0), 1e-2, T.round()),
        (K.SquaredExponential(1.0, 1.0), 0.0, np.arange(50.0)),
        (K.RationalQuadratic(1.0, 2.0, alpha=2), 1e-3, T),
        (K.Matern(1.0, 5.0, nu=0.3), 0.0, T),
        (K.Matern(1.0, 5.0, nu=0.8), 0.01, T),
        (K.Matern(1.0, 5.0, nu=2.5), 1e-5, T),
        (CAUCHY + K.Trend(1, 0.01), 0.01, T),
        (K.SquaredExponential(1.0, 9.0) * K.Cosine(100.0, 4.0), 0.1, T),
    ],
)
def test_default_results_agree_with_the_dense_gp_whatever_the_noise(kernel, noise, t):
    gp, y, new = sg.GP(kernel, noise=noise), draw(kernel, noise, t), t[::7] + 0.03
    dense = gp.with_options(solver="dense")
    assert gp.log_likelihood(t, y) == pytest.approx(dense.log_likelihood(t, y), abs=0.01)
    ours, exact = gp.condition(t, y).predict(new), dense.condition(t, y).predict(new)
    assert np.abs((ours.mean - exact.mean) / exact.sd).max() < 0.005
    assert ours.var == pytest.approx(exact.var, rel=0.005)


def test_the_default_tolerance_tightens_and_an_explicit_one_is_kept():
    default, explicit = K.SquaredExponential(1.0, 3.0), K.SquaredExponential(1.0, 3.0, tol=1e-4)
    assert default.refined(1e-8, T).error_bound < 1e-3 * default.refined(1.0, T).error_bound
    assert explicit.refined(1e-8, T).error_bound == explicit.error_bound


def test_noise_too_small_for_any_approximation_is_an_error():
    with pytest.raises(ValueError, match="needs noise of at least"):
        sg.GP(K.SquaredExponential(1.0, 3.0), noise=1e-10).log_likelihood(T, np.sin(T))


@pytest.mark.parametrize("kernel", [CAUCHY, K.Matern(1.0, 9.0, nu=1.3) * K.Cosine(2.0, 4.0)])
def test_gradients_are_those_of_the_dense_gp_on_every_rung(kernel):
    gp, y = sg.GP(kernel, noise=0.3), draw(kernel, 0.01)
    ours, dense = gp.objective(T, y), gp.with_options(solver="dense").objective(T, y)
    for shift in 0.0, -3.5, 0.0:
        x = ours.x0 + shift * (np.array(ours.names) == "noise")
        (value, gradient), (exact, slope) = ours.value_and_grad(x), dense.value_and_grad(x)
        assert value == pytest.approx(exact, abs=0.01)
        assert gradient == pytest.approx(slope, rel=1e-3, abs=0.05)


def test_fit_finds_the_dense_maximum_from_no_starting_values():
    gp, y = sg.GP(K.SquaredExponential()), draw(K.SquaredExponential(2.0, 3.0), 0.05)
    fit = gp.fit(T, y)
    dense = fit.gp.with_options(solver="dense").fit(T, y, starts=1)
    assert fit.converged
    assert fit.params == pytest.approx(dense.params, rel=2e-3, abs=2e-3)
    assert fit.params["squaredexponential.lengthscale"] == pytest.approx(3.0, rel=0.2)


def test_draws_have_the_functions_covariance():
    t = np.array([0.0, 1e-3, 1.0, 4.0, 30.0])
    draws = sg.GP(CAUCHY).sample(t, size=20_000, rng=0)
    assert np.cov(draws.T) == pytest.approx(CAUCHY(t[:, None] - t), abs=0.1)


def test_the_dense_solver_takes_noise_that_no_approximation_can():
    gp = sg.GP(CAUCHY, noise=1e-6, solver="dense")
    assert gp.condition(T, np.sin(T / 3)).predict([9.0]).mean == pytest.approx(np.sin(3), abs=1e-4)


@pytest.mark.parametrize("noise", [1e-6, 1e-7, 1e-8])
def test_the_squared_exponential_takes_tiny_noise_as_50_digits_do(noise):
    import mpmath

    t, z = T[:40], np.random.default_rng(1).standard_normal(40)
    with mpmath.workdps(50):
        rows = [[mpmath.exp(-((mpmath.mpf(a) - b) ** 2) / 8) for b in t.tolist()] for a in t]
        L = mpmath.cholesky(mpmath.matrix(rows) + mpmath.mpf(noise) ** 2 * mpmath.eye(40))
        y = [float(value) for value in L * mpmath.matrix(z.tolist())]
        exact = float(-sum(mpmath.log(L[i, i] * mpmath.sqrt(2 * mpmath.pi)) for i in range(40)))
    objective = sg.GP(K.SquaredExponential(1.0, 2.0), noise=sg.Fixed(noise)).objective(t, y)
    x, (value, gradient) = objective.x0, objective.value_and_grad(objective.x0)
    assert value == pytest.approx(exact - z @ z / 2, abs=1e-3)
    slopes = [(objective(x + step) - objective(x - step)) / 2e-3 for step in 1e-3 * np.eye(3)]
    assert gradient[:2] == pytest.approx(slopes[:2], abs=0.2)


def test_the_error_bound_of_the_closest_forms_holds():
    lags = np.linspace(0, 40, 2000)
    for form in K.SquaredExponential(1.0, 1.0).forms():
        assert np.abs(form(lags) - np.exp(-(lags**2) / 2)).max() <= form.error


def test_a_tiny_noise_is_learned_as_well_as_it_is_given():
    t = T[:60:2]
    y = np.sin(t) + 1e-6 * np.random.default_rng(0).standard_normal(len(t))
    learned = sg.GP(K.SquaredExponential(3.0, 3.0), noise=1e-4).fit(t, y, starts=1)
    given = sg.GP(learned.gp.kernel, noise=sg.Fixed(1e-6)).fit(t, y, starts=1)
    assert learned.converged
    assert learned.params["noise"] == pytest.approx(1e-6, rel=0.4)
    assert given.log_likelihood - 0.01 < learned.log_likelihood < given.log_likelihood + 3


def test_a_kernel_on_a_grid_does_not_make_the_dense_solver_approximate():
    gp, t = (
        sg.GP(
            K.RationalQuadratic(1.0, 30.0) + K.ARMA([0.5], sigma=1.0), noise=1e-9, solver="dense"
        ),
        np.arange(60.0),
    )
    assert gp.log_likelihood(t, np.sin(t)) == pytest.approx(
        multivariate_normal(cov=gp.kernel(t[:, None] - t)).logpdf(np.sin(t))
    )


def surprise(values, covariance):
    """The mean square of the whitened values, which is 1 if they have this covariance."""
    return np.mean(np.linalg.solve(np.linalg.cholesky(covariance), values.T) ** 2)


@pytest.mark.parametrize(
    ("kernel", "noise"),
    [
        (K.RationalQuadratic(1.0, 5.0), 1e-4),
        (K.SquaredExponential(1.0, 5.0), 1e-5),
        (K.SquaredExponential(1.0, 5.0) * K.Cosine(3.0, 9.0), 1e-4),
        (K.Matern(1.0, 500.0, nu=1.2), 1e-6),
    ],
)
def test_draws_are_right_at_low_noise(kernel, noise):
    rng, gp = np.random.default_rng(0), sg.GP(kernel, noise=noise)
    t = rng.permutation(300) * 0.5
    covariance = kernel(t[:, None] - t) + noise**2 * np.eye(300)
    errors = noise * rng.standard_normal((20, 300))
    for draws in (
        gp.sample(t, 20, rng, observed=True),
        gp.sample(t, 20, rng) + errors,
        gp.prior_predictive(t, size=20, rng=rng).draws + errors,
        sg.GP(kernel, likelihood=sg.likelihoods.Poisson()).sample(t, 20, rng) + errors,
        gp.condition([1e6], [0.0]).sample(t, 20, rng, observed=True),
    ):
        assert surprise(draws, covariance) == pytest.approx(1, abs=0.06)


def test_a_draw_is_not_refused_for_too_little_noise():
    draws = sg.GP(CAUCHY, noise=1e-12).sample(T, 400, rng=0, observed=True)
    assert draws.var() == pytest.approx(3, rel=0.1)
