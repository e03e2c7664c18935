"""LLVM's own passes, run by its `opt` in the middle of a pipeline: `llvm<instcombine,licm>`."""

from __future__ import annotations

from passmgr.ir import Module
from passmgr.ir.internals import take_over
from passmgr.manager.bases import ModulePass, show
from passmgr.manager.cache import Analyses
from passmgr.manager.events import Printed
from passmgr.manager.options import Options as BaseOptions
from passmgr.manager.options import option


class LLVMPasses(ModulePass):
    """Run a pipeline of LLVM's own passes, through the opt that PASSMGR_OPT names or the newest on the PATH.

    The module stays the same object, but all of its functions and globals are new ones. What opt prints is reported as
    the output of `print<...>` is.
    """

    name = "llvm"
    adds_effects = False
    raw_option = "passes"

    class Options(BaseOptions):
        passes: str = option("verify", "What opt takes after -passes=", min_length=1)

    def run(self, module: Module, analyses: Analyses) -> None:
        from passmgr.formats.llvm import LLVMFormat
        from passmgr.formats.llvm.bodies import shapes_of
        from passmgr.formats.llvm.opt_tool import run_opt_passes

        text, passes = LLVMFormat(), self.options.passes
        source = str(module).encode("utf-8", "surrogateescape")  # Not `write`, which gives ami's intrinsics bodies.
        output, said = run_opt_passes(passes, source)
        if printed := b"".join(said).decode("utf-8", "backslashreplace"):
            show(self, Printed(f"llvm<{passes}>", None, printed))
        result = text.read(output, f"<output of llvm<{passes}>>")
        shapes_of(result).context.move_to(module)  # Bodies are parsed later, and must find their globals here.
        take_over(module, result)
