"""Likelihoods that are not Gaussian, by expectation propagation around a Gaussian solver."""

from .solver import LATENT_SOLVERS, Latent, latent_processes, scales

__all__ = ["LATENT_SOLVERS", "Latent", "latent_processes", "scales"]
