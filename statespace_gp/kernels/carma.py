"""Continuous-time autoregressive moving averages: every rational spectrum."""

import math
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from ..core.problem import Array
from ..model.parameters import AMPLITUDE, Kind
from ..model.scales import Scales
from ..model.statespace import Block
from ..model.tracing import Number
from .modes import LEAST_SPLIT, carma_modes
from .term import Term, parameter

_ROOTING = 2e5  # points times cubed states, that take as long to filter as the modes do to find


def routh(coefficients: Sequence[Number]) -> list[Number]:
    """The damping and squared couplings of Schwarz's form, from its damped end.

    All are positive if and only if s^p + c[0] s^(p-1) + ... is stable. If not, this raises.
    """
    upper, lower, found = list(coefficients[1::2]), list(coefficients[::2]), []
    while lower:
        if not lower[0] > 0:
            raise ValueError(
                "CARMA is not stationary: s^p + ar[0] s^(p-1) + ... + ar[p-1] has a root whose "
                "real part is not negative"
            )
        found.append(lower[0])
        rest = [entry / lower[0] for entry in lower[1:]]
        upper, lower = rest, [a - b for a, b in zip_longest(upper, rest, fillvalue=0.0)]
    return found


class _Hurwitz:
    """Stable polynomials, from the logarithms of `routh`'s numbers."""

    def values(self, x: Sequence[Number]) -> list[Number]:
        upper: list[Number] = []
        lower: list[Number] = []
        for u in reversed(x):
            scale = np.exp(u)
            total = [a + b for a, b in zip_longest(lower, upper, fillvalue=0.0)]
            upper, lower = total, [scale, *(scale * entry for entry in upper)]
        return [(upper if i % 2 else lower)[i // 2] for i in range(len(x))]

    def coordinates(self, values: Sequence[float]) -> list[float]:
        return [math.log(entry) for entry in routh(values)]


class CARMA(Term):
    """White noise through the filter b(s) / a(s), scaled to have standard deviation `sigma`.

    Parameters
    ----------
    ar : sequence of p floats, or p itself
        a(s) = s^p + ar[0] s^(p-1) + ... + ar[p-1]. Its roots must have negative real parts, and
        may repeat. `fit` keeps them so.
    ma : sequence of q < p floats, or q itself
        b(s) = 1 + ma[0] s + ... + ma[q-1] s^q.
    sigma : float

    Examples
    --------
    >>> CARMA(3, 1).state_dim  # for `fit` to start
    3
    """

    ar: Any = parameter(Kind(joint=_Hurwitz()))
    ma: Any = parameter(Kind(low=-math.inf, joint=_Hurwitz()), default=())
    sigma: Any = parameter(AMPLITUDE)

    def __post_init__(self) -> None:
        if self.ma is None:
            vars(self)["ma"] = ()
        try:
            super().__post_init__()
        except ValueError as error:
            if ".ar[" in str(error) and "positive" in str(error):
                raise ValueError(f"CARMA is not stationary: {error}") from None
            raise
        if len(self.ma) >= len(self.ar):
            raise ValueError(
                f"CARMA needs more ar than ma coefficients, got {len(self.ar)} and {len(self.ma)}"
            )
        if None not in self.ar:
            routh(self.ar)

    @property
    def state_dim(self) -> int:
        return len(self.ar)

    def blocks(self) -> list[Block]:
        damping, *squares = routh(self.ar)
        block = Block.chain([square**0.5 for square in squares[::-1]], damping, None)
        # The first state is the autoregression. Horner's rule applies b(d/dt) to it.
        first, loading = np.eye(len(self.ar))[0], np.zeros(len(self.ar))
        for coefficient in reversed([1.0, *self.ma]):
            loading = loading @ np.array(block.drift) + coefficient * first
        return [block._replace(loading=loading * (self.sigma / (loading @ loading) ** 0.5))]

    def modes(self, points: float) -> list[Block] | None:
        if len(self.ar) < LEAST_SPLIT or points * len(self.ar) ** 3 < _ROOTING:
            return None
        routh(self.ar)  # which refuses unstable poles
        return carma_modes(self.ar, self.ma, self.sigma)

    def covariance(self, lag: Array) -> Array:
        """The sum of the residues of exp(s lag) b(s) b(-s) / (a(s) a(-s)) at the roots of a."""
        lags, total = np.append(lag, 0.0), 0.0
        roots, b = np.roots([1.0, *self.ar]), [*self.ma[::-1], 1.0]
        for poles in _separated(roots):
            for i, s in enumerate(poles):
                below = np.prod(np.delete(s - poles, i)) * np.prod(-s - poles)
                total += (np.polyval(b, s) * np.polyval(b, -s) / below * np.exp(s * lags)).real
        return self.sigma**2 * np.reshape(total[:-1] / total[-1], lag.shape)  # type: ignore[index]

    def propose(self, scales: Scales) -> dict[str, float]:
        roots: list[complex] = []
        while len(roots) < len(self.ar):
            if len(roots) + 1 < len(self.ar) and scales.rng.random() < 0.6:
                root = math.tau / scales.period() * (1j - scales.between(0.02, 1.0))
                roots += [root, root.conjugate()]
            else:
                roots.append(-1 / scales.duration())
        ar = np.poly(roots).real[1:]
        ma = np.atleast_1d(np.poly([-scales.duration() for _ in self.ma]))[1:]
        named = {f"{k}[{i}]": c for k, cs in (("ar", ar), ("ma", ma)) for i, c in enumerate(cs)}
        return named | super().propose(scales)


def _separated(roots: Any) -> list[Any]:
    """Sets of distinct roots whose covariances average to that of `roots`.

    Residues cancel where roots are close. The covariance is analytic in the roots, so it equals
    its mean as those move round small circles, where they stay apart.
    """
    room = np.abs(roots.real)
    close = np.abs(roots[:, None] - roots) < 0.1 * np.minimum(room[:, None], room)
    if close.sum() == len(roots):
        return [roots]
    count, rank = close.sum(axis=1), np.tril(close, -1).sum(axis=1)
    shift = 0.4 * room * (count > 1) * np.exp(math.tau * 1j * rank / count)
    return [roots + shift * turn for turn in np.exp(math.tau * 1j * (np.arange(48) + 0.3) / 48)]
