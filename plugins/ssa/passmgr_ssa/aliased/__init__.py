"""Aliased SSA: SSA form for memory, with one chain of versions for each class that escape analysis finds."""

from __future__ import annotations

from typing import Any

from passmgr_escape import Escape

from passmgr import Analyses, FunctionAnalysis
from passmgr.analyses import Dominators
from passmgr.ir import Function
from passmgr_ssa.aliased.dump import Dump
from passmgr_ssa.aliased.memory import MemorySSA
from passmgr_ssa.aliased.verifier import verify
from passmgr_ssa.aliased.versions import Version

__all__ = ["AliasedSSA", "MemorySSA", "Version"]


class AliasedSSA(FunctionAnalysis[MemorySSA]):
    """SSA form for memory: which definition each read sees, and which write may clobber it."""

    name = "aliased-ssa"
    requires = (Escape, Dominators)

    def run(self, function: Function, analyses: Analyses) -> MemorySSA:
        return MemorySSA(function, analyses[Escape], analyses[Dominators], analyses.once("calls", dict))

    def format(self, result: MemorySSA) -> str:
        return Dump(result.graph).text()

    def to_json(self, result: MemorySSA) -> Any:
        return Dump(result.graph).json()

    def verify(self, result: MemorySSA) -> None:
        verify(result.graph)
