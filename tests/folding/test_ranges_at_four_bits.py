"""Every operation on every pair of 4-bit ranges, against sets of numbers kept as 16-bit masks."""

import functools
import itertools

import pytest

import passmgr
from passmgr.analyses import IntRange, known_bits, known_comparison, known_range
from passmgr.ir import I1, Select
from tests.folding.reference import (
    EXTREMES,
    I2,
    I4,
    I6,
    NUMBERS,
    OPERATIONS,
    POISON,
    PREDICATES,
    UB,
    Inputs,
    X,
    Y,
    call,
    cast,
    number,
    op,
    rule,
    show,
    signed,
    terms_of_x,
    terms_of_x_and_y,
)

RANGES = [
    IntRange.empty(4),
    IntRange.full(4),
    *(IntRange(4, first, size) for first in range(16) for size in range(1, 16)),
]


@functools.cache
def members(numbers):
    return [(numbers.first + step) % (1 << numbers.bits) for step in range(numbers.size)]


@functools.cache
def _mask(bits, first, size):
    return sum(1 << each for each in members(IntRange(bits, first, size)))


def mask(numbers):
    return _mask(numbers.bits, numbers.first, numbers.size)


def over_ranges(masks):
    """For each of `RANGES`, the union of the masks of its members."""
    everything = functools.reduce(int.__or__, masks)
    return [
        0,
        everything,
        *(m for at in range(16) for m in itertools.accumulate((masks * 2)[at : at + 15], int.__or__)),
    ]


def exact_results(name, flags="", result_bits=4):
    """Each pair of ranges, and the results other than poison that their members give."""
    meaning = rule(name, frozenset(flags.split()), 4, result_bits)
    columns = [
        over_ranges([0 if meaning(a, b) in (POISON, UB) else 1 << meaning(a, b) for a in range(16)]) for b in range(16)
    ]
    for lhs, row in zip(RANGES, zip(*columns, strict=True), strict=True):
        yield from zip(itertools.repeat(lhs), RANGES, over_ranges(row))


@pytest.mark.parametrize(("name", "flags"), [*OPERATIONS, ("add", "nuw nsw"), *((each, "") for each in EXTREMES)])
def test_an_operation_holds_every_result(name, flags):
    words = flags.split()
    assert [(a, b) for a, b, exact in exact_results(name, flags) if exact & ~mask(a.binary(name, b, words))] == []


@pytest.mark.parametrize("predicate", PREDICATES)
def test_a_comparison_is_decided_just_when_all_members_agree(predicate):
    answers = {0: None, 1: False, 2: True, 3: None}
    assert [
        (a, b) for a, b, exact in exact_results(predicate, "", 1) if a.compare(predicate, b) is not answers[exact]
    ] == []
    holds = rule(predicate, frozenset(), 4, 1)
    for other in RANGES:
        allowed = [x for x in range(16) if any(holds(x, y) for y in members(other))]
        assert sorted(members(IntRange.allowed(predicate, other))) == allowed
        assert other.size != 1 or IntRange.satisfying(predicate, 4, other.first) == IntRange.allowed(predicate, other)


def test_union_and_intersection_are_the_smallest_that_fit():
    smallest = functools.cache(lambda wanted: min(each.size for each in RANGES if not wanted & ~mask(each)))
    for a, b in itertools.product(RANGES, repeat=2):
        for found, exact in ((a.union(b), mask(a) | mask(b)), (a.intersect(b), mask(a) & mask(b))):
            assert not exact & ~mask(found) and found.size == smallest(exact), (a, b)
        assert a.covers(b) == (not mask(b) & ~mask(a))


