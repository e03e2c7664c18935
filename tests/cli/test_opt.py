import json
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from passmgr.cli import main
from tests.manager import samples

PLUGIN = f"-load-pass-plugin={samples.__file__}"
COMMAND = [sys.executable, "-m", "passmgr", "opt"]
TEXT = samples.diamonds("f", "g")


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.ll").write_text(TEXT)


@pytest.fixture
def opt(capsys):
    def run(*words):
        try:
            status = main(["opt", PLUGIN, *words])
        except SystemExit as exit:
            status = exit.code
        return status, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    "words",
    [
        ["-passes=fold-one", "-S", "in.ll"],
        ["in.ll", "--passes", "fold-one", "-verify-each", "--S", "-o", "-"],
        ["-p", "fold-one", "-disable-verify", "-j2", "-o=-", "--", "in.ll"],
    ],
)
def test_opts_spellings(opt, words):
    status, out, err = opt(*words)
    assert (status, err) == (0, "")
    assert out.count("= add") == 2


def test_no_passes_copies_the_module_and_disable_output_writes_nothing(opt):
    assert opt("in.ll")[1].count("= add") == 4
    assert opt("in.ll", "-disable-output", "-o", "out.ll") == (0, "", "")
    assert os.listdir() == ["in.ll"]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["-pases=look"], 2, "unknown flag '-pases'; did you mean '--passes'?"),
        (["-optimize"], 2, "unknown flag '-optimize'"),
        (["-Oz"], 2, "the levels are -O1"),
        (["-mem2reg"], 2, "write -passes=mem2reg"),
        (["-passes=instcombine"], 1, "llvm<instcombine> runs"),
        (["-j", "0"], 2, "not a positive number"),
        (["--set=size"], 2, "ANALYSIS.OPTION=VALUE"),
        (["-passes=look", "--pipeline=p.yaml"], 2, "not allowed with"),
        (["other.ll"], 2, "unexpected argument"),
        (["-passes=look,lok"], 1, "-passes:1:6: error: unknown pass 'lok'; did you mean 'look'?\nlook,lok\n     ^"),
        (["--set=size.units=blocks"], 1, "--set:1:6: error: 'size' has no option 'units'"),
        (["--pipeline=absent.yaml"], 1, "passmgr: error: cannot read absent.yaml"),
        (["-passes=fold-one,misbehave"], 1, f"pass 'misbehave' (from {samples.__file__}) failed on function @g"),
    ],
)
def test_a_failed_run_says_why_and_leaves_the_output_as_it_was(opt, words, status, message):
    result = opt("in.ll", "-o", "in.ll", *words)
    assert result[0] == status
    assert message in result[2]
    assert Path("in.ll").read_text() == TEXT


def test_bad_input_is_located(opt):
    Path("in.ll").write_text(TEXT.replace("mul", "mull"))
    status, out, err = opt("in.ll")
    assert (status, out) == (1, "")
    assert err.startswith("in.ll:8:8: error: ")


def test_keep_going_warns_and_succeeds(opt):
    status, out, err = opt("in.ll", "-passes=misbehave", "--keep-going")
    assert (status, out) == (0, opt("in.ll")[1])
    assert err.startswith("passmgr: warning: pass 'misbehave'")


def test_print_goes_to_standard_error_or_to_json(opt):
    Path("p.yaml").write_text("analyses: {size: {unit: blocks}}\npasses: [print<size>]")
    words = "in.ll", "--pipeline=p.yaml", "-disable-output"
    assert opt(*words)[2].startswith("Printing analysis 'size' for function 'f':\n3\n")
    assert opt(*words, "--set", "size.unit=instructions", "--print-json=facts.jsonl") == (0, "", "")
    rows = [json.loads(line) for line in Path("facts.jsonl").read_text().splitlines()]
    assert rows == [{"function": name, "analysis": "size", "result": {"size": 7}} for name in "fg"]


def test_logging(opt):
    assert "pass finished" in opt("in.ll", "-passes=fold-one", "-v")[2]
    events = [json.loads(line) for line in opt("in.ll", "-passes=fold-one", "--log-json", "-j2")[2].splitlines()]
    assert [(event["function"], event.get("changed")) for event in events] == [
        ("f", None),
        ("f", True),
        ("g", None),
        ("g", True),
    ]


def test_a_plugin_adds_a_flag_and_an_instrument(opt):
    Path("shout.py").write_text(
        "from passmgr import Instrument, hookimpl\n"
        "class Shout(Instrument):\n"
        "    @hookimpl\n"
        "    def passmgr_before_pass(self, run): print(run.name.upper())\n"
        "@hookimpl\n"
        "def passmgr_add_arguments(parser): parser.add_argument('--shout', action='store_true')\n"
        "@hookimpl\n"
        "def passmgr_instruments(arguments): return [Shout()] * arguments.shout\n"
    )
    words = "in.ll", "-passes=look", "-disable-output", "--load-pass-plugin", "shout.py"
    assert opt(*words) == (0, "", "")
    assert opt("-shout", *words) == (0, "LOOK\nLOOK\n", "")


def test_default_runs_from_standard_input_without_heavy_imports():
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "-passes=default"]
    done = subprocess.run(command, input=TEXT, capture_output=True, text=True, check=True)
    assert "define i32 @g" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert not imported & {"pydantic", "structlog", "yaml", "multiprocessing", "jinja2"}


def test_a_closed_pipe_is_one_message():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "in.ll"], stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, "passmgr: error: cannot write to standard output: Broken pipe\n")


def test_running_out_of_room_leaves_the_old_file():
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    command = [sys.executable, "-B", *COMMAND[1:], "in.ll", "-o", "in.ll"]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=little_room)
    assert (done.returncode, done.stderr) == (1, "passmgr: error: cannot write in.ll: File too large\n")
    assert [path.read_text() for path in Path().iterdir()] == [TEXT]


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.parametrize("stop", ["ctrl-c", "kill"])
def test_stopping_leaves_no_worker_and_no_file(stop, method):
    command = [*COMMAND, PLUGIN, "-passes=misbehave<how=hang>", "-j2", "in.ll", "-o", "out.ll"]
    environment = {**os.environ, "PASSMGR_START_METHOD": method}
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        env=environment,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stderr.readline() == "hanging\n"
        assert len(psutil.Process(process.pid).children()) >= 2
        if stop == "kill":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGINT)
        # The workers hold the pipe too, so it ends only when they all have.
        rest = process.communicate(timeout=30)[1]
    assert (process.returncode, rest) == ((-9, "") if stop == "kill" else (130, "passmgr: interrupted\n"))
    assert os.listdir() == ["in.ll"]


@pytest.mark.parametrize(
    ("attributes", "is_terminal", "warns"),
    [("noinline optnone", True, True), ("noinline optnone", False, False), ("noinline", True, False)],
)
def test_a_person_is_told_when_every_function_is_optnone(opt, monkeypatch, attributes, is_terminal, warns):
    Path("in.ll").write_text(f"define void @f() {attributes} {{ ret void }}")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    status, _, errors = opt("in.ll", "-passes=dce")
    assert (status, "-disable-O0-optnone" in errors) == (0, warns)
