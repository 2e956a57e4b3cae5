"""Automatic forecasts of one series or many, and their evaluation."""

from .automatic import forecast
from .evaluation import rolling_evaluation
from .many import fit_many, forecast_many
from .result import Forecast

__all__ = ["Forecast", "fit_many", "forecast", "forecast_many", "rolling_evaluation"]
