"""`loop-rotate` and `licm`, each rewrite beside its near miss."""

import pytest

from passmgr.analyses import LoopForest
from passmgr.ir import DominatorTree
from passmgr.testing import assert_same_behavior, assert_transforms, run_passes

LOOP = """
target datalayout = "e-i64:64"
@g = global i32 0
@weak = extern_weak global i32
declare void @opaque()
declare void @throws() memory(none) willreturn
declare i32 @pure(i32) memory(none) nounwind willreturn
declare i32 @reads() memory(read) nounwind willreturn
define i32 @f(ptr %p, ptr noalias %q, ptr dereferenceable(4) align 4 %r, i32 %n, i1 %c) {attributes} {{
entry:
  %slot = alloca i32
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  {always}
  br i1 %c, label %then, label %latch
then:
  {sometimes}
  br label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret i32 {result}
}}
"""


def left_in_loop(always="", sometimes="", attributes="", result="0"):
    """The opcodes that `licm` leaves in the loop, but for the loop's own, and its remarks."""
    module, report = run_passes("licm", LOOP.format(**locals()))
    function = module.function("f")
    [loop] = LoopForest(function, DominatorTree.of(function))
    kept = [each.opcode for block in loop.blocks for each in block if each.name not in ("i", "next", "more")]
    return [each for each in kept if each not in ("br", "phi")], " ".join(each.text for each in report.remarks)


@pytest.mark.parametrize(
    ("code", "if_always", "if_sometimes"),
    [
        ("%v = mul nsw i32 %n, 3", [], []),
        ("%v = udiv i32 7, %n", [], ["udiv"]),
        ("%v = load i32, ptr %p", [], ["load"]),
        ("%v = load i32, ptr %r", [], []),
        ("%v = load i64, ptr %r, align 4", [], ["load"]),
        ("%v = load i32, ptr @g", [], []),
        ("%v = load i32, ptr @weak", [], ["load"]),
        ("%v = load volatile i32, ptr @g", ["load"], ["load"]),
        ("%v = call i32 @pure(i32 %n)", [], ["call"]),
        ("%v = call i32 @pure(i32 %n) convergent", ["call"], ["call"]),
    ],
)
def test_what_may_trap_moves_only_if_it_always_runs(code, if_always, if_sometimes):
    assert left_in_loop(always=code)[0] == if_always
    assert left_in_loop(sometimes=code)[0] == if_sometimes


@pytest.mark.parametrize(
    ("code", "left", "reason"),
    [
        ("call void @throws()\n%v = udiv i32 7, %n", ["call", "udiv"], "it may trap"),
        ("%v = load i32, ptr %p\ncall void @opaque()", ["load", "call"], "may write to its address"),
        ("%v = load i32, ptr %q\ncall void @opaque()", ["call"], "hoisted load"),
        ("%v = load i32, ptr %p\nfence acquire", ["load", "fence"], "may write to its address"),
        ("%v = call i32 @reads()\ncall void @opaque()", ["call", "call"], ""),
    ],
)
def test_what_stands_in_the_way(code, left, reason):
    found, remarks = left_in_loop(always=code)
    assert found == left and reason in remarks


def test_a_sanitizer_forbids_new_reads():
    assert left_in_loop(sometimes="%v = load i32, ptr @g", attributes="sanitize_thread")[0] == ["load"]


def bump(pointer):
    return f"%v = load i32, ptr {pointer}\n%w = add i32 %v, 1\nstore i32 %w, ptr {pointer}\n"


def test_memory_is_kept_in_a_register():
    assert left_in_loop(always=bump("%p"))[0] == ["add"]
    assert left_in_loop(sometimes=bump("%slot"))[0] == ["add"]


@pytest.mark.parametrize(
    ("where", "left", "reason"),
    [
        ({"sometimes": bump("@g")}, ["add", "store"], "another thread could see"),
        ({"sometimes": bump("%p")}, ["load", "add", "store"], "may be invalid"),
        ({"always": bump("%p") + "call void @throws()"}, ["add", "store", "call"], "exception"),
        ({"always": bump("%p") + "call i32 @reads()"}, ["add", "store", "call"], "may read it"),
        ({"always": bump("%p") + "store i8 0, ptr %r"}, ["load", "add", "store", "store"], "may write it"),
    ],
)
def test_stores_stay_if_anyone_could_tell(where, left, reason):
    found, remarks = left_in_loop(**where)
    assert found == left and reason in remarks


def test_what_only_the_exit_uses_sinks():
    assert left_in_loop(always="%v = mul i32 %i, %i\n%w = xor i32 %v, 5", result="%w")[0] == []


def test_regrouping_drops_flags():
    code = "%a = mul nuw i32 %i, %n\n%b = mul nuw i32 %a, 3\nstore volatile i32 %b, ptr %p"
    module, _ = run_passes("licm", LOOP.format(always=code, sometimes="", attributes="", result="0"))
    assert "%invariant.op = mul i32 %n, 3" in str(module) and "nuw" not in str(module)


WHILE = """
declare void @barrier() convergent
define i32 @f(i32 %n) {
entry:
  br label %head
head:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %more = icmp slt i32 %i, %n
  br i1 %more, label %body, label %done
body:
  %odd = or i32 %i, 1
  %next = add i32 %odd, 1
  br label %head
done:
  ret i32 %i
}
"""


def test_a_while_loop_becomes_a_guarded_do_loop():
    after = assert_same_behavior("loop-rotate", WHILE, "f", [(-1,), (0,), (1,), (9,)])
    assert "icmp slt i32 0, %n" in after and "head:" not in after
    assert_transforms("loop-rotate", after, after)


def test_a_convergent_header_is_not_copied():
    _, report = run_passes("loop-rotate", WHILE.replace("  %more =", "  call void @barrier()\n  %more ="))
    assert [each.text for each in report.remarks] == ["not rotated: it holds a convergent call"]


def test_the_form_can_be_asked_for_by_name():
    module, _ = run_passes(
        "loop-simplify,lcssa", WHILE.replace("br label %head\nhead", "br i1 true, label %head, label %head\nhead")
    )
    assert "head.preheader:" in str(module) and "%i.lcssa = phi" in str(module)
