"""The time and memory of forecast_many, as the number of series grows."""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from time import process_time

import numpy as np
import pandas as pd

import statespace_gp as sg

from .timing import duration, print_table

LENGTH, HORIZON = 20, 4


def peak_megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def measure(count):
    """Forecast noisy random walks. Each size has a process of its own, to show its own peak."""
    rng = np.random.default_rng(0)
    y = 100 + rng.normal(0.3, 1, (count, LENGTH)).cumsum(1) + rng.normal(0, 1, (count, LENGTH))
    ids, times = np.repeat(np.arange(count), LENGTH), np.tile(np.arange(LENGTH), count)
    frame = pd.DataFrame({"unique_id": ids, "ds": times, "y": y.ravel()}, copy=False)
    sg.forecast_many(frame[: 10 * LENGTH], HORIZON, period=1)  # loads compiled code
    before, start = peak_megabytes(), process_time()
    result = sg.forecast_many(frame, HORIZON, period=1)
    seconds, growth = process_time() - start, peak_megabytes() - before
    assert len(result) == count * HORIZON
    sizes = frame.memory_usage().sum() / 1e6, result.memory_usage().sum() / 1e6, growth
    return (
        f"{count:,}",
        duration(seconds),
        duration(seconds / count),
        *map("{:.1f} MB".format, sizes),
    )


def main(quick=False):
    counts = (300, 3_000) if quick else (1_000, 10_000, 100_000)
    header = ["Series", "Time", "Per series", "Input", "Result", "Growth of peak memory"]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        print_table(header, pool.map(measure, counts))
