"""Signal extraction on real records, against classical analyses of them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import statespace_gp as sg
from statespace_gp import kernels as K

DATA = Path(__file__).parents[3] / "shared" / "data"
TIDES = {  # periods in hours
    "M2": 12.4206012,
    "S2": 12.0,
    "N2": 12.6583475,
    "K2": 11.9672361,
    "K1": 23.9344721,
    "O1": 25.8193387,
    "P1": 24.0658877,
    "M4": 6.2103006,
}


def record(name):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is not in {DATA}")
    return DATA / name


def waves(t, periods):
    phases = 2 * np.pi * np.asarray(t)[:, None] / periods
    return np.hstack([np.cos(phases), np.sin(phases)])


def test_tidal_amplitudes_agree_with_harmonic_analysis_within_their_intervals():
    seconds, *_, level, flag = np.loadtxt(record("can1998.dtf")).T
    hours, good = seconds / 3600, flag == 0
    tides = sum(K.Cosine(sg.Fixed(1.0), sg.Fixed(p), name=name) for name, p in TIDES.items())
    fit = sg.GP(tides + K.Matern12(name="surge")).fit(hours, np.where(good, level, np.nan))

    basis = np.column_stack([waves(hours[good], list(TIDES.values())), np.ones(good.sum())])
    classical = np.hypot(*np.linalg.lstsq(basis, level[good])[0][:-1].reshape(2, -1))
    for (name, period), expected in zip(TIDES.items(), classical, strict=True):
        quadrature = fit.predict([0, period / 4], component=name)  # the cosine's and the sine's
        amplitude, sd = np.hypot(*quadrature.mean), quadrature.sd.min()
        assert abs(amplitude - expected) < 1.96 * sd < 0.015, name


def test_the_niles_strongest_break_follows_1898():
    from statsmodels.datasets import nile
    from statsmodels.tsa.statespace.structural import UnobservedComponents

    flow = nile.load_pandas().data.set_index("year")["volume"]
    fit = sg.GP(K.Trend(1)).fit(flow)
    strongest = fit.breaks().iloc[0]
    assert strongest.name == 1899  # the first year at the new level
    assert fit.outliers().index[0] == 1913

    step = (flow.index >= 1899).astype(float)
    peer = UnobservedComponents(
        flow.to_numpy(), "local level", exog=step, mle_regression=False, use_exact_diffuse=True
    ).smooth([fit.params["noise"] ** 2, fit.params["trend.sigma"] ** 2], cov_type="none")
    expected = peer.smoothed_state[-1, -1], peer.smoothed_state_cov[-1, -1, -1] ** 0.5
    assert_allclose(strongest[["size", "sd"]], expected, rtol=1e-6)


def test_three_instruments_share_two_planets():
    rv = pd.read_csv(record("164922_fixed.txt"), sep=r"\s+")
    data = {"t": rv["time"], "y": rv["mnvel"], "yerr": rv["errvel"], "group": rv["tel"]}
    fit = sg.GP(K.Cosine() + K.Cosine(), noise=sg.Param()).fit(**data)
    periods = sorted(fit.params[f"cosine_{i}.period"] for i in (1, 2))
    assert_allclose(periods, [75.77, 1200], rtol=0.01)  # Fulton et al. 2016
    dense = fit.gp.with_options(solver="dense").log_likelihood(**data)
    assert_allclose(fit.log_likelihood, dense, rtol=1e-9)

    # Weighted least squares at those periods finds the same offsets.
    instruments = pd.get_dummies(rv["tel"], dtype=float)
    jitter = instruments @ [fit.params[f"noise[{name}]"] for name in instruments]
    sd = np.hypot(rv["errvel"], jitter).to_numpy()
    basis = np.hstack([instruments, waves(rv["time"], periods)])
    offsets = np.linalg.lstsq(basis / sd[:, None], rv["mnvel"] / sd)[0][:3]
    assert_allclose([fit.params[f"mean[{name}]"] for name in instruments], offsets, atol=0.03)
