"""LangRef's integer operations, on unsigned Python integers. None is poison.

Nothing here comes from passmgr's folding, which is among the things under test.
"""

from __future__ import annotations

import operator
from collections.abc import Callable

from passmgr.testing.strict.errors import Undefined, Unsupported

Operation = Callable[[int, int], "int | None"]

_PLAIN: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}
_ORDERS = {"eq": operator.eq, "ne": operator.ne, "lt": operator.lt, "le": operator.le}
_ORDERS |= {"gt": operator.gt, "ge": operator.ge}


def signed(value: int, bits: int) -> int:
    return value - (1 << bits) if value >> (bits - 1) else value


def binary(opcode: str, flags: frozenset[str], bits: int) -> Operation:
    mask = (1 << bits) - 1

    def wrap(a: int, b: int) -> int | None:
        exact = plain(a, b)
        result = exact & mask
        if "nuw" in flags and exact != result:
            return None
        if "nsw" in flags and plain(signed(a, bits), signed(b, bits)) != signed(result, bits):
            return None
        return None if "disjoint" in flags and a & b else result

    def shift(a: int, b: int) -> int | None:
        if b >= bits or ("exact" in flags and a & (1 << b) - 1):
            return None
        if opcode != "shl":
            return (signed(a, bits) if opcode == "ashr" else a) >> b & mask
        result = a << b & mask
        lost = ("nuw" in flags and result >> b != a) or (
            "nsw" in flags and signed(result, bits) >> b != signed(a, bits)
        )
        return None if lost else result

    def divide(a: int, b: int) -> int | None:
        if opcode[0] == "s":
            a, b = signed(a, bits), signed(b, bits)
        if b == 0 or (b == -1 and a == -(1 << bits - 1)):
            raise Undefined(f"{opcode} of {a} by {b}")
        quotient = abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
        remainder = a - quotient * b
        return None if "exact" in flags and remainder else (quotient if opcode.endswith("div") else remainder) & mask

    if opcode in _PLAIN:
        plain = _PLAIN[opcode]
        return wrap if flags else lambda a, b: plain(a, b) & mask
    return shift if opcode in ("shl", "lshr", "ashr") else divide


def comparison(predicate: str, flags: frozenset[str], bits: int) -> Operation:
    holds, sign = _ORDERS[predicate[-2:]], 1 << bits - 1
    bias = sign if predicate[0] == "s" else 0
    return lambda a, b: None if "samesign" in flags and (a ^ b) & sign else int(holds(a ^ bias, b ^ bias))


def cast(opcode: str, flags: frozenset[str], source: int, bits: int) -> Callable[[int], int | None]:
    if opcode not in ("trunc", "zext", "sext", "ptrtoint", "ptrtoaddr", "inttoptr"):
        raise Unsupported(opcode)

    def convert(value: int) -> int | None:
        result = (signed(value, source) if opcode == "sext" else value) & (1 << bits) - 1
        if ("nneg" in flags and signed(value, source) < 0) or ("nuw" in flags and result != value):
            return None
        return None if "nsw" in flags and signed(result, bits) != signed(value, source) else result

    return convert


def intrinsic(name: str, bits: int) -> Callable[[int, int], int | tuple[int, int] | None]:
    mask, sign = (1 << bits) - 1, 1 << bits - 1
    known: dict[str, Callable[[int, int], int | tuple[int, int] | None]] = {
        "umin": min,
        "umax": max,
        "smin": lambda a, b: min(a ^ sign, b ^ sign) ^ sign,
        "smax": lambda a, b: max(a ^ sign, b ^ sign) ^ sign,
        "abs": lambda a, is_strict: None if is_strict and a == sign else abs(signed(a, bits)),
        "uadd.sat": lambda a, b: min(a + b, mask),
        "usub.sat": lambda a, b: max(a - b, 0),
        "sadd.with.overflow": lambda a, b: ((a + b) & mask, int(not -sign <= signed(a, bits) + signed(b, bits) < sign)),
    }
    if name not in known:
        raise Unsupported(f"llvm.{name}")
    return known[name]
