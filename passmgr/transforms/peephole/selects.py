"""Rules for `select`. An arm that is not chosen may be poison, so no rule lets it reach the result."""

from __future__ import annotations

from passmgr.analyses import known_range
from passmgr.ir import (
    FALSE,
    I1,
    PTR,
    TRUE,
    AShr,
    BinaryOp,
    Call,
    Cast,
    ConstantInt,
    GetElementPtr,
    ICmp,
    Instruction,
    IntType,
    LShr,
    Null,
    Select,
    SExt,
    Sub,
    Value,
    ZExt,
)
from passmgr.ir.folding import invert_predicate, simplify, swap_predicate
from passmgr.ir.folding.operands import negated, width_of
from passmgr.ir.semantics import can_phi, can_speculate
from passmgr.transforms.peephole.comparisons import region_of
from passmgr.transforms.peephole.maker import Maker, is_spare
from passmgr.transforms.peephole.rules import rule


@rule(Select, example="%a = xor i1 %c, true; %r = select i1 %a, i8 %x, i8 %y", miss=("true", "%d"))
def select_on_negation(it: Select, make: Maker) -> Value | None:
    """A `select` on a negation swaps its arms."""
    condition = negated(it.condition)
    return condition and make.select(condition, it.if_false, it.if_true)


@rule(Select, example="%r = select i1 %c, i8 1, i8 0", miss=("i8 1", "i8 2"))
def select_as_extension(it: Select, make: Maker) -> Value | None:
    """A choice between 0 and 1, or 0 and -1, is an extension of the condition."""
    match it.operands:
        case condition, ConstantInt() as yes, ConstantInt(0) if yes.signed in (1, -1):
            return make.resize(condition, it.type, yes.signed < 0)
        case condition, ConstantInt(0), ConstantInt() as no if no.signed in (1, -1):
            if it.type is I1 or (type(condition) is ICmp and is_spare(condition)):
                return make.resize(make.invert(condition), it.type, no.signed < 0)
    return None


@rule(Select, ICmp, example="%a = icmp eq i8 %x, 3; %r = select i1 %a, i1 false, i1 %c", miss=("i1 false", "i1 %d"))
def select_as_join(it: Select, make: Maker) -> Value | None:
    """`c ? false : d` is `!c && d`, and `c ? d : true` is `!c || d`."""
    condition, yes, no = it.operands
    return (
        make.select(make.invert(condition), no, yes) if (yes is FALSE or no is TRUE) and is_spare(condition) else None
    )


@rule(
    Select, example="%a = select i1 %c, i8 %x, i8 %y; %r = select i1 %c, i8 %a, i8 %z", miss=("%c, i8 %a", "%d, i8 %a")
)
def select_twice(it: Select, make: Maker) -> Value | None:
    """Inside an arm, the condition is known."""
    condition, yes, no = it.operands
    new_yes = yes.if_true if type(yes) is Select and yes.condition is condition else TRUE if yes is condition else yes
    new_no = no.if_false if type(no) is Select and no.condition is condition else FALSE if no is condition else no
    return None if (new_yes, new_no) == (yes, no) else make.select(condition, new_yes, new_no)


@rule(Select, ICmp, example="%a = icmp slt i8 %x, %y; %r = select i1 %a, i8 %x, i8 %y", miss=("i8 %y", "i8 %z"))
def minimum_or_maximum(it: Select, make: Maker) -> Value | None:
    """`x < y ? x : y` is the minimum, and so on."""
    test, yes, no = it.operands
    if not isinstance(test, ICmp) or test.predicate in ("eq", "ne") or not isinstance(it.type, IntType):
        return None
    predicate, (lhs, rhs) = test.predicate, test.operands
    if lhs is no:
        predicate, yes, no = invert_predicate(predicate), no, yes
    if lhs is not yes:
        return None
    if type(rhs) is ConstantInt and type(no) is ConstantInt:  # `x < 5 ? x : 4` is a minimum too.
        bound, other = (rhs.signed, no.signed) if predicate[0] == "s" else (rhs.value, no.value)
        if other - bound not in (0, -1 if predicate[1:] in ("lt", "ge") else 1):
            return None
    elif rhs is not no:
        return None
    return make.intrinsic(predicate[0] + ("min" if predicate[1] == "l" else "max"), yes, no)


