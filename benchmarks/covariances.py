"""Kernels fitted to functions, and canonical expansions."""

from functools import partial
from time import perf_counter

import numpy as np

import statespace_gp as sg
from statespace_gp import kernels as K

from .timing import best_times, duration, print_table, verdict

# The function, the tolerance, and the most states that it should take
FUNCTIONS = {
    "Squared exponential": (K.SquaredExponential(1.0, 1.0), 1e-6, 10),
    "Rational quadratic, alpha 2": (K.RationalQuadratic(1.0, 1.0, 2), 1e-5, 12),
    "Matern 0.8": (K.Matern(1.0, 1.0, nu=0.8), 1e-4, 10),
    "exp(-t²/50) cos 2t": (lambda t: np.exp(-(t**2) / 50) * np.cos(2 * t), 1e-5, 18),
    "Wendland (1-t)⁴ (4t+1)": (lambda t: np.maximum(1 - t, 0) ** 4 * (4 * t + 1), 1e-4, 12),
}


SPECTRA = {
    "Kaimal's turbulence": lambda f: (1 + 6 * f) ** (-5 / 3),
    "Gaussian line, width 0.1%": lambda f: np.exp(-0.5 * ((f - 3) / 0.003) ** 2),
    "Resonance, quality 10,000": lambda f: 1 / ((f * f - 1) ** 2 + f * f / 1e8),
}


def spherical(t):
    return np.where(t < 1, 1 - 1.5 * t + 0.5 * t**3, 0.0)


def spectra():
    for name, density in SPECTRA.items():
        build = partial(K.from_spectrum, density)
        kernel, seconds = build(), best_times({"": build}, rounds=2, budget=0)[""]
        yield name, kernel.state_dim, f"{kernel.error_bound:.1e}", duration(seconds)


def approximations():
    for name, (function, tol, most) in FUNCTIONS.items():
        build = partial(K.from_covariance, function, tol)
        kernel, seconds = build(), best_times({"": build}, rounds=2, budget=0)[""]
        met = kernel.state_dim <= most and kernel.error_bound <= tol and seconds < 1
        found = kernel.state_dim, f"{kernel.error_bound:.1e}", duration(seconds)
        yield name, f"{tol:.0e}", *found, f"{most} states, 1 s: {verdict(met)}"


def against_dense(n):
    t = np.sort(np.random.default_rng(0).uniform(0, n / 10, n))
    kernels = {name: kernel for name, (kernel, _, _) in list(FUNCTIONS.items())[:3]}
    for name, kernel in (kernels | {"Spherical": K.from_covariance(spherical)}).items():
        for noise in 0.1, 0.001:
            gp = sg.GP(kernel, noise=noise)
            dense = gp.with_options(solver="dense")
            y = np.linalg.cholesky(kernel(t[:, None] - t) + noise**2 * np.eye(n))
            y = y @ np.random.default_rng(1).standard_normal(n)
            calls = {model.solver: partial(model.log_likelihood, t, y) for model in (gp, dense)}
            times = map(duration, best_times(calls, rounds=1, budget=0).values())
            difference = abs(calls["kalman"]() - calls["dense"]())
            yield name, noise, kernel.refined(noise**2, t).state_dim, f"{difference:.0e}", *times


def expansions(n):
    t = np.linspace(0, 1, n)
    for kernel in K.Trend(1, 1.0), K.Matern32(1.0, 0.1), K.SquaredExponential(1.0, 0.05):
        sg.canonical_expansion(kernel, t[::100], 20, "karhunen-loeve")  # compiles
        start = perf_counter()
        found = sg.canonical_expansion(kernel, t, 20, "karhunen-loeve").dispersions
        seconds = perf_counter() - start
        error = np.abs(found * ((np.arange(20) + 0.5) * np.pi) ** 2 - 1).max()
        yield f"`{kernel!r}`", duration(seconds), f"{error:.0e}" if kernel.diffuse else ""


def main(quick=False):
    print_table(["Function", "tol", "States", "Error", "Built in", "Target"], approximations())
    print_table(["Spectrum, default tol", "States", "Error", "Built in"], spectra())
    n = 500 if quick else 2000
    header = ["Default kernel", "Noise", "States", "Log-likelihood error", f"Time, n = {n:,}"]
    print_table([*header, "Dense"], against_dense(n))
    n = 10_000 if quick else 100_000
    header = [f"20 Karhunen-Loeve terms, n = {n:,}", "Time", "Relative error of the dispersions"]
    print_table(header, expansions(n))
