"""The likelihood's time against n, beside the dense GP and the peers. Redraws docs/scaling.png."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from .cases import MODELS, build, series
from .peers import Celerite, Spleaf
from .timing import best_times, duration, print_table, varying

SIZES = (10, 30, 100, 300, 1000, 3000, 10_000, 100_000, 1_000_000)
LARGEST_DENSE = 3000
PICTURE = Path(__file__).parents[1] / "docs" / "scaling.png"
COLOURS = {"Dense GP": "0.4", "celerite2": "C1", "spleaf": "C2", "statespace-gp": "C0"}


def measure(n: int) -> dict[str, float]:
    (kind, values), data = MODELS["2 SHO"], series(n)
    calls = {
        "celerite2": Celerite(len(values), *data),
        "spleaf": Spleaf(kind, values, *data),
        "statespace-gp": build(kind, values).objective(*data),
    }
    if n <= LARGEST_DENSE:
        calls["Dense GP"] = build(kind, values, "dense").objective(*data)
    x0 = np.log(values.ravel())
    return best_times({name: varying(call, x0) for name, call in calls.items()}, budget=0.2)


def draw(times: dict[int, dict[str, float]]) -> None:
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    ax = figure.add_subplot(xlabel="Points", ylabel="Seconds", title="One likelihood: two SHOs")
    for name, colour in COLOURS.items():
        sizes = [n for n in times if name in times[n]]
        ax.loglog(sizes, [times[n][name] for n in sizes], ".-", color=colour, label=name)
    ax.grid(alpha=0.3)
    ax.legend(loc="lower right")
    figure.savefig(PICTURE, dpi=90)


def main(quick: bool = False) -> None:
    times = {n: measure(n) for n in (SIZES[:5] if quick else SIZES)}
    rows = ([f"{n:,}", *(duration(row.get(name)) for name in COLOURS)] for n, row in times.items())
    print_table(["n", *COLOURS], rows)
    if not quick:
        draw(times)
        print(f"![Time of one likelihood against the number of points]({PICTURE.name})")
