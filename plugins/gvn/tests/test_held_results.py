"""The rule of docs/analysis-cache.md: a result that is held stays true through edits that keep every value."""

import pytest
from passmgr_escape import Escape
from passmgr_gvn import Invariants, ValueNumbers
from passmgr_ssa import AliasedSSA

import passmgr
from passmgr.analyses import Dominators, EdgeRanges, Loops, PostDominators
from passmgr.ir import Builder
from passmgr.testing import analyze

TEXT = """
target datalayout = "e"
define i1 @f(i8 %n, ptr %p) {
entry:
  %slot = alloca i8
  store i8 1, ptr %slot
  br label %head
head:
  %i = phi i8 [ 0, %entry ], [ %next, %body ]
  %go = icmp ult i8 %i, 9
  br i1 %go, label %body, label %done
body:
  %next = add i8 %i, 1
  %twin = add i8 1, %i
  %spare = load i8, ptr %p
  store i8 %next, ptr %p
  br label %head
done:
  %kept = load i8, ptr %slot
  %end = icmp eq i8 %i, 9
  ret i1 %end
}
"""
QUESTIONS = {
    Dominators: lambda tree, at: tree.dominates(at["head"], at["done"]),
    PostDominators: lambda tree, at: tree.post_dominates(at["done"], at["head"]),
    Loops: lambda loops, at: loops.depth(at["body"]) == 1,
    EdgeRanges: lambda ranges, at: ranges.on_edge(at["i"], at["head"], at["body"]).umax == 8,
    Escape: lambda escape, at: escape.is_hidden(at["slot"]),
    AliasedSSA: lambda memory, at: memory.clobber(at["kept"]).instruction.block is at["entry"],
    ValueNumbers: lambda numbers, at: numbers.is_taken(at["head"], at["done"]) and numbers.classes(),
    Invariants: lambda facts, at: facts.decide(at["end"]) and facts.describe()["%head"],
}


@pytest.mark.parametrize("asked_before", [False, True])
@pytest.mark.parametrize("analysis", QUESTIONS)
def test_a_held_result_outlives_edits_that_keep_every_value(analysis, asked_before):
    function = passmgr.parse(TEXT).function("f")
    at = {each.name: each for each in (*function.blocks, *function.instructions())}
    result = analyze(analysis, function)
    assert not asked_before or QUESTIONS[analysis](result, at)
    at["spare"].erase()
    at["twin"].replace_with(at["next"])
    at["next"].replace_with(Builder.before(at["next"]).sub(at["i"], -1))
    at["go"].replace_with(Builder.before(at["go"]).icmp("ule", at["i"], 8))
    assert QUESTIONS[analysis](result, at)
