"""Moves what only the code after a loop uses to the exits, where it runs once."""

from __future__ import annotations

from passmgr import LoopPass
from passmgr.analyses import Loop
from passmgr.ir import BinaryOp, Call, Instruction, Phi
from passmgr.ir.semantics import can_phi
from passmgr.transforms import erase_dead
from passmgr_loops.body import is_invariant
from passmgr_loops.edits import closed


def sink(pass_: LoopPass, loop: Loop) -> None:
    """Start from the phis of the exits. Each instruction that sinks may leave its operands free to follow."""
    pending = [value for exit_ in loop.exits for phi in exit_.phis for value in phi.operands]
    while pending:
        value = pending.pop()
        if not isinstance(value, Instruction) or value.is_erased or not _can_sink(value, loop):
            continue
        pass_.remark(f"sank {value.opcode} out of the loop", value)
        pass_.count("instructions sunk")
        for phi in value.users:
            exit_ = phi.block
            assert exit_.insertion_point is not None
            copy = value.clone({operand: closed(operand, loop, exit_) for operand in value.operands})
            phi.replace_with(copy.insert_before(exit_.insertion_point))
        pending += value.operands
        erase_dead([value])


def _can_sink(value: Instruction, loop: Loop) -> bool:
    if loop.forest.innermost(value.block) is not loop or type(value) is Call or value.opcode == "freeze":
        return False
    # A division that ran in the last iteration cannot trap when it runs again on the same operands.
    if not (value.is_speculatable or isinstance(value, BinaryOp)):
        return False
    for user in value.users:
        if type(user) is not Phi or user.block in loop or user.block.insertion_point is None:
            return False
        if any(operand is not value for operand in user.operands):
            return False
    return all(is_invariant(operand, loop) or can_phi(operand) for operand in value.operands)
