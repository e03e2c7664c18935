"""Each odd input, and each place that cannot be written, gets one clear message, under caps on memory and time."""

import os
import resource
import subprocess
import sys

import pytest

from passmgr.cli import main
from tests.manager import samples

TEXT = samples.diamonds("f").encode()
ALIASES = "passes:\n  - &a0 dce\n" + "".join(
    f"  - &a{level + 1} {{function: {{passes: [{', '.join([f'*a{level}'] * 9)}]}}}}\n" for level in range(12)
)


@pytest.fixture
def opt(tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (600 << 20, 600 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    def run(words):
        command = ["sh", "-c", f'"$0" -m passmgr opt {words}', sys.executable]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, preexec_fn=cap)
        return done.returncode, done.stdout, done.stderr

    (tmp_path / "in.ll").write_bytes(TEXT)
    return run


@pytest.mark.parametrize(
    ("words", "data", "message"),
    [
        ("odd", TEXT[:62], "odd:4:"),
        ("odd", b"\x7fELF\x02\x01\0\0" + bytes(range(256)), "this is a binary file"),
        ("odd", b"#include <stdio.h>\nint main() {}\n", "this looks like source code"),
        ("odd", b"@g = external global " + b"[1 x " * 100_000, "nested more than 128 deep"),
        ("absent.ll", b"", "cannot read absent.ll: No such file"),
        ("in.ll --pipeline odd", ALIASES.encode(), "with its aliases expanded"),
        ("in.ll --pipeline /dev/zero", b"", "larger than the limit"),
    ],
    ids=["truncated", "binary", "C", "deep", "missing", "aliases", "endless"],
)
def test_bad_input(opt, tmp_path, words, data, message):
    (tmp_path / "odd").write_bytes(data)
    status, out, err = opt(words)
    assert (status, out, err.count("error: ")) == (1, "", 1)
    assert message in err


@pytest.mark.parametrize("words", ["huge", "< huge"])
def test_a_file_past_the_limit_is_refused_unread(opt, tmp_path, words):
    with open(tmp_path / "huge", "wb") as file:
        file.truncate((1 << 30) + 1)
    status, _, err = opt(words)
    assert status == 1
    assert err.endswith(" is larger than 1024 MiB, which is the limit\n")


def test_an_empty_file_is_an_empty_module(opt):
    assert opt("-passes=dce /dev/null") == (0, "", "")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("words", ["in.ll -o /dev/full", "in.ll > /dev/full", "--help > /dev/full"])
def test_a_full_disk(opt, words):
    status, _, err = opt(words)
    assert (status, err.count("\n")) == (1, 1)
    assert err.endswith("No space left on device\n")


def test_a_closed_standard_error_loses_only_what_would_go_there(opt):
    status, out, _ = opt("in.ll '-passes=print<domtree>' -stats -print-after-all 2>&-")
    assert (status, out) == opt("in.ll")[:2]


def test_a_pass_file_may_end_in_capitals(tmp_path):
    path = tmp_path / "MINE.PY"
    path.write_text("import passmgr\nclass Mine(passmgr.FunctionPass):\n  name = 'mine'\n  def run(self, f, a): pass\n")
    (tmp_path / "in.ll").write_text("define void @f() { ret void }")
    assert main(["opt", f"-load-pass-plugin={path}", "-passes=mine", "-disable-output", str(tmp_path / "in.ll")]) == 0
