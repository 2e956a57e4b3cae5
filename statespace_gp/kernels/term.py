"""The base class of kernels that have parameters of their own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np

from ..model.parameters import Fixed, Kind, Param, Parameter, read_parameter
from ..model.scales import Scales
from .base import Kernel, check_name


def parameter(kind: Kind, default: Any = None) -> Any:
    """Declare a parameter of a `Term`."""
    return field(default=default, metadata={"kind": kind})


@dataclass_transform(frozen_default=True, eq_default=False)
@dataclass(frozen=True, eq=False, repr=False)
class Term(Kernel):
    """A kernel written like a dataclass, with `blocks` and `covariance` methods.

    Each parameter accepts a number, `Fixed`, `Param` or None, and reads back as its value. One
    whose kind has a joint map is a vector: it accepts a sequence of those, or just its length.
    """

    name: str | None = field(default=None, kw_only=True)

    _kinds: ClassVar[dict[str, Kind]] = {}
    _rules: ClassVar[Mapping[str, Fixed | Param]] = {}  # an instance that has any holds its own

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False, repr=False)(cls)
        cls._kinds = {f.name: f.metadata["kind"] for f in fields(cls) if "kind" in f.metadata}

    def __post_init__(self) -> None:
        state = vars(self)
        if self.name is not None:
            check_name(self.name)
        for key, kind in self._kinds.items():
            setting = state[key]
            if isinstance(setting, float) and kind.low < setting < kind.high and not kind.joint:
                state[key] = float(setting)
            elif kind.joint or self._is_vector(key, setting):
                entries = enumerate(_entries(setting, key))
                state[key] = tuple(self._read(entry, kind, f"{key}[{i}]") for i, entry in entries)
            else:
                state[key] = self._read(setting, kind, key)

    def _is_vector(self, key: str, setting: Any) -> bool:
        return False

    def _read(self, setting: Any, kind: Kind, key: str) -> float | None:
        read = read_parameter(setting, kind, f"{self.name or type(self).__name__.lower()}.{key}")
        if read.rule is not None:
            vars(self)["_rules"] = {**self._rules, key: read.rule}
        return read.value

    def own_parameters(self) -> dict[str, Parameter]:
        """Its parameters by their short names, such as "sigma" and "ar[0]"."""
        found = {}
        for stem, kind in self._kinds.items():
            held = getattr(self, stem)
            for i, value in enumerate(held) if type(held) is tuple else [(None, held)]:
                key = stem if i is None else f"{stem}[{i}]"
                found[key] = Parameter(kind, value, self._rules.get(key))
        return found

    def complete(self) -> bool:
        """Whether every parameter has a value."""
        for key in self._kinds:
            value = getattr(self, key)
            if value is None or (type(value) is tuple and None in value):
                return False
        return True

    def with_own(self, values: Mapping[str, Any]) -> Self:
        """`with_values` for short names."""
        other = self._changed()
        state = vars(other)
        for key, value in values.items():
            if isinstance(value, Fixed | Param):
                state["_rules"], value = {**other._rules, key: value}, value.value
            stem, _, index = key.rstrip("]").partition("[")
            if index:
                value = (*state[stem][: int(index)], value, *state[stem][int(index) + 1 :])
            state[stem] = value
        return other

    def propose(self, scales: Scales) -> dict[str, float]:
        """Draw a plausible value for each parameter. Override it where kinds cannot say."""
        return {
            key: held if isinstance(held := getattr(self, key), float) else kind.guess(scales)
            for key, kind in self._kinds.items()
            if kind.guess
        }

    def guess(self, scales: Scales) -> Kernel:
        proposed = self.propose(scales)
        own = self.own_parameters().items()
        return self.with_own({key: proposed[key] for key, p in own if p.value is None})

    def leaves(self) -> list[Any]:
        return [self]

    def _with_leaves(self, leaves: Iterator[Kernel]) -> Kernel:
        return next(leaves)

    def __repr__(self) -> str:
        settings = {key: p.setting for key, p in self.own_parameters().items()}
        shown = {}
        for declared in sorted(fields(self), key=lambda f: f.kw_only is True):
            key = declared.name
            value = settings.get(key, getattr(self, key))
            if key in self._kinds and key not in settings:
                value = [settings[f"{key}[{i}]"] for i in range(len(value))]
            if declared.repr and value is not None:
                shown[key] = value
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in shown.items())})"


def _entries(setting: Any, key: str) -> list[Any]:
    if isinstance(setting, Fixed | Param) and setting.value is not None:
        return [replace(setting, value=entry) for entry in _entries(setting.value, key)]
    if isinstance(setting, int | np.integer) and 0 <= setting <= 100:
        return [None] * int(setting)
    if isinstance(setting, str) or not np.iterable(setting):
        raise TypeError(
            f"{key} must be a sequence of coefficients or their number, got {setting!r}"
        )
    return list(setting)
