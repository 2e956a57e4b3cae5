"""Saving a posterior to a file that holds no code, and reading it back.

The file is an uncompressed ZIP archive of ``header.json`` and arrays ``0.npy``, ``1.npy``, ...
`encoding` says how the header describes objects, and docs/saving.md lists its entries.
"""

from __future__ import annotations

import io
import json
import math
import os
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..inputs import Data
from ..inputs.files import replacing
from ..kernels.approximate.approximant import Approximant
from ..kernels.approximate.kernel import Approximate
from .encoding import UnknownClassError, decode, encode
from .fit import Fit
from .gp import GP
from .history import History
from .latent import LatentFit
from .posterior import Posterior

FORMAT = "statespace-gp"
VERSION = 1  # raise it when an entry changes its meaning, or a kernel the coordinates of its states

_HEADER = "header.json"
_RESULTS = ("params", "standard_errors", "converged", "rivals", "aic", "bic")


def save(posterior: Posterior, path: str | os.PathLike[str]) -> None:
    """Carry out `Posterior.save`. The file at `path` is replaced whole, or not at all."""
    history = posterior._history
    # The process's kernel has the matrices that were in use, which stand in for any function.
    entries: dict[str, Any] = {"model": posterior.gp.with_options(kernel=history.process.kernel)}
    if history.pieces is not None:
        entries["data"] = posterior.data
    else:
        fitted = [
            leaf._approximant
            for leaf in entries["model"].kernel.leaves()
            if isinstance(leaf, Approximate)
        ]
        entries |= {"data": history.latest, "state": history.state, "count": history.count}
        entries["approximants"] = [(found.blocks, found.error) for found in fitted]
    if isinstance(posterior, Fit):
        entries["fit"] = {name: getattr(posterior, name) for name in _RESULTS}
    arrays: list[Any] = []
    header = {"format": FORMAT, "version": VERSION}
    header |= {key: encode(value, arrays) for key, value in entries.items()}
    with replacing(Path(path)) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, indent=1, allow_nan=False))
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load(path: str | os.PathLike[str], classes: Iterable[type] = ()) -> Posterior:
    """Restore a posterior or fit from the file that its ``save`` wrote.

    Nothing in the file is run or imported.

    Parameters
    ----------
    path : str or path
    classes : list of classes
        Any kernels or priors of your own that the model uses.

    Raises
    ------
    ValueError
        If the file is damaged, is of some other kind, or has a newer version of the format.
    """
    name, own = repr(os.fspath(path)), tuple(classes)
    with Path(path).open("rb") as file:
        if file.read(2) != b"PK":
            raise ValueError(f"{name} is not a saved posterior")
        with _blaming(name):
            archive = zipfile.ZipFile(file)
            members = archive.namelist()
            header = json.loads(_read(archive, _HEADER)) if _HEADER in members else None
        if not isinstance(header, dict) or header.get("format") != FORMAT:
            raise ValueError(f"{name} is not a saved posterior")
        if type(version := header.get("version")) is int and version > VERSION:
            raise ValueError(
                f"{name} has version {version} of the format, and this release reads up to "
                f"version {VERSION}: upgrade statespace-gp"
            )
        with _blaming(name):
            _require(version == VERSION, "its version")
            contents = (_read(archive, f"{number}.npy") for number in range(len(members) - 1))
            arrays = [np.load(io.BytesIO(content), allow_pickle=False) for content in contents]
            return _restore({key: decode(value, arrays, own) for key, value in header.items()})


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    """Broken bytes can make the parsers and constructors raise nearly anything."""
    try:
        yield
    except UnknownClassError as error:
        raise ValueError(
            f"{name} uses a class of your own: load it with sg.load(path, classes=[{error}])"
        ) from None
    except Exception as error:
        raise ValueError(f"{name} is damaged ({type(error).__name__}: {error})") from error


def _read(archive: zipfile.ZipFile, member: str) -> bytes:
    """Reading all of it checks its CRC. With no compression, it is no larger than the file."""
    _require(archive.getinfo(member).compress_type == zipfile.ZIP_STORED, "its compression")
    return archive.read(member)


def _restore(entries: dict[str, Any]) -> Posterior:
    gp, data = entries["model"], entries["data"]
    _check_data(data, gp)
    if "state" in entries:
        return Posterior(gp, _stream(gp, data, entries))
    posterior = gp._posterior(gp._solver(data))
    if "fit" in entries:
        posterior.__class__ = LatentFit if gp.likelihood else Fit
        results = {name: entries["fit"][name] for name in _RESULTS}
        vars(posterior).update(results, rivals=list(results["rivals"]))
    return posterior


def _stream(gp: GP, latest: Data, entries: dict[str, Any]) -> History:
    """The state belongs to the matrices that made it, and another machine might fit others."""
    fitted = (Approximant(list(blocks), error) for blocks, error in entries["approximants"])
    leaves = (
        k.using(next(fitted)) if isinstance(k, Approximate) else k for k in gp.kernel.leaves()
    )
    kernel, state = gp.kernel._with_leaves(leaves), entries["state"]
    size = sum(len(block.drift) for block in kernel.blocks())
    size += kernel.diffuse + len(latest.schema.regressors) + 1
    _require(_holds(state.final, (size, size)) and state.time < math.inf, "the filter's state")
    process = gp.process(latest)._replace(kernel=kernel)
    return History(process, state, int(entries["count"]), latest, None)


def _check_data(data: Data, gp: GP) -> None:
    """The compiled core trusts the shapes that it is given."""
    design: tuple[Any, ...] = data.design
    n, rows, schema, (X, group, exposure) = len(data.t), len(data.labels), data.schema, design
    if count := len(data.axis.inputs):
        _require(_holds(data.t, (n, count)), "t")
    else:
        _require(_holds(data.t, (n,)) and (np.diff(data.t) >= 0).all(), "t")
    _require(_holds(data.y, (n,)), "y")
    variance = np.zeros(1) if data.variance is None else data.variance
    _require(_holds(variance, (n,), (1,)) and (variance >= 0).all(), "yerr")
    position = data.position
    _require(position.shape == (n,) and ((position >= 0) & (position < rows)).all(), "rows")
    _require(data.rows is not None or n == rows, "rows")
    shapes = [
        (rows, len(schema.regressors)) if schema.columns else (),
        (rows,) * bool(schema.groups),
    ]
    _require([np.shape(X), np.shape(group)] == shapes and np.shape(exposure) in ((), (rows,)), "X")
    _require(X is None or X.dtype == float, "X")
    schema.check(data.observed)
    if schema.groups:
        _require((group < len(schema.groups)).all(), "group")
        _require(tuple(gp.noise) == tuple(gp.mean) == tuple(gp.scale) == schema.groups, "group")


def _holds(array: Any, *shapes: tuple[int, ...]) -> bool:
    plain = array.dtype == float and array.flags.c_contiguous
    return bool(plain and array.shape in shapes and np.isfinite(array).all())


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} is not as it was saved")
