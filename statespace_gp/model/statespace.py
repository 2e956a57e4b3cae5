"""Independent Markov processes whose outputs add up, and their packing for the core.

dx = F x dt + dw,   cov(dw) = W dt,   x(first time) ~ N(0, P),   signal = h' x
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from ..core.problem import BALANCED, INDEFINITE, MODE, SCALED, SCALED_MODE, Array, Model, split
from .tracing import Number, in_proportion


class Block(NamedTuple):
    """One Markov process. Matrices are nested lists or arrays, of floats or symbols.

    Attributes
    ----------
    drift, loading
        F and h.
    diffusion, initial
        W and P. Left out, the states are stationary, uncorrelated and of unit variance: P = I
        and W = -(F + F'). Those coordinates are the most accurate.
    diffuse
        How many leading states are the value and derivatives of a polynomial with a flat prior.
    spacing
        If positive, the process exists only on a grid with this step. Use `Block.discrete`.
    """

    drift: Any
    loading: Any
    diffusion: Any = None
    initial: Any = None
    diffuse: int = 0
    spacing: float = 0.0

    @classmethod
    def chain(cls, couplings: Sequence[Number], damping: Number, loading: Any) -> "Block":
        """Schwarz's form: each state drives its neighbours, and the last is damped by noise."""
        size = len(couplings) + 1
        drift = [[0.0] * size for _ in range(size)]
        for i, coupling in enumerate(couplings):
            drift[i][i + 1], drift[i + 1][i] = coupling, -coupling
        drift[-1][-1] = -damping
        return cls(drift, loading)

    @classmethod
    def discrete(
        cls, transition: Any, loading: Any, noise: Any, initial: Any, spacing: float = 1.0
    ) -> "Block":
        """x[n + 1] = transition x[n] + w[n], where w has covariance `noise`."""
        drift = (np.asarray(transition) - np.eye(len(transition))) / spacing
        return cls(drift, loading, np.asarray(noise) / spacing, initial, 0, spacing)

    def matrices(self) -> tuple[Any, Any, Any]:
        """F, W and P as arrays."""
        F = np.asarray(self.drift)
        if self.diffusion is None:
            return F, -(F + F.T), np.eye(len(F))
        return F, np.asarray(self.diffusion), np.asarray(self.initial)

    def times(self, other: "Block") -> "Block":
        """The block whose covariance is the product of two stationary blocks' covariances."""
        (F1, W1, P1), (F2, W2, P2) = self.matrices(), other.matrices()
        drift = _kron(F1, np.eye(len(F2))) + _kron(np.eye(len(F1)), F2)
        loading = [a * b for a in self.loading for b in other.loading]
        if sensitivities := [block.diffusion for block in (self, other) if type(block) is Mode]:
            return Mode(drift, loading, sum(sensitivities), _kron(P1, P2))
        if self.diffusion is None and other.diffusion is None:
            return Block(drift, loading)
        diffusion = _kron(W1, P2) + _kron(P1, W2)
        return Block(drift, loading, diffusion, _kron(P1, P2), 0, self.spacing or other.spacing)


def _kron(a: Array, b: Array) -> Array:
    """`np.kron` for square matrices, in a tenth of its time."""
    return (a[:, None, :, None] * b[:, None, :]).reshape(len(a) * len(b), -1)


class Mode(Block):
    """A term h' exp(F tau) P h of a covariance, whose own P may be indefinite.

    Its `diffusion` is one number, its sensitivity. `core.problem` says what modes can serve for.
    """

    __slots__ = ()

    @classmethod
    def of(
        cls, pole: Sequence[Number], weight: Sequence[Number], sd: Number, sensitivity: Number = 0.0
    ) -> "Mode":
        """sd^2 Re(weight exp(pole tau)). Each complex number is its real and imaginary parts."""
        (real, imag), (a, b) = pole, weight
        if imag == 0:
            return cls([[real]], [sd], sensitivity, [[a]])
        return cls([[real, -imag], [imag, real]], [sd, 0.0], sensitivity, [[a, b], [b, -a]])


class StateSpace(NamedTuple):
    """dx = F x dt + dw with cov(dw) = W dt, and f = H x.

    P is the stationary covariance, so that k(tau) = H expm(F tau) P H' for tau >= 0. It is zero
    in the states of a trend. Shapes are (d, d), and (1, d) for H.
    """

    F: Array
    W: Array
    H: Array
    P: Array


@lru_cache(16)
def _places(sizes: tuple[int, ...]) -> tuple[Array, ...]:
    """The blocks' edges; and where F, its transpose, W and P's diagonal lie in the flat matrix."""
    edges = np.array([0, *accumulate(sizes)], np.uint32)
    d, owner = int(edges[-1]), np.repeat(np.arange(len(sizes)), sizes)
    rows, columns = np.nonzero(owner[:, None] == owner)
    drift, mirrored = rows * (d + 2) + columns, columns * (d + 2) + rows
    return edges, drift, mirrored, drift + d * (d + 2), drift[rows == columns] + 2 * d * (d + 2)


class Packed:
    """Blocks in the core's form. With ``dtype=object`` they may hold symbols.

    The first block with the most diffuse states gives them to the whole sum: others start at zero.
    """

    def __init__(self, blocks: Sequence[Block], dtype: type = float) -> None:
        # One assignment from a list takes as long as one block's would.
        sizes, entries, loading = [], [], []
        for block in blocks:
            sizes.append(len(drift := block.drift))
            loading.extend(block.loading)
            for row in drift.tolist() if type(drift) is np.ndarray else drift:
                entries.extend(row)
        self.edges, in_F, mirrored, in_W, in_P = _places(tuple(sizes))
        d = sum(sizes)
        values: Array = np.zeros((3 * d + 1, d + 2), dtype)
        self.values, flat = values, values.ravel()
        flat[in_F] = drift = np.array(entries, dtype)
        flat[in_W], flat[in_P] = -drift - flat[mirrored], 1.0
        values[-1, :d] = loading
        self.support = values[-1].nonzero()[0].astype(np.uint32)

        self.order = self.level = stop = 0
        self.growth: list[tuple[Number, int]] = []  # of the trends' variance, by powers of time
        marks = []
        for block, size in zip(blocks, sizes, strict=True):
            first, stop = stop, stop + size
            scaled = dtype is object and in_proportion(values[first:stop, first:stop].flat)
            if block.diffusion is None:
                marks.append(SCALED if scaled else BALANCED)
            else:
                values[d + first : d + stop, first:stop] = block.diffusion
                values[2 * d + first : 2 * d + stop, first:stop] = block.initial
                mode = SCALED_MODE if scaled else MODE
                marks.append(mode if type(block) is Mode else block.spacing)
            if block.diffuse:
                self.growth += [(values[d + first + i, first + i], 2 * i + 1) for i in range(size)]
                if block.diffuse > self.order:
                    self.order, self.level = block.diffuse, first
        self.spacing = np.array(marks)

    def model(self, noise: Number = 0.0, mean: Number = 0.0, step: float = 0.0) -> Model:
        """A new model. `noise` is a variance, and `step` a typical gap between times."""
        values, order, level = self.values.copy(), self.order, self.level
        d = values.shape[1] - 2
        values[-1, d], values[-1, d + 1] = noise, mean
        start = np.zeros((d, order + 1))
        if order:
            for i in range(order):
                start[level + i, i] = -1.0
            # A flat prior absorbs this, and it lets the first point be observed without noise.
            values[2 * d + level, level] += sum([w * step**power for w, power in self.growth])
        return Model(self.edges, self.spacing, self.support, start, values)


def assemble(
    blocks: Sequence[Block], noise: Number = 0.0, mean: Number = 0.0, step: float = 0.0
) -> Model:
    """Pack blocks for one use."""
    return Packed(blocks).model(noise, mean, step)


def require_covariances(model: Model) -> None:
    """Raise a ValueError if a block's W or P has a negative eigenvalue, which the core refuses."""
    _, W, P, *_ = split(model.values)
    names = "diffusion (-(drift + drift.T) if it is left out)", "initial covariance"
    for b, (first, stop) in enumerate(pairwise(model.edges)):
        for name, whole in zip(names, (W, P), strict=True):
            if np.isfinite(matrix := whole[first:stop, first:stop]).all():
                least = np.linalg.eigvalsh(matrix)[0]
                if least < -INDEFINITE * np.linalg.norm(matrix, np.inf):
                    raise ValueError(
                        f"the {name} of the kernel's block {b} must be positive semidefinite, "
                        f"but has the eigenvalue {least:.3g}"
                    )
