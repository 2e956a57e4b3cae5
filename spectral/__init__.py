"""Spectral analysis. This folder installs as ``statespace_gp.spectral``."""

# Numba's cache records module names, so loading these files under two names would poison it.
if __name__ != "statespace_gp.spectral":
    raise ImportError(
        f"this folder is part of statespace-gp and cannot be imported as {__name__!r}: "
        "write 'from statespace_gp import spectral'"
    )

from .fitting import fit
from .models import Tones, coherence, density, distribution, phase, tones
from .peaks import Peak, Peaks
from .periodograms import Periodogram, periodogram
from .posterior import Estimate, SpectralPosterior
from .transform import autocovariance

__all__ = [
    "Estimate",
    "Peak",
    "Peaks",
    "Periodogram",
    "SpectralPosterior",
    "Tones",
    "autocovariance",
    "coherence",
    "density",
    "distribution",
    "fit",
    "periodogram",
    "phase",
    "tones",
]
