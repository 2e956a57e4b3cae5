"""Timing that is fair on a busy machine, and the tables that report it."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import cycle
from time import perf_counter
from typing import Any

import numpy as np

_BATCH = 0.005  # seconds: long beside the clock's resolution, short beside a time slice


def best_times(
    calls: Mapping[str, Callable[[], Any]], rounds: int = 3, budget: float = 0.5
) -> dict[str, float]:
    """The best seconds per call of each function, after a call to warm it up.

    They take turns, so that a slow spell of the machine falls on all alike, for at least `rounds`
    rounds and `budget` seconds. Fast functions are timed in batches.
    """
    for call in calls.values():
        call()
    best, batch = dict.fromkeys(calls, math.inf), dict.fromkeys(calls, 1)
    deadline = perf_counter() + budget
    while rounds > 0 or perf_counter() < deadline:
        for name, call in calls.items():
            start = perf_counter()
            for _ in range(batch[name]):
                call()
            best[name] = min(best[name], (perf_counter() - start) / batch[name])
            batch[name] = math.ceil(_BATCH / best[name])
        rounds -= 1
    return best


def varying(function: Callable[[Any], Any], x0: Any) -> Callable[[], Any]:
    """Call `function` at a different point near `x0` each time, so that no cache can help it."""
    points = cycle(list(x0 + np.random.default_rng(0).uniform(-0.05, 0.05, (1000, len(x0)))))
    return lambda: function(next(points))


def duration(seconds: float | None) -> str:
    """Three figures and a unit. None, for a peer that lacks the feature, is left blank."""
    if seconds is None:
        return ""
    seconds = float(f"{seconds:.3g}")
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:g} {unit}"


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a Markdown table, each row as soon as it is ready."""
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
