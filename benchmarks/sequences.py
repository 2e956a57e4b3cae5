"""The jobs on spectra and Markov models, at three sizes, beside scipy and statsmodels."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, signal
from scipy.sparse.linalg import eigsh
from statsmodels.tsa.api import VAR
from statsmodels.tsa.ar_model import ar_select_order
from statsmodels.tsa.stattools import levinson_durbin

import statespace_gp as sg
from statespace_gp import kernels as K
from statespace_gp import spectral

from .realization import two_modes
from .timing import best_times, duration, print_table

SIZES = (100, 10_000, 1_000_000)
LARGEST_QUADRATIC = 100  # at 10,000 points those peers take seconds or minutes
AR, MA = [1.2, -0.8], [0.4]
ARMA, CARMA = K.ARMA(AR, MA, 1.0), K.CARMA([2.0, 3.0, 1.0], [0.5], 1.0)

Call = Callable[[], Any]


class Case(NamedTuple):
    job: str
    peer: str
    theirs: Call | None
    arrays: Call
    dates: Call | None = None


def dated(y: np.ndarray, t: np.ndarray) -> Any:
    dates = np.datetime64("2000-01-01") + np.round(3600 * t).astype("m8[s]")
    return pd.Series(y, dates) if y.ndim == 1 else pd.DataFrame(y, dates)


def multitaper(y: np.ndarray) -> Any:
    tapers = signal.windows.dpss(len(y), 4, 7)
    return np.mean([signal.periodogram(y, window=taper)[1] for taper in tapers], 0)


def periodograms(y: np.ndarray, uneven: np.ndarray) -> Iterator[Case]:
    series, scattered = dated(y, np.arange(len(y))), dated(y, uneven)
    for method, name, peer in [
        ("plain", "`periodogram`", signal.periodogram),
        ("welch", "`welch`", partial(signal.welch, nperseg=len(y) // 4)),
        ("multitaper", "`dpss`, `periodogram`", multitaper),
    ]:
        ours = [partial(spectral.periodogram, data, method=method) for data in (y, series)]
        yield Case(f"`periodogram`, {method}", name, partial(peer, y), *ours)
    ours = [partial(spectral.periodogram, *data) for data in ((uneven, y), (scattered,))]
    theirs = None
    if len(y) <= LARGEST_QUADRATIC:
        theirs = partial(signal.lombscargle, uneven, y, 2 * np.pi * ours[0]().freq)
    yield Case("`periodogram`, uneven", "`lombscargle`", theirs, *ours)


def densities(freq: np.ndarray) -> Iterator[Case]:
    def sampled() -> Any:
        return np.abs(signal.freqz([1, *MA], [1, *np.negative(AR)], freq, fs=1)[1]) ** 2

    def continuous() -> Any:
        return np.abs(signal.freqs([0.5, 1], [1, 2, 3, 1], 2 * np.pi * freq)[1]) ** 2

    def anew() -> Any:
        return spectral.density(K.ARMA(AR, MA, 1.0), freq)

    yield Case("`density`, ARMA(2, 1)", "`freqz`", sampled, partial(spectral.density, ARMA, freq))
    yield Case("The same, of a new kernel", "`freqz`", sampled, anew)
    ours = partial(spectral.density, CARMA, freq)
    yield Case("`density`, CARMA(3, 1)", "`freqs`", continuous, ours)


def markov_models(both: np.ndarray) -> Iterator[Case]:
    y, grid = both[:, 0].copy(), np.arange(len(both), dtype=float)
    for job, name, theirs, values in [
        ("one output", "`ar_select_order`", lambda: ar_select_order(y, 12).model.fit(), y),
        ("two outputs", "`VAR.fit`", lambda: VAR(both).fit(12, ic="aic"), both),
    ]:
        ours = [partial(sg.identify, data) for data in (values, dated(values, grid))]
        yield Case(f"`identify`, {job}", name, theirs, *ours)
    R, small = ARMA(grid), len(y) <= LARGEST_QUADRATIC
    theirs = partial(levinson_durbin, R, len(R) - 1, isacov=True) if small else None
    yield Case("`realize`, n lags", "`levinson_durbin`", theirs, partial(sg.realize, R))


def expansions(t: np.ndarray) -> Iterator[Case]:
    kernel, small = K.Matern32(1.0, len(t) / 20), len(t) <= LARGEST_QUADRATIC
    arguments = (kernel, t), (sg.GP(kernel, 0.0, time_unit="h"), dated(t, t).index)
    for method, name, theirs in [
        ("pugachev", "Dense `ldl`", lambda: linalg.ldl(kernel(t[:, None] - t))),
        ("karhunen-loeve", "Dense `eigsh`", lambda: eigsh(kernel(t[:, None] - t), 20)),
    ]:
        ours = [partial(sg.canonical_expansion, *own, method=method) for own in arguments]
        yield Case(f"`canonical_expansion`, {method}", name, theirs if small else None, *ours)


def cases(n: int) -> Iterator[Case]:
    both, uneven = two_modes(n, 1), np.cumsum(np.random.default_rng(1).gamma(2.0, 0.5, n))
    yield from periodograms(both[:, 0].copy(), uneven)
    yield from densities(np.linspace(0, 0.5, n))
    yield from markov_models(both)
    yield from expansions(uneven)


def cell(case: Case) -> str:
    calls = {name: call for name, call in case._asdict().items() if callable(call)}
    found = best_times(calls, rounds=1, budget=0.2)
    theirs = found.pop("theirs", None)
    return "; ".join(
        duration(own) + (f" ({theirs / own:.1f}x)" if theirs else "") for own in found.values()
    )


def main(quick: bool = False) -> None:
    sizes = SIZES[:2] if quick else SIZES
    columns = zip(*map(cases, sizes), strict=True)
    rows = ([row[0].job, row[0].peer, *map(cell, row)] for row in columns)
    print_table(["Job", "Peer", *(f"n = {n:,}: arrays; dates" for n in sizes)], rows)
