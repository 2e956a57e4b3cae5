"""Kernels that depend only on a distance, and so have a meaning for several inputs."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..core.problem import Array
from ..model.scales import Scales
from .base import Tangent
from .term import Term

_STRETCHES = 1e-5, 1e-2  # the least and most, of distances, for a central difference


class Radial(Term):
    """A term whose covariance is a function of lag / `lengthscale`, in any number of dimensions.

    With several inputs, `lengthscale` is a list with an entry for each, or one number for all.
    Left out, one is learned for each.
    """

    if TYPE_CHECKING:
        sigma: Any = None
        lengthscale: Any = None

    def _is_vector(self, key: str, setting: Any) -> bool:
        value = getattr(setting, "value", setting)
        return key == "lengthscale" and (isinstance(value, list | tuple) or np.ndim(value) > 0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if type(self.lengthscale) is tuple:
            if (count := len(self.lengthscale)) < 2:
                raise ValueError(
                    "lengthscale must be a number, or have an entry for each of several inputs, "
                    f"got {list(self.lengthscale)}"
                )
            vars(self)["inputs"] = count

    def for_inputs(self, count: int) -> Self:
        if self.inputs not in (0, count):
            raise ValueError(f"{self!r} has {self.inputs} lengthscales, but t has {count} inputs")
        if self.lengthscale is not None:
            return self
        settings: Any = {key: p.setting for key, p in self.own_parameters().items()}
        return replace(self, **settings | {"lengthscale": [settings["lengthscale"]] * count})

    def between(self, a: Array, b: Array) -> Array:
        from scipy.spatial.distance import cdist

        distance = cdist((a - b[:1]) / self.lengthscale, (b - b[:1]) / self.lengthscale)
        return self._changed(lengthscale=1.0).covariance(distance)

    def tangents(self, a: Array, weights: Array) -> list[Tangent]:
        """Each input's share of r^2 is its share of the slope r k'(r)."""
        from scipy.spatial.distance import pdist, squareform

        unit, scaled = self._changed(sigma=1.0, lengthscale=1.0), (a - a[:1]) / self.lengthscale
        r, pairs = pdist(scaled), 2 * squareform(weights, checks=False)  # they are symmetric
        # Large weights, as at low noise, magnify rounding, which a longer step balances.
        stretch = np.clip(np.cbrt(2e-19 * self.sigma**2 * np.linalg.norm(pairs)), *_STRETCHES)
        far, near = (unit.covariance(r * (1 + step)) for step in (stretch, -stretch))
        total = np.trace(weights) + pairs @ (far + near) / 2
        rates = pairs * (far - near) / (2 * stretch * np.maximum(r * r, 1e-300))
        slopes = np.array([rates @ pdist(column[:, None], "sqeuclidean") for column in scaled.T])
        slopes *= self.sigma**2

        def tangent(leaf: Any) -> Any:
            return leaf.sigma**2 * total - np.sum(np.log(np.array([leaf.lengthscale])) * slopes)

        return [tangent]

    def propose(self, scales: Scales) -> dict[str, float]:
        proposed, spreads = super().propose(scales), scales.spreads
        if len(spreads):
            # Distances grow as the root of the number of inputs.
            shared = len(spreads) ** 0.5 * scales.between(0.2, 2.0)
            proposed["lengthscale"] = shared * float(np.mean(spreads**2) ** 0.5)
            for i, spread in enumerate(spreads.tolist()):
                proposed[f"lengthscale[{i}]"] = shared * spread * scales.between(0.5, 2.0)
        return proposed
