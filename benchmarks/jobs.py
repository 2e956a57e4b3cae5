"""Each job of a `GP`, from raw data to the answer, through arrays and through dated Series."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import celerite2
import numpy as np
import pandas as pd
from celerite2 import terms
from scipy.optimize import minimize
from spleaf import cov, term

import statespace_gp as sg
from statespace_gp import kernels as K

from .timing import best_times, duration, print_table

SIZES = (100, 10_000, 1_000_000)
LARGEST_WITH_VARIANCES = 10_000  # at a million points, the peers' would take minutes or terabytes
LARGEST_CUBIC = 100
CYCLE, DRIFT, NOISE = (1.0, 17.0, 4.0), (0.7, 45.0), 0.3
GP = sg.GP(K.SHO(*CYCLE) + K.Matern12(*DRIFT), noise=NOISE, mean=sg.Fixed(0.0))

Data = tuple[Any, ...]


def layouts(n: int) -> dict[str, Data]:
    """The arguments that a user would pass. Gaps are a tenth of the values, set to NaN."""
    rng = np.random.default_rng(1)
    grid, scattered = np.arange(n, dtype=float), np.cumsum(rng.gamma(2.0, 0.5, n))
    found: dict[str, Data] = {}
    for dated, t, gaps in [(0, scattered, 0), (0, grid, 1), (1, grid, 0), (1, scattered, 1)]:
        y = GP.sample(t, rng=2, observed=True)
        y[rng.random(n) < 0.1 * gaps] = np.nan
        name = ["Arrays", "Series"][dated] + [", irregular", ", regular"][t is grid]
        dates = np.datetime64("2000-01-01") + np.round(86400 * t).astype("m8[s]")
        found[name + ", gaps" * gaps] = (pd.Series(y, dates),) if dated else (t, y)
    return found


def plain(data: Data) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What a peer's user must do first: all times in days, and the observed times and values."""
    if len(data) == 1:
        dates = data[0].index.to_numpy()
        data = (dates - dates[0]) / np.timedelta64(1, "D"), data[0].to_numpy()
    t, y = data
    seen = ~np.isnan(y)
    return (t, t, y) if seen.all() else (t, t[seen], y[seen])


def celerite(t: np.ndarray) -> celerite2.GaussianProcess:
    kernel = terms.SHOTerm(sigma=CYCLE[0], rho=CYCLE[1], Q=CYCLE[2])
    kernel += terms.RealTerm(a=DRIFT[0] ** 2, c=1 / DRIFT[1])
    return celerite2.GaussianProcess(kernel, t=t, diag=NOISE**2)


def spleaf(t: np.ndarray) -> cov.Cov:
    parts = {"cycle": term.SHOKernel(*CYCLE), "drift": term.Matern12Kernel(*DRIFT)}
    return cov.Cov(t, **parts, noise=term.Jitter(NOISE))


def spleaf_fit(_: np.ndarray, t: np.ndarray, y: np.ndarray) -> Any:
    model = spleaf(t)

    def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        model.set_param(np.exp(x))
        return -model.loglike(y), -model.loglike_grad()[1] * np.exp(x)

    return minimize(loss, np.log(model.get_param()), jac=True, method="L-BFGS-B")


def ahead(t: np.ndarray) -> np.ndarray:
    return t[-1] + np.arange(1.0, 21.0)


def times(data: Data) -> Any:
    return data[0].index if len(data) == 1 else data[0]


# Our call, each peer's call, and the largest size that the peers can take.
JOBS: dict[str, tuple[Callable[..., Any], list[Callable[..., Any]], float]] = {
    "`log_likelihood`": (
        GP.log_likelihood,
        [lambda _, t, y: celerite(t).log_likelihood(y), lambda _, t, y: spleaf(t).loglike(y)],
        np.inf,
    ),
    "`fit(starts=1)`": (partial(GP.fit, starts=1), [spleaf_fit], np.inf),
    "`predict`": (
        lambda *data: GP.condition(*data).predict(),
        [
            lambda new, t, y: celerite(t).predict(y, new, return_var=True),
            lambda new, t, y: spleaf(t).conditional(y, new, "diag"),
        ],
        LARGEST_WITH_VARIANCES,
    ),
    "`components`": (
        lambda *data: GP.condition(*data).components(),
        [
            lambda new, t, y: [
                model.conditional(y, new, "diag", [part])
                for model in [spleaf(t)]
                for part in ("cycle", "drift")
            ]
        ],
        LARGEST_WITH_VARIANCES,
    ),
    "`forecast(20)`": (
        lambda *data: GP.condition(*data).forecast(20),
        [
            lambda new, t, y: celerite(t).predict(y, ahead(new), return_var=True),
            lambda new, t, y: spleaf(t).conditional(y, ahead(new), "diag"),
        ],
        LARGEST_WITH_VARIANCES,
    ),
    "Prior `sample`": (
        lambda *data: GP.sample(times(data), observed=True),
        [lambda new, *_: celerite(new).sample(), lambda new, *_: spleaf(new).sample()],
        np.inf,
    ),
    "Posterior `sample`": (
        lambda *data: GP.condition(*data).sample(),
        [lambda new, t, y: celerite(t).condition(y, new).sample(regularize=1e-10)],
        LARGEST_CUBIC,
    ),
    "`loo`": (lambda *data: GP.condition(*data).loo(), [], 0),
}


def cell(ours: Callable[..., Any], peers: list[Callable[..., Any]], data: Data) -> str:
    calls = {f"peer {i}": lambda peer=peer: peer(*plain(data)) for i, peer in enumerate(peers)}
    found = best_times(calls | {"ours": partial(ours, *data)}, rounds=1, budget=0.2)
    seconds = found.pop("ours")
    return duration(seconds) + (f" ({min(found.values()) / seconds:,.1f}x)" if found else "")


def rows(data: dict[int, dict[str, Data]]) -> Iterator[list[str]]:
    for job, (ours, peers, largest) in JOBS.items():
        for n, layout in data.items():
            able = peers if n <= largest else []
            yield [job, f"{n:,}", *(cell(ours, able, arguments) for arguments in layout.values())]


def main(quick: bool = False) -> None:
    data = {n: layouts(n) for n in ((100, 2000) if quick else SIZES)}
    print_table(["Job", "n", *data[100]], rows(data))
