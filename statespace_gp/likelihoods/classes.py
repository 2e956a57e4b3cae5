"""Labels, by probit models: the class is that whose latent value, plus unit noise, is largest."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..core.jit import entry, inlined
from ..core.problem import Array
from ..inputs import Data, check_level, is_integer
from ..inputs.checks import as_vector, is_pandas, refuse
from .base import NEGLIGIBLE, Likelihood, Normal, Tilt, as_labels, refuse_values

MOST_CLASSES = 100

_LOG_ROOT_TAU = 0.5 * math.log(math.tau)
_DRAWS = 256  # of latent values, for an interval of a class's probability
_BATCH = 64  # points whose draws are held at once


@inlined
def probit(z: float) -> tuple[float, float, float]:
    """log Phi(z), its slope, and minus its curvature."""
    if z > -20.0:
        tail = 0.5 * math.erfc(abs(z) * math.sqrt(0.5))
        chance = 1.0 - tail if z > 0 else tail
        slope = math.exp(-0.5 * z * z - _LOG_ROOT_TAU) / chance
        return math.log(chance), slope, slope * (z + slope)
    excess = 0.0  # Laplace's continued fraction
    for k in range(8, 0, -1):
        excess = k / (excess - z)
    slope = excess - z
    return -0.5 * z * z - _LOG_ROOT_TAU - math.log(slope), slope, slope * excess


@entry
def _tilt_two(y: Array, mean: Array, var: Array, out: Array) -> None:
    for i in range(y.size):
        factor = (2.0 * y[i] - 1.0) / math.sqrt(1.0 + var[i])
        out[0, i], slope, bend = probit(factor * mean[i])
        out[1, i], out[2, i] = factor * slope, bend / (1.0 + var[i] * max(1.0 - bend, 0.0))


@inlined
def _contest(u: float, winner: int, mean: Array, sd: Array, slopes: Array, bends: Array) -> float:
    """The log density that the winner's noisy value is u, and that all others are less.

    Also fills in the derivatives of that for the other classes' means, and of their common shift.
    """
    total = -0.5 * ((u - mean[winner]) / sd[winner]) ** 2 - _LOG_ROOT_TAU
    slopes[winner] = bends[winner] = 0.0
    for k in range(mean.size):
        if k != winner:
            value, slope, bend = probit((u - mean[k]) / sd[k])
            total += value
            slopes[k], bends[k] = -slope / sd[k], bend / sd[k] ** 2
            slopes[winner] -= slopes[k]
            bends[winner] += bends[k]
    return total


@entry
def _tilt_many(y: Array, means: Array, var: Array, value: Array, out: Array) -> None:
    """The trapezoid rule in u, outwards from the mode."""
    count = means.shape[0]
    mean, sd, slopes, bends, first, second = np.empty((6, count))
    for i in range(y.size):
        sharpest = 0.0
        for k in range(count):
            mean[k], sd[k] = means[k, i], math.sqrt(1.0 + var[k, i])
            first[k] = second[k] = 0.0
            sharpest += 1.0 / sd[k] ** 2
        own = int(y[i])
        mode, peak, total = mean[own], 0.0, 0.0
        for _ in range(50):
            peak = _contest(mode, own, mean, sd, slopes, bends)
            bend = bends[own] + 1.0 / sd[own] ** 2
            move = (slopes[own] - (mode - mean[own]) / sd[own] ** 2) / bend
            if not move * move * bend > 0.01:
                break
            mode += move
        step = max(0.8 / math.sqrt(sharpest), 1e-3 * sd[own])
        for side in (1, -1):
            for j in range(side < 0, 10_000):
                fall = _contest(mode + side * j * step, own, mean, sd, slopes, bends) - peak
                if not fall > -NEGLIGIBLE:
                    break
                weight = math.exp(fall)
                total += weight
                for k in range(count):
                    first[k] += weight * slopes[k]
                    second[k] += weight * (bends[k] - slopes[k] ** 2)
        value[i] = peak + math.log(total * step / sd[own])
        for k in range(count):
            out[0, k, i] = slope = first[k] / total
            bend = second[k] / total + slope * slope
            out[1, k, i] = bend / max(1.0 - bend * var[k, i], 1.0 / sd[k] ** 2)


@dataclass(frozen=True, eq=False, repr=False)
class Bernoulli(Likelihood):
    """Values of 0 or 1, or booleans, with P(y = 1) = Phi(f): the probit link.

    Examples
    --------
    >>> import statespace_gp as sg
    >>> gp = sg.GP(sg.kernels.Matern32(2.0, 3.0), likelihood=Bernoulli())
    >>> gp.condition([0, 0, 1, 1, 1]).predict([0.0, 4.0], observed=True).mean.round(2)
    array([0.2 , 0.86])
    """

    labelled: ClassVar[bool] = True

    def check(self, data: Data) -> None:
        refuse_values((data.y != 0) & (data.y != 1), data.y, data, "Bernoulli needs y of 0 or 1")

    def preferences(self, y: Array) -> Any:
        from scipy import sparse

        return sparse.diags(2 * y - 1)

    def tilt(self, y: Array, scale: Array, belief: Normal) -> Tilt:
        out = np.empty((3, len(y)))
        _tilt_two(y, belief.mean[0], belief.var[0], out)
        return Tilt(out[0], out[1:2], out[2:])

    def guess(self, y: Array, scale: Array) -> Normal:
        return Normal(2.5 * y[None] - 1.25, np.full((1, len(y)), 2.0))

    def moments(self, scale: Array, belief: Normal) -> tuple[Array, Array]:
        from scipy.special import ndtr

        z = belief.mean[0] / np.sqrt(1 + belief.var[0])
        return ndtr(z), ndtr(z) * ndtr(-z)

    def mean_interval(self, scale: Array, belief: Normal, level: float) -> tuple[Array, Array]:
        from scipy.special import ndtr

        low, high = belief.interval(level)
        return ndtr(low[0]), ndtr(high[0])

    def draw(self, scale: Array, latent: Array, rng: np.random.Generator) -> Any:
        return (latent[0] > rng.standard_normal(latent[0].shape)).astype(float)


@dataclass(frozen=True, eq=False, repr=False)
class Categorical(Likelihood):
    """Labels of two or more classes, by the multinomial probit model.

    Each class has a latent function of its own. They share the kernel, and each but the first
    has its own `mean`.

    Parameters
    ----------
    classes : sequence or int, optional
        The labels, which are numbers or text; or their count, for 0, 1, 2, ... By default those
        in the data: sorted, or in the order of a pandas categorical.
    """

    classes: Sequence[Any] | int | None = None

    labelled: ClassVar[bool] = True

    def __post_init__(self) -> None:
        given: Any = self.classes
        if given is None:
            return
        if isinstance(given, str) or not (is_integer(given) or np.iterable(given)):
            raise TypeError(f"classes must be a sequence of labels or their count, got {given!r}")
        given = range(given) if is_integer(given) else given
        if not 2 <= len(given) <= MOST_CLASSES:
            raise ValueError(f"Categorical needs 2 to {MOST_CLASSES} classes, got {len(given):,}")
        labels = tuple(map(_plain, given))
        if min(len(set(labels)), len(set(map(str, labels)))) < len(labels):
            raise ValueError(f"classes must all differ, got {list(labels)}")
        vars(self)["classes"] = labels

    def arguments(self) -> dict[str, Any]:
        return {"classes": self.classes}

    def encode(self, y: Any) -> tuple[Categorical, Any]:
        import pandas as pd

        y = y.iloc[:, 0] if is_pandas(y, "DataFrame") and y.shape[1] == 1 else y
        found = pd.Categorical(y if hasattr(y, "array") else as_vector(y, "y"))
        found = found if self.classes else found.remove_unused_categories()
        known: Any = self if self.classes else Categorical(found.categories)
        place = {label: i for i, label in enumerate(known.classes)}
        codes = np.array([*(place.get(c, -1) for c in found.categories), np.nan])[found.codes]
        refuse(codes < 0, found, "y", f"be one of the classes {list(known.classes)}")
        return known, pd.Series(codes, y.index, name=y.name) if is_pandas(y, "Series") else codes

    def check(self, data: Data) -> None:
        if data.schema.groups:
            raise ValueError("Categorical takes no group: put it in X")
        strange = ~np.isin(data.y, np.arange(len(self.labels)))
        refuse_values(strange, data.y, data, "y must number the classes")

    @property
    def labels(self) -> Any:
        """`classes` as an array."""
        return as_labels(self.classes)  # type: ignore[arg-type]

    def preferences(self, y: Array) -> Any:
        from scipy import sparse

        each = sparse.identity(len(self.labels) * len(y), format="csr")
        return each[np.tile(y.astype(int) * len(y) + np.arange(len(y)), len(self.labels))] - each

    def tilt(self, y: Array, scale: Array, belief: Normal) -> Tilt:
        value, out = np.empty(len(y)), np.empty((2, *belief.mean.shape))
        _tilt_many(y, *map(np.ascontiguousarray, belief), value, out)
        return Tilt(value, *out)

    def guess(self, y: Array, scale: Array) -> Normal:
        own = y == np.arange(len(self.labels))[:, None]
        return Normal(2.0 * (own - 1 / len(own)), np.full(own.shape, 2.0))

    def moments(self, scale: Array, belief: Normal) -> tuple[Array, Array]:
        """Of each class's indicator: shape (n, classes)."""
        count, size = belief.mean.shape
        logs = [self.tilt(np.full(size, float(k)), scale, belief)[0] for k in range(count)]
        chances = np.exp(np.column_stack(logs))
        chances /= chances.sum(axis=1, keepdims=True)
        return chances, chances * (1 - chances)

    def mean_interval(self, scale: Array, belief: Normal, level: float) -> tuple[Array, Array]:
        """From a fixed quasi-random sample of the latent values."""
        from scipy.stats.qmc import MultivariateNormalQMC

        tail, (count, size) = (1 - check_level(level)) / 2, belief.mean.shape
        unit = MultivariateNormalQMC(np.zeros(count), seed=0).random(_DRAWS).T[:, :, None]
        ends = np.empty((2, size, count))
        for first in range(0, size, _BATCH):
            own = slice(first, first + _BATCH)
            draws = belief.mean[:, None, own] + np.sqrt(belief.var[:, None, own]) * unit
            ends[:, own] = np.quantile(_chances(draws).T, [tail, 1 - tail], axis=1)
        return ends[0], ends[1]

    def draw(self, scale: Array, latent: Array, rng: np.random.Generator) -> Any:
        return self.labels[(latent + rng.standard_normal(latent.shape)).argmax(axis=0)]


def _chances(latent: Array) -> Array:
    """The probabilities of the classes, along the first axis, given their latent values."""
    from scipy.special import ndtr

    lags, total = latent.max(axis=0) - latent, np.zeros(latent.shape)
    for u in np.arange(-4.0, 5.0, 0.6):  # the winning noisy value, less the largest latent one
        below = ndtr(u + lags)
        total += np.exp(-0.5 * (u + lags) ** 2) * below.prod(axis=0) / below
    return total / total.sum(axis=0)


def _plain(label: Any) -> Any:
    """Whole numbers become ints, since a missing value turns a column of those into floats."""
    label = label.item() if isinstance(label, np.generic) else label
    if not isinstance(label, str | int | float) or label != label:
        raise TypeError(f"a class's label must be a number or text, got {label!r}")
    return int(label) if isinstance(label, float) and label.is_integer() else label
