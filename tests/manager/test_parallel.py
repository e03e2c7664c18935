import os
import subprocess
import sys

import psutil
import pytest

import passmgr
import passmgr.testing
from passmgr import FunctionPass, PassError, PassManager, WorkerError
from passmgr.ir import Attributes, Builder
from tests.manager import samples
from tests.manager.test_runner import Diary

TEXT = samples.diamonds("g", *(f"f{number}" for number in range(14))) + "!0 = !{}\n"
COMPUTED_GOTO = """
@table = constant ptr blockaddress(@jump, %2)
define i32 @jump(i32 %x) {
  %1 = add i32 %x, 0
  indirectbr ptr blockaddress(@jump, %2), [label %2]
2:
  ret i32 %1
}
define ptr @elsewhere() {
  ret ptr blockaddress(@jump, %2)
}
"""


def run(pipeline, jobs, text=TEXT, **keywords):
    module = passmgr.parse(text)
    report = PassManager(pipeline, plugins=[samples], jobs=jobs, **keywords).run(module)
    return str(module), report


def processes(report):
    return {int(name) for pass_name, name in report.statistics if pass_name == "where"}


@pytest.mark.parametrize(
    "pipeline",
    [
        "",
        "look,fixpoint(fold-one),look,print<size>",
        "function(split),function(order),raw<x>,split,order",
        "fixpoint(fold-one,raw<x>)",
        "trace,function(trace)",
        "fold-one,trace,add-globals",
        "fold-one,chatty,function(chatty)",
    ],
)
@pytest.mark.parametrize("watched", [False, True])
def test_everything_is_the_same_for_any_number_of_workers(pipeline, watched, capsys):
    results = []
    for jobs in 1, 3:
        diary = Diary()
        text, report = run(pipeline, jobs, instruments=[diary] * watched, remarks=watched)
        results.append((text, repr(report), diary.entries, capsys.readouterr()))
    assert results[0] == results[1]


def test_spawned_workers_give_the_same(monkeypatch, capsys):
    monkeypatch.setenv("PASSMGR_START_METHOD", "spawn")
    results = []
    for jobs in 1, 2:
        diary = Diary()
        text, report = run("where,split,fold-one,chatty", jobs, instruments=[diary], remarks=True)
        results.append((text, report.remarks, report.misses, diary.entries, capsys.readouterr()))
    assert results[0] == results[1]
    assert os.getpid() not in processes(report)


def test_spawned_workers_can_verify_with_no_passes(monkeypatch):
    monkeypatch.setenv("PASSMGR_START_METHOD", "spawn")
    assert run("", 2)[0] == run("", 1)[0]


def test_a_pass_that_a_spawned_worker_cannot_import_runs_in_the_main_process(monkeypatch):
    class Local(samples.Where):
        pass

    monkeypatch.setenv("PASSMGR_START_METHOD", "spawn")
    assert processes(run(Local, 2)[1]) == {os.getpid()}


def test_declarations_and_metadata_do_not_bring_the_work_back_to_the_main_process():
    report = run("where,trace", 2)[1]
    assert report.statistics["where", str(os.getpid())] == 2  # The first to declare each of two functions.


def test_a_small_module_and_a_stateful_pass_stay_in_one_process():
    class Stateful(samples.Where):
        parallel = False

    assert processes(run("where", None)[1]) == processes(run(Stateful, 2)[1]) == {os.getpid()}


def test_a_pass_that_keeps_state_without_saying_so_still_sees_every_function():
    class Collector(FunctionPass):
        name = "collector"

        def __init__(self):
            super().__init__()
            self.seen = []

        def run(self, function, analyses):
            self.seen.append(function.name)

    collector = Collector()
    run(collector, 2)
    assert collector.seen == [function.name for function in passmgr.parse(TEXT).functions]


