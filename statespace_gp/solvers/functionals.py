"""Covariances of derivatives and averages, worked out numerically from a kernel's closed form."""

from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev, legendre

from ..core.problem import Array
from ..kernels import Kernel

Covariance = Callable[[Array, Array], Array]

_NODES = (1 - np.cos(np.linspace(0, np.pi, 14))) / 2
_MOST_NODES = 256


def differentiated(kernel: Kernel, left: int, right: int) -> Covariance:
    """The covariance of f's derivatives of these orders, from polynomials through nearby values.

    The nodes of s and t lie on opposite sides, and so avoid the kink where the two meet.
    """
    if not (left or right):
        return kernel.matrix
    rate = max(np.abs(np.linalg.eigvals(np.array(b.drift, float))).max() for b in kernel.blocks())

    def stencil(order: int, t: Array, side: Array) -> list[tuple[Any, Any]]:
        if not order:
            return [(1.0, t)]
        reach = 1 / rate if rate else 1e100
        if not kernel.stationary:  # there is another kink at the start
            reach = np.minimum(reach, np.where(t == 0, 1e-9, abs(t)))
        fitted = np.linalg.inv(chebyshev.chebvander(2 * _NODES - 1, len(_NODES) - 1))
        weights: Any = chebyshev.chebval(-1.0, chebyshev.chebder(fitted, order, 2.0))
        step = side * reach
        return [(w / step**order, t + step * u) for w, u in zip(weights, _NODES, strict=True)]

    def covariance(s: Array, t: Array) -> Array:
        side = np.where(t < s, -1.0, 1.0)
        pairs = ((a, b) for a in stencil(left, s, -side) for b in stencil(right, t, side))
        return sum(v * w * kernel.matrix(p, q) for (v, p), (w, q) in pairs)  # type: ignore[return-value]

    return covariance


@cache
def _gauss(count: int) -> list[tuple[float, float]]:
    nodes, weights = legendre.leggauss(count)
    return list(zip((nodes + 1) / 2, weights / 2, strict=True))


def _mean(
    function: Callable[[Array], Array], end: Array, length: Any, cuts: Any, count: int
) -> Any:
    """Average over [end - length, end] by Gauss's rule, in pieces between the `cuts`."""
    if length is None:
        return function(end)
    safe = np.where(length > 0, length, 1.0)
    edges = [0.0, *(np.clip((end - cut) / safe, 0, 1) for cut in cuts), 1.0]
    return sum(
        weight * (far - near) * function(end - length * (near + (far - near) * node))
        for near, far in pairwise(edges)
        for node, weight in _gauss(count)
    )


def averaged(covariance: Covariance, s: Array, s_length: Any, t: Array, t_length: Any) -> Array:
    """The covariance of averages over exposures that end at `s` and `t`, which broadcast."""
    if s_length is None and t_length is None:
        return covariance(s, t)
    s, t, ds, dt = np.broadcast_arrays(
        s, t, *(0.0 if x is None else x for x in (s_length, t_length))
    )
    meet = (s - ds < t) & (t - dt < s)

    def estimate(own: Any, cut: bool, count: int) -> Any:
        a, b = s[own], t[own]
        da, db = None if s_length is None else ds[own], None if t_length is None else dt[own]

        def inner(at: Array) -> Array:
            return _mean(lambda u: covariance(at, u), b, db, [at] * cut, count)

        return _mean(inner, a, da, [b, b - dt[own]] * cut, count)

    found, count = np.zeros(s.shape), 3
    while count < _MOST_NODES:
        last, found, count = found, np.empty(s.shape), 2 * count
        found[meet], found[~meet] = estimate(meet, True, count), estimate(~meet, False, count)
        if np.abs(found - last).max(initial=0.0) <= 1e-8 * np.abs(found).max(initial=0.0):
            return found
    raise ValueError("the dense solver cannot average over so many of the kernel's time scales")
