"""Forecast weekly CO2 with no model to choose, score the method, and forecast a whole table."""

import matplotlib.pyplot as plt
import pandas as pd
from statsmodels.datasets import co2, macrodata

import statespace_gp as sg

series = co2.load_pandas().data["co2"].rename("CO2 (ppm)")
result = sg.forecast(series, horizon="3 years")
print(result, sg.rolling_evaluation(series, horizon=52, origins=3), sep="\n\n")

quarters = macrodata.load_pandas().data
quarters["ds"] = pd.period_range("1959Q1", periods=len(quarters), freq="Q")
table = quarters.melt("ds", ["realgdp", "cpi", "unemp"], "unique_id", "y")
print("", sg.forecast_many(table, horizon=2).to_string(index=False, float_format="%.2f"), sep="\n")

parts = result.components()
figure, axes = plt.subplots(1 + len(parts), figsize=(9, 10), layout="constrained")
result.plot(axes[0]).set_title(f"Three-year forecast ({result.describe()})")
parts.plot(axes[1:])
figure.savefig("forecast.png", dpi=110)
print("\nSaved forecast.png")
