"""How long each command takes, from a new process to a written file, by the number of rows."""

import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from .timing import duration, print_table

COMMANDS = ("forecast", "decompose", "spectrum", "compare")
READ = """
import sys
from statespace_gp.cli.arguments import parse
from statespace_gp.cli.dataset import read_dataset
read_dataset(parse(["forecast", sys.argv[1]]), [])
"""
PANDAS = "import sys, pandas; pandas.read_csv(sys.argv[1], parse_dates=['time'])"


def write_series(path: Path, rows: int) -> None:
    """Hourly values: a daily cycle in red noise."""
    noise = lfilter([1.0], [1.0, -0.9], np.random.default_rng(0).standard_normal(rows))
    values = 50 + 5 * np.sin(2 * np.pi * np.arange(rows) / 24) + noise
    times = pd.date_range("1900-01-01", periods=rows, freq="h")
    pd.DataFrame({"time": times, "load": values.round(3)}).to_csv(path, index=False)


def launch(*arguments: object) -> tuple[float, float]:
    """The processor seconds and the peak megabytes of a new Python process."""
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{arguments} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e3
    )


def main(quick: bool = False) -> None:
    sizes = (100, 10_000) if quick else (100, 10_000, 1_000_000)
    with TemporaryDirectory() as folder:
        files = {rows: Path(folder, f"{rows}.csv") for rows in sizes}
        with ProcessPoolExecutor(1) as pool:  # a child's peak memory starts at this process's
            list(pool.map(write_series, files.values(), files))
        options = "--quiet", "--out", Path(folder, "out.csv")
        jobs = {f"`{name}`": ("-m", "statespace_gp", name, *options) for name in COMMANDS}
        jobs |= {"Reading alone": ("-c", READ), "`pandas.read_csv` alone": ("-c", PANDAS)}

        def row(name: str) -> list[str]:
            launch(*jobs[name], files[100])  # compiles, if need be
            runs = [launch(*jobs[name], path) for path in files.values()]
            return [name, *(duration(seconds) for seconds, _ in runs), f"{runs[-1][1]:,.0f} MB"]

        print_table(["", *(f"{rows:,} rows" for rows in sizes), "Peak memory"], map(row, jobs))
    seconds = min(launch("-m", "statespace_gp", "--help")[0] for _ in range(3))
    print(f"`--help` takes {duration(seconds)}.")
