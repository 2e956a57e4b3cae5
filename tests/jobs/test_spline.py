import mpmath
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.interpolate import make_interp_spline, make_smoothing_spline

import statespace_gp as sg
from statespace_gp import kernels as K


def series(n=60, seed=0):
    rng = np.random.default_rng(seed)
    t = np.cumsum(rng.uniform(0.2, 1.0, n))
    w = rng.uniform(0.5, 3.0, n)
    return t, np.sin(t / 4) + 0.2 * rng.standard_normal(n) / np.sqrt(w), w


def hat_matrix(t, w, lam):
    return make_smoothing_spline(t, np.eye(len(t)), w, lam)(t)


@pytest.mark.parametrize("n", [30, 2000])
@pytest.mark.parametrize("lam", [0, 1e-12, 1e-3, 1.0, 1e3, 1e5])
def test_curve_equals_scipys_at_a_given_lam(lam, n):
    t, y, w = series(n)
    new = np.linspace(t[0], t[-1], 301)
    for weights in (w, None):
        ours = sg.smoothing_spline(t, y, lam, w=weights)(new)
        assert_allclose(ours, make_smoothing_spline(t, y, weights, lam)(new), rtol=0, atol=1e-8)


@pytest.mark.parametrize("degree", [1, 3, 5])
@pytest.mark.parametrize("lam", [1e-6, 3.0, 1e9, 1e16])
def test_curve_equals_the_exact_solution_even_where_scipy_loses_its_digits(degree, lam):
    (t, y, w), m = series(12), (degree + 1) // 2
    with mpmath.workdps(80):  # Duchon's form: radial functions and a polynomial
        times, system = [mpmath.mpf(u) for u in t], mpmath.zeros(12 + m)
        for i, u in enumerate(times):
            for j, v in enumerate(times):
                system[i, j] = (-1) ** m * abs(u - v) ** degree / (2 * mpmath.factorial(degree))
            system[i, i] = mpmath.mpf(lam) / w[i]
            for k in range(m):
                system[i, 12 + k] = system[12 + k, i] = u**k
        solution = mpmath.lu_solve(system, [*y, *[0] * m])
        exact = [float(y[i] - system[i, i] * solution[i]) for i in range(12)]
    ours = sg.smoothing_spline(t, y, lam, w=w, degree=degree).predict().mean
    assert_allclose(ours, exact, rtol=0, atol=1e-10)


@pytest.mark.parametrize("lam", [1e-5, 10.0])
def test_curve_is_exact_where_times_nearly_coincide(lam):
    """Reinsch's banded equations in 60 digits."""
    rng, n = np.random.default_rng(5), 5000
    t = np.sort(rng.uniform(0, 1, n))
    y = np.sin(9 * t) + 0.2 * rng.standard_normal(n)
    with mpmath.workdps(60):
        times, values = (np.array([mpmath.mpf(v) for v in given]) for given in (t, y))
        h = np.diff(times)
        a, b, c = 1 / h[:-1], -1 / h[:-1] - 1 / h[1:], 1 / h[1:]  # second differences
        main = np.append((h[:-1] + h[1:]) / 3 + lam * (a * a + b * b + c * c), [1, 1])
        near = np.append(h[1:-1] / 6 + lam * (b[:-1] * a[1:] + c[:-1] * b[1:]), [0, 0])
        far = np.append(lam * c[:-2] * a[2:], [0, 0])
        x = np.append(np.diff(np.diff(values) / h), [0, 0])
        for i in range(n - 2):
            main[i + 1 : i + 3] -= np.array([near[i] ** 2, far[i] ** 2]) / main[i]
            near[i + 1] -= near[i] * far[i] / main[i]
            x[i + 1 : i + 3] -= np.array([near[i], far[i]]) * (x[i] / main[i])
        for i in reversed(range(n - 2)):
            x[i] = (x[i] - near[i] * x[i + 1] - far[i] * x[i + 2]) / main[i]
        exact = values - lam * np.diff(np.diff(np.append(0, x[:-1])) / h, prepend=0, append=0)
    assert_allclose(sg.smoothing_spline(t, y, lam)(t), exact.astype(float), rtol=0, atol=1e-12)


@pytest.mark.parametrize("degree", [1, 3, 5])
def test_the_ends_of_lam_are_the_interpolant_and_the_polynomial(degree):
    (t, y, w), m = series(), (degree + 1) // 2
    new, natural = np.linspace(t[0], t[-1], 200), [(k, 0.0) for k in range(m, degree)]
    interpolant = make_interp_spline(t, y, degree, bc_type=(natural, natural) if natural else None)
    spline = sg.smoothing_spline(t, y, 0, degree=degree)
    assert_allclose(spline.predict(new).mean, interpolant(new), atol=1e-9)
    assert (spline.edf, spline.noise) == (len(t), 0)
    for lam in (1e300, np.inf):
        spline = sg.smoothing_spline(t, y, lam, w=w, degree=degree)
        polynomial = np.polyval(np.polyfit(t, y, m - 1, w=np.sqrt(w)), new)
        assert_allclose(spline.predict(new).mean, polynomial, atol=1e-10)
        assert_allclose(spline.edf, m)


