"""What follows from a condition being true or false.

    %both = and i1 %low, %high      ; %low = icmp sgt i32 %x, 0
    br i1 %both, label %yes, ...    ; in %yes: %x sgt 0, so `icmp ne i32 %x, 0` is true

A branch on poison or undef is undefined behaviour, so the facts of an edge hold outright. The condition of a `select`
gives no such promise: its facts hold of one use of each value only. Equal pointers are not interchangeable.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from passmgr.analyses.ranges import IntRange
from passmgr.ir import (
    FALSE,
    I1,
    TRUE,
    Add,
    And,
    Block,
    Call,
    CondBr,
    Constant,
    ConstantInt,
    FCmp,
    ICmp,
    Instruction,
    IntType,
    Or,
    Select,
    SExt,
    Sub,
    Switch,
    Trunc,
    Undef,
    Value,
    Xor,
    ZExt,
)
from passmgr.ir.folding import invert_predicate, swap_predicate
from passmgr.ir.folding.operands import negated, split_offset
from passmgr.ir.folding.predicates import ANY_OUTCOME, FLOAT_OUTCOMES, OUTCOMES, SAME_SIGN, compare_integers, settle

_MAX_FACTS = 32
_MAX_EXCLUDED_CASES = 16
_MAX_STEPS = 8
_DEPTH = 4
_SAME_SIGN_TWIN = {"s": "u", "u": "s"}
_STEPS = frozenset({Add, Sub, Trunc, ZExt, SExt})
TELLING = frozenset({ICmp, ZExt, SExt, Trunc, Select, Call, And, Or, Xor, Sub})
"""The instructions of which a fact can lead to one of their operands."""


class Fact(NamedTuple):
    """`icmp predicate lhs, rhs` is true. If just one operand is a constant, it is `rhs`."""

    predicate: str
    lhs: Value
    rhs: Value


def edge_facts(source: Block, target: Block, *, trust_flags: bool = True) -> list[Fact]:
    """What holds when control goes from `source` straight to `target`."""
    terminator = source.terminator
    if type(terminator) is CondBr:
        if_true, if_false = terminator.targets
        return [] if if_true is if_false else facts_of(terminator.condition, target is if_true, trust_flags=trust_flags)
    if type(terminator) is not Switch:
        return []
    value, targets = terminator.value, terminator.targets
    if target is targets[0]:
        cases = zip(terminator.operands[1 : _MAX_EXCLUDED_CASES + 1], targets[1:], strict=False)
        return _consequences([Fact("ne", value, label) for label, to in cases if to is not target], trust_flags)
    if targets.count(target) != 1:
        return []
    return _consequences([Fact("eq", value, terminator.operands[targets.index(target)])], trust_flags)


def facts_of(condition: Value, truth: bool, *, trust_flags: bool = True) -> list[Fact]:
    """What holds when an `i1` has this value. Each `i1` that it settles, itself first, is `eq` to true or false."""
    first = Fact("eq", condition, TRUE if truth else FALSE)
    if type(condition) is ICmp:
        compared = _compared(condition, truth, trust_flags)
        if type(compared[0].rhs) is not ConstantInt or (
            type(compared[0].lhs) not in TELLING and compared[0].lhs.type is not I1
        ):
            return [first, *compared]
    return _consequences([first], trust_flags)


def _consequences(facts: list[Fact], trust: bool) -> list[Fact]:
    for fact in facts:  # The list grows meanwhile.
        if type(fact.rhs) is ConstantInt and isinstance(fact.lhs, Instruction) and len(facts) < _MAX_FACTS:
            for found in _one_step(fact.predicate, fact.lhs, fact.rhs, trust):
                if found not in facts:
                    facts.append(found)
    return facts


def _one_step(predicate: str, value: Instruction, constant: ConstantInt, trust: bool) -> Sequence[Fact]:
    """What a comparison of an instruction with a constant says of the instruction's operands."""
    operands, shape, number = value.operands, constant.type, constant.value
    if shape is I1 and predicate != "eq":
        return _choice(predicate, value, 1, 0, constant)
    if type(value) is ICmp:
        return _compared(value, bool(number), trust)
    if type(value) is ZExt or type(value) is SExt:
        if operands[0].type is I1:
            return _choice(predicate, operands[0], 1 if type(value) is ZExt else shape.mask, 0, constant)
        narrow = ConstantInt(operands[0].type, number)
        fits = narrow.value == number if type(value) is ZExt else narrow.signed == constant.signed
        return (Fact(predicate, operands[0], narrow),) if fits and predicate in ("eq", "ne") else ()
    if type(value) is Select:
        return _selected(predicate, value, constant)
    if type(value) is Call and value.intrinsic == "expect":
        return (Fact(predicate, operands[0], constant),)
    if predicate not in ("eq", "ne"):
        return ()
    if type(value) is Xor and type(operands[1]) is ConstantInt:
        return (Fact(predicate, operands[0], ConstantInt(shape, number ^ operands[1].value)),)
    if type(value) is Trunc and shape is I1:
        wide = operands[0].type
        if trust and "nuw" in value.flags:
            return (Fact("eq", operands[0], ConstantInt(wide, number)),)
        return (Fact("ne", operands[0], ConstantInt(wide, 0)),) if number else ()
    if type(value) is And or type(value) is Or:
        is_and = type(value) is And
        both = number == shape.mask * is_and if predicate == "eq" else is_and and not number
        return [Fact(predicate, each, constant) for each in operands if both and not isinstance(each, Constant)]
    if type(value) is Xor and shape is I1:
        return (_fact("ne" if number else "eq", *operands),)
    return (_fact(predicate, *operands),) if value.opcode in ("xor", "sub") and not number else ()


