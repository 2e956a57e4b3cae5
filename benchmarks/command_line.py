"""Each command, from a new process to a written file, beside the script that a user would write."""

import compileall
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import statespace_gp

from .series import hourly
from .timing import duration, print_table

READ = """
import sys, pandas as pd
y = pd.read_csv(sys.argv[1], parse_dates=["time"], index_col="time")["load"]
"""
ON_GRID = READ + 'y = y.resample("h").mean().interpolate(limit_direction="both")'
SCRIPTS = {
    "forecast": f"""{ON_GRID}
from statsmodels.tsa.forecasting.theta import ThetaModel
fit = ThetaModel(y[-30_000:], period=24).fit()
parts = [fit.forecast(12), *(fit.prediction_intervals(12, alpha=a) for a in (0.2, 0.05))]
pd.concat(parts, axis=1).to_csv(sys.argv[2])
""",
    "decompose": f"""{ON_GRID}
from statsmodels.tsa.seasonal import STL
fit = STL(y, period=24).fit()
pd.concat([y, fit.trend, fit.seasonal, fit.resid], axis=1).round(5).to_csv(sys.argv[2])
""",
    "spectrum": f"""{ON_GRID}
from scipy.signal import welch
freq, density = welch(y.to_numpy())
pd.Series(density, freq).to_csv(sys.argv[2])
""",
    "compare": f"""{READ}
import celerite2, numpy as np, scipy.linalg, scipy.optimize
y = y.dropna()[-2000:]
t, y = ((y.index - y.index[0]) / pd.Timedelta("1h")).to_numpy(), y.to_numpy()
def model(x):
    kernel = celerite2.terms.Matern32Term(sigma=np.exp(x[0]), rho=np.exp(x[1]))
    return celerite2.GaussianProcess(kernel, t, diag=np.exp(2 * x[2]), mean=x[3], quiet=True)
x = scipy.optimize.minimize(
    lambda x: -model(x).log_likelihood(y), [np.log(y.std()), 1, 0, y.mean()], method="L-BFGS-B"
).x
gp = model(x)
mean, variance = gp.predict(y, t, return_var=True)
K = gp.kernel.get_value(t - t[:, None])
L = scipy.linalg.cholesky(K + np.exp(2 * x[2]) * np.eye(len(t)), lower=True)
z, V = (scipy.linalg.solve_triangular(L, b, lower=True) for b in (y - x[3], K))
dense = -z @ z / 2 - np.log(L.diagonal()).sum() - len(t) * np.log(2 * np.pi) / 2
gaps = mean - x[3] - z @ V, variance - K.diagonal() + (V * V).sum(0), gp.log_likelihood(y) - dense
pd.Series([np.abs(gap).max() for gap in gaps]).to_csv(sys.argv[2])
""",
}
# Rows, whether the times are irregular, and whether values are missing.
FILES = [
    (100, False, False),
    (100, True, True),
    (10_000, False, False),
    (10_000, False, True),
    (10_000, True, True),
    (1_000_000, False, False),
    (1_000_000, True, True),
]


def write_series(path: Path, rows: int, irregular: bool, gaps: bool) -> None:
    hourly(rows, irregular, gaps).round(3).rename("load").to_csv(path, index_label="time")


def launch(*arguments: object, again: bool = False) -> tuple[float, float]:
    """The processor seconds and the peak megabytes of a new Python process, once compiled."""
    line = [sys.executable, *map(str, arguments)]
    process = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    said = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(said)
    if "compiling" in said and not again:
        return launch(*arguments, again=True)
    megabyte = 1e6 if sys.platform == "darwin" else 1e3
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / megabyte


def main(quick: bool = False) -> None:
    for folder in (Path(statespace_gp.__file__).parent, Path(__file__).parents[1] / "spectral"):
        compileall.compile_dir(folder, quiet=1)  # as installing it does
    # A child's peak memory starts at this process's, so another one makes the files.
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1) as pool:
        path, out = Path(folder, "in.csv"), Path(folder, "out.csv")

        def row(rows: int, irregular: bool, gaps: bool) -> list[str]:
            pool.submit(write_series, path, rows, irregular, gaps).result()
            cells, peak = [], 0.0
            for command, script in SCRIPTS.items():
                if command == "spectrum" and irregular and rows > 10_000:
                    cells.append("")  # it takes many minutes
                    continue
                seconds, megabytes = launch("-m", "statespace_gp", command, path, "--out", out)
                theirs = launch("-c", script, path, out)[0]
                cells.append(f"{duration(seconds)}, {theirs / seconds:.1f}x")
                peak = max(peak, megabytes)
            kind = ("irregular" if irregular else "regular") + ", gaps" * gaps
            return [f"{rows:,}", kind, *cells, f"{peak:,.0f} MB"]

        files = [kind for kind in FILES if not quick or kind[0] < 1_000_000]
        header = ["Rows", "Times", *(f"`{command}`" for command in SCRIPTS), "Peak memory"]
        print_table(header, (row(*kind) for kind in files))
    seconds = min(launch("-m", "statespace_gp", "--help")[0] for _ in range(3))
    print(f"`--help` takes {duration(seconds)}.")