def test_what_one_range_says_of_itself():
    for each in RANGES:
        numbers = members(each)
        assert [x for x in range(16) if x in each] == sorted(numbers)
        assert mask(each.inverse()) == mask(each) ^ 0xFFFF
        assert sorted(members(each.shifted(-3))) == sorted((x - 3) % 16 for x in numbers)
        assert (each.is_empty, each.is_full) == (not numbers, len(numbers) == 16)
        assert each.constant == (numbers[0] if len(numbers) == 1 else None)
        for opcode, bits in ("trunc", 1), ("trunc", 3), ("zext", 6), ("sext", 6):
            assert all(rule(opcode, frozenset(), 4, bits)(x) in each.cast(opcode, bits) for x in numbers)
        if numbers:
            as_signed = [signed(x, 4) for x in numbers]
            assert (each.umin, each.umax, each.smin, each.smax) == (
                min(numbers),
                max(numbers),
                min(as_signed),
                max(as_signed),
            )
            assert IntRange.between(4, numbers[0], numbers[-1]) == each
    assert [str(IntRange(4, *each)) for each in ((0, 0), (0, 16), (-2, 4), (6, 4))] == [
        "empty",
        "full",
        "[-2, 1]",
        "[6, 9]",
    ]


def _terms():
    narrow = [
        op("and", X, 6),
        op("or", X, 9),
        op("shl", X, 1),
        op("lshr", Y, 2),
        op("ashr", Y, 2),
        op("add", op("and", Y, 3), 14),
    ]
    narrow += [number(5), op("or", op("shl", Y, 2), 1), cast("sext", cast("trunc", X, I2), I4)]
    pairs = list(itertools.product(narrow, repeat=2))
    terms = [op(opcode, *pair, flag) for opcode, flag in OPERATIONS for pair in pairs]
    terms += [op(name, *pair) for name in (*EXTREMES, "ult", "sge", "eq") for pair in pairs]
    terms += [
        Select(test, *pair)
        for test in (op("ult", narrow[0], 7), op("ugt", narrow[0], 7), op("eq", X, Y))
        for pair in pairs
    ]
    for each in narrow:
        terms += [
            cast("trunc", each, I2),
            cast("zext", each, I6),
            cast("zext", each, I6, "nneg"),
            cast("sext", each, I6),
        ]
        terms.append(call("abs", each, number(0, I1)))
    return [*terms, *terms_of_x(), *terms_of_x_and_y()]


@pytest.mark.parametrize("flags", [True, False], ids=["with flags", "flags dropped"])
def test_what_is_known_of_a_value_holds_of_each_result(flags):
    inputs, decided = Inputs(X, Y, flags=flags), 0
    for index, term in enumerate(_terms()):
        results = set(inputs[term]) - {POISON, UB}
        numbers, (zeros, ones) = known_range(term, trust_flags=flags), known_bits(term)
        assert all(each in numbers and not each & zeros and each & ones == ones for each in results), show(term)
        for predicate, other in zip(PREDICATES * 2, NUMBERS[index % 7 :], strict=False) if term.type is I4 else ():
            answer = known_comparison(predicate, other, term, trust_flags=flags)
            holds = rule(predicate, frozenset(), 4, 1)
            assert answer is None or all(holds(other.value, each) == answer for each in results), show(term)
            decided += answer is not None
    assert decided > 1000


def test_promises_and_phis_give_ranges():
    function = passmgr.parse("""
    declare i4 @g()
    define void @f(i4 range(i4 -2, 3) %x, ptr %p) {
    entry:
      %load = load i4, ptr %p, !range !{i4 0, i4 2, i4 4, i4 6}
      %call = call range(i4 1, 5) i4 @g()
      br label %loop
    loop:
      %phi = phi i4 [ %load, %entry ], [ 7, %loop ]
      %open = phi i4 [ %load, %entry ], [ undef, %loop ]
      br label %loop
    }""").function("f")
    values = [function.arguments[0], *(each for each in function.instructions() if each.type is I4)]
    assert [str(known_range(each)) for each in values] == ["[-2, 2]", "[0, 5]", "[1, 4]", "[0, 7]", "full"]
    assert all(known_range(each, trust_flags=False).is_full for each in values[1:])
    with pytest.raises(passmgr.IRError, match="expected an integer"):
        known_range(function.arguments[1])
