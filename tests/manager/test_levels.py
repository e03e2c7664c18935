"""Wrapping passes to their levels, `default<O2>` and its kin, and names that users had first."""

import jsonschema
import pytest
import yaml

import passmgr
from passmgr import FunctionPass, ModuleAnalysis, ModulePass, Offer, PassError, PassManager, PipelineError, Registry
from passmgr.analyses import CallGraph
from passmgr.cli import main
from passmgr.manager.pipelines.schema import pipeline_schema
from tests.manager import samples
from tests.manager.test_cgscc import Mark, Visit
from tests.manager.test_loops import Check, Open

PLUGINS = [samples, Check, Open, Mark, Visit]


def text_of(pipeline, plugins=PLUGINS):
    text = PassManager(pipeline, plugins=plugins).pipeline
    assert PassManager(text, plugins=plugins).pipeline == text
    return text


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("check,open", "loop(check,open)"),
        ("dce,check,loop-mssa(open),dce", "dce,loop(check),loop(open),dce"),
        ("mark,visit,dce,check", "cgscc(mark,visit),function(dce,loop(check))"),
        ("cgscc(mark,dce,check,visit)", "cgscc(mark,function(dce,loop(check)),visit)"),
        ("cgscc(dce)", "cgscc(function(dce))"),
        ("cgscc(cgscc(mark))", "cgscc(mark)"),
        ("fixpoint<2>(check)", "loop(fixpoint<2>(check))"),
        ("fixpoint<2>(check,dce)", "fixpoint<2>(loop(check),dce)"),
        ("fixpoint<2>(mark,function(dce))", "cgscc(fixpoint<2>(mark,function(dce)))"),
        ("fixpoint<2>(mark,raw<x>)", "fixpoint<2>(cgscc(mark),raw<x>)"),
        ("devirt<1>(mark,dce)", "cgscc(devirt<1>(mark,function(dce)))"),
    ],
)
def test_a_pass_is_wrapped_to_its_level(written, meant):
    assert text_of(written) == meant


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("loop(dce)", "'dce' works on a function, so it cannot be inside loop"),
        ("function(mark)", "'mark' works on a component of the call graph, so it cannot be inside function"),
        ("cgscc(raw<x>)", "works on the module, so it cannot be inside cgscc"),
        ("loop", "'loop' needs passes to run"),
        ("default<O4>", "there are default<O1>"),
    ],
)
def test_a_pass_that_is_too_wide_is_refused(text, message):
    with pytest.raises(PipelineError, match=message):
        text_of(text)


def test_yaml_has_the_same_groups(tmp_path):
    document = "passes:\n- cgscc: [mark, {devirt: {limit: 2, passes: [{loop-mssa: check}]}}]\n- default: O1\n"
    (tmp_path / "p.yaml").write_text(document)
    assert text_of(tmp_path / "p.yaml") == text_of("cgscc(mark,devirt<2>(loop(check))),default<O1>")
    jsonschema.validate(yaml.safe_load(document), pipeline_schema(Registry(PLUGINS)))


def offering(*offers):
    class Plugin:
        @passmgr.hookimpl
        def passmgr_default_passes(self):
            return offers

    return [*PLUGINS, Plugin()]


def test_the_levels_have_extension_points_that_plain_default_lacks():
    points = ["pipeline-start", "peephole", "optimizer-last"]
    plugins = offering(
        *(Offer(point, f"tunable<label={point}>") for point in points),
        Offer("late-loop", "check"),
        Offer("inline", "mark"),
    )
    assert text_of("default", plugins) == text_of("default")
    text = text_of("default<O2>", plugins)
    marks = ["label=pipeline-start", "cgscc(", "mark", "label=peephole", "check", "label=optimizer-last"]
    assert sorted(marks, key=text.index) == marks
    assert text.endswith("tunable<label=optimizer-last>)")


def test_an_offer_may_be_for_some_levels_only():
    plugins = offering(Offer("optimize", "look", levels=("O3", "Os")), Offer("optimize", "split"))
    texts = [text_of(each, plugins) for each in ("default", "default<O1>", "default<O2>", "default<O3>", "default<Os>")]
    assert [("look" in text, "split" in text) for text in texts] == [(False, True)] * 3 + [(True, True)] * 2