@pytest.mark.parametrize("n", [40, 400])
def test_edf_noise_and_intervals_are_wahbas(n):
    t, y, w = series(n)
    hat, spline = hat_matrix(t, w, 2.0), sg.smoothing_spline(t, y, 2.0, w=w)
    variance = w @ (y - hat @ y) ** 2 / (n - np.trace(hat))
    assert_allclose([spline.edf, spline.noise**2], [np.trace(hat), variance], rtol=1e-9)
    assert_allclose(spline.predict().var, variance * hat.diagonal() / w, rtol=1e-8)


@pytest.mark.parametrize("degree", [1, 3, 5])
def test_restricted_likelihood_finds_the_maximum_of_the_general_fit(degree):
    t, y, _ = series(150)
    spline = sg.smoothing_spline(t, y, degree=degree)
    sigma, noise = sg.GP(K.Trend((degree + 1) // 2)).fit(t, y).params.values()
    assert_allclose([spline.lam, spline.noise], [(noise / sigma) ** 2, noise], rtol=1e-3)


def test_cross_validation_minimises_its_score():
    t, y, w = series()

    def score(lam):
        hat = hat_matrix(t, w, lam)
        return w @ (y - hat @ y) ** 2 / (len(t) - np.trace(hat)) ** 2

    lam = sg.smoothing_spline(t, y, w=w, criterion="gcv").lam
    assert score(lam) < min(score(lam * factor) for factor in (1e-3, 0.1, 0.99, 1.01, 10, 1e3))


@given(st.integers(-9, 9), st.integers(-9, 9), st.integers(-9, 9), st.sampled_from([1, 3, 5]))
def test_the_choice_does_not_depend_on_units(a, b, c, degree):
    t, y, w = series()
    plain = sg.smoothing_spline(t, y, w=w, degree=degree)
    scaled = sg.smoothing_spline(t * 10.0**a, y * 10.0**b, w=w * 10.0**c, degree=degree)
    assert_allclose(scaled.lam, plain.lam * 10.0 ** (a * degree + c), rtol=1e-3)
    assert_allclose(scaled.predict().sd, plain.predict().sd * 10.0**b, rtol=1e-3)


def test_repeated_and_unsorted_times_act_as_weighted_means():
    t, y, _ = series()
    order = np.random.default_rng(1).permutation(2 * len(t))
    twice = sg.smoothing_spline(np.tile(t, 2)[order], np.append(y + 0.1, y - 0.1)[order], 1.0)
    assert_allclose(twice.predict(t).mean, make_smoothing_spline(t, y, lam=0.5)(t), atol=1e-10)


def test_dates_and_missing_values_are_understood():
    _, y, w = series()
    y[[0, 7]] = w[7] = np.nan
    dates = pd.date_range("2020-01-01", periods=len(y), freq="W", tz="UTC")
    found = sg.smoothing_spline(pd.Series(y, dates), lam=2.0, w=w, time_unit="week").predict()
    weeks = np.flatnonzero(~np.isnan(y))
    expected = make_smoothing_spline(weeks, y[weeks], w[weeks], 2.0)(np.arange(1, len(y)))
    assert_allclose(found.mean[1:], expected, atol=1e-10)
    assert found.to_frame().index.equals(dates)


@pytest.mark.parametrize("criterion", ["reml", "gcv"])
@pytest.mark.parametrize("shape", [np.zeros_like, np.ones_like, lambda t: 1e6 + 3 * t, np.sin])
def test_data_without_noise_are_reproduced(shape, criterion):
    t = np.linspace(0, 6, 300)
    found = sg.smoothing_spline(t, shape(t), criterion=criterion).predict()
    assert_allclose(found.mean, shape(t), rtol=1e-12, atol=1e-7)
    assert found.sd.max() < 1e-6


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"lam": -1}, ValueError, "lam must be finite and not negative"),
        ({"lam": np.nan}, ValueError, "lam must be finite and not negative"),
        ({"lam": "gcv"}, TypeError, "lam must be a number"),
        ({"degree": 2}, ValueError, "degree must be 1, 3 or 5"),
        ({"criterion": "aic"}, ValueError, "criterion must be"),
        ({"w": [1, 1, 0, 1]}, ValueError, "w must be positive.* position 2"),
        ({"w": [1, 1]}, ValueError, "w must have y's length"),
        ({"t": [0, 1, 1, 2], "lam": 0}, ValueError, "position 2 is repeated"),
        ({"t": [1, 1, 1, 1]}, ValueError, "2 or more different times"),
        ({"y": [None] * 4}, ValueError, "observed"),
    ],
)
def test_bad_arguments_are_explained(arguments, error, message):
    with pytest.raises(error, match=message):
        sg.smoothing_spline(**{"t": [0, 1, 2, 3], "y": [1, 3, 2, 5]} | arguments)
