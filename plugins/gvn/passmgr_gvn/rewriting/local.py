"""A last sweep with the rules that rest on flags, which numbering cannot use since merging may drop them."""

from __future__ import annotations

from passmgr.analyses import known_comparison
from passmgr.ir import FALSE, I1, TRUE, VOID, Call, CondBr, Constant, Function, ICmp, Load, Switch, Value
from passmgr.ir.folding import simplify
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
    """Whether it sets a load that can give anything against a constant, where ranges know no more than folding."""
    lhs, rhs = compare.operands
    if type(lhs) is not Load or not isinstance(rhs, Constant):
        return False
    return lhs.get_metadata("range") is None and lhs.get_metadata("nonnull") is None
