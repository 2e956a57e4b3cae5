"""`forecast` and `smoothing_spline`, by the data's size and form, beside the fastest peer."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.interpolate import make_smoothing_spline
from statsmodels.tsa.forecasting.theta import ThetaModel

import statespace_gp as sg

from .series import hourly
from .timing import best_times, duration, print_table

HOUR, MEMORY = pd.Timedelta(hours=1), 30_000
# Whether the data come as a dated Series, at irregular times, and with gaps.
LAYOUTS = {
    "Arrays, regular": (False, False, False),
    "Arrays, irregular, gaps": (False, True, True),
    "Series, regular, gaps": (True, False, True),
    "Series, irregular": (True, True, False),
}
Calls = dict[str, Callable[[], Any]]


def _arrays(data: tuple[Any, ...]) -> tuple[Any, Any]:
    """What a peer's user must do first: the observed times, in hours, and their values."""
    if len(data) == 1:
        data = np.asarray((data[0].index - data[0].index[0]) / HOUR), data[0].to_numpy()
    seen = ~np.isnan(data[1])
    return data[0][seen], data[1][seen]


def forecast(data: tuple[Any, ...]) -> Calls:
    """All are given the period. The peers get the latest values, as many as ours conditions on."""

    def on_grid() -> Any:
        t, y = _arrays(data)
        return np.interp(np.arange(round(t[-1]) + 1)[-MEMORY:], t, y)

    def theta() -> Any:
        fit = ThetaModel(on_grid(), period=24).fit()
        return fit.forecast(12), fit.prediction_intervals(12)

    calls = {"ours": lambda: sg.forecast(*data, horizon=12, period=24).interval(), "theta": theta}
    if len(data[0]) <= 1000:  # its time is quadratic
        from statsforecast.models import AutoTheta

        calls["AutoTheta"] = lambda: AutoTheta(24).forecast(on_grid(), 12, level=[95])
    return calls


def spline(data: tuple[Any, ...], lam: float | None = 10.0) -> Calls:
    """Each fits, and evaluates at the data's times."""

    def ours() -> Any:
        unit = "h" if len(data) == 1 else None
        return sg.smoothing_spline(*data, lam=lam, time_unit=unit).predict().mean

    def scipy() -> Any:
        t, y = _arrays(data)
        return make_smoothing_spline(t, y, lam=lam)(t)

    # Its search fails on 10,000 points, and a million take it ten seconds.
    return {"ours": ours} | ({"scipy": scipy} if len(data[0]) <= (10_000 if lam else 100) else {})


JOBS = {
    "`forecast`": forecast,
    "`smoothing_spline`, `lam` given": spline,
    "`smoothing_spline`, `lam` chosen": lambda data: spline(data, None),
}


def _cell(job: Callable[[Any], Calls], n: int, dated: bool, irregular: bool, gaps: bool) -> str:
    y = hourly(n, irregular, gaps)
    data = (y,) if dated else (np.asarray((y.index - y.index[0]) / HOUR), y.to_numpy())
    with warnings.catch_warnings(action="ignore"):
        times = best_times(job(data), rounds=1 if n > 10_000 else 2, budget=0.2)
    ours = times.pop("ours")
    return duration(ours) + (f" ({min(times.values()) / ours:.1f}x)" if times else "")


def main(quick: bool = False) -> None:
    sizes = (100, 10_000) if quick else (100, 10_000, 1_000_000)
    rows = (
        [name, f"{n:,}", *(_cell(job, n, *layout) for layout in LAYOUTS.values())]
        for name, job in JOBS.items()
        for n in sizes
    )
    print_table(["Job", "Points", *LAYOUTS], rows)
