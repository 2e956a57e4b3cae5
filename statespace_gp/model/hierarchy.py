"""Parameters that several terms share, and parameters of priors.

A `Param` with a name stands for one value wherever it appears. Where that is in a prior, it is a
*parent* of the parameter that has the prior.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .parameters import Kind, Param, Parameter, Prior, read_parameter
from .scales import Scales
from .tracing import Number

SIGNED = ("mu", "low", "high")  # the fields of priors that need not be positive


def parents(prior: Prior | None) -> dict[str, Param]:
    """The fields of a prior that are parameters themselves."""
    return {k: v for k, v in getattr(prior, "__dict__", {}).items() if isinstance(v, Param)}


def with_fields(prior: Any, fields: Mapping[str, Any]) -> Any:
    """A copy of a prior with other fields, which are not checked."""
    if fields:
        prior = copy.copy(prior)
        vars(prior).update(fields)
    return prior


def given(prior: Any, shared: Mapping[str | None, Number]) -> Prior:
    """The prior at these values of its parents."""
    return with_fields(prior, {key: shared[p.name] for key, p in parents(prior).items()})


def updated(rule: Param, shared: Mapping[str | None, float]) -> Param:
    """The same rule, in which every named parameter holds its value from `shared`."""
    fields = {key: updated(parent, shared) for key, parent in parents(rule.prior).items()}
    value = shared.get(rule.name, rule.value)
    return replace(rule, value=value, prior=with_fields(rule.prior, fields))


def typical(parent: Any, key: str = "sigma") -> float:
    """About the median of a parent's prior, where it stands for the field `key`."""
    draws = parent.prior.sample(0, 101)
    return float(np.median(draws if key in SIGNED else abs(draws)))


def with_parents(parameters: dict[str, Parameter]) -> dict[str, Parameter]:
    """Add the parameters that appear only in priors, each under its own name."""
    found = dict(parameters)
    queue = [p for p in parameters.values() if p.rule is not None]
    rules = {p.shared: p.rule for p in queue}
    for child in queue:  # which grows
        for key, rule in parents(child.prior).items():
            name = str(rule.name)
            if name in rules:
                _check_alike(rules[name], rule)
                continue
            if name in found:
                raise ValueError(f"{name!r} names both a parameter and a Param in a prior")
            kind = Kind(partial(_guess, rule.prior), -math.inf if key in SIGNED else 0.0)
            parent = read_parameter(rule, kind, name)
            if parent.value is None:  # the likelihood does not need one, so none is ever missing
                parent = parent._replace(value=float(np.clip(typical(rule, key), *parent.interval)))
            found[name], rules[name] = parent, rule
            queue.append(parent)
    return found


def twins(parameters: Mapping[str, Parameter]) -> dict[str, str]:
    """For each parameter that shares its value with an earlier one, the name of that one."""
    firsts: dict[str, str] = {}
    found = {}
    for name, parameter in parameters.items():
        if parameter.shared and (first := firsts.setdefault(parameter.shared, name)) != name:
            _check_alike(parameters[first].rule, parameter.rule)
            found[name] = first
    return found


def _check_alike(one: Any, other: Any) -> None:
    if (one.prior, one.bounds) != (other.prior, other.bounds):
        raise ValueError(
            f"the Params named {one.name!r} are one parameter, so they need the same prior and "
            f"bounds, got {one!r} and {other!r}"
        )


def _guess(prior: Any, scales: Scales) -> float:
    return prior.sample(scales.rng)
