"""Chooses the centuries of dates whose years have two digits."""

from typing import Any

import numpy as np
import pandas as pd

_LONGEST_LEAP = 10  # years between rows, beyond which a new series may have started


def choose_centuries(dates: Any) -> Any:
    """Move dates, read as 1950 to 2049, by whole centuries if that puts their rows in order.

    The result is None if they seem to cross from 49 to 50, but no reading orders them.
    """
    years = dates.year.to_numpy()
    used = np.unique(years)
    gaps = np.diff(used, append=used[0] + 100)
    if not (turns := _turns(dates)) or (gaps[:-1] < gaps[-1]).all():
        return dates
    running = np.unwrap(years, period=100)  # which may cover more than a century
    if np.abs(np.diff(running)).max() <= _LONGEST_LEAP:
        shifts = running - years
        if not _turns(moved := _move(dates, shifts - shifts[running.argmax()])):
            return moved
    # Several series, each in order, or one with a long gap: start after the years that none has.
    moved = _move(dates, -100 * (years > used[gaps.argmax()]))
    ordered = _turns(moved) < min(turns, len(dates) / 4)
    return moved if ordered and gaps.max() > np.median(gaps) else None


def _turns(dates: Any) -> int:
    """How many rows step against the usual direction."""
    steps = np.diff(dates.asi8)
    return int(min((steps < 0).sum(), (steps > 0).sum()))


def _move(dates: Any, years: Any) -> Any:
    for shift in np.unique(years).tolist():
        dates = dates.where(years != shift, dates + pd.DateOffset(years=shift))
    return dates
