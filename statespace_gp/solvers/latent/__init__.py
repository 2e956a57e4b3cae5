"""Likelihoods that are not Gaussian, by expectation propagation around a Gaussian solver."""

from .pseudo import latent_processes, observing
from .solver import LATENT_SOLVERS, Latent, scales

__all__ = ["LATENT_SOLVERS", "Latent", "latent_processes", "observing", "scales"]
