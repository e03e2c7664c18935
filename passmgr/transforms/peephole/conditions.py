"""Rules for conditions that are negated or joined.

`select a, b, false` is an `and` that is not poison when `a` is false and `b` is poison. So a rule may use what only `b`
reads just where it is a true `and`.
"""

from __future__ import annotations

from passmgr.analyses import IntRange, implied_by
from passmgr.ir import (
    FALSE,
    I1,
    TRUE,
    Add,
    And,
    BinaryOp,
    CondBr,
    ConstantInt,
    FCmp,
    ICmp,
    Instruction,
    Or,
    Select,
    Value,
    Xor,
)
from passmgr.ir.folding import invert_float_predicate, invert_predicate, swap_predicate
from passmgr.ir.folding.operands import negated
from passmgr.ir.folding.predicates import OUTCOMES
from passmgr.ir.semantics import is_well_defined
from passmgr.transforms.peephole.comparisons import region_of
from passmgr.transforms.peephole.maker import Maker, exact_log2, is_spare
from passmgr.transforms.peephole.rules import rule
from passmgr.transforms.tools.hints import branch_weights, set_branch_weights

_JOINS = (And, Or, Select)
_PREDICATES = {outcomes: name for name, outcomes in OUTCOMES.items()}


@rule(Xor, ICmp, example="%a = icmp slt i8 %x, %y; %r = xor i1 %a, true", miss=("true", "%c"), basic=True)
def negate_comparison(it: Xor, make: Maker) -> Value | None:
    """The negation of a comparison is the opposite one."""
    test, mask = it.operands
    if mask is TRUE and type(test) is ICmp and is_spare(test):
        return make.put(ICmp(invert_predicate(test.predicate), test.lhs, test.rhs, test.flags))
    return None


@rule(Xor, FCmp, example="%a = fcmp olt double %f, %g; %r = xor i1 %a, true", miss=("true", "%c"))
def negate_float_comparison(it: Xor, make: Maker) -> Value | None:
    """The same for floating point."""
    test, mask = it.operands
    if mask is TRUE and type(test) is FCmp and is_spare(test):
        return make.put(FCmp(invert_float_predicate(test.predicate), test.lhs, test.rhs, test.flags))
    return None


@rule(
    Xor,
    _JOINS,
    example="%a = icmp slt i8 %x, 3; %b = icmp eq i8 %y, 5; %s = and i1 %a, %b; %r = xor i1 %s, true",
    miss=("%a, %b", "%a, %c"),
)
def negate_joined(it: Xor, make: Maker) -> Value | None:
    """The negation of two joined comparisons is the opposite join of the opposite comparisons."""
    join = it.lhs
    if it.rhs is not TRUE or not is_spare(join) or not (found := as_join(join)):
        return None
    is_and, *sides = found
    if not all(type(side) is ICmp and is_spare(side) for side in sides):
        return None
    first, second = map(make.invert, sides)
    if isinstance(join, Select):
        return make.select(first, TRUE, second) if is_and else make.select(first, second, FALSE)
    return make.op(Or if is_and else And, first, second)


@rule(
    CondBr,
    Xor,
    example="%a = xor i1 %c, true; br i1 %a, label %yes, label %no; yes:; ret i8 1; no:; ret i8 0",
    miss=("true", "%d"),
)
def branch_on_negation(it: CondBr, make: Maker) -> Value | None:
    """A branch on a negation swaps its targets."""
    if (condition := negated(it.condition)) is None:
        return None
    weights = branch_weights(it)
    it.set_operand(0, condition)
    it.set_targets(it.targets[::-1])
    set_branch_weights(it, weights and weights[::-1])
    return it


def as_join(value: Value) -> tuple[bool, Value, Value] | None:
    """Whether it is an `and` rather than an `or`, and of which two conditions."""
    if value.type is not I1:
        return None
    if type(value) is And or type(value) is Or:
        return type(value) is And, value.lhs, value.rhs
    if type(value) is not Select:
        return None
    condition, yes, no = value.operands
    return (True, condition, yes) if no is FALSE else (False, condition, no) if yes is TRUE else None


def _joined_tests(join: Instruction) -> tuple[bool, ICmp, ICmp] | None:
    match as_join(join):
        case is_and, ICmp() as first, ICmp() as second:
            return is_and, first, second
    return None


def tested_range(test: ICmp) -> tuple[Value, IntRange] | None:
    """A value, and the range that it is in just when the comparison holds."""
    if (region := region_of(test)) is None:
        return None
    match test.lhs:
        case Add(base, ConstantInt(added)):
            return base, region.shifted(-added)
    return test.lhs, region


def exact_union(first: IntRange, second: IntRange) -> IntRange | None:
    """The range that holds just what either does, if there is one."""
    hull = first.union(second)
    gap = first.inverse().intersect(second.inverse())
    return hull if gap.size + hull.size == 1 << first.bits else None


