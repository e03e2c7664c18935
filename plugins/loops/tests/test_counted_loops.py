"""The passes that rest on trip counts, and unswitching, each beside its near miss."""

import pytest
from passmgr_loops import ScalarEvolution, peel, unroll, version

import passmgr
from passmgr.testing import analyze, assert_same_behavior, optimize, run_passes

LOOP = """
target datalayout = "e-i64:64"
declare void @use(i32)
declare void @barrier() convergent
declare void @once() noduplicate
declare void @throws() memory(none)
define i32 @f(ptr %p, ptr noalias %q, i32 %n, i1 %c) {attributes} {{
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %wide = sext i32 %i to i64
  %at = getelementptr inbounds i32, ptr %p, i64 %wide
  {body}
  br label %latch
latch:
  %next = add {flags} i32 %i, {step}
  %more = icmp {test}
  br i1 %more, label %loop, label %done, !llvm.loop !0
done:
  ret i32 {result}
}}
!0 = distinct !{{!0, !1}}
!1 = !{{{hint}}}
"""
USE = "call void @use(i32 %i)"


def loop(body="", *, test="slt i32 %next, %n", step=1, flags="nsw", result=0, attributes="", hint='!"other"'):
    return LOOP.format(**locals())


def after(passes, text):
    module, report = run_passes(passes, text)
    return str(module.function("f")), " ".join(each.text for each in report.remarks)


def test_the_analysis_prints_counts_and_recurrences():
    evolution = analyze(ScalarEvolution, loop(test="slt i32 %next, 10"), "f")
    assert ScalarEvolution().format(evolution).splitlines()[:4] == [
        "loop %loop: backedge-taken count 9, at most 9",
        "  %i = {0,+,1}<nuw><nsw>, exits with 9",
        "  %wide = {0,+,1}<nuw><nsw>, exits with 9",
        "  %at = {%p,+,4}, exits with %p + 36",
    ]


def test_a_held_result_follows_edits():
    evolution = analyze(ScalarEvolution, loop(test="slt i32 %next, 10"), "f")
    [only] = evolution.forest
    assert evolution.count(only).constant == 9
    only.latch.terminator.condition.set_operand(1, passmgr.ir.ConstantInt(passmgr.ir.I32, 5))
    assert evolution.count(only).constant == 4


def test_counts_use_what_invariants_proves():
    pytest.importorskip("passmgr_gvn")
    text = loop("%bad = icmp sgt i32 %k, %i\nbr i1 %bad, label %done, label %on\non:", test="slt i32 %next, 10")
    text = text.replace("%wide =", "%k = phi i32 [ 0, %entry ], [ %l, %latch ]\n%wide =")
    text = text.replace("%next =", "%up = add i32 %k, 1\n%l = select i1 %c, i32 %up, i32 %k\n%next =")
    evolution = analyze(ScalarEvolution, text, "f")
    [only] = evolution.forest
    assert evolution.count(only).constant == 9
    assert type(evolution)(evolution.forest).count(only).constant is None


def test_invariants_uses_recurrences():
    pytest.importorskip("passmgr_gvn")
    body = "%low = icmp ult ptr %walk, %p\n%z = zext i1 %low to i32\ncall void @use(i32 %z)\n"
    text = loop(body + "%on = getelementptr inbounds i8, ptr %walk, i64 4")
    text = text.replace("%wide =", "%walk = phi ptr [ %p, %entry ], [ %on, %latch ]\n%wide =")
    assert "@use(i32 0)" in optimize("gvn", text)
    assert "@use(i32 0)" not in optimize("gvn", text.replace("inbounds i8", "i8"))


def test_a_counter_is_widened_unless_it_may_wrap():
    assert "phi i64" in after("indvars", loop("store i32 7, ptr %at"))[0]
    assert "phi i64" in after("indvars", loop("store i32 7, ptr %at", flags=""))[0]  # The exit test holds it back.
    assert "phi i64" not in after("indvars", loop("store i32 7, ptr %at", flags="", test="ne i32 %next, %n"))[0]


def test_a_loop_that_only_counts_becomes_a_formula():
    text = (
        loop(step=3, result="%next")
        .replace("ptr %p, ptr noalias %q, i32 %n, i1 %c", "i32 %n")
        .replace("ptr %p", "ptr null")
    )
    assert "loop:" not in assert_same_behavior("indvars,loop-deletion", text, "f", [(n,) for n in range(-2, 9)])


