"""From data to a Markov model."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.problem import Array
from ...inputs import check_choice, check_count, read_rng
from ...realization.akaike import LONGEST, akaike
from ...realization.cva import cva
from ...realization.kernel import standard_block
from ...realization.minimal import rescaled
from ...realization.moments import gather
from ...realization.realization import Realization
from ...solvers import outputs
from .model import MarkovModel, read_order
from .record import CHUNK, Record, read_record

_METHODS = {"cva": cva, "akaike": akaike}
_MOST_PAST = 1000  # lags times outputs
_MOST_ROUNDS = 40
_MARGIN = 256  # rows on each side of a chunk that inform its gaps


def identify(
    y: Any,
    order: int | None = None,
    method: str = "cva",
    *,
    lags: int | None = None,
    refine: bool = False,
    rng: Any = 0,
) -> MarkovModel:
    """Find a stable Markov model of a stationary series, without starting values.

    Parameters
    ----------
    y : array_like, shape (n,) or (n, d), Series or DataFrame
        Values at equal steps. Any may be missing, and an index may skip steps. The model
        refers to an array without copying it.
    order : int, optional
        The number of states in the innovations form. By default it is chosen from the data.
    method : {"cva", "akaike"}
        Canonical variate analysis, or Akaike's stepwise choice of predictions as states.
    lags : int, optional
        How many past values form the state. By default an autoregression decides, of order up
        to 12 log10(n) and at most 60, or 10 in Akaike's method. Give it to reach a longer season.
    refine : bool
        Go on to maximise the likelihood. CVA always does if about half of `y` is missing, or more.
    rng : int or numpy.random.Generator
        Draws the missing values. The default makes results repeatable.

    Examples
    --------
    >>> import statespace_gp as sg
    >>> y = sg.realize([1.0, 0.8]).sample(10_000, rng=0)
    >>> sg.identify(y).poles.round(1)
    array([0.8+0.j])
    """
    check_choice(method, "method", _METHODS)
    order, record, rng = read_order(order), read_record(y), read_rng(rng)
    lags = None if lags is None else check_count(lags, "lags")
    n, d = record.values.shape
    mean, sd, counts = _describe(record)
    width = 2 * _longest_past(int(counts.min()), d, method, order, lags)
    # Values that are drawn add their own scatter, and no evidence.
    share = counts.sum() / (n * d)
    model, count = None, max(counts.min() ** 2 / n, 4.0)
    for _ in range(_rounds(share)):
        moments = gather(_completed(record, mean, sd, width, model, rng), width, d)
        _check_independent(moments.padded(1), record)
        if model is None and share < 1:  # a long past would learn the straight lines in the gaps
            model = cva(moments, None, 1, count)[0]
        else:
            model, selection = _METHODS[method](moments, order, lags, count)
    assert model is not None
    selection = replace(selection, aic=selection.aic + 2 * count * np.log(sd).sum())
    units = sd[[output for output, _ in selection.state]] if selection.state else None
    found = MarkovModel.of(rescaled(model, sd, units), mean, record, selection)
    unsettled = method == "cva" and _rounds(share) == _MOST_ROUNDS  # about half is missing, or more
    return found.refine() if refine or unsettled else found


def _describe(record: Record) -> tuple[Array, Array, Array]:
    """The mean, standard deviation and number of the observed values of each output."""
    counts, mean, squares = np.zeros((3, record.values.shape[1]))
    origin = np.full(len(mean), np.nan)  # a value of each output, so that a constant gives zeros
    for _, chunk in record.chunks():
        centred = np.array(chunk.T, dtype=float, order="C")
        missing = np.isnan(centred)
        first = centred[np.arange(len(mean)), missing.argmin(axis=1)]
        origin = np.where(np.isnan(origin), first, origin)
        centred -= origin[:, None]
        centred[missing] = 0.0
        counts += len(chunk) - np.count_nonzero(missing, axis=1)
        mean += centred.sum(axis=1)
        squares += np.einsum("ij,ij->i", centred, centred)
    mean /= np.maximum(counts, 1)
    variance = squares / np.maximum(counts, 1) - mean**2
    flaws = {
        "has no values": counts == 0,
        "is too large to square": ~np.isfinite(variance),
        "is constant": variance <= 0,
    }
    for flaw, bad in flaws.items():
        if bad.any():
            which = f"output {record.names[bad.argmax()]!r} of " if len(bad) > 1 else ""
            raise ValueError(f"{which}y {flaw}")
    return origin + mean, np.sqrt(variance), counts


def _longest_past(n: int, d: int, method: str, order: int | None, lags: int | None) -> int:
    needed = max(lags or 1, math.ceil((order or 0) / d)) + (method == "akaike")
    if needed * d > _MOST_PAST:
        raise ValueError(
            f"y has {d:,} outputs and the model needs {needed:,} lags, but their product must be "
            f"at most {_MOST_PAST:,}. Time runs down the rows of y"
        )
    if n < (least := 2 * needed * (d + 1) + 2):
        raise ValueError(
            f"y is too short: this model needs at least {least} values of each output, got {n}. "
            "Time runs down the rows of y"
        )
    if method == "akaike":
        return max(needed, min(LONGEST + 1, n // (2 * d + 2), _MOST_PAST // d))
    usual = max(min(math.ceil(12 * math.log10(n)), 60), 2 * needed if order else 0)
    return max(needed, min(usual, n // (4 * d + 4), _MOST_PAST // (2 * d)))


def _check_independent(correlations: Array, record: Record) -> None:
    values, vectors = np.linalg.eigh(correlations)
    if values[0] < 1e-12:
        name = record.names[np.flatnonzero(np.abs(vectors[:, 0]) > 1e-4)[-1]]
        raise ValueError(f"output {name!r} of y is a linear combination of the others: drop it")


def _rounds(share: float) -> int:
    """Enough for the first guess at the gaps to be forgotten, when `share` of y is observed."""
    if share == 1:
        return 1
    return min(2 + math.ceil(math.log(1e-3) / math.log1p(-(share**3))), _MOST_ROUNDS)


def _completed(
    record: Record,
    mean: Array,
    sd: Array,
    width: int,
    model: Realization | None,
    rng: np.random.Generator,
) -> Iterator[Array]:
    """Standardised chunks, whose gaps are drawn from `model` given the values around them.

    Identifying and drawing in turn is stochastic EM. Covariances from the pairs that are present
    would be simpler, but their errors swamp the low parts of a spectrum, and can be indefinite.
    """
    length, before = (CHUNK // (width * len(sd)) + 1) * width, np.empty((0, len(sd)))
    for first in range(0, len(record.values), length):
        rows = record.values[first : first + length + _MARGIN]
        values = np.empty((len(before) + len(rows), len(sd)))
        values[: len(before)] = before
        for i, column in enumerate(values[len(before) :].T):
            column[:] = (rows[:, i] - mean[i]) / sd[i]
        if (missing := np.isnan(values)).any():
            if model is None:
                values[missing] = _guess(values)[missing]
            else:
                values = model.sd * outputs.complete(standard_block(model), values / model.sd, rng)
        chunk = values[len(before) :][:length]
        before = chunk[-_MARGIN:]
        yield chunk


def _guess(values: Array) -> Array:
    """Straight lines across the gaps."""
    guess, rows = np.zeros(values.shape), np.arange(len(values))
    for i, column in enumerate(values.T):
        if (present := ~np.isnan(column)).any():
            guess[:, i] = np.interp(rows, rows[present], column[present])
    return guess
