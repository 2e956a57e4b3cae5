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
def _win(u: float, winner: int, mean: Array, sd: Array) -> tuple[float, float, float]:
    """The log density that the winner's noisy value is u, and that all others are less.

    Also its slope in u, and minus its curvature.
    """
    z = (u - mean[winner]) / sd[winner]
    total, slope, bend = -0.5 * z * z - _LOG_ROOT_TAU, -z / sd[winner], 1.0 / sd[winner] ** 2
    for k in range(mean.size):
        if k != winner:
            own = probit((u - mean[k]) / sd[k])
            total, slope, bend = total + own[0], slope + own[1] / sd[k], bend + own[2] / sd[k] ** 2
    return total, slope, bend


@entry
def _log_chances(y: Array, means: Array, sds: Array, out: Array) -> None:
    """The trapezoid rule in u, outwards from the mode. `sds` are those of the noisy values."""
    for i in range(y.size):
        winner, mean, sd = int(y[i]), means[i], sds[i]
        mode, peak, total, sharpest = mean[winner], 0.0, 0.0, 0.0
        for _ in range(50):
            peak, slope, bend = _win(mode, winner, mean, sd)
            if not slope * slope > 0.01 * bend:
                break
            mode += slope / bend
        for k in range(sd.size):
            sharpest += 1.0 / sd[k] ** 2
        step = max(0.8 / math.sqrt(sharpest), 1e-3 * sd[winner])
        for side in (1, -1):
            for j in range(side < 0, 10_000):
                fall = _win(mode + side * j * step, winner, mean, sd)[0] - peak
                if not fall > -NEGLIGIBLE:
                    break
                total += math.exp(fall)
        out[i] = peak + math.log(total * step / sd[winner])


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
        _tilt_two(y, belief.mean, belief.var, out)
        return Tilt(*out)

    def guess(self, y: Array, scale: Array) -> Normal:
        return Normal(2.5 * y - 1.25, np.full(len(y), 2.0))

    def moments(self, scale: Array, belief: Normal) -> tuple[Array, Array]:
        from scipy.special import ndtr

        z = belief.mean / np.sqrt(1 + belief.var)
        return ndtr(z), ndtr(z) * ndtr(-z)

    def mean_interval(self, scale: Array, belief: Normal, level: float) -> tuple[Array, Array]:
        from scipy.special import ndtr

        low, high = belief.interval(level)
        return ndtr(low), ndtr(high)

    def draw(self, scale: Array, latent: Array, rng: np.random.Generator) -> Any:
        return (latent > rng.standard_normal(latent.shape)).astype(float)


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
        raise NotImplementedError("a label acts through its contests, which are Bernoulli")

    def log_density(self, y: Array, scale: Array, belief: Normal) -> Array:
        out, moments = np.empty(len(y)), (belief.mean, np.sqrt(1 + belief.var))
        _log_chances(y, *map(np.ascontiguousarray, moments), out)
        return out

    def guess(self, y: Array, scale: Array) -> Normal:
        return Normal(2.0 * ((y == 0) - 1 / len(self.labels)), np.full(len(y), 2.0))

    def moments(self, scale: Array, belief: Normal) -> tuple[Array, Array]:
        """Of each class's indicator: shape (n, classes)."""
        size, count = belief.mean.shape
        logs = [self.log_density(np.full(size, float(k)), scale, belief) for k in range(count)]
        chances = np.exp(np.column_stack(logs))
        chances /= chances.sum(axis=1, keepdims=True)
        return chances, chances * (1 - chances)

    def mean_interval(self, scale: Array, belief: Normal, level: float) -> tuple[Array, Array]:
        """From a fixed quasi-random sample of the latent values."""
        from scipy.stats.qmc import MultivariateNormalQMC

        tail, (size, count) = (1 - check_level(level)) / 2, belief.mean.shape
        unit = MultivariateNormalQMC(np.zeros(count), seed=0).random(_DRAWS).T[:, :, None]
        ends = np.empty((2, size, count))
        for first in range(0, size, _BATCH):
            mean, var = (moment[first : first + _BATCH].T[:, None] for moment in belief)
            chances = _chances(mean + np.sqrt(var) * unit).T
            ends[:, first : first + _BATCH] = np.quantile(chances, [tail, 1 - tail], axis=1)
        return ends[0], ends[1]

    def draw(self, scale: Array, latent: Array, rng: np.random.Generator) -> Any:
        return self.labels[(latent + rng.standard_normal(latent.shape)).argmax(axis=-1)]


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
