"""What the data say about a spectrum, and about all that follows from it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..core.problem import Array
from ..inference.gp import GP
from ..inference.marginals import mix
from ..inference.prediction import Prediction
from ..inputs import TimeUnit, check_count, check_level, read_rng
from ..inputs.checks import refuse
from ..kernels import Kernel
from .arma.draws import ArmaDraws
from .conventions import read_frequencies, read_numbers
from .draws import Draws, Part
from .lines import LinedDraws
from .models import Tones
from .peaks import Peaks, find_peaks
from .periodograms import overview
from .series import Sampled

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_AT_ONCE = 512  # frequencies
_FORECAST_DRAWS, _OTHER_DRAWS = 100, 400
_MOST_FORECASTS = 10_000_000  # draws times steps
_RECENT = 2000  # observations from which a forecast starts


class Estimate(NamedTuple):
    """A posterior median and a central interval."""

    median: Any
    low: Any
    high: Any


def _tails(level: float) -> list[float]:
    return [(1 - check_level(level)) / 2, (1 + level) / 2]


@dataclass(frozen=True, eq=False, repr=False)
class SpectralPosterior:
    """The result of `spectral.fit`. Frequencies are in cycles per time unit.

    Attributes
    ----------
    ess, rhat : float
        The least effective sample size and the greatest split R-hat of the log spectrum, over
        frequencies.
    """

    _series: Sampled
    _parts: Mapping[str, Part]
    _highest: float
    ess: float
    rhat: float

    @property
    def step(self) -> float:
        """The time between samples, or for uneven times their median gap."""
        return self._series.step

    @property
    def weights(self) -> dict[str, float]:
        """The posterior probability of each family of spectra that was tried."""
        return {name: part.weight for name, part in self._parts.items()}

    @property
    def orders(self) -> dict[tuple[int, int], float]:
        """The probability of each ARMA order (p, q), if the spectrum is rational: largest first."""
        draws = next(iter(self._parts.values())).draws
        draws = draws.rest if isinstance(draws, LinedDraws) else draws
        if not isinstance(draws, ArmaDraws):
            raise ValueError(f"only ARMA models have orders, and this fit has {list(self._parts)}")
        counts = Counter((p, q) for p, q in draws.orders.tolist())
        return {order: count / len(draws) for order, count in counts.most_common()}

    @property
    def lines(self) -> Tones:
        """The `freq` and `power` of each pure tone that was found, and at zero of a trend."""
        draws = next(iter(self._parts.values())).draws
        if not isinstance(draws, LinedDraws):
            return Tones(np.empty(0), np.empty(0))
        freq, power = draws.estimate.freq, draws.estimate.powers()
        return Tones(np.sort(freq) / self.step, power[freq.argsort()] * self._series.sd**2)

    @cached_property
    def _members(self) -> list[tuple[Draws, int]]:
        return [(part.draws, row) for part in self._parts.values() for row in part.rows]

    def _some(self, count: int) -> list[tuple[Draws, int]]:
        return [self._members[int((i + 0.5) * len(self._members) / count)] for i in range(count)]

    @cached_property
    def freq(self) -> Array:
        """A grid that shows the whole spectrum: even, but closer near zero and at sharp peaks."""
        finest, even = 0.25 / self._series.t[-1], self._highest / 512
        extra = [np.geomspace(min(2 * finest, even), 16 * even, 100)]
        for draws, row in self._some(20):
            centres, widths = draws.resonances(row)
            offsets = np.maximum(widths, finest)[:, None] * [0.5, 1, 2, 4, 8, 32, 128]
            near = np.where(offsets < 4 * even, offsets, 0.0)[widths < 2 * even]
            extra.append((centres[widths < 2 * even] + [near.T, -near.T, 0 * near.T]).ravel())
        fine = finest * np.rint(np.concatenate(extra) / finest) if finest < even / 2 else []
        freq = np.unique(np.concatenate([even * np.arange(1, 513), fine]))
        freq = freq[(np.diff(freq, prepend=0.0) > 1e-3 * min(finest, even)) & (freq > 0)]
        freq = freq[freq <= self._highest] / self.step
        freq.setflags(write=False)
        return freq

    def _read(self, freq: Any, convention: str, name: str = "freq") -> tuple[Array, float, Any]:
        """Frequencies in cycles a step, the factor that restores the units, and the shape."""
        if freq is None:
            freq = self.freq * (math.tau if convention == "angular" else 1.0)
        flat, factor = read_frequencies(freq, convention)
        if self._series.on_grid:
            nyquist = (math.pi if convention == "angular" else 0.5) / self.step
            beyond = np.abs(flat) * self.step > 0.5 + 1e-6
            refuse(beyond, np.ravel(freq), name, f"be at most the Nyquist frequency, {nyquist:g}")
        return np.abs(flat) * self.step, factor * self.step * self._series.sd**2, np.shape(freq)

    def _curves(self, cycles: Array) -> Iterator[Array]:
        """Every draw's density, a few frequencies at a time."""
        parts = [part for part in self._parts.values() if len(part.rows)]
        for chunk in np.array_split(cycles, len(cycles) // _AT_ONCE + 1):
            yield np.vstack([part.draws.density(chunk, part.rows) for part in parts])

    def _quantiles(self, cycles: Array, shares: list[float]) -> Array:
        last = len(self._members) - 1
        ranks = [math.floor(s * last) if s < 0.5 else math.ceil(s * last) for s in shares]
        return np.hstack([np.sort(curves.T)[:, ranks].T for curves in self._curves(cycles)])

    def density(self, freq: Any = None, convention: str = "cycles") -> Any:
        """The posterior median at `freq`, which is by default the attribute of that name.

        `convention` is as in `spectral.density`.
        """
        cycles, factor, shape = self._read(freq, convention)
        return factor * self._quantiles(cycles, [0.5]).reshape(shape)[()]

    def band(
        self,
        freq: Any = None,
        level: float = 0.95,
        simultaneous: bool = False,
        convention: str = "cycles",
    ) -> tuple[Any, Any]:
        """The (low, high) that hold the density with probability `level`.

        That is at each frequency on its own or, if `simultaneous`, at all of `freq` at once.
        """
        cycles, factor, shape = self._read(freq, convention)
        quantiles = self._quantiles(cycles, [*_tails(level), 0.5, 0.02, 0.98])
        low, high = quantiles[:2]
        if simultaneous and len(cycles):
            # Stretch a pointwise band about the median until it holds enough whole curves.
            middle, below, above = np.log(quantiles[2:])
            below, above = middle - below + 1e-12, above - middle + 1e-12
            worst, first = np.zeros(len(self._members)), 0
            for curves in self._curves(cycles):
                own, first = slice(first, first + curves.shape[1]), first + curves.shape[1]
                gaps = np.log(curves) - middle[own]
                worst = np.maximum(worst, np.maximum(gaps / above[own], -gaps / below[own]).max(1))
            stretch = np.quantile(worst, level, method="higher") + 1e-9
            low = np.minimum(low, np.exp(middle - stretch * below))
            high = np.maximum(high, np.exp(middle + stretch * above))
        return factor * low.reshape(shape)[()], factor * high.reshape(shape)[()]

    def draws(
        self, freq: Any = None, size: int | None = None, rng: Any = None, convention: str = "cycles"
    ) -> Array:
        """Whole curves from the posterior, one in each row: all of them, or `size` at random."""
        (cycles, factor, shape), count = self._read(freq, convention), len(self._members)
        rows: Any = slice(None)
        if size is not None:
            rows = read_rng(rng).choice(count, size, check_count(size, "size") > count)
        curves = np.hstack([curves[rows] for curves in self._curves(cycles)])
        return factor * curves.reshape(len(curves), *shape)

    def _powers(self, edges: Array, count: int = 40) -> Array:
        """Some draws' variances between successive frequencies."""
        cycles = edges * self.step
        below = [draws.distribution(row, cycles) for draws, row in self._some(count)]
        return np.diff(below) * self._series.sd**2

    def _resonances(self, member: int) -> tuple[Array, Array]:
        draws, row = self._members[member]
        centres, widths = draws.resonances(row)
        return centres / self.step, widths / self.step

    def band_power(self, low: float, high: float, level: float = 0.95) -> Estimate:
        """The variance between two frequencies, with its interval."""
        ends, tails = self._read([low, high], "cycles", "(low, high)")[0], _tails(level)
        if not low < high:
            raise ValueError(f"low must be less than high, got {low} and {high}")
        powers = self._powers(ends / self.step, _OTHER_DRAWS)
        return Estimate(*np.quantile(powers, [0.5, *tails]).tolist())

    def autocovariance(self, lags: Any, level: float = 0.95) -> Estimate:
        """The covariance at `lags`, in time units, with pointwise intervals."""
        flat, shares = read_numbers(lags, "lags"), [0.5, *_tails(level)]
        steps = flat / self.step
        if self._series.on_grid:
            off = np.abs(steps - np.rint(steps)) > 0.1
            refuse(off, flat, "lags", f"be whole steps of {self.step:g}")
            steps = np.rint(steps)
        values = [draws.autocovariance(row, steps) for draws, row in self._some(_OTHER_DRAWS)]
        found = np.quantile(values, shares, axis=0) * self._series.sd**2
        return Estimate(*found.reshape(3, *np.shape(lags)))

    def peaks(self, level: float = 0.95) -> Peaks:
        """The peaks that most draws have, strongest first, with intervals for their periods."""
        freq, folded = np.append(0.0, self.freq), self._series.on_grid and self._highest > 0.4999
        curves, resonances = self.draws(freq), cache(self._resonances)
        return find_peaks(freq, curves, self._powers, resonances, check_level(level), folded)

    def forecast(self, horizon: int | TimeUnit) -> Prediction:
        """Predict the next observations. The mixture over draws carries the spectrum's doubt.

        `horizon` is a number of steps or, with dates, a duration such as ``"5 years"``.
        """
        series, data = self._series, self._series.data
        labels = data.axis.future(data.labels, horizon)
        ahead = (data.axis.measure(labels) - data.t[-1]) / self.step
        if series.on_grid:
            ahead = np.where(np.abs(ahead - np.rint(ahead)) < 0.25, np.rint(ahead), ahead)
        t, y = series.t[-_RECENT:] - series.t[-1], series.y[-_RECENT:]
        yerr = None
        if data.variance is not None:
            yerr = np.broadcast_to(np.sqrt(data.variance) / series.sd, series.t.shape)[-_RECENT:]
        members = []
        for draws, row in self._some(min(_FORECAST_DRAWS, _MOST_FORECASTS // len(ahead) + 1)):
            mean, variance = draws.predict(row, t, y, yerr, ahead)
            mean, variance = series.mean + series.sd * mean, variance.clip(0) * series.sd**2
            members.append(Prediction(labels, mean, variance, data.name, data))
        return mix(members)

    def gp(self) -> GP:
        """The draw whose log spectrum is nearest the median, as a model with its noise and mean.

        An ARMA model of monthly, quarterly or yearly dates counts time in those steps.
        """
        logs = np.log(self.draws())
        draws, row = self._members[int(np.abs(logs - np.median(logs, 0)).sum(1).argmin())]
        gp, unit = draws.model(row, self.step, self._series.sd), self._series.data.axis.unit or None
        if gp.kernel.spacing and (months := self._series.months):
            gp, unit = draws.model(row, 1.0, self._series.sd), f"{months} months"
        return gp.with_options(mean=gp.mean + self._series.mean, time_unit=unit)

    def kernel(self) -> Kernel:
        """The kernel of `gp`."""
        return self.gp().kernel

    def to_frame(self, level: float = 0.95, simultaneous: bool = False) -> pd.DataFrame:
        """Make a table indexed by `freq`, with columns period, density, low and high."""
        import pandas as pd

        low, high = self.band(None, level, simultaneous)
        columns = {"period": 1 / self.freq, "density": self.density(), "low": low, "high": high}
        return pd.DataFrame(columns, pd.Index(self.freq, name="freq", copy=True))

    def plot(self, ax: Axes | None = None, level: float = 0.95) -> Axes:
        """Draw the median and both kinds of band over the periodogram."""
        from ..plots.spectra import plot_spectrum

        series, bands = self._series, (self.band(None, level), self.band(None, level, True))
        freq, values = overview(series)
        raw = freq[1:] / self.step, values[1:] * self.step * series.sd**2
        curve = self.freq, self.density(), *bands
        return plot_spectrum(ax, *curve, raw, level, series.data, logarithmic=not series.on_grid)

    def __repr__(self) -> str:
        name = "" if self._series.data.name is None else f" of '{self._series.data.name}'"
        weights = ", ".join(f"{family} {weight:.0%}" for family, weight in self.weights.items())
        if count := len(self.lines.freq):
            weights += f", with {count} line{'s' * (count > 1)}"
        return (
            f"<Spectrum{name} from {len(self._series.t):,} values: {weights}; "
            f"effective sample size {self.ess:.0f}, R-hat {self.rhat:.2f}>"
        )
