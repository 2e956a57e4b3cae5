"""Splines, components and several inputs against their peers, and the cost of streaming."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

import statespace_gp as sg
from statespace_gp import kernels as K

from .memory import _megabytes, _restart_peak
from .timing import best_times, duration, print_table, verdict

_CHUNK = 100_000
_STREAMED = sg.GP(K.Trend(1, 0.01) + K.Matern32(1.0, 20.0), noise=0.3)


def _curve(n: int) -> tuple[Any, Any]:
    rng = np.random.default_rng(n)
    t = np.cumsum(rng.uniform(0.5, 1.5, n))
    return t, np.sin(t / 10) + 0.3 * rng.standard_normal(n)


def _spline_row(n: int, lam: float | None, criterion: str, target: int | None) -> list[str]:
    """Both fit, and evaluate at the data's times. Ours also gives the variances and the edf."""
    from scipy.interpolate import make_smoothing_spline

    t, y = _curve(n)
    calls = {"ours": lambda: sg.smoothing_spline(t, y, lam, criterion=criterion)(t)}
    if target:
        calls["scipy"] = lambda: make_smoothing_spline(t, y, lam=lam)(t)
    times = best_times(calls, rounds=2)
    row = [f"{n:,}", "given" if lam else criterion.upper(), duration(times["ours"])]
    if not target:
        return [*row, "", "", "", ""]
    ratio, same = times["scipy"] / times["ours"], lam or criterion == "gcv"
    gap = f"{abs(calls['ours']() - calls['scipy']()).max():.0e}" if same else ""
    outcome = f"{target}x: {verdict(ratio >= target)}"
    return [*row, duration(times["scipy"]), f"{ratio:.0f}x", outcome, gap]


def _components_row(n: int) -> list[str]:
    """A smooth trend, three drifting harmonics and an AR(1): nine states."""
    from statsmodels.tsa.statespace.structural import UnobservedComponents

    drift, phi = 1e-4, np.exp(-1 / 5)
    season = K.Seasonal(1.0, period=24, harmonics=3, drift=drift, decay=0)
    gp = sg.GP(K.DiscreteTrend(2, 0.001, name="trend") + season + K.Matern12(0.5, 5.0), noise=0.3)
    y = gp.sample(np.arange(n), rng=0, observed=True)
    harmonics = [{"period": 24, "harmonics": 3}]
    peer = UnobservedComponents(y, "smooth trend", freq_seasonal=harmonics, autoregressive=1)
    # Its harmonics are random walks: damp them and start them as ours are, for the same model.
    peer.ssm["transition", 2:8, 2:8] *= np.exp(-drift)
    peer.ssm.initialization.unset((0, 8))
    peer.ssm.initialization.set((0, 2), "approximate_diffuse")
    peer.ssm.initialization.set((2, 8), "known", stationary_cov=np.eye(6) / 3)
    params = [0.3**2, 0.001**2, -np.expm1(-2 * drift) / 3, 0.5**2 * (1 - phi**2), phi]
    calls = {
        "ours": lambda: gp.condition(y).components(),
        "peer": lambda: peer.smooth(params, cov_type="none"),
    }
    times = best_times(calls, rounds=2)
    gap = abs(calls["ours"]()["trend"].mean - calls["peer"]().level.smoothed).max()
    ratio = times["peer"] / times["ours"]
    each = [f"{1e9 * seconds / n:,.0f} ns" for seconds in times.values()]
    return [f"{n:,}", *each, f"{ratio:.1f}x", f"10x: {verdict(ratio >= 10)}", f"{gap:.0e}"]


def _inputs_row(n: int, count: int) -> list[str]:
    """The likelihood and its gradient, with a lengthscale for each input."""
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    rng, lengthscales = np.random.default_rng(n), [2.0] * count
    x = rng.standard_normal((n, count))
    y = np.sin(2 * x[:, 0]) + 0.1 * rng.standard_normal(n)
    ours = sg.GP(K.SquaredExponential(1.0, lengthscales), 0.1, solver="dense").objective(x, y)
    kernel = 1.0 * kernels.RBF(lengthscales) + kernels.WhiteKernel(0.01)
    peer, x0 = GaussianProcessRegressor(kernel, alpha=0, optimizer=None).fit(x, y), ours.x0
    calls = {
        "ours": lambda: ours.value_and_grad(x0),
        "peer": lambda: peer.log_marginal_likelihood(kernel.theta, True),
    }
    times = best_times(calls, rounds=2)
    ratio, gap = times["peer"] / times["ours"], abs(ours(x0) - calls["peer"]()[0])
    return [f"{n:,}", str(count), *map(duration, times.values()), f"{ratio:.1f}x", f"{gap:.0e}"]


def _append_row(n: int) -> list[str]:
    t, y = _curve(n + 1)
    posterior = _STREAMED.condition(t[:-1], y[:-1])
    calls = {
        "append": lambda: posterior.append(t[-1:], y[-1:]),
        "again": lambda: _STREAMED.condition(t, y),
    }
    return [f"{n:,}", *map(duration, best_times(calls).values())]


def _chunks(n: int) -> Iterator[tuple[Any, Any]]:
    rng = np.random.default_rng(0)
    for first in range(0, n, _CHUNK):
        t = first + np.arange(_CHUNK) + rng.uniform(0, 1, _CHUNK)
        yield t, np.sin(t / 10) + 0.3 * rng.standard_normal(_CHUNK)


def _stream_row(n: int) -> list[str]:
    _STREAMED.filter(_chunks(2 * _CHUNK))
    before, start = _restart_peak(), perf_counter()
    posterior = _STREAMED.filter(_chunks(n))
    seconds, added = perf_counter() - start, _megabytes("VmHWM") - before
    return [f"{n:,}", duration(seconds), f"{added:.0f} MB", f"{posterior.log_likelihood / n:.4f}"]


def main(quick: bool = False) -> None:
    shrink = 10 if quick else 1
    splines = [
        (100_000 // shrink, 10.0, "reml", 10),
        (1000, None, "reml", 30),
        (1000, None, "gcv", 30),
        (1_000_000 // shrink, 10.0, "reml", None),
        (1_000_000 // shrink, None, "reml", None),
    ]
    print_table(
        ["Spline of n points", "lam", "Ours", "scipy", "Speed-up", "Target", "Largest difference"],
        (_spline_row(*case) for case in splines),
    )
    print_table(
        [
            "Components of n points",
            "Ours, a point",
            "statsmodels",
            "Speed-up",
            "Target",
            "Difference",
        ],
        (_components_row(n) for n in (10_000, 100_000)[: 2 - quick]),
    )
    print_table(
        ["Dense gradient, n points", "Inputs", "Ours", "scikit-learn", "Speed-up", "Difference"],
        (_inputs_row(*case) for case in [(100, 4), (1000, 4), (1000, 16)][: 3 - quick]),
    )
    print_table(
        ["History", "Append one point", "Condition again"],
        (_append_row(n // shrink) for n in (1000, 100_000, 10_000_000)),
    )
    if not Path("/proc/self/clear_refs").exists():
        print("The stream was not run: measuring memory needs Linux.")
        return
    sizes = [n // shrink for n in (1_000_000, 100_000_000)]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        print_table(
            ["Streamed", "Time, with simulation", "Peak memory added", "Log-likelihood a point"],
            pool.map(_stream_row, sizes),
        )
