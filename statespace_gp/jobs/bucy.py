"""The steady state of the Kalman-Bucy filter, which watches a signal without pause.

    dx = F x dt + dw,   cov(dw) = W dt,   dz = H x dt + noise dB

The error covariance P solves  F P + P F' + W = P H' H P / noise^2,  and the estimate follows
dm = F m dt + K (dz - H m dt)  with the gain  K = P H' / noise^2.
"""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.problem import Array, split
from ..inputs import check_positive
from ..inputs.checks import as_floats, check_finite
from ..kernels import Kernel
from ..model.statespace import assemble

_TOLERANCE = 1e-7  # of the last correction to P, relative to P
_MOST_STEPS = 20


@dataclass(frozen=True, eq=False, repr=False)
class SteadyState:
    """The Kalman-Bucy filter after an infinitely long record.

    Attributes
    ----------
    variance, smoothed_variance : float
        Of the error in the signal, given its past, and given its past and future.
    F, H, gain, covariance : ndarray, shapes (d, d), (1, d), (d, 1) and (d, d)
        The filter, and its error covariance P. The states are those of ``kernel.state_space()``,
        less terms with no driving noise, which are known exactly by then. Several trends share
        one level and slope, since only their sum is seen.
    """

    variance: float
    smoothed_variance: float
    F: Array
    H: Array
    gain: Array
    covariance: Array

    @property
    def poles(self) -> NDArray[Any]:
        """The eigenvalues of F - K H: the rates at which the filter forgets."""
        return np.sort_complex(np.linalg.eigvals(self.F - self.gain @ self.H))

    def response(self, freq: Any) -> NDArray[np.complex128]:
        """The transfer function from the record to the estimate, at cycles per time unit."""
        freq = as_floats(freq, "freq")
        check_finite(freq, "freq")
        closed, identity = self.F - self.gain @ self.H, np.eye(len(self.F))
        states = (np.linalg.solve(1j * math.tau * f * identity - closed, self.gain) for f in freq)
        return np.array([(self.H @ state).item() for state in states], complex)

    def __repr__(self) -> str:
        return (
            f"<SteadyState of {len(self.F)} states: error sd {self.variance**0.5:.4g} filtered, "
            f"{self.smoothed_variance**0.5:.4g} smoothed>"
        )


def kalman_bucy(kernel: Kernel, noise: float) -> SteadyState:
    """The best that a continuous record of the signal in white noise can achieve.

    Parameters
    ----------
    kernel : Kernel
        In continuous time, with every parameter given.
    noise : float
        The sd of the noise averaged over one time unit. Samples every h time units with errors
        of sd ``noise / sqrt(h)`` approach this filter as h goes to zero.

    Examples
    --------
    >>> from statespace_gp import kernels as K
    >>> kalman_bucy(K.Trend(1, sigma=2.0), noise=0.5)
    <SteadyState of 1 states: error sd 1 filtered, 0.7071 smoothed>
    """
    from scipy.linalg import solve_continuous_lyapunov

    if not isinstance(kernel, Kernel):
        raise TypeError(f"kernel must come from statespace_gp.kernels, got {kernel!r}")
    noise = check_positive(noise, "noise")
    F, W, H = _uncertain_part(kernel)
    if not len(F):
        return SteadyState(0.0, 0.0, F, H, H.T, F)
    C = H / noise
    P, sd = _solve_riccati(F, W, C)
    # The smoother's adjoint, in the coordinates where P has a unit diagonal.
    closed, seen = (F - P @ C.T @ C) * sd / sd[:, None], C * sd
    adjoint, shared = solve_continuous_lyapunov(closed.T, -seen.T @ seen), H @ P / sd
    variance = (H @ P @ H.T).item()
    smoothed = variance - (shared @ adjoint @ shared.T).item()
    return SteadyState(variance, smoothed, F, H, P @ C.T / noise, P)


def _uncertain_part(kernel: Kernel) -> tuple[Array, Array, Array]:
    """F, W and H without the modes that rule out a stable filter: undriven or unseen ones."""
    kernel.state_space()  # explains missing values and grids
    blocks = [block for block in kernel.blocks() if block.matrices()[1].any()]
    if not blocks:
        return np.empty((0, 0)), np.empty((0, 0)), np.empty((1, 0))
    model = assemble(blocks)
    F, W, _, H, _, _ = split(model.values)
    owner = int(model.edges[np.argmax([block.diffuse for block in blocks])])
    merge, kept = np.eye(len(F)), np.ones(len(F), bool)
    for block, first in zip(blocks, model.edges.tolist(), strict=False):
        for i in range(block.diffuse if first != owner else 0):
            merge[owner + i, first + i], kept[first + i] = 1.0, False
    merge = merge[kept]
    return (merge @ F)[:, kept], merge @ W @ merge.T, H[:, kept]


@np.errstate(all="ignore")
def _solve_riccati(F: Array, W: Array, C: Array) -> tuple[Array, Array]:
    """P and the roots of its diagonal: scipy's answer in balanced units, then Newton's steps."""
    from scipy.linalg import matrix_balance, solve_continuous_are, solve_sylvester

    d = len(F)
    hamiltonian, (scales, _) = matrix_balance(
        np.block([[F, W], [C.T @ C, -F.T]]), permute=False, separate=True
    )
    rate, sd = np.abs(np.linalg.eigvals(hamiltonian)).max(), np.sqrt(scales[:d] / scales[d:])
    with suppress(np.linalg.LinAlgError, ValueError):
        A, Q = F * sd / sd[:, None] / rate, W / np.outer(sd, sd) / rate
        P = solve_continuous_are(A.T, (C * sd).T / rate**0.5, Q, 1.0) * np.outer(sd, sd)
        for _ in range(_MOST_STEPS):
            sd, gain = np.sqrt(np.abs(P.diagonal())), P @ C.T
            closed = (F - gain @ C) * sd / sd[:, None]
            residual = (F @ P + P @ F.T + W - gain @ gain.T) / np.outer(sd, sd)
            step = solve_sylvester(closed, closed.T, -residual)
            P = P + 0.5 * (step + step.T) * np.outer(sd, sd)
            settled = abs(C @ (P @ C.T - gain)) < _TOLERANCE * (C @ gain)
            stable = np.linalg.eigvals(closed).real.max() < 0
            if settled and stable and abs(step).max() < _TOLERANCE:
                return P, sd
    raise ValueError(
        "the kernel's rates and this noise span too many orders of magnitude for the Riccati "
        "equation to be solved in double precision"
    )
