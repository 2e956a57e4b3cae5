"""Fit a covariance of your own in linear time, and check it against the dense GP."""

import numpy as np

import statespace_gp as sg
from statespace_gp import kernels as K


def swell(tau):
    """Waves of period 4 whose coherence fades slowly, as a power of the lag."""
    return np.cos(np.pi * tau / 2) / (1 + (tau / 6) ** 2) ** 2


# The data come from the function itself, stretched by 1.1 and with a standard deviation of 2.
rng = np.random.default_rng(0)
t = np.sort(rng.uniform(0, 300, 1000))
y = rng.multivariate_normal(0 * t, 4 * swell((t[:, None] - t) / 1.1) + 0.3**2 * np.eye(len(t)))

kernel = K.from_covariance(swell, name="swell")
print(f"{kernel.state_dim} states, with an error of at most {kernel.error_bound:.1e}\n")

fit = sg.GP(kernel).fit(t, y, starts=1)
print(fit.summary(), end="\n\n")
print(sg.compare(fit.gp, t, y))
