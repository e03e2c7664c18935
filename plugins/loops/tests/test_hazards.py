"""Poison that a loop never looks at, and stores that never run."""

import pytest

from passmgr.testing import assert_same_behavior, optimize

HEAD = 'target datalayout = "e-i64:64"\n'


def function(parameters, body):
    return f"{HEAD}define i8 @f({parameters}) {{\nentry:\n" + body.replace(";", "\n") + "\n}\n"


def test_a_step_that_is_poison_does_not_spoil_the_value_of_a_loop_that_takes_no_step():
    text = function(
        "i8 %n, i8 %a",
        "%step = udiv exact i8 %a, 2; br label %loop;"
        "loop:; %i = phi i8 [0, %entry], [%next, %loop]; %x = phi i8 [7, %entry], [%y, %loop];"
        "%y = add i8 %x, %step; %next = add i8 %i, 1; %more = icmp ne i8 %next, %n;"
        "br i1 %more, label %loop, label %done; done:; ret i8 %x",
    )
    assert "loop:" not in assert_same_behavior("indvars,loop-deletion", text, "f", [(1, 3), (1, 4), (5, 4)])


@pytest.mark.parametrize("start", ["0", "%n"])
@pytest.mark.parametrize("bound", ["%n", "%sum"])
def test_a_stride_that_is_poison_does_not_spoil_the_count_of_a_loop_that_takes_no_step(start, bound):
    text = function(
        "i4 %m, i4 %a",
        "%n = zext i4 %m to i8; %sum = add i8 %n, %n; %b = lshr exact i4 %a, 1; %c = zext i4 %b to i8;"
        f"%step = add i8 %c, 1; br label %loop; loop:; %i = phi i8 [{start}, %entry], [%next, %loop];"
        "%x = phi i8 [7, %entry], [%y, %loop]; %y = add i8 %x, 1; %next = add i8 %i, %step;"
        f"%more = icmp ult i8 %i, {bound}; br i1 %more, label %loop, label %done; done:; ret i8 %x",
    )
    assert "loop:" not in assert_same_behavior("indvars,loop-deletion", text, "f", [(0, 3), (0, 4), (7, 4)])


TAGS = """
!0 = !{!"root"}
!1 = !{!"one", !0, i64 0}
!2 = !{!"other", !0, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}
"""
SOMETIMES = (
    "%slot = alloca [4 x i8]; {before}; br label %loop; loop:; %i = phi i8 [0, %entry], [%next, %latch]; {always};"
    "br i1 %c, label %then, label %latch; then:; store i8 %i, ptr %slot, !tbaa !3; br label %latch;"
    "latch:; %next = add i8 %i, 1; %more = icmp ult i8 %next, 4; br i1 %more, label %loop, label %done;"
    "done:; {after}"
)


def test_the_type_of_a_store_that_never_runs_says_nothing_of_the_memory():
    body = SOMETIMES.format(
        before="store i8 0, ptr %slot",
        always="%at = getelementptr i8, ptr %slot, i8 %i; store i8 9, ptr %at, !tbaa !4",
        after="%v = load i8, ptr %slot; ret i8 %v",
    )
    assert_same_behavior("licm", function("i1 %c", body) + TAGS, "f", [(0,)])


START, END = (f"call void @llvm.lifetime.{each}.p0(ptr %slot)" for each in ("start", "end"))


@pytest.mark.parametrize(
    ("before", "after", "moves"),
    [("", "", True), (START, END, True), (f"{START}; {END}", "", False), ("", START, False)],
)
def test_a_store_that_may_not_run_moves_only_if_its_slot_is_alive(before, after, moves):
    body = SOMETIMES.format(before=before, always="", after=f"{after}; ret i8 0")
    rest = optimize("licm", function("i1 %c", body) + TAGS).split("done:")[1]
    assert ("store" in rest) == moves and "!tbaa" not in rest


@pytest.mark.parametrize(("hint", "moves"), [("llvm.licm.disable", False), ("other", True)])
def test_metadata_can_turn_licm_off(hint, moves):
    body = "br label %loop; loop:; %v = load volatile i8, ptr %p; %k = mul i8 %n, 3; %more = icmp ult i8 %v, %k;"
    body += "br i1 %more, label %loop, label %done, !llvm.loop !0; done:; ret i8 0"
    text = function("ptr %p, i8 %n", body) + f'!0 = distinct !{{!0, !1}}\n!1 = !{{!"{hint}"}}'
    assert ("mul" in optimize("licm", text).split("loop:")[0]) == moves
