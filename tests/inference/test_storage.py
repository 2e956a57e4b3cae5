import datetime
import io
import json
import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import statespace_gp as sg
from statespace_gp import Fixed, Param, priors
from statespace_gp import kernels as K

FIXTURES = Path(__file__).parent / "saved"
Y = np.sin(np.arange(30) / 3) + 0.2 * np.cos(np.arange(30) ** 2)

KERNELS = [
    K.Matern12(Fixed(1.0), Param(2.0, priors.LogNormal(0, 1), (None, np.inf)), name="@ é"),
    K.Matern32(1, 2) + K.Matern52(1, 3) + K.Matern72(1, 4) + K.Constant(1) + K.Cosine(0, 3),
    (K.Periodic(1, 7, 1.2) * (K.SHO(1, 30, 2) + K.Constant(1))).named("season") + K.Trend(2, 0.1),
    K.CARMA([Fixed(1.1), 2.3], [Param(0.5, priors.Uniform(0, 1))], 0.8),
    K.ARMA([0.5], [Fixed(0.2)], 1.0, step=0.5) + K.DiscreteTrend(2, 0.01, step=0.5),
    K.DampedTrend(0.1, 5) + K.Seasonal(1, [7, 30], [2, 1], drift=0, decay=Param(0.5)),
    K.SquaredExponential(1, 3) + K.Matern(1, 3, nu=0.8, tol=1e-3) + K.RationalQuadratic(1, 2, 2.0),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.ssgp"


def reloaded(posterior, path, **options):
    posterior.save(path)
    return sg.load(path, **options)


def assert_same(a, b):
    pd.testing.assert_frame_equal(a.to_frame(), b.to_frame(), rtol=1e-12)


@pytest.mark.parametrize("kernel", KERNELS, ids=range(len(KERNELS)))
@pytest.mark.parametrize("forget", [False, True])
def test_every_kernel_comes_back_and_goes_on_appending(kernel, forget, path):
    before = sg.GP(kernel, Param(0.3, priors.HalfCauchy(1.0)), Fixed(0.5)).condition(Y)
    before = before.forget() if forget else before
    after = reloaded(before, path)
    assert (after.gp, repr(after)) == (before.gp, repr(before))
    assert_allclose(after.log_likelihood, before.log_likelihood, rtol=1e-12)
    assert_same(after.append([0.1, 0.3]).forecast(3), before.append([0.1, 0.3]).forecast(3))


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2021-03-20", periods=30, tz="Europe/Paris", name="when"),
        pd.date_range("2021-03-20", periods=30, tz="dateutil/Europe/London").as_unit("s"),
        pd.date_range("2021-03-20T00:00:00.000000001+05:30", periods=30, freq="h"),
        pd.date_range("2021-01-31", periods=30, freq="ME")[::-1],
        pd.period_range("2001Q1", periods=30, freq="Q-MAR"),
        pd.timedelta_range("1D", periods=30, freq="12h"),
        pd.Index(2**60 + 3 * np.arange(30)),
    ],
    ids=lambda index: str(index.dtype),
)
def test_times_keep_their_kind_zone_and_step(index, path):
    series = pd.Series(np.where(np.arange(30) % 7, Y, np.nan), index, name=("sales", 1))
    gp = sg.GP(K.Matern32(1.0, 3.0), time_unit=datetime.timedelta(hours=36))
    before = gp.condition(series, yerr=np.linspace(0.1, 0.3, 30))
    for after in (reloaded(before, path), reloaded(before.forget(), path)):
        ours, theirs = after.forecast(12), before.forecast(12)
        assert [str(t) for t in ours.t] == [str(t) for t in theirs.t]
        assert ours.name == series.name
        assert_allclose([ours.mean, ours.var], [theirs.mean, theirs.var], atol=1e-12)


def test_a_calendar_that_cannot_be_saved_is_reported(path):
    index = pd.bdate_range("2021-01-01", periods=30, freq="C", holidays=["2021-01-18"])
    with pytest.warns(UserWarning, match="freq .* is not saved"):
        after = reloaded(sg.GP(KERNELS[0], 0.1).condition(index, Y), path)
    assert after.data.labels.equals(index)


@pytest.mark.parametrize("solver", ["kalman", "dense"])
def test_a_fit_keeps_its_results_regressors_groups_and_exposures(solver, path):
    X = pd.DataFrame({"price": np.cos(np.arange(30)), "shop": ["a", "b", "c"] * 10})
    gp = sg.GP(K.Matern32(1.0, 5.0), Fixed(0.2), scale={"v": Param(1.0)}, solver=solver)
    exposure = 0.5 if solver == "kalman" else None  # the dense one is slow to integrate
    before = gp.fit(Y, X=X, group=["u", "v"] * 15, exposure=exposure, starts=1)
    after = reloaded(before, path)
    assert isinstance(after, sg.Fit)
    assert (after.summary(), after.params) == (before.summary(), before.params)
    assert_same(after.predict(), before.predict())


