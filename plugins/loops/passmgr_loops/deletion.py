"""Removes a loop that does nothing that anyone could see, and the back edge of one that never takes it.

A loop that never ends is seen not to. So it goes only if it has a greatest trip count, or has promised to make
progress. Run `indvars` first: it computes the values that a loop leaves behind without the loop.
"""

from __future__ import annotations

from passmgr import Analyses, LoopPass
from passmgr.analyses import Loop
from passmgr.ir import Br, Builder, Call, CondBr, Instruction, Switch, Unreachable
from passmgr_loops.body import Body, ends_of, exit_branch, is_invariant, stay_and_leave
from passmgr_loops.edits import settle_branch
from passmgr_loops.effects import LoopEffects
from passmgr_loops.evolution import LoopRecurrences, evolution_at
from passmgr_loops.evolution.result import Evolution
from passmgr_loops.hints import must_progress

_DROPPABLE = ("assume", "experimental.noalias.scope.decl")


class LoopDeletion(LoopPass):
    """Remove loops that have no effect and are sure to end."""

    name = "loop-deletion"
    requires = (LoopRecurrences,)
    adds_effects = False
    cacheable = True

    def run(self, loop: Loop, analyses: Analyses) -> None:
        """Delete the loop, or else its back edge, if either is dead."""
        evolution = evolution_at(loop, analyses)
        obstacle = _obstacle(loop, evolution)
        if obstacle is None:
            self.remark("deleted the loop, which had no effect", loop.header)
            self.count("loops deleted")
            _delete(loop)
            analyses.keep(LoopEffects)
        elif evolution.most_iterations(loop) == 0 and _break_back_edge(loop):
            self.remark("removed the back edge, which was never taken", loop.header)
            self.count("back edges removed")
        else:
            self.remark(f"not deleted: {obstacle}", loop.header, "missed")


def _obstacle(loop: Loop, evolution: Evolution) -> str | None:
    if len(loop.exits) != 1 or loop.exits[0].is_pad:
        return "it has several exits" if loop.exits else "it has no exit"
    for phi in loop.exits[0].phis:
        if phi.is_used and (len(set(phi.operands)) > 1 or not is_invariant(phi.operands[0], loop)):
            return "a value that it computes is used afterwards"
    nest = [loop]
    for each in nest:
        if any(block.address_taken or not all(map(_is_idle, block.instructions)) for block in each.own_blocks):
            return "it has an effect"
        if each.latch is None or (each.forest.irreducible_edges and Body(each).is_irreducible):
            return "it holds a cycle that may never end"
        if not must_progress(each) and evolution.most_iterations(each) is None:
            return "it may never end"
        nest += each.children
    return None


def _is_idle(instruction: Instruction) -> bool:
    if instruction.is_removable or isinstance(instruction, Br | CondBr | Switch | Unreachable):
        return True
    return type(instruction) is Call and instruction.intrinsic in _DROPPABLE


def _delete(loop: Loop) -> None:
    preheader, exit_ = ends_of(loop)[0], loop.exits[0]
    for phi in exit_.phis:
        if not phi.is_used:
            phi.erase()
    blocks = loop.blocks
    preheader.retarget(loop.header, exit_, {phi: phi.operands[0] for phi in exit_.phis})
    loop.function.remove_blocks(blocks)


def _break_back_edge(loop: Loop) -> bool:
    latch = ends_of(loop)[1]
    if branch := exit_branch(latch, loop):
        settle_branch(latch, stay_and_leave(branch, loop)[1], is_back_edge=False)
    elif latch.can_split_edge(loop.header):
        latch.terminator.set_metadata("llvm.loop", None)
        end = loop.function.add_block("unreachable", after=latch)
        Builder.at_end(end).unreachable()
        latch.retarget(loop.header, end)
    else:
        return False
    return True
