"""The core's compiler, with a cache that also notices edits to this folder."""

import hashlib
from pathlib import Path

from ..core import jit
from ..core.jit import Function, loop, routine

__all__ = ["entry", "loop", "routine"]

_COMPILED = ("arma_chain", "arma_likelihood", "arma_roots", "atlas", "whittle")
_SOURCE = b"".join(Path(__file__).with_name(f"{name}.py").read_bytes() for name in _COMPILED)


def entry(function: Function) -> Function:
    function.__qualname__ += f"_{hashlib.sha256(_SOURCE).hexdigest()[:12]}"
    return jit.entry(function)
