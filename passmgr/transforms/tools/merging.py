"""When one instruction can do the work of several, and what it may then still promise."""

from __future__ import annotations

from collections.abc import Hashable

from passmgr.ir import VOID, Alloca, CallBase, InlineAsm, Instruction, Phi
from passmgr.ir.instructions.instruction import POISON_FLAGS
from passmgr.ir.semantics import can_phi, must_precede_ret

_ONLY_DEBUG = ("dbg", "DIAssignID", "heapallocsite")


def operation_of(instruction: Instruction) -> Hashable:
    """What instructions must share to be one, besides their operands."""
    details = instruction.details
    if details.flags & POISON_FLAGS:
        details = details._replace(flags=details.flags - POISON_FLAGS)
    return instruction.opcode, instruction.type, details


def can_share(instruction: Instruction) -> bool:
    """Whether one copy of it may serve paths that each have their own."""
    if isinstance(instruction, Alloca | Phi) or not (instruction.type is VOID or can_phi(instruction)):
        return False
    if not isinstance(instruction, CallBase):
        return True
    if any(map(instruction.has_attribute, ("nomerge", "convergent", "returns_twice"))) or instruction.details.bundles:
        return False
    if (instruction.intrinsic or "").startswith(("coro.", "experimental.", "pseudoprobe", "localescape")):
        return False
    return not must_precede_ret(instruction) and not isinstance(instruction.callee, InlineAsm)


def keep_common_promises(kept: Instruction, other: Instruction) -> None:
    """Leave an instruction that now runs for both only the flags and metadata that both have, and no wrong line."""
    kept.intersect_flags(other)
    for kind, node in kept.metadata.items():
        if node != other.get_metadata(kind):
            if kind == "dbg":
                kept.location = subprogram.location() if (subprogram := kept.function.debug_info) else None
            elif kind not in _ONLY_DEBUG:
                kept.set_metadata(kind, None)
