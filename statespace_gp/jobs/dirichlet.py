"""Linear prediction when the rows z = (x, y) come from an unknown distribution P.

P has a Dirichlet-process prior with mass M about a guess P0. After n rows its mean is
p P0 + (1 - p) (their empirical distribution), where p = M / (M + n). The best linear predictor
follows from that mixture's second moments (Cifarelli, Muliere and Scarsini).
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core.problem import Array
from ..inputs import check_count, check_positive, read_rng
from ..inputs.checks import as_floats, is_pandas, refuse
from ..inputs.design import codes, levels_of, per_row, table

_ATOMS = 1000  # stand for a guess that is known only by its moments


@dataclass(frozen=True, eq=False)
class LinearPredictor:
    """The result of `dirichlet_predictor`.

    Attributes
    ----------
    coef : ndarray, shape (k,)
    prior_weight : float
        p, the share of the moments that comes from the guess.
    """

    coef: Array
    prior_weight: float
    _mass: float = field(repr=False)
    _rows: Array = field(repr=False)
    _moments: Array = field(repr=False)
    _atoms: Array | None = field(repr=False)
    _columns: list[str] = field(repr=False)  # their names, if X had any

    def predict(self, X: Any) -> Array:
        """Predict y at rows of shape (m, k). With lags, each row has the latest value first."""
        if self._columns and (isinstance(X, dict) or is_pandas(X, "DataFrame")):
            given = table(X, len(X[next(iter(X))]))
            if absent := [name for name in self._columns if name not in given]:
                raise ValueError(f"X needs the columns {self._columns}, but lacks {absent[0]!r}")
            X = np.column_stack([given[name] for name in self._columns])
        rows, size = np.asarray(X, float), len(self.coef)
        rows = rows.reshape((-1, 1) if size == 1 else (1, -1)) if rows.ndim < 2 else rows
        if rows.shape[1:] != (size,):
            raise ValueError(f"X must have shape (m, {size}), got {rows.shape}")
        return rows @ self.coef

    def sample(self, size: int = 1000, rng: Any = None) -> Array:
        """Draw P by Dirichlet weights, and give each draw's best coefficients: shape (size, k).

        A guess that was given by its moments is taken to be normal.
        """
        rng, rows = read_rng(rng), self._rows
        shapes = np.ones(len(rows))
        if self._mass:
            atoms = self._normal_atoms(rng) if self._atoms is None else self._atoms
            rows = np.vstack([rows, atoms])
            shapes = np.append(shapes, np.full(len(atoms), self._mass / len(atoms)))
        weights = (rng.gamma(shapes) for _ in range(check_count(size, "size")))
        return np.array([_least_squares(rows * np.sqrt(w)[:, None])[0] for w in weights])

    def _normal_atoms(self, rng: np.random.Generator) -> Array:
        """Normal points with exactly the guess's moments. A column of ones in X stays so."""
        ones = np.flatnonzero((self._rows == 1).all(axis=0) & (self._moments.diagonal() == 1))
        mean = self._moments[ones[0]] if len(ones) else np.zeros(len(self._moments))
        normal = rng.standard_normal((_ATOMS + len(mean), len(mean)))
        white = np.linalg.qr(normal - normal.mean(axis=0))[0] * math.sqrt(len(normal))
        return mean + white @ _root(self._moments - np.outer(mean, mean))


def dirichlet_predictor(
    X: Any,
    y: Any = None,
    *,
    mass: float = 0.0,
    prior_moments: Any = None,
    prior_sample: Any = None,
    lags: int | None = None,
) -> LinearPredictor:
    """The best linear predictor of y from random inputs, between least squares and a prior guess.

    Parameters
    ----------
    X : array_like, shape (n, k)
        Add a column of ones for an intercept. With `lags` it is the series, and y is left out.
    y : array_like, shape (n,)
        Rows with a missing value are left out.
    mass : float
        How many rows the guess is worth. Zero gives least squares.
    prior_moments : array_like, shape (k + 1, k + 1), optional
        E[z z'] under the guess, for z = (x, y).
    prior_sample : array_like, shape (m, k + 1), optional
        Or draws of z from it.
    lags : int, optional
        Predict each value of the series from this many before it, the latest first.

    Examples
    --------
    >>> dirichlet_predictor([1.0, 1.0], [3.0, 5.0], mass=2, prior_moments=np.eye(2)).coef
    array([2.])
    """
    mass, rows = check_positive(mass, "mass", zero=True), _read_rows(X, y, lags)
    size, atoms = rows.shape[1], None
    if prior_sample is not None and prior_moments is None:
        atoms = _read_matrix(prior_sample, "prior_sample", (max(len(prior_sample), 1), size))
        prior_moments = atoms.T @ atoms / len(atoms)
    elif prior_sample is not None or (mass and prior_moments is None):
        raise ValueError("give the prior guess as either prior_moments or prior_sample")
    moments = np.zeros((size, size))
    if prior_moments is not None:
        moments = _read_matrix(prior_moments, "prior_moments", (size, size))
    guess = _root(moments)
    if (np.abs(guess.T @ guess - moments) > 1e-8 * np.outer(*[np.hypot.reduce(guess)] * 2)).any():
        raise ValueError("prior_moments must be symmetric and positive semidefinite")
    coef, rank = _least_squares(np.vstack([rows, math.sqrt(mass) * guess]))
    if rank < size - 1:
        raise ValueError(
            "X's columns are collinear, or too few rows are complete, even with the guess"
        )
    named = lags is None and (isinstance(X, dict) or is_pandas(X, "DataFrame"))
    columns = list(table(X, len(y))) if named else []
    return LinearPredictor(coef, mass / (mass + len(rows)), mass, rows, moments, atoms, columns)


