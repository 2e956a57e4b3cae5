"""Smoothing splines, as the posterior means of trends (Kimeldorf and Wahba; Wecker and Ansley).

The f that minimises  sum_i w_i (y_i - f(t_i))^2 + lam * integral of (f^(m))^2  is the posterior
mean of ``Trend(m, sigma)`` under noise of variance lam sigma^2 / w_i. Both variances share a
scale that has a closed-form estimate, so only lam is searched for.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.passes import Solution, solve
from ..core.problem import Array, make_series
from ..inference.gp import GP
from ..inference.posterior import Posterior
from ..inputs import Data, TimeUnit, check_choice, check_positive, read_data
from ..inputs.checks import as_floats, is_pandas, refuse
from ..kernels import Trend
from ..model.statespace import assemble
from ..solvers import Kalman, Solver

_LEAST_SCALE = 1e-32  # the variance of rounding errors, for data that a polynomial fits exactly


class Spline(Posterior):
    """A smoothing spline: call it for the curve; ``predict(t).interval()`` is Wahba's.

    Attributes
    ----------
    lam : float
        The weight of the roughness penalty.
    degree : int
    edf : float
        The effective degrees of freedom: the trace of the map from y to the fitted values.
    noise : float
        The estimated sd of an observation of weight one: the root of RSS / (n - edf).
    """

    def __init__(self, gp: GP, solver: Solver, lam: float, edf: float, noise: float) -> None:
        super().__init__(gp, solver)
        self.lam, self.edf, self.noise = lam, edf, noise
        self.degree = 2 * gp.kernel.diffuse - 1

    def __call__(self, t: Any, derivative: int = 0) -> Array:
        """The curve, or a derivative of order below (degree + 1) / 2, at times `t`."""
        return self.predict(t, derivative=derivative).mean.reshape(np.shape(t))

    def __repr__(self) -> str:
        return (
            f"<Spline of degree {self.degree} given {len(self.data.t):,} points: "
            f"lam {self.lam:.4g}, edf {self.edf:.4g}, noise {self.noise:.4g}>"
        )


def smoothing_spline(
    t: Any,
    y: Any = None,
    lam: float | None = None,
    *,
    w: Any = None,
    degree: int = 3,
    criterion: str = "reml",
    time_unit: TimeUnit | None = None,
) -> Spline:
    """Fit a natural smoothing spline in linear time.

    It minimises ``sum(w * (y - f(t))**2) + lam * integral(f^(m)(u)**2 du)``, where m is
    (degree + 1) / 2. Beyond the data it is a polynomial of degree m - 1.

    Parameters
    ----------
    t, y : array_like, shape (n,)
        Or one Series. Times may be dates, unsorted or repeated, and values may be missing.
    lam : float, optional
        As in scipy's ``make_smoothing_spline``: 0 interpolates, and infinity gives the
        least-squares polynomial. Left out, it is chosen by `criterion`.
    w : array_like, shape (n,), optional
        Positive weights, inversely proportional to the variances of the errors.
    degree : {1, 3, 5}
    criterion : {"reml", "gcv"}
        Restricted likelihood, or generalised cross-validation.
    time_unit : str or timedelta, optional
        What dates count in, for `lam` and derivatives: days by default.

    Examples
    --------
    >>> spline = smoothing_spline([0, 1, 2, 3, 4], [0.0, 1.2, 1.9, 3.3, 3.6], lam=1.0)
    >>> spline.predict([0.5, 2.5]).mean.round(3), round(spline.edf, 2)
    (array([0.587, 2.543]), 2.68)
    """
    check_choice(degree, "degree", (1, 3, 5))
    check_choice(criterion, "criterion", ("reml", "gcv"))
    if lam is not None and lam != math.inf:
        lam = check_positive(lam, "lam", zero=True)
    data, order = read_data(t, y, time_unit=time_unit), (degree + 1) // 2
    variance = np.ones(1) if w is None else 1 / _read_weights(w, data, t if y is None else y)
    profile = _Profile(data, variance, order)
    if lam == 0 and len(profile.gaps) < len(data.t) - 1:
        repeat = data.position[1:][np.diff(data.t) == 0].min()
        raise ValueError(f"lam=0 interpolates, but the time at position {repeat} is repeated")
    if lam is None:
        lam = profile.lam_unit * math.exp(_minimise(getattr(profile, criterion), profile.grid()))
    sigma, noise, edf = profile.estimate(float(lam) / profile.lam_unit)
    gp = GP(Trend(order, sigma), noise if w is None else None, time_unit=time_unit)
    if w is not None:
        data = replace(data, variance=noise**2 * variance)
    return Spline(gp, Kalman(data, gp.kernel), float(lam), edf, noise)


def _read_weights(w: Any, data: Data, y: Any) -> Array:
    """The weights of the observed rows, in order of time."""
    weights = as_floats(w, "w")
    if len(weights) != len(data.labels):
        raise ValueError(f"w must have y's length {len(data.labels)}, got length {len(weights)}")
    if is_pandas(w, "Series") and is_pandas(y, "Series") and not w.index.equals(y.index):
        raise ValueError("w must have the same index as y")
    bad = np.zeros(len(weights), bool)
    bad[data.position] = ~((weights > 1e-300) & (weights < math.inf))[data.position]
    refuse(bad, weights, "w", "be positive and finite where y is given")
    return weights[data.position]


class _Profile:
    """The problem without units, as a function of `ratio`: lam in units of `lam_unit`.

    The trend's variance is scale / (1 + ratio), and the noise's is the rest of the scale.
    """

    def __init__(self, data: Data, variance: Array, order: int) -> None:
        steps = np.diff(data.t, prepend=data.t[:1])
        gaps = steps[steps > 0]
        self.n, self.order = len(steps), order
        if self.n <= order or len(gaps) < max(order - 1, 1):
            raise ValueError(
                f"a spline of degree {2 * order - 1} needs {order + 1} observed values of y, at "
                f"{max(order, 2)} or more different times: got {self.n} at {len(set(data.t))}"
            )
        self.step, self.weight = float(gaps.mean()), float(np.mean(1 / variance))
        self.lam_unit = self.weight * self.step ** (2 * order - 1)
        self.y_unit = float(np.ptp(data.y) or abs(data.y[0]) or 1.0)
        y = (data.y - data.y[0]) / self.y_unit
        self.gaps, self.variance = gaps / self.step, variance * self.weight
        self.series = make_series(steps / self.step, y[:, None], self.variance)
        self.scale = max(float(np.diff(y).var()), _LEAST_SCALE)

    def grid(self) -> Array:
        """Log ratios from near interpolation to near a polynomial, doubling the bandwidth."""
        power, few = 2 * self.order - 1, len(self.gaps) // 10
        low = power * math.log(np.partition(self.gaps, few)[few]) - 6 - 3 * self.order
        high = power * math.log(len(self.gaps)) + math.log(self.n) + 6
        return np.linspace(low, high, 2 + int((high - low) / (2 * self.order * math.log(2))))

    @staticmethod
    def _shares(ratio: float) -> tuple[float, float]:
        return 1 / (1 + ratio), 1.0 if ratio == math.inf else ratio / (1 + ratio)

    def _run(self, ratio: float, pointwise: bool = False) -> tuple[float, float, Solution]:
        """The log determinant at unit scale, the most likely scale, and the last pass."""
        signal, noise = self._shares(ratio)
        free = self.n - self.order
        for _ in range(8):
            scale = self.scale
            model = assemble(Trend(self.order, math.sqrt(scale * signal)).blocks(), step=1.0)
            series = self.series._replace(variance=scale * noise * self.variance)
            found = solve(model, series, final=True, pointwise=pointwise)
            if not math.isfinite(found.deviance):
                raise ValueError("t and w span too many orders of magnitude for double precision")
            squares = found.root.item(-1) ** 2
            best = max(scale * squares / free, _LEAST_SCALE)
            # The determinant and the squares are summed, so neither may swamp the other.
            if 1e-2 < best / scale < 1e3:
                break
            self.scale = best
        return found.deviance - squares - free * math.log(scale), best, found

    def _residuals(self, ratio: float) -> tuple[float, float]:
        """RSS / noise^2 and (n - edf) / noise, for the noise's share. Both survive ratio = 0.

        With P the precision of y, the gradients for each point are -(P y)_i for its value, and
        ((P y)_i^2 - P_ii) / 2 for its variance.
        """
        points = self._run(ratio, pointwise=True)[2].pointwise
        squares = float((points.for_value**2 * self.variance).sum())
        trace = squares - 2 * float((points.for_noise * self.variance).sum())
        return max(squares * self.scale**2, _LEAST_SCALE * trace * self.scale), trace * self.scale

    def reml(self, log_ratio: float) -> float:
        log_determinant, scale, _ = self._run(math.exp(log_ratio))
        return log_determinant + (self.n - self.order) * math.log(scale)

    def gcv(self, log_ratio: float) -> float:
        squares, trace = self._residuals(math.exp(log_ratio))
        return self.n * math.log(squares / trace**2)

    def estimate(self, ratio: float) -> tuple[float, float, float]:
        """The trend's sigma and the noise's sd, in the data's units, and the edf."""
        (signal, noise), (squares, trace) = self._shares(ratio), self._residuals(ratio)
        sd = self.y_unit * math.sqrt(squares / trace)
        sigma = sd * math.sqrt(signal) / self.step ** (self.order - 0.5)
        return sigma, sd * math.sqrt(noise * self.weight), max(self.n - noise * trace, self.order)


def _minimise(criterion: Callable[[float], float], grid: Array) -> float:
    """The criteria can have several minima, so scan them all before refining the best."""
    from scipy.optimize import minimize_scalar

    best = int(np.argmin([criterion(x) for x in grid.tolist()]))
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    return float(minimize_scalar(criterion, bounds=bounds, options={"xatol": 1e-4}).x)
