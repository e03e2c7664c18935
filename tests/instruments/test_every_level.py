"""The instruments on loops, on components and on pipelines that a module pass runs; and the hooks of plugins."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import passmgr
from passmgr.cli import main
from tests.manager import samples
from tests.manager.conftest import install  # noqa: F401
from tests.manager.test_cgscc import CYCLE, module_of
from tests.manager.test_loops import NEST

LEVELS = """
from passmgr import *
from tests.manager import test_cgscc, test_levels, test_loops

@hookimpl
def passmgr_passes():
    return [*test_loops.PASSES, test_cgscc.Fail, test_cgscc.Outline, test_levels.Runs, Note]

class Note(LoopPass):
    name = "note"
    def run(self, loop, analyses): self.remark("seen", at=loop.header)
"""
JUDGE = """
from passmgr import *

class Judge(Instrument):
    replay_flags = ("--forbid=mul",)
    def __init__(self, word): self.word = word
    def receive(self, note): print(*note)

    @hookimpl
    def passmgr_check_change(self, run, before, after):
        self.post((run.name, after.name, str(before) != str(after)))
        if str(after).count(self.word) > str(before).count(self.word):
            return f"it added a {self.word}"

@hookimpl
def passmgr_add_pipeline_arguments(parser): parser.add_argument("--forbid")

