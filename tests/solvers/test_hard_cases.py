"""Fifty well-posed but ill-conditioned problems, with answers from 100-digit arithmetic."""

import json
from pathlib import Path

import numpy as np
import pytest

import statespace_gp as sg
from statespace_gp import kernels as K

CASES = json.loads((Path(__file__).parent / "hard_cases.json").read_text())


def build(description):
    arguments = dict(description)
    kind = getattr(K, arguments.pop("type"))
    return kind(*map(build, arguments["terms"])) if "terms" in arguments else kind(**arguments)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_likelihood_mean_and_variance_are_right(case):
    gp, data = sg.GP(build(case["kernel"])), (case["t"], case["y"], case["yerr"])
    expected = pytest.approx(case["log_likelihood"], rel=1e-7, abs=1e-7)
    assert gp.log_likelihood(*data) == expected
    objective = gp.objective(*data)
    assert objective.value_and_grad(objective.x0)[0] == expected

    prediction = gp.condition(*data).predict(case["t_new"])
    variance, prior = np.array(case["var"]), case["prior_var"]
    assert (prediction.var >= 0).all()
    assert (abs(prediction.mean - case["mean"]) <= 1e-5 * variance**0.5 + 1e-10 * prior**0.5).all()
    assert (abs(prediction.var - variance) <= 1e-5 * variance + 1e-13 * prior).all()
