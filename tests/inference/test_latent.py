"""Fits and predictions with other likelihoods, as a user meets them."""

import pickle
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special, stats
from statsmodels.tools.numdiff import approx_hess

import statespace_gp as sg
from statespace_gp import kernels as K
from statespace_gp import likelihoods as L
from statespace_gp.inference import search

DATA = Path(__file__).parents[3] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.exists(), reason=f"{DATA} is absent")

KERNEL = K.Matern32(1.0, 10.0)
MODELS = [
    sg.GP(KERNEL, likelihood=L.Bernoulli()),
    sg.GP(KERNEL, likelihood=L.Poisson()),
    sg.GP(KERNEL, 0.3, likelihood=L.StudentT(6.0)),
    sg.GP(KERNEL, likelihood=L.Categorical(["sun", "rain", "snow"])),
]
each_model = pytest.mark.parametrize("gp", MODELS, ids=lambda gp: type(gp.likelihood).__name__)


def series(gp, n=60):
    days = pd.date_range("2020-01-01", periods=n)
    values = pd.Series(gp.sample(days, rng=1, observed=True), days, name="y")
    return values.mask(np.arange(n) == 7)


@needs_data
def test_coal_mining_disasters_are_predicted_as_well_as_published():
    t, y = np.loadtxt(DATA / "coal_binned.csv").T
    folds = np.loadtxt(DATA / "coal_folds.csv").astype(int)[:330].reshape(10, 33)
    gp, scores = sg.GP(K.Matern52(), likelihood=L.Poisson()), []
    for k, test in enumerate(folds):
        train = np.delete(folds, k, axis=0).ravel()
        scores.append(gp.fit(t[train], y[train]).log_predictive(t[test], y[test]))
    assert -np.mean(scores) <= 0.93


@needs_data
def test_neals_outliers_are_predicted_as_well_as_published():
    rows = np.loadtxt(DATA / "neal_outliers.txt")
    fit = sg.GP(K.Matern52(), likelihood=L.StudentT()).fit(*rows[:100].T)
    assert fit.log_predictive(*rows[100:].T).mean() >= 0.2


def test_an_input_that_says_nothing_about_the_classes_gets_a_long_lengthscale():
    x = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    y = np.digitize(x[:, 0] + 0.1 * np.random.default_rng(1).normal(size=300), [-0.4, 0.4])
    gp = sg.GP(K.Matern52(name="k"), likelihood=L.Categorical(), solver="dense")
    fit = gp.fit(x[:50], y[:50], starts=1)
    assert fit.params["k.lengthscale[1]"] > 5 * fit.params["k.lengthscale[0]"]
    assert np.mean(fit.predict(x[50:], observed=True).most_likely == y[50:]) > 0.85


@pytest.mark.parametrize("kernel", [K.Matern32(), K.Trend(1), K.Trend(2)], ids=repr)
def test_fit_converges_on_separable_classes_and_on_a_long_run_of_zeros(kernel):
    t = np.arange(200.0)
    fit = sg.GP(kernel, likelihood=L.Bernoulli()).fit(t, y := np.sin(t / 20 + 0.1) > 0)
    assert fit.converged
    assert np.mean((fit.predict(observed=True).mean > 0.5) == y) == 1
    fit = sg.GP(kernel, likelihood=L.Poisson()).fit(
        np.random.default_rng(0).poisson(20 * (t > 150))
    )
    rate = np.exp(fit.predict([75.0, 175.0]).mean)
    assert fit.converged
    assert rate[0] < 0.01
    assert rate[1] == pytest.approx(20, rel=0.3)


@pytest.mark.parametrize(("unit", "offset"), [(1.0, 0.0), (1e-6, 1.0)])
def test_gross_outliers_leave_the_fit_alone_in_any_units(unit, offset):
    t = np.arange(120.0)
    y = np.sin(t / 9) + 0.1 * np.random.default_rng(0).normal(size=120)
    y[[0, 30, 31, 77, 119]] = [1e3, -1e9, -1e9, 40, 1e6]
    fit = sg.GP(K.Matern52(), likelihood=L.StudentT()).fit(t, offset + unit * y)
    assert fit.converged
    assert (fit.predict().mean - offset) / unit == pytest.approx(np.sin(t / 9), abs=0.15)
    assert set(np.argsort(fit.loo().log_density)[:5]) == {0, 30, 31, 77, 119}


