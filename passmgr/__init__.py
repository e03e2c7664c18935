"""LLVM's opt, in Python: read IR, run passes that plugins provide, and write it back.

module = passmgr.read("a.ll")
report = passmgr.PassManager("mem2reg,gvn").run(module)
passmgr.write(module, "b.ll")
"""

from passmgr.errors import Error, IRError, ParseError, VerifyError
from passmgr.hooks import hookimpl
from passmgr.manager.bases import FunctionAnalysis, FunctionPass, ModuleAnalysis, ModulePass, Reads
from passmgr.manager.cache import Analyses
from passmgr.manager.errors import AnalysisError, FileError, PassError, PipelineError, PluginError, WorkerError
from passmgr.manager.events import AnalysisEvent, Instrument, PassRun, Printed, Remark, Report
from passmgr.manager.options import Options, option
from passmgr.manager.stages import Offer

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
]
