"""`passmgr prove`, `--prove`, and the test kit."""

import json
import subprocess
import sys

import pytest
from passmgr_prove import Prover

import passmgr
from passmgr.testing import assert_proves, assert_refines, can_prove

SELECT = "define i1 @both(i1 %c, i1 %x) {\n  %r = select i1 %c, i1 %x, i1 false\n  ret i1 %r\n}\n"
AND = SELECT.replace("select i1 %c, i1 %x, i1 false", "and i1 %c, %x")
SUMS = "".join(f"define i8 @f{n}(i8 %x) {{\n  %y = add i8 %x, 0\n  ret i8 %x\n}}\n" for n in range(3))
LOOP = """
define i8 @f(i8 %n) {
entry:
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %j, %loop ]
  %dead = add i8 %i, 0
  %j = add i8 %i, 1
  %c = icmp ult i8 %j, %n
  br i1 %c, label %loop, label %end
end:
  ret i8 %j
}
"""
HASTY = """
from passmgr import FunctionPass
from passmgr.ir import And, Select

class Hasty(FunctionPass):
    name = "hasty"

    def run(self, function, analyses):
        for each in function.instructions():
            if isinstance(each, Select):
                each.replace_with(And(each.condition, each.if_true))
"""


@pytest.fixture
def run(tmp_path):
    def run(words, **files):
        for name, text in files.items():
            (tmp_path / name.replace("_", ".")).write_text(text)
        command = [sys.executable, "-m", "passmgr", *words.split()]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def fields(text, *names):
    return [tuple(json.loads(line)[name] for name in names) for line in text.splitlines()]


def test_one_file_has_src_and_tgt(run):
    done = run("prove a.ll", a_ll=SELECT.replace("both", "src") + AND.replace("both", "tgt"))
    assert done.returncode == 1
    assert done.stdout.startswith("@tgt: wrong: %r is poison, but was false")
    assert "%x = poison" in done.stdout and "The interpreter ran both" in done.stdout


def test_two_files_pair_functions_by_name(run):
    done = run("prove --json a.ll b.ll", a_ll=AND + SUMS, b_ll=SUMS.replace("%x, 0", "0, %x") + SELECT)
    assert done.returncode == 0
    assert fields(done.stdout, "function", "verdict") == [(name, "correct") for name in ("both", "f0", "f1", "f2")]


def test_a_file_without_a_pair_is_an_error(run):
    done = run("prove a.ll", a_ll=SELECT)
    assert done.returncode == 1 and "a.ll must define @src and @tgt" in done.stderr


def test_a_wrong_change_fails_the_run_and_leaves_a_reproducer(run, tmp_path):
    common = "opt --load-pass-plugin hasty.py -disable-output"
    done = run(f"{common} -passes=dce,hasty --prove-json=v --reproducer-dir=. a.ll", a_ll=SELECT, hasty_py=HASTY)
    assert done.returncode == 1
    assert all(part in done.stderr for part in ("hasty", "is poison, but was false", "0 correct, 0 bounded, 1 wrong"))
    assert fields((tmp_path / "v").read_text(), "pass", "function", "verdict") == [("hasty", "both", "wrong")]
    [reproducer] = [path for path in tmp_path.rglob("*.ll") if path.name != "a.ll"]
    assert "is poison" in run(f"{common} --run-reproducer --prove {reproducer.relative_to(tmp_path)}").stderr


def test_workers_give_the_same_lines(run, tmp_path):
    for jobs in "12":
        done = run(f"opt -passes=dce -j{jobs} --prove-json={jobs} -disable-output a.ll", a_ll=SUMS + LOOP)
        assert "prove: 3 correct, 1 bounded, 0 wrong, 0 unknown" in done.stderr
    assert (tmp_path / "1").read_text() == (tmp_path / "2").read_text()


def test_a_batch_gathers_the_verdicts_of_its_files(run, tmp_path):
    (tmp_path / "in").mkdir()
    for name in "abc":
        (tmp_path / "in" / f"{name}.ll").write_text(SUMS)
    done = run("batch in -o out -passes=dce --prove-json=v -j2")
    assert done.returncode == 0 and "prove: 9 correct" in done.stderr
    assert fields((tmp_path / "v").read_text(), "verdict") == [("correct",)] * 9


def test_a_listener_hears_each_verdict():
    heard = []
    prover = Prover(lambda name, function, result: heard.append((name, function, result.verdict)))
    report = passmgr.PassManager("dce", instruments=[prover]).run(passmgr.parse(LOOP))
    assert heard == [("dce", "f", "bounded")] and report.statistics["prove", "bounded"] == 1


def test_the_kit_accepts_only_a_proof():
    assert can_prove()
    assert_refines(AND, SELECT)
    with pytest.raises(AssertionError, match="is wrong: %r is poison, but was false"):
        assert_refines(SELECT, AND)
    with pytest.raises(AssertionError, match="is bounded: no loop takes more than 4 turns"):
        assert_proves("dce", LOOP)
    assert "%dead" not in assert_proves("dce", LOOP, allow_bounded=True)
