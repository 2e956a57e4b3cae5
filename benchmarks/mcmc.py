"""Effective draws a second: `gp.mcmc` against celerite2 with emcee, on one light curve.

Both sample the same density in the same coordinates. Our time is that of the whole call, with its
search for modes and its tuning. emcee is given the main mode, and starts there.

Then simulation-based calibration: where parameters come from the prior and data from them, the
true values have uniform ranks among a correct sampler's draws.
"""

import math
import warnings
from pathlib import Path
from time import process_time

import numpy as np

import statespace_gp as sg
from statespace_gp import kernels as K
from statespace_gp import priors
from statespace_gp.inference.sampling.nuts import extra

from .timing import duration, print_table, verdict

CURVE = Path(__file__).parents[2] / "shared" / "data" / "OGLE-LMC-LPV-00007.dat"
WALKERS, BURN_IN, TARGET = 32, 300, 5


def celerite2_density(t, y, yerr, normals):
    """Of the logarithms of SHO + Matern12's parameters, and the mean. Their priors are normal."""
    from celerite2 import GaussianProcess, terms

    centres, widths = np.array([(prior.mu, prior.sigma) for prior in normals]).T
    constant = -np.log(widths * math.sqrt(math.tau)).sum()
    gp = GaussianProcess(terms.RealTerm(a=1.0, c=1.0))

    def density(x):
        sigma, period, quality, other, lengthscale = np.exp(x[:5]).tolist()
        gp.kernel = terms.SHOTerm(sigma=sigma, rho=period, Q=quality)
        gp.kernel += terms.RealTerm(a=other**2, c=1 / lengthscale)
        gp.compute(t, yerr=yerr, check_sorted=False, quiet=True)
        z = (x - centres) / widths
        return gp.log_likelihood(y - x[5]) + constant - 0.5 * z @ z

    return density


def run_emcee(density, mode, steps, vectorize=False):
    """The seconds, and the least effective sample size by the kinder of two estimators."""
    import emcee

    start = mode + 1e-3 * np.random.default_rng(0).standard_normal((WALKERS, len(mode)))
    sampler = emcee.EnsembleSampler(WALKERS, len(mode), density, vectorize=vectorize)
    began = process_time()
    sampler.run_mcmc(emcee.State(start, random_state=np.random.RandomState(0).get_state()), steps)
    seconds, draws = process_time() - began, sampler.get_chain(discard=BURN_IN)
    own = draws[..., 0].size / emcee.autocorr.integrated_time(draws, tol=0).max()
    return seconds, max(own, min(extra("arviz").ess(column) for column in draws.T)), draws


def speed(quick):
    if not CURVE.exists():
        return print(f"Not run: it needs {CURVE.name}, from brandonckelly/carma_pack.")
    t, y, yerr = np.loadtxt(CURVE, unpack=True)
    gp = sg.GP(K.SHO() + K.Matern12())
    gp.mcmc(t, y, yerr, rng=1)  # imports, and loads the compiled core
    began = process_time()
    chains = gp.mcmc(t, y, yerr)
    runs = {"`gp.mcmc`": (process_time() - began, min(chains.ess.values()))}
    periods = [np.median(chains.params["sho.period"])]

    objective = chains.gp.objective(t, y, yerr, jacobian=True)
    peer = celerite2_density(t, y, yerr, chains.priors.values())
    assert math.isclose(peer(objective.x0), objective(objective.x0), abs_tol=1e-6)
    for name, density in (("celerite2 with emcee", peer), ("`gp.objective` with emcee", objective)):
        *runs[name], draws = run_emcee(
            density, objective.x0, 1000 if quick else 5000, density is objective
        )
        periods.append(math.exp(np.median(draws[..., 1])))

    rates = {name: ess / seconds for name, (seconds, ess) in runs.items()}
    ratios = [rate / rates["celerite2 with emcee"] for rate in rates.values()]
    print_table(
        ["Sampler", "CPU time", "Least ESS", "ESS a second", "Ratio", "Median period"],
        [
            [
                name,
                duration(seconds),
                f"{ess:,.0f}",
                f"{rates[name]:,.0f}",
                f"{ratio:.1f}x",
                f"{period:.2f}",
            ]
            for (name, (seconds, ess)), ratio, period in zip(
                runs.items(), ratios, periods, strict=True
            )
        ],
    )
    print(f"The target of {TARGET}x is {verdict(ratios[0] >= TARGET and chains.converged)}.\n")


def calibration(runs):
    from scipy.stats import kstest

    sigma, length, noise, mean = (
        sg.Param(prior=prior)
        for prior in (
            priors.HalfNormal(2),
            priors.LogNormal(1.5, 0.7),
            priors.Gamma(3, 0.1),
            priors.Normal(),
        )
    )
    gp, rng = sg.GP(K.Matern32(sigma, length), noise, mean), np.random.default_rng(0)
    t = np.sort(rng.uniform(0, 50, 60))
    truth, ranks = gp.prior_predictive(t, size=runs, rng=rng), []
    for i, signal in enumerate(truth.draws):
        with warnings.catch_warnings(action="ignore"):  # the chains are short
            y = rng.normal(signal, truth.params["noise"][i])
            drawn = gp.mcmc(t, y, chains=1, draws=200, tune=100, rng=rng).params
        ranks.append([(drawn[name] < values[i]).mean() for name, values in truth.params.items()])
    print_table(
        [
            f"Parameter, in {runs} runs",
            "In the 50% interval",
            "In the 90% interval",
            "Uniform ranks: p",
        ],
        [
            [
                name,
                *(f"{(abs(own - 0.5) < half).mean():.1%}" for half in (0.25, 0.45)),
                f"{kstest(own, 'uniform').pvalue:.2f}",
            ]
            for name, own in zip(truth.params, np.transpose(ranks), strict=True)
        ],
    )


def main(quick=False):
    speed(quick)
    calibration(30 if quick else 500)
