import os
import random

import pytest

import passmgr
from passmgr import CGSCCPass, PassError, PassManager
from passmgr.analyses import CallGraph
from passmgr.ir import I32, Attributes, Builder, ConstantInt
from passmgr.testing import analyze
from tests.manager import samples


def module_of(graph):
    """`{"f": "g *h"}` has f call g, and h through a local."""
    text = ""
    for name, callees in graph.items():
        text += f"define i32 @{name}(i32 %x) {{\n  %v0 = add i32 %x, 0\n"
        for n, callee in enumerate(callees.split()):
            target = f"@{callee}"
            if callee[0] == "*":
                text += f"  %s{n} = alloca ptr\n  store ptr @{callee[1:]}, ptr %s{n}\n  %p{n} = load ptr, ptr %s{n}\n"
                target = f"%p{n}"
            text += f"  %v{n + 1} = call i32 {target}(i32 %v{n})\n"
        text += f"  ret i32 %v{len(callees.split())}\n}}\n"
    return text


class Visit(CGSCCPass):
    name = "visit"
    adds_effects = False

    def run(self, component, analyses):
        print("+".join(sorted(function.name for function in component)))
        self.count(str(os.getpid()))


class Splice(CGSCCPass):
    """Inlines each one-block callee from outside the component, finished or not, and notes what it saw of it."""

    name = "splice"
    requires = (samples.Size,)
    adds_effects = False

    def run(self, component, analyses):
        for call in component.calls():
            callee = call.called_function
            if callee and callee not in component and analyses.of(callee)[samples.Size] < 12:
                self.count(f"{callee.name} has {len(component.module.users_of(callee))} users, {callee.attributes}")
                values = dict(zip(callee.arguments, call.arguments, strict=True))
                *body, ret = callee.entry.instructions
                for instruction in body:
                    values[instruction] = instruction.clone(values).insert_before(call)
                call.replace_with(values[ret.value])


class Mark(CGSCCPass):
    name = "mark"
    adds_effects = False

    def run(self, component, analyses):
        for function in component:
            if all(call.has_attribute("nounwind") for call in component.calls()):
                function.set_attributes(Attributes(["nounwind"]))


class Cut(CGSCCPass):
    """Removes the calls from b to a."""

    name = "cut"

    def run(self, component, analyses):
        for call in component.calls():
            if (call.function.name, call.callee.name) == ("b", "a"):
                call.replace_with(ConstantInt(I32, 0))


class Outline(CGSCCPass):
    """Gives each function a new helper."""

    name = "outline"

    def run(self, component, analyses):
        for function in component:
            helper = component.module.add_function(f"{function.name}.part", function.function_type)
            Builder.at_end(helper.add_block()).ret(helper.arguments[0])
            Builder.at_start(function.entry).call(helper, function.arguments)


class Sweep(CGSCCPass):
    """Removes the functions that nothing calls, wherever they are."""

    name = "sweep"
    parallel = False

    def run(self, component, analyses):
        for function in component.module.definitions:
            if function.name != "main" and not component.module.is_used(function):
                component.module.remove(function)


class Fail(CGSCCPass):
    name = "fail"

    class Options(passmgr.Options):
        quietly: bool = False

    def run(self, component, analyses):
        for function in component:
            if function.name == "b":
                function.set_attributes(Attributes(["cold"]))
                component.module.add_global("stray", I32)
                function.entry.instructions[0].insert_before(function.entry.terminator)
                assert self.options.quietly


PASSES = [samples, Visit, Splice, Mark, Cut, Outline, Sweep, Fail]
CYCLE = {"main": "a", "a": "b", "b": "a leaf", "leaf": ""}


@pytest.fixture
def run(capsys):
    def run(pipeline, graph, **keywords):
        module = passmgr.parse(module_of(graph))
        report = PassManager(pipeline, plugins=PASSES, **keywords).run(module)
        return capsys.readouterr().out.split(), module, report

    return run


