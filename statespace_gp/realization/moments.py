"""Second moments of a series, gathered in one pass in memory that does not grow with its length."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..core.problem import Array


def toeplitz(R: Array) -> Array:
    """The covariance of (y[0], ..., y[len(R) - 1]), where R[l] = E[y[n+l] y[n]']."""
    count, d = R.shape[:2]
    both = np.concatenate([R[:0:-1].swapaxes(1, 2), R])
    lags = np.subtract.outer(np.arange(count), np.arange(count))
    return both[lags + count - 1].swapaxes(1, 2).reshape(count * d, count * d)


@dataclass(frozen=True)
class Moments:
    """The lagged sums of a series of n rows, and the rows at its two ends."""

    n: int
    sums: Array  # (width, d, d): of y[t+l] y[t]' over t
    head: Array  # (width, d)
    tail: Array

    def padded(self, width: int) -> Array:
        """The covariance of `width` successive rows, taking the series to be zero outside.

        It is stationary, so that regressions on it are stable, but the jumps at the ends bias it.
        """
        return toeplitz(self.sums[:width]) / self.n

    def inside(self, width: int) -> Array:
        """The same, from the windows that lie wholly within the series."""
        total, blank = toeplitz(self.sums[:width]), np.zeros_like(self.head[: width - 1])
        # Back to back, the two ends and a gap hold every window that overhangs either end.
        ends = np.concatenate(
            [self.tail[len(self.tail) - width + 1 :], blank, self.head[: width - 1]]
        )
        if width > 1:
            windows = sliding_window_view(ends, width, axis=0).swapaxes(1, 2)
            overhanging = windows.reshape(len(windows), -1)
            total -= overhanging.T @ overhanging
        return total / (self.n - width + 1)


def gather(chunks: Iterable[Array], width: int, d: int) -> Moments:
    """Sum products up to lag `width` - 1. All chunks but the last hold a multiple of `width` rows.

    With `width` rows of the series laid side by side, two matrix products give all the lags.
    """
    products, earlier = np.zeros((2, width * d, width * d)), np.zeros(width * d)
    n, head, tail = 0, np.empty((0, d)), np.empty((0, d))
    for chunk in chunks:
        n += len(chunk)
        head = np.concatenate([head, chunk[: width - len(head)]])
        tail = np.concatenate([tail, chunk[-width:]])[-width:]
        if spare := -len(chunk) % width:
            chunk = np.concatenate([chunk, np.zeros((spare, d))])
        rows = chunk.reshape(-1, width * d)
        products[0] += rows.T @ rows
        products[1] += rows[1:].T @ rows[:-1] + np.outer(rows[0], earlier)
        earlier = rows[-1]
    pairs, start = products.reshape(2 * width, d, width, d), np.arange(width)
    sums = pairs[np.add.outer(start, start), :, start].sum(axis=1)
    return Moments(n, sums, head, tail)
