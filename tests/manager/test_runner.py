import gc
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import structlog

import passmgr
from passmgr import FunctionPass, Instrument, ModulePass, PassError, PassManager, hookimpl
from passmgr.ir.internals import body_of
from passmgr.testing import optimize, run_passes
from tests.manager import samples

TEXT = samples.diamonds("f", "g", "h")


def run(pipeline, text=TEXT, **keywords):
    module = passmgr.parse(text)
    return module, PassManager(pipeline, plugins=[samples], **keywords).run(module)


class Diary(Instrument):
    def __init__(self):
        self.entries = []

    def receive(self, note):
        self.entries.append(note)

    @hookimpl
    def passmgr_after_pass(self, run):
        self.post((run.name, run.function and run.function.name, run.changed))

    @hookimpl
    def passmgr_pass_skipped(self, run, reason):
        self.post((run.name, run.function and run.function.name, reason))


def diary_of(pipeline, text):
    diary = Diary()
    run(pipeline, text, instruments=[diary])
    return diary.entries


def test_a_function_goes_through_a_whole_stage_before_the_next():
    order = [(name, function) for name, function, _ in diary_of("look,split,raw<x>,look", samples.diamonds("f", "g"))]
    assert order == [("look", "f"), ("split", "f"), ("look", "g"), ("split", "g"), ("raw", None), *order[:3:2]]


def test_the_report_says_whether_anything_changed():
    assert [run(pipeline)[1].changed for pipeline in ("", "look", "fold-one")] == [False, False, True]


@pytest.mark.parametrize(("pipeline", "folded"), [("fixpoint(fold-one)", 6), ("fixpoint<1>(fold-one)", 3)])
def test_a_fixpoint_repeats_up_to_its_limit(pipeline, folded):
    assert run(pipeline)[1].statistics["fold-one", "folded"] == folded


def test_a_fixpoint_skips_a_pass_that_has_just_seen_the_same_function():
    assert run("fixpoint(fold-one,look)", samples.diamonds("f"))[1].statistics["look", "runs"] == 2
    assert run("look,look", samples.diamonds("f"))[1].statistics["look", "runs"] == 2


def test_a_fixpoint_of_the_module_skips_a_stable_function():
    text = samples.diamonds("f") + "define void @stable() {\n  ret void\n}"
    functions = [function for name, function, _ in diary_of("fixpoint(fold-one,raw<x>)", text) if name == "fold-one"]
    assert functions == ["f", "stable", "f", "f"]


def test_optnone_functions_are_left_to_required_passes():
    text = samples.diamonds("f").replace(") {", ") noinline optnone {")
    assert diary_of("fold-one,print<size>", text) == [
        ("fold-one", "f", "the function is optnone"),
        ("print", "f", False),
    ]


def test_an_instrument_can_skip_a_pass():
    class NotG:
        @hookimpl
        def passmgr_skip_pass(self, run):
            return "asked to" if run.function.name == "g" else None

    assert run("fold-one", instruments=[NotG()], jobs=2)[1].statistics["fold-one", "folded"] == 2


def test_remarks_are_made_only_for_a_listener():
    assert run("fold-one")[1].remarks == []
    remark = run("fold-one", remarks=True)[1].remarks[0]
    assert remark == passmgr.Remark("passed", "fold-one", "f", "folded", "%a = add i32 %x, 0")


def test_a_pass_that_raises_is_named_with_its_own_traceback():
    with pytest.raises(PassError) as failure:
        run("fold-one,misbehave")
    error = failure.value
    assert (error.pass_name, error.plugin, error.function) == ("misbehave", "tests.manager.samples", "g")
    assert isinstance(error.__cause__, KeyError)
    assert 'raise KeyError("planted")' in str(error)
    assert "runner.py" not in str(error)


@pytest.mark.parametrize("verify_each", [False, True])
def test_invalid_ir_is_traced_to_the_pass_that_made_it(verify_each):
    class Witness:
        @hookimpl
        def passmgr_pass_failed(self, before, pipeline):
            self.saw = str(before), pipeline

    witness = Witness()
    with pytest.raises(PassError, match=r"pass 'misbehave' .* @g: it left invalid IR"):
        run("fold-one,misbehave<how=invalid>,split", verify_each=verify_each, instruments=[witness])
    assert witness.saw == (str(run("fold-one")[0].function("g")), "misbehave<how=invalid>")


def test_a_pass_that_trips_over_invalid_ir_is_not_blamed_for_it():
    class Victim(FunctionPass):
        name = "victim"

        def run(self, function, analyses):
            assert len(function.entry.instructions) == 3

    with pytest.raises(PassError, match="pass 'misbehave'"):
        run(["misbehave<how=invalid>", Victim])


@pytest.mark.parametrize("how", ["raise", "invalid"])
def test_keep_going_undoes_only_the_failed_pass(how):
    module, report = run(f"fold-one,misbehave<how={how}>,split", keep_going=True)
    assert str(module) == str(run("fold-one,split")[0])
    assert [(error.pass_name, error.function) for error in report.failures] == [("misbehave", "g")]


