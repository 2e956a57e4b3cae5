"""Shares work that releases the GIL among the cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from numba import config


@cache
def _pool(process: int, size: int) -> ThreadPoolExecutor:
    """One for each process, because threads do not survive a fork."""
    return ThreadPoolExecutor(size, "statespace-gp")


def share_rows(fill: Callable[[slice], None], rows: int, most_threads: int) -> None:
    """Call `fill` on slices that together cover ``range(rows)``, each in a thread of its own.

    `NUMBA_NUM_THREADS` limits them, and joblib sets that in its workers.
    """
    threads = min(config.NUMBA_NUM_THREADS, rows, most_threads)
    if threads < 2:
        return fill(slice(rows))
    own, *others = (slice(i * rows // threads, (i + 1) * rows // threads) for i in range(threads))
    pending = _pool(os.getpid(), config.NUMBA_NUM_THREADS - 1).map(fill, others)
    fill(own)
    list(pending)  # waits for them, and raises what they raised