@hookimpl
def passmgr_pipeline_instruments(arguments): return [Judge(arguments.forbid)] if arguments.forbid else []
"""


@pytest.fixture
def levels(opt):
    Path("levels.py").write_text(LEVELS)
    Path("judge.py").write_text(JUDGE)
    flags = "-load-pass-plugin=levels.py", "-load-pass-plugin=judge.py", "--reproducer-dir=."
    return lambda *words, text=NEST: opt(*flags, *words, text=text)


def replay(errors, capsys):
    assert "A reproducer was written. " in errors
    assert main(shlex.split(errors.splitlines()[-1])[1:]) == 1
    return capsys.readouterr().err


def test_printing_and_remarks_name_the_loop(levels):
    errors = levels("-passes=note,move-header", "-print-changed", "-print-before=note", "-pass-remarks=note")[2]
    assert "*** IR Dump After loop() on f ***" in errors
    assert "; *** IR Dump Before note on loop %second in function f ***" in errors
    assert "*** IR Dump After move-header on loop %outer in function f ***" in errors
    assert "remark: in @f: seen [note]\n  %first\n" in errors


def test_printing_shows_a_component_and_what_it_added(levels):
    errors = levels("-passes=outline", "-print-changed", "-print-after-all", text=module_of(CYCLE))[2]
    assert re.search(r"After outline on \(., .\) \*\*\*\ndefine i32 @[ab]\(", errors)
    assert "+define internal i32 @leaf.part" in errors


@pytest.mark.parametrize(
    ("passes", "text", "last"),
    [
        ("move-header", NEST, "(2) move-header on loop %second in function f"),
        ("outline", module_of({"f": "g", "g": ""}), "(2) outline on (f)"),
        ("runs<fold-one>", samples.diamonds("g"), "(2) fold-one on g"),
    ],
    ids=["loop", "cgscc", "nested"],
)
def test_bisection_and_the_report_know_each_level(levels, passes, text, last):
    assert f"BISECT: NOT running pass {last}\n" in levels(f"-passes={passes}", "-opt-bisect-limit=1", text=text)[2]
    assert levels(f"-passes={passes}", "--report=r.html", "-time-passes", "-stats", "-v", text=text)[0] == 0
    assert last.split()[1] in Path("r.html").read_text()


@pytest.mark.parametrize(
    ("passes", "word", "verdict"),
    [
        ("move-header", "top.second", "'move-header' (from levels.py) on loop %second in function @f."),
        ("outline", "g.part", "'outline' (from levels.py) on the component (g)."),
        ("runs<dce,split>", "twin", f"'split' (from {samples.__file__}) on function @g."),
    ],
)
def test_bisect_finds_the_unit(levels, capsys, passes, word, verdict):
    Path("in.ll").write_text(NEST + samples.diamonds("g"))
    plugins = ["-load-pass-plugin=levels.py", f"-load-pass-plugin={samples.__file__}"]
    assert main(["bisect", *plugins, f"-passes={passes}", "--test", f"! grep -q {word} {{}}", "in.ll"]) == 0
    assert verdict in capsys.readouterr().out


@pytest.mark.parametrize("option", ["", "<quietly>"])
@pytest.mark.parametrize(
    ("passes", "text", "unit"),
    [("open,break", NEST, "loop %second in function @f"), ("fail", module_of(CYCLE), "the component (")],
    ids=["loop", "cgscc"],
)
def test_a_reproducer_fails_on_the_same_unit(levels, capsys, passes, text, unit, option):
    status, _, errors = levels(f"-passes={passes}{option}", text=text + samples.diamonds("other"))
    assert status == 1
    assert f"failed on {unit}" in replay(errors, capsys)
    assert "@other" not in next(Path().glob("passmgr-*.ll")).read_text()


@pytest.mark.parametrize("jobs", ["-j1", "-j2"])
def test_an_instrument_sees_each_change_at_each_level(levels, tool, jobs):
    tool("opt-22")
    passes = "-passes=look,fold-one,move-header,outline,llvm<instsimplify>"
    status, output, _ = levels(passes, "--forbid=xor", jobs, text=NEST + samples.diamonds("g"))
    assert status == 0
    seen = list(dict.fromkeys(output.splitlines()))
    assert seen[:5] == [f"{each} True" for each in ("loop f", "move-header f", "fold-one g", "outline f", "outline g")]
    assert "llvm g True" in seen


@pytest.mark.parametrize("jobs", ["-j1", "-j2"])
def test_a_rejected_change_fails_as_an_invalid_one_does(levels, capsys, jobs):
    text = samples.diamonds("f", "g")
    status, output, errors = levels("-passes=fold-one,split", "--forbid=mul", jobs, text=text)
    assert (status, output) == (1, "fold-one f True\nsplit f True\n")
    assert "failed on function @f: its change was rejected: it added a mul" in replay(errors, capsys)
    status, _, errors = levels("-passes=split", "--forbid=mul", "--keep-going", jobs, text=text)
    assert (status, errors.count("was put back")) == (0, 2)


def test_batch_takes_the_flags_of_the_pipeline_to_its_workers(levels):
    Path("in").mkdir()
    Path("in/a.ll").write_text(samples.diamonds("f"))
    words = ["batch", "in", "-o", "out", "-load-pass-plugin=judge.py", f"-load-pass-plugin={samples.__file__}"]
    assert main([*words, "-passes=split"]) == 0
    assert main([*words, "-passes=split", "--forbid=mul"]) == 1
    assert "it added a mul" in json.loads(Path("out/results.jsonl").read_text())["error"]


def test_a_plugins_flag_takes_the_place_of_a_newer_one_of_ours(opt):
    Path("mine.py").write_text(
        "from passmgr import *\n@hookimpl\ndef passmgr_add_arguments(parser): parser.add_argument('--O2', type=print)"
    )
    assert opt("-load-pass-plugin=mine.py", "-O2", "theirs") == (0, "theirs\n", "")


def test_a_plugin_adds_a_command(install, capsys):  # noqa: F811
    source = """
    @hookimpl
    def passmgr_commands(): return [Command("greet", "say hello", "greeter"), Command("lost", "", "nowhere")]
    def add_arguments(parser): parser.add_argument("--name")
    def run(arguments): print("hello", arguments.name); return 3
    """
    install("greeter", source)
    assert (main(["greet", "-name=you"]), main(["lost"])) == (3, 1)
    assert capsys.readouterr()[0] == "hello you\n"
    with pytest.raises(SystemExit):
        main(["--help"])
    assert "greet       say hello" in capsys.readouterr().out


def test_the_log_says_why_work_was_not_shared(opt):
    errors = opt("-passes=fold-one", "-j2", "--log-json", "-opt-bisect-limit=-1")[2]
    assert json.loads(errors.splitlines()[0]) == {
        "event": "ran serially",
        "level": "info",
        "function": None,
        "reason": "the instrument BisectLimit must see every function in one process",
    }


def test_a_spawned_worker_finds_a_pass_of_the_main_program(tmp_path, monkeypatch):
    (tmp_path / "program.py").write_text(
        "import os, passmgr\n"
        "class Where(passmgr.FunctionPass):\n"
        "    name = 'where'\n"
        "    def run(self, function, analyses): self.count('away', os.getppid() == int(os.environ['MAIN']))\n"
        "if __name__ == '__main__':\n"
        "    os.environ['MAIN'] = str(os.getpid())\n"
        f"    module = passmgr.parse({samples.diamonds('f', 'g')!r})\n"
        "    print(passmgr.PassManager(Where, jobs=2).run(module).statistics['where', 'away'])\n"
    )
    monkeypatch.setenv("PASSMGR_START_METHOD", "spawn")
    assert subprocess.check_output([sys.executable, tmp_path / "program.py"], text=True) == "2\n"


def test_bad_input_outside_bodies_is_not_blamed_on_a_module_pass():
    with pytest.raises(passmgr.VerifyError, match=r"<string>:2:1: error"):
        passmgr.PassManager(samples.Raw(text="x")).run(passmgr.parse("\n@g = common global i32 1\n"))
