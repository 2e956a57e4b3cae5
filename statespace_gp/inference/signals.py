"""The parts that a posterior can be split into: components, their derivatives, and coefficients."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..inputs import Schema, check_count
from ..inputs.design import Column
from ..kernels import Kernel
from ..solvers import Process, Signal
from .prediction import Prediction

if TYPE_CHECKING:
    import pandas as pd

    from .history import History

_MOST_DERIVATIVES = 8


def whole_signal(process: Process, schema: Schema) -> Signal:
    return Signal(range(len(process.parts)), range(len(schema.regressors)))


def named_signals(kernel: Kernel, schema: Schema) -> dict[str, Signal]:
    """The kernel's components, then the columns of X. A drift joins its column."""
    columns, signals = list(schema.regressors.values()), {}
    for i, (name, part) in enumerate(kernel.components().items()):
        column = getattr(part, "column", None)
        if name in columns and name != column:
            raise ValueError(f"{name!r} names both a kernel and a column of X: rename one")
        signals[name] = Signal([i], [columns.index(column)] if column in columns else [])
    taken = {j for signal in signals.values() for j in signal.regressors}
    for name in dict.fromkeys(columns):
        if own := [j for j, column in enumerate(columns) if column == name and j not in taken]:
            signals[name] = Signal([], own)
    return signals


def check_derivative(
    order: Any, process: Process, signal: Signal, names: Mapping[str, Signal], observed: bool
) -> None:
    """Refuse a derivative that the signal lacks: one that white noise reaches directly."""
    if check_count(order, "derivative") > _MOST_DERIVATIVES:
        raise ValueError(f"derivative must be at most {_MOST_DERIVATIVES}, got {order}")
    if observed:
        raise ValueError("noise has no derivative: leave out observed=True")
    if signal.regressors:
        raise ValueError("the effects of X have no derivative in time: choose a component")
    for i in signal.parts:
        for block in process.parts[i].blocks():
            (F, W, _), readout = block.matrices(), np.array(block.loading, float)
            for count in range(order):
                if block.spacing or readout @ W @ readout > 1e-10 * abs(readout) @ abs(W) @ abs(
                    readout
                ):
                    raise ValueError(
                        f"{list(names)[i]!r} has {count or 'no'} derivative{'s' * (count != 1)}, "
                        f"so derivative={order} does not exist: choose a smoother component"
                    )
                readout = readout @ F


def coefficient_table(history: History, means: list[int], level: float) -> pd.DataFrame:
    """The `means` of these groups count as unknown too."""
    import pandas as pd

    schema, final = history.latest.schema, history.state.final
    names, order = list(schema.regressors), history.process.kernel.diffuse
    if not names:
        raise ValueError("there are no coefficients, because the data had no X")
    size = order + len(names) + len(means)
    if not final.size or means:
        data = history.solver.data
        X, group, _ = data.design
        members = (np.zeros(len(data.labels)) if group is None else group)[:, None] == means
        columns = (*schema.columns, *(Column(f"\0{g}") for g in means))
        design = data.design._replace(X=np.hstack([X, members]))  # type: ignore[list-item]
        data = replace(data, design=design, schema=replace(schema, columns=columns))
        final = history.kind(data, history.process.kernel).root(history.process)
    root = np.triu(final[-size - 1 :, -size - 1 :])
    unwind, own = np.linalg.inv(root[:size, :size]), slice(order, order + len(names))
    mean, variance = unwind[own] @ root[:size, size], (unwind[own] ** 2).sum(axis=1)
    return Prediction(pd.Index(names, name="regressor"), mean, variance).to_frame(level)


def rate_name(name: object, order: int, unit: str) -> str:
    """Name a derivative with its unit, as in "trend per day"."""
    per = unit if " " in unit else unit.removesuffix("s") or "time unit"
    return f"{'change' if name is None else name} per {per}" + f"^{order}" * (order > 1)
