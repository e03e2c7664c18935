"""The two halves of a loop's canonical form as passes. A `loop(...)` stage needs neither: it does both itself."""

from __future__ import annotations

from passmgr import Analyses, FunctionPass
from passmgr.analyses import Loops
from passmgr.ir import Function
from passmgr.transforms import form_lcssa, simplify_loops


class LoopSimplify(FunctionPass):
    """Give each loop a preheader, one latch and dedicated exits."""

    name = "loop-simplify"
    requires = (Loops,)
    adds_effects = False
    cacheable = True

    def run(self, function: Function, analyses: Analyses) -> None:
        """Add the blocks that are missing."""
        if simplify_loops(function, analyses[Loops]):
            self.count("functions changed")
            self.remark("put the loops in canonical form")
        for loop in analyses[Loops] if self.wants_remarks else ():
            if loop.preheader is None or loop.latch is None:
                self.remark("not simplified: an edge to the header cannot be split", loop.header, "missed")


class LCSSA(FunctionPass):
    """Make each use of a loop's value outside it go through a phi in an exit."""

    name = "lcssa"
    requires = (Loops,)
    adds_effects = False
    cacheable = True

    def run(self, function: Function, analyses: Analyses) -> None:
        """Add the phis that are missing."""
        if form_lcssa(function, analyses[Loops]):
            self.count("functions changed")
            self.remark("closed the loops' values with phis")
