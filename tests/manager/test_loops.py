import random
import re

import pytest

import passmgr
from passmgr import LoopPass, PassError, PassManager
from passmgr.analyses import Loops
from passmgr.ir import Br, Builder, Phi
from passmgr.testing import assert_llvm_accepts, assert_same_behavior, optimize
from tests.manager.test_runner import Diary

NEST = """
define i32 @f(i32 %n, i1 %c) {
entry:
  br i1 %c, label %outer, label %done
outer:
  %i = phi i32 [ 0, %entry ], [ %next, %after ]
  br label %first
first:
  %j = phi i32 [ 0, %outer ], [ %k, %first ]
  %k = add i32 %j, 1
  %more = icmp ult i32 %k, %n
  br i1 %more, label %first, label %second
second:
  %m = phi i32 [ 0, %first ], [ %p, %second ]
  %p = add i32 %m, 2
  %again = icmp ult i32 %p, %k
  br i1 %again, label %second, label %after
after:
  %next = add i32 %i, 1
  %go = icmp ult i32 %next, %n
  br i1 %go, label %outer, label %done
done:
  %r = phi i32 [ 0, %entry ], [ %p, %after ]
  ret i32 %r
}
"""


class Check(LoopPass):
    """Asserts the canonical form, from first principles."""

    name = "check"
    requires = (Loops,)
    adds_effects = False

    def run(self, loop, analyses):
        assert analyses[Loops].innermost(loop.header) is loop
        assert set(loop.header.predecessors) == {loop.preheader, loop.latch}
        assert all(source in loop for block in loop.exits for source in block.predecessors)
        for value in (each for block in loop.blocks for each in block.instructions):
            for user in value.users:
                places = [b for v, b in user.incoming if v is value] if isinstance(user, Phi) else [user.block]
                assert all(place in loop for place in places)
        self.count("loops")


class Open(LoopPass):
    """Undoes loop-closed form and merges the preheader away, wherever it can."""

    name = "open"

    def run(self, loop, analyses):
        preheader = loop.preheader
        for block in loop.function.blocks:
            for phi in block.phis:
                if len(phi.incoming) == 1:
                    phi.replace_with(phi.operands[0])
        source = preheader.single_predecessor
        if len(preheader.instructions) == 1 and source and loop.header not in source.successors:
            source.retarget(preheader, loop.header)
            loop.function.remove_unreachable_blocks()


class Delete(LoopPass):
    name = "delete"

    def run(self, loop, analyses):
        if loop.header.name == "first":
            loop.latch.jump_to(loop.exits[0])


class Spawn(LoopPass):
    """Puts a new loop, which never turns, before or inside each one."""

    name = "spawn"

    class Options(passmgr.Options):
        inside: bool = False

    def run(self, loop, analyses):
        source = loop.latch if self.options.inside else loop.preheader
        new = source.split_edge(loop.header, f"new.{loop.header.name}")
        new.set_terminator(passmgr.ir.CondBr(passmgr.ir.ConstantInt(passmgr.ir.I1, 0), new, loop.header))


class MoveHeader(LoopPass):
    name = "move-header"

    def run(self, loop, analyses):
        loop.header.split_predecessors([loop.preheader, loop.latch], f"top.{loop.header.name}")


class Break(LoopPass):
    name = "break"

    class Options(passmgr.Options):
        quietly: bool = False

    def run(self, loop, analyses):
        if loop.header.name == "second":
            Builder.at_start(loop.preheader).add(loop.header.phis[0], 1)
            assert self.options.quietly


PASSES = [Check, Open, Delete, Spawn, MoveHeader, Break]


class Visits(Diary):
    @passmgr.hookimpl
    def passmgr_after_pass(self, run):
        if run.loop:
            self.post(f"{run.name} {run.unit.split()[1]}")

    @passmgr.hookimpl
    def passmgr_pass_skipped(self, run, reason):
        self.post(reason)


def visits(pipeline, text=NEST, **keywords):
    diary = Visits()
    PassManager(pipeline, plugins=PASSES, instruments=[diary], **keywords).run(passmgr.parse(text))
    return diary.entries


def test_inner_loops_come_first_and_each_goes_through_the_whole_stage():
    assert visits("loop-mssa(open,check)") == [
        f"{name} %{header}" for header in ("first", "second", "outer") for name in ("open", "check")
    ]


def test_a_deleted_loop_gets_no_more_passes():
    assert [each for each in visits("delete,check") if "check" in each] == ["check %second", "check %outer"]


