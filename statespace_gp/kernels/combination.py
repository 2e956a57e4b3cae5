"""Sums and products, which make trees of kernels."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np

from ..core.problem import Array
from ..model.parameters import AMPLITUDE, Fixed
from ..model.scales import Scales
from ..model.statespace import Block
from .base import Kernel, Tangent, check_size, remembered


class _Combination(Kernel):
    parts: tuple[Kernel, ...]
    symbol: str

    def __init__(self, *kernels: Kernel) -> None:
        parts: list[Kernel] = []
        leaves, inputs = [], 0
        for kernel in kernels:
            if not isinstance(kernel, Kernel):
                raise TypeError(
                    f"a kernel can be combined only with another, got {kernel!r}: "
                    "for an offset or a factor use Constant, sigma or the GP's mean"
                )
            merges = type(kernel) is type(self) and kernel.name is None
            parts += kernel.parts if merges else [kernel]  # type: ignore[attr-defined]
            leaves += kernel.leaves()
            inputs = max(inputs, kernel.inputs)
        if not parts:
            raise ValueError(f"a {type(self).__name__} needs at least one kernel")
        vars(self).update(parts=tuple(parts), inputs=inputs, _leaves=leaves)
        names = [k.name for k in parts if k.name and isinstance(k, _Combination)]
        names += [leaf.name for leaf in leaves if leaf.name]
        if names and len(set(names)) < len(names):
            self.components()  # which refuses the repeats that are ambiguous

    def for_inputs(self, count: int) -> Kernel:
        parts = tuple(part.for_inputs(count) for part in self.parts)
        return self._changed(parts=parts, inputs=max(part.inputs for part in parts))

    @remembered
    def spacing(self) -> float:  # type: ignore[override]
        if len(steps := {part.spacing for part in self.parts} - {0.0}) > 1:
            raise ValueError(f"kernels on grids must share one step, got {sorted(steps)}")
        return max(steps, default=0.0)

    @property
    def stationary(self) -> bool:
        return all(part.stationary for part in self.parts)

    def leaves(self) -> list[Any]:
        return list(self._leaves)

    @remembered
    def _leaves(self) -> list[Any]:
        return [leaf for part in self.parts for leaf in part.leaves()]

    def _with_leaves(self, leaves: Iterator[Kernel]) -> Kernel:
        return self._changed(parts=tuple(part._with_leaves(leaves) for part in self.parts))

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and (self.name, self.parts) == (other.name, other.parts)

    __hash__ = Kernel.__hash__

    def __repr__(self) -> str:
        bracket = [isinstance(part, Sum) and part.name is None for part in self.parts]
        texts = [f"({p!r})" if b else repr(p) for p, b in zip(self.parts, bracket, strict=True)]
        text = f" {self.symbol} ".join(texts)
        return text if self.name is None else f"({text}).named({self.name!r})"


class Sum(_Combination):
    """Independent processes added together: ``a + b``. Its terms are in `parts`."""

    symbol = "+"

    @property
    def summands(self) -> tuple[Kernel, ...]:
        return self.parts

    @property
    def state_dim(self) -> int:
        return sum(part.state_dim for part in self.parts)

    @remembered
    def diffuse(self) -> int:  # type: ignore[override]
        return max([part.diffuse for part in self.parts])

    def blocks(self) -> list[Block]:
        blocks = [block for part in self.parts for block in part.blocks()]
        check_size(sum([len(block.drift) for block in blocks]))
        return blocks

    def covariance(self, lag: Array) -> Array:
        return reduce(np.add, (part.covariance(lag) for part in self.parts))

    def matrix(self, s: Array, t: Array) -> Array:
        return reduce(np.add, (part.matrix(s, t) for part in self.parts))

    def between(self, a: Array, b: Array) -> Array:
        return reduce(np.add, (part.between(a, b) for part in self.parts))

    def tangents(self, a: Array, weights: Array) -> list[Tangent]:
        return [tangent for part in self.parts for tangent in part.tangents(a, weights)]

    def guess(self, scales: Scales) -> Kernel:
        return self._changed(parts=tuple(part.guess(scales) for part in self.parts))

    def identified(self) -> Kernel:
        return self._changed(parts=tuple(part.identified() for part in self.parts))

    def refined(self, noise: Any, t: Array, strict: bool = True) -> Kernel:
        return self._changed(parts=tuple(part.refined(noise, t, strict) for part in self.parts))

    def scalable(self) -> bool:
        return all(part.scalable() for part in self.parts)


class Product(_Combination):
    """The product of stationary covariances: ``a * b``. Its factors are in `parts`."""

    symbol = "*"

    def __init__(self, *kernels: Kernel) -> None:
        super().__init__(*kernels)
        for leaf in self.leaves():
            if not leaf.stationary:
                raise ValueError(
                    f"{type(leaf).__name__} cannot be a factor of a product: it is not "
                    "stationary. Add it to the product instead"
                )
            if leaf.spacing:
                raise ValueError(
                    f"{type(leaf).__name__} cannot be a factor of a product: it is defined only "
                    "on a grid. Add it to the product instead"
                )

    @property
    def state_dim(self) -> int:
        return math.prod(part.state_dim for part in self.parts)

    def blocks(self) -> list[Block]:
        factors = [part.blocks() for part in self.parts]
        check_size(math.prod(sum(len(block.drift) for block in blocks) for blocks in factors))
        return reduce(lambda left, right: [a.times(b) for a in left for b in right], factors)

    def covariance(self, lag: Array) -> Array:
        return reduce(np.multiply, (part.covariance(lag) for part in self.parts))

    def between(self, a: Array, b: Array) -> Array:
        return reduce(np.multiply, (part.between(a, b) for part in self.parts))

    def tangents(self, a: Array, weights: Array) -> list[Tangent]:
        factors, found = [part.between(a, a) for part in self.parts], []
        for i, part in enumerate(self.parts):
            found += part.tangents(a, reduce(np.multiply, factors[:i] + factors[i + 1 :], weights))
        return found

    def guess(self, scales: Scales) -> Kernel:
        """One factor takes the data's amplitude, and the others are of order one."""
        scalable = [part.scalable() for part in self.parts]
        main = scalable.index(True) if any(scalable) else 0
        parts = [part.guess(scales.rescaled(1 / scales.sd)) for part in self.parts]
        rest = math.prod(p(np.zeros(p.inputs or ())) for i, p in enumerate(parts) if i != main)
        parts[main] = self.parts[main].guess(scales.rescaled((rest or 1.0) ** -0.5))
        return self._changed(parts=tuple(parts))

    def identified(self) -> Kernel:
        parts = [part.identified() for part in self.parts]
        amplitudes = {
            i: {name: p for name, p in part.parameters().items() if p.kind is AMPLITUDE and p.free}
            for i, part in enumerate(parts)
            if part.scalable()
        }
        loose = [i for i, own in amplitudes.items() if not any(p.constrained for p in own.values())]
        for i in loose[len(loose) == len(amplitudes) :]:
            name, first = next(iter(amplitudes[i].items()))
            parts[i] = parts[i].with_values({name: Fixed(first.value or 1.0)})
        return self._changed(parts=tuple(parts))

    def refined(self, noise: Any, t: Array, strict: bool = True) -> Kernel:
        """Each factor's error is multiplied by the variances of the others."""
        variances, parts = [initial_variance(part) for part in self.parts], []
        for i, part in enumerate(self.parts):
            others = math.prod(variances[:i] + variances[i + 1 :])
            parts.append(part.refined(noise / others, t, strict) if others > 0 else part)
        return self._changed(parts=tuple(parts))

    def scalable(self) -> bool:
        return any(part.scalable() for part in self.parts)


def initial_variance(kernel: Kernel) -> Any:
    """k(0) from the blocks, which unlike the closed form can take symbols."""
    return sum(np.dot(b.loading, np.dot(b.matrices()[2], b.loading)) for b in kernel.blocks())
