"""Averages over exposures, as extra states of the Kalman solver.

Each block gains an integral of its output for each *track* of exposures that do not overlap. That
state is reset when an exposure starts, and read, over the exposure's length, when it ends.
"""

import heapq
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..core.problem import Array
from ..kernels import Block, Kernel
from .base import Points

MOST_TRACKS = 50


def tracks(starts: Array, ends: Array) -> NDArray[np.intp]:
    """Number intervals from 0, so that those which overlap differ. Points are numbered -1."""
    found = np.where(starts < ends, 0, -1)
    order = np.flatnonzero(found == 0)[np.argsort(starts[found == 0], kind="stable")]
    if (starts[order[1:]] < ends[order[:-1]]).any():
        busy: list[tuple[float, int]] = []
        for i, start, end in zip(order, starts[order].tolist(), ends[order].tolist(), strict=True):
            found[i] = track = heapq.heappop(busy)[1] if busy and busy[0][0] <= start else len(busy)
            heapq.heappush(busy, (end, track))
    return found


class Exposures:
    """Those of several sets of points in turn, of which at least one has a length.

    Attributes
    ----------
    count : int
        Of tracks.
    starts : ndarray
        The times at which the exposures that have a length begin.
    """

    def __init__(self, starts: Array, ends: Array) -> None:
        self._track, self._lengths = tracks(starts, ends), ends - starts
        self.count, self.starts = int(self._track.max()) + 1, starts[self._track >= 0]
        if self.count > MOST_TRACKS:
            raise ValueError(f"{self.count:,} exposures overlap, and the limit is {MOST_TRACKS}")

    @classmethod
    def of(cls, sets: Sequence[Points]) -> "Exposures | None":
        """None, if every point is an instant."""
        ends = np.concatenate([p.t for p in sets])
        starts = np.concatenate([t if d.exposure is None else t - d.exposure for t, d in sets])
        return cls(starts, ends) if (starts < ends).any() else None

    def extended(self, block: Block) -> Block:
        """The block, followed by its integrals."""
        size = len(block.drift)
        F, W, P = np.zeros((3, size + self.count, size + self.count), object)
        F[:size, :size], W[:size, :size], P[:size, :size] = block.matrices()
        F[size:, :size] = block.loading
        return Block(F, [*block.loading, *[1.0] * self.count], W, P, block.diffuse)

    def state_tracks(self, kernel: Kernel) -> NDArray[np.intp]:
        """The track of each state of the extended blocks, or -1 for their own states."""
        ranges = [np.arange(-size, self.count) for size in kernel.block_sizes]
        return np.maximum(np.concatenate(ranges), -1)

    def weights(self, kernel: Kernel) -> tuple[Array, Array]:
        """Rows of the core's weights: those that read each point, and those for each start."""
        own = self.state_tracks(kernel) == self._track[:, None]
        reading = own / np.where(self._track < 0, 1.0, self._lengths)[:, None]
        return reading, np.where(own[self._track >= 0], np.nan, 0.0)

    def extended_state(self, kernel: Kernel, final: Array) -> Array:
        """A final state of the kernel's own blocks, with integrals at zero."""
        places = np.cumsum(kernel.block_sizes).repeat(self.count)
        return np.insert(np.insert(final, places, 0.0, 0), places, 0.0, 1)

    def reduced_state(self, kernel: Kernel, final: Array) -> Array:
        """The core's final state, less the integrals, which no later exposure needs."""
        integral = self.state_tracks(kernel) >= 0
        rows, d = np.delete(final, np.flatnonzero(integral), 0), len(integral)
        kept = np.count_nonzero(~integral)
        factor = np.zeros((len(rows), kept))
        factor[:kept] = np.transpose(np.linalg.qr(rows[:kept, :d].T, "r"))
        return np.hstack([factor, rows[:, d:]])
