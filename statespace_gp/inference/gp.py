"""The model: a kernel, white noise and a mean."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core.problem import Array
from ..inputs import Data, TimeUnit, read_data, read_times, read_unit
from ..kernels import Kernel
from ..model.parameters import (
    LEVEL,
    NOISE,
    Fixed,
    Param,
    Parameter,
    read_parameter,
    require_values,
)
from ..solvers import SOLVERS, Process, Solver
from .fit import Fit, fit
from .objective import Objective
from .posterior import Posterior

_KINDS = {"noise": NOISE, "mean": LEVEL}


@dataclass(frozen=True, repr=False)
class GP:
    """A Gaussian process on time. It is immutable, and holds no data.

    Methods that take data take ``(t, y)``, a Series indexed by time, or plain values at times
    0, 1, 2, ... `yerr` is the standard deviation of each value's error.

    Parameters
    ----------
    kernel : Kernel
    noise : float, Fixed or Param, optional
        The standard deviation of white noise, added in quadrature to `yerr`. Left out, it is
        zero where `yerr` is given and a parameter to learn otherwise.
    mean : float, Fixed or Param
        A constant that `fit` estimates, unless a `Trend` absorbs it.
    likelihood : None
        The errors are Gaussian.
    solver : {"kalman", "dense"}
        Linear time, or the cubic-time baseline.
    time_unit : str or timedelta, optional
        What dates count in: days by default.

    Examples
    --------
    >>> from statespace_gp import kernels as K
    >>> gp = GP(K.Matern12(sigma=1.0, lengthscale=2.0), noise=0.1)
    >>> gp.condition([0.0, 1.0], [0.5, 0.7]).predict([0.5]).mean.round(3)
    array([0.578])
    """

    kernel: Kernel
    noise: Any = None
    mean: Any = 0.0
    likelihood: Any = None
    solver: str = "kalman"
    time_unit: TimeUnit | None = None
    _rules: Mapping[str, Fixed | Param] = field(default_factory=dict, init=False, hash=False)

    def __post_init__(self) -> None:
        if not isinstance(self.kernel, Kernel):
            raise TypeError(f"kernel must come from statespace_gp.kernels, got {self.kernel!r}")
        if self.solver not in SOLVERS:
            raise ValueError(f"solver must be 'kalman' or 'dense', got {self.solver!r}")
        if self.likelihood is not None:
            raise TypeError(f"likelihood must be None, got {self.likelihood!r}")
        if self.time_unit is not None:
            read_unit(self.time_unit)
        state = vars(self)
        for name, kind in _KINDS.items():
            setting = state[name]
            if setting is None or (type(setting) is float and kind.low < setting < math.inf):
                continue
            read = read_parameter(setting, kind, name)
            state[name] = read.value
            if read.rule is not None:
                state["_rules"][name] = read.rule

    def parameters(self, data: Data | None = None) -> dict[str, Parameter]:
        """Every parameter by name, leaving out a noise or mean that plays no part."""
        own = {k: Parameter(kind, vars(self)[k], self._rules.get(k)) for k, kind in _KINDS.items()}
        if self._noiseless(data):
            del own["noise"]
        if self.kernel.diffuse:
            del own["mean"]
        return self.kernel.parameters() | own

    def _noiseless(self, data: Data | None) -> bool:
        has_errors = data is not None and data.variance is not None
        return self.noise is None and has_errors and "noise" not in self._rules

    def with_values(self, values: Mapping[str, Any]) -> GP:
        """A copy with other values, which are not checked, for the parameters named."""
        other = object.__new__(GP)
        own = {name: values[name] for name in _KINDS if name in values}
        vars(other).update(vars(self), **own, kernel=self.kernel.with_values(values))
        return other

    def with_options(self, **changes: Any) -> GP:
        """A copy with some arguments changed, as in ``gp.with_options(solver="dense")``."""
        return GP(**self._arguments() | changes)

    def _arguments(self) -> dict[str, Any]:
        arguments = {name: value for name, value in vars(self).items() if name != "_rules"}
        for name, rule in self._rules.items():
            arguments[name] = Parameter(_KINDS[name], arguments[name], rule).setting
        return arguments

    def process(self, data: Data) -> Process:
        """The values that a solver needs. An error names any that were left out."""
        noise = 0.0 if self._noiseless(data) else self.noise
        leaves = self.kernel.leaves()
        if noise is None or self.mean is None or not all(leaf.complete() for leaf in leaves):
            require_values(self.parameters(data))
        kernel = self.kernel
        if any(leaf.approximate for leaf in leaves):
            least = 0.0 if data.variance is None else data.variance.min(initial=math.inf)
            kernel = kernel.refined(noise**2 + float(least), data.t)
        return Process(kernel, noise, 0.0 if self.mean is None else self.mean)

    def _prepare(self, t: Any, y: Any, yerr: Any) -> Solver:
        data = read_data(t, y, yerr=yerr, time_unit=self.time_unit)
        return SOLVERS[self.solver](data, self.kernel)

    def log_likelihood(self, t: Any, y: Any = None, yerr: Any = None) -> float:
        """The log density of the data: the diffuse one, if there is a `Trend`."""
        solver = self._prepare(t, y, yerr)
        return solver.log_likelihood(self.process(solver.data))

    def objective(
        self, t: Any, y: Any = None, yerr: Any = None, *, jacobian: bool = False
    ) -> Objective:
        """The log-likelihood plus any log priors, as a fast function of the free parameters.

        With `jacobian` it is the density of the unconstrained vector itself, as samplers need.
        """
        return Objective(self, self._prepare(t, y, yerr), jacobian)

    def condition(self, t: Any, y: Any = None, yerr: Any = None) -> Posterior:
        """The posterior given data, at the model's own parameter values."""
        return Posterior(self, self._prepare(t, y, yerr))

    def fit(
        self,
        t: Any,
        y: Any = None,
        yerr: Any = None,
        *,
        starts: int | None = None,
        rng: Any = 0,
        progress: bool | None = None,
    ) -> Fit:
        """Maximise the likelihood, or the posterior density if there are priors.

        Parameters
        ----------
        starts : int, optional
            How many starting points to climb from. By default, more are tried until they stop
            finding anything better. ``starts=1`` climbs from the model's own values.
        rng : int or numpy.random.Generator
            Draws the starting points. The default makes fits repeatable.
        progress : bool, optional
            Whether to show progress. By default a slow fit does, on a terminal.
        """
        gp = self.with_options(kernel=self.kernel.identified())
        return fit(Objective(gp, self._prepare(t, y, yerr)), starts, rng, progress)

    def sample(
        self, t: Any, size: int | None = None, rng: Any = None, *, observed: bool = False
    ) -> Array:
        """Draw from the prior at times `t`: shape (m,), or (size, m).

        A `Trend` starts from rest at the earliest time. With `observed`, the noise is added.
        """
        axis = read_times(t, self.time_unit)
        labels = axis.labels(t)
        data = Data(axis, labels, np.empty(0), np.empty(0), None if observed else np.zeros(1))
        gp = self if observed else self.with_options(noise=0.0)
        prior = Posterior(gp, SOLVERS[self.solver](data, self.kernel))
        return prior.sample(labels, size, rng, observed=observed)

    def __repr__(self) -> str:
        defaults = GP(self.kernel)._arguments()
        changed = [f"{k}={v!r}" for k, v in self._arguments().items() if v != defaults[k]]
        return f"GP({', '.join([repr(self.kernel), *changed])})"
