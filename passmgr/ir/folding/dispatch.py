"""Send each kind of instruction to its rules."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from passmgr.ir.basics.constants import Constant, ConstantInt, Poison, Undef, zero
from passmgr.ir.basics.types import IntType, PointerType
from passmgr.ir.basics.values import Value
from passmgr.ir.folding import aggregates
from passmgr.ir.folding.binary import INTEGER_OPCODES, simplify_integer_binary
from passmgr.ir.folding.calls import simplify_call
from passmgr.ir.folding.casts import simplify_conversion
from passmgr.ir.folding.choices import simplify_phi, simplify_select
from passmgr.ir.folding.comparisons import simplify_comparison
from passmgr.ir.folding.floats import simplify_fcmp, simplify_float_binary, simplify_fneg
from passmgr.ir.folding.loads import fold_load
from passmgr.ir.folding.operands import NO_FLAGS, Licence
from passmgr.ir.folding.pointers import simplify_gep
from passmgr.ir.instructions.calls import Call
from passmgr.ir.instructions.instruction import NOWHERE, Instruction
from passmgr.ir.instructions.memory import GetElementPtr, Load
from passmgr.ir.instructions.opcodes import ICmp
from passmgr.ir.instructions.operations import BinaryOp, Cast, Freeze
from passmgr.ir.layout import DataLayout
from passmgr.ir.semantics import has_constants, is_well_defined

_LICENCES = [[Licence(flags, undef) for undef in (False, True)] for flags in (False, True)]


def simplify(
    instruction: Instruction,
    operands: Sequence[Value] | None = None,
    *,
    trust_flags: bool = True,
    use_undef: bool = True,
) -> Value | None:
    """A constant or an existing value that can replace the instruction, were these its operands; never itself.

    A value that is no constant is one of the operands, or an operand that one of them was computed from.
    Without `trust_flags` the answer holds even if any flag or metadata is dropped later, as merging instructions does.
    Without `use_undef` no value is chosen for an `undef` operand.
    """
    rule = _RULES.get(instruction.opcode)
    if rule is None:
        return None
    result = rule(
        instruction, instruction.operands if operands is None else operands, _LICENCES[trust_flags][use_undef]
    )
    if result is None or result is instruction:
        return None
    return result if has_constants(result.type) or not isinstance(result, Constant) else None


def _layout(instruction: Instruction) -> DataLayout | None:
    block = instruction.block
    return None if block is NOWHERE else block.function.module.layout


def _binary(operation: BinaryOp, operands: Sequence[Value], licence: Licence) -> Value | None:
    flags = operation.details.flags if licence.flags else NO_FLAGS
    return simplify_integer_binary(operation.opcode, operands[0], operands[1], flags, licence)


def _icmp(compare: ICmp, operands: Sequence[Value], licence: Licence) -> Value | None:
    lhs, rhs = operands
    layout = _layout(compare) if type(lhs.type) is PointerType else None
    return simplify_comparison(compare.details.predicate, lhs, rhs, layout, licence)


def _cast(cast: Cast, operands: Sequence[Value], licence: Licence) -> Value | None:
    value = operands[0]
    if not isinstance(value, (Constant, Cast)) and value.type is not cast.type:
        return None
    flags = cast.details.flags if licence.flags else NO_FLAGS
    return simplify_conversion(cast.opcode, value, cast.type, flags, _layout(cast), licence)


def _gep(gep: GetElementPtr, operands: Sequence[Value], licence: Licence) -> Value | None:
    last = operands[-1]
    may_be_zero = not last.value if type(last) is ConstantInt else isinstance(last, Constant) or len(operands) == 1
    return simplify_gep(gep, operands, _layout(gep)) if may_be_zero or isinstance(operands[0], Constant) else None


def _load(load: Load, operands: Sequence[Value], licence: Licence) -> Value | None:
    pointer = operands[0]
    # Offsets from a global fold to constants first, so a load never has to walk instructions.
    if not isinstance(pointer, Constant) or not load.is_unordered:
        return None
    layout = _layout(load)
    return None if layout is None else fold_load(load.type, pointer, layout)


def _freeze(freeze: Freeze, operands: Sequence[Value], licence: Licence) -> Value | None:
    value = operands[0]
    if isinstance(value, Undef | Poison):
        return zero(value.type) if licence.undef and isinstance(value.type.scalar, IntType | PointerType) else None
    return value if is_well_defined(value, trust_flags=licence.flags) else None


def _call(call: Call, operands: Sequence[Value], licence: Licence) -> Value | None:
    return simplify_call(call, operands) if type(call) is Call else None


_RULES: dict[str, Callable[[Any, Sequence[Value], Licence], Value | None]] = {
    **{kind.opcode: _cast for kind in Cast.__subclasses__()},
    **dict.fromkeys(INTEGER_OPCODES, _binary),
    **dict.fromkeys(
        ("fadd", "fsub", "fmul", "fdiv", "frem"), lambda it, given, _: simplify_float_binary(it.opcode, *given)
    ),
    "icmp": _icmp,
    "getelementptr": _gep,
    "load": _load,
    "freeze": _freeze,
    "call": _call,
    "phi": simplify_phi,
    "select": lambda it, given, licence: simplify_select(given[0], given[1], given[2], licence),
    "fneg": lambda it, given, _: simplify_fneg(*given),
    "fcmp": lambda it, given, _: simplify_fcmp(it.predicate, *given),
    "extractvalue": lambda it, given, _: aggregates.simplify_extract_value(given[0], it.indices),
    "insertvalue": lambda it, given, _: aggregates.simplify_insert_value(given[0], given[1], it.indices),
    "extractelement": lambda it, given, _: aggregates.simplify_extract_element(*given),
    "insertelement": lambda it, given, _: aggregates.simplify_insert_element(*given),
    "shufflevector": lambda it, given, _: aggregates.simplify_shuffle(it.type, *given),
}
