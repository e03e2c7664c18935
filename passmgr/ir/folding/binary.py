"""Identities of integer arithmetic and logic.

A rule looks one instruction past its operands and no further, so it ends even in unreachable code that uses itself.
It takes the operands with any constant of a commutative operation on the right, and that constant's bits as `number`.
"""

from __future__ import annotations

from collections.abc import Callable

from passmgr.ir.basics.constants import Constant, ConstantInt, Poison, Undef
from passmgr.ir.basics.types import VectorType
from passmgr.ir.basics.values import Value
from passmgr.ir.folding.floats import simplify_float_binary
from passmgr.ir.folding.integers import fold_integers
from passmgr.ir.folding.operands import (
    CAUTIOUS,
    NO_FLAGS,
    Licence,
    integer,
    integer_in,
    lane_by_lane,
    negated,
    possible_ones,
    split_offset,
    width_of,
)
from passmgr.ir.folding.predicates import ANY_OUTCOME, OUTCOMES, swap_predicate
from passmgr.ir.instructions.opcodes import Add, And, AShr, ICmp, LShr, Mul, Or, SDiv, Shl, Sub, UDiv, Xor
from passmgr.ir.instructions.operations import BinaryOp

_COMMUTATIVE = frozenset({"add", "mul", "and", "or", "xor"})
_DIVISIONS = frozenset({"udiv", "sdiv", "urem", "srem"})


def simplify_binary(opcode: str, lhs: Value, rhs: Value) -> Value | None:
    """What `opcode lhs, rhs` comes to, with no flags of its own and none trusted on its operands."""
    if opcode[0] == "f":
        return simplify_float_binary(opcode, lhs, rhs)
    return simplify_integer_binary(opcode, lhs, rhs, NO_FLAGS, CAUTIOUS)


def simplify_integer_binary(
    opcode: str, lhs: Value, rhs: Value, flags: frozenset[str], licence: Licence
) -> Value | None:
    """`simplify_binary`, given the operation's flags and what may be relied on."""
    number = None
    if isinstance(lhs, Constant):
        if type(lhs) is ConstantInt and type(rhs) is ConstantInt:
            return fold_integers(opcode, lhs, rhs, flags)
        if type(lhs.type) is VectorType and isinstance(rhs, Constant) and not _is_scalable(lhs):
            return lane_by_lane(
                lhs.type, (lhs, rhs), lambda a, b: simplify_integer_binary(opcode, a, b, flags, licence)
            )
        if opcode in _COMMUTATIVE and type(rhs) is not ConstantInt:
            lhs, rhs = rhs, lhs
    if type(rhs) is ConstantInt:
        number = rhs.value
    elif isinstance(rhs, Constant):
        number = integer_in(rhs)
    if opcode in _DIVISIONS and (number == 0 or type(rhs) is Undef or type(rhs) is Poison):
        return None
    if type(lhs) is Poison or type(rhs) is Poison:
        return Poison(lhs.type)
    if type(lhs) is Undef or type(rhs) is Undef:
        return _with_undef(opcode, lhs, rhs) if licence.undef else None
    return _RULES[opcode](opcode, lhs, rhs, number, licence.flags)


def _is_scalable(value: Value) -> bool:
    return isinstance(value.type, VectorType) and value.type.scalable


def _with_undef(opcode: str, lhs: Value, rhs: Value) -> Value:
    """The result is undef only where every result can be reached; elsewhere one choice of the operand is made."""
    if opcode in ("add", "sub", "xor"):
        return integer(lhs.type, 0) if lhs is rhs and opcode == "xor" else Undef(lhs.type)
    if opcode in ("shl", "lshr", "ashr") and type(rhs) is Undef:
        return Poison(lhs.type)
    return integer(lhs.type, -1 if opcode == "or" else 0)


def _add(opcode: str, lhs: Value, rhs: Value, number: int | None, trust: bool) -> Value | None:
    if number == 0:
        return lhs
    if type(lhs) is Sub and lhs.operands[1] is rhs:
        return lhs.operands[0]
    if number is not None:
        if type(lhs) is not Add:
            return None
        base, offset = split_offset(lhs)
        return None if (offset + number) % (1 << width_of(lhs)) else base
    if type(rhs) is Sub and rhs.operands[1] is lhs:
        return rhs.operands[0]
    return integer(lhs.type, -1) if _are_complements(lhs, rhs) else None


def _sub(opcode: str, lhs: Value, rhs: Value, number: int | None, trust: bool) -> Value | None:
    if number == 0:
        return lhs
    if type(lhs) is Add and rhs in lhs.operands:
        return _other_operand(lhs, rhs)
    if type(rhs) is Sub and rhs.operands[0] is lhs:
        return rhs.operands[1]
    (left, left_offset), (right, right_offset) = split_offset(lhs), split_offset(rhs)
    if left is right:
        return integer(lhs.type, left_offset - right_offset)
    if number is not None and not (left_offset - number) % (1 << width_of(lhs)):
        return left
    return None


def _mul(opcode: str, lhs: Value, rhs: Value, number: int | None, trust: bool) -> Value | None:
    if number is not None and number <= 1:
        return lhs if number else rhs
    if trust:
        for quotient, divisor in ((lhs, rhs), (rhs, lhs)):
            if isinstance(quotient, SDiv | UDiv) and quotient.operands[1] is divisor and "exact" in quotient.flags:
                return quotient.operands[0]
    return None


