"""The periods that a series suggests."""

import numpy as np
import pytest

from statespace_gp.model.scales import Scales

RNG = np.random.default_rng(0)
TIMES = {
    "regular": np.arange(300.0),
    "irregular": np.sort(RNG.uniform(0, 300, 300)),
    "nightly": np.sort(RNG.choice(500, 300, replace=False)) + RNG.uniform(0, 0.1, 300),
}


def scales(t, y):
    return Scales(t, y, 2, np.random.default_rng(0))


@pytest.mark.parametrize("t", TIMES.values(), ids=TIMES)
def test_the_first_period_is_that_of_a_sine_on_a_slope(t):
    assert scales(t, t + np.sin(2 * np.pi * t / 7.3)).peaks[0] == pytest.approx(7.3, rel=3e-3)


@pytest.mark.parametrize("name", TIMES)
def test_only_nightly_times_offer_the_daily_alias(name):
    relatives = np.array(scales(TIMES[name], np.sin(TIMES[name])).periods.relatives(20.0))
    assert (abs(1 / relatives - 0.95) < 1e-3).any() == (name == "nightly")
