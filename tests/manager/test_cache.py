import random

import pytest

import passmgr
from passmgr import AnalysisError, FunctionAnalysis, FunctionPass, ModulePass, PassError, PassManager, PipelineError
from passmgr.analyses import Dominators, Loops, PostDominators
from passmgr.ir import Builder, CondBr, Phi
from passmgr.testing import analyze, run_passes
from tests.manager import samples
from tests.manager.samples import Edges, Forks, Size, TotalSize


def as_pass(run, *requires, base=FunctionPass):
    return type("Inline", (base,), {"name": "inline", "requires": requires, "run": lambda self, *given: run(*given)})


def run(passes, *names, **keywords):
    return run_passes(passes, samples.diamonds(*names or "f"), plugins=[samples], **keywords)[1]


def add_instruction(function):
    Builder.at_start(function.entry).add(function.arguments[0], 1)


def test_a_result_is_computed_once():
    report = run("look,look")
    assert report.misses == {"edges": 1, "forks": 1, "size": 1}
    assert (report.hits["forks"], report.hits["size"]) == (1, 1)


def test_an_edit_of_instructions_spares_what_reads_only_the_graph():
    report = run("look,fold-one,look")
    assert report.misses == {"edges": 1, "forks": 1, "size": 2}
    assert report.drops == {("size", "instructions changed"): 1}


def test_a_result_is_dropped_with_what_it_requires():
    assert run("look,split").drops == {
        ("edges", "the control-flow graph changed"): 1,
        ("forks", "the control-flow graph changed, and it requires edges"): 1,
        ("size", "the control-flow graph changed"): 1,
    }


def test_a_result_is_fresh_in_the_middle_of_a_pass():
    sizes = []

    def grow(function, analyses):
        for _ in range(3):
            sizes.append(analyses[Size])
            add_instruction(function)

    run(as_pass(grow, Size))
    assert sizes == [7, 8, 9]


def test_a_kept_result_is_reused_until_the_next_edit():
    def swap(function, analyses):
        function.entry.instructions[0].set_flags(["nsw"])
        analyses.keep(Size)

    assert run(["look", as_pass(swap), "look"]).misses["size"] == 1
    assert run(["look", as_pass(swap), "fold-one,look"]).misses["size"] == 2


def test_a_result_that_an_earlier_pass_broke_cannot_be_kept():
    keeper = as_pass(lambda function, analyses: analyses.keep(Size))
    assert run(["look,fold-one", keeper, "look"]).statistics["look", "size"] == 7 + 6


def test_keeping_a_wrong_result_is_blamed_on_the_pass():
    def lie(function, analyses):
        add_instruction(function)
        analyses.keep("size")

    with pytest.raises(PassError, match=r"pass 'inline' .* @f: it kept 'size', but a fresh result differs"):
        run(["look", as_pass(lie), "look"])


def test_an_analysis_checks_its_own_results_only_when_asked():
    class Wrong(Size):
        name = "wrong"

        def verify(self, result):
            raise AnalysisError("ill formed")

    asker = as_pass(lambda function, analyses: analyses[Wrong], Wrong)
    assert PassManager(asker).run(passmgr.parse(samples.diamonds("f"))).misses == {"wrong": 1}
    with pytest.raises(PassError, match="ill formed"):
        run(asker)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda function, analyses: analyses[Edges], "asked for Edges without declaring it"),
        (lambda function, analyses: analyses.of(function.module.function("g")), "need a ModuleAnalysis"),
    ],
)
def test_a_pass_gets_only_what_it_declared(ask, message):
    with pytest.raises(PassError, match=message):
        run(as_pass(ask, Forks), "f", "g")


def test_an_analysis_may_not_edit():
    class Meddler(FunctionAnalysis):
        name = "meddler"

        def run(self, function, analyses):
            add_instruction(function)

    with pytest.raises(AnalysisError, match="changed the IR"):
        analyze(Meddler, samples.diamonds("f"))


def test_cycles_and_missing_providers_are_refused_before_anything_runs():
    class Hen(FunctionAnalysis):
        name, requires = "hen", ("egg",)

    class Egg(FunctionAnalysis):
        name, requires = "egg", (Hen,)

    with pytest.raises(PipelineError, match="'hen' requires the analysis 'egg', which no plugin provides"):
        PassManager(as_pass(None, Hen))
    with pytest.raises(PipelineError, match="hen -> egg -> hen"):
        PassManager(as_pass(None, Hen), plugins=[Egg])


def test_function_passes_see_the_module_as_it_stood_when_their_stage_began():
    seen = []
    watch = as_pass(lambda function, analyses: seen.append(analyses[TotalSize]), TotalSize)
    report = run(["fold-one", watch, "function()", watch, "function()", watch], "f", "g")
    assert seen == [14, 14, 12, 12, 12, 12]
    assert report.misses["total-size"] == 2


def test_a_module_pass_sees_its_own_edits():
    seen = []

    def grow(module, analyses):
        for function in module.definitions:
            add_instruction(function)
            seen.append((analyses.of(function)[Size], analyses[TotalSize]))

    run(as_pass(grow, Size, TotalSize, base=ModulePass), "f", "g")
    assert seen == [(8, 15), (8, 16)]


def test_settings_reach_the_analysis():
    assert run("print<size>", settings={"size": {"unit": "blocks"}}).printed == [passmgr.Printed("size", "f", "3")]


def edit_at_random(function, rng):
    """One edit that leaves the function valid. Only the entry defines values that other blocks use."""
    x, c = function.arguments
    block = rng.choice(function.blocks)
    target = rng.choice(function.blocks[1:] or [None])
    match rng.randrange(11):
        case 0:
            Builder.before(block.terminator).add(x, rng.randrange(9))
        case 1 if len(block.instructions) > 1:
            block.instructions[0].replace_with(x)
        case 2 if len(block.instructions) > 1 and not isinstance(block.instructions[0], Phi):
            block.instructions[0].set_operand(1, x)
        case 3 if block.successors:
            block.split_edge(rng.choice(block.successors))
        case 4:
            block.split_before(block.terminator)
        case 5 if block.successors and target:
            block.retarget(rng.choice(block.successors), target)
        case 6 if block.successors:
            block.jump_to(rng.choice(block.successors))
        case 7 | 8 if target:
            block.set_terminator(CondBr(c, target, rng.choice(function.blocks[1:])))
        case 9:
            function.remove_unreachable_blocks()
        case 10 if block.single_predecessor not in (None, block) and len(block.single_predecessor.successors) == 1:
            block.merge_into_predecessor()


class Listing(FunctionAnalysis):
    name = "listing"

    def run(self, function, analyses):
        return str(function)


@pytest.mark.parametrize("seed", range(12))
def test_no_cached_result_ever_differs_from_a_fresh_one(seed):
    rng = random.Random(seed)
    kinds = (Dominators, PostDominators, Loops, Edges, Forks, Size, Listing)

    def wander(function, analyses):
        for _ in range(30):
            if rng.random() < 0.5:
                edit_at_random(function, rng)
            else:
                kind = rng.choice(kinds)
                assert kind().same(analyses[kind], analyze(kind, function)), kind.name

    text = "define i32 @f(i32 %x, i1 %c) {\n  br i1 %c, label %a, label %b\na:\n  br label %b\nb:\n  ret i32 %x\n}"
    report = run_passes([as_pass(wander, *kinds)] * 4, text)[1]
    assert report.hits
    assert report.drops
