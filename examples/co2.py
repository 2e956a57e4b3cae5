"""Split 44 years of weekly CO2 at Mauna Loa into trend, season and weather, and forecast it."""

import matplotlib.pyplot as plt
from statsmodels.datasets import co2

import statespace_gp as sg
from statespace_gp import kernels as K

series = co2.load_pandas().data["co2"].rename("CO2 (ppm)")  # 2,284 weeks, 59 of them missing

gp = sg.GP(
    K.Trend(order=2, name="trend")
    + K.Seasonal(period=365.25, harmonics=4, name="season")
    + K.Matern32(name="weather")
)
fit = gp.fit(series)
print(fit.summary(), sg.compare(fit.gp, series), sep="\n\n")

figure, axes = plt.subplots(4, figsize=(9, 9), layout="constrained", height_ratios=[2, 2, 2, 3])
fit.components().plot(axes[:3])
fit.forecast("5 years").plot(axes[3])
axes[0].set_title("Components of CO2 at Mauna Loa, in ppm, with 95% bands")
axes[3].set_title("Five-year forecast")
figure.savefig("co2.png", dpi=110)
print("\nSaved co2.png")
