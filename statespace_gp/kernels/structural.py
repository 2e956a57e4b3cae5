"""Terms of structural time-series models: damped and discrete trends, and drifting seasons."""

import math
from typing import Any

import numpy as np

from ..core.problem import Array
from ..inputs import check_count
from ..model.parameters import AMPLITUDE, DURATION, PERIOD, Fixed, Kind, read_parameter
from ..model.scales import Scales
from ..model.statespace import Block
from ..model.tracing import Number
from .base import check_size
from .grid import GridTerm
from .term import Term, parameter
from .trend import Integrated, Nonstationary

_SAME_FREQUENCY = 1e-12  # relative


class DampedTrend(Nonstationary):
    """A level with a flat prior, whose slope reverts to zero: forecasts flatten out.

    The slope is ``Matern12(sigma, lengthscale)``. A slope s adds s * lengthscale to the level in
    the end, and a damping of phi a step is ``lengthscale = -step / log(phi)``.

    Parameters
    ----------
    sigma : float
        The standard deviation of the slope, in units of y per time unit.
    lengthscale : float
        The time in which an expected slope falls by a factor of e.
    """

    sigma: Any = parameter(AMPLITUDE)
    lengthscale: Any = parameter(DURATION)
    state_dim = 2
    diffuse = 1

    def blocks(self) -> list[Block]:
        rate, variance = 1.0 / self.lengthscale, self.sigma**2
        diffusion, initial = [[0.0, 0.0], [0.0, 2.0 * rate * variance]], np.diag([0.0, variance])
        return [Block([[0.0, 1.0], [0.0, -rate]], [1.0, 0.0], diffusion, initial, diffuse=1)]

    def matrix(self, s: Array, t: Array) -> Array:
        """The covariance of the slope's integrals from time zero."""
        near, far = np.minimum(abs(s), abs(t)), np.maximum(abs(s), abs(t))
        x, beyond = near / self.lengthscale, (far - near) / self.lengthscale
        # x - 1 + exp(-x) cancels for small x, where its series is summed instead.
        series = np.polyval([1 / math.factorial(k) for k in range(15, 1, -1)], -np.minimum(x, 0.5))
        shared = 2 * np.where(x < 0.5, series * x**2, x + np.expm1(-x))
        same_side = shared + np.expm1(-x) * np.expm1(-beyond)
        opposite = -np.expm1(-x) * np.expm1(-far / self.lengthscale)
        return (self.sigma * self.lengthscale) ** 2 * np.where(s * t > 0, same_side, opposite)

    def propose(self, scales: Scales) -> dict[str, float]:
        lengthscale = self.lengthscale or scales.duration()
        duration = scales.between(3 * scales.step, scales.span)  # to move by one amplitude
        travel = math.sqrt(duration * min(duration, 2 * lengthscale))
        return {"sigma": scales.amplitude() / travel, "lengthscale": lengthscale}


def _rising(x: Any, k: int) -> Any:
    """x (x + 1) ... (x + k - 1) / k!, which is the k-fold running sum of ones."""
    return math.prod((x + i) / (i + 1) for i in range(k))


class DiscreteTrend(GridTerm, Integrated):
    """A series on a grid whose differences of some order are white noise, from an unknown start.

    With order 2 its posterior mean is the Hodrick-Prescott trend for ``(noise / sigma)**2``.

    Parameters
    ----------
    order : {1, 2, 3}
    sigma : float
        The standard deviation of those differences.
    step : float, optional
        The time from one point to the next: one time unit by default. Points may be missing.
    """

    def blocks(self) -> list[Block]:
        """The states are backward differences per time unit, so that a shock shows at once."""
        p, per_unit = self.order, self.spacing ** -np.arange(float(self.order))
        transition = np.triu(np.outer(per_unit, 1 / per_unit), 1) + np.eye(p)
        noise = np.outer(per_unit, per_unit) * self.sigma**2
        block = Block.discrete(transition, np.eye(p)[0], noise, np.zeros((p, p)), self.spacing)
        return [block._replace(diffuse=p)]

    def matrix(self, s: Array, t: Array) -> Array:
        """The covariance of the part that is zero at time zero and the order - 1 steps before."""
        q = self.order - 1
        a, b = (np.maximum(self.count_steps(abs(u)) - q * (u < 0), 0.0) for u in (s, t))
        shocks, lag = np.minimum(a, b) * (s * t > 0), abs(a - b)
        terms = (
            math.comb(q, j) * math.comb(k, j) * _rising(shocks - j, q + k + 1) * _rising(lag, q - k)
            for k in range(q + 1)
            for j in range(k + 1)
        )
        return self.sigma**2 * sum(terms)

    def propose(self, scales: Scales) -> dict[str, float]:
        steps = scales.between(3 * scales.step, scales.span) / self.spacing
        return {"sigma": scales.amplitude() / steps ** (self.order - 0.5)}


