"""Finds a series' periods, from its calendar or from its values."""

import numpy as np

from ..core.problem import Array
from .schedule import Schedule, tidy


def find_periods(schedule: Schedule, y: Array) -> tuple[float, ...]:
    """The periods in steps, shortest first."""
    span = schedule.past[-1] + 1
    if schedule.cycles:
        return tuple(
            tidy(cycle)
            for cycle in schedule.cycles
            if span >= (1.0 if cycle <= 12 else 1.5) * cycle
        )
    return ()
