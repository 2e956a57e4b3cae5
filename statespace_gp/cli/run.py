"""Carries out a command: reads the file, analyses each series, and writes the results."""

from __future__ import annotations

import signal
import threading
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd

from .dataset import read_dataset
from .output import check_destinations, picture_format, protect, to_csv, useful_digits, write

_MOST_PANELS = 8  # in one picture


def run(options: Namespace) -> list[str]:
    """Do the work, and give the notes for standard error."""
    check_destinations(options)
    notes: list[str] = []
    dataset = read_dataset(options, notes)
    frame, shown = dataset.frame, {}
    options.many = "unique_id" in frame
    if options.many:
        table = _analyse_many(frame, options)
        failures = table.attrs.pop("failures")
        for label, reason in failures.items():
            warnings.warn(f"series {label!r} is left out: {reason}", stacklevel=1)
        ids = [label for label in frame["unique_id"].cat.categories if label not in failures]
        if not options.plain_ids and (changed := [x for x in ids if protect(x) != x]):
            notes.append(
                f"Ids such as {changed[0]} are written after a ', "
                "to stay text in a spreadsheet: see --plain-ids."
            )
        for label in ids if options.plot else []:
            shown[label] = result = _analyse(frame[frame["unique_id"] == label], options)
            if (len(shown) + 1) * result.panels > _MOST_PANELS and len(shown) < len(ids):
                notes.append(f"The plot shows the first {len(shown)} of {len(ids):,} series.")
                break
    else:
        with _on_interrupt(signal.SIG_DFL):  # Python would wait for a compiled loop to finish
            shown[""] = result = _analyse(frame, options)
        table = pd.DataFrame(result.columns)
        notes += result.notes
    picture = None
    if options.plot:
        from .picture import draw

        name = "log " * getattr(options, "log", False) + dataset.value_name
        picture = draw(shown, dataset.time_name, name, picture_format(options.plot))
    digits = useful_digits(frame) if options.command in ("forecast", "decompose") else 10
    write(to_csv(table, digits, options.plain_ids), picture, options)
    return notes


@contextmanager
def _on_interrupt(action: signal.Handlers) -> Iterator[None]:
    """Change what Ctrl-C does for a while, unless a caller has made its own arrangement."""
    ours = threading.current_thread() is threading.main_thread()
    if ours := ours and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, action)
    try:
        yield
    finally:
        if ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def _analyse(frame: pd.DataFrame, options: Namespace) -> Any:
    from ..forecasting.panel import as_arrays
    from .commands import COMMANDS  # only now, so that a bad file is refused without loading numba

    return COMMANDS[options.command](
        options, *as_arrays(frame["ds"], frame["y"], frame.get("yerr"))
    )


def _analyse_many(frame: pd.DataFrame, options: Namespace) -> pd.DataFrame:
    from joblib import Parallel, cpu_count, delayed

    from ..forecasting.panel import map_series
    from .commands import COMMANDS

    command, jobs = COMMANDS[options.command], min(options.jobs, cpu_count())
    if jobs > 1:  # workers keep this setting, and so print no tracebacks; joblib stops them
        with _on_interrupt(signal.SIG_IGN):
            Parallel(jobs)(delayed(int)() for _ in range(jobs))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r".* series failed")  # each gets a line of its own
        progress = False if options.quiet else None
        table = map_series(lambda *series: command(options, *series).columns, frame, jobs, progress)
    return table.rename(columns={"unique_id": "id"})
