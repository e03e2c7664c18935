import subprocess
import sys

import pytest

HALVE = "@main:\n  read %n\n  brkpt !got\n  %half = 10 / %n\n  write %half\n  branch %half ? @main : @end\n"


@pytest.fixture
def command(tmp_path):
    (tmp_path / "p.ami").write_text(HALVE)

    def run(*words, stdin=b""):
        done = subprocess.run([sys.executable, "-m", "passmgr", *words], input=stdin, capture_output=True, cwd=tmp_path)
        return done.returncode, done.stdout.decode(), done.stderr.decode()

    return run


def test_it_reads_and_writes(command):
    assert command("run", "p.ami", stdin=b"\xef\xbb\xbf2\r\n-3\r\n11") == (0, "5\n-4\n0\n", "")


def test_a_bad_line_is_skipped_with_a_warning(command):
    status, output, errors = command("run", "p.ami", stdin=b"\xff\n20\n")
    assert (status, output) == (0, "0\n")
    assert "line 1 of the input is not a decimal integer" in errors


def test_a_run_error_keeps_the_output_and_names_the_place(command):
    assert command("run", "p.ami", stdin=b"5\n0\n") == (99, "2\n", "p.ami:4:3: error: division by zero\n")


def test_a_mistake_in_the_text_runs_nothing(command, tmp_path):
    (tmp_path / "p.ami").write_text("@main: write 1\nwrite")
    status, output, errors = command("run", "p.ami")
    assert (status, output) == (1, "")
    assert errors.startswith("p.ami:2:6: error: expected a number or a %register")


def test_breakpoints_show_the_registers(command):
    assert command("run", "--breakpoints", "p.ami", stdin=b"20") == (0, "0\n", "brkpt !got\n    %n = 20\n")


def test_opt_writes_ami_that_runs(command):
    assert command("opt", "-passes=default", "p.ami", "-o", "q.ami") == (0, "", "")
    assert command("run", "q.ami", stdin=b"2\n11\n") == (0, "5\n0\n", "")
