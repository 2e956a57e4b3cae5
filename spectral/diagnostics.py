"""Effective sample size and split R-hat, on ranks as Vehtari and others (2021) advise."""

import numpy as np

from ..core.problem import Array
from .draws import CHAINS


def convergence(values: Array) -> tuple[float, float]:
    """The least effective sample size and greatest R-hat over the columns of (draws, columns)."""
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
