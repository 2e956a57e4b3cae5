"""Notices when coefficients with flat priors can grow without limit, and so have no posterior."""

from typing import Any

import numpy as np

from ...inputs import Data

_ROWS = 300  # constraints that are added at once
_SLACK = 1e-7


def check_separation(data: Data, order: int, preferences: Any) -> None:
    """Look for coefficients b, whose effect f = B b no observation dislikes and some prefer.

    `preferences` is the sparse D for which D f >= 0 says that. A linear programme on a few of its
    rows finds a b, and the rows that object most to that one are added, until none does.
    """
    from scipy import sparse
    from scipy.optimize import linprog

    X, names = data.observed.X, ["the Trend"] * order
    names += [f"X's column {name!r}" for name in data.schema.regressors]
    basis = np.hstack([data.polynomials(order), *([] if X is None else [X])])
    if len(basis) < len(names) or (order and np.linalg.matrix_rank(basis[:, :order]) < order):
        return  # the solver has a better message
    basis, root = np.linalg.qr(basis)
    copies = sparse.identity(preferences.shape[1] // len(basis))
    effects = (preferences @ sparse.kron(copies, basis * np.sqrt(len(basis)))).tocsr()
    gain = np.ravel(effects.sum(axis=0)) / len(basis)
    rows = np.arange(0, effects.shape[0], effects.shape[0] // _ROWS + 1)
    while True:
        b = linprog(-gain, -effects[rows], np.zeros(len(rows)), bounds=(-1, 1)).x
        if b is None or (margins := effects @ b).max() < 1e3 * _SLACK:
            return
        margins[rows] = 0.0
        if margins.min() > -_SLACK:
            break
        rows = np.union1d(rows, np.argsort(margins)[:_ROWS])
    sizes = (
        np.linalg.solve(root, b.reshape(-1, len(names)).T) * np.linalg.norm(root, axis=0)[:, None]
    )
    sizes = np.ptp(sizes, axis=1) if sizes.shape[1] > 1 else np.abs(sizes[:, 0])
    blamed = dict.fromkeys(n for n, s in zip(names, sizes, strict=True) if s > 1e-3 * sizes.max())
    raise ValueError(
        f"there is no posterior, because {' with '.join(blamed)} can separate classes or zero "
        "counts perfectly, and has a flat prior: drop it, or use a stationary kernel in its place"
    )
