"""Keeps source variables visible to a debugger when the instructions that held them go."""

from __future__ import annotations

from passmgr.ir import (
    Add,
    BitCast,
    ConstantInt,
    DebugRecord,
    DIVariable,
    Freeze,
    GetElementPtr,
    Instruction,
    IntType,
    Module,
    PointerType,
    Poison,
    Sub,
    Value,
)
from passmgr.ir.basics.spelling import small_number
from passmgr.ir.folding.addresses import constant_step

_LONGEST_EXPRESSION = 32
_FRAGMENT = "DW_OP_LLVM_fragment"


def salvage(instruction: Instruction) -> None:
    """Before an instruction is erased, restate its debug records as an operand plus a constant, where they can be."""
    module = instruction.function.module
    found = _base_and_offset(instruction, module)
    if found is None or (isinstance(found[0], Instruction) and found[0].is_erased):
        return
    base, offset = found
    shift = ["DW_OP_plus_uconst", str(offset)] if offset > 0 else ["DW_OP_constu", str(-offset), "DW_OP_minus"]
    for record in instruction.debug_users:
        if offset:
            steps, fragment = split_expression(module, record.expression)
            if record.is_list or record.kind == "assign" or len(steps) > _LONGEST_EXPRESSION:
                continue
            computed = ["DW_OP_stack_value"] if record.kind == "value" and not steps else []
            record.expression = join_expression([*shift, *steps, *computed], fragment)
        record.replace_operand(instruction, base)


def describe_slot(
    declared: DebugRecord, module: Module, value: Value, before: Instruction, first: bool = False
) -> None:
    """Say that a variable which lived in a slot now holds `value`, the slot's whole content."""
    steps, fragment = split_expression(module, declared.expression)
    if declared.kind == "value":  # It spoke of the slot's address, and now has to speak of what was there.
        if steps[:1] != ["DW_OP_deref"]:
            return
        steps = steps[1:]
    known_bits = fragment[1] if fragment else variable_bits(module, declared.variable)
    if steps not in ([], ["DW_OP_deref"]) or (not steps and (known_bits or 0) > _bits(module, value)):
        steps, value = [], Poison(value.type)
    expression = join_expression(steps, fragment)
    DebugRecord("value", (value,), declared.variable, expression, declared.location).insert_before(before, first)


def describe_part(declared: DebugRecord, slot: Instruction, offset: int, size: int) -> None:
    """Say that a new slot holds `size` bytes, from `offset` on, of a variable that lived in a larger slot."""
    module = slot.function.module
    steps, fragment = split_expression(module, declared.expression)
    whole = variable_bits(module, declared.variable)
    start, length = fragment or (0, whole or 0)
    bits = min(8 * size, length - 8 * offset)
    if declared.kind == "value" or steps or bits <= 0 or declared.instruction is None:
        return
    expression = join_expression([], None if bits == whole else (start + 8 * offset, bits))
    DebugRecord("declare", (slot,), declared.variable, expression, declared.location).insert_before(
        declared.instruction
    )


def split_expression(module: Module, expression: str) -> tuple[list[str], tuple[int, int] | None]:
    """The words of a `!DIExpression`, and apart from them its fragment: an offset and a size in bits."""
    words = [] if expression == "!DIExpression()" else list(module.metadata.operands(expression))
    if words[-3:-2] == [_FRAGMENT]:
        offset, size = map(small_number, words[-2:])
        if offset is not None and size is not None:
            return words[:-3], (offset, size)
    return words, None


def join_expression(steps: list[str], fragment: tuple[int, int] | None) -> str:
    return f"!DIExpression({', '.join([*steps, _FRAGMENT, *map(str, fragment)] if fragment else steps)})"


def variable_bits(module: Module, variable: str) -> int | None:
    """The size of a source variable, found through its typedefs and qualifiers."""
    node = module.metadata.node(variable)
    type = node.type if isinstance(node, DIVariable) else None
    return type.bits if type else None


def _bits(module: Module, value: Value) -> int:
    return 8 * (module.layout.alloc_size(value.type) or 0)


def _base_and_offset(instruction: Instruction, module: Module) -> tuple[Value, int] | None:
    match instruction:
        case GetElementPtr(pointer):
            offset = constant_step(instruction, module.layout)
            return (pointer, offset) if offset is not None and offset < 2**63 else None
        case Add(base, ConstantInt() as step) | Sub(base, ConstantInt() as step) if step.type.bits <= 64:
            return base, step.signed if instruction.opcode == "add" else -step.signed
        case Freeze(value) | BitCast(value) if isinstance(instruction.type, IntType | PointerType):
            return value, 0
    return None