def _fact(predicate: str, lhs: Value, rhs: Value) -> Fact:
    return Fact(swap_predicate(predicate), rhs, lhs) if isinstance(lhs, Constant) else Fact(predicate, lhs, rhs)


def _compared(compare: ICmp, truth: bool, trust: bool) -> Sequence[Fact]:
    fact = _fact(compare.predicate if truth else invert_predicate(compare.predicate), *compare.operands)
    if trust and "samesign" in compare.flags and fact.predicate[0] in _SAME_SIGN_TWIN:
        return fact, fact._replace(predicate=_SAME_SIGN_TWIN[fact.predicate[0]] + fact.predicate[1:])
    return (fact,)


def _choice(predicate: str, condition: Value, if_true: int, if_false: int, constant: ConstantInt) -> Sequence[Fact]:
    when_true, when_false = (
        compare_integers(predicate, number, constant.value, constant.type.bits) for number in (if_true, if_false)
    )
    return () if when_true == when_false else (Fact("eq", condition, TRUE if when_true else FALSE),)


def _selected(predicate: str, select: Select, constant: ConstantInt) -> Sequence[Fact]:
    """If one arm is a constant that fails the comparison, the other was chosen."""
    condition, if_true, if_false = select.operands
    for failing, other, truth in ((if_false, if_true, TRUE), (if_true, if_false, FALSE)):
        if type(failing) is ConstantInt and not compare_integers(
            predicate, failing.value, constant.value, constant.type.bits
        ):
            chosen = Fact("eq", condition, truth)
            return (chosen,) if isinstance(other, Constant) else (chosen, Fact(predicate, other, constant))
    return ()


def edge_range(value: Value, source: Block, target: Block) -> IntRange:
    """What an integer can be, judged only by control going from `source` straight to `target`."""
    result = IntRange.full(value.type.bits if isinstance(value.type, IntType) else 1)
    terminator = source.terminator
    if type(terminator) is Switch and isinstance(shape := terminator.value.type, IntType):
        if target is terminator.default:
            taken = IntRange.full(shape.bits)
            for number in sorted(label.value for label, to in terminator.cases if to is not target):
                taken = taken.intersect(IntRange.satisfying("ne", shape.bits, number))
        else:
            taken = IntRange.empty(shape.bits)
            for number in sorted(label.value for label, to in terminator.cases if to is target):
                taken = taken.union(IntRange.single(shape.bits, number))
        result = _carry(terminator.value, taken, value) or result
    for fact in edge_facts(source, target):
        result = result.intersect(range_from(fact, value) or result)
    return result


