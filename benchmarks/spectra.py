"""The accuracy, coverage and speed of `spectral.fit`, with default settings."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from time import process_time

import numpy as np

from statespace_gp import spectral

from .timing import duration, print_table, verdict

W = (np.arange(1024) + 0.5) * math.pi / 1024  # angular frequencies, for the midpoint rule
LEVEL = 0.9

Density = Callable[[np.ndarray], np.ndarray]


def rational(phi=(), theta=()) -> Density:
    def density(w):
        z, value = np.exp(1j * w), np.polynomial.polynomial.polyval
        return np.abs(value(z, [1, *theta]) / value(z, [1, *np.negative(phi)])) ** 2 / math.tau

    return density


def bump_and_step(w):
    return (0.2 + 3 * np.exp(-(((w - 1) / 0.12) ** 2) / 2) + ((w > 2) & (w < 2.6))) / math.tau


AR1, AR4 = rational([0.9]), rational([0.9, -0.9, 0.9, -0.9])
CASES = [  # the name, density, length and greatest median error
    ("AR(1)", AR1, 128, 0.80),
    ("AR(1)", AR1, 256, 0.58),
    ("AR(1)", AR1, 512, 0.42),
    ("AR(4)", AR4, 128, 2.05),
    ("AR(4)", AR4, 256, 1.55),
    ("AR(4)", AR4, 512, 1.25),
    ("MA(1)", rational([], [0.9]), 512, 0.06),
    ("ARMA(2, 2)", rational([1.2, -0.8], [-0.5, 0.9]), 512, 0.30),
    ("Bump and step", bump_and_step, 512, 0.09),
]


def simulate(density: Density, n: int, seed: int) -> np.ndarray:
    """A stretch of a much longer circular process, so that its ends are unrelated."""
    size = max(2**15, 4 * n)
    noise = np.fft.rfft(np.random.default_rng(seed).standard_normal(size))
    return np.fft.irfft(noise * np.sqrt(math.tau * density(math.tau * np.fft.rfftfreq(size))))[:n]


def burg(y: np.ndarray) -> np.ndarray:
    """statsmodels' Burg estimate, with AIC's order up to 10 log10(n) as in R."""
    from statsmodels.tsa.stattools import levinson_durbin_pacf, pacf_burg

    partials = pacf_burg(y, int(10 * math.log10(len(y))))[0]
    variances = y.var() * np.cumprod(np.append(1.0, 1 - partials[1:] ** 2))
    p = (len(y) * np.log(variances) + 2 * np.arange(len(variances))).argmin()
    return variances[p] * rational(levinson_durbin_pacf(partials[: p + 1])[0] if p else ())(W)


def trials(density: Density, n: int, seeds: Iterable[int]) -> np.ndarray:
    """For each seed: both errors, whole and pointwise coverage, the ESS and the seconds taken."""
    truth, found = density(W), []
    for seed in seeds:
        y, start = simulate(density, n, seed), process_time()
        posterior = spectral.fit(y)
        seconds = process_time() - start
        estimates = posterior.density(W, "angular"), burg(y)
        band = partial(posterior.band, W, LEVEL, convention="angular")
        whole, each = ((a <= truth) & (truth <= b) for a, b in (band(True), band(False)))
        errors = [math.pi * np.abs(estimate - truth).mean() for estimate in estimates]
        found.append([*errors, whole.all(), each.mean(), posterior.ess, seconds])
    return np.array(found).T


def accuracy(seeds: Iterable[int]):
    for name, density, n, most in CASES:
        error, peer, whole, each, ess, seconds = trials(density, n, seeds)
        covered = each.mean() >= 0.8 if density is bump_and_step else whole.mean() >= 0.85
        yield (
            name,
            n,
            f"{np.median(error):.3f}",
            f"{most:.2f}: {verdict(np.median(error) <= most)}",
            f"{np.median(peer):.3f}",
            f"{whole.mean():.1%}",
            f"{each.mean():.1%}",
            verdict(covered),
            f"{np.median(ess):.0f}, {ess.min():.0f}",
            duration(np.median(seconds)),
        )


def main(quick: bool = False) -> None:
    spectral.fit(simulate(AR1, 128, 0))
    header = ["Process", "n", "Median error", "Target", "Burg with AIC", "Whole curve held"]
    header += ["Frequencies held", "Coverage target", "ESS: median, least", "Median time"]
    print_table(header, accuracy(range(10 if quick else 200)))
