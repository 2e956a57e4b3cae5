"""Partial fractions, which write a covariance as the sum of Re(weight exp(pole tau)).

A point costs the cube of each block's size, so a large block runs several times faster as such
*modes*, of one or two states each. Their weights may cancel, and they then lose digits. The core
notices, and the solver goes back to the block itself.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import mul

import numpy as np

from ..core.problem import Array
from ..model.statespace import Block, Mode
from ..model.tracing import Number, roots
from .base import Kernel
from .term import Term

LEAST_SPLIT = 5  # states of a block; the core has unrolled loops for fewer

_LEAST_DAMPING = 1e-5  # over the frequency, whose rounding it shares; a weight is its reciprocal
_MARGIN = 10.0  # on a sensitivity, for the errors of joining stretches, which grow faster


class _Split(Term):
    """Stands in for a term, in the Kalman solver only."""

    pieces: list[Block]

    def blocks(self) -> list[Block]:
        return self.pieces

    def covariance(self, lag: Array) -> Array:
        raise NotImplementedError


def in_modes(kernel: Kernel, points: float) -> Kernel | None:
    """The kernel with its large blocks split; or None, if that would not pay for so many points."""
    leaves, split = kernel.leaves(), False
    for i, leaf in enumerate(leaves):
        if pieces := leaf.modes(points):
            leaves[i], split = _Split(pieces), True
    return kernel._with_leaves(iter(leaves)) if split else None


def exponentials(h: Array, F: Array, b: Array) -> list[tuple[complex, complex]]:
    """The pole and weight of each term in h' exp(F tau) b. One stands for a conjugate pair."""
    poles, vectors = np.linalg.eig(F)
    try:
        weights = (h @ vectors) * np.linalg.solve(vectors, b) * (1 + (poles.imag > 0))
    except np.linalg.LinAlgError:  # a pole repeats
        return []
    return [(complex(p), complex(w)) for p, w in zip(poles, weights, strict=True) if p.imag >= 0]


def carma_modes(ar: Sequence[Number], ma: Sequence[Number], sigma: Number) -> list[Block] | None:
    """The weights are the residues of b(s) b(-s) / (a(s) a(-s)), at the roots of a."""
    rate = ar[-1] ** (1 / len(ar))  # the unit, so that products of many factors stay in range
    ar = [c / rate**i for i, c in enumerate(ar, 1)]
    ma = [c * rate**i for i, c in enumerate(ma, 1)]
    found = roots(ar)
    pairs = sum(turning > 0 for _, turning in found[: len(ar) // 2])
    if any(-damping < _LEAST_DAMPING * turning for damping, turning in found[:pairs]):
        return None
    poles = [_Complex(*root) for root in found[:pairs]]
    poles += [_Complex(damping) for damping, _ in found[pairs : len(ar) - pairs]]

    def factors(s: _Complex, without: int = -1) -> list[_Complex]:
        """Those of a(s), leaving out one."""
        every = [*poles, *(_Complex(p.real, -p.imag) for p in poles[:pairs])]
        return [s - pole for i, pole in enumerate(every) if i != without]

    # A step of Newton's method gives each root its gradient.
    a, b = [1.0, *ar], [*ma[::-1], 1.0]
    poles = [s - _polynomial(a, s) / reduce(mul, factors(s, i)) for i, s in enumerate(poles)]
    weights, crowding = [], []
    for i, s in enumerate(poles):
        gaps = factors(s, i)
        residue = _polynomial(b, s) * _polynomial(b, -s) / reduce(mul, gaps + factors(-s))
        weights.append(residue * _Complex(2.0 if i < pairs else 1.0))
        crowding.append(s.square() * sum(1.0 / gap.square() for gap in gaps))
    share = _Complex(1.0 / sum(w.real for w in weights))
    modes: list[Block] = []
    for i, (s, w) in enumerate(zip(poles, [w * share for w in weights], strict=True)):
        # A root moves by the reciprocal of its gaps, and its weight by that again.
        sensitivity = _MARGIN * w.square() ** 0.5 * crowding[i]
        pole = rate * s.real, rate * s.imag if i < pairs else 0.0
        modes.append(Mode.of(pole, (w.real, w.imag), sigma, sensitivity))
    return modes


@dataclass(slots=True)
class _Complex:
    """A complex number whose parts may be symbols."""

    real: Number
    imag: Number = 0.0

    def square(self) -> Number:
        """Of its magnitude."""
        return self.real * self.real + self.imag * self.imag

    def __neg__(self) -> _Complex:
        return _Complex(-self.real, -self.imag)

    def __sub__(self, z: _Complex) -> _Complex:
        return _Complex(self.real - z.real, self.imag - z.imag)

    def __mul__(self, z: _Complex) -> _Complex:
        x, y = self.real, self.imag
        return _Complex(x * z.real - y * z.imag, x * z.imag + y * z.real)

    def __truediv__(self, z: _Complex) -> _Complex:
        scale = 1.0 / z.square()
        return self * _Complex(scale * z.real, -scale * z.imag)


def _polynomial(coefficients: Sequence[Number], s: _Complex) -> _Complex:
    total = _Complex(0.0)
    for coefficient in coefficients:
        total = total * s
        total.real += coefficient
    return total
