"""Move a computation down to the one side of a branch that needs it.

        %size = mul i64 %n, 8               ; moves to %grow
        br i1 %full, label %grow, label %done
    grow:
        call void @reserve(i64 %size)

It goes to the last block that dominates all its uses and is in the same loop, so it never runs more often than it did.
A load goes only to a successor, past no write. So does a `freeze`: further on may lie a cycle that is no loop, in which
it could choose anew each time.
"""

from __future__ import annotations

from passmgr.analyses import Dominators, LoopForest, Loops
from passmgr.ir import BinaryOp, Block, DominatorTree, Freeze, Function, Instruction, Load, Phi
from passmgr.ir.semantics import can_speculate
from passmgr.manager.bases import FunctionPass
from passmgr.manager.cache import Analyses

_MOST_USES = 16
_MOST_LEVELS = 16


class Sink(FunctionPass):
    """Move computations and loads down to the blocks that use them."""

    name = "sink"
    adds_effects = False
    cacheable = True
    requires = (Dominators, Loops)

    def run(self, function: Function, analyses: Analyses) -> None:
        if len(function.blocks) == 1:
            return
        tree, loops, moved = analyses[Dominators], analyses[Loops], 0
        for block in function.reverse_postorder():
            if len(block.successors) < 2:
                continue
            is_written = False
            for instruction in reversed(block.instructions):
                is_load = type(instruction) is Load and instruction.is_simple
                is_written = is_written or (not is_load and instruction.may_write)
                target = None if is_load and is_written else _common_block(instruction, tree)
                if target is not None and (is_load or isinstance(instruction, BinaryOp) or can_speculate(instruction)):
                    target = _place(block, target, is_load or type(instruction) is Freeze, tree, loops)
                    if target is not None and target.insertion_point is not None:
                        instruction.insert_before(target.insertion_point)
                        moved += 1
        self.count("instructions sunk", moved)


def _common_block(instruction: Instruction, tree: DominatorTree) -> Block | None:
    """The last block that dominates all uses, unless that is the instruction's own."""
    home, found = instruction.block, None
    for user in instruction.users if instruction.user_count <= _MOST_USES else ():
        if type(user) is not Phi:
            places = [user.block]
        elif len(user.operands) <= _MOST_USES:
            places = [source for value, source in user.incoming if value is instruction]
        else:
            return None
        for place in places:
            if place is home or user.is_pad or not tree.is_reachable(place):
                return None
            found = place if found is None else tree.common_ancestor(found, place)
    return None if found is home else found


def _place(home: Block, target: Block | None, is_near: bool, tree: DominatorTree, loops: LoopForest) -> Block | None:
    """The lowest block, from `target` up, that a branch leads to and that runs no more often than `home`."""
    for _ in range(_MOST_LEVELS):
        if target is None or target is home:
            break
        source = target.single_predecessor
        if source is not None and (source is home or not is_near):
            loop = loops.innermost(target)
            if loop is loops.innermost(home) or (source is home and (loop is None or home in loop)):
                return target
        target = tree.parent(target)
    return None
