"""Runs nutpie's NUTS on a target, in coordinates where its mode is round."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from importlib import import_module
from itertools import islice
from typing import Any

import numpy as np
from numba import config
from scipy.special import softmax

from ...core.problem import Array
from ..progress import progress_bar
from .target import Mode, Target

_ACCEPTANCES = (0.92, 0.99)  # above the usual 0.8, at which curved ridges often force a rerun
_MOST_STEPS = 40  # for each draw
_WORK_FOR_THREADS = 20_000  # points times parameters, below which threads only wait for the GIL
_STATISTICS = {
    "diverging": "diverging",
    "energy": "energy",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "tree_depth": "depth",
    "acceptance_rate": "mean_tree_accept",
}  # ArviZ's names for nutpie's


def extra(name: str) -> Any:
    """Import a package of the ``mcmc`` extra."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)  # ArviZ announces its next version
            return import_module(name)
    except ModuleNotFoundError as error:
        message = f"mcmc needs {error.name}: install statespace-gp with its extra, as in '.[mcmc]'"
        raise ModuleNotFoundError(message, name=error.name) from error


def _start(
    target: Target,
    mode: Mode,
    rng: np.random.Generator,
    tick: Callable[[], object],
    **settings: Any,
) -> Any:
    """Start one chain, in a thread of nutpie's, from a point scattered widely about `mode`."""
    centre, root, evaluate = mode.x, mode.root, target.value_and_grad

    def log_density(z: Array) -> tuple[float, Array]:
        value, gradient = evaluate(centre + root.dot(z))
        return value, gradient.dot(root)

    def record(z: Array) -> dict[str, Array]:
        tick()
        return {"x": centre + root.dot(z)}

    start = 2 * rng.standard_normal(len(centre))
    while log_density(start)[0] == -math.inf and start.any():
        start /= 2
    model = extra("nutpie.compiled_pyfunc").from_pyfunc(
        len(centre),
        lambda: log_density,
        lambda *seeds: record,
        [np.dtype(float)],
        [centre.shape],
        ["x"],
        make_initial_point_fn=lambda seed: start,
    )
    quiet = {"progress_bar": False, "save_warmup": False, "blocking": False}
    seed = int(rng.integers(2**63))
    return extra("nutpie").sample(model, chains=1, cores=1, seed=seed, **quiet, **settings)


def _finish(chains: Iterator[Any], at_once: int) -> Generator[Any, None, None]:
    """Run chains a few at a time, and give each one's trace. Closing this stops the others."""
    running = list(islice(chains, at_once))
    try:
        while running:
            yield running[0].wait()
            running = [*running[1:], *islice(chains, 1)]
    finally:
        for chain in running:
            with suppress(ValueError):  # nutpie's answer for one that has already given its trace
                chain.cancel()


def _is_curable(statistics: Any) -> bool:
    """Whether there were divergences, and shorter steps would still be affordable."""
    return bool(statistics["diverging"].any() and statistics["n_steps"].mean() < _MOST_STEPS)


def sample(
    target: Target,
    chains: int,
    draws: int,
    tune: int,
    rng: np.random.Generator,
    progress: bool | None,
    tries: slice,
) -> tuple[Array, dict[str, Array]]:
    """Give the draws, shape (chains, draws, p), and the sampler's statistics.

    Modes get chains in proportion to their mass. `tries` chooses among the step lengths: while
    there is a shorter one, a divergence starts all again.
    """
    masses = softmax([mode.log_mass for mode in target.modes])
    modes = [
        target.modes[i] for i in masses.cumsum().searchsorted((np.arange(chains) + 0.5) / chains)
    ]
    work = len(target.solver.data.t) * len(target.names) * (target.gp.solver == "kalman")
    at_once = config.NUMBA_NUM_THREADS if work > _WORK_FOR_THREADS else 1
    acceptances = list(_ACCEPTANCES)[tries]
    for acceptance in acceptances:
        traces, settings = [], {"draws": draws, "tune": tune, "target_accept": acceptance}
        with progress_bar(progress, desc="mcmc", total=chains * (draws + tune)) as bar:
            started = (
                _start(target, mode, own, bar.update, **settings)
                for mode, own in zip(modes, rng.spawn(chains), strict=True)
            )
            with closing(_finish(started, at_once)) as finished:
                for trace in finished:
                    if acceptance < acceptances[-1] and _is_curable(trace.sample_stats):
                        break
                    traces.append(trace)
        if len(traces) == chains:
            break
    statistics = {
        name: np.vstack([trace.sample_stats[own].values for trace in traces])
        for name, own in _STATISTICS.items()
    }
    return np.vstack([trace.posterior["x"].values for trace in traces]), statistics
