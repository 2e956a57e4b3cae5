"""Plots of plain results. This package loads matplotlib, so results import it on first use."""

from .curves import plot_components, plot_prediction

__all__ = ["plot_components", "plot_prediction"]
