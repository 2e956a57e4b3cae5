"""Gaussian processes for time series in linear time, by state-space methods."""

from importlib import import_module
from typing import Any

# Names load when first used, so that a script pays only for the parts it needs.
_HOMES = {
    "GP": "inference.gp",
    "Chains": "inference.sampling",
    "Comparison": "jobs.compare",
    "Components": "inference.prediction",
    "Fit": "inference.fit",
    "Fixed": "model.parameters",
    "MarkovModel": "jobs.markov",
    "ModelComparison": "jobs.selection",
    "Objective": "inference.objective",
    "Param": "model.parameters",
    "Posterior": "inference.posterior",
    "Prediction": "inference.prediction",
    "Replicates": "inference.sampling",
    "canonical_expansion": "jobs.expansion",
    "compare": "jobs.compare",
    "compare_models": "jobs.selection",
    "dirichlet_groups": "jobs.dirichlet",
    "dirichlet_predictor": "jobs.dirichlet",
    "fit_many": "forecasting",
    "forecast": "forecasting",
    "forecast_many": "forecasting",
    "from_statsmodels": "jobs.markov",
    "identify": "jobs.markov",
    "kalman_bucy": "jobs.bucy",
    "load": "inference.storage",
    "realize": "jobs.markov",
    "rolling_evaluation": "forecasting",
    "smoothing_spline": "jobs.spline",
}
_MODULES = ("kernels", "likelihoods", "priors", "spectral")

__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = import_module(f".{_HOMES.get(name, name)}", __name__)
    globals()[name] = module if name in _MODULES else getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
