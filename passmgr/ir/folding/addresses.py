"""Take a pointer apart into what it is built on and how far it lies from there.

    %row = getelementptr [4 x i32], ptr %a, i64 %i
    %p = getelementptr i32, ptr %row, i64 2

`strip_offsets` goes back over constant steps, and finds `%row + 8`. `Addresses` goes on through indices, and finds
`%a + 16 * %i + 8`. Both live here, below the analyses, because folding needs the first.
"""

from __future__ import annotations

from typing import NamedTuple, TypeGuard

from passmgr.ir.basics.constants import ConstantExpr
from passmgr.ir.basics.types import IntType, PointerType
from passmgr.ir.basics.values import Value
from passmgr.ir.folding.operands import split_offset
from passmgr.ir.instructions.instruction import Instruction
from passmgr.ir.instructions.memory import GetElementPtr
from passmgr.ir.instructions.opcodes import BitCast, SExt
from passmgr.ir.layout import DataLayout

_FEW_STEPS = 6
_MOST_TERMS = 6
_INDEX_STEPS = 4
_NO_WRAP = frozenset({"inbounds", "nusw"})


class Address(NamedTuple):
    """`object` plus `offset` plus each term's value, sign-extended, times its scale.

    `may_wrap` is set if some step was neither `inbounds` nor `nusw`.
    """

    object: Value
    offset: int
    terms: tuple[tuple[Value, int], ...]
    base: Value
    """The pointer with just its constant steps stripped: the address changes only when this does."""
    may_wrap: bool = False


def constant_step(pointer: Value, layout: DataLayout) -> int | None:
    """The bytes that a `getelementptr` or a `bitcast` adds to its first operand. None unless that is a constant."""
    if not _is_step(pointer):
        return None
    if isinstance(pointer, BitCast):
        return 0
    step = layout.gep_offset(pointer)
    return None if step is None or step.scaled else step.constant


def strip_offsets(pointer: Value, layout: DataLayout, max_steps: int | None = _FEW_STEPS) -> tuple[Value, int]:
    """The pointer that constant steps were added to, and their sum as a signed number of the index width."""
    total = 0
    passed: set[Value] = set()  # Only unreachable code has cycles of steps.
    while _is_step(pointer) and len(passed) != max_steps and pointer not in passed:
        step = constant_step(pointer, layout)
        if step is None:
            break
        passed.add(pointer)
        pointer, total = pointer.operands[0], total + step
    if total:
        half = 1 << (layout.index_bits(pointer.type) - 1)
        total = (total + half) % (2 * half) - half
    return pointer, total


def split_index(index: Value, bits: int) -> tuple[Value, int]:
    """An index of a `getelementptr` that computes in `bits`, as a value, sign-extended, plus a constant."""
    added = 0
    for _ in range(_INDEX_STEPS):
        if type(index) is SExt:
            index = index.value
            continue
        rest, constant = split_offset(index)
        if rest is index or not isinstance(index, Instruction) or not isinstance(index.type, IntType):
            break
        if index.type.bits < bits and "nsw" not in index.flags:
            break
        index, added = rest, added + constant
    return index, added


class Addresses(dict[Value, Address]):
    """`addresses[pointer]` is an `Address`, worked out on first use. A chain of steps is walked only once."""

    def __init__(self, layout: DataLayout) -> None:
        self._layout = layout

    def __missing__(self, pointer: Value) -> Address:
        steps: dict[GetElementPtr | ConstantExpr | BitCast, None] = {}
        value = pointer
        while value not in self:
            if _is_step(value) and value not in steps:
                steps[value] = None
                value = value.operands[0]
            else:
                self[value] = Address(value, 0, (), value)
        found = self[value]
        for step in reversed(steps):
            found = self[step] = found if isinstance(step, BitCast) else self._add(found, step)
        return found

    def _add(self, start: Address, gep: GetElementPtr | ConstantExpr) -> Address:
        step, bits = self._layout.gep_offset(gep), self._layout.index_bits(gep.type)
        if step is not None and len(start.terms) + len(step.scaled) <= _MOST_TERMS:
            home, offset, terms, base, may_wrap = start
            offset += step.constant
            for index, scale in step.scaled:
                value, added = split_index(index, bits)
                offset, terms, base = offset + added * scale, (*terms, (value, scale)), gep
            may_wrap = may_wrap or _NO_WRAP.isdisjoint(gep.flags)
            width = self._layout.least_index_bits(gep.type) if may_wrap else bits
            if abs(offset) < 1 << max(width - 2, 0):  # So the difference of two offsets is a true distance.
                return Address(home, offset, terms, base, may_wrap)
        return Address(start.object, 0, ((gep, 1),), gep, True)  # The term stands for however far this is.


def _is_step(value: Value) -> TypeGuard[GetElementPtr | ConstantExpr | BitCast]:
    if type(value) is GetElementPtr or (type(value) is ConstantExpr and value.opcode == "getelementptr"):
        return type(value.type) is PointerType
    return type(value) is BitCast and type(value.type) is PointerType and value.operands[0].type is value.type
