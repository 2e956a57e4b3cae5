"""Does the Nile's flow at Aswan drift, or did it drop once, in 1899? Weigh both, and forecast."""

import matplotlib.pyplot as plt
import pandas as pd
from statsmodels.datasets import nile

import statespace_gp as sg
from statespace_gp import kernels as K

years, volume = nile.load_pandas().data.to_numpy().T
flow = pd.Series(volume, years, name="flow (10^8 m^3)")
X = {"drop": years >= 1899}

gp = sg.GP(K.Trend(name="drift"))
comparison = sg.compare_models(gp, flow, X=X)
print(comparison, comparison.coefficients(), sep="\n\n")

chains = gp.mcmc(flow)
replicates = chains.posterior_predictive(rng=0, fresh=True)
print("", chains.summary(), replicates.check(), sep="\n\n")

figure, axes = plt.subplots(3, figsize=(9, 9), layout="constrained")
gp.prior_predictive(flow, rng=0).plot(axes[0]).set_title("What the drift model's prior expects")
chains.forecast(25).plot(axes[1]).set_title("Its forecast, with the parameters integrated out")
comparison.plot(axes[2]).set_title("The level, averaged over four models")
figure.savefig("bayesian.png", dpi=110)
print("\nSaved bayesian.png")
