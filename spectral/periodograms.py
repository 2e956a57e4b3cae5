"""Classical estimates of a spectrum, all in one normalisation."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.problem import Array
from ..inputs import TimeUnit, check_choice, check_count, check_positive
from .conventions import is_angular, read_frequencies
from .gaps import interpolate
from .series import Sampled, read_series

if TYPE_CHECKING:
    import pandas as pd

_OPTIONS = {"plain": "", "welch": "segment", "multitaper": "bandwidth", "lomb-scargle": "freq"}
_MOST_PAIRS = 2_000_000_000  # of a time and a frequency that the caller chose
_USUAL_COUNT, _MOST_COUNT = 200_000, 1_000_000  # of frequencies, for a series that is not longer
_SMOOTH = 4000  # values for each unit of bandwidth, at which tapers have settled to seven digits
_SPREAD = 10  # cells on each side of a time
_AT_ONCE = 2048  # times


@dataclass(frozen=True, eq=False, repr=False)
class Periodogram:
    """An estimate of the spectral density at each of `freq`, by `method`."""

    freq: Array
    density: Array
    method: str

    def to_frame(self) -> pd.DataFrame:
        """Make a table indexed by frequency."""
        import pandas as pd

        return pd.DataFrame({"density": self.density}, pd.Index(self.freq, name="freq"))

    def __repr__(self) -> str:
        return f"<Periodogram ({self.method}) at {len(self.freq):,} frequencies>"


def periodogram(
    t: Any,
    y: Any = None,
    method: str | None = None,
    *,
    segment: int | None = None,
    bandwidth: float | None = None,
    freq: Any = None,
    convention: str = "cycles",
    sampling_rate: float | None = None,
    time_unit: TimeUnit | None = None,
) -> Periodogram:
    """Estimate a spectral density without a model. The mean is removed first.

    Parameters
    ----------
    t, y, sampling_rate, time_unit
        As in `spectral.fit`.
    method : {"plain", "welch", "multitaper", "lomb-scargle"}, optional
        Only the last allows gaps or uneven times. By default the first that applies.
    segment : int, optional
        The length of Welch's half-overlapping Hann windows. By default, a quarter of the series.
    bandwidth : float, optional
        The time-bandwidth product NW of the 2 NW - 1 Slepian tapers. By default 4.
    freq : array_like, optional
        Where to evaluate Lomb and Scargle's.
    convention : {"cycles", "angular"}
        As in `spectral.density`.

    Examples
    --------
    >>> periodogram([1.0, 0.0, -1.0, 0.0]).density.round(6)
    array([0., 2., 0.])
    """
    series, angular = read_series(t, y, None, sampling_rate, time_unit, 4), is_angular(convention)
    if method is None:
        method = "plain" if series.share == 1 and freq is None else "lomb-scargle"
    check_choice(method, "method", _OPTIONS)
    for name, value in {"segment": segment, "bandwidth": bandwidth, "freq": freq}.items():
        if value is not None and name != _OPTIONS[method]:
            raise ValueError(f"{name} does not apply to method {method!r}")
    if freq is not None:
        cycles = read_frequencies(freq, convention)[0] * series.step
        values = _lomb_scargle_at(series, cycles)
    elif method == "lomb-scargle":
        cycles, values = lomb_scargle(series.t, series.y, series.highest)
    elif series.share < 1:
        raise ValueError(
            f"method {method!r} needs evenly spaced values with none missing: use 'lomb-scargle'"
        )
    elif method == "plain":
        cycles, values = _plain(series.y)
    else:
        cycles, values = _tapered(series.y, _windows(len(series.y), method, segment, bandwidth))
    cycles, values = cycles / series.step, values * (series.step * series.sd**2)
    if angular:
        return Periodogram(math.tau * cycles, values / (2 * math.tau), method)
    return Periodogram(cycles, values, method)


def _windows(n: int, method: str, segment: int | None, bandwidth: float | None) -> Array:
    """The tapers, in rows. Welch's is shorter than the series."""
    from scipy.signal import windows

    if method == "welch":
        size = max(n // 4, 4) if segment is None else check_count(segment, "segment")
        if not 4 <= size <= n:
            raise ValueError(f"segment must be from 4 to the series' length {n}, got {size}")
        return windows.hann(size, sym=False)[None]
    width = min(4.0, n / 4) if bandwidth is None else check_positive(bandwidth, "bandwidth")
    if not 1 <= width < min(n / 2, 101):
        raise ValueError(f"bandwidth must be from 1 to {min(n / 2, 100):g}, got {width:g}")
    size = min(n, round(_SMOOTH * width))
    tapers = windows.dpss(size, width, int(2 * width) - 1)
    if size == n:
        return tapers
    from scipy.interpolate import CubicSpline

    # Longer tapers sample the same curves, and scipy takes seconds for a million points.
    return CubicSpline((np.arange(size) + 0.5) / size, tapers, axis=1)((np.arange(n) + 0.5) / n)


def _plain(y: Array) -> tuple[Array, Array]:
    """Unlike scipy's, the two end values are not halved: that is right only for summing them."""
    transform = np.fft.rfft(y)
    return np.fft.rfftfreq(y.shape[-1]), (transform.real**2 + transform.imag**2) * (2 / y.shape[-1])


def _tapered(y: Array, windows: Array) -> tuple[Array, Array]:
    """The average over the windows, and over their half-overlapping places in the series."""
    size, total = windows.shape[1], np.zeros(windows.shape[1] // 2 + 1)
    segments = np.lib.stride_tricks.sliding_window_view(y, size)[:: size - size // 2]
    for window in windows:
        freq, power = _plain(segments * window)
        total += power.sum(0) / (window @ window)
    return freq, total * (size / len(windows) / len(segments))


def overview(series: Sampled) -> tuple[Array, Array]:
    """A periodogram to draw under an estimate. On a grid, a slight taper stops it from leaking."""
    from scipy.signal import windows

    if series.share < 0.9:
        return lomb_scargle(series.t, series.y, series.highest)
    y = interpolate(series.gridded())
    return _tapered(y, windows.tukey(len(y), 0.3)[None])


def _lomb_scargle_at(series: Sampled, freq: Array) -> Array:
    from scipy.signal import lombscargle

    t, n = series.t, len(series.t)
    if n * len(freq) > _MOST_PAIRS:
        raise ValueError(
            f"freq may hold at most {_MOST_PAIRS // n:,} frequencies for {n:,} values, "
            f"got {len(freq):,}"
        )
    power, rows = np.empty(len(freq)), 2**18 // n + 1
    for first in range(0, len(freq), rows):
        own = slice(first, first + rows)
        power[own] = lombscargle(t, series.y, math.tau * freq[own])
    return 2 * power * t[-1] / (n - 1)


def lomb_scargle(t: Array, y: Array, highest: float) -> tuple[Array, Array]:
    """The density at even frequencies, close enough to show every line. Times start at zero.

    scipy would take a sine for each time and frequency. Two Fourier transforms give the same sums.
    """
    n = len(t)
    cycles = highest * t[-1] * n / (n - 1)
    count = math.ceil(min(4 * cycles, max(cycles, _USUAL_COUNT), max(2 * n, _MOST_COUNT))) or 1
    turns = t * (highest / count)
    sums, window = _sums(turns, y, count), _sums(2 * turns, np.ones(n), count)
    # This shift of phase makes the cosine and the sine orthogonal over the times.
    sums, overlap = sums * np.exp(-0.5j * np.angle(window)), np.abs(window)
    power = sums.real**2 / (n + overlap) + sums.imag**2 / np.maximum(n - overlap, 1e-7 * n)
    return highest * np.arange(1, count + 1) / count, 2 * power * t[-1] / (n - 1)


def _sums(turns: Array, values: Array, count: int) -> Any:
    """The sum of values exp(-2 pi i k turns) for k from 1 to `count`, to about nine digits.

    Each value is spread over a fine grid by a Gaussian, whose transform is then divided out.
    """
    from scipy.fft import next_fast_len, rfft

    size, offsets = next_fast_len(4 * count, real=True), np.arange(1 - _SPREAD, _SPREAD + 1)
    grid, variance = np.zeros(size), _SPREAD / (1.5 * math.pi)  # balances the cut and the aliases
    for first in range(0, len(turns), _AT_ONCE):
        share, cell = np.modf(size * turns[first : first + _AT_ONCE, None])
        spread = np.exp((offsets - share) ** 2 / (-2 * variance))
        spread *= values[first : first + _AT_ONCE, None]
        np.add.at(grid, ((cell.astype(int) + offsets) % size).ravel(), spread.ravel())
    angles = math.tau / size * np.arange(1, count + 1)
    gains = np.exp(0.5 * variance * angles**2) / math.sqrt(math.tau * variance)
    return rfft(grid, overwrite_x=True)[1 : count + 1] * gains
