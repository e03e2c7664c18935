import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

import passmgr
from passmgr.cli.batching.results import Results

TRICKS = '''
import os, pathlib, signal, time
from passmgr import FunctionPass

class Tricks(FunctionPass):
    """Does what the function's name says."""
    name = "tricks"

    def run(self, function, analyses):
        print("chatter")
        note = pathlib.Path(__file__).with_name("stalled")
        if function.name == "hang" or (function.name == "stall_once" and not note.exists()):
            note.with_suffix(".new").write_text(f"{os.getpid()} {os.getppid()}")
            note.with_suffix(".new").rename(note)
            time.sleep(600)
        if function.name == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if function.name == "throw":
            raise ValueError("no")
'''
WITH_TRICKS = ["--load-pass-plugin=tricks.py", "-passes=tricks,dce"]


def module(name="f"):
    return f"define i32 @{name}(i32 %x) {{\n  %dead = add i32 %x, 1\n  ret i32 %x\n}}\n"


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Folder:
    def __init__(self, root):
        self.root = root
        self.results = root / "out/results.jsonl"
        (root / "tricks.py").write_text(TRICKS)

    def add(self, files):
        for name, text in files.items():
            (self.root / "in" / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / "in" / name).write_text(text)

    def start(self, *words, **keywords):
        command = [sys.executable, "-m", "passmgr", "batch", "in", "-o", "out", *words]
        return subprocess.Popen(command, cwd=self.root, **{"stderr": subprocess.PIPE, "text": True} | keywords)

    def run(self, *words, **keywords):
        process = self.start(*words, **keywords)
        errors = process.communicate()[1]
        assert "Traceback" not in errors
        return process.returncode, errors

    def rows(self):
        return [json.loads(line) for line in self.results.read_text().splitlines()]

    def statuses(self):
        return [(row["file"], row["status"]) for row in self.rows()]

    def stalled(self, batch=None):
        """Wait for a pass to stall, and give the ids of its process and of that one's parent."""
        until(lambda: (self.root / "stalled").exists() or batch.poll() is not None)
        assert (self.root / "stalled").exists(), batch.stderr.read()
        return map(int, (self.root / "stalled").read_text().split())


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def test_outputs_mirror_the_inputs(folder):
    odd = os.fsdecode(b"caf\xe9.ll")
    folder.add({"b.ll": module(), "deep/a.ami": "@m: %x = 1 + 2\nwrite 3", odd: module(), "notes.txt": "no module"})
    assert folder.run("-passes=dce,print<domtree>") == (0, "3 ok; see out/results.jsonl\n")
    assert folder.statuses() == [("b.ll", "ok"), (odd, "ok"), ("deep/a.ami", "ok")]
    expected = passmgr.parse(module())
    passmgr.PassManager("dce").run(expected)
    assert (folder.root / "out/b.ll").read_text() == str(expected)
    assert (folder.root / "out/deep/a.ami").read_text() == "@m:\n    write 3\n    exit\n"
    row = folder.rows()[0]
    assert row["counts"] == {"functions": 1, "instructions_before": 2, "instructions_after": 1}
    assert row["statistics"] == {"dce: instructions removed": 1}
    assert (row["version"], row["printed"][0]["analysis"]) == (1, "domtree")
    assert "(3 from an earlier run)" in folder.run("-passes=dce,print<domtree>")[1]


def test_bad_files_do_not_stop_the_rest(folder):
    folder.add({f"{name}.ll": module(name) for name in ("die", "hang", "throw", "well")} | {"bad.ll": "\nnonsense"})
    (folder.root / "in/lost.ll").symlink_to("nowhere")
    os.mkfifo(folder.root / "in/pipe.ll")
    status, errors = folder.run(*WITH_TRICKS, "--timeout=3", "-j1")
    assert status == 1
    assert dict(folder.statuses()) == {
        **dict.fromkeys(["bad.ll", "lost.ll", "pipe.ll", "throw.ll"], "error"),
        "die.ll": "crash",
        "hang.ll": "timeout",
        "well.ll": "ok",
    }
    assert "in/bad.ll:2:1: error: " in errors
    assert "in/die.ll: crash: the worker process died of signal 9" in errors
    assert sorted(os.listdir(folder.root / "out")) == ["results.jsonl", "well.ll"]
    assert is_gone(next(folder.stalled()))

    folder.add({"hang.ll": module()})
    assert "(4 from an earlier run)" in folder.run(*WITH_TRICKS, "--timeout=3")[1]
    assert "(2 from an earlier run)" in folder.run(*WITH_TRICKS, "--retry-failed")[1]


def test_a_longer_limit_gives_a_file_another_try(folder):
    folder.add({"a.ll": module("stall_once")})
    assert folder.run(*WITH_TRICKS, "--timeout=0.001")[0] == 1
    (folder.root / "stalled").touch()
    assert "1 timeout (1 from an earlier run)" in folder.run(*WITH_TRICKS, "--timeout=0.001")[1]
    assert folder.run(*WITH_TRICKS)[0] == 0


