"""Validation, time axes and ordering: done once, at the boundary.

Plain numbers pass through with numpy alone. pandas is imported only when there are dates.
"""

from .checks import check_count, check_level
from .data import Data, read_data
from .times import Labels, TimeAxis, read_times
from .units import TimeUnit, read_unit

__all__ = [
    "Data",
    "Labels",
    "TimeAxis",
    "TimeUnit",
    "check_count",
    "check_level",
    "read_data",
    "read_times",
    "read_unit",
]
