"""Integrals of densities whose poles are known, however sharp their peaks."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.problem import Array

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(10)


def cumulative(density: Callable[[Array], Any], centres: Array, widths: Array, freq: Array) -> Any:
    """The integral from zero to each of `freq`, for poles at centres + i widths.

    Panels double in length away from each pole, so that Gauss's rule is exact to rounding on all.
    """
    top, edges = freq.max(initial=0.0), [np.zeros(1), freq]
    for centre, width in zip(centres, np.maximum(widths, 1e-15 * centres + 1e-300), strict=True):
        doublings = math.log2(top + centre + 1e-300) - math.log2(min(width, 1e300))
        offsets = np.ldexp(width, np.arange(-1, max(doublings, -2) + 1).astype(int))
        edges += [np.array([centre]), centre - offsets, centre + offsets]
    ordered = np.unique(np.concatenate(edges).clip(0, top))
    radii = np.diff(ordered, prepend=0.0)[:, None] / 2
    values = density((ordered[:, None] + radii * (_NODES - 1)).ravel())
    values = values.reshape(len(radii), len(_NODES), *values.shape[1:])
    panels = np.einsum("ij,ij...->i...", radii * _WEIGHTS, values)
    return panels.cumsum(0)[np.searchsorted(ordered, freq)]
