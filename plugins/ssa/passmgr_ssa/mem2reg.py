"""The unaliased stage of SSA construction.

    %x = alloca i32
    store i32 %a, ptr %x
    %v = load i32, ptr %x       ; becomes %a, or a phi where stores meet

Nothing else can see a slot whose address is used only by its own loads and stores, so it need not be in memory.
"""

from __future__ import annotations

from passmgr import Analyses, FunctionPass
from passmgr.analyses import Dominators
from passmgr.ir import Alloca, Function
from passmgr.transforms import promote_allocas


class Mem2Reg(FunctionPass):
    """Promote stack slots that are only loaded and stored to SSA values."""

    name = "mem2reg"
    adds_effects = False
    cacheable = True
    requires = (Dominators,)

    def run(self, function: Function, analyses: Analyses) -> None:
        if any(isinstance(instruction, Alloca) for instruction in function.entry.instructions):
            self.count("slots promoted", promote_allocas(function, analyses[Dominators]))