def test_callees_come_first(run):
    assert run("visit", CYCLE)[0] == ["leaf", "a+b", "main"]


class CutHere(passmgr.FunctionPass):
    name = "cut-here"

    def run(self, function, analyses):
        for each in function.instructions():
            if function.name == "b" and each.opcode == "call":
                each.replace_with(0)


class Greet(passmgr.FunctionPass):
    name = "greet"
    adds_effects = False

    def run(self, function, analyses):
        print(f"<{function.name}>")


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_second_visit_runs_function_passes_only_where_something_is_new(capsys, jobs):
    def greeted(pipeline, graph):
        PassManager(pipeline, plugins=[*PASSES, Greet, CutHere], jobs=jobs).run(passmgr.parse(module_of(graph)))
        return " ".join(capsys.readouterr().out.split())

    assert greeted("cgscc(visit,cut,greet)", CYCLE) == "leaf <leaf> a+b b <b> a <a> main <main>"
    assert greeted("cgscc(visit,greet,cut)", {"a": "b", "b": "a"}) == "a+b <b> <a> b <b> a <a>"
    assert greeted("cgscc(visit,function(greet,cut-here))", {"a": "b", "b": "a"}) == "a+b <b> <a> b a"
    assert greeted("cgscc(mem2reg,greet)", {"f": "*g", "g": "h", "h": ""}) == "<f> <h> <g> <f>"


def test_a_long_chain_needs_no_deep_stack(run):
    chain = {f"f{n}": f"f{n + 1}" for n in range(1500)} | {"f1500": ""}
    assert run("visit", chain)[0] == list(reversed(chain))


@pytest.mark.parametrize("seed", range(10))
def test_components_are_those_of_mutual_reachability(seed):
    choose, names = random.Random(seed), [f"f{n}" for n in range(12)]
    graph = {name: choose.sample(names, choose.randint(0, 2)) for name in names}
    reach = {name: {name, *graph[name]} for name in names}
    for middle in names:
        reach = {name: seen | reach[middle] if middle in seen else seen for name, seen in reach.items()}
    done = set()
    for component in analyze(CallGraph, module_of({name: " ".join(graph[name]) for name in names})).components:
        first, members = component[0].name, {function.name for function in component}
        assert members == {name for name in reach[first] if first in reach[name]}
        assert reach[first] <= (done := done | members)
    assert done == set(names)


def test_the_graph_counts_calls():
    module = passmgr.parse(module_of({"f": "g g *g", "g": ""}))
    graph, (f, g) = analyze(CallGraph, module), module.functions
    assert (graph.callees(f), graph.callers(g), graph.call_count(g), graph.indirect_call_count(f)) == ([g], [f], 2, 1)
    assert CallGraph().format(graph) == "@g calls nothing\n@f calls @g (indirectly)"


def test_function_passes_finish_a_callee_before_its_caller_sees_it(run):
    module = run("cgscc(splice,fold-one)", {"main": "mid", "mid": "leaf", "leaf": ""})[1]
    assert [len(function.entry.instructions) for function in module.functions] == [1, 1, 1]


def test_a_component_that_falls_apart_is_visited_again_in_pieces(run):
    assert run("visit,cut", CYCLE)[0] == ["leaf", "a+b", "b", "a", "main"]
    assert run("cut,visit", CYCLE)[0] == ["leaf", "b", "a", "main"]


def test_an_uncovered_callee_is_finished_and_then_the_caller_visited_again(run):
    graph = {"main": "f", "f": "*late", "late": "leaf", "leaf": ""}
    assert run("cgscc(visit,mem2reg)", graph)[0] == ["f", "leaf", "late", "f", "main"]


def test_an_uncovered_cycle_becomes_one_component(run):
    assert run("cgscc(visit,mem2reg)", {"main": "f", "f": "*main"})[0] == ["f", "f+main"]


