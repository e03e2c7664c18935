"""What may run where it did not before."""

from __future__ import annotations

from typing import TYPE_CHECKING

from passmgr.ir.basics.constants import ConstantAggregate, ConstantInt
from passmgr.ir.basics.values import Value
from passmgr.ir.instructions.calls import Call
from passmgr.ir.instructions.instruction import Instruction
from passmgr.ir.instructions.memory import GetElementPtr
from passmgr.ir.instructions.operations import BinaryOp, Cast, Compare
from passmgr.ir.semantics.copying import is_unknown_intrinsic
from passmgr.ir.semantics.poison import CHECKED_PROMISES, DIVISIONS, POISON_PROMISES

if TYPE_CHECKING:
    from passmgr.ir.functions.function import Function

_COMPUTING = frozenset(
    {"fneg", "freeze", "select", "extractvalue", "insertvalue", "extractelement", "insertelement", "shufflevector"}
)
_SANITIZERS = [f"sanitize_{kind}" for kind in ("address", "hwaddress", "memory", "memtag", "thread", "type")]
# To break one of these gives poison at worst. Others, such as `!dereferenceable`, may hold only where they stood.
_HARMLESS_METADATA = (*POISON_PROMISES, "fpmath", "prof", "unpredictable", "annotation", "dbg")


def can_speculate(instruction: Instruction) -> bool:
    """Whether it can run wherever its operands are at hand: it has no effect, no access and no undefined behaviour.

    Its flags may stay, since poison that it makes reaches only the uses that it had. Its metadata may not: see
    `drop_unsafe_promises`.
    """
    if isinstance(instruction, BinaryOp):
        return instruction.opcode not in DIVISIONS or _is_safe_divisor(instruction.rhs, instruction.opcode[0] == "s")
    if type(instruction) is Call:
        return _can_speculate_call(instruction)
    return isinstance(instruction, Cast | Compare | GetElementPtr) or instruction.opcode in _COMPUTING


def allows_extra_reads(function: Function) -> bool:
    """Whether a load may be speculated or widened, given that the bytes exist.

    Not under a sanitizer, which would report a read of a slot that is out of scope, of padding, or in a race.
    """
    return not any(map(function.attributes.has, _SANITIZERS))


def drop_unsafe_promises(instruction: Instruction) -> None:
    """Drop the metadata and the attributes that may hold only where it stood, before it runs anywhere else."""
    for kind in instruction.metadata:
        if kind not in _HARMLESS_METADATA:
            instruction.set_metadata(kind, None)
    if isinstance(instruction, Call):
        details = instruction.details
        instruction.set_details(
            details._replace(
                return_attributes=details.return_attributes.without(*CHECKED_PROMISES),
                argument_attributes=tuple(each.without(*CHECKED_PROMISES) for each in details.argument_attributes),
            )
        )


def _is_safe_divisor(divisor: Value, is_signed: bool) -> bool:
    """Neither zero nor, since the least integer over it overflows, a signed -1."""
    lanes = divisor.operands if isinstance(divisor, ConstantAggregate) else (divisor,)
    return all(isinstance(lane, ConstantInt) and lane.value and not (is_signed and lane.signed == -1) for lane in lanes)


def _can_speculate_call(call: Call) -> bool:
    if not call.has_attribute("speculatable") or call.has_attribute("convergent") or call.details.bundles:
        return False
    if is_unknown_intrinsic(call) or not call.is_removable or call.may_read:
        return False
    lists = (call.details.return_attributes, *call.details.argument_attributes)
    if any(each.has(promise) for each in lists for promise in CHECKED_PROMISES):
        return False
    # A coroutine can resume on another thread, where a function of no memory answers anew.
    if not call.is_erased and call.function.attributes.has("presplitcoroutine"):
        return False
    return call.intrinsic != "threadlocal.address"
