"""The analyses that the core offers."""

from typing import Any

from passmgr.analyses.dominators import Dominators, PostDominators
from passmgr.analyses.edge_ranges import EdgeRanges
from passmgr.analyses.loops import Loops
from passmgr.hooks import hookimpl
from passmgr.manager.bases import FunctionAnalysis


@hookimpl
def passmgr_analyses() -> list[type[FunctionAnalysis[Any]]]:
    """The analyses to register."""
    return [Dominators, PostDominators, Loops, EdgeRanges]
