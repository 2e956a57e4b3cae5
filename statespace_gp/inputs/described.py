"""Read a series with its regressors, groups and exposures, and check they can be told apart."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .checks import as_floats, is_pandas
from .data import Data
from .design import (
    MOST_GROUPS,
    MOST_REGRESSORS,
    NO_SCHEMA,
    Column,
    Floats,
    Schema,
    check_dates,
    is_categorical,
    levels_of,
    per_row,
    refuse_arguments,
    table,
)
from .frames import check_index, split_frame, stack, without_row_numbers
from .series import read_data
from .several import is_table, read_axis
from .units import TimeUnit

_COLLINEAR = 1e-9  # the least share of a column's length that those before it must leave


def read_described(
    t: Any,
    y: Any = None,
    yerr: Any = None,
    X: Any = None,
    group: Any = None,
    exposure: Any = None,
    *,
    time_unit: TimeUnit | None = None,
    order: int = 0,
    like: Data | None = None,
    averaged: bool = True,
    copy: bool = True,
    **unknown: Any,
) -> Data:
    """`read_data`, with more about each row.

    A DataFrame with several columns as `y` is a group for each. `order` is that of the model's
    trend. Data that follow others are read `like` them. A table as `t` holds several inputs.
    An exposure is an interval around its time if the values are `averaged`, and otherwise a size.
    """
    refuse_arguments(unknown)
    if y is None:
        t, y = split_frame(t)
    elif type(y) is not np.ndarray and is_pandas(y, "DataFrame"):
        y = without_row_numbers(y)
    values, axis = t if y is None else y, like.axis if like else None
    plain = X is None and group is None and exposure is None
    if not plain:
        check_index(values, X=X, group=group, exposure=exposure)
    inputs = None
    if y is not None and (axis.inputs if axis else is_table(t)):
        check_index(y, t=t)
        axis, inputs = (axis, axis.labels(t)) if axis else read_axis(t)
        t = np.arange(len(inputs))
    if is_pandas(values, "DataFrame") and values.shape[1] > 1:
        schema, plain = like.schema if like else NO_SCHEMA, False
        t, y, yerr, X, group, exposure = stack(t, y, yerr, X, group, exposure, schema)
    if inputs is None or axis is None:
        data = read_data(t, y, yerr=yerr, time_unit=time_unit, axis=axis, copy=copy)
    else:
        data = read_data(t, y, yerr=yerr)
        data = replace(data, axis=axis, labels=inputs[data.labels], t=inputs[data.observed_labels])
    if plain and (like is None or like.schema == NO_SCHEMA):
        return data

    check_dates(data.labels, X=X, group=group, exposure=exposure)
    size, used = len(data.labels), np.zeros(len(data.labels), bool)
    used[data.position] = True
    schema = like.schema if like else _describe(size, used, X, group, order)
    if schema.groups and group is None:
        raise ValueError(f"group is needed: one of {list(schema.groups)} for each value")
    design = schema.read(size, data.axis, X, group, exposure, averaged)
    schema.check(design, used)
    data = replace(data, schema=schema, design=design)
    if design.exposure is not None and averaged:
        ends = data.t + design.exposure[data.position] / 2
        data = replace(data, t=ends).reordered(np.argsort(ends, kind="stable"))
    if like is None and (schema.columns or schema.groups):
        data = replace(data, schema=replace(schema, absorbed=_absorbed_means(data, order)))
    return data


def _describe(size: int, used: Any, X: Any, group: Any, order: int) -> Schema:
    """The first level of a categorical column is the baseline, if something else supplies one."""
    given = {} if X is None else table(X, size)
    levels = {k: levels_of(values, used) for k, values in given.items() if is_categorical(values)}
    numbers = (as_floats(v, f"X's column {k!r}")[used] for k, v in given.items() if k not in levels)
    baseline = order > 0 or any(len(x) and x[0] and (x == x[0]).all() for x in numbers)
    columns = []
    for name in given:
        columns.append(
            Column(name, levels[name], int(baseline)) if name in levels else Column(name)
        )
        baseline |= name in levels
    groups = () if group is None else levels_of(per_row(group, size, "group"), used)
    schema = Schema(tuple(columns), groups)
    if len(schema.regressors) > MOST_REGRESSORS or len(groups) > MOST_GROUPS:
        raise ValueError(
            f"X may have {MOST_REGRESSORS:,} coefficients and y {MOST_GROUPS:,} groups, got "
            f"{len(schema.regressors):,} and {len(groups):,}"
        )
    if group is not None and not groups:
        raise ValueError("group has no label at any observed value")
    return schema


def _absorbed_means(data: Data, order: int) -> tuple[int, ...]:
    """Refuse collinear regressors, and find the groups whose mean they or the trend supply."""
    X, group, _ = data.observed
    if X is None:
        return (0,) * (order > 0)
    count, names = (
        len(data.schema.groups) or 1,
        ["the trend"] * order + list(data.schema.regressors),
    )
    if len(data.t) < len(names):
        raise ValueError(
            f"{len(data.t)} observed values cannot determine {len(names)} coefficients"
        )
    members = (np.zeros(len(X)) if group is None else group)[:, None] == np.arange(count)[::-1]
    columns = np.linalg.qr(np.hstack([data.polynomials(order), X, members]), "r")
    columns /= np.linalg.norm(columns, axis=0).clip(1e-300)
    basis, absorbed = columns[:, :0], []
    for j, column in enumerate(columns.T):
        left = column - basis @ (basis.T @ column)
        left -= basis @ (basis.T @ left)
        if (length := np.linalg.norm(left)) > _COLLINEAR:
            basis = np.column_stack([basis, left / length])
        elif j >= len(names):
            absorbed.append(columns.shape[1] - 1 - j)
        elif j >= order:
            raise _collinear(names, columns[:, :j], column)
    return tuple(absorbed)


def _collinear(names: list[str], before: Floats, column: Floats) -> ValueError:
    shares, name = np.linalg.lstsq(before, column, rcond=None)[0], names[before.shape[1]]
    others = dict.fromkeys(n for n, share in zip(names, shares, strict=False) if abs(share) > 1e-6)
    cause = f"collinear with {', '.join(others)}" if others else "zero wherever y is observed"
    return ValueError(
        f"X's column {name!r} is {cause}, so its coefficient cannot be found: drop it"
    )
