"""Folds of `float` and `double`.

Nothing is folded that takes or gives a subnormal number, which a function may flush to zero, nor arithmetic that gives
a NaN, whose bits are the target's choice. A `float` operation is done in `double` and rounded again: with more than
twice the precision, that equals rounding once (Figueroa, 1995).
"""

from __future__ import annotations

import math
import struct

from passmgr.ir.basics.constants import Constant, ConstantFloat, Poison
from passmgr.ir.basics.types import DOUBLE, FLOAT, I1, Type, VectorType, shaped_like
from passmgr.ir.basics.values import Value
from passmgr.ir.folding.operands import integer, lane_by_lane
from passmgr.ir.folding.predicates import FLOAT_EQUAL, FLOAT_GREATER, FLOAT_LESS, FLOAT_OUTCOMES, UNORDERED
from passmgr.ir.instructions.operations import FNeg

_SMALLEST_NORMAL: dict[Type, float] = {FLOAT: 2.0**-126, DOUBLE: 2.0**-1022}
_PACKING: dict[Type, str] = {FLOAT: "<f", DOUBLE: "<d"}
_NEUTRAL = {"fadd": -0.0, "fsub": 0.0, "fmul": 1.0, "fdiv": 1.0}


def simplify_float_binary(opcode: str, lhs: Value, rhs: Value) -> Value | None:
    """The result of float arithmetic on constants, or of an identity that is exact."""
    if not isinstance(rhs, Constant):
        if not isinstance(lhs, Constant) or opcode not in ("fadd", "fmul"):
            return lhs if type(lhs) is Poison else None
        lhs, rhs = rhs, lhs
    if type(lhs) is Poison or type(rhs) is Poison:
        return Poison(lhs.type)
    if type(lhs.type) is VectorType:
        return lane_by_lane(lhs.type, (lhs, rhs), lambda left, right: simplify_float_binary(opcode, left, right))
    left, right = number_in(lhs), number_in(rhs)
    if right is None:
        return None
    if left is None:
        return lhs if opcode in _NEUTRAL and rhs is ConstantFloat(rhs.type, _NEUTRAL[opcode]) else None
    if opcode == "fdiv":
        return float_constant(lhs.type, left / right) if right else None
    if opcode == "frem":
        return float_constant(lhs.type, math.fmod(left, right)) if right and math.isfinite(left) else None
    return float_constant(
        lhs.type, left * right if opcode == "fmul" else left + right if opcode == "fadd" else left - right
    )


def simplify_fneg(value: Value) -> Value | None:
    """The negation of a constant, or what was negated before."""
    if type(value) is FNeg:
        return value.operands[0]
    if type(value) is Poison:
        return value
    if type(value.type) is VectorType:
        return lane_by_lane(value.type, (value,), simplify_fneg)
    number = number_in(value)
    return None if number is None else float_constant(value.type, -number)


def simplify_fcmp(predicate: str, lhs: Value, rhs: Value) -> Value | None:
    """The answer of an `fcmp`, if constants or the predicate settle it."""
    shape = shaped_like(lhs.type, I1)
    if type(lhs) is Poison or type(rhs) is Poison:
        return Poison(shape)
    left, right = number_in(lhs), number_in(rhs)
    possible = FLOAT_EQUAL | UNORDERED if lhs is rhs else FLOAT_OUTCOMES["true"]
    if any(number is not None and math.isnan(number) for number in (left, right)):
        possible = UNORDERED
    elif left is not None and right is not None:
        possible = FLOAT_EQUAL if left == right else FLOAT_LESS if left < right else FLOAT_GREATER
    true = FLOAT_OUTCOMES[predicate] & possible
    if true in (0, possible):
        return integer(shape, bool(true))
    if shape is I1:
        return None
    return lane_by_lane(shape, (lhs, rhs), lambda left, right: simplify_fcmp(predicate, left, right))


def number_in(value: Value) -> float | None:
    """The number that a constant `float` or `double` holds, unless it is subnormal."""
    if type(value) is not ConstantFloat or value.value is None:
        return None
    return None if 0 < abs(value.value) < _SMALLEST_NORMAL[value.type] else value.value


def float_constant(shape: Type, number: float) -> Constant | None:
    """A number rounded to `float` or `double`, unless it is subnormal or NaN."""
    if shape not in _SMALLEST_NORMAL or math.isnan(number) or 0 < abs(number) < _SMALLEST_NORMAL[shape]:
        return None
    return ConstantFloat(shape, number)


def bits_of_float(constant: ConstantFloat) -> int | None:
    """The bits of a `float` or a `double`. None for a NaN, and for other types."""
    if constant.value is None or math.isnan(constant.value):
        return None
    return int.from_bytes(struct.pack(_PACKING[constant.type], constant.value), "little")


def float_of_bits(shape: Type, bits: int) -> Constant | None:
    """The `float` or `double` with these bits. None for a NaN, and for other types."""
    packing = _PACKING.get(shape)
    if packing is None:
        return None
    number: float = struct.unpack(packing, bits.to_bytes(struct.calcsize(packing), "little"))[0]
    return None if math.isnan(number) else ConstantFloat(shape, number)
