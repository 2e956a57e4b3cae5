"""Points that have several inputs in the place of a time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from .checks import as_floats, check_finite, is_pandas
from .design import Floats
from .times import Labels, TimeAxis, read_bare
from .units import TimeUnit


@dataclass(frozen=True)
class InputAxis(TimeAxis):
    """Reads tables of shape (m, k). A DataFrame's columns are matched by name, if both have any."""

    named: bool = False

    def labels(self, t: Any, name: str = "t") -> Floats:
        count = len(self.inputs)
        columns = _columns(t, name)
        if self.named and is_pandas(t, "DataFrame"):
            given = dict(zip(map(str, t.columns), columns, strict=True))
            if lacking := [key for key in self.inputs if key not in given]:
                raise ValueError(f"{name} has no column {lacking[0]!r}: it needs {self.inputs}")
            columns = [given[key] for key in self.inputs]
        if len(columns) != count:
            raise ValueError(f"{name} must have shape (m, {count}), got {np.shape(t)}")
        checked = []
        for key, column in zip(self.inputs, columns, strict=True):
            checked.append(values := as_floats(column, f"{name}'s column {key}"))
            check_finite(values, f"{name}'s column {key}")
        return np.column_stack(checked)

    def measure(self, labels: Labels) -> Floats:
        return np.asarray(labels)

    def require_time(self, job: str) -> NoReturn:
        raise ValueError(f"{job} needs times, but t has {len(self.inputs)} inputs")


def is_table(t: Any) -> bool:
    """Whether `t` has rows of several numbers."""
    if isinstance(t, (list, tuple)):
        return bool(t) and isinstance(t[0], list | tuple | np.ndarray) and np.size(t[0]) > 1
    return getattr(t, "ndim", 1) == 2 and t.shape[1] > 1


def read_axis(t: Any, time_unit: TimeUnit | None = None) -> tuple[TimeAxis, Labels]:
    """`read_bare`, for a table of inputs too."""
    if not is_table(t):
        return read_bare(t, time_unit)
    axis = _input_axis(t)
    return axis, axis.labels(t)


def _input_axis(t: Any) -> InputAxis:
    if not is_pandas(t, "DataFrame"):
        return InputAxis(inputs=tuple(map(str, range(len(t[0])))))
    if len(set(names := tuple(map(str, t.columns)))) < len(names):
        raise ValueError(f"t must have columns with different names, got {list(names)}")
    return InputAxis(inputs=names, named=True)


def _columns(t: Any, name: str) -> list[Any]:
    if is_pandas(t, "DataFrame"):
        return [column for _, column in t.items()]
    try:
        array = np.asanyarray(t)
    except ValueError as error:
        raise ValueError(f"{name} must have rows of one length") from error
    return list(array.T) if array.ndim == 2 else []
