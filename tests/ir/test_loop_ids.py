"""`!llvm.loop` stays with its loop: on another, `mustprogress` would let a later pass delete an endless loop."""

import pytest

import passmgr
from passmgr.ir import CondBr, verify
from passmgr.transforms import clone_block

NEST = """
define void @f(i1 %c, i1 %d) {
entry:
  br label %outer
outer:
  br label %inner
inner:
  br i1 %d, label %side, label %latch
side:
  br label %latch
latch:
  br i1 %c, label %inner, label %after, !llvm.loop !0
after:
  br label %outer
}
!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.mustprogress"}
"""


@pytest.mark.parametrize(
    ("edit", "marked"),
    [
        (lambda b: b["latch"].jump_to(b["inner"]), {"latch"}),
        (lambda b: b["latch"].jump_to(b["after"]), set()),
        (lambda b: b["latch"].jump_to(b["outer"]), set()),
        (
            lambda b: b["latch"].set_terminator(CondBr(b["latch"].function.arguments[1], b["after"], b["inner"])),
            {"latch"},
        ),
        (lambda b: b["latch"].retarget(b["after"], b["outer"]), set()),
        (lambda b: b["latch"].split_edge(b["inner"], "new"), {"new"}),
        (lambda b: b["latch"].split_edge(b["after"], "new"), {"latch"}),
        (lambda b: b["inner"].split_predecessors([b["outer"], b["latch"]], "new"), set()),
        (lambda b: clone_block(b["latch"], [b["side"]], b["inner"], "new"), {"latch", "new"}),
        (lambda b: clone_block(b["latch"], [b["side"]], b["after"], "new"), {"latch"}),
    ],
)
def test_only_the_latches_of_the_loop_have_its_id(edit, marked):
    function = passmgr.parse(NEST).function("f")
    edit({block.name: block for block in function.blocks})
    verify(function)
    assert {block.name for block in function.blocks if block.terminator.get_metadata("llvm.loop")} == marked