def _slow_rate(scales: Scales) -> float:
    return scales.between(0.03, 3.0) / scales.span


def _decay(scales: Scales) -> float:
    return scales.between(0.5, 2.0)


class Seasonal(Term):
    """A pattern of zero mean, with one or more known periods, whose shape drifts.

    k(tau) = sigma^2 exp(-drift |tau|) sum_j w_j cos(2 pi f_j tau), where the f_j are the
    harmonics of the periods and the w_j add up to one. Each harmonic takes two states.

    Parameters
    ----------
    sigma : float
        The standard deviation of the whole pattern.
    period : float or sequence of floats
        In time units. They are not fitted. A harmonic that two periods share is counted once.
    harmonics : int, or one for each period
        Data with m points a period can show up to m // 2.
    drift : float
        The rate at which amplitudes and phases are forgotten: one over a lengthscale. With 0
        the pattern repeats exactly.
    decay : float
        The sd of a period's j-th harmonic is proportional to ``j ** -decay``. It is fixed at 1
        unless given: 0 makes them equal, and None has it learned.

    Examples
    --------
    >>> Seasonal(2.0, period=[24, 168], harmonics=[3, 7], drift=1e-4).state_dim
    18
    """

    sigma: Any = parameter(AMPLITUDE)
    period: Any = None
    harmonics: Any = 3
    drift: Any = parameter(Kind(_slow_rate, may_vanish=True))
    decay: Any = parameter(Kind(_decay, may_vanish=True), Fixed(1.0))

    def __post_init__(self) -> None:
        super().__post_init__()
        given = self.period.value if isinstance(self.period, Fixed) else self.period
        periods = tuple(map(_read_period, given if np.ndim(given) else [given]))
        counts = self.harmonics if np.ndim(self.harmonics) else [self.harmonics] * len(periods)
        if not periods or len(counts) != len(periods):
            raise ValueError(
                "Seasonal needs at least one period, and one count of harmonics or one for each: "
                f"got period={self.period!r} and harmonics={self.harmonics!r}"
            )
        counts = tuple(check_count(count, "harmonics") for count in counts)
        check_size(2 * sum(counts))
        several = len(periods) > 1
        vars(self)["period"] = periods if several else periods[0]
        vars(self)["harmonics"] = counts if several else counts[0]
        ranks: dict[float, int] = {}
        for period, count in sorted(zip(periods, counts, strict=True)):
            known = np.array(list(ranks))
            for j in range(1, count + 1):
                if not (abs(known * period - j) < _SAME_FREQUENCY * j).any():
                    ranks[j / period] = j
        vars(self)["_ranks"] = ranks

    @property
    def frequencies(self) -> list[float]:
        """Those of its harmonics, in cycles per time unit and in the order of their states."""
        return list(vars(self)["_ranks"])

    @property
    def state_dim(self) -> int:
        return 2 * len(self.frequencies)

    def _harmonics(self) -> list[tuple[float, Number]]:
        """Each one's angular frequency and standard deviation."""
        ranks = vars(self)["_ranks"]
        sizes = [np.exp(self.decay * -math.log(j)) for j in ranks.values()]
        scale = self.sigma / sum(size**2 for size in sizes) ** 0.5
        return [(math.tau * f, scale * size) for f, size in zip(ranks, sizes, strict=True)]

    def blocks(self) -> list[Block]:
        damping = -self.drift
        return [Block([[damping, w], [-w, damping]], [sd, 0.0]) for w, sd in self._harmonics()]

    def covariance(self, lag: Array) -> Array:
        pattern = sum(sd**2 * np.cos(w * lag) for w, sd in self._harmonics())
        return np.exp(-self.drift * lag) * pattern


def _read_period(setting: Any) -> float:
    read = read_parameter(setting, PERIOD, "Seasonal's period")
    if read.value is None or (read.rule is not None and read.free):
        raise TypeError(
            f"Seasonal's period must be known, got {setting!r}: to learn one, use "
            "Periodic() * Matern12()"
        )
    return read.value
