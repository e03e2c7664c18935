"""SSA construction and aliased memory SSA for passmgr."""

from typing import TYPE_CHECKING

from passmgr import export_lazily

if TYPE_CHECKING:
    from passmgr_ssa.aliased import AliasedSSA, MemorySSA, Version
    from passmgr_ssa.aliased.graph import MemoryGraph, Node
    from passmgr_ssa.aliased.locations import Location, Overlap
    from passmgr_ssa.dse import DSE
    from passmgr_ssa.mem2reg import Mem2Reg
    from passmgr_ssa.sroa import SROA

__all__ = ["DSE", "SROA", "AliasedSSA", "Location", "Mem2Reg", "MemoryGraph", "MemorySSA", "Node", "Overlap", "Version"]

export_lazily(
    __name__,
    {
        ".aliased": "AliasedSSA MemorySSA Version",
        ".aliased.graph": "MemoryGraph Node",
        ".aliased.locations": "Location Overlap",
        ".dse": "DSE",
        ".mem2reg": "Mem2Reg",
        ".sroa": "SROA",
    },
)
