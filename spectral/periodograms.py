"""Classical estimates of a spectrum, all in one normalisation."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.problem import Array
from ..inputs import TimeUnit, check_choice, check_count, check_positive
from .arma_starts import interpolate
from .conventions import is_angular, read_frequencies
from .sampling import Sampled, read_series

if TYPE_CHECKING:
    import pandas as pd

_OPTIONS = {"plain": "", "welch": "segment", "multitaper": "bandwidth", "lomb-scargle": "freq"}
_USUAL_PAIRS, _MOST_PAIRS = 20_000_000, 2_000_000_000  # of a time and a frequency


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
    if method == "lomb-scargle":
        wanted = None if freq is None else read_frequencies(freq, convention)[0] * series.step
        cycles, values = lomb_scargle(series, wanted)
    elif series.share < 1:
        raise ValueError(
            f"method {method!r} needs evenly spaced values with none missing: use 'lomb-scargle'"
        )
    else:
        cycles, values = _tapered(series.y, method, segment, bandwidth)
    cycles, values = cycles / series.step, values * series.step * series.sd**2
    if angular:
        return Periodogram(math.tau * cycles, values / (2 * math.tau), method)
    return Periodogram(cycles, values, method)


def _tapered(
    y: Array, method: str, segment: int | None, bandwidth: float | None
) -> tuple[Array, Array]:
    from scipy import signal

    n = len(y)
    windows = [np.ones(n)]
    if method == "welch":
        size = max(n // 4, 4) if segment is None else check_count(segment, "segment")
        if not 4 <= size <= n:
            raise ValueError(f"segment must be from 4 to the series' length {n}, got {size}")
        windows = [signal.get_window("hann", size)]
    elif method == "multitaper":
        width = min(4.0, n / 4) if bandwidth is None else check_positive(bandwidth, "bandwidth")
        if not 1 <= width < min(n / 2, 101):
            raise ValueError(f"bandwidth must be from 1 to {min(n / 2, 100):g}, got {width:g}")
        windows = list(signal.windows.dpss(n, width, int(2 * width) - 1))
    # scipy's one-sided estimate halves its two end values, which is right only for summing them.
    size, options = len(windows[0]), {"detrend": False, "return_onesided": False}
    total: Any = sum(signal.welch(y, window=window, **options)[1] for window in windows)
    return np.fft.rfftfreq(size), 2 * total[: size // 2 + 1] / len(windows)


def overview(series: Sampled) -> tuple[Array, Array]:
    """A periodogram to draw under an estimate. On a grid, a slight taper stops it from leaking."""
    from scipy.signal import windows

    if series.share < 0.9:
        return lomb_scargle(series)
    y = interpolate(series.gridded())
    taper = windows.tukey(len(y), 0.3)
    return np.fft.rfftfreq(len(y)), 2 * np.abs(np.fft.rfft(taper * y)) ** 2 / (taper @ taper)


def lomb_scargle(series: Sampled, freq: Array | None = None) -> tuple[Array, Array]:
    from scipy.signal import lombscargle

    t, n = series.t, len(series.t)
    duration = t[-1] * n / (n - 1)
    if freq is None:
        count = min(math.ceil(4 * series.highest * duration), max(_USUAL_PAIRS // n, 200), 100_000)
        freq = series.highest * np.arange(1, count + 1) / count
    if n * len(freq) > _MOST_PAIRS:
        raise ValueError(
            f"freq may hold at most {_MOST_PAIRS // n:,} frequencies for {n:,} values, "
            f"got {len(freq):,}"
        )
    power, rows = np.empty(len(freq)), 2**18 // n + 1
    for first in range(0, len(freq), rows):
        power[first : first + rows] = lombscargle(
            t, series.y, math.tau * freq[first : first + rows]
        )
    return freq, 2 * power * duration / n
