"""Identify a joint model of US output growth, unemployment and inflation, and forecast it."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from statsmodels.datasets import macrodata
from statsmodels.tsa.api import VAR

import statespace_gp as sg

raw = macrodata.load_pandas().data
raw.index = pd.period_range("1959Q1", periods=len(raw), freq="Q")
growth = 400 * np.log(raw["realgdp"]).diff()
economy = pd.DataFrame(
    {"GDP growth": growth, "unemployment": raw["unemp"], "inflation": raw["infl"]}
)
economy = economy.iloc[1:]  # the first quarter has no rates of change

model = sg.identify(economy, refine=True)
print(model.summary())

var = sg.from_statsmodels(VAR(economy).fit(maxlags=8, ic="aic"))
print(f"\nLog-likelihood with {model.order} states: {model.log_likelihood():.1f}")
print(f"That of statsmodels' VAR, with {var.order}: {var.log_likelihood():.1f}")

hidden = economy.copy()
hidden.loc["1982Q1":"1982Q4", "unemployment"] = np.nan
filled = sg.identify(hidden).fill()
print("\nUnemployment in 1982, hidden and then filled in:")
print(
    pd.DataFrame({"true": economy["unemployment"], "filled": filled["unemployment"]})[
        "1982Q1":"1982Q4"
    ].round(1)
)

figure, axes = plt.subplots(4, figsize=(9, 10), layout="constrained")
model.plot(axes[0]).set_title("Canonical correlations")
model.forecast("3 years").plot(axes[1:])
axes[1].set_title("Three-year forecast, in percent")
figure.savefig("macrodata.png", dpi=110)
print("\nSaved macrodata.png")
