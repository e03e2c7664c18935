"""Whether a value is sure to be neither undef nor poison."""

from __future__ import annotations

from passmgr.ir.calls import CallBase
from passmgr.ir.constants import (
    ConstantAggregate,
    ConstantFloat,
    ConstantInt,
    ConstantString,
    Null,
    ZeroInitializer,
)
from passmgr.ir.globals import Global
from passmgr.ir.instruction import POISON_FLAGS, Instruction
from passmgr.ir.memory import Alloca, Load
from passmgr.ir.operations import Freeze
from passmgr.ir.values import Argument, Value

_BUDGET = 24
_PLAIN = (ConstantInt, ConstantFloat, ConstantString, Null, ZeroInitializer, Global, Alloca, Freeze)
_SHIFTS = frozenset({"shl", "lshr", "ashr"})
# With no flags, these give a defined result for defined operands, or else have undefined behaviour.
_TOTAL = frozenset(
    {"add", "sub", "mul", "and", "or", "xor", "udiv", "sdiv", "urem", "srem", "icmp", "fcmp", "select", "phi"}
    | {"fadd", "fsub", "fmul", "fdiv", "frem", "fneg", "getelementptr", "extractvalue", "insertvalue"}
    | {"trunc", "zext", "sext", "fptrunc", "fpext", "uitofp", "sitofp", "ptrtoint", "inttoptr", "bitcast"}
)


def is_well_defined(value: Value, *, trust_flags: bool = True) -> bool:
    """Whether no bit of the value can be undef or poison. False also when that takes too long to find out.

    Without `trust_flags`, `noundef` on a load or a call site does not count, since merging can drop it.
    """
    pending, seen = [value], {value}
    while pending:
        value = pending.pop()
        if isinstance(value, _PLAIN) or _is_promised(value, trust_flags):
            continue
        if not isinstance(value, ConstantAggregate | Instruction) or len(seen) + len(value.operands) > _BUDGET:
            return False
        if isinstance(value, Instruction) and _may_create_poison(value):
            return False
        for operand in value.operands:
            if operand not in seen:  # A cycle of phis is defined if all that enters it is.
                seen.add(operand)
                pending.append(operand)
    return True


def _is_promised(value: Value, trust_flags: bool) -> bool:
    if isinstance(value, Argument):
        return value.attributes.has("noundef") or value.attributes.has("dereferenceable")
    if isinstance(value, CallBase):
        if value.has_attribute('"ami-intrinsic"') and not value.arguments:
            return True
        return trust_flags and value.return_attribute("noundef") is not None
    return trust_flags and isinstance(value, Load) and value.get_metadata("noundef") is not None


def _may_create_poison(instruction: Instruction) -> bool:
    if instruction.flags & POISON_FLAGS:
        return True
    if instruction.opcode in _SHIFTS:
        count = instruction.operands[1]
        return not (isinstance(count, ConstantInt) and count.value < count.type.bits)
    return instruction.opcode not in _TOTAL
