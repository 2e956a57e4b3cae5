"""New draws of the hard cases' kinds, against a Cholesky factorisation in 120-digit arithmetic."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import statespace_gp as sg
from statespace_gp import kernels as K

mp = pytest.importorskip("mpmath").mp.clone()
mp.dps = 120

CASES = json.loads((Path(__file__).parent / "hard_cases.json").read_text())
MATERNS = {K.Matern12: [1], K.Matern32: [1, 1], K.Matern52: [3, 3, 1], K.Matern72: [15, 15, 6, 1]}


def redraw(description, rng, spread):
    """A kernel of the same form, with its amplitudes and timescales moved."""
    arguments = dict(description)
    kind = getattr(K, arguments.pop("type"))
    if "terms" in arguments:
        return kind(*(redraw(term, rng, spread) for term in arguments["terms"]))
    for key in ("sigma", "lengthscale", "period"):
        if key in arguments:
            arguments[key] *= spread ** rng.uniform(-1, 1)
    if kind is K.CARMA:
        speed = 2.0 ** rng.integers(-1, 2)  # which keeps repeated roots exactly repeated
        arguments["ar"] = [a * speed ** (i + 1) for i, a in enumerate(arguments["ar"])]
    return kind(**arguments)


def exact_covariance(kernel):
    if isinstance(kernel, K.Sum | K.Product):
        parts = [exact_covariance(part) for part in kernel.parts]
        combine = mp.fsum if isinstance(kernel, K.Sum) else mp.fprod
        return lambda lag: combine(part(lag) for part in parts)
    variance = mp.mpf(kernel.sigma) ** 2
    if c := MATERNS.get(type(kernel)):
        rate = mp.sqrt(2 * len(c) - 1) / kernel.lengthscale
        return lambda lag: variance * polynomial(c[::-1], rate * lag) / c[0] * mp.exp(-rate * lag)
    if isinstance(kernel, K.Constant):
        return lambda lag: variance
    if isinstance(kernel, K.Cosine):
        return lambda lag: variance * mp.cos(2 * mp.pi * lag / kernel.period)
    if isinstance(kernel, K.SHO):
        omega = 2 * mp.pi / kernel.period
        ar, b = [omega / kernel.quality, omega**2], [1]
    else:
        ar, b = [mp.mpf(a) for a in kernel.ar], [*kernel.ma[::-1], 1]
    ar[-1] *= 1 + mp.mpf(10) ** -70  # parts repeated roots
    companion = mp.matrix([[-a for a in ar], *np.eye(len(ar))[:-1].tolist()])
    roots = mp.eig(companion, right=False)
    residues = [
        polynomial(b, s)
        * polynomial(b, -s)
        / mp.fprod((s - r if r is not s else 1) * (-s - r) for r in roots)
        for s in roots
    ]
    scale = variance / mp.fsum(residues)
    return lambda lag: (scale * mp.fdot(residues, [mp.exp(s * lag) for s in roots])).real


def polynomial(coefficients, x):
    total = 0
    for coefficient in coefficients:
        total = total * x + coefficient
    return total


def solve_exactly(kernel, t, yerr, t_new, rng):
    """Draw y from the model; give it with its log-likelihood, and the posterior at `t_new`."""
    covariance, rows = cache(exact_covariance(kernel)), []

    def whiten(values):
        white = []
        for value, row in zip(values, rows, strict=True):
            white.append((value - mp.fdot(white, row)) / row[-1])
        return white

    def explain(time):
        white = whiten([covariance(abs(mp.mpf(time) - other)) for other in t[: len(rows)].tolist()])
        return white, covariance(mp.zero) - mp.fdot(white, white)

    for time, error in zip(t.tolist(), yerr.tolist(), strict=True):
        white, left = explain(time)
        rows.append([*white, mp.sqrt(left + mp.mpf(error) ** 2)])
    normal = rng.standard_normal(len(t)).tolist()
    y = [float(mp.fdot(row, normal)) for row in rows]
    z = whiten(y)
    deviance = mp.fdot(z, z) + mp.fsum(mp.log(2 * mp.pi * row[-1] ** 2) for row in rows)
    moments = [(mp.fdot(white, z), left) for white, left in map(explain, t_new.tolist())]
    return np.array(y), float(-deviance / 2), *np.array(moments, float).T


def errors(case, rng, spread=3.0, n=24):
    """The errors in likelihood, mean and variance on a fresh draw, as shares of their limits."""
    kernel, t = redraw(case["kernel"], rng, spread), np.sort(case["t"])
    gaps = rng.permutation(np.diff(t))[: n - 1]
    t = t[0] + np.cumsum([0.0, *(gaps * rng.uniform(0.7, 1.4, len(gaps)))])
    yerr = rng.choice(np.atleast_1d(case["yerr"]), len(t)) * spread ** rng.uniform(-1, 1)
    step = np.median(gaps) if len(gaps) else 1.0
    offsets = step * np.array([0.0, 1e-6, -1e-3, 0.4, -0.6, 2.0])
    t_new = np.append(rng.choice(t, 6) + offsets, [t[0] - 9 * step, t[0], t[-1] + 9 * step])
    y, log_likelihood, mean, variance = solve_exactly(kernel, t, yerr, t_new, rng)

    gp, prior, variance = sg.GP(kernel), kernel(0.0), np.maximum(variance, 0.0)
    objective, found = gp.objective(t, y, yerr), gp.condition(t, y, yerr).predict(t_new)
    values = np.array([gp.log_likelihood(t, y, yerr), objective.value_and_grad(objective.x0)[0]])
    return (
        max(abs(values - log_likelihood)) / (1e-7 * max(1.0, abs(log_likelihood))),
        max(abs(found.mean - mean) / (1e-5 * variance**0.5 + 1e-10 * prior**0.5)),
        max(abs(found.var - variance) / (1e-5 * variance + 1e-13 * prior)),
    )


@pytest.mark.parametrize("number", range(len(CASES)), ids=[case["name"] for case in CASES])
def test_a_fresh_draw_is_solved_to_the_same_accuracy(number):
    assert np.max(errors(CASES[number], np.random.default_rng(number), n=16)) <= 1.0
