"""A function that claims to be a covariance: its variance, time scale and smoothness."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from ...core.problem import Array

Function = Callable[[Any], Any]

_SCAN = 0.937 * 2.0 ** np.arange(-100, 100, 0.25)  # no round lags, where a wave might repeat
_SLACK = 1e-6  # how far rounding in the function may take it beyond its value at zero


@np.errstate(all="ignore")
def evaluate(function: Function, x: Array) -> Array:
    """Call a function that may take only scalars. It gives NaN where its arithmetic fails."""
    values = None
    with suppress(TypeError, ValueError, IndexError, ArithmeticError):
        values = np.asarray(function(x.copy()))
    if values is None or values.shape != x.shape:
        values = np.array([_scalar(function, point) for point in x.tolist()]).reshape(x.shape)
    if values.dtype.kind not in "fiub":
        raise TypeError(f"function must return real numbers, got {values[:1].tolist()[0]!r}")
    return values.astype(float)


def _scalar(function: Function, x: float) -> Any:
    try:
        return function(x)
    except ArithmeticError:
        return math.nan
    except TypeError as error:
        if "required positional argument" not in str(error):
            raise
        raise TypeError(
            f"function must take one argument, the lag or frequency, but {error}; "
            "for k(s, t), pass lambda tau: k(0, tau)"
        ) from error
    except ValueError as error:
        if x and "math domain" not in str(error):
            raise
        return math.nan


class Target:
    """The correlation function, with lags in units of its own time scale.

    Attributes
    ----------
    variance : float
        The function's value at zero, or its limit there.
    scale : float
        The lag by which it has made half of its fall.
    """

    def __init__(self, function: Function) -> None:
        self.function = function
        values, at_zero = evaluate(function, _SCAN), evaluate(function, np.zeros(1))[0]
        first, limit = _plateau(values)
        self.variance = at_zero if abs(at_zero - limit) <= _SLACK * abs(limit) else limit
        if math.isfinite(at_zero) and abs(at_zero - limit) > 1e-3 * abs(limit):
            raise ValueError(
                f"function must be continuous at lag 0, but is {at_zero:g} there and {limit:g} "
                "just beside it: give white noise to the GP as noise"
            )
        if not self.variance > 0:
            raise ValueError(f"function is no covariance: at lag 0 it is {self.variance:g}")
        lags, values = _SCAN[first:], values[first:] / self.variance
        # Formulas break down at the extremes, as 0 / 0 and as inf * 0.
        last = np.flatnonzero(np.isfinite(values))[-1]
        self.nearest = lags[0]
        self.farthest = lags[last] if abs(values[last]) < 1e-12 else math.inf
        fall = 1 - np.nan_to_num(values, nan=1.0, posinf=1.0, neginf=1.0).clip(-1, 1)
        self.scale = float(lags[np.argmax(fall > fall.max() / 2)]) if fall.max() > 1e-14 else 1.0
        self._check_definite(lags[lags < 1e12 * self.scale])

    def correlation(self, lag: Array) -> Array:
        """At lags in the function's own units."""
        out = (lag < self.nearest).astype(float)
        inside = (lag >= self.nearest) & (lag <= self.farthest)
        out[inside] = evaluate(self.function, lag[inside]) / self.variance
        if (bad := ~np.isfinite(out)).any():
            raise ValueError(f"function must be finite, got {out[bad][0]} at lag {lag[bad][0]:g}")
        return out

    def __call__(self, t: Array) -> Array:
        return self.correlation(t * self.scale)

    def _check_definite(self, lags: Array) -> None:
        if (high := np.abs(values := self.correlation(lags)) > 1 + _SLACK).any():
            hint = ". If that is rounding in its formula, use an asymptotic form at long lags"
            raise ValueError(
                f"function is no covariance: it is {self.variance:.7g} at lag 0, but "
                f"{values[high][0] * self.variance:.7g} at lag {lags[high][0]:g}"
                + (hint if lags[high][0] > 1e6 * self.scale else "")
            )
        index = np.arange(96)
        for step in 3.0 ** np.arange(-6, 6):
            matrix = self(step * index)[np.abs(index[:, None] - index)]
            if (least := np.linalg.eigvalsh(matrix)[0]) < -_SLACK:
                raise ValueError(
                    f"function is no covariance: its matrix for {len(index)} times "
                    f"{step * self.scale:.3g} apart has the negative eigenvalue "
                    f"{least * self.variance:.3g}"
                )

    def derivatives(self) -> int:
        """How many derivatives the paths have, up to 3, from how fourth differences shrink."""
        steps = 2.0 ** np.arange(-60, 0)
        variances = self(steps[:, None] * np.arange(5)) @ [70, -112, 56, -16, 2]
        first = np.flatnonzero(np.append(True, variances < 1e-10))[-1]
        if first >= len(steps) - 1:
            return 3
        smoothness = math.log2(variances[first + 1] / variances[first]) / 2
        return min(max(math.ceil(smoothness - 1.05), 0), 3)


def _plateau(values: Array) -> tuple[int, float]:
    """Where on the scan the function settles as the lag shrinks, and its value there."""
    windows = np.lib.stride_tricks.sliding_window_view(values, 9)
    with np.errstate(all="ignore"):
        change = np.nan_to_num(np.ptp(windows, axis=1) / np.abs(windows[:, 0]), nan=np.inf)
    if not (level := np.abs(windows[change < 1e-3, 0])).size:
        raise ValueError("function is no covariance: it has no positive, finite limit at lag 0")
    # A function that rises from its first plateau is caught later, for exceeding it.
    start = int(np.argmax(change < 1e-3))
    near = np.abs(np.abs(windows[:, 0]) - level[0]) < 0.01 * level[0]
    first = start + int(np.argmin(np.where(near, change, np.inf)[start:]))
    return first, float(values[first])
