"""Well-known covariances that have no exact state-space form."""

import math
from collections.abc import Callable
from dataclasses import field
from functools import lru_cache, partial
from typing import Any, ClassVar

import numpy as np

from ...core.problem import Array
from ...inputs import check_number
from ...model.statespace import Block
from ..matern import Matern12, Matern32, Matern52, Matern72
from ..radial import Radial
from .kernel import Approximate
from .ladder import Ladder
from .pade import GaussianLadder

_EXACT = {0.5: Matern12, 1.5: Matern32, 2.5: Matern52, 3.5: Matern72}


@lru_cache(maxsize=256)
def _shared_ladder(kind: Any, correlation: Callable[..., Array], *shape: float) -> Ladder:
    return kind(partial(correlation, *shape))


class _Family(Approximate, Radial):
    """Kernels of one shape share their approximants, which are computed when first needed."""

    _shape_names: ClassVar[tuple[str, ...]] = ()
    _ladder_kind: ClassVar[Callable[..., Ladder]] = Ladder

    def __post_init__(self) -> None:
        super().__post_init__()
        for key in self._shape_names:
            vars(self)[key] = check_number(getattr(self, key), key, low=0.1)
        if self.tol is not None:
            _ = self.error_bound  # so that a tolerance out of reach is refused here

    @staticmethod
    def _correlation(*arguments: Any, **_: Any) -> Array:
        """Takes the shape's numbers, and then the lag over the lengthscale."""
        raise NotImplementedError

    @property
    def _shape(self) -> tuple[float, ...]:
        return tuple(getattr(self, key) for key in self._shape_names)

    @property
    def _ladder(self) -> Ladder:
        return _shared_ladder(type(self)._ladder_kind, self._correlation, *self._shape)

    def covariance(self, lag: Array) -> Array:
        with np.errstate(over="ignore"):
            return self.sigma**2 * self._correlation(*self._shape, lag / self.lengthscale)


class SquaredExponential(_Family):
    """sigma^2 exp(-r^2 / 2) with r = tau / lengthscale.

    Parameters
    ----------
    sigma, lengthscale : float
    tol : float, optional
        The largest error of the state-space form, relative to sigma^2. By default it is 1e-6, and
        tightens where a model's noise is small enough to show it.

    Examples
    --------
    >>> SquaredExponential(1.0, 2.0, tol=1e-4).error_bound < 1e-4
    True
    """

    _ladder_kind = GaussianLadder

    @staticmethod
    def _correlation(r: Array) -> Array:
        return np.exp(-0.5 * r * r)


class RationalQuadratic(_Family):
    """sigma^2 (1 + r^2 / (2 alpha))^-alpha with r = tau / lengthscale: a mixture of scales.

    `alpha` is a plain number above 0.1, and is not fitted. `tol` is as in `SquaredExponential`.
    """

    alpha: float = 1.0
    _shape_names = ("alpha",)

    @staticmethod
    def _correlation(alpha: float, r: Array) -> Array:
        return np.exp(-alpha * np.log1p(r * r / (2 * alpha)))


class Matern(_Family):
    """sigma^2 2^(1 - nu) x^nu K_nu(x) / Gamma(nu) with x = sqrt(2 nu) tau / lengthscale.

    `nu` is a plain number above 0.1, and is not fitted. Paths have the derivatives of order below
    it. The form is exact at 1/2, 3/2, 5/2 and 7/2; elsewhere `tol` is as in `SquaredExponential`.
    """

    nu: float = field(kw_only=True)
    _shape_names = ("nu",)

    @property
    def approximate(self) -> bool:  # type: ignore[override]
        return self.tol is None and self.nu not in _EXACT

    def blocks(self) -> list[Block]:
        if self.nu not in _EXACT:
            return super().blocks()
        values = {"sigma": self.sigma, "lengthscale": self.lengthscale}
        return _EXACT[self.nu]().with_own(values).blocks()

    def modes(self, points: float) -> list[Block] | None:
        return None if self.nu in _EXACT else super().modes(points)

    @staticmethod
    def _correlation(nu: float, r: Array) -> Array:
        from scipy.special import gamma, kv

        if nu > 25:  # K_nu overflows, but the mean of exp(-r^2 / 2g) over a gamma g is a quick sum
            u = np.arange(-14, 9, 0.4) / math.sqrt(nu)
            weights = np.exp(nu * (u - np.expm1(u)))
            terms = zip(weights / weights.sum(), np.exp(u), strict=True)
            return sum((weight * np.exp(-r * r / (2 * g)) for weight, g in terms), 0 * r)
        x = np.minimum(math.sqrt(2 * nu) * r, 1e3)
        with np.errstate(invalid="ignore"):
            values = 2 / gamma(nu) * (x / 2) ** nu * kv(nu, x)
        return np.where(x > 10 ** (-250 / max(nu, 1)), values, 1.0)
