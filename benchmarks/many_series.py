"""The time and memory of automatic forecasts, as series grow in number and in length."""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from time import perf_counter, process_time

import numpy as np
import pandas as pd

import statespace_gp as sg

from .timing import duration, print_table, verdict

LENGTH, HORIZON = 20, 4  # short, so that 100,000 series take about two minutes


def walks(count):
    rng = np.random.default_rng(0)
    y = 100 + rng.normal(0.3, 1, (count, LENGTH)).cumsum(1)
    ids, times = np.repeat(np.arange(count), LENGTH), np.tile(np.arange(LENGTH), count)
    return pd.DataFrame({"unique_id": ids, "ds": times, "y": y.ravel()}, copy=False)


def peak_megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def by_count(count):
    """Each count has a process of its own, to show its own peak."""
    frame = walks(count)
    sg.forecast_many(frame[: 10 * LENGTH], HORIZON, period=1)  # loads compiled code
    before, start = peak_megabytes(), process_time()
    result = sg.forecast_many(frame, HORIZON, period=1)
    seconds, growth = process_time() - start, peak_megabytes() - before
    assert len(result) == count * HORIZON
    sizes = frame.memory_usage().sum() / 1e6, result.memory_usage().sum() / 1e6, growth
    times = duration(seconds), duration(seconds / count)
    return f"{count:,}", *times, *(f"{size:.1f} MB" for size in sizes)


def by_length(length):
    """Hours with daily, weekly and yearly seasons, and noise of unit variance."""
    t = np.arange(length + 168)
    truth = 100 + 8 * np.sin(np.pi * t / 12) - 9 * (t % 168 >= 120) + 15 * np.cos(np.pi * t / 4383)
    y = pd.Series(truth + np.random.default_rng(0).normal(size=len(t)), pd.to_datetime(t, unit="h"))
    start = process_time()
    result = sg.forecast(y[:length], horizon=168)
    seconds, periods = process_time() - start, ", ".join(f"{p:g}" for p in result.periods)
    return (
        f"{length:,}",
        periods,
        duration(seconds),
        f"{abs(result.mean - truth[length:]).mean():.2f}",
    )


def two_processes(count):
    """Elapsed time on two idle cores. The first call starts workers, and the next reuses them."""
    frame, seconds, results = walks(count), [], []
    for n_jobs in (1, 2, 2):
        start = perf_counter()
        results.append(sg.forecast_many(frame, HORIZON, period=1, n_jobs=n_jobs))
        seconds.append(perf_counter() - start)
    assert results[0].equals(results[1])
    one, *twos = seconds
    cells = (f"{duration(two)}, {one / two:.2f}x: {verdict(one >= 1.7 * two)}" for two in twos)
    return f"{count:,}", duration(one), *cells


def main(quick=False):
    counts = (300, 3_000) if quick else (1_000, 10_000, 100_000)
    header = ["Series", "Time", "Per series", "Input", "Result", "Growth of peak memory"]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        print_table(header, pool.map(by_count, counts))
    sg.forecast_many(walks(10), HORIZON)  # loads compiled code
    lengths = (1_000, 10_000) if quick else (1_000, 10_000, 100_000, 1_000_000)
    print_table(["Hours", "Periods", "Time", "Mean error over a week"], map(by_length, lengths))
    if not quick:
        header = ["Series", "One process", "Two (target: 1.7x)", "Two, already running"]
        print_table(header, [two_processes(40_000)])
