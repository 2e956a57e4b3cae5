"""Numba's compiler, changed to optimise each routine once. This relies on its internals."""

from types import SimpleNamespace
from typing import Any

from llvmlite import ir
from llvmlite.binding import FunctionPassManager, ModulePassManager
from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.typed_passes import NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes
from numba.extending import models, register_model


class PassedWhole:
    """Makes a data model pass its value as one argument, where Numba would pass every word."""

    def get_argument_type(self: Any) -> Any:
        return self.get_value_type()

    def as_argument(self, builder: Any, value: Any) -> Any:
        return value

    from_argument = as_argument


def _pass_our_tuples_whole(kind: type, usual: type) -> None:
    """A feed has some two hundred words. Other packages' named tuples keep the usual model."""
    whole = type(usual.__name__, (PassedWhole, usual), {})

    def model(manager: Any, named: Any) -> Any:
        ours = named.instance_class.__module__.startswith(__package__)
        return (whole if ours else usual)(manager, named)

    register_model(kind)(model)


_pass_our_tuples_whole(types.NamedTuple, models.TupleModel)
_pass_our_tuples_whole(types.NamedUniTuple, models.UniTupleModel)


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
    """LLVM code that is left for an entry to optimise and assemble.

    Numba would do both again at every level of calls, and copy every callee into every caller.
    """

    codegen = SimpleNamespace(set_env=lambda *_: None)  # there is no machine code to patch

    def __init__(self, codegen: Any, inline: bool) -> None:
        super().__init__(codegen, "internal")
        self.inline = inline
        self.callees: set[_Unfinished] = set()  # direct or not, and not inlined

    def add_linking_library(self, library: Any) -> None:
        if isinstance(library, _Unfinished):
            self.callees |= library.callees
            if not library.inline:
                return self.callees.add(library)
        super().add_linking_library(library)

    def add_ir_module(self, module: ir.Module) -> None:
        _keep_loops_plain(module)
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        self._own = [function.name for function in module.functions if not function.is_declaration]

    def _optimize_final_module(self) -> None:
        """Merge the inlined steps now, and tidy up, so that constant sizes prune their copies."""
        merge, tidy = ModulePassManager(), FunctionPassManager()
        merge.add_always_inliner_pass()
        merge.run(self._final_module, self._codegen._pass_builder())
        tidy.add_sroa_pass()
        tidy.add_instruction_combine_pass()
        tidy.add_simplify_cfg_pass()
        for name in self._own if self.inline else ():
            tidy.run(self._final_module.get_function(name), self._codegen._pass_builder())

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        """Numba would keep a second copy, to change the linkage in."""
        for name in self._own:
            self._final_module.get_function(name).linkage = "linkonce_odr"
        return self._final_module


class _Finished(JITCodeLibrary):
    """The machine code of an entry, and of all that it calls."""

    _linking_libraries: list[Any]

    def finalize(self) -> None:
        own = [found for found in self._linking_libraries if isinstance(found, _Unfinished)]
        callees = {*own}.union(*(found.callees for found in own))
        others = [found for found in self._linking_libraries if found not in callees]
        # The linker drops what nothing calls yet, so callers come first.
        order = sorted(callees, key=lambda found: (found.inline, len(found.callees)), reverse=True)
        self._linking_libraries = order + others
        super().finalize()

    def _optimize_final_module(self) -> None:
        """Skip Numba's first round, which prepares for pruning reference counts."""
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class InternalCompiler(Compiler):
    def define_pipelines(self) -> Any:
        state = self.state
        state.library = _Unfinished(state.targetctx.codegen(), state.flags.forceinline)
        (pipeline,) = super().define_pipelines()
        if not state.flags.nrt:  # these serve only code that makes arrays or lists
            idle = InlineClosureLikes, NopythonRewrites
            pipeline.passes = [step for step in pipeline.passes if step[0] not in idle]
            pipeline.finalize()
        return [pipeline]


class EntryCompiler(Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _Finished(self.state.targetctx.codegen(), "entry")
        self.state.library.enable_object_caching()
        return super().define_pipelines()
