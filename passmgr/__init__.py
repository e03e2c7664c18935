"""LLVM's opt, in Python: read IR, run passes that plugins provide, and write it back.

module = passmgr.read("a.ll")
report = passmgr.PassManager("mem2reg,gvn").run(module)
passmgr.write(module, "b.ll")
"""

from typing import TYPE_CHECKING, Any

from passmgr.errors import Error, IRError, ParseError, VerifyError
from passmgr.hooks import hookimpl
from passmgr.manager.bases import FunctionAnalysis, FunctionPass, ModuleAnalysis, ModulePass, Reads
from passmgr.manager.cache import Analyses
from passmgr.manager.errors import AnalysisError, FileError, PassError, PipelineError, PluginError, WorkerError
from passmgr.manager.events import AnalysisEvent, Instrument, PassRun, Printed, Remark, Report
from passmgr.manager.options import Options, option
from passmgr.manager.plugins.offers import Offer

if TYPE_CHECKING:
    from passmgr.manager.files import parse, read, write
    from passmgr.manager.manager import PassManager

__all__ = [
    "Analyses",
    "AnalysisError",
    "AnalysisEvent",
    "Error",
    "FileError",
    "FunctionAnalysis",
    "FunctionPass",
    "IRError",
    "Instrument",
    "ModuleAnalysis",
    "ModulePass",
    "Offer",
    "Options",
    "ParseError",
    "PassError",
    "PassManager",
    "PassRun",
    "PipelineError",
    "PluginError",
    "Printed",
    "Reads",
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

_IMPORTED_ON_USE = {"PassManager": "manager", "parse": "files", "read": "files", "write": "files"}

if not TYPE_CHECKING:  # A type checker would take this to mean that any name exists.

    def __getattr__(name: str) -> Any:
        if name not in _IMPORTED_ON_USE:
            raise AttributeError(f"module 'passmgr' has no attribute '{name}'")
        from importlib import import_module

        return getattr(import_module(f"passmgr.manager.{_IMPORTED_ON_USE[name]}"), name)
