"""Peak memory of large jobs, each in a process of its own. Needs Linux.

It is read from the resident set, because compiled code can allocate behind tracemalloc's back.
"""

import ctypes
import re
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .cases import MODELS, build, series
from .timing import best_times, duration, print_table, verdict


class Cost(NamedTuple):
    total: float  # peak MB beyond the imports and compiled code: data, preparation and the call
    call: float  # peak MB that the call adds to its prepared inputs
    seconds: float


def _megabytes(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+) kB", status)[0]) * 1024 / 1e6


def _restart_peak() -> float:
    """Give freed memory back, lest the job reuse it unseen; return what is still resident."""
    getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
    Path("/proc/self/clear_refs").write_text("5")
    return _megabytes("VmRSS")


def _prepare(job: str, model: str, n: int) -> Callable[[], Any]:
    gp, data = build(*MODELS[model]), series(n)
    if job == "Mean and variance":
        new = np.random.default_rng(1).uniform(0, n, n)
        return lambda: gp.condition(*data).predict(new)
    objective = gp.objective(*data)
    evaluate = objective if job == "Likelihood" else objective.value_and_grad
    return lambda: evaluate(objective.x0)


def _measure(job: str, model: str, n: int) -> Cost:
    _prepare(job, model, 1000)()
    imports = _restart_peak()
    call = _prepare(job, model, n)
    preparing, prepared = _megabytes("VmHWM"), _restart_peak()
    call()
    peak = _megabytes("VmHWM")
    seconds = best_times({job: call}, rounds=1)[job]
    return Cost(max(preparing, peak) - imports, peak - prepared, seconds)


def main(quick: bool = False) -> None:
    if not Path("/proc/self/clear_refs").exists():
        print("Not run: measuring memory needs Linux.")
        return
    million = 100_000 if quick else 1_000_000
    jobs = [
        ("Mean and variance", "Matern32", million // 10),
        ("Mean and variance", "Matern32", million),
        ("Likelihood", "4 SHO", 10 * million),
        ("Likelihood with gradient", "4 SHO", 10 * million),
    ]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        costs = [pool.submit(_measure, *job).result() for job in jobs]
    print_table(
        ["Job", "Model", "n", "Time", "Peak, data included", "Added by the call"],
        (
            [job, model, f"{n:,}", duration(c.seconds), f"{c.total:.0f} MB", f"{c.call:.1f} MB"]
            for (job, model, n), c in zip(jobs, costs, strict=True)
        ),
    )
    if quick:
        return
    tenth, whole, value, gradient = costs
    print(
        f"- Prediction under 500 MB: {verdict(whole.total < 500)}. Ten times the size takes "
        f"{whole.seconds / tenth.seconds:.1f} times as long (target: 10), and "
        f"{whole.total / tenth.total:.1f} times the memory.\n"
        f"- The likelihood allocates nothing of size n (under a byte a point): "
        f"{verdict(value.call < 10)}.\n"
        f"- The gradient with 8 states under 1 GB: {verdict(gradient.total < 1000)}."
    )