def range_from(fact: Fact, value: Value) -> IntRange | None:
    """What a fact says of an integer, which may differ from one of its operands by a constant offset or a cast."""
    predicate, lhs, rhs = fact
    if not isinstance(lhs.type, IntType) or not isinstance(value.type, IntType):
        return None
    if lhs is not value and rhs is not value and root_of(value) not in (root_of(lhs), root_of(rhs)):
        return None
    bits = lhs.type.bits
    if type(rhs) is ConstantInt:
        return _carry(lhs, IntRange.satisfying(predicate, bits, rhs.value), value)
    if predicate[-1] != "t":
        return None
    anything = IntRange.full(bits)
    return _carry(lhs, IntRange.allowed(predicate, anything), value) or _carry(
        rhs, IntRange.allowed(swap_predicate(predicate), anything), value
    )


def root_of(value: Value) -> Value:
    """What a value is some casts and constant offsets away from. A range carries over only within one such family."""
    steps = _MAX_STEPS
    while type(value) in _STEPS and steps:
        operands: Sequence[Value] = value.operands  # type: ignore[attr-defined]
        if type(operands[0]) is ConstantInt:
            value = operands[-1]
        elif len(operands) == 1 or type(operands[1]) is ConstantInt:
            value = operands[0]
        else:
            break
        steps -= 1
    return value


def _carry(known: Value, numbers: IntRange, wanted: Value) -> IntRange | None:
    """Turn the range of one value into that of another."""
    if known is wanted:
        return numbers
    (base, offset), (wanted_base, wanted_offset) = split_offset(known), split_offset(wanted)
    if wanted_base is known:
        return numbers.shifted(wanted_offset)
    if base is wanted:
        return numbers.shifted(-offset)
    if base is wanted_base:
        return numbers.shifted(wanted_offset - offset)
    if not isinstance(wanted.type, IntType):
        return None
    bits = wanted.type.bits
    if isinstance(wanted_base, ZExt | SExt | Trunc) and wanted_base.value is base:
        return numbers.shifted(-offset).cast(wanted_base.opcode, bits).shifted(wanted_offset)
    if isinstance(base, ZExt | SExt) and base.value is wanted_base:
        extended = IntRange.full(bits).cast(base.opcode, numbers.bits)
        return numbers.shifted(-offset).intersect(extended).cast("trunc", bits).shifted(wanted_offset)
    return None


def implies(fact: Fact, predicate: str, lhs: Value, rhs: Value) -> bool | None:
    """The answer of `icmp predicate lhs, rhs`, if the fact settles it."""
    return _decide_comparison((fact,), _fact(predicate, lhs, rhs), ANY_OUTCOME)


def implied_by(condition: Value, truth: bool, other: Value) -> bool | None:
    """The value of the condition `other`, if `condition` having this value settles it."""
    return decide(facts_of(condition, truth), other)


def decide(facts: Sequence[Fact], condition: Value, *, trust_flags: bool = True) -> bool | None:
    """The value of an `i1`, unless it is poison, if the facts together settle it."""
    return _decide(facts, condition, _DEPTH, trust_flags) if condition.type is I1 else None


