"""The prover catches each bug that the campaign plants in a loop pass or in `tailcallelim`."""

import pytest
from passmgr_prove import Prover

from campaign import loops
from passmgr import PassError, PassManager, parse
from passmgr.testing import optimize
from tests.campaign import test_planted_loop_bugs as planted
from tests.campaign.test_planted_ipo_bugs import BUGS

WRAPPING_COUNTER = """target datalayout = "e-n8:16:32:64"
declare void @use(i64)
declare i1 @more()
define void @t(i8 %start) {
entry: br label %loop
loop: %i = phi i8 [ %start, %entry ], [ %next, %loop ]  %wide = sext i8 %i to i64  call void @use(i64 %wide)
  %next = add i8 %i, 1  %c = call i1 @more()  br i1 %c, label %loop, label %done
done: ret void
}"""
# The number of a generated function that shows each. The counter that wraps there needs more turns than are tried.
LOOP_TRIGGERS = {
    planted.rotation_starts_from_the_second_iteration: 2,
    planted.licm_overlooks_other_accesses: 35,
    planted.indvars_widens_a_counter_that_wraps: None,
    planted.a_trip_count_forgets_the_step: 0,
    planted.deletion_overlooks_stores: 5,
    planted.an_idiom_overlaps_what_it_reads: 35,
    planted.unswitching_skips_effects: 9,
    planted.unrolling_is_one_iteration_short: 6,
}
TAIL_TRIGGERS = {
    "subtraction is associative": """define internal i8 @t(i8 %n) {
        entry: %z = icmp eq i8 %n, 0  br i1 %z, label %end, label %more
        end: ret i8 1
        more: %m = add i8 %n, -1  %r = call i8 @t(i8 %m)  %s = sub i8 %n, %r  ret i8 %s
    }""",
    "no call reaches a slot": """declare void @fill(ptr)
        define i8 @t() { %a = alloca i8  call void @fill(ptr %a)  %v = load i8, ptr %a  ret i8 %v }""",
}


def assert_caught(pipeline, text, monkeypatch):
    def run():
        PassManager(pipeline, instruments=[Prover()], jobs=1).run(parse(text))

    with pytest.raises(PassError, match="the change is wrong"):
        run()
    monkeypatch.undo()
    run()


@pytest.mark.parametrize("plant", LOOP_TRIGGERS)
def test_a_bug_in_a_loop_pass(plant, monkeypatch):
    number = LOOP_TRIGGERS[plant]
    text = WRAPPING_COUNTER if number is None else loops.program(0, range(number, number + 1))
    text = str(optimize("mem2reg,simplifycfg", text))
    assert_caught(plant(monkeypatch.setattr), text, monkeypatch)


@pytest.mark.parametrize("bug", TAIL_TRIGGERS)
def test_a_bug_in_tailcallelim(bug, monkeypatch):
    pipeline, patches = BUGS[bug]
    for patch in patches:
        monkeypatch.setattr(*patch)
    assert_caught(pipeline, TAIL_TRIGGERS[bug], monkeypatch)
