"""SSA construction and aliased memory SSA for passmgr."""

from passmgr_ssa.aliased import AliasedSSA, MemorySSA, Version
from passmgr_ssa.aliased.graph import MemoryGraph, Node
from passmgr_ssa.aliased.locations import Location, Overlap
from passmgr_ssa.dse import DSE
from passmgr_ssa.mem2reg import Mem2Reg
from passmgr_ssa.sroa import SROA

__all__ = ["DSE", "SROA", "AliasedSSA", "Location", "Mem2Reg", "MemoryGraph", "MemorySSA", "Node", "Overlap", "Version"]