def _decide(facts: Sequence[Fact], condition: Value, depth: int, trust: bool) -> bool | None:
    if type(condition) is ConstantInt:
        return condition is TRUE
    for predicate, lhs, rhs in facts:
        if lhs is condition and predicate == "eq" and type(rhs) is ConstantInt:
            return rhs is TRUE
    if not depth:
        return None
    if type(condition) is ICmp:
        wanted = _fact(condition.predicate, *condition.operands)
        answer = _decide_comparison(
            facts, wanted, SAME_SIGN if trust and "samesign" in condition.flags else ANY_OUTCOME
        )
        if answer is None and isinstance(wanted.lhs, ZExt) and type(wanted.rhs) is ConstantInt:
            inner = _decide(facts, wanted.lhs.value, depth - 1, trust) if wanted.lhs.value.type is I1 else None
            if inner is not None:
                return compare_integers(wanted.predicate, inner, wanted.rhs.value, wanted.rhs.type.bits)
        return answer
    if type(condition) is FCmp:
        return _decide_float_comparison(facts, condition)
    if (opposite := negated(condition)) is not None:
        answer = _decide(facts, opposite, depth - 1, trust)
        return None if answer is None else not answer
    if not isinstance(condition, (And, Or, Xor, Select)):
        return None
    *_, left, right = answers = [_decide(facts, operand, depth - 1, trust) for operand in condition.operands]
    if type(condition) is Xor:
        return None if None in answers else left != right
    if type(condition) is not Select:
        dominant = type(condition) is Or
        return dominant if dominant in answers else left if left == right else None
    return (left if left == right else None) if answers[0] is None else left if answers[0] else right


def _decide_comparison(facts: Sequence[Fact], wanted: Fact, possible: int) -> bool | None:
    predicate, lhs, rhs = wanted
    if type(lhs) is Undef or type(rhs) is Undef:
        return None
    numbers = None
    root = root_of(lhs)
    for fact in facts:
        _, left, right = fact
        if left is lhs and right is rhs:
            possible &= OUTCOMES[fact.predicate]
        elif left is rhs and right is lhs:
            possible &= OUTCOMES[swap_predicate(fact.predicate)]
        elif left is not root and right is not root and type(left) not in _STEPS and type(right) not in _STEPS:
            continue
        elif type(rhs) is not ConstantInt:
            possible &= _outcomes_by_offset(fact, lhs, rhs)
        if type(rhs) is ConstantInt and (found := range_from(fact, lhs)) is not None:
            numbers = found if numbers is None else numbers.intersect(found)
    answer = settle(possible, predicate)
    if answer is None and numbers is not None and type(rhs) is ConstantInt:
        return numbers.compare(predicate, IntRange.single(numbers.bits, rhs.value))
    return answer


def _outcomes_by_offset(fact: Fact, lhs: Value, rhs: Value) -> int:
    """`x < y` gives `x + 1 <= y` and `x <= y - 1`, which cannot wrap; equality survives equal offsets."""
    (left, left_offset), (right, right_offset) = split_offset(lhs), split_offset(rhs)
    if fact.lhs is left and fact.rhs is right:
        predicate = fact.predicate
    elif fact.lhs is right and fact.rhs is left:
        predicate = swap_predicate(fact.predicate)
    else:
        return ANY_OUTCOME
    if left_offset == right_offset:
        return OUTCOMES["eq" if predicate == "eq" else "ne"] if predicate[1:] not in ("le", "ge") else ANY_OUTCOME
    closer = ((1, 0), (0, -1)) if predicate[1] == "l" else ((-1, 0), (0, 1))
    if predicate[-1] == "t" and (left_offset, right_offset) in closer:
        return OUTCOMES[predicate[:2] + "e"]
    return ANY_OUTCOME


def _decide_float_comparison(facts: Sequence[Fact], wanted: FCmp) -> bool | None:
    possible = FLOAT_OUTCOMES["true"]
    for predicate, known, truth in facts:
        if type(known) is FCmp and predicate == "eq" and type(truth) is ConstantInt:
            if known.operands == wanted.operands:
                outcomes = FLOAT_OUTCOMES[known.predicate]
            elif known.operands == wanted.operands[::-1]:
                outcomes = FLOAT_OUTCOMES[swap_predicate(known.predicate)]
            else:
                continue
            possible &= outcomes if truth is TRUE else ~outcomes
    true = possible & FLOAT_OUTCOMES[wanted.predicate]
    return True if true == possible else None if true else False