@pytest.mark.parametrize(("pipeline", "visits"), [("cgscc(visit,mem2reg)", 1), ("devirt<3>(visit,mem2reg)", 2)])
def test_devirt_repeats_while_calls_become_direct(run, pipeline, visits):
    assert run(pipeline, {"f": "leaf *leaf", "leaf": ""})[0].count("f") == visits


def test_a_new_function_is_visited_before_the_callers_but_not_by_its_maker(run):
    assert run("outline,visit", {"main": "f", "f": ""})[0] == ["f", "f.part", "main", "main.part"]


def test_removed_functions_are_not_visited(run):
    order, module, _ = run("splice,sweep,visit", {"main": "f", "f": "leaf", "leaf": "", "unused": "f"})
    assert order == ["leaf", "f", "main"]
    assert [function.name for function in module.functions] == ["main"]


def test_the_analyses_of_a_callee_are_computed_once(run, monkeypatch):
    computed, compute = [], samples.Size.run
    monkeypatch.setattr(samples.Size, "run", lambda *given: computed.append(given[1].name) or compute(*given))
    run("splice", {"a": "leaf", "b": "leaf", "leaf": ""})
    assert computed == ["leaf"]


@pytest.mark.parametrize("seed", range(6))
def test_everything_is_the_same_for_any_number_of_workers(run, seed, monkeypatch):
    choose, names = random.Random(seed), [f"f{n}" for n in range(14)]
    graph = {
        name: " ".join(choose.choice(["", "*"]) + each for each in choose.sample(names, choose.randint(0, 2)))
        for name in names
    }
    if seed == 0:
        monkeypatch.setenv("PASSMGR_START_METHOD", "spawn")
    results = []
    for jobs in 1, 2:
        order, module, report = run("cgscc(mem2reg,splice,mark,fold-one,visit)", graph, jobs=jobs, remarks=True)
        seen = {key: count for key, count in report.statistics.items() if key[0] != "visit"}
        results.append((order, str(module), seen, report.remarks, report.hits, report.misses))
    assert results[0] == results[1]
    assert {int(name) for pass_name, name in report.statistics if pass_name == "visit"} - {os.getpid()}


@pytest.mark.parametrize("pipeline", ["outline,splice", "splice,sweep"])
def test_passes_that_add_or_remove_functions_give_the_same_with_workers(run, pipeline):
    graph = {"main": "a b", "a": "x y", "b": "y", "x": "", "y": ""}
    alone, shared = (run(pipeline, graph, jobs=jobs) for jobs in (1, 2))
    assert str(alone[1]) == str(shared[1])
    assert shared[2].serial_reasons


@pytest.mark.parametrize("quietly", [False, True])
def test_a_failure_names_the_component_and_keep_going_undoes_it(run, quietly):
    with pytest.raises(PassError, match=r"pass 'fail' .* failed on the component \((a, b|b, a)\)"):
        run(f"fail<quietly={quietly}>", CYCLE)
    _, module, report = run(f"cgscc(fail<quietly={quietly}>,fold-one)", CYCLE, keep_going=True)
    assert len(report.failures) == 1
    assert str(module) == str(run("fold-one", CYCLE)[1])


def test_a_pass_that_edits_a_neighbour_without_saying_so_is_refused(run):
    class Meddle(CGSCCPass):
        name = "meddle"

        def run(self, component, analyses):
            Builder.at_start(component.module.function("a").entry).alloca(I32)

    with pytest.raises(PassError, match=r"changed @a from another component.* `parallel = False`"):
        run(Meddle, {"a": "", "b": ""})


def test_optnone_functions_are_not_handed_over(capsys):
    module = passmgr.parse(module_of(CYCLE).replace("@a(i32 %x)", "@a(i32 %x) noinline optnone"))
    PassManager(Visit).run(module)
    assert capsys.readouterr().out.split() == ["leaf", "b", "main"]
