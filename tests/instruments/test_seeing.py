import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import passmgr
from passmgr import instruments
from passmgr.instruments import BisectLimit, PrintChanges, PrintIR, PrintStatistics, TimePasses
from passmgr.instruments.timing import Span, _own_times
from tests.manager import samples

NUMBERED = """
define i32 @f(i32 %0) {
  %2 = add i32 %0, 0
  %3 = mul i32 %2, 3
  %4 = mul i32 %3, 5
  br label %5
5:
  ret i32 %4
}
"""


def dumps(text):
    return re.findall(r"\*\*\* IR Dump (.*) \*\*\*", text)


def changed_lines(text):
    return [line for line in text.splitlines() if line.startswith(("+", "-"))]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("-print-before=look", ["Before look on f", "Before look on g"]),
        ("-print-after=look,fold-one -filter-print-funcs=g", ["After fold-one on g", "After look on g"]),
        ("-print-after=look --print-after fold-one -filter-print-funcs=@f", ["After fold-one on f", "After look on f"]),
        ("-print-before-all -filter-print-funcs=f,h", ["Before fold-one on f", "Before look on f"]),
        ("-print-after-all", ["After fold-one on f", "After look on f", "After fold-one on g", "After look on g"]),
        ("-print-after=dce", []),
        ("-print-changed", ["After fold-one on f", "After fold-one on g"]),
        ("-print-changed=quiet -filter-print-funcs=g", ["After fold-one on g"]),
        ("-print-changed=diff -filter-print-funcs=g", ["After fold-one on g"]),
    ],
)
def test_what_is_printed(opt, flags, expected):
    status, out, err = opt("-passes=fold-one,look", *flags.split())
    assert (status, out, dumps(err)) == (0, "", expected)


def test_dumps_are_the_ir_on_each_side_of_the_pass(opt):
    err = opt("-passes=fold-one", "-print-before-all", "-print-after-all", text=samples.diamonds("f"))[2]
    _, before, after = re.split(r"; \*\*\*.*\n", err)
    assert [str(passmgr.parse(text)).count("= add") for text in (before, after)] == [2, 1]


def test_a_module_pass_shows_the_module_or_the_chosen_functions(opt):
    assert "@counter = " in opt("-passes=reshape", "-print-after-all")[2]
    err = opt("-passes=reshape", "-print-before-all", "-filter-print-funcs=g")[2]
    assert dumps(err) == ["Before reshape on [module]"]
    assert "@g(" in err and "@f(" not in err


def test_a_misspelt_pass_is_refused(opt):
    status, _, err = opt("-passes=look", "-print-after=lok")
    assert status == 1
    assert "unknown pass 'lok'; did you mean 'look'?" in err


def test_renumbering_is_no_change(opt):
    assert changed_lines(opt("-passes=fold-one", "-print-changed", text=NUMBERED)[2]) == [
        "-  %2 = add i32 %0, 0",
        "-  %3 = mul i32 %2, 3",
        "+  %3 = mul i32 %0, 3",
    ]


def test_a_new_value_takes_no_number_that_meant_another():
    class Replace(passmgr.FunctionPass):
        name = "replace"

        def run(self, function, analyses):
            old = function.entry.instructions[0]
            old.replace_with(passmgr.ir.Builder.before(old).sub(function.arguments[0], 7))

    shown = io.StringIO()
    passmgr.PassManager(Replace, instruments=[PrintChanges(file=shown)]).run(passmgr.parse(NUMBERED))
    assert changed_lines(shown.getvalue())[2:] == ["+  %6 = sub i32 %0, 7", "+  %3 = mul i32 %6, 3"]


def test_a_module_pass_gets_a_diff_for_each_part_that_it_changed(opt):
    err = opt("-passes=reshape", "-print-changed", text=samples.diamonds("f", "g", "h"))[2]
    assert dumps(err) == ["After reshape on [module]", "After reshape on f", "After reshape on g"]
    assert changed_lines(err)[:3] == [
        "+@counter = internal global i32 0",
        "+  store i32 1, ptr @counter",
        "-define i32 @g(i32 %x, i1 %c) {",
    ]


