"""The posterior over smooth spectra: a Gaussian process on the log, with Whittle's likelihood.

    log f(w) = c[0] + sqrt(2) sum of c[k] cos(k w),   var c[k] proportional to (1 + (k / s)^2)^-a

The size, the detail s and the decay a are averaged over a grid, by Laplace's method. Whittle's
information about log f is the same at every frequency, so that it is diagonal in c: a Newton or
Hamiltonian step is two cosine transforms.

The autoregression that keeps the periodogram from leaking is no part of the prior.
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
from .arma.draws import arma_kernel
from .arma.likelihood import Complete, evaluate, prepare
from .arma.starts import burg, levinson
from .arma.whittle import ordinates
from .draws import Draws
from .gaps import Gaps

_MOST_BINS = 1024
_SIZES = 0.05 * 1.5 ** np.arange(14)  # prior sds of the log spectrum
_DECAYS = (1.0, 2.0)  # rough like a Brownian path, or once differentiable
_MEMORY = 200  # observations that a forecast uses
_MOST_LAGS = 48  # of the autoregression that stands for a draw in a GP


def _covariances(cepstrum: Array) -> Array:
    log_density = np.fft.rfft(cepstrum, 16 * len(cepstrum)).real
    return np.fft.irfft(np.exp(log_density) / 2)[: len(log_density)]


@dataclass(frozen=True, eq=False)
class SmoothDraws(Draws):
    cepstra: Array  # (draws, terms) of the log of the one-sided density, for plain cosines
    means: Array
    size: int  # of the series

    def __len__(self) -> int:
        return len(self.cepstra)

    def density(self, freq: Array, rows: Any) -> Array:
        phase = math.tau * np.outer(np.arange(self.cepstra.shape[1]), freq)
        return np.exp(self.cepstra[rows] @ np.cos(phase))

    def distribution(self, row: int, freq: Array) -> Array:
        R = _covariances(self.cepstra[row])
        return 2 * freq * (2 * np.sinc(2 * np.outer(freq, np.arange(len(R)))) @ R - R[0])

    def autocovariance(self, row: int, lags: Array) -> Array:
        table = _covariances(self.cepstra[row])
        return np.interp(np.abs(lags), np.arange(len(table)), table, right=0.0)

    def predict(self, row: int, t: Array, y: Array, yerr: Any, ahead: Array) -> tuple[Array, Array]:
        """A regression on the latest values: a smooth spectrum has no small state-space form."""
        from scipy.linalg import cholesky, solve_triangular

        t, y, table = t[-_MEMORY:], y[-_MEMORY:] - self.means[row], _covariances(self.cepstra[row])
        near = ahead < t[-1] + len(table)
        lags = np.rint(np.abs(t[:, None] - np.append(t, ahead[near]))).astype(int)
        past, cross = np.hsplit(np.append(table, 0.0).take(lags, mode="clip"), [len(t)])
        root = cholesky(past + 1e-14 * table[0] * np.eye(len(t)), lower=True)
        white = solve_triangular(root, np.column_stack([y, cross]), lower=True)
        mean, variance = np.full(len(ahead), self.means[row]), np.full(len(ahead), table[0])
        mean[near] += white[:, 0] @ white[:, 1:]
        variance[near] -= (white[:, 1:] ** 2).sum(0)
        return mean, variance

    def model(self, row: int, step: float, sd: float) -> GP:
        """The shortest autoregression that data of this length could not tell from the draw."""
        R = _covariances(self.cepstra[row])
        u = levinson(R, _MOST_LAGS)
        u = u[np.cumsum(u[::-1] ** 2)[::-1] > 1 / self.size]
        kernel = arma_kernel(u, len(u), R[0] * sd**2 / np.prod(np.cosh(u) ** 2), step)
        return GP(kernel, noise=0.0, mean=float(self.means[row] * sd))


class SmoothFit:
    """The Laplace approximations for one complete, standardised series.

    Attributes
    ----------
    log_evidence : float
        On the scale of the ARMA models' exact likelihood.
    """

    def __init__(self, series: Complete) -> None:
        from scipy.fft import dct
        from scipy.special import digamma, logsumexp

        self.series, y, n = series, series.y, len(series.y)
        u = burg(y, min(64, n // 4))
        pilot = evaluate(series, u, len(u))
        # The cosine transform has a real ordinate at each multiple of pi / n. They share bins.
        self.n, self.mean, self.bins = n, pilot.mean, min(n // 2, _MOST_BINS)
        place = (2 * np.arange(1, n) + 1) * self.bins // (2 * n)
        self.shape = np.bincount(place) / 2
        self.power = np.bincount(place, ordinates(y - pilot.mean, u)) / 2
        self.power += 1e-25 * self.power.mean()

        details = 3.0 ** np.arange(max(math.ceil(math.log(self.bins / 8, 3)), 1))
        size, detail, decay = np.array(list(product(_SIZES, details, _DECAYS))).T[..., None]
        variance = (1 + (np.arange(1, self.bins) / detail) ** 2) ** -decay
        variance *= size**2 / variance.sum(1, keepdims=True)
        self.precision = np.pad(1 / variance, [(0, 0), (1, 0)])  # the level's prior is flat
        self.curvature = self.precision + self.shape.sum()

        rough = dct(np.log(self.power) - digamma(self.shape), norm="ortho") / math.sqrt(self.bins)
        self.modes, heights = self._climb(rough * self.shape.sum() / self.curvature)
        heights += 0.5 * (math.log(math.tau) - np.log(variance).sum(1))
        heights -= 0.5 * np.log(self.curvature).sum(1) + math.log(len(heights))
        self.weights = np.exp(heights - logsumexp(heights))
        self.log_evidence = float(logsumexp(heights)) + self._correction(series)

    def _correction(self, series: Complete) -> float:
        """The exact log-likelihood less Whittle's, for the shape of the most probable spectrum."""
        from scipy.fft import idct

        mode = self.modes[self.weights.argmax()]
        log_f, half = idct(mode, norm="ortho") * math.sqrt(self.bins), self.shape.sum()
        whittle = math.lgamma(half) - half * math.log(self.power @ np.exp(-log_f))
        u = levinson(_covariances(math.sqrt(2) * mode), self.bins)
        return evaluate(series, u, len(u)).log_likelihood - whittle + log_f @ self.shape

    def _height(self, c: Array, precision: Array) -> tuple[Array, Array]:
        """The log posterior of each row of coefficients, and its gradient."""
        from scipy.fft import dct, idct

        log_f = idct(c, norm="ortho") * math.sqrt(self.bins)
        ratio, pull = self.power * np.exp(-log_f.clip(-300)), precision * c
        height = -(log_f @ self.shape) - ratio.sum(1) - 0.5 * np.einsum("ij,ij->i", pull, c)
        return height, dct(ratio - self.shape, norm="ortho") * math.sqrt(self.bins) - pull

    def _climb(self, c: Array) -> tuple[Array, Array]:
        """Fisher scoring, for as long as a prior has both something to gain and a chance."""
        height, slope = self._height(c, self.precision)
        occam = 0.5 * np.log(self.precision[:, 1:] / self.curvature[:, 1:]).sum(1)
        length, live = np.ones(len(c)), np.arange(len(c))
        for _ in range(100):
            trial = c[live] + length[live, None] * slope[live] / self.curvature[live]
            new, new_slope = self._height(trial, self.precision[live])
            better = new >= height[live]
            moved = live[better]
            c[moved], height[moved], slope[moved] = trial[better], new[better], new_slope[better]
            length[live] = np.where(better, np.minimum(1.3 * length[live], 1), length[live] / 3)
            promise = (slope[live] ** 2 / self.curvature[live]).sum(1)
            behind = (height + occam).max() - (height + occam)[live]
            live = live[(promise > 0.01) & (behind < 10 + 5 * promise)]
            if not len(live):
                break
        return c, height

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Independent draws: each starts from a Laplace approximation, and Hamiltonian moves
        then give it the posterior's skew."""
        prior = rng.choice(len(self.weights), count, p=self.weights)
        precision, spread = self.precision[prior], self.curvature[prior] ** -0.5
        c = self.modes[prior] + spread * rng.standard_normal(spread.shape)
        height, slope = self._height(c, precision)
        for _ in range(3):
            momentum = rng.standard_normal(c.shape)
            step = spread * rng.uniform(0.25, 0.45, (count, 1))
            trial, new_slope, before = c, slope, height - 0.5 * (momentum**2).sum(1)
            with np.errstate(all="ignore"):
                for _ in range(4):
                    momentum += 0.5 * step * new_slope
                    trial = trial + step * momentum
                    new, new_slope = self._height(trial, precision)
                    momentum += 0.5 * step * new_slope
                moved = np.log(rng.random(count)) < new - 0.5 * (momentum**2).sum(1) - before
            c[moved], height[moved], slope[moved] = trial[moved], new[moved], new_slope[moved]
        c[:, 0] += math.log(2)
        c[:, 1:] *= math.sqrt(2)
        return c


def draw_smooth(fits: Sequence[SmoothFit], count: int, rng: np.random.Generator) -> SmoothDraws:
    """Pool draws from the fits to several completions of one series."""
    each, n = math.ceil(count / len(fits)), fits[0].n
    cepstra = np.vstack([fit.draw(each, rng) for fit in fits])
    means = np.repeat([fit.mean for fit in fits], each)
    means += np.sqrt(np.exp(cepstra.sum(1)) / (2 * n)) * rng.standard_normal(len(means))
    order = rng.permutation(len(means))
    return SmoothDraws(cepstra[order], means[order], n)


def refill(fits: Sequence[SmoothFit], gaps: Gaps, rng: np.random.Generator) -> list[SmoothFit]:
    """Gibbs's sampler from each fit: draw a spectrum, and then the gaps under it.

    The first values came from ARMA models, whose mark fades at each step by about the share of
    the series that is missing.
    """
    fits, share = list(fits), gaps.count / len(gaps.y)
    for _ in range(int(math.log(0.01) / math.log(share))):
        models = [draw_smooth([fit], 1, rng).model(0, 1.0, 1.0) for fit in fits]
        fits = [SmoothFit(prepare(gaps.fill(gp.kernel, gp.mean, rng))) for gp in models]
    return fits
