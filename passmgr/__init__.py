"""LLVM's opt, in Python: read IR, run passes that plugins provide, and write it back.

module = passmgr.read("a.ll")
report = passmgr.PassManager("mem2reg,gvn").run(module)
passmgr.write(module, "b.ll")
"""

TYPE_CHECKING = False  # Even `typing` is not imported yet: the command must first be ready for Ctrl-C.
if TYPE_CHECKING:
    from passmgr.errors import Error, IRError, ParseError, VerifyError
    from passmgr.hooks import hookimpl
    from passmgr.manager.bases import (
        Analysis,
        CGSCCPass,
        FunctionAnalysis,
        FunctionPass,
        LoopPass,
        ModuleAnalysis,
        ModulePass,
        Pass,
        Reads,
    )
    from passmgr.manager.cache import Analyses
    from passmgr.manager.errors import AnalysisError, FileError, PassError, PipelineError, PluginError, WorkerError
    from passmgr.manager.events import AnalysisEvent, Instrument, PassRun, Printed, Remark, Report
    from passmgr.manager.files import parse, read, write
    from passmgr.manager.manager import PassManager
    from passmgr.manager.options import Options, option
    from passmgr.manager.pipelines.steps import Pipeline
    from passmgr.manager.plugins.offers import Command, Offer
    from passmgr.manager.plugins.registry import Registry

__all__ = [
    "Analyses",
    "Analysis",
    "AnalysisError",
    "AnalysisEvent",
    "CGSCCPass",
    "Command",
    "Error",
    "FileError",
    "FunctionAnalysis",
    "FunctionPass",
    "IRError",
    "Instrument",
    "LoopPass",
    "ModuleAnalysis",
    "ModulePass",
    "Offer",
    "Options",
    "ParseError",
    "Pass",
    "PassError",
    "PassManager",
    "PassRun",
    "Pipeline",
    "PipelineError",
    "PluginError",
    "Printed",
    "Reads",
    "Registry",
    "Remark",
    "Report",
    "VerifyError",
    "WorkerError",
    "hookimpl",
    "option",
    "parse",
    "read",
    "write",
]

_HOMES = {
    "errors": "Error IRError ParseError VerifyError",
    "hooks": "hookimpl",
    "manager.bases": "Analysis CGSCCPass FunctionAnalysis FunctionPass LoopPass ModuleAnalysis ModulePass Pass Reads",
    "manager.cache": "Analyses",
    "manager.errors": "AnalysisError FileError PassError PipelineError PluginError WorkerError",
    "manager.events": "AnalysisEvent Instrument PassRun Printed Remark Report",
    "manager.files": "parse read write",
    "manager.manager": "PassManager",
    "manager.options": "Options option",
    "manager.pipelines.steps": "Pipeline",
    "manager.plugins.offers": "Command Offer",
    "manager.plugins.registry": "Registry",
}

if not TYPE_CHECKING:  # A type checker would take this to mean that any name exists.

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for home, names in _HOMES.items():
            if name in names.split():
                globals()[name] = value = getattr(import_module(f"passmgr.{home}"), name)
                return value
        if name in ("errors", "hooks", "ir", "manager"):
            return import_module(f"passmgr.{name}")
        raise AttributeError(f"module 'passmgr' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
