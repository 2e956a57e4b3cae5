"""Find the rate behind weekly counts whose exposure varies, and forecast the counts themselves."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import statespace_gp as sg
from statespace_gp import kernels as K

rng = np.random.default_rng(0)
weeks = pd.date_range("2021-01-03", periods=208, freq="W")
years = np.arange(len(weeks)) / 52.18
rate = np.exp(0.5 + 1.2 * np.cos(2 * np.pi * years) - 0.2 * years)
tested = rng.uniform(1, 5, len(weeks))  # thousands of people
cases = pd.Series(rng.poisson(rate * tested), weeks, name="cases")

kernel = K.Trend(order=2, name="trend") + K.Periodic(period=sg.Fixed(365.25), name="season")
fit = sg.GP(kernel, likelihood=sg.likelihoods.Poisson()).fit(cases, exposure=tested)
print(fit.summary())

figure, (above, below) = plt.subplots(2, figsize=(9, 7), layout="constrained")
fit.plot(above).plot(weeks, rate, "k--", linewidth=0.8, label="true rate")
above.set(title="The rate", ylabel="cases per thousand tested")
above.legend()
fit.forecast("1 year", exposure=3).plot(below)
below.set_title("The counts to expect if 3,000 people are tested each week")
figure.savefig("counts.png", dpi=110)
print("\nSaved counts.png")
