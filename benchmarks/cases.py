"""The models and data that the engine's benchmarks share."""

import numpy as np

import statespace_gp as sg
from statespace_gp import kernels as K


def oscillators(count: int) -> np.ndarray:
    """Rows of sigma, period and quality."""
    periods, qualities = np.geomspace(30, 5, count), np.geomspace(3, 10, count)
    return np.column_stack([np.full(count, count**-0.5), periods, qualities])


MODELS = {
    "Matern32": ("Matern32", np.array([[1.0, 10.0]])),
    "Matern52": ("Matern52", np.array([[1.0, 10.0]])),
    **{f"{count} SHO": ("SHO", oscillators(count)) for count in (1, 2, 4, 8)},
}


def build(kind: str, values: np.ndarray, solver: str = "kalman") -> sg.GP:
    kernel = sum(getattr(K, kind)(*row) for row in values.tolist())
    return sg.GP(kernel, mean=sg.Fixed(0.0), solver=solver)


def series(n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Random times a unit apart on average, a noisy wave, and unequal errors."""
    rng = np.random.default_rng(0)
    t, yerr = np.cumsum(rng.exponential(size=n)), rng.uniform(0.1, 0.3, n)
    return t, np.sin(t / 5) + yerr * rng.normal(size=n), yerr
