import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.regression.linear_model import OLS
from statsmodels.tsa.ar_model import AutoReg

import statespace_gp as sg

RNG = np.random.default_rng(0)
X = np.column_stack([np.ones(400), RNG.normal(1, 2, 400)])
Y = X @ [1.0, -2.0] + X[:, 1] * RNG.normal(size=400)
GUESS = np.column_stack([np.ones(50), RNG.normal(size=(50, 2)) @ [[1, 3], [0, 1]]])
MOMENTS = GUESS.T @ GUESS / 50


@given(st.floats(0, 1e9))
def test_the_coefficients_solve_the_mixed_normal_equations(mass):
    p = mass / (mass + 400)
    D = p * MOMENTS[:2, :2] + (1 - p) * X.T @ X / 400
    b = p * MOMENTS[:2, 2] + (1 - p) * X.T @ Y / 400
    for guess in ({"prior_moments": MOMENTS}, {"prior_sample": GUESS}):
        found = sg.dirichlet_predictor(X, Y, mass=mass, **guess)
        assert_allclose(found.coef, np.linalg.solve(D, b), atol=1e-9)
    assert_allclose(found.predict(X[:3]), X[:3] @ found.coef)


def test_no_mass_is_least_squares_and_its_draws_have_the_sandwich_errors():
    found, ols = sg.dirichlet_predictor(X, Y), OLS(Y, X).fit(cov_type="HC0")
    assert_allclose(found.coef, ols.params)
    assert_allclose(found.sample(2000, 0).std(axis=0), ols.bse, 0.08)


@pytest.mark.parametrize("guess", [{"prior_moments": MOMENTS}, {"prior_sample": GUESS}])
def test_a_great_mass_gives_the_guess_and_draws_close_to_it(guess):
    found = sg.dirichlet_predictor(X, Y, mass=1e10, **guess)
    assert_allclose(found.coef, OLS(GUESS[:, 2], GUESS[:, :2]).fit().params, atol=1e-5)
    assert_allclose(found.sample(5, 0), [found.coef] * 5, atol=1e-3)


def test_draws_of_a_mean_have_the_dirichlet_process_variance():
    y, mass, moments = np.array([1.0, 2.0, 6.0]), 4.0, [[1, -1], [-1, 5]]
    mean, square = (mass * -1 + y.sum()) / 7, (mass * 5 + y @ y) / 7
    draws = sg.dirichlet_predictor(np.ones(3), y, mass=mass, prior_moments=moments).sample(4000, 0)
    assert_allclose([draws.mean(), draws.var()], [mean, (square - mean**2) / 8], 0.08)


def test_the_lagged_form_is_an_autoregression():
    y = np.cumsum(Y) % 7
    assert_allclose(sg.dirichlet_predictor(y, lags=3).coef, AutoReg(y, 3, "n").fit().params)


def test_group_means_shrink_to_a_centre_in_which_ties_count_once():
    y, group = [1.0, 1.0, 3.0, 8.0, None], list("aaabb")
    found = sg.dirichlet_groups(y, group, mass=1, sd=2, prior_mean=0, prior_sd=2)
    assert (found.centre, found.centre_sd) == pytest.approx((3.0, 1.0))
    assert found.means == pytest.approx({"a": (3 + 5) / 4, "b": (3 + 8) / 2})
    assert sg.dirichlet_groups(y, group, mass=0).means == pytest.approx({"a": 5 / 3, "b": 8})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mass": -1}, "mass must be"),
        ({"mass": 1}, "either prior_moments or prior_sample"),
        ({"mass": 1, "prior_moments": np.eye(2)}, r"shape \(3, 3\)"),
        ({"mass": 1, "prior_moments": 2 - np.eye(3)}, "positive semidefinite"),
        ({"lags": 2}, "either X and y"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        sg.dirichlet_predictor(X, Y, **options)


def test_new_rows_are_matched_by_their_columns_names_or_refused():
    X = {"a": [1.0, 0.0, 1.0], "b": [0.0, 1.0, 1.0]}
    predictor = sg.dirichlet_predictor(X, [2.0, 3.0, 5.0])
    assert predictor.predict({"b": [10.0], "a": [1.0]}) == pytest.approx([32.0])
    assert predictor.predict([1.0, 10.0]) == pytest.approx([32.0])
    with pytest.raises(ValueError, match="lacks 'b'"):
        predictor.predict({"a": [1.0], "c": [1.0]})
    with pytest.raises(ValueError, match=r"shape \(m, 2\), got \(2, 3\)"):
        predictor.predict(np.ones((2, 3)))
