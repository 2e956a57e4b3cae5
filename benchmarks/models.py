"""The likelihood of models that the core was not tuned on, and of many vectors on two threads."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import celerite2
import numpy as np
from celerite2 import terms
from numba import config
from scipy.special import ive
from spleaf import cov, term
from statsmodels.tsa.statespace.structural import UnobservedComponents

import statespace_gp as sg
from statespace_gp import kernels as K
from statespace_gp.kernels.modes import exponentials

from .cases import MODELS, build, series
from .timing import best_times, duration, print_table, varying, verdict

SIZES = (100, 10_000, 1_000_000)
THREADS_TARGET = 1.7
HARMONICS = 6
LONGEST_GRADIENT = 10_000  # points; spleaf keeps several matrices for each

Peer = Callable[[], float]


def oscillations(rows: Any, t: np.ndarray, y: np.ndarray, yerr: np.ndarray) -> dict[str, Peer]:
    """Both peers, and spleaf's gradient, for terms exp(-c tau) (a cos(d tau) + b sin(d tau))."""
    parts = {
        f"k{i}": term.QuasiperiodicKernel(a, b, c, d) if d else term.ExponentialKernel(a, c)
        for i, (a, b, c, d) in enumerate(rows)
    }
    model = cov.Cov(t, err=term.Error(yerr), **parts)
    values, variance, gp = model.get_param(), yerr**2, celerite2.GaussianProcess(None)

    def celerite() -> float:
        gp.kernel = terms.TermSum(
            *(
                terms.ComplexTerm(a=a, b=b, c=c, d=d) if d else terms.RealTerm(a=a, c=c)
                for a, b, c, d in rows
            )
        )
        gp.compute(t, diag=variance, check_sorted=False)
        return gp.log_likelihood(y)

    def spleaf() -> float:
        model.set_param(values)
        return model.loglike(y)

    return {
        "celerite2": celerite,
        "spleaf": spleaf,
        "gradient": lambda: (spleaf(), model.loglike_grad()),
    }


def peer_terms(kernel: K.Kernel) -> list[tuple[float, float, float, float]]:
    """The rows (a, b, c, d) of a stationary kernel whose poles are distinct."""
    F, _, (h,), P = kernel.state_space()
    return [(w.real, -w.imag, -p.real, p.imag) for p, w in exponentials(h, F, P @ h)]


def stationary(kernel: K.Kernel, rows: Any = None, error: float = 1.0) -> Callable[[int], Any]:
    def prepare(n: int) -> tuple[sg.Objective, dict[str, Peer]]:
        t, y, yerr = series(n)
        gp, yerr = sg.GP(kernel, mean=sg.Fixed(0.0)), error * yerr
        y = gp.sample(t, rng=0) + yerr * np.random.default_rng(1).standard_normal(n)
        objective = gp.objective(t, y, yerr)
        used = gp.process(objective.solver.data).kernel
        return objective, oscillations(rows or peer_terms(used), t, y, yerr)

    return prepare


def regression(n: int) -> tuple[sg.Objective, dict[str, Peer]]:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 3))
    y = np.cumsum(np.cumsum(1e-3 * rng.standard_normal(n))) + X.sum(axis=1) + rng.normal(size=n)
    peer = UnobservedComponents(y, "strend", exog=X, mle_regression=False, use_exact_diffuse=True)
    objective = sg.GP(K.DiscreteTrend(2, 1e-3), noise=1.0).objective(y, X=X)
    return objective, {"statsmodels": lambda: peer.loglike([1.0, 1e-6])}


def damped_wave(tau: np.ndarray) -> np.ndarray:
    return np.exp(-(tau**2) / 800) * np.cos(tau / 3)


