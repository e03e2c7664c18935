"""Loop-invariant code motion: hoists what a loop does not change, sinks what only its exits use, and promotes memory.

    loop:  %k = mul i32 %a, %b                ; moves to the preheader
           %s = load i32, ptr %sum            ; becomes a phi, with one store in each exit
           store i32 %t, ptr %sum

What may trap moves only if the first iteration is sure to run it. Run `loop-rotate` first, so that this is so for the
body of a `while` loop.
"""

from __future__ import annotations

import passmgr
from passmgr import Analyses, LoopPass, option
from passmgr.analyses import Loop
from passmgr_loops.effects import LoopEffects
from passmgr_loops.hints import hints_of
from passmgr_loops.licm.hoisting import hoist
from passmgr_loops.licm.promotion import promote
from passmgr_loops.licm.safety import Safety
from passmgr_loops.licm.sinking import sink


class LICM(LoopPass):
    """Move code out of a loop, and keep in a register the memory that it reads and writes at one address."""

    name = "licm"
    requires = (LoopEffects,)
    adds_effects = False
    cacheable = True

    class Options(passmgr.Options):
        allowspeculation: bool = option(True, "Also hoist what the loop might not have run")

    def run(self, loop: Loop, analyses: Analyses) -> None:
        """Sink, hoist, promote, and hoist what promotion has made invariant."""
        if "llvm.licm.disable" in hints_of(loop):
            self.remark("nothing moved: the loop's metadata forbids it", loop.header, "missed")
            return
        revision = loop.function.revision
        effects = analyses[LoopEffects]
        effects.forget(loop)
        sink(self, loop)
        safety = Safety(loop, effects, self.options.allowspeculation)
        hoist(self, safety)
        if loop.function.revision != revision:
            effects.forget(loop)
        if promote(self, safety):
            hoist(self, safety)
        if loop.function.revision != revision:
            effects.forget(loop)
            analyses.keep(LoopEffects)
        if loop.parent is None:
            effects.forget_all()
