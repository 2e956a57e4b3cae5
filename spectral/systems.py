"""A stationary model as independent linear systems, each with a density and pure tones.

With s = 2 pi i f in continuous time, or exp(2 pi i f step) on a grid, and T = H (s I - F)^-1,
the two-sided density is T W T*. That is a sum of squares, so that far tails keep their digits.
"""

from __future__ import annotations

import math
import weakref
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..core.problem import Array
from ..inputs import check_positive
from ..kernels import Kernel
from ..model.parameters import require_values
from ..model.statespace import Block
from ..realization.minimal import rescaled
from ..realization.realization import Realization
from .quadrature import cumulative
from .resolvent import add_density

_UNDAMPED = 1 - 1e-11  # a pole's radius
_KNOWN: dict[int, tuple[float | None, list[System]]] = {}  # by identity: a kernel's hash is slow


@dataclass(frozen=True, eq=False)
class System:
    """Drift or transition F, loadings H, noise W and state covariance P; no step if continuous."""

    F: Array
    H: Array
    W: Array
    P: Array
    step: float

    @cached_property
    def _modes(self) -> tuple[Any, Any, Any, Any]:
        """The damped poles; and the undamped ones, with their right and left eigenvectors."""
        from scipy.linalg import eig

        poles, left, right = eig(self.F, left=True)
        pure = np.abs(poles) > _UNDAMPED if self.step else np.full(len(poles), not self.W.any())
        left, right = left[:, pure].conj().T, right[:, pure]
        return poles[~pure], poles[pure], right, np.linalg.solve(left @ right, left)

    def _in_cycles(self, poles: Any) -> Any:
        """Frequency as the imaginary part, and minus the half-width as the real."""
        return (np.log(poles + 1e-300) / self.step if self.step else poles) / math.tau

    def tones(self) -> tuple[Array, Any]:
        """Signed frequencies, and the two-sided power (tones, d, d) at each."""
        _, poles, right, left = self._modes
        power = np.einsum("ik,kj->kij", self.H @ right, left @ self.P @ self.H.T)
        return self._in_cycles(poles).imag, power

    @cached_property
    def _driven(self) -> tuple[Array, Array, Array]:
        """F, H and W for the one-sided density. No noise reaches the modes of the tones."""
        F, W = self.F, 2 * (self.step or 1.0) * self.W
        if self.step:
            _, poles, right, left = self._modes
            F = F - (right * poles @ left).real
        return np.array(F, order="C"), np.array(self.H, order="C"), np.array(W, order="C")

    def density(self, freq: Array, total: Any = None) -> Any:
        """One-sided, without the tones: (freq, d, d). It is added to any `total`."""
        total = np.zeros((len(freq), len(self.H), len(self.H)), complex) if total is None else total
        if self._noisy:
            add_density(*self._driven, float(self.step), freq, total)
        return total

    @cached_property
    def _noisy(self) -> bool:
        return bool(len(self._modes[0]) if self.step else self.W.any())

    def integral(self, freq: Array) -> Any:
        """That of `density` from zero."""
        poles = self._in_cycles(self._modes[0])
        top = 0.5 / self.step if self.step else 1e17 * np.abs(poles).max(initial=0.0)
        return cumulative(self.density, np.abs(poles.imag), np.abs(poles.real), freq.clip(0, top))


def _system(block: Block, step: float) -> System:
    F, W, P = (np.asarray(matrix, float) for matrix in block.matrices())
    H = np.array([block.loading], float)
    if block.spacing:
        return System(np.eye(len(F)) + F * step, H, W * step, P, step)
    if not step:
        return System(F, H, W, P, 0.0)
    from scipy.linalg import expm

    # Van Loan's integral over a short time, doubled: P - A P A' would lose a smooth kernel's noise.
    d, doublings = len(F), max(math.frexp(step * np.abs(F).sum())[1], 0)
    both = expm(np.block([[-F, W], [0 * F, F.T]]) * math.ldexp(step, -doublings))
    A, Q = both[d:, d:].T, both[d:, d:].T @ both[:d, d:]
    for _ in range(doublings):
        A, Q = A @ A, Q + A @ Q @ A.T
    return System(A, H, Q, P, step)


def read_model(model: Any, step: float | None) -> list[System]:
    """The systems of a kernel or realization. They are kept, as integrators ask repeatedly."""
    step = None if step is None else check_positive(step, "step")
    if (known := _KNOWN.get(id(model))) is None or known[0] != step:
        systems = _systems(model, step)
        if known is None:
            weakref.finalize(model, _KNOWN.pop, id(model))
        known = _KNOWN[id(model)] = step, systems
    return known[1]


def _systems(model: Any, step: float | None) -> list[System]:
    if isinstance(model, Realization):
        even = rescaled(model, np.ones(len(model.H)), np.diag(model.P) ** -0.5)
        return [System(even.F, even.H, even.Q, even.P, step or 1.0)]
    if not isinstance(model, Kernel):
        hint = ": pass its kernel" if hasattr(model, "kernel") else ""
        raise TypeError(
            f"model must be a kernel or a realization, got {type(model).__name__}{hint}"
        )
    for name, leaf in model.named_leaves().items():
        if leaf.diffuse:
            raise ValueError(
                f"{name!r} ({type(leaf).__name__}) is not stationary, and so has no spectrum: "
                "leave that term out"
            )
    require_values(model.parameters())
    if model.spacing and step not in (None, model.spacing):
        raise ValueError(f"step must be the kernel's own, {model.spacing:g}, got {step:g}")
    return [_system(block, step or model.spacing) for block in model.blocks()]
