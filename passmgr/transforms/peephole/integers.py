"""Rules for scalar integers. Each gives the replacement, in no block yet, or None."""

from __future__ import annotations

from passmgr.ir import (
    I1,
    TRUE,
    Add,
    And,
    Builder,
    Cast,
    ConstantInt,
    ICmp,
    IntType,
    Mul,
    Null,
    Or,
    PtrToInt,
    Select,
    SExt,
    Sub,
    Trunc,
    Type,
    Value,
    Xor,
    ZExt,
)
from passmgr.ir.folding import invert_predicate, simplify_cast


def compare(test: ICmp) -> Value | None:
    """A cheaper form of a comparison, or None."""
    predicate, (lhs, rhs) = test.predicate, test.operands
    if test.type is not I1:
        return None
    match lhs:
        case ZExt(narrow) | SExt(narrow) if (other := _unextended(rhs, type(lhs), narrow.type)) is not None:
            # Zero-extended numbers are never negative. Sign extension keeps both orders.
            return ICmp(predicate.replace("s", "u") if type(lhs) is ZExt else predicate, narrow, other)
        case PtrToInt(pointer, IntType(bits)) if predicate in ("eq", "ne") and rhs is ConstantInt(lhs.type, 0):
            layout = test.function.module.layout
            if layout.is_integral(pointer.type) and bits == layout.bit_size(pointer.type):
                return ICmp(predicate, pointer, Null(pointer.type))
        case Add(base, ConstantInt(added)) if predicate in ("eq", "ne") and lhs.user_count == 1:
            if type(rhs) is ConstantInt:
                return ICmp(predicate, base, ConstantInt(rhs.type, rhs.value - added))
    return None


def resize(cast: Cast) -> Value | None:
    """A cheaper form of a truncation or an extension, or None."""
    inner, target = cast.value, cast.type
    if not isinstance(target, IntType):
        return None
    match inner:
        case ZExt(source) | SExt(source) if isinstance(source.type, IntType):
            if source.type is target:
                return source
            if type(cast) is not ZExt or type(inner) is ZExt:
                return (Trunc if target.bits < source.type.bits else type(inner))(source, target)
        case Trunc(source) if type(cast) is Trunc:
            return Trunc(source, target)
        case Select(condition, ConstantInt() as yes, ConstantInt() as no) if inner.user_count == 1:
            if_true, if_false = (simplify_cast(cast.opcode, arm, target) or arm for arm in (yes, no))
            if target is I1 and if_false is TRUE and if_true is not TRUE:
                return Xor(condition, TRUE)
            return Select(condition, if_true, if_false)
        case Add() | Sub() | Mul() | And() | Or() | Xor() if type(cast) is Trunc and inner.user_count == 1:
            # The low bits of these depend only on the low bits of their operands.
            lhs, rhs = (_low_part(operand, target) for operand in inner.operands)
            if lhs is not None and rhs is not None:
                return type(inner)(lhs, rhs)
            if (lhs or rhs) is not None and _is_spare_extension(inner.operands[lhs is None]):
                narrowed = Builder.before(cast).resize(inner.operands[lhs is not None], target)
                return type(inner)(lhs or narrowed, rhs or narrowed)
    return None


def add(addition: Add) -> Value | None:
    """A cheaper form of an addition, or None."""
    match addition:
        case Add(Add(base, ConstantInt() as first) as inner, ConstantInt() as second) if inner.user_count == 1:
            total = ConstantInt(base.type, first.value + second.value)
            keeps = "nsw" in inner.flags & addition.flags and total.signed == first.signed + second.signed
            return Add(base, total, ("nsw",) * keeps)
    return None


def negate(negation: Xor) -> Value | None:
    """A cheaper form of a negation, or None."""
    test, mask = negation.operands
    if mask is TRUE and type(test) is ICmp and test.user_count == 1:
        return ICmp(invert_predicate(test.predicate), test.lhs, test.rhs, test.flags)
    return None


def _unextended(value: Value, kind: type, narrow: Type) -> Value | None:
    """The narrow value that extends to this one."""
    if type(value) is ConstantInt:
        short = ConstantInt(narrow, value.value)
        return short if (short.value == value.value if kind is ZExt else short.signed == value.signed) else None
    return value.value if isinstance(value, Cast) and type(value) is kind and value.value.type is narrow else None


def _low_part(value: Value, narrow: IntType) -> Value | None:
    if type(value) is ConstantInt:
        return ConstantInt(narrow, value.value)
    return value.value if isinstance(value, ZExt | SExt) and value.value.type is narrow else None


def _is_spare_extension(value: Value) -> bool:
    return isinstance(value, ZExt | SExt) and value.user_count == 1
