"""Realization from covariances, identification beside SIPPY, and ARMA beside statsmodels."""

import contextlib
import io
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy.linalg import solve_discrete_lyapunov
from scipy.signal import lfilter

import statespace_gp as sg
from statespace_gp import kernels as K

from .timing import best_times, duration, print_table, verdict

POLES = np.array([0.95 * np.exp(0.4j), 0.8 * np.exp(1.5j)])
N = 100_000


def random_sequence(order: int, d: int, rng: np.random.Generator) -> Any:
    """200 lags of a random innovations model, which is an ARMA or VARMA process."""
    A, B, C, D = (rng.standard_normal(s) for s in [(order, order), (order, d), (d, order), (d, d)])
    A *= rng.uniform(0.5, 0.97) / np.abs(np.linalg.eigvals(A)).max()
    P = solve_discrete_lyapunov(A, B @ B.T)
    R, ahead = [C @ P @ C.T + D @ D.T], A @ P @ C.T + B @ D.T
    while len(R) < 200:
        R.append(C @ ahead)
        ahead = A @ ahead
    return np.array(R)


def exact_rows(count: int) -> Iterator[list[Any]]:
    rng = np.random.default_rng(0)
    for d in (1, 2, 3):
        right, worst = 0, 0.0
        for order in rng.integers(1, 7, count):
            R = random_sequence(order, d, rng)
            model = sg.realize(R[:30])
            right += model.order == order
            error = np.abs(model.autocovariance(200).reshape(R.shape) - R)
            worst = max(worst, (error / np.outer(model.sd, model.sd)).max())
        yield [d, f"{right} of {count}", f"{worst:.0e}", verdict(right == count and worst < 1e-9)]


def two_modes(n: int, seed: int) -> Any:
    """Two damped rotations with unit shocks, mixed at random into two noisy outputs."""
    rng = np.random.default_rng(seed)
    z = np.array([lfilter([1], [1, -p], rng.standard_normal((n, 2)) @ [1, 1j]) for p in POLES])
    signal = np.vstack([z.real, z.imag]).T @ rng.standard_normal((4, 2))
    return signal + 0.5 * rng.standard_normal((n, 2))


def our_poles(y: Any) -> Any:
    return sg.identify(y).poles


def sippy_poles(y: Any) -> Any:
    """It needs an input, so it gets an unrelated one, and it is told the order."""
    from sippy_unipi import system_identification

    u = np.random.default_rng(99).standard_normal((1, len(y)))
    with contextlib.redirect_stdout(io.StringIO()):
        return np.linalg.eigvals(system_identification(y.T, u, "CVA", SS_fixed_order=4).A)


def peak_memory(function: Callable[[Any], Any], n: int) -> str:
    y = two_modes(n, 0)
    tracemalloc.start()
    function(y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:.1f} MB"


def identification(count: int) -> None:
    methods = {"`sg.identify`": our_poles}
    if find_spec("sippy_unipi"):
        methods["SIPPY's CVA"] = sippy_poles
    y = two_modes(N, 0)
    times = best_times({name: partial(find, y) for name, find in methods.items()}, rounds=2)
    errors, rows = [], []
    for name, find in methods.items():
        found = [find(two_modes(N, seed)) for seed in range(count)]
        errors.append(np.median([np.abs(p[:, None] - POLES).min(axis=0).max() for p in found]))
        rows.append([name, f"{errors[-1]:.4f}", duration(times[name]), peak_memory(find, N)])
    print_table([f"n = {N:,}", f"Worst pole error, median of {count}", "Time", "Memory"], rows)
    print(f"Error of at most 0.005: {verdict(errors[0] <= 0.005)}.")
    if len(methods) > 1:
        ours, theirs = times.values()
        print(f"Speed-up {theirs / ours:.0f}x; target of 20x: {verdict(theirs > 20 * ours)}.")
    else:
        print("SIPPY is not installed: `pip install sippy-unipi`.")
    print(f"Memory at n = {20 * N:,}: {peak_memory(our_poles, 20 * N)}.\n")


def arma_rows() -> Iterator[list[Any]]:
    from statsmodels.tsa.arima.model import ARIMA

    for ar, ma in [([0.9], []), ([0.5, -0.3], [0.4]), ([0.5, -0.3, 0.2, 0.1], [0.4, 0.2, -0.3])]:
        shocks = np.random.default_rng(0).standard_normal(N)
        y, kernel = lfilter([1, *ma], [1, *np.negative(ar)], shocks), K.ARMA(ar, ma, 1.5)
        gp, peer = sg.GP(kernel, noise=0.0), ARIMA(y, order=(len(ar), 0, len(ma)), trend="n")
        objective = gp.objective(y)
        calls = {
            "peer": partial(peer.loglike, [*ar, *ma, kernel.innovation_sd**2]),
            "prepared": partial(objective, objective.x0),
            "whole": partial(gp.log_likelihood, y),
        }
        difference = abs(calls["whole"]() / calls["peer"]() - 1)
        theirs, *ours = best_times(calls).values()
        yield [
            f"ARMA({len(ar)}, {len(ma)})",
            f"{difference:.0e}",
            duration(theirs),
            *(f"{duration(time)} ({theirs / time:.0f}x)" for time in ours),
            verdict(difference < 1e-9 and theirs > 10 * max(ours)),
        ]


def main(quick: bool = False) -> None:
    header = ["Outputs", "Right order", "Worst error over 200 lags, given 30", "Target 1e-9"]
    print_table(header, exact_rows(20 if quick else 200))
    identification(3 if quick else 15)
    header = [f"n = {N:,}", "Relative difference", "statsmodels", "`objective(x)`"]
    print_table([*header, "`log_likelihood(y)`", "Targets 1e-9, 10x"], arma_rows())
