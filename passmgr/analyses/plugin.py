"""The analyses that the core offers."""

from passmgr.hooks import hookimpl
from passmgr.manager.plugins.offers import Deferred

PASSMGR_KEEPS_NAMES = ("domtree", "edge-ranges", "loops", "postdomtree")  # Later ones yield to users' own.


@hookimpl
def passmgr_analyses() -> list[Deferred]:
    """The analyses to register."""
    return [
        Deferred("direct-calls", "passmgr.analyses.callgraph:CallGraph"),
        Deferred("domtree", "passmgr.analyses.dominators:Dominators"),
        Deferred("postdomtree", "passmgr.analyses.dominators:PostDominators"),
        Deferred("loops", "passmgr.analyses.loops:Loops"),
        Deferred("edge-ranges", "passmgr.analyses.edge_ranges:EdgeRanges"),
    ]
