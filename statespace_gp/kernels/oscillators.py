"""Kernels that oscillate, and the constant that is their limit at zero frequency."""

import math
from functools import partial
from itertools import accumulate
from operator import mul
from typing import Any, Self

import numpy as np

from ..core.problem import Array
from ..inputs import check_count
from ..model.parameters import AMPLITUDE, PERIOD, Kind
from ..model.scales import Scales
from ..model.statespace import Block
from ..model.tracing import Number
from .base import Tangent, check_size
from .term import Term, parameter

TOLERANCE = 1e-12  # of Periodic's covariance, relative to its variance
_SHORTEST = 0.02  # Periodic's lengthscale; it takes about 7 / lengthscale harmonics
_QUALITY = Kind(partial(Scales.between, low=0.7, high=50.0))
_DETAIL = Kind(partial(Scales.between, low=0.7, high=2.5), costly_below=0.4)


class Constant(Term):
    """sigma^2 at every lag: an offset with a normal prior."""

    sigma: Any = parameter(AMPLITUDE)
    state_dim = 1

    def blocks(self) -> list[Block]:
        return [Block([[0.0]], [self.sigma])]

    def covariance(self, lag: Array) -> Array:
        return np.full_like(lag, self.sigma**2)

    def for_inputs(self, count: int) -> Self:
        return self

    def between(self, a: Array, b: Array) -> Array:
        return np.full((len(a), len(b)), self.sigma**2)

    def tangents(self, a: Array, weights: Array) -> list[Tangent]:
        total = weights.sum()
        return [lambda leaf: total * leaf.sigma**2]


class Cosine(Term):
    """sigma^2 cos(2 pi tau / period): a sinusoid of unknown amplitude and phase."""

    sigma: Any = parameter(AMPLITUDE)
    period: Any = parameter(PERIOD)
    state_dim = 2

    def blocks(self) -> list[Block]:
        return [Block.chain([math.tau / self.period], 0.0, [self.sigma, 0.0])]

    def covariance(self, lag: Array) -> Array:
        return self.sigma**2 * np.cos(math.tau * lag / self.period)


class SHO(Term):
    """A harmonic oscillator driven by white noise.

    Parameters
    ----------
    sigma : float
        The standard deviation.
    period : float
        The undamped period, in time units.
    quality : float
        Above 1/2 it rings, for about quality / pi periods. Below, it only decays.
    """

    sigma: Any = parameter(AMPLITUDE)
    period: Any = parameter(PERIOD)
    quality: Any = parameter(_QUALITY)
    state_dim = 2

    def blocks(self) -> list[Block]:
        omega = math.tau / self.period
        return [Block([[0.0, omega], [-omega, -omega / self.quality]], [self.sigma, 0.0])]

    def covariance(self, lag: Array) -> Array:
        phase, damping = math.tau * lag / self.period, 0.5 / self.quality
        root = math.sqrt(abs(1 - damping)) * math.sqrt(1 + damping)
        if damping <= 1:
            wave = np.cos(root * phase) + damping * phase * np.sinc(root * phase / math.pi)
            return self.sigma**2 * np.exp(-damping * phase) * wave
        fast = np.expm1(-2 * root * phase)  # relative to the slow decay
        slow = 1 / (damping + root)
        return self.sigma**2 * np.exp(-slow * phase) * (1 - 0.5 * slow / root * fast)


class Periodic(Term):
    """sigma^2 exp(-2 sin^2(pi tau / period) / lengthscale^2): a pattern that repeats exactly.

    Its state-space form is a constant and a sum of cosines.

    Parameters
    ----------
    sigma, period : float
    lengthscale : float
        Without units, and at least 0.02. Smaller values allow finer detail.
    harmonics : int, optional
        Keep this many cosines. By default, enough for an error below 1e-12 sigma^2.
    """

    sigma: Any = parameter(AMPLITUDE)
    period: Any = parameter(PERIOD)
    lengthscale: Any = parameter(_DETAIL)
    harmonics: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.harmonics is not None:
            check_size(2 * check_count(self.harmonics, "harmonics") + 1)

    @property
    def state_dim(self) -> int:
        if self.harmonics is None and self.lengthscale is None:
            return super().state_dim  # which names it
        return 2 * (self.harmonics or len(self._weights()) - 1) + 1

    def _weights(self) -> list[Number]:
        """Each cosine's sd: the roots of exp(-x) I_j(x), twice over for j > 0, at x = 1 / l^2."""
        if self.lengthscale < _SHORTEST:
            raise ValueError(
                f"Periodic's lengthscale must be at least {_SHORTEST}, got {self.lengthscale:g}: "
                "use solver='dense' for finer detail"
            )
        count = 16 + (self.harmonics or 0)
        while (count - 10) * self.lengthscale < 9:
            count += 8
        ratios = [0.0]  # I_j / I_(j-1), by Miller's backward recurrence
        for j in range(count, 0, -1):
            ratios.append(1 / (2 * j * self.lengthscale**2 + ratios[-1]))
        roots = [math.sqrt(2) * root for root in accumulate((r**0.5 for r in ratios[:0:-1]), mul)]
        tails = [*accumulate((root**2 for root in roots[::-1]), initial=0.0)][::-1]
        total = 1 + tails[0]
        kept = self.harmonics or next(
            j for j in range(1, count + 1) if tails[j] < TOLERANCE * total
        )
        return [root / total**0.5 for root in [1.0, *roots[:kept]]]

    def blocks(self) -> list[Block]:
        constant, *weights = (self.sigma * weight for weight in self._weights())
        omega = math.tau / self.period
        cosines = [Block.chain([j * omega], 0.0, [w, 0.0]) for j, w in enumerate(weights, 1)]
        return [Block([[0.0]], [constant]), *cosines]

    def covariance(self, lag: Array) -> Array:
        phase = math.pi * lag / self.period
        if self.harmonics is None:
            return self.sigma**2 * np.exp(-2 * (np.sin(phase) / self.lengthscale) ** 2)
        from scipy.special import ive

        weights = ive(np.arange(self.harmonics + 1), self.lengthscale**-2)
        cosines = sum(2 * w * np.cos(2 * j * phase) for j, w in enumerate(weights[1:], 1))
        return self.sigma**2 * (weights[0] + cosines)

    def propose(self, scales: Scales) -> dict[str, float]:
        proposed = super().propose(scales)
        # The strongest peak may be an overtone.
        return proposed | {"period": proposed["period"] * scales.rng.choice([1, 1, 1, 1, 2, 3])}
