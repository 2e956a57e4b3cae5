"""Models and data as JSON with arrays beside it. Decoding builds only the classes listed here.

Numbers, text and None stand for themselves, and sequences are lists. Anything else is an object
whose "@" names its type, and whose other keys are its constructor's arguments.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from datetime import timedelta, timezone
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from .. import kernels, likelihoods, priors
from ..inputs import Data, Design, read_unit
from ..inputs.checks import is_pandas
from ..inputs.dates import Clock
from ..inputs.design import Column, Schema
from ..inputs.several import InputAxis
from ..inputs.times import TimeAxis
from ..inputs.units import Unit
from ..kernels import Product, Sum, Term, approximate, arma, structural
from ..likelihoods import Likelihood
from ..model.parameters import Fixed, Param
from ..realization.kernel import Realized
from ..realization.realization import Realization
from ..solvers.base import State
from .fit import Rival
from .gp import GP

_CLASSES: dict[str, Any] = {
    cls.__name__: cls
    for cls in (
        *(GP, Fixed, Param, Sum, Product, Rival, State),
        *(Realized, Realization),
        *(Data, Design, Schema, Column, TimeAxis, InputAxis, Clock, Unit),
        *(
            value
            for module in (kernels, approximate, arma, structural, priors, likelihoods)
            for value in vars(module).values()
            if isinstance(value, type) and issubclass(value, Term | priors.Prior | Likelihood)
        ),
    )
}
_OWN = "own "  # starts the type of a class that the user wrote
_INDEXES = ("DatetimeIndex", "TimedeltaIndex", "PeriodIndex")


def encode(value: Any, arrays: list[Any]) -> Any:
    """Give what `json` can write, and add any arrays to `arrays`."""
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if isinstance(value, float) and not math.isfinite(value):
        return {"@": "float", "text": repr(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if type(value) in (list, tuple):
        return [encode(entry, arrays) for entry in value]
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiub":
        arrays.append(value)
        return {"@": "array", "number": len(arrays) - 1}
    kind, arguments = _describe(value)
    return {"@": kind} | {key: encode(entry, arrays) for key, entry in arguments.items()}


def _describe(value: Any) -> tuple[str, dict[str, Any]]:
    name = type(value).__name__
    if isinstance(value, dict):
        return "dict", {"items": list(value.items())}
    if is_pandas(value, "Timestamp") or is_pandas(value, "Timedelta"):
        import pandas as pd

        return "instant", {"index": pd.Index([value])}
    if name in _INDEXES:
        return name, _describe_index(value)
    if _CLASSES.get(name) is type(value):
        return name, _arguments(value)
    if is_dataclass(value) and isinstance(value, Term | priors.Prior):
        return _OWN + name, _arguments(value)
    raise TypeError(
        f"cannot save {value!r}: a file holds no code, so a kernel or prior of your own must be "
        "a Term, or a dataclass that inherits Prior, with fields of numbers, text or arrays"
    )


def _arguments(value: Any) -> dict[str, Any]:
    if isinstance(value, GP):
        if isinstance(value.time_unit, timedelta | np.timedelta64):
            return value.arguments() | {"time_unit": str(read_unit(value.time_unit))}
        return value.arguments()
    if isinstance(value, Likelihood):
        return value.arguments()
    if isinstance(value, Sum | Product):
        return {"parts": value.parts, "name": value.name}
    if isinstance(value, tuple):
        return dict(value._asdict())  # type: ignore[attr-defined]
    if isinstance(value, approximate.FromFunction):
        value = value.without_function()
    arguments = {f.name: getattr(value, f.name) for f in fields(value) if f.init}
    if isinstance(value, Term):
        for key, parameter in value.own_parameters().items():
            stem, _, index = key.rstrip("]").partition("[")
            if index:
                arguments[stem] = list(arguments[stem])
                arguments[stem][int(index)] = parameter.setting
            else:
                arguments[stem] = parameter.setting
    if isinstance(value, Data):
        arguments["name"] = _plain(value.name)
    return arguments


def _plain(name: Any) -> Any:
    """pandas lets anything hashable be a name."""
    if isinstance(name, tuple):
        return tuple(map(_plain, name))
    return name if name is None or isinstance(name, str | int | float | np.integer) else str(name)


def _describe_index(index: Any) -> dict[str, Any]:
    from pandas.tseries.frequencies import to_offset

    found = {"ticks": index.asi8, "freq": index.freqstr, "name": _plain(index.name)}
    if is_pandas(index, "PeriodIndex"):
        return found
    if index.freq is not None and ("<" in index.freqstr or to_offset(index.freqstr) != index.freq):
        message = f"the dates' freq {index.freq!r} is not saved: forecasts will infer their step"
        warnings.warn(message, stacklevel=2)
        found["freq"] = None
    return found | {"unit": index.unit, "zone": _zone_name(getattr(index, "tz", None))}


def _zone_name(zone: Any) -> str | float | None:
    """Its name in the IANA database, or its constant offset in seconds."""
    if zone is None:
        return None
    # zoneinfo, pytz and dateutil each keep it in their own place.
    path = getattr(zone, "_filename", "").partition("zoneinfo/")[2]
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None) or path:
        return str(name)
    if (offset := zone.utcoffset(None)) is None:
        raise TypeError(f"cannot save the time zone {zone!r}: convert the dates to a named one")
    return float(offset.total_seconds())


class UnknownClassError(Exception):
    """The file names a class of the user's that was not given."""


def decode(value: Any, arrays: list[Any], own: Iterable[type] = ()) -> Any:
    """Invert `encode`. Lists come back as tuples."""
    if isinstance(value, list):
        return tuple(decode(entry, arrays, own) for entry in value)
    if not isinstance(value, dict):
        return value
    kind = value["@"]
    arguments = {key: decode(entry, arrays, own) for key, entry in value.items() if key != "@"}
    if kind == "float":
        return float(arguments["text"])
    if kind == "array":
        return arrays[arguments["number"]]
    if kind == "dict":
        return dict(arguments["items"])
    if kind == "instant":
        return arguments["index"][0]
    if kind in _INDEXES:
        return _make_index(kind, **arguments)
    if kind in ("Sum", "Product"):
        kernel = _CLASSES[kind](*arguments["parts"])
        return kernel if arguments["name"] is None else kernel.named(arguments["name"])
    if kind.startswith(_OWN):
        if (cls := {_OWN + cls.__name__: cls for cls in own}.get(kind)) is None:
            raise UnknownClassError(kind.removeprefix(_OWN))
        return cls(**arguments)
    return _CLASSES[kind](**arguments)


def _make_index(
    kind: str, ticks: Any, freq: Any, name: Any, unit: str = "", zone: Any = None
) -> Any:
    import pandas as pd

    ticks = ticks.astype(np.int64, casting="safe")
    if kind == "PeriodIndex":
        return pd.PeriodIndex.from_ordinals(ticks, freq=freq, name=name)
    if kind == "TimedeltaIndex":
        return pd.TimedeltaIndex(ticks.view(f"m8[{unit}]"), freq=freq, name=name)
    index = pd.DatetimeIndex(ticks.view(f"M8[{unit}]"), name=name)
    if zone is not None:
        tz = ZoneInfo(zone) if isinstance(zone, str) else timezone(timedelta(seconds=zone))
        index = index.tz_localize("UTC").tz_convert(tz)
    return pd.DatetimeIndex(index, freq=freq)
