"""The joint prior of a model's parameters, cut off where bounds or the kernel forbid them."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from ...core.problem import Array
from ...kernels import Kernel
from ...model.coordinates import Coordinates
from ...model.hierarchy import given, parents
from ...model.parameters import Parameter, Prior

_TRIALS = 200_000
_KERNEL_TRIALS = 2000
_FEWEST = 20


def draw_parameters(
    kernel: Kernel,
    coordinates: Coordinates,
    joint: Mapping[int, Prior],
    size: int,
    rng: np.random.Generator,
) -> tuple[dict[str, Array], float]:
    """Draw the parameters that have priors. Also give the log of the mass that is not cut off."""
    free = {name: p for name, p in coordinates.free.items() if p.prior}
    linked = {name: p for name, p in free.items() if p.shared or parents(p.prior)}
    families = [linked, *({name: p} for name, p in free.items() if name not in linked)]
    checked = [name for name, p in free.items() if p.kind.joint]
    count = max(size, _KERNEL_TRIALS) if checked else size
    values: dict[str, Array] = {}
    log_mass = 0.0
    for family in filter(None, families):
        cut = any(p.interval != p.prior.support for p in family.values())  # type: ignore[union-attr]
        drawn, allowed = _draw_family(family, max(count, _TRIALS) if cut else count, rng)
        values |= _keep(drawn, allowed, count, list(family))
        log_mass += math.log(allowed.mean())
    for own, vector in coordinates.vectors if joint else ():
        x = [joint[i].sample(rng, count) for i in range(own.start, own.stop)]
        values |= zip(coordinates.names[own], vector.values(x), strict=True)
    values |= {twin: values[first] for twin, first in coordinates.twins.items() if first in values}
    if checked:
        rows = [{name: column[i] for name, column in values.items()} for i in range(count)]
        allowed = np.array([_is_valid(kernel.with_values(row)) for row in rows])
        values, log_mass = _keep(values, allowed, size, checked), log_mass + np.log(allowed.mean())
    return values, log_mass


def _draw_family(
    family: Mapping[str, Parameter], count: int, rng: np.random.Generator
) -> tuple[dict[str, Array], Array]:
    """Parents first. Also says which draws are within all their bounds."""
    drawn: dict[str, Array] = {}
    shared: dict[str | None, Array] = {}
    allowed = np.ones(count, bool)
    while len(drawn) < len(family):
        for name, p in family.items():
            if name not in drawn and all(q.name in shared for q in parents(p.prior).values()):
                values, (low, high) = given(p.prior, shared).sample(rng, count), p.interval
                allowed &= (low < values) & (values < high)
                drawn[name] = shared[p.shared] = np.clip(values, low, high)
    return drawn, allowed


def _keep(
    drawn: Mapping[str, Array], allowed: Array, count: int, names: list[str]
) -> dict[str, Array]:
    if allowed.sum() < min(_FEWEST, len(allowed)):
        raise ValueError(
            f"the prior of {', '.join(names)} has almost no mass on the values that are allowed: "
            "move it within the bounds"
        )
    return {name: np.resize(values[allowed], count) for name, values in drawn.items()}


def _is_valid(kernel: Kernel) -> bool:
    try:
        kernel.blocks()
    except ValueError:
        return False
    return True
