"""LLVM's opt, in Python: read IR, run passes that plugins provide, and write it back.

module = passmgr.read("a.ll")
report = passmgr.PassManager("mem2reg,gvn").run(module)
passmgr.write(module, "b.ll")
"""

from passmgr.lazy import export_lazily

TYPE_CHECKING = False  # Even `typing` is not imported yet: the command must first be ready for Ctrl-C.
if TYPE_CHECKING:
    from passmgr.errors import Error, IRError, ParseError, VerifyError
    from passmgr.hooks import hookimpl
    from passmgr.instruments.report import ControlFlowGraph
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
    from passmgr.manager.plugins.offers import Command, Deferred, Offer
    from passmgr.manager.plugins.registry import Registry

__all__ = [
    "Analyses",
    "Analysis",
    "AnalysisError",
    "AnalysisEvent",
    "CGSCCPass",
    "Command",
    "ControlFlowGraph",
    "Deferred",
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
    "export_lazily",
    "hookimpl",
    "option",
    "parse",
    "read",
    "write",
]

_HOMES = {
    ".ir": "",
    ".errors": "Error IRError ParseError VerifyError",
    ".hooks": "hookimpl",
    ".instruments.report": "ControlFlowGraph",
    ".manager.bases": "Analysis CGSCCPass FunctionAnalysis FunctionPass LoopPass ModuleAnalysis ModulePass Pass Reads",
    ".manager.cache": "Analyses",
    ".manager.errors": "AnalysisError FileError PassError PipelineError PluginError WorkerError",
    ".manager.events": "AnalysisEvent Instrument PassRun Printed Remark Report",
    ".manager.files": "parse read write",
    ".manager.manager": "PassManager",
    ".manager.options": "Options option",
    ".manager.pipelines.steps": "Pipeline",
    ".manager.plugins.offers": "Command Deferred Offer",
    ".manager.plugins.registry": "Registry",
}
export_lazily(__name__, _HOMES)
