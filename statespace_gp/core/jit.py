"""How the core is compiled: the same options everywhere, and a cache that cannot go stale."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numba import njit
from numba.core import event
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# Numba checks only a cached function's own file, so an edited callee would go unnoticed.
_SOURCE = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_VERSION = hashlib.sha256(_SOURCE).hexdigest()[:12]

_OPTIONS = {"fastmath": {"contract"}, "error_model": "numpy", "no_cfunc_wrapper": True}

Function = Callable[..., Any]


class _Unfinished(JITCodeLibrary):
    """LLVM code that is left for its caller to optimise and assemble.

    Numba would do both again at every level of calls, which triples the time to compile.
    """

    codegen = SimpleNamespace(set_env=lambda *_: None)  # there is no machine code to patch

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Internal(Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _Unfinished(self.state.targetctx.codegen(), "internal")
        return super().define_pipelines()


def _internal(function: Function, **options: bool) -> Function:
    return njit(pipeline_class=_Internal, no_cpython_wrapper=True, **_OPTIONS, **options)(function)


def entry(function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk and releases the GIL."""
    function.__qualname__ += f"_{_VERSION}"
    compiled = njit(nogil=True, _nrt=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no writable cache folder
        compiled.enable_caching()
    return compiled


def routine(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    return _internal(function, _nrt=True)


def loop(function: Function) -> Function:
    """Compile a hot routine without reference counting: it may not allocate or return a matrix."""
    return _internal(function, _nrt=False)


def inlined(function: Function) -> Function:
    """Compile a step of a `loop`, to be merged into its callers."""
    return _internal(function, _nrt=False, forceinline=True)


def unrolled(function: Function) -> Function:
    """Inline a step whose first argument is a block's size, with copies for the usual sizes."""
    body = inlined(function)

    def dispatch(size: int, *arguments: Any) -> None:
        if size == 2:
            body(np.intp(2), *arguments)
        elif size == 1:
            body(np.intp(1), *arguments)
        elif size == 3:
            body(np.intp(3), *arguments)
        else:
            body(size, *arguments)

    dispatch.__qualname__ = f"{function.__qualname__}_unrolled"
    return inlined(dispatch)


class _Announcer(event.Listener):
    """Says why the first call is slow."""

    announced = False

    def on_start(self, started: Any) -> None:
        if not self.announced and started.data["dispatcher"].py_func.__qualname__.endswith(
            _VERSION
        ):
            self.announced = True
            print("statespace-gp: compiling for this machine, once; please wait", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
