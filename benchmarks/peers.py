"""celerite2 and spleaf as functions of log parameters, each used in its fastest sensible way.

Both keep their objects and buffers between calls. The parameters are in the order of ours.
"""

import math

import celerite2
import numpy as np
from celerite2 import backprop, terms
from numba import njit
from numpy.typing import NDArray
from spleaf import cov, term

Array = NDArray[np.float64]

_SPLEAF = {"Matern32": term.Matern32Kernel, "Matern52": term.Matern52Kernel, "SHO": term.SHOKernel}


class Spleaf:
    """A sum of kernels of one kind, with a row of `values` for each."""

    def __init__(self, kind: str, values: Array, t: Array, y: Array, yerr: Array) -> None:
        kernels = {f"k{i}": _SPLEAF[kind](*row) for i, row in enumerate(values)}
        self.cov, self.y = cov.Cov(t, err=term.Error(yerr), **kernels), y

    def __call__(self, x: Array) -> float:
        self.cov.set_param(np.exp(x))
        return self.cov.loglike(self.y)

    def value_and_grad(self, x: Array) -> tuple[float, Array]:
        return self(x), self.cov.loglike_grad()[1] * np.exp(x)


class Celerite:
    """A sum of underdamped SHOs. celerite2 has no exact Matern kernel.

    The gradient calls the compiled passes that its JAX and PyMC back ends wrap, without their
    overhead, and the chain rule from its matrices to the parameters is compiled too.
    """

    def __init__(self, count: int, t: Array, y: Array, yerr: Array) -> None:
        self.t, self.y, self.variance = t, y, yerr**2
        self.gp = celerite2.GaussianProcess(self._kernel(np.zeros(3 * count)))
        n, J = len(t), 2 * count
        self.matrices = {"c": np.empty(J), "a": np.empty(n)}
        self.matrices |= {"U": np.empty((n, J)), "V": np.empty((n, J))}
        self.factored = [np.empty(shape) for shape in (n, (n, J), (n, J, J))]
        self.solved = [np.empty(shape) for shape in ((n, 1), (n, J, 1))]
        self.by_factor = [np.empty(shape) for shape in (n, J, n, (n, J), (n, J))]
        self.by_solve = [np.empty(shape) for shape in (n, J, (n, J), (n, J), (n, 1))]

    @staticmethod
    def _kernel(x: Array) -> terms.Term:
        rows = np.exp(x).reshape(-1, 3).tolist()
        parts = [terms.SHOTerm(sigma=sigma, rho=period, Q=Q) for sigma, period, Q in rows]
        return parts[0] if len(parts) == 1 else terms.TermSum(*parts)

    def __call__(self, x: Array) -> float:
        self.gp.kernel = self._kernel(x)
        self.gp.compute(self.t, diag=self.variance, check_sorted=False)
        return self.gp.log_likelihood(self.y)

    def value_and_grad(self, x: Array) -> tuple[float, Array]:
        t, Y = self.t, self.y[:, None]
        c, a, U, V = self._kernel(x).get_celerite_matrices(t, self.variance, **self.matrices)
        d, W, S = backprop.factor_fwd(t, c, a, U, V, *self.factored)
        Z, F = backprop.solve_lower_fwd(t, c, U, W, Y, *self.solved)
        alpha = Z[:, 0] / d
        value = -0.5 * (alpha @ Z[:, 0] + np.log(d).sum() + len(t) * math.log(math.tau))
        by_Z, by_d = -alpha[:, None], 0.5 * (alpha**2 - 1 / d)
        _, c1, U1, by_W, _ = backprop.solve_lower_rev(t, c, U, W, Y, Z, F, by_Z, *self.by_solve)
        _, c2, by_a, U2, by_V = backprop.factor_rev(
            t, c, a, U, V, d, W, S, by_d, by_W, *self.by_factor
        )
        return value, _chain_rule(np.exp(x), t, U, V, by_a.sum(), c1 + c2, U1, U2, by_V)


@njit(fastmath=True)
def _chain_rule(
    values: Array,
    t: Array,
    U: Array,
    V: Array,
    by_diagonal: float,
    by_c: Array,
    by_U1: Array,
    by_U2: Array,
    by_V: Array,
) -> Array:
    """Each term is exp(-c tau) (a cos(d tau) + b sin(d tau)), and has two columns of U and V."""
    sums = np.zeros((len(by_c) // 2, 3))
    for n in range(len(t)):
        for k in range(len(sums)):
            i, j = 2 * k, 2 * k + 1
            u, v = by_U1[n, i] + by_U2[n, i], by_U1[n, j] + by_U2[n, j]
            sums[k, 0] += u * V[n, i] + v * V[n, j]
            sums[k, 1] += u * V[n, j] - v * V[n, i]
            turn = v * U[n, i] - u * U[n, j] + by_V[n, j] * V[n, i] - by_V[n, i] * V[n, j]
            sums[k, 2] += t[n] * turn
    gradient = np.empty(len(values))
    for k in range(len(sums)):
        sigma, period, Q = values[3 * k : 3 * k + 3]
        f, c = math.sqrt(4 * Q**2 - 1), math.pi / (period * Q)
        log_a, log_b = sigma**2 * (by_diagonal + sums[k, 0]), sigma**2 / f * sums[k, 1]
        log_c, log_d = c * (by_c[2 * k] + by_c[2 * k + 1]), c * f * sums[k, 2]
        gradient[3 * k] = 2 * (log_a + log_b)
        gradient[3 * k + 1] = -log_c - log_d
        gradient[3 * k + 2] = 4 * Q**2 / f**2 * (log_d - log_b) - log_c - log_d
    return gradient
