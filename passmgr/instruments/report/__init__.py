"""One self-contained page that steps through a run."""

from passmgr.instruments.report.notebook import ControlFlowGraph
from passmgr.instruments.report.recorder import HTMLReport

__all__ = ["ControlFlowGraph", "HTMLReport"]
