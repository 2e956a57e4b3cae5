"""A realization that can be used on data."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.problem import Array, Model
from ...inference.prediction import Prediction
from ...inputs import Labels, TimeUnit, check_count, read_rng, read_times
from ...inputs.grids import MAX_HORIZON
from ...kernels import Kernel
from ...realization.kernel import Realized, standard_block
from ...realization.minimal import rescaled
from ...realization.noise import without_white_noise
from ...realization.realization import Realization
from ...realization.selection import Selection
from ...realization.sequence import realize_sequence
from ...solvers import outputs
from .record import Record, read_record
from .refinement import maximise
from .results import Summary, modes, summarise

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


def realize(R: Any, order: int | None = None) -> MarkovModel:
    """Find the smallest Markov model that has a given covariance sequence.

    Every lag given is reproduced. If the lags show no low order, as when they are few or noisy,
    the model is the autoregression that continues them with the most entropy.

    Parameters
    ----------
    R : array_like, shape (lags,) or (lags, d, d)
        ``R[l] = E[y[n+l] y[n]^T]``, from l = 0. Order k needs at most 2k + 1 lags.
    order : int, optional
        Keep at most this many canonical variables. The lags beyond zero are then approximated.

    Raises
    ------
    ValueError
        If `R` is not a covariance sequence, with the reason.

    Examples
    --------
    >>> model = realize([1.25, 0.5, 0.0, 0.0])
    >>> model.order, model.canonical_correlations.round(6)
    (1, array([0.5]))
    """
    model = realize_sequence(R, read_order(order))
    return MarkovModel.of(model, np.zeros(len(model.H)))


def read_order(order: Any) -> int | None:
    return None if order is None else check_count(order, "order", zero=True)


@dataclass(frozen=True, eq=False, repr=False)
class MarkovModel(Realization):
    """y[n] = mean + H x[n], x[n+1] = F x[n] + w[n], so that R_l = H F^l G for every l >= 0.

    Methods that take `y` use the series that the model came from, if it is left out. Results are
    a `Prediction`, with a column for each output if there are several.

    Attributes
    ----------
    F, H, G, Q, P, order
        As in `Realization`.
    mean : ndarray, shape (d,)
    selection : Selection or None
        The evidence from which `identify` chose the state.
    """

    mean: Array
    record: Record | None = None
    selection: Selection | None = None

    @classmethod
    def of(cls, model: Realization, *rest: Any) -> MarkovModel:
        return cls(*(getattr(model, field.name) for field in fields(Realization)), *rest)

    def _read(self, y: Any) -> tuple[Record, Array]:
        """The series, and its standardised values."""
        record = self.record if y is None else read_record(y)
        if record is None:
            raise ValueError("y is needed, because this model did not come from data")
        if len(record.names) != len(self.H):
            raise ValueError(f"y must have {len(self.H)} outputs, got {len(record.names)}")
        own = self.record
        labelled = own is not None and own.table is not None and record.table is not None
        if own and labelled and own.names != record.names and {*own.names} & {*record.names}:
            raise ValueError(f"y must have the columns {own.names}, got {record.names}")
        return record, (record.values - self.mean) / self.sd

    @cached_property
    def _lowered(self) -> Model:
        return outputs.lower(standard_block(self))

    @cached_property
    def _split(self) -> tuple[Realization, Array]:
        """The standardised signal, and the variance of the white noise on it."""
        return without_white_noise(rescaled(self, 1 / self.sd))

    @property
    def noise(self) -> Array:
        """The sd of the most white noise, independent between outputs, that y can hold: (d,)."""
        return self.sd * np.sqrt(self._split[1])

    def log_likelihood(self, y: Any = None) -> float:
        """The exact Gaussian log density of the observed values."""
        values = self._read(y)[1]
        counts = [np.count_nonzero(column == column) for column in values.T]
        return outputs.log_density(self._lowered, values) - float(counts @ np.log(self.sd))

    def _predictions(self, record: Record, t: Labels, mean: Array, variance: Array) -> Any:
        mean, variance = self.mean + self.sd * mean, self.sd**2 * variance
        if len(self.H) > 1:
            columns = {name: record.column(i) for i, name in enumerate(record.names)}
            return Prediction(t, mean, variance, columns=columns)
        name = None if record.table is None else record.names[0]
        return Prediction(t, mean[:, 0], variance[:, 0], name, record.column(0))

    def forecast(self, horizon: int | TimeUnit, y: Any = None) -> Any:
        """Predict the next values. `horizon` is a number of steps or, with dates, a duration."""
        record, values = self._read(y)
        t, rows = record.future(horizon)
        mean, variance = outputs.forecast(self._lowered, values, int(rows[-1]) + 1)
        return self._predictions(record, t, mean[rows], variance[rows])

    def smooth(self, y: Any = None, observed: bool = False) -> Any:
        """Estimate the signal under the white `noise` at each time of `y`, from all of `y`.

        With `observed`, estimate the series itself, which is uncertain only in its gaps.
        """
        record, values = self._read(y)
        if observed:
            mean, variance = outputs.smooth(self._lowered, values)
            variance[values == values] = 0.0
        else:
            signal, noise = self._split
            block = standard_block(signal)
            block = block._replace(loading=signal.sd[:, None] * block.loading)
            mean, variance = outputs.smooth(outputs.lower(block, noise), values)
        t = read_times(record.index).labels(record.index)
        return self._predictions(record, t, mean[record.rows], variance[record.rows])

    def fill(self, y: Any = None) -> Any:
        """A copy of `y` with each missing value replaced by its conditional mean."""
        record, values = self._read(y)
        estimates = self.mean + self.sd * outputs.smooth_means(standard_block(self), values)
        filled = np.where(np.isnan(values), estimates, record.values)[record.rows]
        if (table := record.table) is None:
            return filled[:, 0] if len(self.H) == 1 else filled
        if table.ndim == 1:
            return type(table)(filled[:, 0], table.index, name=table.name)
        return type(table)(filled, table.index, table.columns)

    def sample(self, n: int, size: int | None = None, rng: Any = None) -> Array:
        """Simulate `n` stationary steps: shape (n,) or (n, d), after an axis of `size` if given."""
        n, count = check_count(n, "n"), 1 if size is None else check_count(size, "size")
        if n * count > 10 * MAX_HORIZON:
            raise ValueError(
                f"n times size must be at most {10 * MAX_HORIZON:,}, got {n * count:,}"
            )
        paths = outputs.draw(self._lowered, n, count, read_rng(rng))
        paths = self.mean + self.sd * paths
        paths = paths[..., 0] if len(self.H) == 1 else paths
        return paths[0] if size is None else paths

    def refine(self, y: Any = None) -> MarkovModel:
        """The model of the same order at the nearest maximum of the likelihood."""
        record, values = self._read(y)
        model, shift = maximise(rescaled(self, 1 / self.sd), values)
        selection = self.selection if y is None else None
        return self.of(rescaled(model, self.sd), self.mean + self.sd * shift, record, selection)

    def kernel(self, step: float | None = None, name: str | None = None) -> Kernel:
        """The covariance of a scalar model as a GP term, whose `sigma` can be fitted.

        `step` is the time from one value to the next: by default that of the model's data, if it
        is constant, and otherwise one time unit.
        """
        if len(self.H) != 1:
            raise ValueError(f"a kernel has one output, and this model has {len(self.H)}")
        if step is None and self.record is not None and self.record.step != 1:
            step = self.record.step
        bare = rescaled(self, np.ones(1))  # kernels hold no data
        return Realized(model=bare, sigma=float(self.sd[0]), step=step, name=name)

    def modes(self) -> pd.DataFrame:
        """A row for each real pole or conjugate pair that is not zero. Time counts in steps.

        The columns are modulus, frequency (cycles per step), period, damping (as a fraction of
        critical) and decay_time (to 1/e).
        """
        return modes(self.poles)

    def summary(self) -> Summary:
        """Describe the model, and the evidence for its order."""
        return summarise(self)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the canonical correlations: the sample's, if the model was identified."""
        from ...plots.correlations import plot_correlations

        if self.selection is None:
            return plot_correlations(self.canonical_correlations, np.ones(self.order, bool), [], ax)
        labels = [self.label(*candidate[:2]) for candidate in self.selection.candidates]
        return plot_correlations(self.selection.correlations, self.selection.kept, labels, ax)

    def label(self, output: int, lead: int) -> str:
        """Name a prediction, as in ``y[t+1|t]``."""
        name = output if self.record is None else self.record.names[output]
        stem = "y" if name is None else f"y{name}" if isinstance(name, int) else name
        return f"{stem}[t+{lead}|t]" if lead else f"{stem}[t]"

    def __repr__(self) -> str:
        count = f"{len(self.H)} output{'s' * (len(self.H) > 1)}"
        return f"<MarkovModel of order {self.order}, with {count} and {len(self.F)} states in F>"
