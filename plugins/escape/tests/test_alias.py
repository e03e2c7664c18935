"""The alias query, each answer beside its near miss."""

import pytest
from passmgr_escape import Alias, Escape

from passmgr.ir import Select, Store
from passmgr.testing import analyze

NO, MAY, MUST = Alias.NO, Alias.MAY, Alias.MUST
TEXT = """
@g = global i64 0
@h = global i64 0
@k = constant i32 0
@other_name = alias i64, ptr @g
declare noalias ptr @malloc(i64)
define void @f(ptr %p, ptr %q, ptr noalias %own, i1 %c, i64 %n) {{
entry:
  %x = alloca i64
  %leaked = alloca i64
  store ptr %leaked, ptr %p
  %new = call ptr @malloc(i64 8)
  %shared = call ptr @malloc(i64 8)
  store ptr %shared, ptr %p
  %either = select i1 %c, ptr %x, ptr @g
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %j, %loop ]
  %j = add i64 %i, 1
  %loaded = load ptr, ptr %q
  %loaded4 = getelementptr i8, ptr %loaded, i64 4
  %p2 = getelementptr i8, ptr %p, i64 2
  %p4 = getelementptr i8, ptr %p, i64 4
  %pi = getelementptr i32, ptr %p, i64 %i
  %pi.again = getelementptr i32, ptr %p, i64 %i
  %pj = getelementptr i32, ptr %p, i64 %j
  %narrow = trunc i64 %i to i8
  %wraps = add i8 %narrow, 1
  %pn = getelementptr i32, ptr %p, i8 %narrow
  %pw = getelementptr i32, ptr %p, i8 %wraps
  %first = getelementptr inbounds [3 x i32], ptr %p, i64 %i, i64 0
  %second = getelementptr inbounds [3 x i32], ptr %p, i64 %n, i64 1
  %wrapping = getelementptr [3 x i32], ptr %p, i64 %n, i64 1
  store i32 0, ptr {}
  store i32 0, ptr {}
  br label %loop
}}
!0 = !{{!"root"}}
!1 = !{{!"char", !0, i64 0}}
!2 = !{{!"int", !1, i64 0}}
!3 = !{{!"float", !1, i64 0}}
!4 = !{{!"pair", !2, i64 0, !2, i64 4}}
!5 = !{{!"int", !1, i64 0}}
!6 = !{{!"another root"}}
!7 = !{{!"int", !6, i64 0}}
!11 = !{{!1, !1, i64 0}}
!12 = !{{!2, !2, i64 0}}
!13 = !{{!3, !3, i64 0}}
!14 = !{{!4, !2, i64 0}}
!15 = !{{!4, !2, i64 4}}
!16 = !{{!5, !5, i64 0}}
!17 = !{{!7, !7, i64 0}}
"""


@pytest.mark.parametrize(
    ("first", "second", "within", "across"),
    [
        ("%p", "%p", MUST, MUST),
        ("%p", "%p2", MAY, MAY),
        ("%p", "%p4", NO, NO),
        ("%p", "%q", MAY, MAY),
        ("%loaded", "%loaded", MUST, MAY),
        ("%loaded", "%loaded4", NO, MAY),
        ("%pi", "%pi.again", MUST, MAY),
        ("%pi", "%pj", NO, MAY),
        ("%pn", "%pw", MAY, MAY),
        ("%first", "%second", NO, NO),
        ("%first", "%wrapping", MAY, MAY),
        ("@g", "@h", NO, NO),
        ("@g", "@other_name", MAY, MAY),
        ("@k", "%p", NO, NO),
        ("%x", "%loaded", NO, NO),
        ("%leaked", "%loaded", MAY, MAY),
        ("%leaked", "%p", NO, NO),
        ("%either", "%x", MAY, MAY),
        ("%either", "@h", NO, NO),
        ("%either", "%p", MAY, MAY),
        ("%own", "%p", NO, NO),
        ("%own", "%loaded", NO, NO),
        ("%new", "%loaded", NO, NO),
        ("%shared", "%loaded", MAY, MAY),
        ("%shared", "%new", NO, NO),
        ("%p, !tbaa !12", "%q, !tbaa !13", NO, NO),
        ("%p, !tbaa !12", "%p, !tbaa !13", MUST, MUST),
        ("%p, !tbaa !12", "%q, !tbaa !11", MAY, MAY),
        ("%p, !tbaa !12", "%q, !tbaa !15", MAY, MAY),
        ("%p, !tbaa !14", "%q, !tbaa !15", NO, NO),
        ("%p, !tbaa !12", "%q, !tbaa !16", MAY, MAY),
        ("%p, !tbaa !13", "%q, !tbaa !17", MAY, MAY),
    ],
)
def test_two_stores(first, second, within, across):
    escape = analyze(Escape, TEXT.format(first, second))
    stores = [each for each in escape.function.instructions() if isinstance(each, Store)][-2:]
    for one, other in stores, stores[::-1]:
        assert escape.alias(one.pointer, 4, other.pointer, 4, one, other) is within
        assert escape.alias(one.pointer, 4, other.pointer, 4, one, other, across_iterations=True) is across


def test_no_size_reaches_before_the_pointer_and_new_pointers_are_followed():
    escape = analyze(Escape, TEXT.format("%p", "%p"))
    p, _, _, c, _ = escape.function.arguments
    named = {each.name: each for each in escape.function.instructions()}
    assert escape.alias(named["p4"], None, p, 4) is MAY
    made = Select(c, named["x"], p).insert_before(named["either"])
    assert escape.alias(made, 4, named["x"], 4) is MAY


def test_a_replaced_allocation_is_not_taken_for_uncaptured():
    escape = analyze(Escape, TEXT.format("%p", "%p"))
    named = {each.name: each for each in escape.function.instructions()}
    named["shared"].replace_with(named["shared"].clone())
    assert escape.alias(named["shared"], 4, named["loaded"], 4) is MAY


def test_a_replaced_pointer_may_have_come_from_a_capture_that_is_gone():
    escape = analyze(
        Escape,
        """
        define void @f(ptr noalias %own) {
          %wrapped = insertvalue { ptr } poison, ptr %own, 0
          %back = extractvalue { ptr } %wrapped, 0
          %field = getelementptr i8, ptr %back, i64 2
          ret void
        }""",
    )
    (own,), (wrapped, back, field, _) = escape.function.arguments, escape.function.instructions()
    assert escape.address(field).object is back
    back.replace_with(own)
    wrapped.erase()
    assert escape.alias(own, 4, field, 4) is MAY


@pytest.mark.parametrize(("attribute", "holds"), [("", True), ("presplitcoroutine", False)])
def test_noalias_does_not_hold_in_a_coroutine(attribute, holds):
    escape = analyze(Escape, f"define void @f(ptr noalias readonly %p, ptr %q) {attribute} {{\nret void\n}}")
    p, q = escape.function.arguments
    assert (escape.alias(p, 4, q, 4) is NO) == escape.is_hidden(p) == escape.is_constant(p) == holds
