"""The sampler for uneven times: its likelihood against the dense GP, and its moves."""

import numpy as np
import pytest

import statespace_gp as sg
from statespace_gp.spectral import oscillator_chains
from statespace_gp.spectral.oscillators import Height, OscillatorDraws, Target
from statespace_gp.spectral.series import read_series

RNG = np.random.default_rng(0)
SERIES = read_series(RNG.uniform(0, 60, 60), RNG.standard_normal(60), 0.2, None, None, 12)


class Prior(Target):
    def __call__(self, u, laws):
        return Height(self.log_prior(u, laws))


def test_without_data_the_chains_give_back_the_prior(monkeypatch):
    """Each oscillator has odds of 0.3 and the power law of 1, and there is at least one term."""
    monkeypatch.setattr(oscillator_chains, "Target", Prior)
    sampler = oscillator_chains.OscillatorSampler(SERIES, 1.0, np.random.default_rng(1))
    for rounds in range(20):
        points = sampler.extend().points
        if rounds < 3:
            sampler.adapt()
    kinds = np.array([(laws, len(u) // 3 - laws) for u, laws in points])
    for laws, count in [(1, 0), (0, 1), (1, 1), (1, 2)]:
        share = (kinds == (laws, count)).all(1).mean()
        assert share == pytest.approx(0.3**count / (2 / 0.7 - 1), abs=0.035)
    assert np.mean([u[2] for u, laws in points if laws]) == pytest.approx(2.75, abs=0.15)


def test_the_likelihood_is_the_dense_one_with_the_mean_integrated_out():
    u = np.array([-1.0, -3.0, 1.5, -0.7, -2.0, 2.0, -0.5, -0.5, 0.0, -1.0])
    gp = OscillatorDraws([(u, 1)], np.zeros(1), 1.0, False, 60.0).model(0, 1.0, 1.0)
    dense = sg.GP(gp.kernel, gp.noise, solver="dense")
    target = Target(SERIES, 1.0, 60)
    value, mean, sd = target(u, 1)
    expected = dense.log_likelihood(SERIES.t, SERIES.y - mean, 0.2 / SERIES.sd)
    expected += 30 * np.log(2 * np.pi) + np.log(abs(sd))
    assert value - target.log_prior(u, 1) == pytest.approx(expected, abs=1e-8)
