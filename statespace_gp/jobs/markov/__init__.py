"""Markov models of stationary sequences: from covariances, from data, or from statsmodels."""

from .convert import from_statsmodels
from .identification import identify
from .model import MarkovModel, realize

__all__ = ["MarkovModel", "from_statsmodels", "identify", "realize"]