@pytest.mark.parametrize(
    ("flag", "terminal", "no_color", "colored"),
    [
        ("-print-changed", True, "", True),
        ("-print-changed", False, "", False),
        ("-print-changed", True, "1", False),
        ("-print-changed=cdiff", False, "", True),
        ("-print-changed=diff", True, "", False),
    ],
)
def test_color(opt, monkeypatch, flag, terminal, no_color, colored):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("NO_COLOR", no_color)
    err = opt("-passes=fold-one", flag)[2]
    assert ("\x1b[31m-  %a = add i32 %x, 0\x1b[0m\n" in err) == ("\x1b" in err) == colored


def test_the_pipeline_is_printed_and_not_run(opt):
    words = "-passes=fixpoint(crash),tunable<eager>", "-print-pipeline-passes"
    assert opt(*words, text="not IR") == (0, "fixpoint<8>(crash),tunable<eager>\n", "")


def test_remarks_are_chosen_by_kind_and_pass(opt):
    def remarks(*flags):
        return opt("-passes=comment,fold-one", *flags, text=samples.diamonds("f"))[2].splitlines()

    assert remarks("-pass-remarks=ld-o") == ["remark: in @f: folded [fold-one]", "  %a = add i32 %x, 0"]
    assert remarks("-pass-remarks=^one") == []
    assert len(remarks("-pass-remarks=comment|fold")) == 4
    assert remarks("-pass-remarks-missed=.*")[::2] == ["remark: in @f: missed in f [comment, missed]"]
    assert remarks("-pass-remarks-analysis=.*")[::2] == ["remark: in @f: analysis in f [comment, analysis]"]
    assert "'(' is not a regular expression" in remarks("-pass-remarks=(")[0]


def test_statistics_count_hits_misses_and_drops(opt):
    rows = [line.split() for line in opt("-passes=look,fold-one,look", "-stats")[2].splitlines()]
    assert ["2", "fold-one", "-", "folded"] in rows
    assert rows[-4:] == [
        ["hits", "misses", "dropped", "analysis", "cache"],
        ["2", "2", "0", "edges"],
        ["2", "2", "0", "forks"],
        ["0", "4", "2", "size"],
    ]


@pytest.mark.parametrize("jobs", ["-j1", "-j2"])
def test_each_pass_and_analysis_is_timed(opt, jobs):
    err = opt("-passes=look,fold-one,look", "-time-passes", jobs)[2]
    runs = {name: int(count) for count, name in re.findall(r"% +(\d+)  (.*)", err)}
    assert runs == {"look": 4, "fold-one": 2, "edges (analysis)": 2, "forks (analysis)": 2, "size (analysis)": 4}


def test_no_time_is_counted_twice():
    spans = [("first", 1, 0, 1), ("inner", 1, 3, 4), ("outer", 1, 2, 6), ("elsewhere", 2, 2, 4), ("second", 1, 1, 11)]
    times = _own_times([Span("pass", name, "f", *when) for name, *when in spans])
    assert list(times.values()) == [1, 1, 3, 2, 6]


@pytest.mark.parametrize(
    ("flags", "path"),
    [("-time-trace", "out.time-trace"), ("-time-trace -o a.ll", "a.ll.time-trace"), ("-time-trace-file=t -j2", "t")],
)
def test_the_trace(opt, flags, path):
    assert opt("-passes=look", *flags.split()) == (0, "", "")
    whole, *spans = [event for event in json.loads(Path(path).read_text())["traceEvents"] if event["ph"] == "X"]
    assert [(span["name"], span["args"]["detail"]) for span in spans if span["cat"] == "pass"] == [
        ("look", "f"),
        ("look", "g"),
    ]
    assert all(0 <= span["ts"] <= span["ts"] + span["dur"] <= whole["dur"] for span in spans)
    assert all((span["tid"] == whole["tid"]) != ("-j2" in flags) for span in spans)