def _divide(opcode: str, lhs: Value, rhs: Value, number: int | None, trust: bool) -> Value | None:
    """A divisor that is not a constant can be taken to be nonzero, since the behaviour is undefined otherwise."""
    bits, is_quotient = width_of(lhs), opcode[1:] == "div"
    if number == 1:
        return lhs if is_quotient else integer(lhs.type, 0)
    if lhs is rhs:
        return integer(lhs.type, is_quotient)
    if integer_in(lhs) == 0 or (opcode == "srem" and number == (1 << bits) - 1):
        return integer(lhs.type, 0)
    if trust and type(lhs) is Mul and rhs in lhs.operands and f"n{opcode[0]}w" in lhs.flags:
        return _other_operand(lhs, rhs) if is_quotient else integer(lhs.type, 0)
    if not is_quotient and isinstance(lhs, BinaryOp) and lhs.opcode == opcode and lhs.operands[1] is rhs:
        return lhs
    if number is not None and possible_ones(lhs, bits) < number and (opcode[0] == "u" or not number >> (bits - 1)):
        return integer(lhs.type, 0) if is_quotient else lhs
    return None


def _shift(opcode: str, lhs: Value, rhs: Value, number: int | None, trust: bool) -> Value | None:
    bits = width_of(lhs)
    if number is None:
        shifted = integer_in(lhs)
        if shifted == 0 or (opcode == "ashr" and shifted == (1 << bits) - 1):
            return lhs
    elif number == 0:
        return lhs
    elif number >= bits:
        return Poison(lhs.type)
    elif opcode != "shl" and not possible_ones(lhs, bits) >> number:
        return integer(lhs.type, 0)
    if trust and isinstance(lhs, Shl | LShr | AShr) and lhs.operands[1] is rhs:
        keeps_bits = "exact" if opcode == "shl" else "nuw" if opcode == "lshr" else "nsw"
        if keeps_bits in lhs.flags:
            return lhs.operands[0]
    return None


def _and_or(opcode: str, lhs: Value, rhs: Value, number: int | None, trust: bool) -> Value | None:
    is_and = opcode == "and"
    if lhs is rhs:
        return lhs
    if number is not None:
        bits = width_of(lhs)
        possible = possible_ones(lhs, bits)
        if not possible & ~number:
            return lhs if is_and else rhs
        if is_and and not possible & number:
            return integer(lhs.type, 0)
        if number == 0:
            return lhs
    elif _are_complements(lhs, rhs):
        return integer(lhs.type, 0 if is_and else -1)
    for outer, inner in ((lhs, rhs), (rhs, lhs)):
        if (type(outer) is And or type(outer) is Or) and inner in outer.operands:
            return outer if outer.opcode == opcode else inner
    outcomes = _outcomes_of_both(lhs, rhs)
    if outcomes is None:
        return None
    combined = outcomes[0] & outcomes[1] if is_and else outcomes[0] | outcomes[1]
    if combined in (0, ANY_OUTCOME):
        return integer(lhs.type, bool(combined))
    return lhs if combined == outcomes[0] else rhs if combined == outcomes[1] else None


def _xor(opcode: str, lhs: Value, rhs: Value, number: int | None, trust: bool) -> Value | None:
    if number == 0:
        return lhs
    if lhs is rhs:
        return integer(lhs.type, 0)
    for outer, inner in ((lhs, rhs), (rhs, lhs)):
        if type(outer) is Xor and inner in outer.operands:
            return _other_operand(outer, inner)
    outcomes = _outcomes_of_both(lhs, rhs)
    if outcomes is not None and outcomes[0] ^ outcomes[1] in (0, ANY_OUTCOME):
        return integer(lhs.type, outcomes[0] != outcomes[1])
    return None


def _other_operand(operation: BinaryOp, operand: Value) -> Value:
    lhs, rhs = operation.operands
    return lhs if rhs is operand else rhs


def _are_complements(lhs: Value, rhs: Value) -> bool:
    return (type(lhs) is Xor and negated(lhs) is rhs) or (type(rhs) is Xor and negated(rhs) is lhs)


def _outcomes_of_both(lhs: Value, rhs: Value) -> tuple[int, int] | None:
    """When each of two comparisons of the same operands is true."""
    if type(lhs) is not ICmp or type(rhs) is not ICmp:
        return None
    if lhs.operands == rhs.operands:
        return OUTCOMES[lhs.predicate], OUTCOMES[rhs.predicate]
    if lhs.operands == rhs.operands[::-1]:
        return OUTCOMES[lhs.predicate], OUTCOMES[swap_predicate(rhs.predicate)]
    return None


_RULES: dict[str, Callable[[str, Value, Value, int | None, bool], Value | None]] = {
    "add": _add,
    "sub": _sub,
    "mul": _mul,
    "and": _and_or,
    "or": _and_or,
    "xor": _xor,
    **dict.fromkeys(_DIVISIONS, _divide),
    **dict.fromkeys(("shl", "lshr", "ashr"), _shift),
}
INTEGER_OPCODES = frozenset(_RULES)
