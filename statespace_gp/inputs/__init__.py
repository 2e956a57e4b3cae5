"""Validation, time axes and ordering: done once, at the boundary.

Plain numbers pass through with numpy alone. pandas is imported only when there are dates.
"""

from .checks import (
    check_choice,
    check_count,
    check_level,
    check_number,
    check_positive,
    is_integer,
    is_real,
    read_rng,
)
from .data import Data, join
from .described import read_described
from .design import NO_DESIGN, Design, Schema
from .periods import check_periods
from .series import read_data
from .several import read_axis
from .times import NUMBERS, Labels, TimeAxis, as_index, read_times
from .units import TimeUnit, read_unit

__all__ = [
    "NO_DESIGN",
    "NUMBERS",
    "Data",
    "Design",
    "Labels",
    "Schema",
    "TimeAxis",
    "TimeUnit",
    "as_index",
    "check_choice",
    "check_count",
    "check_level",
    "check_number",
    "check_periods",
    "check_positive",
    "is_integer",
    "is_real",
    "join",
    "read_axis",
    "read_data",
    "read_described",
    "read_rng",
    "read_times",
    "read_unit",
]
