"""Spectral analysis. This folder installs as ``statespace_gp.spectral``."""

# Numba's cache records module names, so loading these files under two names would poison it.
if __name__ != "statespace_gp.spectral":
    raise ImportError(
        f"this folder is part of statespace-gp and cannot be imported as {__name__!r}: "
        "write 'from statespace_gp import spectral'"
    )