@pytest.mark.parametrize("counted", [False, True])
def test_with_no_kernel_the_coefficients_are_those_of_a_glm(counted):
    rng = np.random.default_rng(0)
    X, exposure = sm.add_constant(rng.normal(size=(3000, 2))), rng.uniform(1, 50, 3000)
    f = X @ [-0.5, 0.4, -0.2]
    y = rng.poisson(exposure * np.exp(f)) if counted else f > rng.normal(size=3000)
    more = {"exposure": exposure} if counted else {}
    peer = (sm.Poisson if counted else sm.Probit)(y, X, **more).fit(disp=False)
    gp = sg.GP(K.Constant(0.0), likelihood=L.Poisson() if counted else L.Bernoulli())
    table = gp.condition(y, X=X, **more).coefficients()
    assert table["mean"].to_numpy() == pytest.approx(peer.params, abs=0.05 * peer.bse.min())
    assert table["sd"].to_numpy() == pytest.approx(peer.bse, rel=0.01)


@pytest.mark.parametrize("sigma", [1.0, 0.15], ids=["plain", "faint"])
def test_a_search_on_an_excerpt_ends_at_the_same_maximum(sigma, monkeypatch):
    t, gp = np.arange(8000.0), sg.GP(K.Matern32(), likelihood=L.Bernoulli())
    y = gp.with_options(kernel=K.Matern32(sigma, 20.0)).sample(t, rng=0, observed=True)
    whole = gp.fit(y)
    monkeypatch.setattr(search, "_EXCERPT", 2000)
    assert gp.fit(y).params == pytest.approx(whole.params, rel=1e-3, abs=1e-4)


def test_with_no_kernel_the_coefficients_of_classes_have_the_errors_of_the_exact_likelihood():
    rng, gp = np.random.default_rng(0), sg.GP(K.Constant(0.0), likelihood=L.Categorical())
    X = sm.add_constant(rng.normal(size=1500))
    y = (X @ [[0, 0.5, -0.5], [0, 0.8, -0.4]] + rng.normal(size=(1500, 3))).argmax(axis=1)
    nodes, weights = np.polynomial.hermite_e.hermegauss(20)

    def log_likelihood(b):
        f = X @ np.column_stack([np.zeros(2), b.reshape(2, 2).T])
        leads = f[np.arange(1500), y][:, None] - f
        chances = special.ndtr(leads[..., None] + nodes).prod(axis=1) / special.ndtr(nodes)
        return np.log(chances @ weights).sum()

    table = gp.condition(y, X=X).coefficients()
    errors = np.diag(np.linalg.inv(-approx_hess(table["mean"].to_numpy(), log_likelihood))) ** 0.5
    assert table["sd"].to_numpy() == pytest.approx(errors, rel=0.1)


def test_exposure_multiplies_the_rate_and_moves_no_time():
    y, gp = series(MODELS[1]), MODELS[1]
    exposed = gp.condition(y, exposure=1000)
    shifted = gp.with_options(mean=np.log(1000)).condition(y)
    assert exposed.log_likelihood == pytest.approx(shifted.log_likelihood)
    assert exposed.predict(observed=True).mean == pytest.approx(
        shifted.predict(observed=True).mean, 1e-4
    )
    assert exposed.forecast(3).mean == pytest.approx(shifted.forecast(3).mean / 1000, 1e-4)
    assert exposed.log_predictive(y, exposure=1000) == pytest.approx(
        shifted.log_predictive(y), 1e-4, nan_ok=True
    )


@each_model
def test_predictions_draws_and_densities_tell_one_story(gp):
    posterior, likelihood = gp.condition(series(gp)), gp.likelihood
    forecast = posterior.forecast(2)
    draws = posterior.sample(forecast.t, 20_000, rng=0, observed=True)
    latent = posterior.sample(forecast.t, 4000, rng=1)
    assert latent.mean(axis=0) == pytest.approx(posterior.predict(forecast.t).mean, abs=0.06)
    values = draws[..., None] == likelihood.labels if likelihood.classes else draws
    assert values.mean(axis=0) == pytest.approx(forecast.mean, abs=0.03 * forecast.sd.max())
    assert values.std(axis=0) == pytest.approx(forecast.sd, rel=0.05)
    density = np.exp(posterior.log_predictive(forecast.t, draws[0]))
    if likelihood.noisy:
        assert density == pytest.approx(
            np.mean(abs(draws - draws[0]) < 0.1, axis=0) / 0.2, abs=0.04
        )
    else:
        assert density == pytest.approx(np.mean(draws == draws[0], axis=0), abs=0.015)
    if likelihood.classes:
        u = stats.norm.ppf((np.arange(200) + 0.5) / 200)[:, None, None, None]
        first = special.ndtr(latent[..., :1] + u - latent[..., 1:]).prod(axis=-1).mean(axis=0)
        ends = np.array(forecast.interval(0.8))[..., 0]
        assert ends == pytest.approx(np.quantile(first, [0.1, 0.9], axis=0), abs=0.04)
    elif not likelihood.labelled:
        ends = np.quantile(draws, [0.1, 0.9], axis=0)
        assert np.array(forecast.interval(0.8)) == pytest.approx(ends, abs=0.04)


