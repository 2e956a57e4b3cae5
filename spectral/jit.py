"""The core's compiler and options. Only the cache's key differs: it covers these files too."""

import hashlib
from pathlib import Path

from ..core import jit
from ..core.jit import Function, loop, routine

__all__ = ["entry", "loop", "routine"]

_COMPILED = ("atlas", "arma/chain", "arma/likelihood", "arma/roots", "arma/whittle")
_SOURCE = b"".join((Path(__file__).parent / f"{name}.py").read_bytes() for name in _COMPILED)


def entry(function: Function) -> Function:
    function.__qualname__ += f"_{hashlib.sha256(_SOURCE).hexdigest()[:12]}"
    return jit.entry(function)