def cases() -> dict[str, Callable[[int], Any]]:
    weights = [(2 - (j == 0)) * ive(j, 1 / 1.2**2) for j in range(HARMONICS + 1)]
    cosines = [(w, 0.0, 0.0, j * math.tau / 23) for j, w in enumerate(weights)]
    smooth = K.CARMA(np.poly([-0.01, -0.02, -0.04])[1:], [], 1.0)
    return {
        "`SHO * Matern12`": stationary(K.SHO(1.0, 19.0, 6.0) * K.Matern12(sg.Fixed(1.0), 80.0)),
        "`SHO * SHO`": stationary(K.SHO(1.0, 19.0, 6.0) * K.SHO(sg.Fixed(1.0), 140.0, 1.5)),
        "`CARMA(3, 1)`": stationary(K.CARMA([0.7, 0.4, 0.05], [1.5], 1.0)),
        "`CARMA(5, 2)`": stationary(K.CARMA([1.1, 1.4, 0.7, 0.25, 0.02], [2.0, 0.6], 1.0)),
        f"`Periodic`, {HARMONICS} harmonics": stationary(
            K.Periodic(1.0, 23.0, 1.2, harmonics=HARMONICS), cosines
        ),
        "`from_covariance`": stationary(K.from_covariance(damped_wave, tol=1e-5)),
        "`SquaredExponential`": stationary(K.SquaredExponential(1.0, 10.0, tol=1e-6)),
        "The same, errors / 100": stationary(K.SquaredExponential(1.0, 10.0, tol=1e-6), error=0.01),
        "`RationalQuadratic`": stationary(K.RationalQuadratic(1.0, 10.0, tol=1e-6)),
        "`Matern(nu=0.8)`": stationary(K.Matern(1.0, 10.0, nu=0.8, tol=1e-6)),
        "Trend and 3 regressors": regression,
        "Square-root form": stationary(smooth, error=1e-5),
    }


def model_rows(sizes: tuple[int, ...]) -> Iterator[list[str]]:
    for name, prepare in cases().items():
        for n in sizes:
            objective, peers = prepare(n)
            gradient, gain = peers.pop("gradient", None), ""
            if gradient and n <= LONGEST_GRADIENT:
                both = {"peer": gradient, "ours": varying(objective.value_and_grad, objective.x0)}
                theirs, ours = best_times(both, 2, 0.2).values()
                gain = f"{theirs / ours:.1f}x"
            found = best_times(peers | {"ours": varying(objective, objective.x0)}, 2, 0.2)
            ours = found.pop("ours")
            peer = min(found, key=found.__getitem__)
            difference = abs(peers[peer]() / objective(objective.x0) - 1)
            times = [peer, duration(found[peer]), duration(ours), f"{found[peer] / ours:.1f}x"]
            yield [name, f"{n:,}", *times, gain, f"{difference:.0e}"]


def thread_rows(sizes: tuple[int, ...], ratios: list[float]) -> Iterator[list[str]]:
    for n in sizes:
        objective, count = build(*MODELS["2 SHO"]).objective(*series(n)), max(32, 200_000 // n)
        x = objective.x0 + np.random.default_rng(0).uniform(-0.05, 0.05, (count, 6))

        def call(threads: int, objective: sg.Objective = objective, x: np.ndarray = x) -> None:
            config.NUMBA_NUM_THREADS, before = threads, config.NUMBA_NUM_THREADS
            objective(x)
            config.NUMBA_NUM_THREADS = before

        one, two = best_times({"one": lambda: call(1), "two": lambda: call(2)}).values()
        ratios.append(one / two)
        yield [f"{n:,}", f"{count:,}", duration(one), duration(two), f"{one / two:.2f}x"]


def main(quick: bool = False) -> None:
    sizes, ratios = SIZES[:2] if quick else SIZES, []
    header = ["Model", "n", "Faster peer", "Its time", "`objective(x)`", "Speed-up"]
    print_table([*header, "With gradient, over spleaf", "Difference"], model_rows(sizes))
    header = ["n", "Vectors in a call", "One thread", "Two threads", "Speed-up"]
    print_table(header, thread_rows(sizes, ratios))
    print(f"Target of {THREADS_TARGET}x on two threads: {verdict(min(ratios) >= THREADS_TARGET)}.")
