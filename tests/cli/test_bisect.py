import re
import shlex
import subprocess
from pathlib import Path

import pytest

from passmgr.cli import main
from tests.instruments import faulty
from tests.manager import samples

PLUGINS = [f"-load-pass-plugin={module.__file__}" for module in (samples, faulty)]
PROGRAMS = Path(__file__).parents[2] / "benchmarks/programs"
KEEPS_ADDITIONS = "test $(grep -c '= add' {}) -ge %d"


@pytest.fixture
def bisect(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "it's a $(folder)"
    folder.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    Path("in.ll").write_text(samples.diamonds("f", "g", "h"))

    def run(*words):
        try:
            status = main(["bisect", *PLUGINS, *words, "in.ll"])
        except SystemExit as exit:
            status = exit.code
        assert list(folder.iterdir()) == []
        return status, *capsys.readouterr()

    return run


@pytest.mark.parametrize(("additions", "function", "number"), [(6, "f", 1), (5, "f", 3), (4, "g", 4), (1, "h", 9)])
def test_it_finds_the_first_run_that_fails_the_test(bisect, additions, function, number):
    status, out, _ = bisect("--test", KEEPS_ADDITIONS % additions, "-passes=fold-one,look,fold-one")
    assert status == 0
    assert re.match(rf"The first bad pass is 'fold-one' \(from .*samples.py\) on function @{function}\.\n", out)
    assert f"passes with -opt-bisect-limit={number - 1} and fails with -opt-bisect-limit={number}." in out
    assert re.search(r"^-  %[ab] = add", out, re.MULTILINE)


def test_it_finds_a_module_pass(bisect):
    out = bisect("--test", "! grep -q @counter {}", "-passes=fold-one,reshape,fold-one")[1]
    assert "'reshape'" in out and "on the module." in out and "+@counter = " in out


def test_a_program_that_hangs_has_failed(bisect):
    status, out, _ = bisect("--test", "grep -q @g {} || sleep 60", "--timeout=2", "-passes=fold-one,reshape")
    assert status == 0
    assert "'reshape'" in out


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["--test", "true {}"], 1, "the test passes after the whole pipeline"),
        (["--test", "false {}"], 1, "the test fails before any pass is run"),
        (["--test", "test ! -e seen && touch seen {}", "-passes=look"], 1, "it must be repeatable"),
        (["--test", "true"], 2, "needs a {}"),
        (["--test", "true {}", "--timeout=0"], 2, "not a positive number"),
        (["--test", "true {}", "-passes=nonesuch"], 1, "unknown pass 'nonesuch'"),
        (["--test", "true {}", "-passes=refuse"], 1, "pass 'refuse'"),
    ],
)
def test_there_is_no_verdict_without_grounds(bisect, words, status, message):
    result = bisect(*words)
    assert result[:2] == (status, "")
    assert message in result[2]


def test_a_planted_miscompile_in_xxhash(bisect, tool):
    flags = ["-O2", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm", "-DXXH_NO_INLINE_HINTS"]
    subprocess.run([tool("clang-22"), *flags, PROGRAMS / "hash.c", "-o", "in.ll"], check=True)
    runner = [tool("lli-22"), "-O0", "-jit-kind=mcjit"]
    Path("expected").write_bytes(subprocess.run([*runner, "in.ll"], check=True, capture_output=True).stdout)
    test = f"{shlex.join(runner)} {{}} | cmp -s - expected"

    status, out, _ = bisect("--test", test, "-passes=mem2reg,miscompile<on=XXH64_avalanche>,simplifycfg,dce")
    assert status == 0
    assert re.match(r"The first bad pass is 'miscompile<on=XXH64_avalanche>' .* on function @XXH64_avalanche\.", out)
    assert re.search(r"^-  %\S+ = xor i64", out, re.MULTILINE) and re.search(r"^\+  %\S+ = or i64", out, re.MULTILINE)

    good, bad = re.findall(r"-opt-bisect-limit=\d+", out)
    for limit, expected in ((good, 0), (bad, 1)):
        pipeline = "-passes=mem2reg,miscompile<on=XXH64_avalanche>,simplifycfg,dce"
        assert main(["opt", *PLUGINS, pipeline, limit, "in.ll", "-o", "out.ll"]) == 0
        assert subprocess.run(test.replace("{}", "out.ll"), shell=True).returncode == expected
