"""Dead code elimination, by marking what is live.

    loop:
        %i = phi i32 [ 0, %entry ], [ %next, %loop ]    ; goes, with %next, if nothing else uses either
        %next = add i32 %i, 1

An instruction is live if it has an effect or a live instruction uses it, so cycles of phis go too. A lifetime marker
keeps nothing alive: it stays just when its slot does. No edge is touched.
"""

from __future__ import annotations

from collections.abc import Iterable

from passmgr.ir import Alloca, Call, Function, Instruction, Poison, Undef, Value
from passmgr.ir.internals import discard
from passmgr.manager.bases import FunctionPass
from passmgr.manager.cache import Analyses
from passmgr.transforms.tools.debug_info import salvage


class DCE(FunctionPass):
    """Remove instructions that have no effect and whose results are not needed, dead cycles of phis included."""

    name = "dce"
    adds_effects = False
    cacheable = True

    def run(self, function: Function, analyses: Analyses) -> None:
        dead = _dead_instructions(function)
        for instruction in reversed(dead):  # Users first, so that a debug record is salvaged through a whole chain.
            if instruction.debug_users:
                salvage(instruction)
            discard(instruction)
        if dead:
            self.count("instructions removed", len(dead))


def erase_dead(candidates: Iterable[Value]) -> int:
    """Erase those of the values that are unused instructions with no effect, and then what only they used.

    Return how many went.
    """
    pending = list(candidates)
    erased = 0
    while pending:
        value = pending.pop()
        if isinstance(value, Instruction) and not value.is_used and not value.is_erased and value.is_removable:
            pending += value.operands
            if value.debug_users:
                salvage(value)
            discard(value)
            erased += 1
    return erased


def _dead_instructions(function: Function) -> list[Instruction]:
    pending: list[Instruction] = []
    unproven: dict[Value, Instruction] = {}
    markers: list[tuple[Instruction, Value]] = []
    for block in function.blocks:
        for instruction in block.instructions:
            if instruction.is_removable:
                unproven[instruction] = instruction
            elif type(instruction) is Call and isinstance(
                slot := instruction.lifetime_pointer, Alloca | Poison | Undef
            ):
                markers.append((instruction, slot))
            else:
                pending.append(instruction)
    for instruction in pending:
        for operand in instruction.operands:
            if operand in unproven:
                pending.append(unproven.pop(operand))
    idle = [marker for marker, slot in markers if slot in unproven or not isinstance(slot, Alloca)]
    return [*unproven.values(), *idle]
