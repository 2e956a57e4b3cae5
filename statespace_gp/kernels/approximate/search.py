"""Finds a state-space model with few states whose covariance follows a target at every lag."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...core.problem import Array
from .approximant import Approximant
from .cascade import Lags
from .lines import Lines, find_lines
from .poles import Curve, Hankel, Samples
from .positive import independent_modes, positive_weights, spectral_factor
from .target import Target

MOST_STATES = 64  # of the part that decays
EXACT = 1e-13  # an error that is only rounding

_OCTAVES = 2.0 ** np.arange(-44, 44)
_NODES = np.polynomial.chebyshev.chebpts1(48)
_TO_CHEBYSHEV = np.linalg.inv(np.polynomial.chebyshev.chebvander(_NODES, 47)).T
_PHASE_ROUNDING = 1e-13  # a generous bound on the error of a cosine, for each unit of lag
_CHECKS = 512  # lags in each octave of the grid on which the error is measured


def approximate(target: Target, tol: float) -> Approximant:
    """The first model found that meets `tol`, or else the most accurate one.

    The search is in the target's time scale, and the result in the function's own units.
    """
    cosines = find_lines(target)
    found = _search(target, cosines, tol, 16)
    if found.error > max(tol, 1e-11) and found.states < MOST_STATES - 16:
        # It may have run out of lags, as where the function is a polynomial between corners.
        found = min(found, _search(target, cosines, tol, 96), key=lambda a: a.error)
    return replace(found, blocks=[(F / target.scale, h) for F, h in found.blocks])


def _search(target: Target, cosines: Lines, tol: float, density: int) -> Approximant:
    lines = cosines.blocks(tol / 4)

    def rest(t: Array) -> Array:
        return target(t) - cosines(t)

    lags = _sample(rest, tol, _PHASE_ROUNDING * bool(lines), density)
    octaves = len(lags.parents) + 9
    if lines:  # they are checked for as long as rounding in their phases is small beside tol
        octaves = max(octaves, int(math.log2(32 * tol / _PHASE_ROUNDING / lags.unit)))
    check = Lags(lags.unit / 32, [_CHECKS] * octaves)
    truth = target(check.t)

    def judged(blocks: list[tuple[Array, Array]], exact: bool) -> Approximant:
        total = math.sqrt(sum(h @ h for _, h in blocks))
        found = Approximant([(F, h / total) for F, h in blocks], 0.0)
        error = np.nan_to_num(np.abs(found.at(check) - truth).max(), nan=math.inf)
        # The margin covers peaks between the lags, and rounding.
        return Approximant(found.blocks, float(1.02 * error + 1e-15), exact and error < EXACT)

    best = judged(lines, True) if lines else Approximant([], math.inf)
    if best.error <= tol or (values := rest(lags.t))[0] < tol / 2:
        return best
    hankel = Hankel(rest, lags.t[1 :: max(3, len(lags.t) // 180 + 1)])
    sizes, derivatives = hankel.sizes[: MOST_STATES + 1], target.derivatives()
    rank = np.sum(sizes > EXACT)
    markov = rank < len(sizes) and sizes[rank] < 1e-5 * sizes[rank - 1]
    order = rank if markov else max(1, min(np.sum(sizes > tol / 3), len(sizes) - 1))
    failures = 0
    while True:
        exact = markov and order == rank
        samples = Samples(lags, values, min(derivatives, order - 1, 3 if exact else 2))
        previous = best.error
        for blocks in _candidates(samples, hankel.poles(order)):
            found = judged([*lines, *blocks], exact)
            best = min(best, found, key=lambda a: a.error)
            if best.error <= tol or found.error > 30 * tol:
                break
        failures = 0 if best.error < 0.8 * previous else failures + 1
        spent = failures >= 3 and sizes[order] < 1e-14
        if best.error <= tol or best.exact or spent or order == len(sizes) - 1:
            return best
        # Skip the orders that cannot be enough, if the error falls as the singular values do.
        hopeless = np.sum((sizes > 4 * sizes[order] * tol / best.error) & (sizes > 1e-14))
        order = min(
            max(order + 1 + order // 24 + failures // 2, min(hopeless, order + 8)), len(sizes) - 1
        )


def _candidates(samples: Samples, poles: Array) -> Iterator[list[tuple[Array, Array]]]:
    """Covariances whose poles start from these, with ever more effort."""
    for steps in 12, 5, 5:
        fit = samples.improve(samples.project(poles), steps)
        for _ in range(2):
            samples.reweight(
                samples.values - fit.basis @ positive_weights(fit, samples.derivatives)
            )
            fit = samples.project(fit.poles)
        if not samples.derivatives and (modes := independent_modes(fit)):
            yield modes
        yield [(fit.F, spectral_factor(fit, samples))]
        poles = fit.poles


def _sample(curve: Curve, tol: float, drift: float, density: int) -> Lags:
    """Lags from where the curve is a polynomial to where it has died, and dense where it bends.

    Values below `drift` times the lag count as rounding. Each octave gets at least `density`.
    """
    small = max(tol / 4, 2e-15)
    values = curve(_OCTAVES[:, None] * (1.5 + _NODES / 2))
    alive = np.abs(values).max(1) > small + drift * _OCTAVES
    last = min(max(np.flatnonzero(np.append(True, alive))[-1] + 2, 46), len(_OCTAVES))
    heads = curve(_OCTAVES[:44, None] * (0.5 + _NODES / 2)) @ _TO_CHEBYSHEV
    first = np.flatnonzero(np.append(True, np.abs(heads[:, 6:]).sum(1) < 2 * small + 2e-14))[-1]
    first = min(max(first - 1, 0), 42)
    degrees = np.sum(np.abs(values @ _TO_CHEBYSHEV) > small, axis=1)
    counts = np.append([16] * 4, np.clip(3 * degrees[first:last], density, 144))
    counts[1:] = np.maximum(counts[1:], counts[:-1] // 2)
    for j in range(len(counts) - 1, 0, -1):  # each octave is built from the lags before it
        counts[j - 1] = max(counts[j - 1], counts[j] // 2)
    return Lags(_OCTAVES[first] / 16, counts.tolist())
