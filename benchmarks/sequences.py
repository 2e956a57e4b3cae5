"""The jobs on spectra and Markov models, at three sizes, beside scipy and statsmodels."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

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


def dated(y: np.ndarray, t: np.ndarray) -> Any:
    dates = np.datetime64("2000-01-01") + np.round(3600 * t).astype("m8[s]")
    return pd.Series(y, dates) if y.ndim == 1 else pd.DataFrame(y, dates)


def multitaper(y: np.ndarray) -> Any:
    tapers = signal.windows.dpss(len(y), 4, 7)
    return np.mean([signal.periodogram(y, window=taper)[1] for taper in tapers], 0)


def cases(n: int) -> Iterator[tuple[str, str, Call | None, Call, Call | None]]:
    """The job, the peer and its call on arrays, and ours on arrays and on dates."""
    both, grid, freq = two_modes(n, 1), np.arange(n, dtype=float), np.linspace(0, 0.5, n)
    y, uneven = both[:, 0].copy(), np.cumsum(np.random.default_rng(1).gamma(2.0, 0.5, n))
    series, small = dated(y, grid), n <= LARGEST_QUADRATIC

    for method, name, peer in [
        ("plain", "`signal.periodogram`", signal.periodogram),
        ("welch", "`signal.welch`", partial(signal.welch, nperseg=n // 4)),
        ("multitaper", "`dpss` and `periodogram`", multitaper),
    ]:
        ours = partial(spectral.periodogram, method=method)
        yield (
            f"`periodogram`, {method}",
            name,
            *(partial(*pair) for pair in ((peer, y), (ours, y), (ours, series))),
        )
    scattered = dated(y, uneven)
    yield (
        "`periodogram`, uneven",
        "`signal.lombscargle`",
        partial(signal.lombscargle, uneven, y, 2 * np.pi * spectral.periodogram(uneven, y).freq)
        if small
        else None,
        lambda: spectral.periodogram(uneven, y),
        lambda: spectral.periodogram(scattered),
    )
    yield (
        "`density`, ARMA(2, 1)",
        "`signal.freqz`",
        lambda: np.abs(signal.freqz([1, *MA], [1, *np.negative(AR)], freq, fs=1)[1]) ** 2,
        lambda: spectral.density(ARMA, freq),
        None,
    )
    yield (
        "`density`, CARMA(3, 1)",
        "`signal.freqs`",
        lambda: np.abs(signal.freqs([0.5, 1], [1, 2, 3, 1], 2 * np.pi * freq)[1]) ** 2,
        lambda: spectral.density(CARMA, freq),
        None,
    )
    yield (
        "`identify`, one output",
        "`ar_select_order`",
        lambda: ar_select_order(y, 12).model.fit(),
        lambda: sg.identify(y),
        lambda: sg.identify(series),
    )
    table = dated(both, grid)
    yield (
        "`identify`, two outputs",
        "`VAR.fit`",
        lambda: VAR(both).fit(12, ic="aic"),
        lambda: sg.identify(both),
        lambda: sg.identify(table),
    )
    R = ARMA(grid)
    yield (
        "`realize`, n lags",
        "`levinson_durbin`",
        partial(levinson_durbin, R, n - 1, isacov=True) if small else None,
        lambda: sg.realize(R),
        None,
    )
    kernel, hours = K.Matern32(1.0, n / 20), sg.GP(K.Matern32(1.0, n / 20), 0.0, time_unit="h")
    for method, name, peer in [
        ("pugachev", "`linalg.ldl`", linalg.ldl),
        ("karhunen-loeve", "`eigsh`", partial(eigsh, k=20)),
    ]:
        yield (
            f"`canonical_expansion`, {method}",
            f"{name}, dense",
            (lambda peer=peer: peer(kernel(uneven[:, None] - uneven))) if small else None,
            partial(sg.canonical_expansion, kernel, uneven, method=method),
            partial(sg.canonical_expansion, hours, scattered.index, method=method),
        )


def cell(peer: Call | None, *ours: Call | None) -> str:
    calls = {str(i): call for i, call in enumerate([peer, *ours]) if call}
    found = best_times(calls, rounds=1, budget=0.2)
    theirs = found.pop("0", None)
    return "; ".join(
        duration(own) + (f" ({theirs / own:.1f}x)" if theirs else "") for own in found.values()
    )


def main(quick: bool = False) -> None:
    sizes = SIZES[:2] if quick else SIZES
    rows = (
        [*same[0][:2], *(cell(*case[2:]) for case in same)]
        for same in zip(*map(cases, sizes), strict=True)
    )
    print_table(["Job", "Peer", *(f"n = {n:,}: arrays; dates" for n in sizes)], rows)
