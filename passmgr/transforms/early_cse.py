"""Remove the redundancies that one walk down the dominator tree can see. It finds less than `gvn`, much sooner.

    store i32 %x, ptr %p
    %a = load i32, ptr %p       ; becomes %x
    %b = add i32 %a, %y
    %c = add i32 %y, %x         ; becomes %b

There is no alias analysis. Each write, and each block with several ways in, starts a new *generation* of memory, and
what was read or written in an earlier one is forgotten.
"""

from __future__ import annotations

from collections.abc import Hashable
from itertools import count

from passmgr.analyses import Dominators
from passmgr.ir import (
    FALSE,
    TRUE,
    VOID,
    Alloca,
    BinaryOp,
    Block,
    Call,
    CondBr,
    DominatorTree,
    Function,
    Instruction,
    Load,
    Phi,
    Store,
)
from passmgr.ir.semantics import can_merge, can_speculate
from passmgr.ir.semantics.poison import POISON_PROMISES
from passmgr.manager.bases import FunctionPass
from passmgr.manager.cache import Analyses
from passmgr.transforms.tools.merging import operation_of

_MOST_USERS = 16


class EarlyCSE(FunctionPass):
    """Remove computations and loads that repeat one which dominates them, with no alias analysis."""

    name = "early-cse"
    adds_effects = False
    cacheable = True
    requires = (Dominators,)

    def run(self, function: Function, analyses: Analyses) -> None:
        tree, fresh, removed = analyses[Dominators], count(), 0
        at_end: dict[Block | None, int] = {}
        known: dict[Hashable, Instruction] = {}  # In preorder, an entry that does not dominate never will.
        for block in tree.preorder:
            source = block.single_predecessor
            generation = at_end[source] if source in at_end else next(fresh)
            for instruction in block.instructions:
                key = _key(instruction, generation)
                earlier = known.get(key)
                if earlier is not None and tree.dominates(earlier.block, block):
                    _stand_in(earlier, instruction)
                    removed += 1
                elif key is not None:
                    known[key] = instruction
                elif instruction.may_write and not _only_informs(instruction):
                    generation = next(fresh)
                    if type(instruction) is Store and instruction.is_simple:
                        known[instruction.pointer, instruction.value.type, generation] = instruction
            at_end[block] = generation
        for block in tree.preorder:
            _use_condition(block, tree)
        self.count("instructions removed", removed)


def _key(instruction: Instruction, generation: int) -> Hashable:
    """What an instruction that is sure to give the same has too, or None."""
    kind, operands = type(instruction), instruction.operands
    if type(instruction) is Load:
        return (operands[0], instruction.type, generation) if instruction.is_simple else None
    if instruction.type is VOID or kind is Alloca or instruction.is_terminator:
        return None
    if type(instruction) is Phi:
        return instruction.block, frozenset(instruction.incoming), operation_of(instruction)
    if type(instruction) is Call:
        if not can_merge(instruction):
            return None
        is_steady = can_speculate(instruction)
        return instruction.details, operands, None if is_steady else generation
    if isinstance(instruction, BinaryOp):
        return operation_of(instruction), frozenset(operands) if instruction.is_commutative else operands
    return (operation_of(instruction), operands) if can_speculate(instruction) else None


def _only_informs(instruction: Instruction) -> bool:
    return type(instruction) is Call and instruction.intrinsic in ("assume", "experimental.noalias.scope.decl")


def _stand_in(earlier: Instruction, later: Instruction) -> None:
    if type(earlier) is Store:
        later.replace_with(earlier.value)
    else:
        earlier.intersect_flags(later)
        for kind in (*POISON_PROMISES, "fpmath", "noalias.addrspace"):  # Unless checked, to break one gives poison.
            node = earlier.get_metadata(kind)
            if node and node != later.get_metadata(kind) and (kind == "fpmath" or not earlier.get_metadata("noundef")):
                earlier.set_metadata(kind, None)
        later.replace_with(earlier)


def _use_condition(block: Block, tree: DominatorTree) -> None:
    """Behind a branch, its condition is a constant."""
    branch = block.terminator
    if type(branch) is not CondBr or not isinstance(condition := branch.condition, Instruction):
        return
    if 1 < condition.user_count <= _MOST_USERS and branch.if_true is not branch.if_false:
        for user in condition.users:
            for side, truth in zip(branch.targets, (TRUE, FALSE), strict=True):
                if type(user) is not Phi and side.predecessor_count == 1 and tree.dominates(side, user.block):
                    user.replace_operand(condition, truth)
