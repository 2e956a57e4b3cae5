"""Maximum likelihood over all the matrices of z[n+1] = A z[n] + B e[n], y[n] = C z[n] + D e[n].

The core sees the state (z[n], e[n]), whose covariance is P = A P A' + B B' beside the identity.
"""

import math
import warnings

import numpy as np

from ...core.passes import solve
from ...core.problem import Array, split
from ...model.statespace import Block
from ...realization.factors import full_root, lyapunov, radius, symmetric
from ...realization.forms import Innovations
from ...realization.minimal import from_shocks
from ...realization.realization import Realization
from ...solvers.outputs import lower, unroll

_ROUNDS = 20
_ITERATIONS = 100


class Likelihood:
    """A function of the matrix [A B 0; C D mean], given standardised values."""

    def __init__(self, values: Array) -> None:
        self.series, self.d = unroll(values), values.shape[1]

    def __call__(self, system: Array) -> tuple[float, Array]:
        """The log-likelihood, up to a constant, and its gradient."""
        m, k = len(system), len(system) - self.d
        F, Q, gradient = np.zeros((m, m)), np.zeros((m, m)), np.zeros(system.shape)
        F[:k], Q[k:, k:] = system[:k, :-1], np.eye(self.d)
        if not radius(F) < 1 - 1e-12:
            return -math.inf, gradient
        P = lyapunov(F, Q)
        model = lower(Block.discrete(F, system[k:, :-1], Q, P), mean=system[k:, -1])
        found = solve(model, self.series, gradient=True)
        deviance, slopes = found.deviance, found.gradient
        if not math.isfinite(deviance + slopes.sum()):
            return -math.inf, gradient
        by_F, _, by_P, by_loading, _, by_mean = split(slopes)
        through_P = 2 * lyapunov(F.T, symmetric(by_P)) @ F @ P
        gradient[:k, :-1] = (by_F + through_P)[:k]
        gradient[k:, :-1], gradient[k:, -1] = by_loading, by_mean
        return -0.5 * deviance, gradient


def maximise(model: Realization, values: Array) -> tuple[Realization, Array]:
    """Climb from a standardised model of zero mean; give the best model and mean."""
    likelihood, mean = Likelihood(values), np.zeros(values.shape[1])
    for _ in range(_ROUNDS):
        system, gain = _climb(likelihood, model.innovations(), mean, len(values))
        if gain > 0:
            k = model.order
            model = from_shocks(system[:k, :k], system[k:, :k], system[:, k:-1])
            mean = system[k:, -1]
        if gain < 1e-3:
            break
    else:
        warnings.warn(
            f"the likelihood was still rising after {_ROUNDS * _ITERATIONS:,} steps: the order "
            "may be too high. Call refine again to go on",
            stacklevel=3,
        )
    return model, mean


def _climb(likelihood: Likelihood, form: Innovations, mean: Array, n: int) -> tuple[Array, float]:
    """Take some steps, in coordinates where the curvature is about the same in all directions."""
    from scipy.optimize import minimize

    (d, k), D = form.C.shape, full_root(form.covariance)
    start = np.block([[form.A, form.K @ D, np.zeros((k, 1))], [form.C, D, mean[:, None]]])
    # A change in the equation of z moves later prediction errors through the predictor's filter.
    closed, white = form.A - form.K @ form.C, np.linalg.solve(D, form.C)
    closed *= 0.99 / max(radius(closed), 0.99)
    effect = lyapunov(closed.T, white.T @ white)
    units = np.block([[np.linalg.inv(full_root(effect)).T, form.K @ D], [np.zeros((d, k)), D]])
    level = np.eye(d) + form.C @ np.linalg.solve(np.eye(k) - form.A, form.K)
    mean_units = np.clip(np.linalg.norm(level @ D, axis=1), 0.1 * np.linalg.norm(D, axis=1), n**0.5)

    def system(u: Array) -> Array:
        move = np.column_stack([units @ u[d:].reshape(k + d, -1), np.zeros(k + d)])
        move[k:, -1] = mean_units * u[:d]
        return start + move / math.sqrt(n)

    def downhill(u: Array) -> tuple[float, Array]:
        value, slope = likelihood(system(u))
        pulled = np.append(mean_units * slope[k:, -1], units.T @ slope[:, :-1]) / math.sqrt(n)
        return (first - value if value > -math.inf else 1.0), -pulled  # finite, to step back from

    if (first := likelihood(start)[0]) == -math.inf:
        raise ValueError("refine needs a model that gives y a density, with no undamped tones")
    options = {"maxiter": _ITERATIONS, "maxcor": 50, "ftol": 0.0, "gtol": 1e-3}
    found = minimize(
        downhill, np.zeros(d + (k + d) ** 2), jac=True, method="L-BFGS-B", options=options
    )  # type: ignore[call-overload]
    return system(found.x), -float(found.fun)
