"""Take a pointer apart into an object, scaled indices and a constant, and compare two that share the object."""

from __future__ import annotations

from math import gcd
from typing import NamedTuple

from passmgr.ir import (
    Add,
    BitCast,
    ConstantExpr,
    ConstantInt,
    DataLayout,
    GetElementPtr,
    IntType,
    PointerType,
    SExt,
    Sub,
    Value,
)

_MOST_TERMS = 6
_INDEX_STEPS = 4


class Address(NamedTuple):
    """`object` plus `offset` plus each term's value, sign-extended, times its scale."""

    object: Value
    offset: int
    terms: tuple[tuple[Value, int], ...]
    base: Value
    """The pointer with just its constant steps stripped: the address changes only when this does."""
    may_wrap: bool = False


class Addresses(dict[Value, Address]):
    """`addresses[pointer]`, worked out on first use."""

    def __init__(self, layout: DataLayout) -> None:
        self._layout = layout

    def __missing__(self, pointer: Value) -> Address:
        steps: dict[Value, None] = {}
        value = pointer
        while value not in self:
            kind = type(value)
            is_step = kind is GetElementPtr or kind is BitCast or getattr(value, "opcode", "") == "getelementptr"
            # Only unreachable code has cycles of steps.
            if is_step and value not in steps and type(value.type) is PointerType:
                steps[value] = None
                value = value.operands[0]  # type: ignore[attr-defined]
            else:
                self[value] = Address(value, 0, (), value)
        found = self[value]
        for step in reversed(steps):
            found = self[step] = self._add(found, step) if isinstance(step, GetElementPtr | ConstantExpr) else found
        return found

    def _add(self, start: Address, gep: GetElementPtr | ConstantExpr) -> Address:
        step, bits = self._layout.gep_offset(gep), self._layout.index_bits(gep.type)
        if step is not None and len(start.terms) + len(step.scaled) <= _MOST_TERMS:
            offset, terms, base, may_wrap = start.offset + step.constant, start.terms, start.base, start.may_wrap
            for index, scale in step.scaled:
                value, added = _split_index(index, bits)
                offset, terms, base = offset + added * scale, (*terms, (value, scale)), gep
            may_wrap = may_wrap or not ("inbounds" in gep.flags or "nusw" in gep.flags)
            width = self._layout.least_index_bits(gep.type) if may_wrap else bits
            if abs(offset) < 1 << max(width - 2, 0):  # So the difference of two offsets is a true distance.
                return Address(start.object, offset, terms, base, may_wrap)
        return Address(start.object, 0, ((gep, 1),), gep, True)  # The term stands for however far this is.


def interleave(first: Address, first_size: int, second: Address, second_size: int) -> bool:
    """Whether two accesses to one object miss each other whatever their indices, as `a[i].x` and `a[j].y` do."""
    stride = gcd(*(scale for _, scale in first.terms + second.terms))
    if first.may_wrap or second.may_wrap:
        stride &= -stride  # Only a power of two survives wrapping.
    return stride > 0 and first_size <= (second.offset - first.offset) % stride <= stride - second_size


def _split_index(index: Value, bits: int) -> tuple[Value, int]:
    """An index as a value plus a constant."""
    added = 0
    for _ in range(_INDEX_STEPS):
        if isinstance(index, SExt):
            index = index.value
        elif isinstance(index, Add | Sub) and isinstance(index.rhs, ConstantInt) and isinstance(index.type, IntType):
            if index.type.bits < bits and "nsw" not in index.flags:
                break
            added += index.rhs.signed if isinstance(index, Add) else -index.rhs.signed
            index = index.lhs
        else:
            break
    return index, added