@rule(
    _JOINS, ICmp, example="%a = icmp sgt i8 %x, 3; %b = icmp slt i8 %x, 9; %r = and i1 %a, %b", miss=("%x, 9", "%y, 9")
)
def join_ranges(it: Instruction, make: Maker) -> Value | None:
    """Two tests of the range of one value are one, if the ranges touch or differ in only one bit."""
    if not (found := _joined_tests(it)) or not (lhs := tested_range(found[1])) or not (rhs := tested_range(found[2])):
        return None
    is_and, value = found[0], lhs[0]
    if value is not rhs[0] or not (is_spare(found[1]) or is_spare(found[2])):
        return None
    first, second = (region.inverse() if is_and else region for _, region in (lhs, rhs))
    region = exact_union(first, second)
    if region is None:
        bit, last = first.first ^ second.first, first.size - 1
        is_twin = first.size == second.size and (first.first + last) ^ (second.first + last) == bit
        if not is_twin or exact_log2(bit) is None or first.size > bit or not all(map(is_spare, found[1:])):
            return None
        region = first if first.first < second.first else second
        if (region.first + last) & bit:
            return None
        value = make.op(And, value, ~bit)
    return make.is_within(value, region.inverse() if is_and else region)


@rule(_JOINS, ICmp, example="%a = icmp slt i8 %x, %y; %b = icmp eq i8 %y, %x; %r = or i1 %a, %b", miss=("eq", "ult"))
def join_predicates(it: Instruction, make: Maker) -> Value | None:
    """Two comparisons of the same operands are one."""
    if not (found := _joined_tests(it)):
        return None
    is_and, first, second = found
    if first.operands not in (second.operands, second.operands[::-1]):
        return None
    mine = OUTCOMES[first.predicate]
    theirs = OUTCOMES[second.predicate if first.lhs is second.lhs else swap_predicate(second.predicate)]
    predicate = _PREDICATES.get(mine & theirs if is_and else mine | theirs)
    return make.icmp(predicate, first.lhs, first.rhs) if predicate else None


@rule(
    _JOINS,
    ICmp,
    example="%a = and i8 %x, 1; %b = and i8 %x, 4; %s = icmp eq i8 %a, 0; %t = icmp ne i8 %b, 0; %r = and i1 %s, %t",
    miss=("%x, 4", "%x, 6"),
)
def join_bit_tests(it: Instruction, make: Maker) -> Value | None:
    """Two tests of some bits of one value are one test of them all."""
    if not (found := _joined_tests(it)) or not all(map(is_spare, found[1:])):
        return None
    first, second = (_required_bits(test, found[0]) for test in found[1:])
    if first is None or second is None or first[0] is not second[0] or (first[2] ^ second[2]) & first[1] & second[1]:
        return None
    return make.icmp("eq" if found[0] else "ne", make.op(And, first[0], first[1] | second[1]), first[2] | second[2])


def _required_bits(test: ICmp, truth: bool) -> tuple[Value, int, int] | None:
    """A value, a mask, and what the masked value is just when the test comes out as `truth`."""
    match test:
        case ICmp("eq" | "ne" as predicate, And(value, ConstantInt(mask)), ConstantInt(number)) if not number & ~mask:
            if (predicate == "eq") == truth:
                return value, mask, number
            return None if exact_log2(mask) is None else (value, mask, number ^ mask)
    return None


@rule((And, Or), ICmp, example="%a = icmp eq i8 %x, 0; %b = icmp eq i8 %y, 0; %r = and i1 %a, %b", miss=("and", "or"))
def join_zero_tests(it: BinaryOp, make: Maker) -> Value | None:
    """`x == 0 && y == 0` is `(x | y) == 0`, and so for their signs."""
    match it.operands:
        case ICmp(predicate, lhs, ConstantInt() as number), ICmp(same, rhs, other) if (same, other) == (
            predicate,
            number,
        ):
            wanted = (("eq", 0), ("sgt", -1)) if type(it) is And else (("ne", 0), ("slt", 0))
            if (predicate, number.signed) in wanted and all(map(is_spare, it.operands)):
                return make.icmp(predicate, make.op(Or, lhs, rhs), number)
    return None


@rule(
    _JOINS,
    example="%a = icmp ult i8 %x, 3; %b = icmp ult i8 %x, 9; %s = and i1 %a, %c; %r = and i1 %s, %b",
    miss=("9", "2"),
)
def implied_condition(it: Instruction, make: Maker) -> Value | None:
    """The second condition is not needed if it is settled wherever the first leaves the answer open."""
    if not (found := as_join(it)) or type(found[2]) is not ICmp:
        return None
    is_and, first, second = found
    answer = implied_by(first, is_and, second)
    return None if answer is None else first if answer == is_and else ConstantInt(I1, answer)


@rule(Select, example="%a = icmp eq i8 %n, 0; %r = select i1 %c, i1 %a, i1 false", miss=("%n", "%x"))
def plain_join(it: Select, make: Maker) -> Value | None:
    """A `select` that joins conditions is `and` or `or` if the second is never poison."""
    found = as_join(it)
    if not found or not is_well_defined(found[2], allow_undef=True):
        return None
    return make.op(And if found[0] else Or, found[1], found[2])
