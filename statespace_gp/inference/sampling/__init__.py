"""Inference with the parameters integrated out: NUTS, evidence and predictive draws."""

from .chains import Chains, mcmc
from .predictive import Replicates, prior_predictive

__all__ = ["Chains", "Replicates", "mcmc", "prior_predictive"]
