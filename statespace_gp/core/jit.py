"""How the core is compiled: the same options everywhere, and a cache that cannot go stale."""

import gc
import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.types import unliteral

from .pipeline import EntryCompiler, InternalCompiler

# Numba checks only a cached function's own file, so an edited callee would go unnoticed.
_SOURCE = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_VERSION = hashlib.sha256(_SOURCE).hexdigest()[:12]

_OPTIONS = {"fastmath": {"contract"}, "error_model": "numpy", "no_cfunc_wrapper": True}

MOST_UNROLLED = 4  # the size of a block

Function = Callable[..., Any]


def _internal(function: Function, **options: bool) -> Function:
    compiled = njit(
        pipeline_class=InternalCompiler, no_cpython_wrapper=True, **_OPTIONS, **options
    )(function)
    # Numba would compile another copy for each constant that it is called with.
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda kinds, named: resolve([*map(unliteral, kinds)], named)
    return compiled  # type: ignore[no-any-return]


class _Cache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import all that it needs to compile: a tenth of a second."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def entry(function: Function, counting: bool = True) -> Any:
    """Compile a function that Python calls. It is cached on disk and releases the GIL."""
    function.__qualname__ += f"_{_VERSION}"
    compiled = njit(
        pipeline_class=EntryCompiler, nogil=True, forceinline=False, _nrt=counting, **_OPTIONS
    )(function)
    with suppress(RuntimeError):  # no writable cache folder
        compiled._cache = _Cache(function)
    return compiled


def lean_entry(function: Function) -> Any:
    """An `entry` without reference counting: it may not make or return a NumPy array."""
    return entry(function, counting=False)


def routine(function: Function) -> Function:
    """Compile a function that only compiled code calls, and that makes NumPy arrays."""
    return _internal(function, _nrt=True, forceinline=False)


def loop(function: Function) -> Function:
    """Compile a routine without reference counting. Its work space comes from a pool.

    It must not return a NumPy array, even inside a tuple, to a caller that does count.
    """
    return _internal(function, _nrt=False, forceinline=False)


def inlined(function: Function) -> Function:
    """Compile a step of a `loop`, to be merged into its callers."""
    return _internal(function, _nrt=False, forceinline=True)


def unrolled(function: Function, most: int = 3) -> Function:
    """Inline a step whose first argument is a block's size, with copies for sizes up to `most`.

    A copy for 4 takes as long to compile as all the others, so only the busiest steps have one.
    """
    body = inlined(function)

    def dispatch(size: int, *arguments: Any) -> Any:
        if size == 2:
            return body(np.intp(2), *arguments)
        if size == 1:
            return body(np.intp(1), *arguments)
        if size == 3:
            return body(np.intp(3), *arguments)
        if size == most == 4:
            return body(np.intp(4), *arguments)
        return body(np.intp(size), *arguments)

    dispatch.__qualname__ = f"{function.__qualname__}_unrolled"
    return inlined(dispatch)


class _Announcer(event.Listener):
    """Says why the first call is slow, and spares it the garbage collector's sweeps."""

    announced = False
    paused_for = None

    def on_start(self, started: Any) -> None:
        dispatcher = started.data["dispatcher"]
        if not dispatcher.py_func.__qualname__.endswith(_VERSION):
            return
        if not self.announced:
            self.announced = True
            print("statespace-gp: compiling for this machine, once; please wait", file=sys.stderr)
        if gc.isenabled():
            self.paused_for = dispatcher
            gc.disable()

    def on_end(self, ended: Any) -> None:
        if ended.data["dispatcher"] is self.paused_for:
            self.paused_for = None
            gc.enable()


event.register("numba:compile", _Announcer())
