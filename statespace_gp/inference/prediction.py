"""What a posterior says about chosen times: whole, or component by component."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from ..core.problem import Array
from ..inputs import Data, Labels, as_index
from ..likelihoods.base import Normal, as_labels

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Marginal(Protocol):
    """A distribution at each time. All that a `Prediction` asks of it is its intervals."""

    def interval(self, level: float) -> tuple[Array, Array]: ...


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Prediction:
    """A distribution at each of m times, or one for each class or output at each time.

    With k classes or outputs, arrays have shape (m, k). Then, as with a table, iterating gives
    their labels, and ``prediction[label]`` is the prediction for one.

    Attributes
    ----------
    t : ndarray or pandas.Index, shape (m,)
        The times, in the order and form in which they were asked for.
    mean, var : ndarray, shape (m,)
        The mean and variance at each time, in the data's units.
    name : hashable or None
        The series or component that is predicted.
    history : Data or None
        The observations that `plot` draws as points.
    marginal : Marginal or None
        The distribution, if it is not Gaussian.
    columns : dict or None
        The label of each class or output, with its own `history`.

    Examples
    --------
    >>> prediction = Prediction(np.array([0.0]), np.array([10.0]), np.array([4.0]))
    >>> np.round(prediction.interval(0.95), 2).tolist()
    [[6.08], [13.92]]
    """

    t: Labels
    mean: Array
    var: Array
    name: Hashable | None = None
    history: Data | None = None
    marginal: Marginal | None = None
    columns: Mapping[Any, Data | None] | None = None

    def __init__(
        self,
        t: Labels,
        mean: Array,
        var: Array,
        name: Hashable | None = None,
        history: Data | None = None,
        marginal: Marginal | None = None,
        columns: Mapping[Any, Data | None] | None = None,
    ) -> None:
        own = self.__dict__  # a frozen dataclass's constructor would take twice as long
        own["t"], own["mean"], own["var"], own["name"] = t, mean, var, name
        own["history"], own["marginal"], own["columns"] = history, marginal, columns

    @property
    def sd(self) -> Array:
        """The standard deviation at each time."""
        return np.sqrt(self.var)

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """Give (low, high), which hold the fraction `level` at each time, with equal tails.

        For labels, it is an interval for their probability.
        """
        return (self.marginal or Normal(self.mean, self.var)).interval(level)

    def mean_interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """With a likelihood, the interval for the expected value: a probability, a count or f."""
        if (expected := getattr(self.marginal, "expected", None)) is None:
            raise ValueError(
                "mean_interval is for the observations of a model with a likelihood: use the "
                "interval of predict(t), which leaves out the noise"
            )
        return expected.interval(level)  # type: ignore[no-any-return]

    @property
    def classes(self) -> tuple[Any, ...]:
        """The labels of the columns."""
        return tuple(self)

    @property
    def most_likely(self) -> Any:
        """The label of the most probable class at each time, shape (m,)."""
        return as_labels(self.classes)[self.mean.argmax(axis=1)]

    def to_frame(self, level: float | None = None) -> pd.DataFrame:
        """Make a table indexed by time, with mean, sd, and low and high at `level` (0.95).

        For classes or outputs, the table is that of `Components.to_frame`.
        """
        import pandas as pd

        if self.columns:
            return self._split().to_frame(level)
        low, high = self.interval(0.95 if level is None else level)
        index = as_index(self.t)
        return pd.DataFrame({"mean": self.mean, "sd": self.sd, "low": low, "high": high}, index)

    def plot(self, ax: Any = None, level: float = 0.95) -> Any:
        """Draw the mean, its band at `level` and any history, on `ax` or on a new figure.

        It returns the axes. Classes or outputs take a sequence of axes, and return the figure.
        """
        from ..plots import plot_prediction

        return self._split().plot(ax, level) if self.columns else plot_prediction(self, ax, level)

    def _split(self) -> Components:
        parts: dict[Any, Prediction] = {}
        known: dict[float, tuple[Array, Array]] = {}
        for k, (label, shown) in enumerate(self._columns().items()):
            own = self.marginal and _Column(self.marginal, k, known)
            parts[label] = Prediction(self.t, self.mean[:, k], self.var[:, k], label, shown, own)
        return Components(parts)

    def _columns(self) -> Mapping[Any, Data | None]:
        if not self.columns:
            raise TypeError("this prediction has no classes or outputs: use mean, sd or interval")
        return self.columns

    def __iter__(self) -> Iterator[Any]:
        return iter(self._columns())

    def __getitem__(self, label: Any) -> Prediction:
        return self._split()[label]

    def __len__(self) -> int:
        return len(self.mean)

    def __repr__(self) -> str:
        name = "" if self.name is None else f" of {self.name!r}"
        count = len(self)
        title = f"Prediction{name} at {count:,} time{'' if count == 1 else 's'}"
        if not count:
            return title
        if self.columns:
            return f"{title}\n{self.to_frame()!r}"
        shown = np.arange(count) if count <= 7 else np.r_[:3, count - 3 : count]
        times = self.t[shown].astype(str) if self.t.ndim == 1 else map(str, self.t[shown])
        columns = zip(times, self.mean[shown], self.var[shown], strict=True)
        rows = [(time, f"{mean:.6g}", f"{var**0.5:.4g}") for time, mean, var in columns]
        if count > len(shown):
            rows.insert(3, ("...", "...", "..."))
        rows.insert(0, ("t", "mean", "sd"))
        width = max(len(row[0]) for row in rows)
        return "\n".join([title, *(f"{t:>{width}} {mean:>13} {sd:>10}" for t, mean, sd in rows)])


@dataclass(frozen=True)
class _Column:
    """One column of a marginal. The columns share the intervals that are `known`, by level."""

    whole: Any
    index: int
    known: dict[float, tuple[Array, Array]] = field(repr=False)

    @property
    def expected(self) -> _Column:
        return _Column(self.whole.expected, self.index, {})

    def interval(self, level: float) -> tuple[Array, Array]:
        if level not in self.known:
            self.known[level] = self.whole.interval(level)
        low, high = self.known[level]
        return low[:, self.index], high[:, self.index]


class Components(Mapping[str, Prediction]):
    """A read-only mapping from each component's name to its `Prediction`, at shared times."""

    def __init__(self, parts: Mapping[str, Prediction]) -> None:
        self._parts = dict(parts)

    def __getitem__(self, name: str) -> Prediction:
        if name not in self._parts:
            raise KeyError(f"there is no component {name!r}: choose from {list(self)}")
        return self._parts[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)

    def __repr__(self) -> str:
        count = max(map(len, self.values()), default=0)
        return f"<Components {list(self)} at {count:,} time{'' if count == 1 else 's'}>"

    def to_frame(self, level: float | None = None) -> pd.DataFrame:
        """Make a table indexed by time, with each component's mean as a column.

        Given a `level`, each component has the four columns of `Prediction.to_frame`, as in
        ``frame["trend", "low"]``.
        """
        import pandas as pd

        if level is None:
            index = as_index(next(iter(self.values())).t)
            return pd.DataFrame({name: part.mean for name, part in self.items()}, index)
        return pd.concat({name: part.to_frame(level) for name, part in self.items()}, axis=1)

    def plot(self, axes: Sequence[Axes] | None = None, level: float = 0.95) -> Figure:
        """Draw one panel for each component, on `axes` or on a new figure with a shared x axis."""
        from ..plots import plot_components

        return plot_components(self, axes, level)
