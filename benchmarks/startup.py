"""How long a new process takes to give its first likelihood, with and without the cache."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from .timing import duration, print_table, verdict

TARGET, COMPILE_TARGET = 1.0, 30.0  # seconds
DEMO = Path(__file__).parents[1] / "examples" / "co2.py"
SCRIPT = """
import statespace_gp as sg
sg.GP(sg.kernels.Matern32(1.0, 3.0), noise=0.5).log_likelihood([0.3, 0.1, -0.4])
"""


def launch(script: str, **environment: str) -> tuple[float, bool]:
    """The seconds that a new process takes, and whether it announced a compile."""
    start, command = perf_counter(), [sys.executable, "-c", script]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, check=True)
    return perf_counter() - start, b"compiling" in done.stderr


def main(quick: bool = False) -> None:
    runs = {}
    with TemporaryDirectory() as folder:
        cache = {} if quick else {"NUMBA_CACHE_DIR": folder}
        first = launch(SCRIPT, **cache)
        if not quick:
            runs["First process, empty cache"] = first
        runs["Later process"] = later = min(launch(SCRIPT, **cache) for _ in range(3))
    with TemporaryDirectory() as folder:
        demo = f"import os, runpy; os.chdir({folder!r}); runpy.run_path({str(DEMO)!r})"
        demo = "import statespace_gp; " + demo  # before leaving the folder that may hold it
        for name in () if quick else ("The CO2 demo, empty cache", "The CO2 demo again"):
            runs[name] = launch(demo, NUMBA_CACHE_DIR=folder)
    runs["`import numba` alone"] = min(launch("import numba") for _ in range(3))
    rows = ([k, duration(seconds), "yes" if said else "no"] for k, (seconds, said) in runs.items())
    print_table(["Start, import and evaluate", "Time", "Announces a compile"], rows)
    print(f"Target of {TARGET:g} s for a later process: {verdict(later[0] <= TARGET)}.")
    if not quick:
        compiling = runs["The CO2 demo, empty cache"][0] - runs["The CO2 demo again"][0]
        met = verdict(compiling < COMPILE_TARGET)
        print(
            f"The demo compiles for {duration(compiling)}. Target of {COMPILE_TARGET:g} s: {met}."
        )
