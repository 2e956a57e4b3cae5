"""The accuracy, coverage and speed of `spectral.fit`, with default settings."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from time import process_time

import numpy as np

import statespace_gp as sg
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


def power_law(slope: float) -> Density:
    return lambda w: np.maximum(w, 1e-6) ** -slope


OTHERS = [  # the name, density and share of values that are missing
    ("White noise", rational(), 0.0),
    ("1 / f", power_law(1), 0.0),
    ("1 / f³", power_law(3), 0.0),
    ("Narrow peak in noise", lambda w: rational([1.07, -0.98])(w) / 50 + rational()(w), 0.0),
    ("Seasonal AR, 0.8 at lag 12", rational([0] * 11 + [0.8]), 0.0),
    ("AR(4), 20% missing", AR4, 0.2),
    ("Bump and step, 20% missing", bump_and_step, 0.2),
]


def others(seeds: Iterable[int]):
    for name, density, missing in OTHERS:
        truth, found = density(W), []
        for seed in seeds:
            y = simulate(density, 512, seed)
            y[np.random.default_rng([seed, 1]).random(512) < missing] = np.nan
            posterior = spectral.fit(y)
            low, high = posterior.band(W, LEVEL, convention="angular")
            estimates = posterior.density(W, "angular"), truth * np.nan if missing else burg(y)
            errors = [np.abs(np.log(estimate / truth)).mean() for estimate in estimates]
            found.append([*errors, np.mean((low <= truth) & (truth <= high))])
        error, peer, held = np.mean(found, 0)
        yield name, f"{error:.3f}", "" if missing else f"{peer:.3f}", f"{held:.0%}"


def timings(sizes: Iterable[int]):
    def uneven(n):
        t = np.random.default_rng(0).uniform(0, n, n)
        return t, sg.GP(sg.kernels.SHO(1.0, 12.0, 5.0), 0.3).sample(t, rng=1, observed=True), 0.3

    cases = {
        "AR(4)": lambda n: [simulate(AR4, n, 0)],
        "Bump and step": lambda n: [simulate(bump_and_step, n, 0)],
        "1 / f": lambda n: [simulate(power_law(1), n, 0)],
        "AR(1) and a tone": lambda n: [simulate(AR1, n, 0) + np.sin(np.arange(n))],
        "Oscillator, uneven times": uneven,
    }
    for name, make in cases.items():
        cells = []
        for data in map(make, sizes):
            start, posterior = process_time(), spectral.fit(*data)
            cells.append(f"{duration(process_time() - start)}; {posterior.ess:.0f}")
        yield name, *cells


def real_series():
    """The files are not part of the project; rows are left out without them."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    files = {
        "OGLE-LMC-LPV-00007": ("OGLE-LMC-LPV-00007.dat", 0),
        "HD 164922": ("164922_fixed.txt", 1),
    }
    for name, (file, header) in files.items():
        if (folder / file).exists():
            data = np.loadtxt(folder / file, skiprows=header, usecols=range(3), unpack=True)
            start, posterior = process_time(), spectral.fit(*data)
            seconds = process_time() - start
            periods = ", ".join(f"{peak.period:.4g}" for peak in posterior.peaks())
            yield name, data.shape[1], duration(seconds), f"{posterior.ess:.0f}", periods or "none"


def main(quick: bool = False) -> None:
    for method in ("auto", "oscillators"):  # so that no compile is timed
        spectral.fit(simulate(AR1, 128, 0), method=method)
    header = ["Process", "n", "Median error", "Target", "Burg with AIC", "Whole curve held"]
    header += ["Frequencies held", "Coverage target", "ESS: median, least", "Median time"]
    print_table(header, accuracy(range(10 if quick else 200)))
    header = ["Process, n = 512", "Mean error of the log", "Burg with AIC", "Frequencies held"]
    print_table(header, others(range(3 if quick else 20)))
    sizes = (512, 10_000) if quick else (512, 10_000, 100_000)
    print_table(["Time; ESS", *(f"n = {n:,}" for n in sizes)], timings(sizes))
    if not quick:
        print_table(["Uneven series", "n", "Time", "ESS", "Periods in days"], real_series())
