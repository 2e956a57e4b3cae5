"""The posterior density of a model's unconstrained vector, and its modes."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...core.problem import Array
from ...model.parameters import PERIOD, Prior
from ...model.scales import Scales
from ..climb import Peak, Summit, climb, polish
from ..fit import require_values_to_spare
from ..objective import Objective
from ..posterior import Posterior
from ..search import Search
from .defaults import default_priors
from .funnels import Funnels
from .prior import draw_parameters

if TYPE_CHECKING:
    from ..gp import GP

_MOST_MODES = 8
_RETUNINGS = 4
_SILENCE = 6.0  # a fall in log amplitude that takes a term out
_HELD = 1e-9  # a share of its width that keeps a coordinate still in a climb
_DEEPEST = 12.0  # how far below the highest peak another may still be broad enough to matter
_RIDGE = 1e-12  # keeps a very thin mode's covariance positive
_FLAT_WIDTHS = 5.0  # the sd that stands in for an infinite one


class Mode(NamedTuple):
    """Laplace's approximation at a peak. Its covariance is ``root @ root.T``."""

    x: Array
    root: Array
    log_mass: float


def _mode(summit: Summit, loose: Array) -> Mode:
    """The columns of `loose` are sds along the directions that the curvature does not settle."""
    covariance = summit.covariance + loose @ loose.T
    root = np.linalg.cholesky(covariance + _RIDGE * np.diag(np.diag(covariance)))
    return Mode(summit.x, root, summit.value + np.log(np.diag(root)).sum())


