"""Four kinds of signal extraction: a spline, a growth rate, a break and a drifting coefficient."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from statsmodels.datasets import co2, elnino, nile

import statespace_gp as sg
from statespace_gp import kernels as K

figure, axes = plt.subplots(2, 2, figsize=(11, 7), layout="constrained")
(spline_ax, growth_ax), (break_ax, drift_ax) = axes

# A smoothing spline, through 61 values at each month of the year.
by_month = elnino.load_pandas().data.drop(columns="YEAR").to_numpy()
spline = sg.smoothing_spline(np.tile(np.arange(1, 13), len(by_month)), by_month.ravel())
print(spline)
spline.plot(spline_ax).set(title="Spline: Pacific sea temperature", xlabel="month", ylabel="°C")

# A rate: the derivative of one component, with its band.
ppm = co2.load_pandas().data["co2"]
kernel = K.Trend(2, name="trend") + K.Seasonal(period=1.0, harmonics=4) + K.Matern12()
carbon = sg.GP(kernel, time_unit="year").fit(ppm)
carbon.predict(component="trend", derivative=1).plot(growth_ax)
growth_ax.set(title="Rate: growth of CO2 at Mauna Loa", ylabel="ppm a year")

# A break: find it, and then give it to the model as a regressor.
flow = nile.load_pandas().data.set_index("year")["volume"]
river = sg.GP(K.Trend(1)).fit(flow)
print(breaks := river.breaks(3), end="\n\n")
stepped = sg.GP(K.Trend(1)).fit(flow, X={"step": flow.index >= breaks.index[0]})
print(stepped.coefficients(), end="\n\n")
stepped.plot(break_ax).set(title="Break: the Nile at Aswan", xlabel="year", ylabel="volume")

# A coefficient that drifts, in simulated sales.
rng, days = np.random.default_rng(1), pd.date_range("2024-01-01", periods=500)
discount, effect = rng.uniform(0, 10, 500), 2 + np.tanh((np.arange(500) - 250) / 80)
sales = pd.Series(50 + effect * discount + 2 * rng.standard_normal(500), days)
shop = sg.GP(K.Drifting("discount")).fit(sales, X={"discount": discount})
shop.predict(days, component="discount", X={"discount": 1.0}).plot(drift_ax)
drift_ax.plot(days, effect, "k--", linewidth=1, label="truth")
drift_ax.set(title="Drifting coefficient: simulated sales", ylabel="sales per point of discount")
drift_ax.legend()

figure.savefig("signal_extraction.png", dpi=90)
river.plot_diagnostics().savefig("diagnostics.png", dpi=90)
print("Saved signal_extraction.png and diagnostics.png")
