"""Gaussian processes for time series in linear time, by state-space methods."""

from lazy_loader import attach_stub

# The names in __init__.pyi load when first used, so that a script pays only for what it needs.
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
