"""Runs a family's Markov chains until their draws are enough."""

from itertools import count
from typing import Protocol

import numpy as np

from ..core.problem import Array
from .draws import Draws, Part

CHAINS = 4
RECORDS = 125  # from each chain in a round
DRAWS = 1000  # in a posterior
WANTED, NEEDED = 220, 100  # effective draws
_USUAL_ROUNDS = 16
_PATIENCE = 10  # times the usual work, to reach the draws that are needed


class Sampler(Protocol):
    """Chains that have warmed up."""

    @property
    def affordable(self) -> float:
        """How many rounds make the usual amount of work."""

    def extend(self, skip: int = 0) -> Draws:
        """Run for a round, and give each chain's draws since the warm-up, but the first `skip`."""

    def adapt(self) -> None:
        """Learn proposals from all the draws so far."""


def run_chains(sampler: Sampler, weight: float, freq: Array) -> tuple[Part, float, float]:
    """Sample a family of this `weight`; give the ESS and R-hat of its spectrum at `freq` too.

    A light family adds little to the error of the whole posterior, and so needs few draws.
    """
    size, share, lesson, skip = round(weight * DRAWS), weight**1.5, 2, 0
    for rounds in count(1):
        draws = sampler.extend(skip)
        if len(draws) < size:
            continue
        ess, rhat = convergence(draws.density(freq, _spread(min(len(draws), DRAWS), len(draws))))
        spent = rounds / min(max(sampler.affordable, 1), _USUAL_ROUNDS)
        if ess >= share * (WANTED if spent < 1 else NEEDED) or spent >= _PATIENCE:
            break
        if rounds >= lesson:  # ever more rarely, so that the chains still converge
            sampler.adapt()
            if ess < share * WANTED / 5:  # a chain may have come late
                skip = rounds * RECORDS // 3
            lesson = rounds + 1 + rounds // 4
    return Part(draws, _spread(size, len(draws)), weight), ess, rhat


def _spread(size: int, total: int) -> Array:
    return np.arange(size) * total // max(size, 1)


def convergence(values: Array) -> tuple[float, float]:
    """The least effective sample size and greatest R-hat over the columns of (draws, columns).

    Both use split chains and ranks, as Vehtari and others (2021) advise.
    """
    from scipy.special import ndtri

    length = len(values) // (2 * CHAINS)
    kept = values.reshape(CHAINS, -1, values.shape[1])[:, : 2 * length]
    order = kept.reshape(-1, values.shape[1]).T.argsort(1)
    scores = np.empty(order.shape)
    np.put_along_axis(scores, order, ndtri((np.arange(order.shape[1]) + 0.5) / order.shape[1]), 1)
    halves = scores.reshape(len(scores), 2 * CHAINS, length)
    means = halves.mean(2)
    power = np.abs(np.fft.rfft(halves - means[..., None], 2 * length)) ** 2
    covariance = np.fft.irfft(power.mean(1))[:, :length] / length
    within = covariance[:, :1] * length / (length - 1)
    total = covariance[:, :1] + means.var(1, ddof=1)[:, None]
    correlation = 1 - (within - covariance) / total
    # Geyer's rule: sums of successive pairs are positive and fall.
    pairs = correlation[:, : length - 1 : 2] + correlation[:, 1::2]
    time = 2 * np.minimum.accumulate(pairs, 1).clip(0).sum(1) - 1
    return float(order.shape[1] / max(time.max(), 1.0)), float(np.sqrt((total / within).max()))
