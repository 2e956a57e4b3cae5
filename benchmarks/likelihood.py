"""The likelihood and its gradient on irregular times, beside celerite2 and spleaf."""

from collections.abc import Iterator
from statistics import geometric_mean

import numpy as np

from .cases import MODELS, build, series
from .peers import Celerite, Spleaf
from .timing import best_times, duration, print_table, varying, verdict

WORST_TARGET, MEAN_TARGET, GOAL = 3, 4, 5
AGREEMENT = 1e-6  # a result further than this from ours, relatively, is marked
SIZES = (100, 10_000, 1_000_000)


@np.errstate(invalid="ignore")  # a NaN is reported in the table
def measure(model: str, n: int, gradient: bool) -> tuple[dict[str, float], dict[str, float]]:
    """Each route's time, and the relative difference of its result from ours."""
    (kind, values), data = MODELS[model], series(n)

    def rebuilt(x: np.ndarray) -> float:
        return build(kind, np.exp(x).reshape(values.shape)).log_likelihood(*data)

    calls = {"ours": build(kind, values).objective(*data), "spleaf": Spleaf(kind, values, *data)}
    if kind == "SHO":
        calls["celerite2"] = Celerite(len(values), *data)
    if gradient:
        calls = {name: call.value_and_grad for name, call in calls.items()}
    else:
        calls["rebuilt"] = rebuilt
    x0 = np.log(values.ravel())
    results = {name: call(x0)[1] if gradient else call(x0) for name, call in calls.items()}
    ours = results["ours"]
    differences = {
        k: np.max(abs(result - ours)) / np.max(abs(ours)) for k, result in results.items()
    }
    return best_times({name: varying(call, x0) for name, call in calls.items()}), differences


def remark(difference: float) -> str:
    if np.isnan(difference):
        return " (gives NaN)"
    return f" (off by {difference:.0e})" if difference > AGREEMENT else ""


def rows(sizes: tuple[int, ...], gradient: bool, ratios: dict[str, float]) -> Iterator[list[str]]:
    for model in MODELS:
        for n in sizes:
            times, differences = measure(model, n, gradient)
            peer = min(times["spleaf"], times.get("celerite2", np.inf))
            ratios[f"{model}, n = {n:,}"] = ratio = peer / times["ours"]
            cells = {k: duration(times[k]) + remark(off) for k, off in differences.items()}
            row = [model, f"{n:,}", *(cells.get(k, "") for k in ("celerite2", "spleaf", "ours"))]
            row.append(f"{ratio:.1f}x")
            yield row if gradient else [*row, cells["rebuilt"], f"{peer / times['rebuilt']:.1f}x"]


def main(quick: bool = False) -> None:
    for gradient in (False, True):
        ours = ["`value_and_grad(x)`" if gradient else "`objective(x)`", "Speed-up"]
        rebuilt = [] if gradient else ["New `GP` and `log_likelihood`", "Speed-up"]
        ratios: dict[str, float] = {}
        print_table(
            ["Model", "n", "celerite2", "spleaf", *ours, *rebuilt],
            rows(SIZES[:2] if quick else SIZES, gradient, ratios),
        )
        worst, mean = min(ratios, key=ratios.__getitem__), geometric_mean(ratios.values())
        reached = sum(ratio >= GOAL for ratio in ratios.values())
        print(
            f"Likelihood{' with gradient' * gradient}, over the faster peer: geometric mean "
            f"{mean:.1f}x, worst {ratios[worst]:.1f}x ({worst}).\n"
            f"Target of {WORST_TARGET}x in every row: {verdict(ratios[worst] >= WORST_TARGET)}. "
            f"Target of {MEAN_TARGET}x on average: {verdict(mean >= MEAN_TARGET)}. "
            f"Goal of {GOAL}x: reached in {reached} of {len(ratios)}.\n"
        )
