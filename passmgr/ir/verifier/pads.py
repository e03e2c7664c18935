"""The rules of exception handling: where pads stand, and which edges may lead to them."""

from __future__ import annotations

from passmgr.ir.block import Block
from passmgr.ir.calls import Invoke
from passmgr.ir.exceptions import CatchPad, CatchSwitch, CleanupRet, LandingPad
from passmgr.ir.instruction import Instruction


def check_pads(block: Block) -> tuple[Instruction, str] | None:
    """The first fault of a block that is a pad, or that ends in an instruction to do with one."""
    first, last = block.first_non_phi, block.terminator
    if (first.is_pad or last.opcode == "resume") and "personality" not in block.function._header.trailer:
        return first if first.is_pad else last, "the function needs a personality"
    unwind = _unwind_target(last)
    if unwind is not None and (not unwind.is_pad or isinstance(unwind.first_non_phi, CatchPad)):
        return last, "it must unwind to a landingpad, a cleanuppad or a catchswitch"
    if isinstance(last, CatchSwitch) and not all(isinstance(each.first_non_phi, CatchPad) for each in last.handlers):
        return last, "each handler must begin with a catchpad"
    if first.is_pad and not block._preds and block is block.function.entry:
        return first, "the entry block cannot be a pad"
    for source in block._preds if first.is_pad else ():
        edge = source.terminator
        if isinstance(first, CatchPad):
            if edge is not first.operands[0]:
                return first, "only its own catchswitch may lead to a catchpad"
        elif _unwind_target(edge) is not block or block.edges_from(source) > 1:
            return edge, "only an edge that unwinds may lead to a pad"
        elif isinstance(first, LandingPad) and not isinstance(edge, Invoke):
            return edge, "only an invoke may unwind to a landingpad"
    return None


def _unwind_target(terminator: Instruction) -> Block | None:
    if isinstance(terminator, Invoke | CatchSwitch):
        return terminator.unwind
    return terminator.targets[0] if isinstance(terminator, CleanupRet) and terminator.targets else None