def test_a_loop_whose_header_moves_is_the_same_loop():
    assert visits("check,move-header,check")[:4] == [
        "check %first",
        "move-header %first",
        "check %top.first",
        "check %second",
    ]


@pytest.mark.parametrize("inside", [False, True])
def test_a_new_loop_goes_through_all_but_the_pass_that_made_it(inside):
    seen = visits(f"spawn<inside={inside}>,check")
    assert sorted(seen) == sorted(
        f"{step}{header}" for header in ("first", "second", "outer") for step in ("spawn %", "check %", "check %new.")
    )
    assert seen.index("check %new.first") < seen.index("check %first")


def test_a_fixpoint_repeats_on_one_loop():
    assert visits("loop(fixpoint<2>(move-header))")[:3] == [
        "move-header %" + h for h in ("first", "top.first", "second")
    ]


def test_a_function_with_no_loops_or_with_optnone_is_left_alone():
    for text in ("define void @f() {\n  ret void\ndead:\n  ret void\n}", NEST.replace(") {", ") noinline optnone {")):
        assert not PassManager(Check).run(passmgr.parse(text)).changed


def test_a_loop_that_cannot_be_put_in_form_is_skipped_with_the_reason():
    text = "define void @f(ptr %p) {\n  indirectbr ptr %p, [label %a]\na:\n  br label %a\n}"
    assert visits("check", text) == ["the loop's header is reached by an edge that cannot be split"]


def test_a_landing_pad_that_the_loop_shares_is_split():
    text = """
    declare i32 @g()
    declare i32 @personality(...)
    define i32 @f() personality ptr @personality {
    entry:
      %a = invoke i32 @g() to label %loop unwind label %pad
    loop:
      %i = phi i32 [ %a, %entry ], [ %b, %loop ]
      %b = invoke i32 @g() to label %loop unwind label %pad
    pad:
      %r = phi i32 [ 0, %entry ], [ %i, %loop ]
      %e = landingpad { ptr, i32 } cleanup
      %s = extractvalue { ptr, i32 } %e, 1
      %t = add i32 %r, %s
      ret i32 %t
    }
    """
    assert visits("check", text) == ["check %loop"]
    result = optimize(Check, text)
    assert result.count("landingpad") == 2
    assert_llvm_accepts(result)


def random_function(seed):
    """Any graph, irreducible ones too. A budget in memory ends it, and values flow through locals."""
    choose = random.Random(seed)
    count = choose.randint(3, 9)
    lines = ["define i32 @f(i32 %x) {", "%s = alloca i32", "%fuel = alloca i32", "store i32 %x, ptr %s"]
    lines += ["store i32 0, ptr %fuel", "br label %b0"]
    for n in range(count):
        a, b = (choose.choice([min(n + 1, count - 1), choose.randrange(count)]) for _ in range(2))
        lines += [f"b{n}:", f"%v{n} = load i32, ptr %s", f"%w{n} = mul i32 %v{n}, 5", f"%y{n} = add i32 %w{n}, {n}"]
        lines += [f"store i32 %y{n}, ptr %s"] * choose.randint(0, 1)
        lines += [f"%f{n} = load i32, ptr %fuel", f"%g{n} = add i32 %f{n}, 1", f"store i32 %g{n}, ptr %fuel"]
        lines += [f"%h{n} = lshr i32 %y{n}, 3", f"%k{n} = and i32 %h{n}, 1", f"%e{n} = icmp ugt i32 %g{n}, 40"]
        lines += [f"%c{n} = select i1 %e{n}, i32 2, i32 %k{n}"]
        lines += [f"switch i32 %c{n}, label %end [ i32 0, label %b{a}  i32 1, label %b{b} ]"]
    return "\n".join([*lines, "end:", "%r = load i32, ptr %s", "ret i32 %r", "}"])


@pytest.mark.parametrize("seed", range(15))
def test_any_graph_is_handed_over_in_form_and_still_computes_the_same(seed):
    text = optimize("mem2reg", random_function(seed))
    pipeline = [Check, Open, Check, MoveHeader, Check]
    assert_same_behavior(pipeline, text, "f", [(x,) for x in range(6)])
    once = passmgr.parse(optimize(Check, text))
    report = PassManager(Check).run(once)
    assert not report.changed
    assert report.statistics["check", "loops"] == len(passmgr.testing.analyze(Loops, text))


