"""Identities of `icmp`."""

from __future__ import annotations

from passmgr.ir.basics.constants import FALSE, TRUE, Constant, ConstantExpr, ConstantInt, Null, Poison, Undef
from passmgr.ir.basics.types import I1, IntType, PointerType, VectorType, shaped_like
from passmgr.ir.basics.values import Value
from passmgr.ir.folding.operands import (
    CAUTIOUS,
    Licence,
    integer,
    integer_in,
    lane_by_lane,
    negated,
    possible_ones,
    split_offset,
    width_of,
)
from passmgr.ir.folding.pointers import are_equal_pointers, is_object
from passmgr.ir.folding.predicates import (
    ANY_OUTCOME,
    EQUAL,
    OUTCOMES,
    compare_integers,
    settle,
    swap_predicate,
    to_signed,
)
from passmgr.ir.instructions.calls import Call
from passmgr.ir.instructions.opcodes import Add, And, LShr, Or, SExt, Sub, UDiv, URem, ZExt
from passmgr.ir.instructions.operations import Select
from passmgr.ir.layout import DataLayout

_BOUNDS = {"smax": "sge", "smin": "sle", "umax": "uge", "umin": "ule"}
_RELATED = frozenset({Add, Sub, And, Or, LShr, UDiv, URem, Call})


def simplify_icmp(predicate: str, lhs: Value, rhs: Value, layout: DataLayout | None = None) -> Value | None:
    """What `icmp predicate lhs, rhs` comes to, with no flags trusted. Comparing addresses takes the `layout`."""
    return simplify_comparison(predicate, lhs, rhs, layout, CAUTIOUS)


def simplify_comparison(
    predicate: str, lhs: Value, rhs: Value, layout: DataLayout | None, licence: Licence
) -> Value | None:
    """`simplify_icmp`, given what may be relied on."""
    if isinstance(lhs, Constant) and type(rhs) is not ConstantInt and type(rhs) is not Null:
        predicate, lhs, rhs = swap_predicate(predicate), rhs, lhs
    kind = type(lhs.type)
    shape = shaped_like(lhs.type, I1) if kind is VectorType else I1
    if type(lhs) is Poison or type(rhs) is Poison:
        return Poison(shape)
    if type(lhs) is Undef or type(rhs) is Undef:
        if not licence.undef:
            return None
        return Undef(shape) if predicate in ("eq", "ne") else integer(shape, OUTCOMES[predicate] & EQUAL)
    if lhs is rhs:
        return integer(shape, OUTCOMES[predicate] & EQUAL)
    if kind is PointerType:
        answer = settle(_outcomes_of_pointers(lhs, rhs, layout), predicate)
    elif kind is not IntType and isinstance(lhs, Constant):
        return lane_by_lane(shape, (lhs, rhs), lambda a, b: simplify_comparison(predicate, a, b, layout, licence))
    elif (number := integer_in(rhs)) is not None:
        return _against_constant(predicate, lhs, number)
    elif type(lhs) in _RELATED or type(rhs) in _RELATED:
        answer = _by_relation(predicate, lhs, rhs, licence.flags)
    else:
        return None
    return None if answer is None else integer(shape, answer)


def _outcomes_of_pointers(lhs: Value, rhs: Value, layout: DataLayout | None) -> int:
    if type(rhs) is Null:
        if is_object(lhs):
            return OUTCOMES["ugt"]
        if type(lhs) is ConstantExpr and lhs.opcode == "inttoptr" and layout is not None:
            address = integer_in(lhs.operands[0])
            if address is not None and layout.is_integral(lhs.type) and address % (1 << layout.index_bits(lhs.type)):
                return OUTCOMES["ugt"]
    equal = None if layout is None else are_equal_pointers(lhs, rhs, layout)
    possible = ANY_OUTCOME if equal is None else OUTCOMES["eq" if equal else "ne"]
    return possible & OUTCOMES["uge"] if type(rhs) is Null else possible


def _against_constant(predicate: str, value: Value, number: int) -> Value | None:
    bits = width_of(value)
    if type(value) is ConstantInt:
        return TRUE if compare_integers(predicate, value.value, number, bits) else FALSE
    choice = _as_choice(value, bits)
    if choice is not None:
        condition, if_true, if_false = choice
        when_true = compare_integers(predicate, if_true, number, bits)
        if when_true == compare_integers(predicate, if_false, number, bits):
            return integer(condition.type, when_true)
        return condition if when_true else negated(condition)
    possible = possible_ones(value, bits)
    half = 1 << (bits - 1)
    if type(value) is SExt:
        half = 1 << (width_of(value.operands[0]) - 1)
    if predicate in ("eq", "ne"):
        if number & ~possible or not -half <= to_signed(number, bits) < half:
            return integer(shaped_like(value.type, I1), predicate == "ne")
        return None
    least, most = (-half, half - 1) if predicate[0] == "s" and possible >= half else (0, possible)
    answer = compare_integers(predicate, least % (1 << bits), number, bits)
    if answer == compare_integers(predicate, most, number, bits):
        return integer(shaped_like(value.type, I1), answer)
    return None


def _as_choice(value: Value, bits: int) -> tuple[Value, int, int] | None:
    """A condition, and the numbers that the value is when it is true and when it is false."""
    if bits == 1:
        return value, 1, 0
    if type(value) is ZExt or type(value) is SExt:
        condition = value.operands[0]
        if condition.type.scalar is I1:
            return condition, 1 if type(value) is ZExt else (1 << bits) - 1, 0
    elif type(value) is Select:
        condition, if_true, if_false = value.operands
        if type(if_true) is ConstantInt and type(if_false) is ConstantInt:
            return condition, if_true.value, if_false.value
    return None


def _by_relation(predicate: str, lhs: Value, rhs: Value, trust: bool) -> bool | None:
    (left, left_offset), (right, right_offset) = split_offset(lhs), split_offset(rhs)
    if left is right:
        if not (left_offset - right_offset) % (1 << width_of(lhs)):
            return settle(EQUAL, predicate)
        if trust and predicate[0] == "s" and _has_exact_offset(lhs, left) and _has_exact_offset(rhs, left):
            return settle(OUTCOMES["slt" if left_offset < right_offset else "sgt"], predicate)
        if predicate in ("eq", "ne"):
            return predicate == "ne"
    answer = settle(_outcomes_against_operand(lhs, rhs, trust), predicate)
    return settle(_outcomes_against_operand(rhs, lhs, trust), swap_predicate(predicate)) if answer is None else answer


def _has_exact_offset(value: Value, base: Value) -> bool:
    return value is base or (isinstance(value, Add | Sub) and "nsw" in value.flags)


def _outcomes_against_operand(value: Value, operand: Value, trust: bool) -> int:
    """How the result of an operation can stand to one of its own operands."""
    if type(value) is Call:
        bound = _BOUNDS.get(value.intrinsic or "")
        return OUTCOMES[bound] if bound and operand in value.arguments else ANY_OUTCOME
    if not isinstance(value, Add | Sub | And | Or | LShr | UDiv | URem) or operand not in value.operands:
        return ANY_OUTCOME
    if isinstance(value, Add | Sub) and not (trust and "nuw" in value.flags):
        return ANY_OUTCOME
    if isinstance(value, Add | Or):
        return OUTCOMES["uge"]
    if isinstance(value, And) or value.operands[0] is operand:
        return OUTCOMES["ule"]
    return OUTCOMES["ult"] if isinstance(value, URem) else ANY_OUTCOME
