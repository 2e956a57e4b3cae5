"""Predictions that average over draws of the parameters, and over models."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import logsumexp

from ...core.problem import Array
from ...inputs import Data, Schema, TimeUnit, check_count, read_rng
from ...inputs.checks import is_pandas
from ...inputs.design import Column, table
from ..criticism import Residuals
from ..marginals import mix
from ..posterior import Component, Posterior, plot_times
from ..prediction import Components, Prediction
from ..signals import named_signals
from .importance import log_integral
from .target import Target

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

DRAWS = 200
_LOO_DRAWS = 500
_FEWEST_DRAWS = 20
_MOST_NUMBERS = 10_000_000  # draws times points, unless `draws` asks for more
_UNEVEN = 0.25  # a share of the draws: the effective number below which weights are not trusted
_MOST_AFRESH = 5
_NEGLIGIBLE = 1e-4  # a model's weight


class Share(NamedTuple):
    """One model's part in an average."""

    weight: float
    target: Target
    x: Array  # draws of equal weight, shape (draws, p)

    @property
    def data(self) -> Data:
        return self.target.solver.data

    @property
    def names(self) -> list[str]:
        """Those of its components."""
        return list(named_signals(self.target.gp.kernel, self.data.schema))


class Averaged:
    """The methods of a `Posterior`, with the parameters integrated out.

    Each gives the mixture over 200 evenly spaced draws, or over as many as `draws` says. Beyond
    50,000 points the default falls, to 20 draws at 500,000. In a model that lacks a component or
    a regressor, its effect is zero.
    """

    def __init__(self, shares: Sequence[Share], columns: Sequence[str] = ()) -> None:
        self._shares = [share for share in shares if share.weight > _NEGLIGIBLE]
        self._columns = list(columns) or [c.name for c in shares[0].data.schema.columns]  # of X
        self._names = list(dict.fromkeys(name for share in shares for name in share.names))
        self._regressors = [name for share in shares for name in share.data.schema.regressors]

    def _labels(self, names: list[str]) -> list[str]:
        """The names to report even if no likely model has them. Classes give theirs a suffix."""
        return [] if getattr(self._shares[0].target.gp.likelihood, "classes", None) else names

    @property
    def data(self) -> Data:
        """The checked observations."""
        return max((share.data for share in self._shares), key=lambda d: len(d.schema.columns))

    def _members(self, count: int) -> Iterator[tuple[float, Share, Array]]:
        total = sum(share.weight for share in self._shares)
        for share in self._shares:
            size = min(math.ceil(count * share.weight / total), len(share.x))
            for i in range(size):
                yield share.weight / total / size, share, share.x[i * len(share.x) // size]

    def _own(self, share: Share, described: dict[str, Any]) -> dict[str, Any]:
        """The arguments for one model, which may not have all the columns of X."""
        X = described.get("X")
        if X is None or [c.name for c in share.data.schema.columns] == self._columns:
            return described
        if not (isinstance(X, dict) or is_pandas(X, "DataFrame")):
            X = table(
                X, np.size(X) // len(self._columns), Schema(tuple(map(Column, self._columns)))
            )
        return described | {"X": X if share.data.schema.columns else None}

    def _each(
        self,
        call: Callable[..., Any],
        draws: int | None,
        described: dict[str, Any],
        size: Callable[[Any], int] = len,
    ) -> tuple[list[Any], Array]:
        """What `call` gives for each draw's posterior, and the weights."""

        def results(count: int) -> Iterator[tuple[Any, float]]:
            for weight, share, x in self._members(count):
                yield call(share.target.condition(x), **self._own(share, described)), weight

        if draws is None:
            ((first, _),) = islice(results(1), 1)
            draws = min(max(_MOST_NUMBERS // max(size(first), 1), _FEWEST_DRAWS), DRAWS)
        found, weights = zip(*results(check_count(draws, "draws")), strict=True)
        return list(found), np.array(weights)

    def _present(self, posterior: Posterior, component: Component) -> Component:
        """The components asked for that this model has."""
        if component is None:
            return None
        chosen = [component] if isinstance(component, str) else component
        if not np.iterable(chosen) or not len(chosen) or set(chosen) - set(self._names):
            raise ValueError(f"component must be one or more of {self._names}, got {component!r}")
        own = named_signals(posterior.gp.kernel, posterior.data.schema)
        return [name for name in chosen if name in own]

    def predict(
        self,
        t: Any = None,
        observed: bool = False,
        component: Component = None,
        derivative: int = 0,
        *,
        draws: int | None = None,
        **described: Any,
    ) -> Prediction:
        """As `Posterior.predict`."""

        def call(posterior: Posterior, **own: Any) -> Prediction:
            if (present := self._present(posterior, component)) != []:
                return posterior.predict(t, observed, present, derivative, **own)
            first = [next(iter(posterior.gp.kernel.components()))]
            signal, total = (posterior.predict(t, flag, first, **own) for flag in (False, observed))
            return replace(signal, mean=np.zeros(signal.mean.shape), var=total.var - signal.var)

        found = mix(*self._each(call, draws, described))
        if component is None:
            return found
        name = component if isinstance(component, str) else " + ".join(component)
        return replace(found, name=name)

    def forecast(
        self, horizon: int | TimeUnit, *, draws: int | None = None, **described: Any
    ) -> Prediction:
        """As `Posterior.forecast`."""
        return mix(*self._each(lambda p, **own: p.forecast(horizon, **own), draws, described))

    def components(
        self, t: Any = None, *, draws: int | None = None, **described: Any
    ) -> Components:
        """As `Posterior.components`."""
        found, weights = self._each(
            lambda p, **own: p.components(t, **own),
            draws,
            described,
            lambda parts: len(next(iter(parts.values()))),
        )
        labels = next(iter(found[0].values())).t
        zeros = np.zeros(len(labels))
        names = [*self._labels(self._names), *(name for own in found for name in own)]
        absent = {name: Prediction(labels, zeros, zeros, name) for name in names}
        return Components(
            {name: mix([own.get(name, absent[name]) for own in found], weights) for name in absent}
        )

    def coefficients(self, level: float = 0.95, *, draws: int | None = None) -> pd.DataFrame:
        """As `Posterior.coefficients`."""
        import pandas as pd

        if not self._regressors:
            raise ValueError("there are no coefficients, because the data had no X")
        absent = pd.DataFrame(columns=["mean", "sd"], dtype=float)
        found, weights = self._each(
            lambda p: p.coefficients() if p.data.schema.columns else absent, draws, {}
        )
        names = [*self._labels(self._regressors), *(name for own in found for name in own.index)]
        index = pd.Index(dict.fromkeys(names), name="regressor")
        filled = (own.reindex(index, fill_value=0.0).to_numpy().T for own in found)
        members = [Prediction(index, own[0], own[1] ** 2) for own in filled]
        return mix(members, weights).to_frame(level)

    def log_predictive(
        self, t: Any, y: Any = None, yerr: Any = None, *, draws: int | None = None, **described: Any
    ) -> Array:
        """As `Posterior.log_predictive`."""
        found, weights = self._each(
            lambda p, **own: p.log_predictive(t, y, yerr, **own), draws, described
        )
        return logsumexp(np.log(weights)[:, None] + found, axis=0)

    def _some(self, size: int, rng: np.random.Generator) -> Iterator[tuple[Share, Array]]:
        weights = np.array([share.weight for share in self._shares])
        for i in rng.choice(len(weights), size, p=weights / weights.sum()):
            yield self._shares[i], rng.choice(self._shares[i].x)

    def sample(
        self,
        t: Any = None,
        size: int | None = None,
        rng: Any = None,
        *,
        observed: bool = False,
        component: Component = None,
        **described: Any,
    ) -> Array:
        """As `Posterior.sample`. Each path has parameters of its own."""
        rng, paths = read_rng(rng), []
        for share, x in self._some(1 if size is None else check_count(size, "size"), rng):
            posterior, own = share.target.condition(x), self._own(share, described)
            if (present := self._present(posterior, component)) == []:
                absent = self.predict(t, observed, component, draws=1, **described)
                paths.append(np.zeros(absent.mean.shape))
            else:
                paths.append(
                    posterior.sample(t, None, rng, observed=observed, component=present, **own)
                )
        return paths[0] if size is None else np.array(paths)

    def plot(self, ax: Axes | None = None, level: float = 0.95, group: Any = None) -> Axes:
        """As `Posterior.plot`."""
        data = self.data
        data.axis.require_time("plot")
        if data.schema.columns:
            return self._curve(None, None).plot(ax, level)
        on_grid = any(share.target.gp.kernel.spacing for share in self._shares)
        return self._curve(plot_times(data, on_grid), group).plot(ax, level)

    def _curve(self, labels: Any, group: Any) -> Prediction:
        return mix(*self._each(lambda posterior: posterior._curve(labels, group), None, {}))


def leave_out(share: Share, draws: int | None = None) -> Residuals:
    """One model's predictions of each value from the others, by reweighting draws that saw it.

    The weights are the reciprocals of its densities, cut at sqrt(draws) times their mean.
    For the values whose weights are the most uneven, the density is integrated afresh.
    """
    most = max(min(_LOO_DRAWS, _MOST_NUMBERS // len(share.data.t)), _FEWEST_DRAWS)
    members = Averaged([share])._each(lambda p: p.loo(), most if draws is None else draws, {})[0]
    logs = np.array([member.log_density for member in members])
    seen = np.isfinite(logs).all(axis=0)
    logs[:, ~seen] = 0.0
    weights = np.exp(logs.min(axis=0) - logs)
    effective = weights.sum(axis=0) ** 2 / np.einsum("ij,ij->j", weights, weights)
    np.minimum(weights, len(members) ** 0.5 * weights.mean(axis=0), out=weights)
    scores = np.where(seen, logsumexp(logs, 0, weights / weights.sum(axis=0)), -np.inf)
    uneven = np.argsort(effective)[:_MOST_AFRESH]
    if len(uneven := uneven[effective[uneven] < _UNEVEN * len(members)]):
        target, rng = share.target, np.random.default_rng(0)
        whole, rows = log_integral(target, rng), np.argsort(share.data.position)[uneven]
        scores[uneven] = [whole - log_integral(target.without(row), rng) for row in rows]
    return Residuals(**vars(mix(members, weights)), y=members[0].y, scores=scores)