@pytest.mark.parametrize("forget", [False, True])
def test_a_function_is_kept_as_the_matrices_in_use(forget, path):
    kernel = K.from_covariance(lambda tau: np.exp(-(tau**2) / 8))
    before = sg.GP(kernel, 1e-3).condition(np.sin(np.arange(30) / 3))
    after = reloaded(before.forget() if forget else before, path)
    assert_allclose(after.forecast(4).mean, before.forecast(4).mean, atol=1e-9)
    assert_allclose(after.predict([30], derivative=1).var, before.predict([30], derivative=1).var)


class Decay(K.Term):
    rate: float = K.parameter(K.Kind())

    def blocks(self):
        return [K.Block([[-self.rate]], [1.0])]

    def covariance(self, lag):
        return np.exp(-self.rate * lag)


def test_a_users_kernel_is_built_only_from_a_class_that_they_pass(path):
    before = sg.GP(Decay(0.3), 0.1).condition(Y)
    assert_same(reloaded(before, path, classes=[Decay]).predict(), before.predict())
    with pytest.raises(ValueError, match=r"classes=\[Decay\]"):
        sg.load(path)


def test_a_kernel_that_holds_code_is_refused(path):
    class Holder(Decay):
        function: object = abs

    with pytest.raises(TypeError, match="holds no code"):
        sg.GP(Holder(0.3), 0.1).condition(Y).save(path)
    assert not list(path.parent.iterdir())


def test_a_failed_save_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*model\.ssgp"):
        sg.GP(KERNELS[0], 0.1).condition(Y).save(path)
    assert [(p, p.read_bytes()) for p in path.parent.iterdir()] == [(path, b"old")]


def test_damage_anywhere_is_noticed_or_harmless(path):
    before = sg.GP(KERNELS[0], 0.1).condition(Y)
    before.save(path)
    content, refused = path.read_bytes(), 0
    places = range(0, len(content), 7)
    for i in places:
        path.write_bytes(content[:i])
        with pytest.raises(ValueError, match=r"is damaged|not a saved posterior"):
            sg.load(path)
        path.write_bytes(content[:i] + bytes([content[i] ^ 4]) + content[i + 1 :])
        try:
            assert_array_equal(sg.load(path).predict().mean, before.predict().mean)
        except ValueError:
            refused += 1
    assert refused > 0.8 * len(places)


def npy(array):
    np.save(buffer := io.BytesIO(), array, allow_pickle=True)
    return buffer.getvalue()


def member(reference):
    return f"{reference['number']}.npy"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, _: header.update(version=2), "version 2 .* upgrade"),
        (lambda header, _: header.update(format="other"), "not a saved posterior"),
        (lambda header, _: header.pop("model"), "is damaged"),
        (lambda header, _: header["model"]["kernel"].update({"@": "Path"}), "is damaged"),
        (lambda header, _: header["model"].update(noise=-1.0), "noise must be"),
        (lambda h, files: files.update({member(h["data"]["y"]): npy(Y[:5])}), "y is not"),
        (lambda h, files: files.update({member(h["state"]["final"]): npy(np.eye(9))}), "state"),
        (lambda _, files: files.update({"0.npy": npy(np.array([{}]))}), "allow_pickle"),
    ],
)
def test_a_sound_archive_with_wrong_contents_is_refused(change, message, path):
    sg.GP(KERNELS[0], 0.1).condition(Y).forget().save(path)
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    change(header := json.loads(files["header.json"]), files)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (files | {"header.json": json.dumps(header)}).items():
            archive.writestr(name, content)
    with pytest.raises(ValueError, match=message):
        sg.load(path)


def test_files_of_other_kinds_are_named_as_such(tmp_path):
    np.savez(tmp_path / "arrays.npz", y=Y)
    (tmp_path / "pickle").write_bytes(pickle.dumps(Y))
    for other in tmp_path.iterdir():
        with pytest.raises(ValueError, match="is not a saved posterior"):
            sg.load(other)


def fixture_fit():
    """What the files in `saved` were made from. Never remake them: add ones for a new version."""
    index = pd.date_range("2021-03-20", periods=30, tz="Europe/Paris")
    kernel = K.Trend(1, Fixed(0.05)) + K.SHO(Param(prior=priors.Gamma(2.0)), Fixed(19), Fixed(3))
    kernel += K.Seasonal(Fixed(0.1), 7, 2, drift=0) + K.Matern52(Fixed(0.1), Fixed(2))
    return sg.GP(kernel).fit(pd.Series(Y, index), X={"price": np.cos(np.arange(30))})


@pytest.mark.parametrize("name", ["fit", "stream"])
def test_files_of_version_1_still_load(name):
    old, new = sg.load(FIXTURES / f"{name}-1.ssgp"), fixture_fit()
    ours, theirs = (p.append([0.4], X=[0.1]).forecast(3, X=[1, 2, 3]) for p in (old, new))
    pd.testing.assert_frame_equal(ours.to_frame(), theirs.to_frame(), atol=1e-4)
