"""Shares work that releases the GIL among the cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from numba import config


def share_rows(fill: Callable[[slice], None], rows: int, most_threads: int) -> None:
    """Call `fill` on slices that together cover ``range(rows)``, each in a thread of its own.

    `NUMBA_NUM_THREADS` limits them, and joblib sets that in its workers. The threads last only
    for the call, so the process can be forked at any other time.
    """
    threads = min(config.NUMBA_NUM_THREADS, rows, most_threads)
    if threads < 2:
        return fill(slice(rows))
    own, *others = (slice(i * rows // threads, (i + 1) * rows // threads) for i in range(threads))
    with ThreadPoolExecutor(len(others)) as pool:
        pending = pool.map(fill, others)
        fill(own)
        list(pending)  # raises what they raised
