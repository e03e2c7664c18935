"""Arithmetic on the bit patterns of integers."""

from __future__ import annotations

import operator
from collections.abc import Callable

from passmgr.ir.basics.constants import Constant, ConstantInt, Poison

_RING: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}

CHECKED_INTRINSICS = frozenset(f"{sign}{opcode}.with.overflow" for sign in "su" for opcode in ("add", "sub", "mul"))


def fold_integers(opcode: str, lhs: ConstantInt, rhs: ConstantInt, flags: frozenset[str]) -> Constant | None:
    """The result of a binary operation: poison if it breaks a flag, None if its behaviour is undefined."""
    shape = lhs.type
    if opcode in _RING:
        result = _RING[opcode](lhs.value, rhs.value)
        broken = flags and (
            ("disjoint" in flags and lhs.value & rhs.value)
            or ("nuw" in flags and overflows(opcode, lhs, rhs, signed=False))
            or ("nsw" in flags and overflows(opcode, lhs, rhs, signed=True))
        )
    elif opcode in ("shl", "lshr", "ashr"):
        count = rhs.value
        if count >= shape.bits:
            return Poison(shape)
        if opcode == "shl":
            result = lhs.value << count
            broken = ("nuw" in flags and result > shape.mask) or (
                "nsw" in flags and not fits_signed(lhs.signed << count, shape.bits)
            )
        else:
            result = (lhs.value if opcode == "lshr" else lhs.signed) >> count
            broken = "exact" in flags and lhs.value & ((1 << count) - 1)
    else:
        dividend, divisor = (lhs.signed, rhs.signed) if opcode[0] == "s" else (lhs.value, rhs.value)
        if not divisor or (divisor == -1 and not fits_signed(-dividend, shape.bits)):
            return None
        quotient = abs(dividend) // abs(divisor) * (1 if (dividend < 0) == (divisor < 0) else -1)
        remainder = dividend - quotient * divisor
        result, broken = quotient if opcode[1:] == "div" else remainder, "exact" in flags and remainder
    return Poison(shape) if broken else ConstantInt(shape, result)


def unwrapped(opcode: str, lhs: ConstantInt, rhs: ConstantInt, *, signed: bool) -> int:
    """The mathematical result of `add`, `sub` or `mul`."""
    return _RING[opcode](lhs.signed, rhs.signed) if signed else _RING[opcode](lhs.value, rhs.value)


def overflows(opcode: str, lhs: ConstantInt, rhs: ConstantInt, *, signed: bool) -> bool:
    """Whether the exact result does not fit in the operands' type."""
    result = unwrapped(opcode, lhs, rhs, signed=signed)
    return not (fits_signed(result, lhs.type.bits) if signed else 0 <= result <= lhs.type.mask)


def fits_signed(number: int, bits: int) -> bool:
    """Whether a signed integer of so many bits can hold the number."""
    return number >> (bits - 1) in (0, -1)
