"""Finds the time zone behind the UTC offsets in a column, so that dates keep their local clock."""

from __future__ import annotations

import re
from datetime import timedelta, timezone
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

_OFFSET = re.compile(r"([-+])(\d\d):?(\d\d)?$")
# Many zones fit a few months of offsets. The likeliest rules for the months to come go first.
_USUAL = (
    "Europe/Berlin", "Europe/London", "Europe/Athens", "America/New_York", "America/Chicago",
    "America/Denver", "America/Los_Angeles", "Australia/Sydney", "Pacific/Auckland",
)  # fmt: skip
_PROBES = 12


def restore_zone(dates: Any, cells: Any, notes: list[str]) -> Any:
    """Move `dates` from UTC to the offset that the cells share, or a zone that has all theirs."""
    codes, endings = pd.factorize(np.array([cell[-6:] for cell in cells], object))
    offsets = np.array([_offset(ending) for ending in endings], "m8[m]")[codes]
    if (offsets == offsets[0]).all():
        return dates.tz_convert(timezone(offsets[0].item()))
    local = dates.tz_localize(None) + offsets
    changes = np.flatnonzero(offsets[1:] != offsets[:-1])[:_PROBES]
    probes = [(dates[k].to_pydatetime(), offsets[k].item()) for k in np.r_[changes, changes + 1]]
    known = available_timezones() - {"localtime"}
    for name in [*filter(known.__contains__, _USUAL), *sorted(known)]:
        zone = ZoneInfo(name)
        if all(time.astimezone(zone).utcoffset() == offset for time, offset in probes):
            zoned = dates.tz_convert(zone)
            if (zoned.tz_localize(None) == local).all():
                notes.append(f"The times follow the clock of {name}, which has their offsets.")
                return zoned
    notes.append("No one time zone has all the offsets, so times are given in UTC.")
    return dates


def _offset(ending: str) -> timedelta:
    if not (found := _OFFSET.search(ending)):
        return timedelta(0)
    sign, hours, minutes = found.groups("0")
    return timedelta(hours=int(sign + hours), minutes=int(sign + minutes))