@rule(
    Call,
    callees="llvm.smin llvm.smax llvm.umin llvm.umax",
    example="%a = and i8 %x, 7; %r = call i8 @llvm.umin.i8(i8 %a, i8 7)",
    miss=("i8 7", "i8 6"),
)
def known_extreme(it: Call, make: Maker) -> Value | None:
    """The ranges of the arguments say which is the minimum or the maximum."""
    name, (lhs, rhs) = it.intrinsic or "", it.arguments
    predicate = name[0] + ("le" if name[1:] == "min" else "ge")
    first, second = make.range_here(lhs), make.range_here(rhs)
    return lhs if first.compare(predicate, second) else rhs if second.compare(predicate, first) else None


@rule(
    Select,
    ICmp,
    example="%a = icmp slt i8 %x, 0; %b = sub i8 0, %x; %r = select i1 %a, i8 %b, i8 %x",
    miss=("%x, 0", "%x, 2"),
)
def absolute_value(it: Select, make: Maker) -> Value | None:
    """`x < 0 ? -x : x` is `abs`."""
    match it.operands:
        case ICmp("slt", value, ConstantInt(0 | 1)), Sub(ConstantInt(0), same) as negation, other:
            pass
        case ICmp("sgt", value, ConstantInt() as bound), other, Sub(ConstantInt(0), same) as negation if (
            bound.signed in (0, -1)
        ):
            pass
        case _:
            return None
    if value is not same or value is not other or value.type is I1:
        return None
    return make.intrinsic("abs", value, ConstantInt(I1, "nsw" in negation.flags))


@rule(
    Select,
    ICmp,
    example="%a = icmp ugt i8 %x, %y; %b = sub i8 %x, %y; %r = select i1 %a, i8 %b, i8 0",
    miss=("ugt", "sgt"),
)
def saturating_difference(it: Select, make: Maker) -> Value | None:
    """`x > y ? x - y : 0` is `usub.sat`."""
    match it.operands:
        case ICmp(predicate) as test, Sub() as difference, ConstantInt(0):
            pass
        case ICmp(opposite) as test, ConstantInt(0), Sub() as difference:
            predicate = invert_predicate(opposite)
        case _:
            return None
    if test.operands != difference.operands:
        predicate = swap_predicate(predicate) if test.operands == difference.operands[::-1] else ""
    return make.intrinsic("usub.sat", *difference.operands) if predicate in ("ugt", "uge") and make.has_target else None


@rule(
    Select,
    ICmp,
    example="%a = icmp eq i8 %x, 0; %b = mul i8 %x, 3; %r = select i1 %a, i8 0, i8 %b",
    miss=("mul", "add"),
)
def needless_special_case(it: Select, make: Maker) -> Value | None:
    """`x == c ? f(c) : f(x)` is `f(x)`, where `f` has no other input and no flags."""
    match it.condition:
        case ICmp("eq" | "ne" as predicate, value, ConstantInt() as number):
            special, general = it.operands[1:] if predicate == "eq" else it.operands[:0:-1]
            if type(special) is ConstantInt and isinstance(general, BinaryOp | Cast) and not general.flags:
                operands = [number if each is value else each for each in general.operands]
                if all(type(each) is ConstantInt for each in operands) and simplify(general, operands) is special:
                    return general
    return None


