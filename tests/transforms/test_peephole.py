"""Each rule beside its near miss, run on every input of 4 bits."""

import itertools

import pytest

from passmgr.testing import assert_same_behavior, host_layout, optimize

INPUTS = list(itertools.product(range(16), repeat=2))
LOW = "%r = trunc i8 %b to i4"
PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]


def saved(body, result="i1"):
    """How many instructions go."""
    before = f"define {result} @f(i4 %x, i4 %y) {{\n{body.replace('; ', chr(10))}\nret {result} %r\n}}"
    before = f'target datalayout = "{host_layout()}"\n{before}'
    return before.count(" = ") - assert_same_behavior("peephole", before, "f", INPUTS).count(" = ")


@pytest.mark.parametrize("predicate", PREDICATES)
@pytest.mark.parametrize(("cast", "other"), [("zext", "sext"), ("sext", "zext")])
def test_extended_values_are_compared_narrow(cast, other, predicate):
    body = f"%a = {cast} i4 %x to i8; %b = {{}} i4 %y to i8; %r = icmp {predicate} i8 %a, %b"
    assert saved(body.format(cast)) == 2
    assert saved(body.format(other)) == 0


@pytest.mark.parametrize(("cast", "fits", "misses"), [("zext", 9, -7), ("sext", -7, 9)])
def test_a_constant_must_fit(cast, fits, misses):
    body = f"%a = {cast} i4 %x to i8; %r = icmp slt i8 %a, {{}}"
    assert saved(body.format(fits)) == 1
    assert saved(body.format(misses)) == 0


@pytest.mark.parametrize(
    ("body", "result", "hit", "miss"),
    [
        ("%a = add i4 %x, 3; %r = icmp {} i4 %a, 1", "i1", "eq", "ult"),
        ("%a = {} i4 %x to i8; %r = zext i8 %a to i16", "i16", "zext", "sext"),
        ("%a = zext i4 %x to i8; %b = {} i8 %a, 3; %r = trunc i8 %b to i4", "i4", "mul", "udiv"),
        ("%a = {} i4 %x, 7; %r = add i4 %a, 5", "i4", "add", "xor"),
        ("%c = icmp slt i4 %x, %y; %r = {} i1 %c, true", "i1", "xor", "add"),
        ("%c = icmp slt i4 %x, %y; %s = select i1 %c, i4 0, i4 {}; %r = trunc i4 %s to i1", "i1", "1", "%y"),
        ("%c = icmp slt i4 %x, %y; %s = select i1 %c, i4 -2, i4 {}; %r = sext i4 %s to i8", "i8", "1", "%y"),
        ("%p = inttoptr i4 %x to ptr; %a = ptrtoint ptr %p to {0}; %r = icmp eq {0} %a, 0", "i1", "i64", "i2"),
        (
            "%a = sext i4 %x to i8; %u = zext i4 %y to i8; %v = add i8 %u, 1; %b = {} i8 %a, %v; " + LOW,
            "i4",
            "sub",
            "sdiv",
        ),
    ],
)
def test_a_chain_is_shortened_and_its_near_miss_is_not(body, result, hit, miss):
    assert saved(body.format(hit), result) > 0
    assert saved(body.format(miss), result) == 0


@pytest.mark.parametrize(("second", "keeps"), [(3, True), (4, False)])
def test_two_additions_keep_nsw_only_if_the_constants_add_up(second, keeps):
    text = f"define i4 @f(i4 %x) {{\n%a = add nsw i4 %x, 4\n%r = add nsw i4 %a, {second}\nret i4 %r\n}}"
    assert ("nsw" in optimize("peephole", text)) == keeps


ARRAY = """
@a = global [8 x i16] [i16 1, i16 2, i16 3, i16 4, i16 5, i16 6, i16 7, i16 8]
define i16 @f(i32 %i) {{
  %wide = sext i32 %i to i64
  %p = getelementptr inbounds i16, ptr @a, i64 %wide
  %first = {}
  %j = add {} i32 %i, 2
  %far = sext i32 %j to i64
  %q = getelementptr inbounds i16, ptr @a, i64 %far
  %second = load i16, ptr %q
  %same = icmp eq ptr %p, %q
  %r = select i1 %same, i16 %first, i16 %second
  ret i16 %r
}}"""


@pytest.mark.parametrize(
    ("first", "flag", "rebased"),
    [("load i16, ptr %p", "nsw", True), ("load i16, ptr %p", "", False), ("load i16, ptr @a", "nsw", False)],
)
def test_an_address_builds_on_a_neighbour_that_was_accessed(first, flag, rebased):
    after = assert_same_behavior("peephole", ARRAY.format(first, flag), "f", [(0,), (5,)])
    assert ("%q = getelementptr inbounds i8, ptr %p, i64 4" in after) == rebased


@pytest.mark.parametrize("flag", ["inbounds ", ""])
def test_constant_offsets_add_up_and_are_inbounds_only_if_both_were(flag):
    body = f"%a = getelementptr {flag}i32, ptr %p, i64 3\n%r = getelementptr inbounds i8, ptr %a, i64 -1"
    after = optimize("peephole", f"define ptr @f(ptr %p) {{\n{body}\nret ptr %r\n}}")
    assert f"%r = getelementptr {flag}i8, ptr %p, i64 11" in after
