"""Carries out a command: reads the file, analyses each series, and writes the results."""

from __future__ import annotations

import io
import signal
import threading
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .commands import COMMANDS, LEVELS, Result, choose_period
from .dataset import Dataset, read_dataset
from .output import check_destinations, picture_format, protect, to_csv, write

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
    picture = _draw(shown, dataset, options) if options.plot else None
    write(to_csv(table, _digits(frame, options.command), options.plain_ids), picture, options)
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


def _analyse(frame: pd.DataFrame, options: Namespace) -> Result:
    t = frame["ds"].to_numpy() if frame["ds"].dtype.kind in "iuf" else pd.Index(frame["ds"])
    yerr = frame["yerr"].to_numpy() if "yerr" in frame else None
    return COMMANDS[options.command](options, t, frame["y"].to_numpy(), yerr)


def _columns(options: Namespace, *series: Any) -> dict[str, Any]:
    return COMMANDS[options.command](options, *series).columns


def _analyse_many(frame: pd.DataFrame, options: Namespace) -> pd.DataFrame:

    from joblib import Parallel, cpu_count, delayed

    from ..forecasting import forecast_many
    from ..forecasting.panel import map_series

    jobs, progress = min(options.jobs, cpu_count()), False if options.quiet else None
    if jobs > 1:  # workers keep this setting, and so print no tracebacks; joblib stops them
        with _on_interrupt(signal.SIG_IGN):
            Parallel(jobs)(delayed(int)() for _ in range(jobs))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r".* series failed")
        if options.command == "forecast":
            period, levels = choose_period(options, frame["ds"].to_numpy()), options.level or LEVELS
            table = forecast_many(
                frame, options.horizon, period, jobs, levels=levels, progress=progress
            )
        else:
            table = map_series(partial(_columns, options), frame, jobs, progress)
    return table.rename(columns={"unique_id": "id", "ds": "time"})


def _digits(frame: pd.DataFrame, command: str) -> int:
    """Enough significant digits to show each series' variation to five or six."""
    if command in ("spectrum", "compare"):
        return 10
    groups = frame["y"].groupby(
        frame["unique_id"].cat.codes if "unique_id" in frame else np.zeros(len(frame), int)
    )
    low, high = groups.min(), groups.max()
    ratio = (np.maximum(-low, high) / (high - low).where(high > low, 1.0)).clip(lower=1.0).max()
    return int(np.clip(6 + np.ceil(np.log10(ratio)), 7, 15))


def _draw(results: dict[str, Result], dataset: Dataset, options: Namespace) -> bytes:
    """Draw without pyplot, so that no display is needed."""
    from matplotlib.figure import Figure

    panels = [result.panels for result in results.values()]
    figure = Figure(figsize=(9, 1.8 + 2.2 * sum(panels)), layout="constrained")
    frames = figure.subfigures(len(panels), squeeze=False, height_ratios=panels)[:, 0]
    for frame, (label, result) in zip(frames, results.items(), strict=True):
        axes = frame.subplots(result.panels, sharex=True, squeeze=False)[:, 0]
        result.draw(axes)
        name = f"log {dataset.value_name}" if getattr(options, "log", False) else dataset.value_name
        axes[0].set_title(
            _printable(f"{label}: {name}" if label else name), parse_math=False, usetex=False
        )
        if axes[-1].get_xlabel() == "t":
            axes[-1].set_xlabel(_printable(dataset.time_name), parse_math=False, usetex=False)
        for ax in axes[:-1]:
            ax.set_xlabel("")
    picture = io.BytesIO()
    figure.savefig(picture, format=picture_format(options.plot), dpi=120)
    return picture.getvalue()


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text[:100])