def test_only_what_changed_is_done_again(folder):
    folder.add({f"{name}.ll": module() for name in "abcd"})
    folder.run("-passes=dce", "-j1")
    folder.add({"a.ll": module("g"), "b.ll": "broken"})
    (folder.root / "out/c.ll").unlink()
    assert "3 ok, 1 error (1 from an earlier run)" in folder.run("-passes=dce", "-j1")[1]
    assert sorted(os.listdir(folder.root / "out")) == ["a.ll", "c.ll", "d.ll", "results.jsonl"]
    assert "@g" in (folder.root / "out/a.ll").read_text()
    assert "earlier run" not in folder.run("-passes=verify", "-j1")[1]
    assert len(folder.rows()) == 4


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_batch_leaves_no_process_and_resumes(folder, stop):
    folder.add({"a.ll": module(), "b.ll": module("stall_once"), "c.ll": module()})
    process = folder.start(*WITH_TRICKS, "-j1", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    worker, _ = folder.stalled(process)
    until(lambda: folder.results.exists() and folder.results.read_text())
    assert folder.run(*WITH_TRICKS) == (1, "passmgr: error: another batch is writing to out\n")
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[1]
    until(lambda: is_gone(worker))
    with folder.results.open("a") as file:
        file.write('{"version": 1, "fi')
    assert "3 ok (1 from an earlier run)" in folder.run(*WITH_TRICKS)[1]
    assert folder.statuses() == [("a.ll", "ok"), ("b.ll", "ok"), ("c.ll", "ok")]


STORED = '{"version": 1, "file": "old.ll", "status": "crash", "seconds": 0.5, "error": "x", "job": "0", "more": [1]}'


def test_stored_lines_of_version_1_are_kept(folder):
    folder.results.parent.mkdir()
    folder.results.write_bytes(f"\ufeff{STORED}\r\n\r\n".encode())
    Results(str(folder.results.parent))
    assert folder.rows() == [json.loads(STORED)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (STORED.replace("1", "2", 1), "results.jsonl:1:1: error: this result has version 2"),
        (f"{STORED}\nmy notes", "results.jsonl:2:1: error: this is not a line of JSON"),
        ('{"loss": 3}\n', "results.jsonl:1:1: error: this is not a result line"),
    ],
)
def test_other_results_are_left_alone(folder, text, message):
    folder.add({"a.ll": module()})
    folder.results.parent.mkdir()
    folder.results.write_text(text)
    status, errors = folder.run("-passes=dce")
    assert (status, folder.results.read_text()) == (1, text)
    assert message in errors


def test_folders_that_overlap(folder):
    folder.add({"a.ll": module()})
    assert "would be overwritten" in folder.run("-passes=dce", "-o", "in")[1]
    for _ in range(2):
        assert folder.run("-passes=dce", "-o", "in/out")[1].startswith("1 ok")
    assert (folder.root / "in/a.ll").read_text() == module()


def test_a_bad_pipeline_is_refused_at_once(folder):
    folder.add({"a.ll": module()})
    assert folder.run("-passes=dcee")[0] == 1
    assert not (folder.root / "out").exists()


def test_a_terminal_shows_progress(folder):
    import pty
    import termios

    folder.add({"a.ll": module(), "b.ll": module()})
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    assert folder.start("-passes=dce", "-j1", stderr=theirs).wait() == 0
    os.close(theirs)
    shown = b""
    while b"2 ok" not in shown:
        shown += os.read(ours, 4096)
    os.close(ours)
    assert b"2/2" in shown


@pytest.fixture
def cluster(tmp_path):
    """The address of a scheduler on loopback, and its two workers by process id."""
    from distributed import Client

    def start(*words):
        local = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0", "--scheduler-file=dask.json"]
        command = [sys.executable, "-m", "dask", *words, *local]
        environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(tmp_path)}
        return subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.DEVNULL)

    processes = [start("scheduler", "--port=0"), *(start("worker", "--no-nanny", "--nthreads=1") for _ in range(2))]
    try:
        until((tmp_path / "dask.json").exists)
        with Client(scheduler_file=str(tmp_path / "dask.json")) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        yield address, {process.pid: process for process in processes[1:]}
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_on_a_cluster(folder, cluster):
    address, workers = cluster
    good = {f"{number:02}.ll": module("stall_once" if number == 9 else "f") for number in range(30)}
    folder.add(good | {"bad.ll": "nonsense", "die.ll": module("die")})

    # A plugin that is installed only where the command runs.
    installed = folder.root / "site/only_here-1.0.dist-info"
    installed.mkdir(parents=True)
    (installed / "METADATA").write_text("Metadata-Version: 2.1\nName: only-here\nVersion: 1.0\n")
    (installed / "entry_points.txt").write_text("[passmgr]\ntricks = tricks\n")
    (installed.parent / "tricks.py").write_text(TRICKS)
    environment = os.environ | {"PYTHONPATH": str(installed.parent)}
    status, errors = folder.run("-passes=tricks", "--scheduler", address, env=environment)
    assert (status, errors.count("it lacks the plugin only-here")) == (1, 2)
    assert not os.listdir(folder.root / "out")

    process = folder.start(*WITH_TRICKS, "--scheduler", address)
    child, worker = folder.stalled(process)
    workers[worker].kill()
    assert "30 ok, 1 crash, 1 error" in process.communicate()[1]
    assert folder.statuses() == [*((name, "ok") for name in good), ("bad.ll", "error"), ("die.ll", "crash")]
    assert all("%dead" not in (folder.root / "out" / name).read_text() for name in good)
    until(lambda: is_gone(child))
