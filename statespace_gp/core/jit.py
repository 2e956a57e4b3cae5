"""How the core is compiled: the same options everywhere, and a cache that cannot go stale."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from llvmlite import ir
from llvmlite.binding import FunctionPassManager, ModulePassManager
from numba import njit
from numba.core import event
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.types import unliteral

# Numba checks only a cached function's own file, so an edited callee would go unnoticed.
_SOURCE = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_VERSION = hashlib.sha256(_SOURCE).hexdigest()[:12]

_OPTIONS = {"fastmath": {"contract"}, "error_model": "numpy", "no_cfunc_wrapper": True}

Function = Callable[..., Any]


def _keep_loops_plain(module: ir.Module) -> None:
    """Stop LLVM preparing for long loops. Ours are short, so that only slows them, and itself."""
    hints = ["llvm.loop.unroll.runtime.disable"], ["llvm.loop.isvectorized", ir.IntType(32)(1)]
    operands = [module.add_metadata(hint) for hint in hints]
    plain = ir.MDValue(module, [], str(len(module.metadata)))
    plain.operands = (plain, *operands)
    for function in module.functions:
        passed = set()
        for block in function.blocks:
            passed.add(id(block))
            if block.terminator and passed.intersection(map(id, block.terminator.operands)):
                block.terminator.set_metadata("llvm.loop", plain)


class _Unfinished(JITCodeLibrary):
    """LLVM code that is left for its caller to optimise and assemble.

    Numba would do both again at every level of calls, which triples the time to compile.
    """

    codegen = SimpleNamespace(set_env=lambda *_: None)  # there is no machine code to patch

    def add_ir_module(self, module: ir.Module) -> None:
        _keep_loops_plain(module)
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        self._own = [function.name for function in module.functions if not function.is_declaration]

    def _optimize_final_module(self) -> None:
        """Merge the inlined steps now, and tidy up, so that constant sizes prune their copies."""
        builder, merge, tidy = (
            self._codegen._pass_builder(),
            ModulePassManager(),
            FunctionPassManager(),
        )
        merge.add_always_inliner_pass()
        merge.run(self._final_module, builder)
        tidy.add_sroa_pass()
        tidy.add_instruction_combine_pass()
        tidy.add_simplify_cfg_pass()
        for name in self._own:
            tidy.run(self._final_module.get_function(name), self._codegen._pass_builder())

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Internal(Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _Unfinished(self.state.targetctx.codegen(), "internal")
        return super().define_pipelines()


def _internal(function: Function, **options: bool) -> Function:
    compiled = njit(pipeline_class=_Internal, no_cpython_wrapper=True, **_OPTIONS, **options)(
        function
    )
    # Numba would compile another copy for each constant that it is called with.
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda kinds, named: resolve([*map(unliteral, kinds)], named)
    return compiled  # type: ignore[no-any-return]


def entry(function: Function, counting: bool = True) -> Any:
    """Compile a function that Python calls. It is cached on disk and releases the GIL."""
    function.__qualname__ += f"_{_VERSION}"
    compiled = njit(nogil=True, forceinline=False, _nrt=counting, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no writable cache folder
        compiled.enable_caching()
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


def unrolled(function: Function) -> Function:
    """Inline a step whose first argument is a block's size, with copies for the usual sizes."""
    body = inlined(function)

    def dispatch(size: int, *arguments: Any) -> Any:
        if size == 2:
            return body(np.intp(2), *arguments)
        if size == 1:
            return body(np.intp(1), *arguments)
        if size == 3:
            return body(np.intp(3), *arguments)
        return body(np.intp(size), *arguments)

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