def test_a_module_pass_that_is_offered_to_default_runs_in_the_levels_too():
    assert text_of("default<O2>", offering(Offer("optimize", "raw<x>"), Offer("inline", "mark"))).count("raw<x>") == 1


@pytest.mark.parametrize("level", ["O1", "O2", "O3", "Os"])
def test_a_level_is_also_a_flag(level, capsys):
    assert main(["opt", f"-{level}", "-print-pipeline-passes"]) == 0
    assert capsys.readouterr().out == text_of(f"default<{level}>") + "\n"


OURS = """
PASSMGR_KEEPS_NAMES = ()

class Depth(FunctionAnalysis):
    name = "depth"
    def run(self, function, analyses): return 1

class Fuse(FunctionPass):
    name = "fuse"
    requires = ("depth",)
    def run(self, function, analyses): self.count("ours", analyses["depth"])

@hookimpl
def passmgr_default_passes(): return [Offer("peephole", "fuse")]
"""
THEIRS = """
class Depth(FunctionAnalysis):
    name = "depth"
    def run(self, function, analyses): return 7

class Fuse(FunctionPass):
    name = "fuse"
    requires = ("depth",)
    def run(self, function, analyses): self.count("theirs", analyses["depth"])
"""


@pytest.mark.parametrize("how", ["installed first", "installed later", "in a file"])
def test_a_users_name_wins_and_ours_still_find_each_other(install, tmp_path, how):
    plugins = []
    if how == "installed first":
        install("a-user", THEIRS)
    install("newer", OURS)
    if how == "installed later":
        install("z-user", THEIRS)
    if how == "in a file":
        plugins = [tmp_path / "mine.py"]
        plugins[0].write_text("from passmgr import *\n" + THEIRS)

    def counted(pipeline):
        manager = PassManager(pipeline, plugins=plugins)
        assert not manager.warnings
        statistics = manager.run(passmgr.parse(samples.diamonds("f"))).statistics
        return {what: count for (name, what), count in statistics.items() if name == "fuse"}

    assert counted("fuse") == {"theirs": 7}
    assert counted("default<O2>") == counted(text_of("default<O2>", plugins)) == counted("newer.fuse") == {"ours": 1}


def test_a_users_callgraph_may_even_build_on_ours():
    class Mine(ModuleAnalysis):
        name = "direct-calls"
        requires = (CallGraph,)

        def run(self, module, analyses):
            return len(analyses[CallGraph].components)

    manager = PassManager("print<direct-calls>,print<passmgr.direct-calls>", plugins=[Mine])
    assert [each.result for each in manager.run(passmgr.parse(samples.diamonds("f"))).printed] == [
        "1",
        "@f calls nothing",
    ]


def test_a_users_pass_may_have_the_name_of_a_newer_group(tmp_path):
    class Mine(FunctionPass):
        name = "loop"

        class Options(passmgr.Options):
            passes: int = 0

    (tmp_path / "p.yaml").write_text("passes: [loop, {loop: {passes: 2}}, {loop: passes=3}, {loop: [check]}]")
    assert text_of(tmp_path / "p.yaml", [Mine, Check]) == "loop,loop<passes=2>,loop<passes=3>,loop(check)"


class Runs(ModulePass):
    name = "runs"
    raw_option = "passes"

    class Options(passmgr.Options):
        passes: str

    def run(self, module, analyses):
        self.count("changed", self.run_pipeline(self.options.passes, module.function("g")))


def test_a_module_pass_can_run_a_pipeline_on_a_function():
    module = passmgr.parse(samples.diamonds("f", "g"))
    report = PassManager(Runs(passes="fixpoint(fold-one),check"), plugins=PLUGINS).run(module)
    assert report.statistics == {("fold-one", "folded"): 2, ("runs", "changed"): 1}
    assert ["add" in str(function) for function in module.functions] == [True, False]


@pytest.mark.parametrize(
    ("passes", "message"),
    [("misbehave", "^pass 'misbehave' .* function @g"), ("raw<x>", "^pass 'runs' .* cannot run on")],
)
def test_a_failure_in_that_pipeline_names_the_right_pass(passes, message):
    with pytest.raises(PassError, match=message):
        PassManager(Runs(passes=passes), plugins=PLUGINS).run(passmgr.parse(samples.diamonds("f", "g")))
