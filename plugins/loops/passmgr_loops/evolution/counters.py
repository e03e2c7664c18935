"""Finds the header phis to which each iteration adds the same amount."""

from __future__ import annotations

from typing import NamedTuple

from passmgr.analyses import Loop
from passmgr.ir import BinaryOp, Cast, ConstantInt, DataLayout, GetElementPtr, Instruction, IntType, Phi, Value
from passmgr_loops.body import is_invariant

BOTH_FLAGS = frozenset({"nuw", "nsw"})
_LONGEST_CHAIN = 64
_MOST_FIXED = 8


class Step(NamedTuple):
    """An instruction seen as `source` plus `offset`, plus each of `parts` times its factor.

    `flags` has `nsw` if the signed reading grows by just that signed sum, and `nuw` if the unsigned reading does.
    """

    source: Value
    offset: int
    parts: tuple[tuple[Value, int], ...]
    flags: frozenset[str]


def step_of(value: Value, loop: Loop, layout: DataLayout) -> Step | None:
    """How an instruction adds to one value something that the loop does not change."""
    if type(value) is Phi:
        return Step(value.operands[0], 0, (), BOTH_FLAGS) if len(set(value.operands)) == 1 else None
    if type(value) is GetElementPtr:
        found = layout.gep_offset(value)
        if found is None or not all(_is_fixed(index, loop) for index, _ in found.scaled):
            return None
        is_exact = value.flags & {"inbounds", "nusw"} or ("nuw" in value.flags and found.constant >= 0)
        flags = {"nuw"} if is_exact and not found.scaled else set()
        return Step(value.pointer, found.constant, found.scaled, frozenset(flags))
    if not isinstance(value, BinaryOp) or not (value.opcode in ("add", "sub") or "disjoint" in value.flags):
        return None
    source, amount = value.operands
    if not _is_fixed(amount, loop):
        if value.opcode == "sub" or not _is_fixed(source, loop):
            return None
        source, amount = amount, source
    sign, promised = -1 if value.opcode == "sub" else 1, BOTH_FLAGS if value.opcode == "or" else value.flags
    if type(amount) is ConstantInt:
        return Step(source, sign * amount.signed, (), promised - {"nuw"} if amount.signed < 0 else promised)
    # To subtract the least number is to add one that has no signed reading.
    return Step(source, 0, ((amount, sign),), promised - {"nuw"} if sign > 0 else frozenset())


def cycle_of(phi: Phi, loop: Loop, bits: int, layout: DataLayout) -> Step | None:
    """What one iteration adds to a header phi of `bits` bits. The step's `source` is the phi's first value."""
    starts = {value for value, source in phi.incoming if source not in loop}
    nexts = {value for value, source in phi.incoming if source in loop}
    if len(starts) != 1 or len(nexts) != 1:
        return None
    value, offset, flags = nexts.pop(), 0, BOTH_FLAGS
    parts: list[tuple[Value, int]] = []
    for _ in range(_LONGEST_CHAIN):
        if value is phi:
            is_one_number = len(parts) + bool(offset) <= 1 and -(1 << (bits - 1)) <= offset < 1 << (bits - 1)
            return Step(starts.pop(), offset, tuple(parts), flags if is_one_number else frozenset())
        if not isinstance(value, Instruction) or loop.forest.innermost(value.block) is not loop:
            return None
        if isinstance(value, Cast) and type(value.value.type) is IntType and type(value.type) is IntType:
            if value.value.type.bits < bits:
                return None
            value, flags = value.value, frozenset()  # C does the sums of a `char` in an `int`.
        elif step := step_of(value, loop, layout):
            value, offset, flags = step.source, offset + step.offset, flags & step.flags
            parts += step.parts
        else:
            return None
    return None


def _is_fixed(value: Value, loop: Loop) -> bool:
    """Whether a value is from outside the loop, or a small sum of such values that was not hoisted."""
    pending = [value]
    for each in pending:
        if not is_invariant(each, loop):
            if len(pending) > _MOST_FIXED or not isinstance(each, BinaryOp | Cast):
                return False
            pending += each.operands
    return True
