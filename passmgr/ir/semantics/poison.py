"""Where poison and undef come from, how poison spreads, and where either is undefined behaviour.

Each answer errs on the safe side: an instruction that no rule covers may create poison, and is not known to spread it
or to refuse it.
"""

from __future__ import annotations

from passmgr.ir.basics.constants import (
    ConstantAggregate,
    ConstantFloat,
    ConstantInt,
    ConstantString,
    Null,
    Undef,
    ZeroInitializer,
)
from passmgr.ir.basics.types import VectorType
from passmgr.ir.basics.values import Argument, Value
from passmgr.ir.globals import Global
from passmgr.ir.instructions.calls import CallBase
from passmgr.ir.instructions.instruction import POISON_FLAGS, Instruction
from passmgr.ir.instructions.memory import Alloca, GetElementPtr, Load, MemoryAccess
from passmgr.ir.instructions.operations import BinaryOp, Cast, Compare, FNeg, Freeze, Select
from passmgr.ir.instructions.terminators import CondBr, IndirectBr, Ret, Switch
from passmgr.ir.semantics.custom import custom_intrinsic

# To break one of these attributes or kinds of metadata gives poison.
POISON_PROMISES = ("range", "nonnull", "align", "nofpclass")
# To break one of these attributes is undefined behaviour. Each implies `noundef`.
CHECKED_PROMISES = ("noundef", "dereferenceable", "dereferenceable_or_null")
DIVISIONS = frozenset({"udiv", "sdiv", "urem", "srem"})

_BUDGET = 24
_PLAIN = (ConstantInt, ConstantFloat, ConstantString, Null, ZeroInitializer, Global, Alloca, Freeze)
_SHIFTS = frozenset({"shl", "lshr", "ashr"})
# With no flags, these give a defined result for defined operands, or else have undefined behaviour.
_TOTAL = DIVISIONS.union(
    {"add", "sub", "mul", "and", "or", "xor", "icmp", "fcmp", "select", "phi", "freeze", "alloca"},
    {"fadd", "fsub", "fmul", "fdiv", "frem", "fneg", "getelementptr", "extractvalue", "insertvalue"},
    {"trunc", "zext", "sext", "fptrunc", "fpext", "uitofp", "sitofp", "ptrtoint", "ptrtoaddr", "inttoptr", "bitcast"},
)
_SPREADING_INTRINSICS = frozenset(
    {"smax", "smin", "umax", "umin", "scmp", "ucmp", "abs", "ctpop", "ctlz", "cttz", "bswap", "bitreverse"}
    | {f"{sign}{name}.with.overflow" for sign in "su" for name in ("add", "sub", "mul")}
    | {f"{sign}{name}.sat" for sign in "su" for name in ("add", "sub", "shl")}
)


def is_well_defined(value: Value, *, trust_flags: bool = True, allow_undef: bool = False) -> bool:
    """Whether no bit of the value can be undef or poison. False also when that takes too long to find out.

    Without `trust_flags`, `noundef` on a load or a call site does not count, since merging can drop it.
    With `allow_undef` the question is only whether it can be poison.
    """
    pending, seen = [value], {value}
    while pending:
        value = pending.pop()
        if isinstance(value, _PLAIN) or _is_promised(value, trust_flags) or (allow_undef and type(value) is Undef):
            continue
        if not isinstance(value, ConstantAggregate | Instruction) or len(seen) + len(value.operands) > _BUDGET:
            return False
        if isinstance(value, Instruction) and may_create_poison(value):
            return False
        for operand in value.operands:
            if operand not in seen:  # A cycle of phis is defined if all that enters it is.
                seen.add(operand)
                pending.append(operand)
    return True


def may_create_poison(instruction: Instruction) -> bool:
    """Whether its result can be poison or undef although every operand is well defined."""
    if instruction.flags & POISON_FLAGS:
        return True
    if isinstance(instruction, CallBase):
        return not _is_total_call(instruction)
    opcode, operands = instruction.opcode, instruction.operands
    if opcode in _SHIFTS:
        counts = operands[1].operands if isinstance(operands[1], ConstantAggregate) else operands[1:]
        return not all(isinstance(count, ConstantInt) and count.value < count.type.bits for count in counts)
    if opcode in ("extractelement", "insertelement"):
        shape, index = operands[0].type, operands[-1]
        return not (isinstance(shape, VectorType) and isinstance(index, ConstantInt) and index.value < shape.count)
    return opcode not in _TOTAL and opcode != "shufflevector"  # A poison lane of a mask is a poison operand.


def propagates_poison(instruction: Instruction, index: int) -> bool:
    """Whether all of the result is sure to be poison when all of the operand at `index` is."""
    if isinstance(instruction, CallBase):
        custom = custom_intrinsic(instruction)
        spreads = instruction.intrinsic in _SPREADING_INTRINSICS if custom is None else custom.is_strict
        return spreads and index < len(instruction.arguments)
    if isinstance(instruction, Select):
        return index == 0
    return isinstance(instruction, BinaryOp | Cast | Compare | FNeg | GetElementPtr) or instruction.opcode in (
        "extractvalue",
        "extractelement",
    )


def strict_operands(instruction: Instruction) -> list[Value]:
    """The operands that must not be poison: if one is, to run the instruction is undefined behaviour."""
    operands = instruction.operands
    if isinstance(instruction, MemoryAccess):
        return [instruction.pointer]
    if isinstance(instruction, CondBr | Switch | IndirectBr):
        return [operands[0]]
    if isinstance(instruction, CallBase):
        promised = [
            argument
            for index, argument in enumerate(instruction.arguments)
            if any(instruction.argument_attribute(index, name) is not None for name in CHECKED_PROMISES)
        ]
        return [*promised, instruction.callee]
    if isinstance(instruction, Ret) and not instruction.is_erased:
        return list(operands) if any(map(instruction.function.return_attributes.has, CHECKED_PROMISES)) else []
    return [operands[1]] if instruction.opcode in DIVISIONS else []


def _is_promised(value: Value, trust_flags: bool) -> bool:
    if isinstance(value, Argument):
        return value.attributes.has("noundef") or value.attributes.has("dereferenceable")
    if isinstance(value, CallBase):
        return trust_flags and value.return_attribute("noundef") is not None
    return trust_flags and isinstance(value, Load) and value.get_metadata("noundef") is not None


def _is_total_call(call: CallBase) -> bool:
    custom = custom_intrinsic(call)
    if not (call.has_attribute("nocreateundeforpoison") if custom is None else custom.is_strict):
        return False
    positions = range(len(call.arguments))
    return not any(
        call.return_attribute(name) is not None
        or call.get_metadata(name) is not None
        or any(call.argument_attribute(index, name) is not None for index in positions)
        for name in POISON_PROMISES
    )