@each_model
def test_a_fit_is_saved_appended_to_split_and_drawn(gp, tmp_path):
    y = series(gp)
    X = pd.DataFrame({"price": np.cos(np.arange(60.0))}, y.index)
    fit = gp.fit(y[:50], X=X[:50], starts=1)
    assert "price" in fit.summary()
    fit.save(tmp_path / "fit")
    for copy in (sg.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit))):
        assert (copy.gp, copy.summary()) == (fit.gp, fit.summary())
        assert (
            copy.forecast(10, X=X[50:])
            .to_frame(0.9)
            .equals(fit.forecast(10, X=X[50:]).to_frame(0.9))
        )
    longer = fit.append(y[50:], X=X[50:])
    assert longer.log_likelihood == pytest.approx(fit.gp.log_likelihood(y, X=X))
    parts = np.array([part.mean for part in longer.components().values()])
    means = list(fit.gp.mean.values()) if gp.likelihood.classes else fit.gp.mean
    total = parts.reshape(2, -1, 60).sum(axis=0).T.squeeze() + means
    assert total == pytest.approx(longer.predict().mean)
    assert fit.plot().figure.axes[0].lines
    plt.close("all")


def test_classes_keep_their_labels_and_their_order_does_not_matter():
    y = series(MODELS[3])
    found = sg.GP(KERNEL, likelihood=L.Categorical()).condition(y).forecast(2)
    assert found.classes == ("rain", "snow", "sun")
    other = MODELS[3].condition(y).forecast(2).to_frame()[list(found.classes)]
    assert other.to_numpy() == pytest.approx(found.mean, abs=1e-5)
    assert list(found.most_likely) == list(other.idxmax(axis=1))


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (lambda: MODELS[0].condition([3, 2, 1], [0, -1, 2]), "0 or 1, got -1 at position 1"),
        (lambda: MODELS[1].condition([1, 2.5]), "counts.*got 2.5 at position 1"),
        (lambda: MODELS[1].condition([1, 0], exposure=[1, 0]), "exposure must be pos.*position 1"),
        (lambda: MODELS[1].condition([1, 2], yerr=0.1), "Poisson takes no yerr"),
        (lambda: MODELS[1].condition([1, 2]).log_predictive([3], [-1]), "counts"),
        (lambda: MODELS[1].condition([1, 2]).innovations(), "innovations needs Gaussian errors"),
        (lambda: MODELS[1].filter([[1, 2]]), "forget needs Gaussian errors"),
        (lambda: MODELS[1].with_options(noise=0.1), "Poisson takes no noise"),
        (lambda: MODELS[1].with_options(likelihood=L.Poisson), r"such as .*Poisson\(\)"),
        (lambda: MODELS[2].with_options(noise=0).condition([1, 2]), "noise or yerr above zero"),
        (lambda: MODELS[2].with_options(noise=None).condition([1, 2]), "no value for noise"),
        (lambda: L.StudentT(0), "df must lie between"),
        (lambda: MODELS[3].condition(["sun", "fog"]), "classes.*got fog at position 1"),
        (lambda: MODELS[3].condition(["sun", "rain"], group=[0, 1]), "takes no group"),
        (lambda: sg.GP(KERNEL, likelihood=L.Categorical()).fit(np.arange(500) / 7), "2 to 100"),
        (lambda: sg.GP(KERNEL, likelihood=L.Categorical()).sample([0.0]), "know the classes"),
    ],
)
def test_what_cannot_work_is_refused_by_name(job, message):
    with pytest.raises((ValueError, TypeError), match=message):
        job()