@pytest.mark.parametrize(
    ("text", "remark"),
    [
        (loop(), "deleted the loop"),
        (loop(step=2, flags="", test="ne i32 %next, %n"), "it may never end"),
        (loop(step=2, flags="", test="ne i32 %next, %n", attributes="mustprogress"), "deleted the loop"),
        (loop(step=2, flags="", test="ne i32 %next, %n", hint='!"llvm.loop.mustprogress"'), "deleted the loop"),
        (loop("call void @throws()"), "it has an effect"),
        (loop("load volatile i32, ptr %p", attributes="mustprogress"), "it has an effect"),
        (loop("br i1 %c, label %a, label %b\na:\nbr label %b\nb:\nbr i1 %c, label %a, label %on\non:"), "a cycle"),
        (loop(result="%i"), "used afterwards"),
        (loop(USE, test="slt i32 %next, 1"), "removed the back edge"),
    ],
)
def test_deletion(text, remark):
    code, remarks = after("loop-deletion", text)
    assert remark in remarks and ("loop:" in code) == (remark != "deleted the loop")


COPY = "%from = getelementptr inbounds i32, ptr {}, i64 %wide\n%v = load i32, ptr %from\nstore i32 %v, ptr %at"


@pytest.mark.parametrize(
    ("text", "routine"),
    [
        (loop("store i32 -1, ptr %at"), "memset"),
        (loop("store i32 1, ptr %at"), None),
        (loop("store i16 0, ptr %at"), None),
        (loop("store volatile i32 0, ptr %at"), None),
        (loop("store i32 0, ptr %at\ncall void @throws()"), None),
        (loop("store i32 0, ptr %at\n%v = load i32, ptr %p", result="%v"), None),
        (loop("store i32 0, ptr %at", attributes='"no-builtins"'), None),
        (loop("store i32 0, ptr %at\nbr i1 %c, label %done, label %on\non:"), None),
        (loop(COPY.format("%q")), "memcpy"),
        (loop("%r = getelementptr i32, ptr %p, i64 -1\n" + COPY.format("%r")), None),
    ],
)
def test_idioms(text, routine):
    code, _ = after("loop-idiom", text)
    assert (f"@llvm.{routine}" in code and "store" not in code) if routine else "store" in code


def test_an_invariant_exit_moves_unless_an_effect_comes_first():
    leave = "br i1 %c, label %done, label %on\non:\n"
    assert "br i1 %c" in after("simple-loop-unswitch", loop(leave + USE))[0].split("loop:")[0]
    assert "br i1 %c" in after("simple-loop-unswitch", loop(f"{USE}\n{leave}"))[0].split("loop:")[1]


def test_a_copied_loop_is_chosen_by_a_frozen_condition():
    body = "call void @throws()\nbr i1 %c, label %then, label %latch\nthen:\n"
    code, _ = after("simple-loop-unswitch<nontrivial>", loop(body + USE))
    assert "freeze i1 %c" in code and code.count("@throws") == 2 and code.count("@use") == 1
    assert "convergent" in after("simple-loop-unswitch<nontrivial>", loop(body + "call void @barrier()"))[1]


@pytest.mark.parametrize(
    ("text", "copies", "remark"),
    [
        (loop(USE, test="slt i32 %next, 4"), 4, "in full"),
        (loop(USE, test="slt i32 %next, 4", attributes="optsize"), 1, "too large"),
        (loop(USE, test="slt i32 %next, 4", hint='!"llvm.loop.unroll.disable"'), 1, "forbids"),
        (loop(USE + "\ncall void @once()", test="slt i32 %next, 4"), 1, "noduplicate"),
        (loop(USE, test="slt i32 %next, 200"), 1, "too large"),
        (loop(USE, test="slt i32 %next, 200", hint='!"llvm.loop.unroll.full"'), 200, "in full"),
        (loop(USE, test="slt i32 %next, 200", hint='!"llvm.loop.unroll.count", i32 3'), 3, "3 times"),
        (loop(USE, hint='!"llvm.loop.unroll.count", i32 3'), 4, "with a remainder"),
        (loop(USE + "\ncall void @barrier()", hint='!"llvm.loop.unroll.count", i32 3'), 3, "3 times"),
        (loop(f"%first = icmp eq i32 %i, 0\nbr i1 %first, label %latch, label %on\non:\n{USE}"), 1, "peeled off 1"),
    ],
)
def test_unrolling(text, copies, remark):
    code, remarks = after("loop-unroll,loop-unroll", text)
    assert code.count("@use") == copies and remark in remarks


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda loop: unroll(loop, 0), "at least 1"),
        (lambda loop: peel(loop, -1), "at least 1"),
        (lambda loop: unroll(loop, 2, remainder=True), "trip count is not known"),
        (lambda loop: version(loop, loop.latch.terminator.condition), "from outside"),
    ],
)
def test_the_public_edits_refuse_what_they_cannot_do(edit, message):
    [only] = analyze(ScalarEvolution, loop(step=2, flags="", test="ne i32 %next, %n"), "f").forest
    before = str(only.function)
    with pytest.raises(passmgr.IRError, match=message):
        edit(only)
    assert str(only.function) == before
