"""The posterior over power laws, with Whittle's likelihood and Laplace's approximation.

    log f(w) = c[0] - slope log g(w) + sum of c[k] cos(k w),   g(w) = w or 2 sin(w / 2)

A rational spectrum can follow one only with a pole and a zero for each decade, and ripples between
them. The law levels off below the lowest frequency that the series can show.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from ..core.problem import Array
from ..inference.gp import GP
from .arma.chain import Target
from .arma.likelihood import evaluate
from .arma.starts import levinson
from .arma.whittle import approximate
from .atlas import Point
from .draws import Draws
from .quadrature import cumulative

_TERMS = (0, 1, 2, 4, 8)  # cosines, whose coefficients have prior sds of 1 / k
_LAGS = 48
_SLOPE = (1.0, 1.5)  # a normal prior


def _basis(w: Array, size: int) -> Array:
    """Rows for the slopes of the two laws, and then for each c[k]."""
    laws = -np.log(np.hypot([w, 2 * np.sin(w / 2)], 1 / size))
    return np.vstack([laws, np.cos(np.outer(np.arange(_TERMS[-1] + 1), w))])


@dataclass(frozen=True, eq=False)
class PowerLawDraws(Draws):
    """A power law has no state-space form, so `rational` draws stand in for it in time."""

    coefficients: Array
    size: int  # of the series
    rational: Draws

    def __len__(self) -> int:
        return len(self.coefficients)

    def density(self, freq: Array, rows: Any) -> Array:
        return 2 * np.exp(self.coefficients[rows] @ _basis(math.tau * freq, self.size))

    def resonances(self, row: int) -> tuple[Array, Array]:
        return np.array([0.0, 0.5]), np.array([1 / (math.tau * self.size), 0.1])

    def model(self, row: int, step: float, sd: float) -> GP:
        return self.rational.model(row * len(self.rational) // len(self), step, sd)


class PowerLawFit:
    """The modes for one complete series. `near` are ARMA models that fit it well.

    Attributes
    ----------
    log_evidence : float
        On the scale of the exact likelihood, by its difference from Whittle's for those models or
        for an autoregression like the law. Either can mislead, so the lower counts.
    """

    def __init__(self, target: Target, near: Sequence[Point]) -> None:
        from scipy.special import logsumexp

        (cosine, sine, self.counts, self.power), self.size = target.bins, len(target.series.y)
        self.basis = _basis(np.arctan2(sine, cosine), self.size)
        self.modes = [self._climb(law, terms) for law, terms in product(range(2), _TERMS)]
        heights, half = np.array([mode[0] for mode in self.modes]), self.counts.sum() / 2
        self.weights = np.exp(heights - logsumexp(heights))
        models = [(u := self._autoregression(), len(u)), *near]
        own, *others = (
            evaluate(target.series, *model).log_likelihood - approximate(target.bins, *model)
            for model in models
        )
        constant = min(own, np.median(others)) - math.lgamma(half) - half * math.log(2)
        self.log_evidence = float(logsumexp(heights) - math.log(len(heights)) + constant)

    def _autoregression(self) -> Array:
        """The vector u of one that is close to the most probable spectrum."""
        (_, used, mode, _), lags = self.modes[self.weights.argmax()], min(self.size // 2, _LAGS)

        def waves(freq: Array) -> Array:
            logs = mode @ _basis(math.tau * freq, self.size)[used]
            return np.exp(logs - logs.max())[:, None] * np.cos(
                math.tau * np.outer(freq, range(lags + 1))
            )

        edges = np.linspace(0, 0.5, lags)
        return levinson(
            cumulative(waves, np.zeros(1), np.array([0.1 / self.size]), edges)[-1], lags
        )

    def _climb(self, law: int, terms: int) -> tuple[float, list[int], Array, Array]:
        """One model's log evidence, its rows of the basis, its mode and its covariance."""
        used = [law, *range(2, 3 + terms)]
        rows, counts = self.basis[used], self.counts / 2
        centre, precision = np.zeros(len(used)), np.arange(-1.0, terms + 1) ** 2
        centre[0], precision[0] = _SLOPE[0], _SLOPE[1] ** -2
        information = counts * rows @ rows.T + np.diag(precision)
        c = np.linalg.solve(
            information, rows @ (counts * np.log(self.power / self.counts + 1e-300))
        )
        for _ in range(30):
            ratios = self.power / 2 * np.exp(-(c @ rows))
            scale = ratios.sum() / counts.sum()
            c[1], ratios = c[1] + math.log(scale), ratios / scale
            slope = rows @ (ratios - counts) - precision * (c - centre)
            information = ratios * rows @ rows.T + np.diag(precision)
            step = np.linalg.solve(information, slope)
            height = -counts @ (c @ rows + 1) - 0.5 * precision @ (c - centre) ** 2
            if step @ slope < 1e-3:
                break
            c += step / max(1.0, np.abs(step @ rows).max() / 2)
        occam = np.log(math.tau * precision.prod(where=precision > 0))
        occam -= np.linalg.slogdet(information)[1]
        return height + occam / 2, used, c, np.linalg.inv(information)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        found, chosen = np.zeros((count, len(self.basis))), rng.multinomial(count, self.weights)
        for rows, (_, used, mode, covariance) in zip(
            np.split(found, chosen.cumsum()[:-1]), self.modes, strict=True
        ):
            rows[:, used] = rng.multivariate_normal(mode, covariance, len(rows), "ignore")
        return found


def draw_power_law(
    fits: Sequence[PowerLawFit], count: int, rng: np.random.Generator, rational: Draws
) -> PowerLawDraws:
    """Pool draws from the fits to several completions of one series."""
    pooled = np.vstack([fit.draw(math.ceil(count / len(fits)), rng) for fit in fits])
    return PowerLawDraws(rng.permutation(pooled), fits[0].size, rational)
