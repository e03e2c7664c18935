"""The rules of exception handling: where pads stand, and which edges may lead to them."""

from __future__ import annotations

from passmgr.ir.basics.constants import ZeroInitializer
from passmgr.ir.basics.types import TOKEN, Type
from passmgr.ir.basics.values import Value
from passmgr.ir.functions.block import Block
from passmgr.ir.functions.function import Function
from passmgr.ir.instructions.calls import Invoke
from passmgr.ir.instructions.exceptions import CatchPad, CatchSwitch, CleanupPad, CleanupRet, LandingPad, Resume
from passmgr.ir.instructions.instruction import Instruction
from passmgr.ir.verifier.findings import Finding

_NONE = ZeroInitializer(TOKEN)
_FUNCLETS = (CatchPad, CleanupPad)


def check_exceptions(function: Function) -> Finding | None:
    """The first fault of a function that has a pad, or an instruction to do with one."""
    thrown: Type | None = None
    exits: dict[Value, Value] = {}
    for block in function.blocks:
        first, last = block.first_non_phi, block.terminator
        if found := _check_block(block) or _check_exit(last, exits):
            return found
        for it in (first, last):
            if isinstance(it, LandingPad | Resume):
                type = it.type if isinstance(it, LandingPad) else it.operands[0].type
                if type is not (thrown := thrown or type):
                    return it, f"the landingpads and resumes of a function must agree on one type, here {thrown}"
    return _check_siblings(exits)


def _check_block(block: Block) -> Finding | None:
    """The first fault of a block that is a pad, or that ends in an instruction to do with one."""
    first, last = block.first_non_phi, block.terminator
    if (first.is_pad or last.opcode == "resume") and block.function.personality is None:
        return first if first.is_pad else last, "the function needs a personality"
    unwind = _unwind_target(last)
    if unwind is not None and (not unwind.is_pad or isinstance(unwind.first_non_phi, CatchPad)):
        return last, "it must unwind to a landingpad, a cleanuppad or a catchswitch"
    if unwind is not None and not isinstance(last, Invoke) and isinstance(unwind.first_non_phi, LandingPad):
        return last, "only an invoke may unwind to a landingpad"
    if isinstance(last, CatchSwitch) and not last.handlers:
        return last, "a catchswitch needs a handler"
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
    return None


def _check_exit(edge: Instruction, exits: dict[Value, Value]) -> Finding | None:
    """An edge that unwinds leaves some funclets, and enters one. Note in `exits` where each that it leaves goes."""
    target = _unwind_target(edge)
    pad = target.first_non_phi if target else _NONE
    if isinstance(edge, Invoke):
        if isinstance(pad, LandingPad) or (edge.intrinsic and not edge.may_unwind):
            return None
        source = (*dict(edge.bundles).get("funclet", ()), _NONE)[0]
    elif isinstance(edge, CleanupRet):
        source = edge.operands[0]
    elif isinstance(edge, CatchSwitch) and target:  # One that unwinds to the caller may stand in any funclet.
        source = edge
    else:
        return None
    stop = _parent(pad)
    if isinstance(edge, CleanupRet) and source is stop:
        return edge, "a cleanupret must leave its cleanup"
    left = set()
    while source is not stop:
        if source is pad:
            return edge, "a pad cannot handle the exceptions that are raised within it"
        if source in left or not isinstance(source, (*_FUNCLETS, CatchSwitch)):
            return edge, "an edge that unwinds can enter only one pad"
        left.add(source)
        if exits.setdefault(source, pad) is not pad:
            return edge, "all the edges that unwind out of a funclet must lead to one place"
        if isinstance(source, CatchSwitch) and source.unwind is None and target and source is not edge:
            return edge, "an edge that unwinds out of a catchpad must lead where its catchswitch does"
        source = _parent(source)
    return None


def _check_siblings(exits: dict[Value, Value]) -> Finding | None:
    checked: set[Value] = set()
    for pad in exits:
        path = set()
        while pad in exits and pad not in checked:
            if pad in path and isinstance(pad, Instruction):
                return pad, "pads cannot handle each other's exceptions"
            path.add(pad)
            pad = exits[pad]
        checked |= path
    return None


def _parent(pad: Value) -> Value:
    return pad.operands[0] if isinstance(pad, (*_FUNCLETS, CatchSwitch)) else _NONE


def _unwind_target(terminator: Instruction) -> Block | None:
    if isinstance(terminator, Invoke | CatchSwitch):
        return terminator.unwind
    return terminator.targets[0] if isinstance(terminator, CleanupRet) and terminator.targets else None