def test_a_file_that_cannot_be_written_is_an_error_that_hides_no_other(opt):
    assert opt("-passes=look", "--report=no/page.html") == (
        1,
        "",
        "passmgr: error: cannot write no/page.html: No such file or directory\n",
    )
    err = opt("-passes=refuse", "-time-trace-file=no/trace")[2]
    assert "a tool is missing" in err and "cannot write no/trace" in err


def test_the_bisection_limit(opt):
    err = opt("-passes=fold-one,verify,fold-one", "-opt-bisect-limit=3", "-stats", "-j2")[2]
    lines = err.splitlines()
    assert [re.sub(r" on \w", "", line) for line in lines[:4]] == [
        *(f"BISECT: running pass ({number}) fold-one" for number in (1, 2, 3)),
        "BISECT: NOT running pass (4) fold-one",
    ]
    assert "3 fold-one - folded" in lines
    assert "NOT" not in opt("-passes=fold-one", "-opt-bisect-limit", "-1")[2]
    assert "BISECT: running" not in opt("-passes=fold-one", "-opt-bisect-limit=0")[2]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_change_no_byte(opt, monkeypatch, method):
    monkeypatch.setenv("PASSMGR_START_METHOD", method)
    flags = "-print-before-all -print-after-all -print-changed -stats -pass-remarks=. -pass-remarks-missed=."
    words = ["-passes=comment,split,fixpoint(fold-one,look),reshape,trace,order", *flags.split()]
    text = samples.diamonds("f", "g", "h", "i") + NUMBERED.replace("@f", "@n").replace("5:", "b:").replace("%5", "%b")
    text = text.replace("(i32 %0) {", "(i32 %0) {\nstart:").replace("%2", "%1")
    alone = opt(*words, "-j1", text=text)
    assert alone[0] == 0
    assert opt(*words, "-j2", text=text) == alone


def test_a_program_gives_a_stream_and_may_run_again(monkeypatch, capsys):
    monkeypatch.setenv("PASSMGR_START_METHOD", "spawn")
    shown = io.StringIO()
    watching = [PrintIR(after="where", functions="g", file=shown), PrintStatistics(file=shown), TimePasses(file=shown)]
    report = passmgr.PassManager(samples.Where, instruments=watching, jobs=2).run(
        passmgr.parse(samples.diamonds("f", "g"))
    )
    assert ("where", str(os.getpid())) not in report.statistics
    assert dumps(shown.getvalue()) == ["After where on g"]
    assert "Statistics Collected" in shown.getvalue() and "timing report" in shown.getvalue()

    manager = passmgr.PassManager(samples.FoldOne, instruments=[BisectLimit(1, file=shown)])
    for _ in range(2):
        assert manager.run(passmgr.parse(samples.diamonds("f", "g"))).statistics["fold-one", "folded"] == 1
    assert capsys.readouterr() == ("", "")


def test_unused_instruments_are_not_imported():
    program = "import sys; from passmgr.cli import main; main(['opt', '-passes=dce']); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], input="", capture_output=True, text=True).stdout.split()
    ours = {name.removeprefix("passmgr.instruments.") for name in modules if name.startswith("passmgr.instruments.")}
    assert ours == {"output", "plugin", "reproducers"}
    assert not {"jinja2", "difflib", "pydantic"} & set(modules)
    assert all(issubclass(getattr(instruments, name), passmgr.Instrument) for name in instruments.__all__)


def test_mangled_names_are_spelled_out_and_can_be_filtered_by(opt):
    text = samples.diamonds("f", "_ZN2ns3addIiEET_S1_c")
    for name in ("add", "ns::add", "int ns::add<int>(int, char)"):
        shown = opt("-passes=comment", "-print-after-all", f"-filter-print-funcs={name}", text=text)[2]
        assert shown.count("define ") == 1 and "@_ZN2ns3add" in shown
    assert "(int ns::add<int>(int, char))" in opt("-passes=comment", "-pass-remarks=.", text=text)[2]
    failure = opt("-passes=crash<on=_ZN2ns3addIiEET_S1_c>", "--reproducer-dir=.", text=text)[2]
    assert "@_ZN2ns3addIiEET_S1_c (int ns::add<int>(int, char))" in failure