class Target(Objective):
    """An objective with its Jacobian, and a proper prior for every parameter.

    Its vector is the objective's, but for the coordinates that `Funnels` standardises.

    Terms that are alike, as in ``SHO() + SHO()``, give the posterior a copy of each mode for
    every way to swap them. `fold` takes all to one copy, by keeping one coordinate in order.

    Attributes
    ----------
    defaults : tuple of str
        The parameters whose priors were not the user's.
    periods : list of str
        The parameters that are periods.
    modes : list of Mode
        Those that `explore` found, the most massive first.
    plateaus : list of Mode
        For each term, the region in which it has died away.
    orders : list of (ndarray, int)
        For each set of terms that are alike: their coordinates, a row for each term, and the
        column that rises from row to row.
    """

    def __init__(self, gp: GP, t: Any, y: Any, yerr: Any, described: Mapping[str, Any]) -> None:
        plain = gp.with_options(kernel=gp.kernel.identified()).objective(t, y, yerr, **described)
        require_values_to_spare(plain, "the model")
        rules, self.joint = default_priors(plain)
        super().__init__(plain.gp.with_values(rules), plain.solver, jacobian=True)
        self.defaults = (*rules, *(self.names[i] for i in self.joint))
        self.periods = [name for name, p in self.coordinates.free.items() if p.kind is PERIOD]
        self.funnels = Funnels(self.coordinates)
        self.modes: list[Mode] = []
        self.plateaus: list[Mode] = []
        self.orders: list[tuple[Any, int]] = []

    def _process(self, x: Any) -> Any:
        x, log_jacobian = self.funnels.centred(x)
        process, extra = super()._process(x)
        joint = sum(prior.log_density(x[i]) for i, prior in self.joint.items())
        return process, extra + log_jacobian + joint

    def values(self, x: Any) -> dict[str, float]:
        return super().values(self.funnels.centred(x)[0])

    def columns(self, x: Array) -> dict[str, Array]:
        """Each parameter's values, for vectors along the last axis of `x`."""
        return self.coordinates.values(self.funnels.centred(list(np.moveaxis(x, -1, 0)))[0])[0]

    def vector(self, values: Mapping[str, float]) -> Array:
        """Invert `values`. A parameter that is left out keeps the model's own value."""
        own = {name: parameter.value for name, parameter in self.coordinates.free.items()}
        return self.funnels.standardised(self.coordinates.vector({**own, **values}))

    @property
    def priors(self) -> dict[str, Prior]:
        """Each parameter's prior. For an entry of a joint map, that of its coordinate."""
        free = enumerate(self.coordinates.free.items())
        found = {name: p.prior or self.joint[i] for i, (name, p) in free}
        return found | {twin: found[first] for twin, first in self.coordinates.twins.items()}

    def draw_prior(self, size: int, rng: np.random.Generator) -> tuple[dict[str, Array], float]:
        """As `draw_parameters`."""
        return draw_parameters(self.gp.kernel, self.coordinates, self.joint, size, rng)

    def condition(self, x: Array) -> Posterior:
        return self.model(x)._posterior(self.solver)

    def without(self, index: int) -> Target:
        """The same priors and modes, but for one observation, counted in time order."""
        other, data = copy.copy(self), self.solver.data
        solver = self.gp._solver(data.reordered(np.arange(len(data.t)) != index))
        Objective.__init__(other, self.gp, solver, jacobian=True)
        return other

    def terms(self) -> list[list[int]]:
        """The coordinates of each term of the kernel's sum that has any."""
        names, index = iter(self.gp.kernel.parameters()), {k: i for i, k in enumerate(self.names)}
        parts = self.gp.kernel.components().values()
        owned = [list(islice(names, len(part.parameters()))) for part in parts]
        return [own for keys in owned if (own := [index[k] for k in keys if k in index])]

    def amplitudes(self, term: list[int]) -> Array:
        """Ones at the coordinates by which a term can vanish."""
        free = enumerate(self.coordinates.free.values())
        return np.array([p.kind.may_vanish and i in term for i, p in free], float)

    def explore(self, rng: np.random.Generator) -> None:
        """Find the modes, with the search that `fit` uses."""
        free, peaks = self.coordinates.free, []
        # For `fit` a given period chooses the mode, but the posterior includes the others.
        given = dict.fromkeys(name for name in self.periods if free[name].value is not None)
        held = self.funnels.held(self.gp)
        for gp in [held, held.with_values(given)][: 1 + bool(given)]:
            plain = Objective(gp, self.solver, jacobian=True)
            search = Search(plain, rng, lambda: None)
            peaks += search.run(None)[:_MOST_MODES]
        highest = max(peaks, key=lambda peak: peak.value)
        if highest.value > search.ceiling:
            raise ValueError("the model fits y exactly, so the posterior has no scale: give yerr")
        self.funnels.measure(plain, highest.x)
        widths = dict(zip(plain.names, search.widths, strict=True))
        self.widths = np.array([widths.get(name, 1.0) for name in self.names])
        self.widths[list(self.funnels.pulls)] = 1.0
        starts = [
            self.vector(plain.values(p.x)) for p in peaks if p.value > highest.value - _DEEPEST
        ]
        for name in self.periods:
            starts += self._retuned(plain.values(highest.x), name, search.scales)
        if len(terms := self.terms()) > 1:  # one may do the work of another
            top = self.vector(plain.values(highest.x))
            starts += [top - _SILENCE * self.amplitudes(term) for term in terms]
        found = self._climb(starts)
        # Of copies with the terms swapped, the first is the one nearest any given values.
        main = next(m for m in found if m.log_mass > max(m.log_mass for m in found) - 0.1)
        self.modes, self.orders = [main], self._find_orders(main, rng)
        self._keep(found)
        self.plateaus = [self._plateau(term) for term in terms]

    def _plateau(self, term: list[int]) -> Mode:
        """Where a term has died away and the others do its work. It may hold mass, but no peak."""
        own, vanishing = np.isin(np.arange(len(self.names)), term), self.amplitudes(term)
        x, widths = self.modes[0].x - _SILENCE * vanishing, self.widths * np.where(own, _HELD, 1.0)
        if (value := self(x)) == -math.inf:
            return self.modes[0]
        summit = polish(self, climb(self, Peak(x, value), widths), widths)
        # Most of the mass lies where it is faint rather than silent.
        faint = summit._replace(x=summit.x + 0.75 * _SILENCE * vanishing)
        free = np.diag(own * (2 - vanishing) * self.widths)
        return _mode(faint, np.hstack([summit.flat * widths[:, None], free]))

    def _retuned(self, values: dict[str, float], name: str, scales: Scales) -> list[Array]:
        """The best few vectors in which one period has become an alias, a multiple or a peak."""
        period = values[name]
        others = [*scales.periods.relatives(period), *scales.peaks]
        if shortest := scales.periods.shortest:  # a prior may allow what `fit` would not seek
            others += [1 / (abs(2 / shortest + sign / period) or 1.0) for sign in (-1, 1)]
        rows = np.array(
            [self.vector(values | {name: p}) for p in others if abs(p / period - 1) > 0.01]
        )
        heights = self(rows)
        return [rows[i] for i in np.argsort(-heights)[:_RETUNINGS]]

    def _climb(self, starts: Iterable[Array]) -> list[Mode]:
        peaks = [
            climb(self, Peak(x, value), self.widths)
            for x in starts
            if (value := self(x)) > -math.inf
        ]
        lowest = max(peak.value for peak in peaks) - _DEEPEST
        return [self._laplace(peak) for peak in peaks if peak.value > lowest]

    def _keep(self, found: list[Mode]) -> None:
        for mode in found:
            x = self.fold(mode.x[None])[0]
            if all(np.linalg.norm(np.linalg.solve(m.root, x - m.x)) > 1 for m in self.modes):
                self.modes.append(mode if (x == mode.x).all() else self._laplace(Peak(x, self(x))))
        self.modes.sort(key=lambda mode: -mode.log_mass)

    def add_modes(self, starts: Iterable[Array]) -> None:
        """Climb from points that the known modes do not account for."""
        self._keep(self._climb(starts))

    def _laplace(self, peak: Peak) -> Mode:
        summit = polish(self, peak, self.widths)
        if not summit.converged and (cut := self.funnels.remaining):
            raise ValueError(
                f"the prior of {cut[0]} is cut off, and the density has no maximum as its unknown "
                "sigma shrinks. Drop any bounds and use LogNormal for a positive parameter, or "
                "give that sigma a prior that avoids zero, such as InverseGamma"
            )
        return _mode(summit, _FLAT_WIDTHS * summit.flat * self.widths[:, None])

    def _find_orders(self, mode: Mode, rng: np.random.Generator) -> list[tuple[Any, int]]:
        """Terms are alike if swapping them changes nothing. Order them by what differs most."""
        near = self._centred(mode.x + 0.3 * rng.standard_normal((50, len(mode.x))) @ mode.root.T)
        centre, sd, x = self._centred(mode.x), near.std(axis=0), near[0]
        plain = Objective(self.gp, self.solver, jacobian=True)

        def alike(one: list[int], other: list[int]) -> bool:
            swapped = x.copy()
            swapped[one + other] = x[other + one]
            return len(one) == len(other) and math.isclose(plain(swapped), plain(x), abs_tol=1e-5)

        sets: list[list[list[int]]] = []
        for term in self.terms():
            if home := next((terms for terms in sets if alike(terms[0], term)), None):
                home.append(term)
            else:
                sets.append([term])
        orders = []
        for rows in (np.array(terms) for terms in sets if terms[1:]):
            ranked = np.take_along_axis(rows, centre[rows].argsort(axis=0), 0)
            gaps = np.diff(centre[ranked], axis=0) / np.hypot(sd[ranked[1:]], sd[ranked[:-1]])
            column = int(gaps.min(axis=0).argmax())
            orders.append((rows[centre[rows[:, column]].argsort()], column))
        return orders

    def _centred(self, x: Array) -> Array:
        return np.transpose(self.funnels.centred(list(x.T))[0])

    @np.errstate(all="ignore")
    def fold(self, x: Array) -> Array:
        """Put the terms that are alike in order, in each row of `x`."""
        if not self.orders:
            return x
        centred, index = self._centred(x), np.tile(np.arange(x.shape[1]), (len(x), 1))
        for rows, column in self.orders:
            index[:, rows] = rows[centred[:, rows[:, column]].argsort(axis=1)]
        moved = (np.diff(index, axis=1) < 0).any(axis=1, keepdims=True)
        return np.where(
            moved, self.funnels.standardised(np.take_along_axis(centred, index, 1).T).T, x
        )

    def folded(self, x: Array) -> Array:
        """The log density of what `fold` gives, at each row: all the copies' mass is in one."""
        values, inside = np.full(len(x), -math.inf), (self.fold(x) == x).all(axis=1)
        values[inside] = self(x[inside])
        return values + sum(math.lgamma(len(rows) + 1) for rows, _ in self.orders)
