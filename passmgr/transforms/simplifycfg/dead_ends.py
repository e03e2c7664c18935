"""Cut off the paths that end in undefined behaviour, and the landing pads that only pass the exception on."""

from __future__ import annotations

from passmgr.ir import (
    FALSE,
    PTR,
    Block,
    Br,
    Call,
    Instruction,
    Invoke,
    LandingPad,
    Null,
    Phi,
    Poison,
    Resume,
    Store,
    Undef,
    Unreachable,
    Value,
)
from passmgr.transforms.dce import erase_dead
from passmgr.transforms.simplifycfg.branches import invoke_to_call

_LONGEST_CHAIN = 4
_NOWHERE = frozenset({Null, Poison, Undef})


def cut_dead_end(block: Block) -> None:
    """End a block at its first undefined behaviour, and remove what is sure to run into an `unreachable`."""
    for each in block.instructions:
        kind = type(each)
        if kind is Store or kind is Call:
            operands = each.operands
            if (type(operands[-1]) in _NOWHERE or operands[0] is FALSE) and _is_undefined(each):
                block.split_before(each)
                block.set_terminator(Unreachable())
                break
    if len(block.successors) == 1 and type(block.successors[0].first) is Unreachable and type(block.terminator) is Br:
        block.set_terminator(Unreachable())
    if block.successors:
        return
    end = block.terminator
    while type(end) is Unreachable and (last := end.previous) is not None:
        if last.is_used or last.is_pad or not last.always_continues or _is_marker(last):
            break
        last.erase()
        erase_dead(last.operands)


def _is_undefined(instruction: Instruction) -> bool:
    target = instruction.operands[-1]
    if type(instruction) is Call and instruction.operands[0] is FALSE:
        return instruction.intrinsic == "assume"
    if type(target) not in _NOWHERE or target.type is not PTR or "volatile" in instruction.flags:
        return False
    return not instruction.function.attributes.has("null_pointer_is_valid")


def _is_marker(instruction: Instruction) -> bool:
    return type(instruction) is Call and (instruction.intrinsic or "").startswith(("coro.", "experimental."))


def drop_idle_pad(invoke: Invoke) -> None:
    """An `invoke` is a call if its landing pad catches nothing, and only resumes or is unreachable."""
    block, pad = invoke.unwind, invoke.unwind.first_non_phi
    if type(pad) is not LandingPad or pad.operands:
        return
    exception: set[Value] = {pad}
    step = pad.next
    for _ in range(_LONGEST_CHAIN):
        while type(step) is Call and step.lifetime_pointer is not None:
            step = step.next
        if type(step) is Unreachable or (type(step) is Resume and step.operands[0] in exception):
            invoke_to_call(invoke)
            return
        if type(step) is not Br:
            return
        phis: list[Phi] = step.target.phis
        exception = {pad, *(phi for phi in phis if phi.value_from(block) in exception), *exception.difference(phis)}
        block, step = step.target, step.target.first_non_phi
