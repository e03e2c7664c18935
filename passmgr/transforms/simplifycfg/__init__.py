"""Simplifies the control-flow graph. It never copies code, and never makes code run that did not run before."""

from __future__ import annotations

from passmgr.ir import Function
from passmgr.manager.bases import FunctionPass
from passmgr.manager.cache import Analyses
from passmgr.transforms.simplifycfg.branches import simplify_terminator
from passmgr.transforms.simplifycfg.tidy import tidy_cfg

__all__ = ["SimplifyCFG", "tidy_cfg"]

_MOST_ROUNDS = 16


class SimplifyCFG(FunctionPass):
    """Remove unreachable, empty and needless blocks, trivial phis, and branches that decide nothing."""

    name = "simplifycfg"
    adds_effects = False

    def run(self, function: Function, analyses: Analyses) -> None:
        before = len(function.blocks)
        tidy_cfg(function)
        for _ in range(_MOST_ROUNDS):
            revision = function.revision
            for block in function.reverse_postorder():
                if not block.is_erased:
                    simplify_terminator(block)
            if function.revision == revision:
                break
            tidy_cfg(function)
        self.count("blocks removed", before - len(function.blocks))