def test_block_addresses_follow_their_blocks():
    text = run("fold-one", 2, TEXT + COMPUTED_GOTO)[0]
    assert text == run("fold-one", 1, TEXT + COMPUTED_GOTO)[0]
    assert text.count("blockaddress(@jump, %address.1)") == 3


@pytest.mark.parametrize(
    "overreach",
    [
        lambda function: function.set_attributes(Attributes(["nounwind"])),
        lambda function: Builder.at_start(function.module.function("g").entry).alloca(passmgr.ir.I8),
    ],
)
def test_a_pass_that_changes_more_than_its_function_loses_nothing(overreach):
    class Greedy(FunctionPass):
        name = "greedy"

        def run(self, function, analyses):
            overreach(function)

    assert run(Greedy, 2) == run(Greedy, 1)


def test_a_failure_in_a_worker_is_reported_as_in_one_process():
    with pytest.raises(PassError, match="@g") as failure:
        run("misbehave", 2)
    assert isinstance(failure.value.__cause__, KeyError)
    shared, alone = (run("misbehave,split", jobs, keep_going=True) for jobs in (2, 1))
    assert shared[0] == alone[0]
    assert [str(error) for error in shared[1].failures] == [str(error) for error in alone[1].failures]


def test_a_worker_that_dies_is_an_error_and_leaves_no_other():
    before = psutil.Process().children()
    with pytest.raises(WorkerError, match="died of signal 9"):
        run("misbehave<how=die>", 2)
    assert psutil.Process().children() == before


class Box:
    def __init__(self):
        self.count = 0


class Numbers(FunctionPass):
    name = "numbers"

    def __init__(self):
        super().__init__()
        self.box = Box()  # Its repr does not show what it holds.

    def run(self, function, analyses):
        self.box.count += 1
        function.entry.name = f"number{self.box.count}"


def test_state_inside_an_object_is_noticed_and_named():
    (alone, _), (shared, report) = run(Numbers, 1), run(Numbers, 2)
    assert alone == shared
    assert list(report.serial_reasons) == [
        "the pass 'numbers' keeps state in `self.box`; it should say `parallel = False`"
    ]


def test_each_function_that_comes_back_to_the_main_process_has_its_reason():
    assert run("trace", 2)[1].serial_reasons == {"it is the first to declare a function": 2}
    assert run("trace", 1)[1].serial_reasons == run("fold-one", 2)[1].serial_reasons == {}


def test_what_the_program_printed_before_a_fork_comes_out_once():
    program = f"import passmgr; print('once'); passmgr.PassManager('dce', jobs=2).run(passmgr.parse({TEXT!r}))"
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment, text=True) == "once\n"


@pytest.mark.parametrize("entries", ["[ 1, %a ], [ 1, %a ], [ 2, %b ]", "[ 1, %a ], [ 2, %b ], [ 1, %a ]"])
@pytest.mark.parametrize("pipeline", ["function(fold-one),function(reenter)", "cgscc(fold-one)"])
def test_a_phi_that_repeats_a_block_is_printed_alike_wherever_it_was_edited(entries, pipeline):
    class Reenter(FunctionPass):
        name = "reenter"

        def run(self, function, analyses):
            (phi,) = function.blocks[-1].phis
            phi.set_incoming(function.entry, phi.remove_incoming(function.entry))

    body = f"""(i32 %x) {{
    a:
      %y = add i32 %x, 0
      switch i32 %y, label %b [ i32 0, label %c  i32 1, label %c ]
    b:
      br label %c
    c:
      %r = phi i32 {entries}
      ret i32 %r
    }}
    """
    text = f"define i32 @f{body}define i32 @g{body}"
    results = {passmgr.testing.optimize(pipeline, text, plugins=[samples, Reenter], jobs=jobs) for jobs in (1, 2)}
    assert len(results) == 1
    assert ("[ 2, %b ], [ 1, %a ], [ 1, %a ]" if "reenter" in pipeline else entries) in results.pop()
