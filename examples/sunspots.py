"""Find the solar cycle in three centuries of yearly sunspot numbers, and forecast the next two."""

import matplotlib.pyplot as plt
from statsmodels.datasets import sunspots

from statespace_gp import spectral

data = sunspots.load_pandas().data
series = data.set_index("YEAR")["SUNACTIVITY"].rename("sunspots")

posterior = spectral.fit(series)
print(posterior, posterior.peaks(), sep="\n\n")
cycle = posterior.band_power(1 / 14, 1 / 8)
print(f"\nVariance at periods of 8 to 14 years: {cycle.low:.0f} to {cycle.high:.0f}")

figure, axes = plt.subplots(2, figsize=(9, 7), layout="constrained")
posterior.plot(axes[0])
posterior.forecast(22).plot(axes[1])
axes[0].set(title="Spectrum of yearly sunspot numbers", xlabel="frequency (cycles per year)")
axes[1].set(title="Forecast, with the doubt about the spectrum", xlabel="year")
figure.savefig("sunspots.png", dpi=110)
print("\nSaved sunspots.png")