@rule(
    Select,
    example="%a = add i8 %x, %y; %b = add i8 %x, %z; %r = select i1 %c, i8 %a, i8 %b",
    miss=("b = add", "b = sub"),
)
def select_operand(it: Select, make: Maker) -> Value | None:
    """A choice between two operations that differ in one operand is one operation on a choice."""
    condition, yes, no = it.operands
    if not isinstance(yes, BinaryOp | Cast | GetElementPtr) or not isinstance(no, type(yes)):
        return None
    index = sole_difference([yes, no]) if is_spare(yes) and is_spare(no) and can_speculate(yes) else None
    if index is None or (isinstance(yes, BinaryOp) and yes.opcode[1:] in ("div", "rem")):
        return None  # On a condition that is poison, the division would be undefined.
    chosen = make.select(condition, yes.operands[index], no.operands[index])
    joined = make.place(yes.clone())
    joined.set_operand(index, chosen)
    joined.intersect_flags(no)
    return joined


def sole_difference(alike: list[Instruction]) -> int | None:
    """The one operand in which instructions of a kind differ, if they are otherwise the same and it may vary."""
    model = alike[0]
    plain = model.details._replace(flags=frozenset())
    differing: set[int] = set()
    for other in alike[1:]:
        if other.details._replace(flags=frozenset()) != plain or len(other.operands) != len(model.operands):
            return None
        for index, (mine, theirs) in enumerate(zip(model.operands, other.operands, strict=True)):
            if mine.type is not theirs.type:
                return None
            if mine is not theirs:
                differing.add(index)
    if len(differing) != 1:
        return None
    (index,) = differing
    is_field = type(model) is GetElementPtr and index > 1
    return index if not is_field and all(can_phi(each.operands[index]) for each in alike) else None


@rule(BinaryOp, Select, example="%a = select i1 %c, i8 3, i8 5; %r = add i8 %a, 2", miss=("5", "%x"))
def operate_on_choice(it: BinaryOp, make: Maker) -> Value | None:
    """An operation on a choice of constants, and a constant, is a choice of the results."""
    match it.operands:
        case Select(condition, ConstantInt() as yes, ConstantInt() as no), ConstantInt() as other:
            first, second = simplify(it, (yes, other)), simplify(it, (no, other))
            return first and second and make.select(condition, first, second)
    return None


@rule((ZExt, SExt), ICmp, example="%a = icmp slt i8 %x, 0; %r = sext i1 %a to i8", miss=("%x, 0", "%x, 1"))
def extend_bit(it: Cast, make: Maker) -> Value | None:
    """An extended test of the sign, or of a value that is 0 or 1, needs no comparison."""
    test = it.value
    if not isinstance(test, ICmp) or test.lhs.type is not it.type or not (region := region_of(test)):
        return None
    if test.predicate == "slt" and test.rhs is ConstantInt(it.type, 0):
        return make.op(LShr if type(it) is ZExt else AShr, test.lhs, width_of(it) - 1)
    if type(it) is ZExt and (0 in region) != (1 in region) and known_range(test.lhs).umax == 1:
        return test.lhs if 1 in region else make.op(Sub, 1, test.lhs)
    return None


@rule(Select, ICmp, example="%a = icmp eq ptr %p, null; %r = select i1 %a, ptr null, ptr %p", miss=("null", "%q"))
def null_for_null(it: Select, make: Maker) -> Value | None:
    """`p == null ? null : p` is `p`. Null reaches no object, so any pointer that equals it does as well."""
    match it.condition:
        case ICmp("eq" | "ne" as predicate, pointer, Null() as null) if null.type is PTR:
            is_same = it.operands[1:] == ((null, pointer) if predicate == "eq" else (pointer, null))
            return pointer if is_same and not make.function.attributes.has("null_pointer_is_valid") else None
    return None


@rule(
    Call,
    callees="llvm.abs",
    example="%a = lshr i8 %x, 1; %r = call i8 @llvm.abs.i8(i8 %a, i1 false)",
    miss=("lshr", "ashr"),
)
def known_sign(it: Call, make: Maker) -> Value | None:
    """A number that is not negative is its own `abs`."""
    return it.operands[0] if make.range_here(it.operands[0]).smin >= 0 else None
