"""What a posterior says about chosen times: whole, or component by component."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ..inputs import Data, Labels, as_index, check_level

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    """A Gaussian distribution at each of m times.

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

    Examples
    --------
    >>> prediction = Prediction(np.array([0.0]), np.array([10.0]), np.array([4.0]))
    >>> np.round(prediction.interval(0.95), 2).tolist()
    [[6.08], [13.92]]
    """

    t: Labels
    mean: NDArray[np.float64]
    var: NDArray[np.float64]
    name: Hashable | None = None
    history: Data | None = None

    @property
    def sd(self) -> NDArray[np.float64]:
        """The standard deviation at each time, shape (m,)."""
        return np.sqrt(self.var)

    def interval(self, level: float = 0.95) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Give the central interval that holds the fraction `level` at each time.

        Returns
        -------
        low, high : ndarray, shape (m,)
        """
        half_width = -NormalDist().inv_cdf((1 - check_level(level)) / 2) * self.sd
        return self.mean - half_width, self.mean + half_width

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Make a table indexed by time, with columns mean, sd, low and high."""
        import pandas as pd

        low, high = self.interval(level)
        index = as_index(self.t)
        return pd.DataFrame({"mean": self.mean, "sd": self.sd, "low": low, "high": high}, index)

    def plot(self, ax: Axes | None = None, level: float = 0.95) -> Axes:
        """Draw the mean, its band at `level` and any history, on `ax` or on a new figure."""
        from ..plots import plot_prediction

        return plot_prediction(self, ax, level)

    def __len__(self) -> int:
        return len(self.mean)

    def __repr__(self) -> str:
        name = "" if self.name is None else f" of {self.name!r}"
        count = len(self)
        title = f"Prediction{name} at {count:,} time{'' if count == 1 else 's'}"
        if not count:
            return title
        shown = np.arange(count) if count <= 7 else np.r_[:3, count - 3 : count]
        times = self.t[shown].astype(str) if self.t.ndim == 1 else map(str, self.t[shown])
        columns = zip(times, self.mean[shown], self.var[shown], strict=True)
        rows = [(time, f"{mean:.6g}", f"{var**0.5:.4g}") for time, mean, var in columns]
        if count > len(shown):
            rows.insert(3, ("...", "...", "..."))
        rows.insert(0, ("t", "mean", "sd"))
        width = max(len(row[0]) for row in rows)
        return "\n".join([title, *(f"{t:>{width}} {mean:>13} {sd:>10}" for t, mean, sd in rows)])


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
            return pd.concat({name: part.to_frame()["mean"] for name, part in self.items()}, axis=1)
        return pd.concat({name: part.to_frame(level) for name, part in self.items()}, axis=1)

    def plot(self, axes: Sequence[Axes] | None = None, level: float = 0.95) -> Figure:
        """Draw one panel for each component, on `axes` or on a new figure with a shared x axis."""
        from ..plots import plot_components

        return plot_components(self, axes, level)
