"""A last sweep with the rules that rest on flags, which numbering cannot use since merging may drop them."""

from __future__ import annotations

from passmgr.analyses import known_comparison
from passmgr.ir import (
    FALSE,
    I1,
    TRUE,
    VOID,
    And,
    Call,
    CondBr,
    Constant,
    ConstantInt,
    Function,
    ICmp,
    IntType,
    Load,
    SExt,
    Switch,
    Value,
    ZExt,
)
from passmgr.ir.folding import simplify
from passmgr.ir.semantics import custom_intrinsic
from passmgr.transforms import erase_dead


def sweep(function: Function) -> tuple[int, bool]:
    """Simplify and erase what is left over. Say how many instructions went, and whether a branch can now be folded."""
    foldable = False
    unused: list[Value] = []
    for block in function.reverse_postorder():
        for instruction in block.instructions:
            if instruction.type is VOID:
                if type(instruction) is Call and instruction.operands[0] is TRUE:
                    unused.append(instruction)
                continue
            if not instruction.is_used:
                unused.append(instruction)
                continue
            if type(instruction) is Load and not isinstance(instruction.pointer, Constant):
                continue  # An address inside a constant has been folded by now.
            simpler: Value | None = simplify(instruction)
            if simpler is None and type(instruction) is ICmp and instruction.type is I1 and not _is_blind(instruction):
                answer = known_comparison(instruction.predicate, *instruction.operands)
                simpler = None if answer is None else TRUE if answer else FALSE
            if simpler is not None:
                instruction.replace_uses(simpler)
                unused.append(instruction)
        terminator = block.terminator
        foldable |= type(terminator) in (CondBr, Switch) and isinstance(terminator.operands[0], Constant)
    return erase_dead(unused), foldable


def _is_blind(compare: ICmp) -> bool:
    """Whether ranges can know no more than folding does, since one side is read from memory or given by a call."""
    lhs, rhs = compare.operands
    if not isinstance(rhs, Constant):
        return _is_opaque(lhs) or _is_opaque(rhs)
    if type(lhs) is And and type(lhs.operands[1]) is ConstantInt:
        lhs = lhs.operands[0]
    return _is_opaque(lhs.operands[0] if type(lhs) is ZExt or type(lhs) is SExt else lhs)


def _is_opaque(value: Value) -> bool:
    if type(value) is Load:
        return value.get_metadata("range") is None and value.get_metadata("nonnull") is None
    if type(value) is not Call or type(value.type) is not IntType or value.intrinsic or custom_intrinsic(value):
        return False
    return value.get_metadata("range") is None and value.return_attribute("range") is None