def test_a_module_pass_that_leaves_invalid_ir_is_named():
    class Breaker(ModulePass):
        name = "breaker"

        def run(self, module, analyses):
            samples.Misbehave(how="invalid").run(module.function("g"), analyses)

    with pytest.raises(PassError, match=r"pass 'breaker' .* the module: it left invalid IR"):
        run([Breaker, "split"], keep_going=True)


INVALID = TEXT + "define i32 @bad() {\n  %a = add i32 %b, 1\n  %b = add i32 1, 1\n  ret i32 %a\n}\n"


@pytest.mark.parametrize("pipeline", ["", "fold-one", "raw<x>", "misbehave"])
@pytest.mark.parametrize("jobs", [1, 2])
def test_bad_input_is_never_blamed_on_a_pass(pipeline, jobs):
    with pytest.raises(passmgr.VerifyError, match=r"<string>:41:3: error: in function @bad.*\n  %a = add"):
        run(pipeline, INVALID, jobs=jobs)
    with pytest.raises(passmgr.ParseError):
        run(pipeline, INVALID.replace("add i32 1", "ad i32 1"), jobs=jobs)


def test_verification_can_be_turned_off():
    assert run("fold-one", INVALID, verify=False)[1].changed


@pytest.mark.parametrize("enabled", [True, False])
def test_the_library_prints_nothing_and_leaves_the_collector_as_it_was(capfd, enabled):
    (gc.enable if enabled else gc.disable)()
    try:
        with pytest.raises(PassError):
            run("print<size>,fold-one,misbehave")
        assert gc.isenabled() == enabled
    finally:
        gc.enable()
    assert capfd.readouterr() == ("", "")


def test_a_manager_keeps_nothing_between_runs():
    manager = PassManager("look,fixpoint(fold-one)", plugins=[samples])
    assert manager.run(passmgr.parse(TEXT)) == manager.run(passmgr.parse(TEXT))


def test_events_go_to_a_structlog_logger():
    capture = structlog.testing.LogCapture()
    run("print<size>,fold-one", samples.diamonds("f"), log=structlog.wrap_logger(None, [capture]))
    assert [(entry["event"], entry.get("changed"), entry.get("reason")) for entry in capture.entries] == [
        ("pass started", None, None),
        ("analysis computed", None, None),
        ("pass finished", False, None),
        ("pass started", None, None),
        ("analysis dropped", None, "instructions changed"),
        ("pass finished", True, None),
    ]


def test_a_pass_sees_the_same_function_whether_or_not_it_was_written_out_before_its_stage():
    in_one_run = optimize("function(split),function(order)", TEXT, plugins=[samples])
    assert in_one_run == str(run_passes(samples.Order, optimize(samples.Split, TEXT))[0])


@pytest.mark.parametrize("share", ["manager", "pass"])
def test_threads_can_share_a_manager_or_a_pass(share):
    class Slow(FunctionPass):
        name = "slow"

        def run(self, function, analyses):
            time.sleep(0.001)
            self.count(function.name)

    slow = Slow()
    shared = PassManager(slow)

    def work(name):
        manager = shared if share == "manager" else PassManager(slow)
        return manager.run(passmgr.parse(samples.diamonds(name))).statistics

    names = [f"f{number}" for number in range(20)]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, names)) == [{("slow", name): 1} for name in names]


def test_the_finished_functions_of_a_large_module_go_back_to_text(monkeypatch):
    expected = passmgr.parse(TEXT)
    PassManager("default").run(expected)
    monkeypatch.setattr("passmgr.manager.execution.session._LARGE_MODULE", 0)
    module = passmgr.parse(TEXT)
    seen, *others = module.definitions
    entry = seen.entry
    PassManager("default").run(module)
    assert seen.entry is entry  # The caller has had its objects, so they stay.
    assert others and not any(body_of(function).is_parsed for function in others)
    assert str(module) == str(expected)


def test_a_failed_module_pass_is_shown_the_module_after_the_edits_and_renames_before_it():
    seen = []

    class Edit(passmgr.ModulePass):
        name = "edit"

        def run(self, module, analyses):
            seen.append(str(module))
            if len(seen) == 2:
                module.function("g").entry.first.name = "first"
            elif len(seen) == 3:
                module.rename(module.function("g"), "other")
            assert len(seen) < 4

    class Witness:
        @passmgr.hookimpl
        def passmgr_pass_failed(self, before):
            seen.append(str(before))

    text = "define void @f() {\n  call void @g()\n  ret void\n}\n"
    text += "define void @g() {\n  %a = alloca i8\n  ret void\n}\n"
    with pytest.raises(PassError):
        PassManager([Edit] * 4, instruments=[Witness()]).run(passmgr.parse(text))
    assert seen[-1] == seen[-2] and "call void @other()" in seen[-1] and "%first" in seen[-1]
