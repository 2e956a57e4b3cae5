"""What each command does with one series."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from .. import kernels
from ..forecasting import automatic
from ..forecasting.many import LEVELS, forecast_columns
from ..inputs import read_data
from ..inputs.dates import instants
from .arguments import KERNELS
from .times import steps_in_year

_PEAKS_SHOWN = 5
# Each unit that dates may count in, and the least usual gap, in seconds, that calls for it.
_UNITS = {
    "years": 360 * 86_400,
    "months": 27 * 86_400,
    "days": 82_800,
    "hours": 600,
    "minutes": 30,
    "seconds": 0,
}


@dataclass(frozen=True, eq=False)
class Result:
    """A table's columns, notes on what was chosen, and a way to draw it all on `panels` axes."""

    columns: dict[str, Any]
    notes: list[str]
    draw: Callable[[Any], Any]
    panels: int = 1


def _choose_period(options: Namespace, t: Any) -> Any:
    """The periods asked for. Months and quarters in decimal years have a yearly season."""
    if options.period is None and options.time_format != "number" and steps_in_year(t):
        return 1.0
    return options.period


def _period_unit(t: Any, periods: tuple[float, ...]) -> str:
    """The words to follow a list of periods."""
    unit = "step" if t.dtype.kind not in "iuf" else "year" if steps_in_year(t) else "time unit"
    return f" {unit}{'s' * (not np.allclose(periods, 1))}" if periods else ""


def _choose_unit(t: Any) -> str | None:
    """A unit for dates in which periods and lengthscales are of a handy size."""
    if t.dtype.kind in "iuf":
        return None
    gaps = np.diff(np.sort(instants(t).values)) / np.timedelta64(1, "s")
    usual = np.median(gaps[gaps > 0]) if gaps.any() else 0
    return next(unit for unit, least in _UNITS.items() if usual >= least)


def forecast(options: Namespace, t: Any, y: Any, yerr: Any) -> Result:
    period, levels = _choose_period(options, t), options.level or LEVELS
    result = automatic.forecast(t, y, yerr, horizon=options.horizon, period=period)
    seasons, _, models = result.describe().partition(";")
    return Result(
        {"time": result.t, **forecast_columns(result, levels)},
        [f"Model: {seasons}{_period_unit(t, result.periods)};{models}."],
        lambda axes: result.plot(axes[0], max(levels)),
    )


def decompose(options: Namespace, t: Any, y: Any, yerr: Any) -> Result:
    if options.log:
        if (y <= 0).any():
            raise ValueError(f"--log needs positive values, got {np.nanmin(y):g}")
        y, yerr = np.log(y), None if yerr is None else yerr / np.where(np.isnan(y), 1.0, y)
    parts, periods = automatic.decompose(t, y, yerr, _choose_period(options, t))
    means = {name.replace(" ", "-"): part.mean for name, part in parts.items()}
    seasons = {name: means.pop(name) for name in list(means) if name.startswith("season")}
    columns = {"time": t, "log-value" if options.log else "value": y, "trend": means.pop("trend")}
    columns["season"] = sum(seasons.values(), np.zeros(len(y)))
    if len(seasons) > 1 and not options.many:  # many series share their columns
        columns |= seasons
    columns |= means | {"residual": y - sum(part.mean for part in parts.values())}
    listed = ", ".join(f"{period:g}" for period in periods) or "none"
    return Result(
        columns, [f"Periods: {listed}{_period_unit(t, periods)}."], parts.plot, len(parts)
    )


def spectrum(options: Namespace, t: Any, y: Any, yerr: Any) -> Result:
    from .. import spectral

    unit, level = _choose_unit(t), options.level
    data = read_data(t, y, yerr=yerr, time_unit=unit)
    notes = []
    if len(data.y) > 2 and np.ptp(data.t) and np.ptp(data.y):
        line = np.polynomial.Polynomial.fit(data.t, data.y, 1)
        if options.detrend:
            y = y - line(data.axis.measure(data.labels))
        elif (share := 1 - np.var(data.y - line(data.t)) / np.var(data.y)) > 0.5:
            notes.append(f"A straight line holds {share:.0%} of the variance: consider --detrend.")
    posterior = spectral.fit(t, y, yerr, max_freq=options.max_freq, time_unit=unit)
    peaks = posterior.peaks(level)
    if options.peaks:
        table = peaks.to_frame().astype(float)
    else:
        table = posterior.to_frame(level).reset_index()
    ends = {"low": f"lo-{100 * level:g}", "high": f"hi-{100 * level:g}"}
    weights = " + ".join(f"{w:.0%} {name}" for name, w in posterior.weights.items() if w >= 0.005)
    notes.append(
        f"Model: {weights}; effective sample size {posterior.ess:.0f}. "
        f"Periods are in {unit or 'the units of the times'}."
    )
    notes += [
        f"Peak at period {peak.period:.6g} "
        f"({level:.0%} interval {peak.low:.6g} to {peak.high:.6g})."
        for peak in peaks[:_PEAKS_SHOWN]
    ] or ["No peaks."]
    columns = {ends.get(name, name): column.to_numpy() for name, column in table.items()}
    return Result(columns, notes, lambda axes: posterior.plot(axes[0], level))


def compare(options: Namespace, t: Any, y: Any, yerr: Any) -> Result:
    from ..inference.gp import GP
    from ..jobs import compare as job
    from ..model.parameters import Param

    unit = _choose_unit(t)
    observed = read_data(t, y, yerr=yerr).position
    kept = observed[-options.points :]
    data = t[kept], y[kept], None if yerr is None else yerr[kept]
    gp = GP(getattr(kernels, KERNELS[options.kernel])(), noise=Param(), time_unit=unit)
    fit = gp.fit(*data, progress=False)
    found = job.compare(fit.gp, *data)
    row = asdict(found) | {
        "log_likelihood_difference": found.log_likelihood_difference,
        "speedup": found.speedup,
    }
    params = ", ".join(f"{name} {value:.4g}" for name, value in fit.params.items())
    notes = [f"Model: {params}{f' (time in {unit})' if unit else ''}."]
    if len(kept) < len(observed):
        notes.append(
            f"Compared the latest {len(kept):,} values, as the dense solver is cubic: see --points."
        )

    def draw(axes: Any) -> None:
        from ..plots.curves import coordinates, label_time

        kalman = fit.predict(data[0])
        dense = fit.gp.with_options(solver="dense").condition(*data).predict(data[0])
        fit.plot(axes[0])
        axes[1].plot(coordinates(kalman.t, kalman.history), kalman.mean - dense.mean, linewidth=0.8)
        axes[1].set_ylabel("Kalman mean less dense mean")
        label_time(axes[1], kalman.t, kalman.history)

    columns = {"points": [len(kept)]} | {name: [value] for name, value in row.items()}
    return Result(columns, notes, draw, panels=2)


COMMANDS = {"forecast": forecast, "decompose": decompose, "spectrum": spectrum, "compare": compare}
