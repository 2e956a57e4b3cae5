"""Both sides of each row in docs/migration.md are the same process."""

import re
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.tsa.statespace.structural import UnobservedComponents

import statespace_gp as sg

PAGE = (Path(__file__).parents[1] / "docs" / "migration.md").read_text("utf-8")
VALUES = {"s": 1.3, "r": 2.1, "p": 5.2, "Q": 3.3, "tau": 7.0, "S0": 0.4, "w": 1.7}
VALUES |= {"a": 2.2, "b": 0.3, "c": 0.6, "d": 1.4, "u": 0.5, "v": 0.2, "phi": 0.7}
LAGS = np.linspace(0, 12, 25)


def rows(title):
    section = PAGE.partition(f"## {title}\n")[2].partition("\n## ")[0]
    _, *body = re.findall(r"^\| (.*) \|$", section.replace("`", ""), re.MULTILINE)
    assert body
    return [[cell.strip() for cell in line.split("|")] for line in body]


def read(text, module="statespace_gp.kernels"):
    maths = {"pi": np.pi, "sqrt": np.sqrt, "log": np.log}
    return eval(text, vars(import_module(module)) | maths | VALUES)


@pytest.mark.parametrize(("theirs", "ours"), rows("celerite2"))
def test_celerite2_terms_have_the_same_covariance(theirs, ours):
    assert_allclose(read(ours)(LAGS), read(theirs, "celerite2.terms").get_value(LAGS), atol=1e-8)


@pytest.mark.parametrize(("theirs", "ours"), rows("tinygp"))
def test_tinygp_kernels_have_the_same_covariance(theirs, ours):
    expected = read(theirs, "tinygp.kernels")(LAGS[:1], LAGS)[0]
    assert_allclose(read(ours)(LAGS), expected, atol=1e-5)  # JAX is in single precision


@pytest.mark.parametrize(("theirs", "ours"), rows("scikit-learn"))
def test_scikit_learn_kernels_have_the_same_covariance(theirs, ours):
    expected = read(theirs, "sklearn.gaussian_process.kernels")(LAGS[:, None])[0]
    assert_allclose(read(ours)(LAGS), expected, atol=1e-8)


@pytest.mark.parametrize(("options", "parameters", "ours"), rows("statsmodels"))
def test_statsmodels_components_give_the_same_forecasts(options, parameters, ours):
    y = np.random.default_rng(0).standard_normal(100)
    model = UnobservedComponents(y, use_exact_diffuse=True, **read(f"dict({options})"))
    expected = model.filter(read(f"[0.8**2, {parameters}]")).get_forecast(6)
    found = sg.GP(read(ours), noise=0.8).condition(y).forecast(6)
    assert_allclose(found.mean, expected.predicted_mean, atol=1e-9)
    assert_allclose(found.var, expected.var_pred_mean, rtol=1e-9)
