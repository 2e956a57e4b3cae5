"""The coefficients that have flat priors: a trend's polynomial, and those of `X`.

With p such columns B, the diffuse likelihood times |B'B|^1/2 (2 pi)^(p/2) is the density of the
n - p coordinates of y that are orthogonal to B. Models with other columns leave out other
coordinates, so their diffuse likelihoods cannot be compared.

`completion` gives the p coordinates along B a density too: independent normals, so wide that
each could hold all of the variance of y. That is Zellner's g-prior, put on the least-squares
estimates. The product is a density of all of y, and the parameters' posterior is unchanged.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from ...core.problem import Array
from ...inputs import Data
from ...solvers.base import Solver, by_group
from ..objective import Objective

if TYPE_CHECKING:
    from ..gp import GP

LEVEL_WIDTH = 5.0  # of the prior for a constant, in standard deviations of the data


def columns(data: Data, order: int, scale: Array | float = 1.0) -> Array:
    """B at the observed rows, in time order."""
    X, _, exposure = design = data.observed
    if not order:
        return np.empty((len(data.t), 0)) if X is None else X
    elapsed = data.t - data.t[0] - (0.0 if exposure is None else exposure / 2)
    powers = np.vander(elapsed, order, True) / [math.factorial(k) for k in range(order)]
    powers *= np.reshape(by_group(scale, design), (-1, 1))
    return powers if X is None else np.hstack([powers, X])


def completion(gp: GP, solver: Solver) -> float:
    """What makes a diffuse log-likelihood a log density."""
    B, values = (
        columns(solver.guide, gp.kernel.diffuse, gp.process(solver.data).scale),
        solver.guide.y,
    )
    if not B.size:
        return 0.0
    basis, root = np.linalg.qr(B)
    unit = math.sqrt(len(values)) * (values.std() or abs(values.mean()) or 1.0)
    along = basis.T @ (values - values.mean()) / unit
    has_level = np.allclose(basis @ basis.sum(axis=0), 1.0)
    volume = np.log(np.abs(np.diag(root)) / unit).sum() - has_level * math.log(LEVEL_WIDTH)
    return float(volume - 0.5 * along @ along)


def leverage(objective: Objective, mean: str) -> float:
    """How many times less the data say about a mean, because the columns nearly hold it."""
    data = objective.solver.guide
    if data.design.X is None:
        return 1.0
    members = np.ones(len(data.t))
    if data.schema.groups:
        members *= data.observed.group == data.schema.groups.index(mean[len("mean[") : -1])
    basis = np.linalg.qr(columns(data, objective.gp.kernel.diffuse))[0]
    return float(np.linalg.norm(members) / np.linalg.norm(members - basis @ (members @ basis)))
