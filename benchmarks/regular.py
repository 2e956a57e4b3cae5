"""Structural models on a regular grid, beside statsmodels' `UnobservedComponents`."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from statsmodels.datasets import co2
from statsmodels.tsa.statespace.initialization import Initialization
from statsmodels.tsa.statespace.structural import UnobservedComponents

import statespace_gp as sg
from statespace_gp import kernels as K

from .timing import best_times, duration, print_table, varying, verdict

LIKELIHOOD_TARGET, LONG_TARGET, FIT_TARGET = 5, 20, 3
SIZES = (100, 10_000, 1_000_000)
NOISE, LEVEL, SIGMA, DECAY, PERIOD = 0.5, 0.1, 1.0, 0.9, 20.0

_LEVEL = K.Trend(1, LEVEL)
_AR = K.Matern12(SIGMA, -1 / math.log(DECAY))
_SHOCK = SIGMA**2 * (1 - DECAY**2)

# The kernel, and statsmodels' options and parameters for exactly the same process.
MODELS: dict[str, tuple[K.Kernel, dict[str, Any], list[float]]] = {
    "Level": (_LEVEL, {}, []),
    "Level + AR(1)": (_LEVEL + _AR, {"autoregressive": 1}, [_SHOCK, DECAY]),
    "Level + damped cycle": (
        _LEVEL + _AR * K.Cosine(sg.Fixed(1.0), PERIOD),
        {"cycle": True, "stochastic_cycle": True, "damped_cycle": True},
        [_SHOCK, math.tau / PERIOD, DECAY],
    ),
}


def structural(y: np.ndarray, options: dict[str, Any], start: str) -> UnobservedComponents:
    """The level starts as `start` says, and the other states from their stationary law."""
    model = UnobservedComponents(y, "llevel", use_exact_diffuse=start == "diffuse", **options)
    model.ssm.initialization = Initialization(model.k_states)
    model.ssm.initialization.set(0, start)
    if model.k_states > 1:
        model.ssm.initialization.set((1, model.k_states), "stationary")
    return model


def likelihood_rows(sizes: tuple[int, ...], ratios: dict[int, float]) -> Iterator[list[str]]:
    """The faster of statsmodels' exact and approximate diffuse starts counts."""
    for name, (kernel, options, values) in MODELS.items():
        gp, params = sg.GP(kernel, noise=NOISE), np.array([NOISE**2, LEVEL**2, *values])
        for n in sizes:
            y = gp.sample(np.arange(n), rng=0, observed=True)
            objective = gp.objective(y)
            peers = {s: structural(y, options, s) for s in ("diffuse", "approximate_diffuse")}
            difference = abs(peers["diffuse"].loglike(params) / objective(objective.x0) - 1)
            calls = {
                start: varying(lambda x, peer=peer: peer.loglike(np.exp(x)), np.log(params))
                for start, peer in peers.items()
            }
            times = best_times(calls | {"ours": varying(objective, objective.x0)})
            ours, theirs = times.pop("ours"), min(times.values())
            ratios[n] = min(ratio := theirs / ours, ratios.get(n, math.inf))
            cells = [duration(theirs), duration(ours), f"{ratio:.1f}x", f"{difference:.0e}"]
            yield [name, f"{n:,}", *cells]


def fit_co2() -> None:
    """Both fit a smooth trend, a fixed yearly pattern, two states of weather, and noise.

    statsmodels has no Matern kernel, so its weather is an AR(2).
    """
    series = co2.load_pandas().data["co2"]

    def ours(harmonics: int | None, starts: int | None) -> None:
        season = K.Periodic(period=sg.Fixed(365.25), harmonics=harmonics)
        sg.GP(K.Trend(order=2) + season + K.Matern32()).fit(series, starts=starts)

    def theirs() -> None:
        season = {"period": 365.25 / 7, "harmonics": 4}
        UnobservedComponents(
            series,
            "smooth trend",
            freq_seasonal=[season],
            stochastic_freq_seasonal=[False],
            autoregressive=2,
        ).fit(disp=False)

    calls = {
        "statsmodels, 4 harmonics, one start": theirs,
        "Ours, 4 harmonics, `starts=1`": partial(ours, 4, 1),
        "Ours, 4 harmonics, default starts": partial(ours, 4, None),
        "Ours, harmonics to 1e-12, default starts": partial(ours, None, None),
    }
    times = best_times(calls, rounds=2)
    ratios = [next(iter(times.values())) / seconds for seconds in times.values()]
    rows = zip(times, map(duration, times.values()), (f"{r:.1f}x" for r in ratios), strict=True)
    print_table(["Fit to weekly CO2", "Time", "Speed-up"], rows)
    print(
        f"Target of {FIT_TARGET}x with default starts: {verdict(ratios[2] >= FIT_TARGET)} with the "
        f"same harmonics, {verdict(ratios[3] >= FIT_TARGET)} with all of them."
    )


def main(quick: bool = False) -> None:
    ratios: dict[int, float] = {}  # the worst at each size
    header = ["Model", "n", "statsmodels", "`objective(x)`", "Speed-up", "Relative difference"]
    print_table(header, likelihood_rows(SIZES[:2] if quick else SIZES, ratios))
    worst, long = min(ratios.values()), min(ratios[n] for n in ratios if n > SIZES[0])
    print(
        f"Worst {worst:.1f}x, and {long:.1f}x for long series. Targets of {LIKELIHOOD_TARGET}x and "
        f"{LONG_TARGET}x: {verdict(worst >= LIKELIHOOD_TARGET and long >= LONG_TARGET)}.\n"
    )
    fit_co2()