def test_the_loop_keeps_its_metadata_when_its_latches_are_merged():
    text = """
    define void @f(i1 %c) {
      br label %a
    a:
      br i1 %c, label %a, label %b, !llvm.loop !0
    b:
      br label %a, !llvm.loop !0
    }
    !0 = distinct !{!0}
    """
    latch = next(
        block for block in passmgr.parse(optimize(Check, text)).function("f").blocks if block.name == "a.backedge"
    )
    assert isinstance(latch.terminator, Br)
    assert latch.terminator.get_metadata("llvm.loop") == "!0"
    assert str(latch.function).count("!llvm.loop") == 1


def test_passes_that_spare_the_graph_cost_one_search_for_loops():
    report = PassManager([Check, Check]).run(passmgr.parse(optimize(Check, NEST)))
    assert report.misses["loops"] == 1


@pytest.mark.parametrize("quietly", [False, True])
def test_a_failure_names_the_pass_and_the_loop(quietly):
    with pytest.raises(PassError, match=r"pass 'break' .* failed on loop %second in function @f"):
        visits(f"open,break<quietly={quietly}>,move-header")


@pytest.mark.parametrize("quietly", [False, True])
def test_keep_going_undoes_the_pass_and_goes_on_with_the_same_loop(quietly):
    module = passmgr.parse(NEST)
    report = PassManager(f"break<quietly={quietly}>,move-header", plugins=PASSES, keep_going=True).run(module)
    assert len(report.failures) == 1
    assert str(module) == optimize(MoveHeader, NEST)


def test_the_bytes_are_the_same_for_any_number_of_workers():
    text = "".join(re.sub("@f", f"@f{seed}", random_function(seed)) + "\n" for seed in range(6))
    results = [optimize("mem2reg,loop(spawn,open),dce", text, plugins=PASSES, jobs=jobs) for jobs in (1, 2)]
    assert results[0] == results[1]


class Shake(LoopPass):
    """Makes some edit of the graph in or near the loop, whatever that does to the program."""

    name = "shake"
    adds_effects = False

    class Options(passmgr.Options):
        seed: int = 0

    def run(self, loop, analyses):
        function = loop.function
        choose = random.Random(f"{self.options.seed} {function.blocks.index(loop.header)}")
        for _ in range(choose.randint(1, 2)):
            near = [block for block in (loop.preheader, *loop.own_blocks, *loop.exits) if block and not block.is_erased]
            block = choose.choice(near or function.blocks)
            if not block.successors:
                continue
            kind, target = choose.randrange(5), choose.choice(block.successors)
            if kind == 0:
                block.split_edge(target)
            elif kind == 1:
                block.jump_to(target)
            elif kind == 2:
                block.split_before(block.terminator)
            elif (other := choose.choice(near or function.blocks)) is not function.entry:
                block.set_terminator(passmgr.ir.CondBr(function.arguments[0], target, other))
            function.remove_unreachable_blocks()


def random_nest(choose, depth, exits, names):
    """The blocks of a loop that is entered at the first, and that may also break out of the loops round it."""
    header, latch = (f"b{next(names)}" for _ in range(2))
    inner = random_nest(choose, depth - 1, [latch, header, *exits], names) if depth else []
    first = inner[0][0] if inner else latch
    return [(header, first, choose.choice([first, *exits])), *inner, (latch, header, exits[0])]


def test_loops_that_are_updated_on_the_spot_are_those_that_a_search_finds():
    """The test kit has the stage compare each update with a fresh result."""
    updated = 0
    for seed in range(80):
        choose = random.Random(seed)
        blocks = random_nest(choose, choose.randint(0, 3), ["end"], iter(range(99)))
        body = "".join(f"{name}:\n  br i1 %c, label %{a}, label %{b}\n" for name, a, b in blocks)
        text = f"define void @f(i1 %c) {{\n  br label %b0\n{body}end:\n  ret void\n}}"
        events = []

        class Events:
            @passmgr.hookimpl
            def passmgr_analysis_event(self, event, events=events):
                events.append(event.kind)

        optimize([Shake(seed=seed), Check, Shake(seed=-seed), Check], text, instruments=[Events()])
        updated += events.count("kept")
    assert updated > 80


def test_an_edit_that_keeps_near_its_loop_costs_no_search_for_loops():
    module = passmgr.parse(optimize(Check, NEST))
    assert PassManager([MoveHeader, Delete, Check], verify_analyses=True).run(module).misses["loops"] == 1
