"""The parameters of a model: those of its kernel and likelihood, its noise, mean and scale."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from ..core.problem import Array
from ..inputs import Data, TimeAxis, TimeUnit, check_choice, check_periods, read_unit
from ..kernels import Kernel
from ..kernels.grid import GridTerm
from ..model.hierarchy import with_parents
from ..model.parameters import (
    LEVEL,
    NOISE,
    SCALE,
    Fixed,
    Param,
    Parameter,
    read_parameter,
    require_values,
)
from ..solvers import SOLVERS, Process
from .linking import check_likelihood

_KINDS = {"noise": NOISE, "mean": LEVEL, "scale": SCALE}


@dataclass(frozen=True, eq=False, repr=False)
class Settings:
    """What a `GP` is made of, and how its parameters are named, changed and given to a solver."""

    kernel: Kernel
    noise: Any = None
    mean: Any = 0.0
    likelihood: Any = None
    solver: str = "kalman"
    time_unit: TimeUnit | None = None
    scale: Any = None

    _rules: ClassVar[Mapping[str, Fixed | Param]] = {}  # an instance that has any holds its own

    def __post_init__(self) -> None:
        if not isinstance(self.kernel, Kernel):
            raise TypeError(f"kernel must come from statespace_gp.kernels, got {self.kernel!r}")
        check_choice(self.solver, "solver", SOLVERS)
        if self.likelihood is not None:
            check_likelihood(self.likelihood, self.noise)
        if self.time_unit is not None:
            read_unit(self.time_unit)
        state = vars(self)
        for stem in _KINDS:
            setting = state[stem]
            if setting is None or (type(setting) is float and 0 <= setting < math.inf):
                continue
            if hasattr(setting, "items") and isinstance(setting, Mapping):
                state[stem] = {str(g): self._read(v, stem, f"[{g}]") for g, v in setting.items()}
            else:
                state[stem] = self._read(setting, stem)

    def _read(self, setting: Any, stem: str, suffix: str = "") -> float | None:
        read = read_parameter(setting, _KINDS[stem], stem + suffix)
        if read.rule is not None:
            vars(self)["_rules"] = {**self._rules, stem + suffix: read.rule}
        return read.value

    def _own(self, stem: str) -> dict[str, Parameter]:
        held = vars(self)[stem]
        named = {f"{stem}[{g}]": v for g, v in held.items()} if type(held) is dict else {stem: held}
        return {k: Parameter(_KINDS[stem], value, self._rules.get(k)) for k, value in named.items()}

    def parameters(self, data: Data | None = None) -> dict[str, Parameter]:
        """Every parameter by name, leaving out any noise, mean or scale that plays no part."""
        exact = data is not None and data.variance is not None
        absorbed, found = self._absorbed(data), self.kernel.parameters()
        if likelihood := self.likelihood:
            exact |= not likelihood.noisy
            absorbed = tuple(range(len(likelihood.classes or ()))) * len(absorbed) or absorbed
            found = found | likelihood.parameters()
        found |= {k: p for k, p in self._own("noise").items() if not (exact and p.setting is None)}
        found |= {k: p for i, (k, p) in enumerate(self._own("mean").items()) if i not in absorbed}
        found |= {k: p for k, p in self._own("scale").items() if p.setting is not None}
        return with_parents(found)

    def _absorbed(self, data: Data | None) -> tuple[int, ...]:
        if data is not None and (data.schema.columns or data.schema.groups):
            return data.schema.absorbed
        return (0,) if self.kernel.diffuse else ()

    def with_values(self, values: Mapping[str, Any]) -> Self:
        """A copy with other values or rules, which are not checked, for the parameters named."""
        other = self._changed(kernel=self.kernel.with_values(values))
        for name, rule in values.items():
            if isinstance(rule, Fixed | Param) and name.partition("[")[0] in _KINDS:
                vars(other)["_rules"] = {**other._rules, name: rule}
                values = {**values, name: rule.value}
        if self.likelihood:
            vars(other)["likelihood"] = self.likelihood.with_values(values)
        for stem in _KINDS:
            if type(held := vars(self)[stem]) is dict:
                vars(other)[stem] = {g: values.get(f"{stem}[{g}]", v) for g, v in held.items()}
            else:
                vars(other)[stem] = values.get(stem, held)
        return other

    def _changed(self, **attributes: Any) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self), **attributes)
        return other

    def with_options(self, **changes: Any) -> Self:
        """A copy with some arguments changed, as in ``gp.with_options(solver="dense")``."""
        return type(self)(**self.arguments() | changes)

    def arguments(self) -> dict[str, Any]:
        """The keyword arguments that make this model."""
        arguments = {name: value for name, value in vars(self).items() if name != "_rules"}
        for stem in _KINDS:
            settings, held = [p.setting for p in self._own(stem).values()], arguments[stem]
            arguments[stem] = (
                dict(zip(held, settings, strict=True)) if type(held) is dict else settings[0]
            )
        return arguments

    def process(self, data: Data) -> Process:
        """The values that a solver needs. An error names any that were left out."""
        kernel, noise, mean, likelihood = self.kernel, self.noise, self.mean, self.likelihood
        scale: Any = 1.0
        if noise is None and (
            (data.variance is not None and "noise" not in self._rules)
            or (likelihood and not likelihood.noisy)
        ):
            noise = 0.0
        complete, approximate = noise is not None and mean is not None, False
        for leaf in kernel.leaves():
            complete &= leaf.complete()
            approximate |= leaf.approximate
            if isinstance(leaf, GridTerm):
                leaf.check_times(data.t)
        varied = data.schema.groups or (likelihood and (likelihood.noisy or likelihood.classes))
        if varied or not complete:  # it costs more to find out exactly
            require_values(self.parameters(data))
        if likelihood and likelihood.classes:
            mean = np.array([0.0 if v is None else v for v in mean.values()])
        if data.schema.groups:
            noise, mean, scale = (
                np.array([default if v is None else v for v in vars(self)[stem].values()])
                for stem, default in zip(_KINDS, (0.0, 0.0, 1.0), strict=True)
            )
        if approximate and self.solver != "dense":
            least = 0.0 if data.variance is None else float(data.variance.min(initial=math.inf))
            least += likelihood.least_variance(data.y) if likelihood else 0.0
            groups = zip(np.atleast_1d(noise), np.atleast_1d(scale), strict=True)
            seen = ((sd**2 + least) / factor**2 for sd, factor in groups if factor != 0)
            kernel = kernel.refined(min(seen, default=math.inf), data.t)
        return Process(kernel, noise, 0.0 if mean is None else mean, scale, likelihood)

    def check_periods(self, axis: TimeAxis, t: Array) -> None:
        """Refuse periods that were meant in steps of these sorted times, which count in days."""
        if axis.dated and self.time_unit is None and (periods := self.kernel.doubtful_periods):
            check_periods(periods, t)

    def _for_groups(self, groups: tuple[str, ...]) -> Self:
        """The same model with a noise, mean and scale for each group."""
        arguments, changes = self.arguments(), {}
        for stem in _KINDS:
            given = arguments[stem]
            if type(given) is not dict:
                given = dict.fromkeys(groups[stem == "scale" :], given)
            if unknown := [label for label in given if label not in groups]:
                raise ValueError(f"{stem} names the group {unknown[0]!r}, but y has {list(groups)}")
            changes[stem] = {g: given.get(g, 0.0 if stem == "mean" else None) for g in groups}
        return self.with_options(**changes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Settings) and other.arguments() == self.arguments()

    def __hash__(self) -> int:
        return hash(self.kernel)

    def __repr__(self) -> str:
        defaults = type(self)(self.kernel).arguments()
        changed = [f"{k}={v!r}" for k, v in self.arguments().items() if v != defaults[k]]
        return f"GP({', '.join([repr(self.kernel), *changed])})"