@dataclass(frozen=True, eq=False)
class GroupMeans:
    """The result of `dirichlet_groups`.

    Attributes
    ----------
    means : dict
        The posterior mean of each group's distribution.
    centre, centre_sd : float
        The posterior of the mean that the guesses share.
    """

    means: dict[str, float]
    centre: float
    centre_sd: float


def dirichlet_groups(
    y: Any,
    group: Any,
    *,
    mass: float,
    sd: float | None = None,
    prior_mean: float = 0.0,
    prior_sd: float = math.inf,
) -> GroupMeans:
    """Shrink group means towards each other, by a mixture of products of Dirichlet processes.

    Each group's guess is Normal(centre, `sd`), and the centre is Normal(`prior_mean`, `prior_sd`).
    Only a group's distinct values are draws from its guess, so ties count once for the centre.
    By default `sd` is that of the distinct values.
    """
    values, mass = as_floats(y, "y"), check_positive(mass, "mass", zero=True)
    refuse(np.isinf(values), values, "y", "be finite or missing")
    seen, group = ~np.isnan(values), per_row(group, len(values), "group")
    labels = levels_of(group, seen)
    index = codes(group, labels)
    refuse((index < 0) & seen, np.asarray(group), "group", "not be missing")
    values, index = values[seen], index[seen]
    distinct = np.unique(np.column_stack([index, values]), axis=0)[:, 1]
    if sd is None and len(distinct) > 1:
        sd = float(distinct.std(ddof=1))
    if not (len(values) and sd and 0 < sd < math.inf and prior_sd > 0):
        raise ValueError(
            "y needs observed values that differ, and sd and prior_sd must be positive"
        )
    precision = len(distinct) / sd**2 + prior_sd**-2
    centre = float(distinct.sum() / sd**2 + prior_mean * prior_sd**-2) / precision
    means = (mass * centre + np.bincount(index, values)) / (mass + np.bincount(index))
    return GroupMeans(dict(zip(labels, means.tolist(), strict=True)), centre, precision**-0.5)


def _least_squares(rows: Array) -> tuple[Array, int]:
    """Regress the last column on the others, whatever their units; give the rank too."""
    lengths = np.linalg.norm(rows[:, :-1], axis=0).clip(1e-300)
    coef, _, rank, _ = np.linalg.lstsq(rows[:, :-1] / lengths, rows[:, -1], 1e-13)
    return coef / lengths, int(rank)


def _root(moments: Array) -> Array:
    """R with R'R = moments, if they are semidefinite."""
    sds = np.sqrt(np.abs(moments.diagonal())).clip(1e-150)
    values, vectors = np.linalg.eigh(moments / np.outer(sds, sds))
    return np.sqrt(values.clip(0))[:, None] * vectors.T * sds


def _read_matrix(values: Any, name: str, shape: tuple[int, int]) -> Array:
    matrix = np.array(values, float)
    if matrix.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, for z = (x, y), got {matrix.shape}")
    refuse(~np.isfinite(matrix).all(axis=1), matrix, name, "be finite")
    return matrix


def _read_rows(X: Any, y: Any, lags: int | None) -> Array:
    if (y is None) == (lags is None):
        raise ValueError("give either X and y, or one series and lags")
    target = as_floats(X if y is None else y, "y")
    if lags is None:
        given = table(X, len(target)).items()
        rows = np.column_stack([*(as_floats(c, f"X's column {k!r}") for k, c in given), target])
    elif check_count(lags, "lags") < len(target):
        windows = np.lib.stride_tricks.sliding_window_view(target, lags + 1)
        rows = np.roll(windows[:, ::-1], -1, axis=1)
    else:
        raise ValueError(f"lags must be fewer than the {len(target)} values, got {lags}")
    refuse(np.isinf(rows).any(axis=1), rows, "X and y", "be finite or missing")
    return rows[~np.isnan(rows).any(axis=1)]
