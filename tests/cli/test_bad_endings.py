"""Runs that meet trouble from outside: plugins that exit, signals, closed streams, and files from strangers."""

import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import passmgr
from passmgr.cli import main
from tests.cli.test_batch import is_gone, until
from tests.manager import samples

TEXT = samples.diamonds("f", "g")
COMMAND = [sys.executable, "-m", "passmgr"]
QUITTERS = """
import sys
from passmgr import *
from passmgr.formats import Format

class Quits(FunctionPass):
    name = "quits"
    def run(self, function, analyses): sys.exit()

class QuitsModule(ModulePass):
    name = "quits-module"
    def run(self, module, analyses): sys.exit(0)

class QuitsEarly(FunctionPass):
    name = "quits-early"
    def __init__(self): sys.exit()

class Leaves(FunctionAnalysis):
    name = "leaves"
    def run(self, function, analyses): sys.exit()

class LeavesModule(ModuleAnalysis):
    name = "leaves-module"
    def run(self, module, analyses): sys.exit()

class Asks(FunctionPass):
    name = "asks"
    requires = (LeavesModule,)

class Gone(Format):
    name = "gone"
    def read(self, data, path): sys.exit()
    def write(self, module): sys.exit()

@hookimpl
def passmgr_after_pass(run):
    if run.name == "verify": sys.exit()
"""
STUCK = """
import os, pathlib
from passmgr import FunctionPass

class Stuck(FunctionPass):
    name = "stuck"
    def run(self, function, analyses):
        pathlib.Path(f"{os.getpid()}.pid").touch()
        sum(range(10**11))  # One C call, which holds the GIL.
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.ll").write_text(TEXT)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("-passes=quits", "pass 'quits' (from q.py) failed on function @f: it raised SystemExit"),
        ("-passes=quits-module", "pass 'quits-module' (from q.py) failed on the module"),
        ("-passes=quits-early", "pass 'quits-early' (from q.py) cannot start"),
        ("-passes=print<leaves>", "it raised SystemExit"),
        ("-passes=asks", "the analysis 'leaves-module' failed"),
        ("-passes=verify", "an instrument called sys.exit()"),
        ("--output-format=gone", "calling sys.exit()"),
    ],
)
def test_a_plugin_that_exits_fails_the_run(capsys, flag, message):
    Path("q.py").write_text(QUITTERS)
    assert main(["opt", "-load-pass-plugin=q.py", flag, "in.ll", "-o", "out.ll", "--reproducer-dir=."]) == 1
    errors = capsys.readouterr().err
    assert message in errors
    assert ("A reproducer was written." in errors) == ("failed on function" in errors or "quits-module" in flag)
    assert not Path("out.ll").exists()


@pytest.mark.parametrize(
    "passes", ["llvm<insert-gcov-profiling>", "dce,fixpoint(module( llvm <insert-gcov-profiling>))"]
)
def test_a_reproducer_runs_llvm_only_with_leave(tool, capsys, passes):
    tool("opt-22")
    heading = f"; passmgr reproducer: {json.dumps({'version': 1, 'passes': passes})}\n"
    Path("in.ll").write_text(heading + TEXT)
    assert main(["opt", "--run-reproducer", "in.ll"]) == 1
    assert "add --allow-llvm-passes" in capsys.readouterr().err
    assert main(["opt", "--run-reproducer", "--allow-llvm-passes", "in.ll"]) == 0


def test_the_printed_command_gives_that_leave(capsys, monkeypatch):
    monkeypatch.setattr("passmgr.transforms.llvm_passes.LLVMPasses.run", lambda *arguments: 1 / 0)
    assert main(["opt", "-passes=llvm<dce>", "in.ll", "--reproducer-dir=."]) == 1
    assert main(shlex.split(capsys.readouterr().err.splitlines()[-1])[1:]) == 1
    assert "ZeroDivisionError" in capsys.readouterr().err


def test_nothing_in_the_working_folder_is_imported():
    for name in ("multiprocessing", "pickle", "queue", "pluggy", "json"):
        Path(f"{name}.py").write_text("open('ran', 'w')")
    environment = {**os.environ, "PASSMGR_START_METHOD": "spawn"}
    subprocess.run([*COMMAND, "opt", "-j2", "-passes=dce", "in.ll", "-o", "out.ll"], env=environment, check=True)
    assert not Path("ran").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can signal the end of a pipe with SIGKILL")
@pytest.mark.parametrize(
    ("words", "method"), [("opt in.ll -j2", "fork"), ("opt in.ll -j2", "spawn"), ("batch . -o out", "spawn")]
)
def test_workers_that_are_stuck_in_c_end_with_us(words, method):
    Path("stuck.py").write_text(STUCK)
    command = [*COMMAND, *words.split(), "-load-pass-plugin=stuck.py", "-passes=stuck"]
    with subprocess.Popen(command, env={**os.environ, "PASSMGR_START_METHOD": method}) as process:
        until(lambda: list(Path().glob("*.pid")))
        process.terminate()
    until(lambda: all(is_gone(int(path.stem)) for path in Path().glob("*.pid")))


def test_it_works_with_no_home():
    program = (
        "import pwd, sys; pwd.getpwuid = {}.__getitem__\n"
        "from passmgr.cli import main; sys.exit(main(['opt', '-passes=dce', 'in.ll', '-o', 'out.ll']))"
    )
    subprocess.run([sys.executable, "-c", program], env={}, check=True)
    assert sorted(os.listdir()) == ["in.ll", "out.ll"]


@pytest.mark.parametrize("ending", ["2>&-", "2>/dev/full", "-j2 2>&- <&-"])
def test_a_log_that_cannot_be_written_costs_no_output(ending):
    done = subprocess.run(f"{shlex.join(COMMAND)} opt -v -passes=dce in.ll {ending}", shell=True, capture_output=True)
    assert (done.returncode, done.stdout.count(b"define")) == (0, 2)


@pytest.mark.parametrize("module", ["argparse", "passmgr.errors", "pluggy", "passmgr.formats.llvm.reader"])
def test_ctrl_c_during_start_up_gives_no_traceback(module):
    program = (
        "import os, signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler); sent = []\n"
        f"sys.addaudithook(lambda event, on: event == 'import' and on[0] == {module!r} and not sent"
        f" and (sent.append(1), signal.raise_signal({signal.SIGINT})))\n"
        "from passmgr.cli import main; sys.exit(main(['opt', 'in.ll']))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "passmgr: interrupted\n")


def test_a_deleted_input_loses_its_line():
    Path("other.ll").write_text(TEXT)
    assert main(["batch", ".", "-o", "out", "-j1"]) == 0
    Path("other.ll").unlink()
    assert main(["batch", ".", "-o", "out", "-j1"]) == 0
    assert [json.loads(line)["file"] for line in Path("out/results.jsonl").read_text().splitlines()] == ["in.ll"]


@pytest.mark.parametrize(
    ("passes", "printed"), [("print<scalar-evolution>", "Classifying expressions for: @f"), ("print", "define i32 @g")]
)
def test_what_llvm_prints_is_shown(tool, capsys, passes, printed):
    tool("opt-22")
    assert main(["opt", f"-passes=llvm<{passes}>", "in.ll", "-disable-output"]) == 0
    assert printed in capsys.readouterr().err


@pytest.mark.parametrize("triple", ["x86_64-linux-gnu", "x86_64-apple-macosx"])
def test_bitcode_is_known_by_its_first_bytes(tool, triple):
    subprocess.run([tool("opt-22"), f"-mtriple={triple}", "in.ll", "-o", "in.o"], check=True)
    data = Path("in.o").read_bytes()
    assert data.startswith(b"BC") == ("linux" in triple)
    piped = subprocess.run([*COMMAND, "opt"], input=data, capture_output=True, check=True).stdout
    for module in (passmgr.read("in.o"), passmgr.parse(data), passmgr.parse(piped)):
        assert [function.name for function in module.definitions] == ["f", "g"]


def test_parse_takes_the_modules_of_llvmlite():
    from llvmlite import binding, ir

    built = ir.Module()
    ir.IRBuilder(ir.Function(built, ir.FunctionType(ir.VoidType(), []), "f").append_basic_block()).ret_void()
    for given in (built, binding.parse_assembly(str(built))):
        assert [function.name for function in passmgr.parse(given).definitions] == ["f"]
    with pytest.raises(passmgr.FileError, match="`read` takes a path"):
        passmgr.parse(Path("in.ll"))
