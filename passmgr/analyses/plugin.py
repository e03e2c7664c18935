"""The analyses that the core offers."""

from typing import Any

from passmgr.analyses.callgraph import CallGraph
from passmgr.analyses.dominators import Dominators, PostDominators
from passmgr.analyses.edge_ranges import EdgeRanges
from passmgr.analyses.loops import Loops
from passmgr.hooks import hookimpl
from passmgr.manager.bases import Analysis

PASSMGR_KEEPS_NAMES = ("domtree", "edge-ranges", "loops", "postdomtree")  # Later ones yield to users' own.


@hookimpl
def passmgr_analyses() -> list[type[Analysis[Any]]]:
    """The analyses to register."""
    return [CallGraph, Dominators, PostDominators, Loops, EdgeRanges]
