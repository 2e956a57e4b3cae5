"""What may be known about a row beside its time: regressors, a group and an exposure."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .checks import as_floats, is_pandas, refuse
from .times import TimeAxis

Floats = NDArray[np.float64]

MOST_REGRESSORS = 1000
MOST_GROUPS = 1000


class Design(NamedTuple):
    """One entry or row for each point, or None where nothing was given."""

    X: Floats | None = None  # with a column for each of `Schema.regressors`; NaN if unknown
    group: NDArray[np.intp] | None = None  # positions in `Schema.groups`; -1 if unknown
    exposure: Floats | None = None

    def take(self, rows: Any) -> Design:
        if self is NO_DESIGN:
            return self
        return Design(*(None if values is None else values[rows] for values in self))  # type: ignore[arg-type]

    def filled(self, other: Design) -> Design:
        """Take from another design of the same rows whatever this one lacks."""
        if self is NO_DESIGN:
            return other
        return Design(*(b if a is None else a for a, b in zip(self, other, strict=True)))  # type: ignore[arg-type]


NO_DESIGN = Design()


class Column(NamedTuple):
    """A column of X. A categorical one has an offset for each of its `levels` from `first` on."""

    name: str
    levels: tuple[str, ...] = ()
    first: int = 0


@dataclass(frozen=True)
class Schema:
    """How the first data's X and groups were encoded, so that later ones can be read alike.

    `absorbed` holds the groups (0, if there are none) whose mean a trend or X already supplies.
    """

    columns: tuple[Column, ...] = ()
    groups: tuple[str, ...] = ()
    absorbed: tuple[int, ...] = ()

    @property
    def regressors(self) -> dict[str, str]:
        """The name of each coefficient, and the column that it belongs to."""
        return {
            label: name
            for name, levels, first in self.columns
            for label in ([f"{name}[{level}]" for level in levels[first:]] if levels else [name])
        }

    def read(
        self, size: int, axis: TimeAxis, X: Any, group: Any, exposure: Any, averaged: bool = True
    ) -> Design:
        """Encode `size` rows. Call `check` on those that will be used."""
        if X is None and group is None and exposure is None:
            return NO_DESIGN
        if X is not None and not self.columns:
            raise ValueError("X is given, but the data had no regressors")
        if group is not None and not self.groups:
            raise ValueError("group is given, but the data had no groups")
        if exposure is not None and averaged:
            axis.require_time("exposure")
        return Design(
            None if X is None else self._encode(table(X, size, self)),
            None if group is None else codes(per_row(group, size, "group"), self.groups),
            None if exposure is None else _lengths(per_row(exposure, size, "exposure"), axis),
        )

    def _encode(self, given: dict[str, Any]) -> Floats:
        blocks = []
        for name, levels, first in self.columns:
            if name not in given:
                raise ValueError(
                    f"X has no column {name!r}: it needs {[c[0] for c in self.columns]}"
                )
            if levels:
                found = codes(given[name], levels)[:, None]
                blocks.append(np.where(found < 0, np.nan, found == np.arange(first, len(levels))))
            else:
                blocks.append(as_floats(given[name], f"X's column {name!r}")[:, None])
        return np.hstack(blocks)

    def check(self, design: Design, used: Any = True, needs_X: bool = True) -> None:
        """Refuse rows that are `used` but not fully described."""
        if self.columns and needs_X:
            if design.X is None:
                raise ValueError(f"X is needed, with columns {[c.name for c in self.columns]}")
            bad = ~np.isfinite(design.X) & np.reshape(used, (-1, 1))
            if bad.any():
                row, index = np.argwhere(bad)[0]
                name = list(self.regressors.values())[index]
                levels = next(column.levels for column in self.columns if column.name == name)
                rule = f"one of {list(levels)}" if levels else "finite"
                raise ValueError(
                    f"X's column {name!r} must be {rule}, but is not at position {row}"
                )
        if design.group is not None and (bad := (design.group < 0) & used).any():
            raise ValueError(
                f"group must be one of {list(self.groups)}, but is not at position {bad.argmax()}"
            )
        if (lengths := design.exposure) is not None:
            bad = ~((lengths >= 0) & (lengths < np.inf)) & used
            refuse(bad, lengths, "exposure", "be finite and not negative")


NO_SCHEMA = Schema()


def refuse_arguments(unknown: dict[str, Any]) -> None:
    """Refuse keywords that a method passed on, taking them to describe its rows."""
    if unknown:
        raise TypeError(
            f"there is no argument {next(iter(unknown))!r} here: beside its own, the method takes "
            "X, group and exposure"
        )


def check_dates(labels: Any, **described: Any) -> None:
    """Refuse columns whose own index gives their rows other dates than `labels`."""
    for name, values in described.items():
        for part in values.values() if isinstance(values, dict) else [values]:
            index: Any = getattr(part, "index", None)
            if type(index) is not type(labels) or len(index) != len(labels) or index.equals(labels):
                continue
            if (differs := np.asarray(index != labels)).any():
                row = differs.argmax()
                raise ValueError(
                    f"{name} is dated {index[row]} at position {row}, where t is {labels[row]}; "
                    "pass arrays to match by position"
                )


def per_row(values: Any, size: int, name: str) -> Any:
    """Repeat a single value, or check that there is one for each row."""
    if np.ndim(values) == 0:
        return np.repeat(np.asarray(values), size)
    if np.shape(values) != (size,):
        raise ValueError(
            f"{name} must have one entry for each of {size} times, got {np.shape(values)}"
        )
    return values


def table(X: Any, size: int, schema: Schema = NO_SCHEMA) -> dict[str, Any]:
    """Split X into named columns. An array's take the schema's names, or else x0, x1, ..."""
    if is_pandas(X, "Series") and X.name is not None and len(schema.columns) != 1:
        X = X.to_frame()
    if isinstance(X, dict) or is_pandas(X, "DataFrame"):
        pairs = [(str(name), values) for name, values in X.items()]
    else:
        array = np.asanyarray(X)
        if array.ndim not in (1, 2):
            raise ValueError(f"X must have a row for each time, got shape {array.shape}")
        one_row = array.ndim == 1 and size == 1
        columns = array[:, None] if one_row else np.atleast_2d(array.T)
        names = [c.name for c in schema.columns] or [f"x{j}" for j in range(len(columns))]
        if len(names) != len(columns):
            raise ValueError(f"X must have the data's {len(names)} columns, got {len(columns)}")
        pairs = list(zip(names, columns, strict=True))
    found = {name: per_row(values, size, f"X's column {name!r}") for name, values in pairs}
    if len(found) < len(pairs) or not pairs:
        raise ValueError(f"X must have columns with different names, got {[p[0] for p in pairs]}")
    return found


def is_categorical(values: Any) -> bool:
    """Whether a column holds labels: it is of a categorical or text type."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "fiub":
        return False
    from pandas.api.types import infer_dtype

    return infer_dtype(values) in ("categorical", "string")


def levels_of(values: Any, used: NDArray[np.bool_]) -> tuple[str, ...]:
    """The labels that occur in the rows used: sorted, or in a categorical's own order."""
    import pandas as pd

    return tuple(map(_text, pd.Categorical(values)[used].remove_unused_categories().categories))


def codes(values: Any, levels: tuple[str, ...]) -> NDArray[np.intp]:
    """Each label's position in `levels`, or -1."""
    import pandas as pd

    found, position = pd.Categorical(values), {level: i for i, level in enumerate(levels)}
    return np.array([*(position.get(_text(c), -1) for c in found.categories), -1])[found.codes]


def _text(label: Any) -> str:
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label)


def _lengths(exposure: Any, axis: TimeAxis) -> Floats:
    values = np.asarray(exposure)
    if values.dtype.kind == "O" and len(values) and hasattr(values[0], "total_seconds"):
        values = values.astype("m8[us]")
    if values.dtype.kind != "m":
        return as_floats(exposure, "exposure")
    if axis.clock is None or axis.clock.unit.months:
        raise TypeError("exposure must be in time units here, not timedeltas")
    return np.asarray(values / np.timedelta64(axis.clock.unit.nanoseconds, "ns"))
