"""`passmgr-cc` and `passmgr-c++` take what clang takes."""

import os
import signal
import subprocess

import pytest


@pytest.mark.parametrize(
    ("words", "at"),
    [
        ("-O0", "start"),
        ("-O0 -g", "end"),
        ("-O2 -g -gsplit-dwarf", "start"),
        ("-O2 -flto=thin -fuse-ld=lld", "start"),
        ("-O2 -flto -fuse-ld=lld", "end"),
        ("-O0 -save-temps", "start"),
        ("-O1 -fno-integrated-as", "end"),
    ],
)
def test_compile_and_link_at_once(project, tool, words, at):
    tool("ld.lld-22")
    done = project.cc(*words.split(), "main.c", "value.c", flags=f"-passes=bump --at={at}")
    assert (done.stderr, project.output()) == ("", "4200\n")
    assert not list(project.temporary.iterdir())
    assert "split" not in words or (project.folder / "a-value.dwo").exists()


def test_standard_input_response_files_and_assembly(project):
    project.write(
        {"two words.s": ".data\n.globl five\nfive: .long 5\n", "words": '-x c - -x none "two words.s" main.c'}
    )
    project.cc("@words", "-Wl,-z,noexecstack", stdin="extern int five; int value(void) { return five + 4100; }")
    assert project.output() == "4205\n"


def test_other_outputs_and_targets(project):
    assert "#4200" in project.cc("--target=aarch64-linux-gnu", "-O1", "-S", "value.c", "-o-").stdout
    assert "return 4100" in project.cc("-E", "value.c").stdout
    assert project.cc("-MM", "value.c").stdout == "value.o: value.c\n"
    project.cc("-S", "-emit-llvm", "value.c")
    text = (project.folder / "value.ll").read_text()
    assert "ret i32 4200" in text and "optnone" in text
    assert project.cc("-c", "value.ll", flags="-passes=names").stdout == ""  # The passes do not run on it again.


def test_a_precompiled_header_in_cxx(project):
    project.write(
        {
            "a.hpp": 'extern "C" int printf(const char *, ...);\ninline int value() { throw 4100; }',
            "a.cpp": 'int main() { try { value(); } catch (int n) { printf("%d", n); } }',
        }
    )
    project.cc("-x", "c++-header", "a.hpp", "-o", "a.pch", compiler="passmgr-c++")
    project.cc("-include-pch", "a.pch", "a.cpp", compiler="passmgr-c++")
    assert project.output() == "4200"


@pytest.mark.parametrize("at", ["start", "end"])
def test_a_sanitizer_runs_once(project, at):
    project.write({"a.c": "int f(int *p) { return *p + 4100; }"})
    text = project.cc("-O1", "-fsanitize=address", "-S", "a.c", "-o-", flags=f"-passes=bump --at={at}").stdout
    assert "$4200" in text and text.count("callq\t__asan_report_load4") == 1
    assert str(project.temporary) not in text


@pytest.mark.parametrize("passes", ["bump", ""])
@pytest.mark.parametrize(
    "words", [("-Wall", "-Wnonsense", "-lm", "-c", "warns.c"), ("wrong.c", "warns.c"), ("value.c",), ("missing.c",)]
)
def test_diagnostics_are_clangs_own(project, words, passes):
    project.write({"warns.c": "int f(void) { int unused; return 4100; }", "wrong.c": "int f( {"})
    theirs = subprocess.run(["clang-22", *words], cwd=project.folder, capture_output=True, text=True)
    assert theirs.stderr
    assert project.cc(*words, flags=f"-passes={passes}", status=theirs.returncode).stderr == theirs.stderr


@pytest.mark.parametrize("flag", ["-Wall", "-Werror"])
def test_so_are_those_of_its_back_end(project, flag):
    project.write({"a.c": 'void f(int) __attribute__((warning("no")));\nvoid g(void) { f(4100); }'})
    words = (flag, "-S", "a.c")
    theirs = subprocess.run(["clang-22", *words], cwd=project.folder, capture_output=True, text=True)
    assert project.cc(*words, status=theirs.returncode).stderr == theirs.stderr
    assert theirs.returncode or "$4200" in (project.folder / "a.s").read_text()


def test_a_warning_that_the_passes_cause_names_the_source(project):
    source = 'void f(void) __attribute__((warning("no")));\nvoid g(void) { int n = 4100; if (n > 4150) f(); }'
    project.write({"a.c": source})
    message = project.cc("-O1", "-c", "a.c").stderr
    assert message.startswith("a.c: warning: call to 'f'") and message.endswith("]\n1 warning generated.\n")


def test_a_depfile_on_standard_output_and_a_compilation_database(project):
    assert project.cc("-c", "value.c", "-MD", "-MF", "-", "-MJ", "entry").stdout == "value.o: value.c\n"
    entry = (project.folder / "entry").read_text()
    assert '"file": "value.c"' in entry and "driver-only" not in entry


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_an_empty_pipeline_gives_clangs_own_object(project, level):
    project.run("clang-22", level, "-g", "-c", "main.c", "-o", "theirs.o")
    project.cc(level, "-g", "-c", "main.c", flags="")
    assert (project.folder / "main.o").read_bytes() == (project.folder / "theirs.o").read_bytes()


def test_the_passes_run_before_or_after_the_optimiser(project):
    project.write({"a.c": "static int part(void) { return 1; }\nint whole(void) { return part(); }"})
    assert project.cc("-O2", "-c", "a.c", flags="-passes=names").stdout == "sees part whole\n"
    assert project.cc("-O2", "-c", "a.c", flags="-passes=names --at end").stdout == "sees whole\n"


def test_thin_lto_stays_thin_when_the_passes_run_at_the_end(project):
    project.cc("-O1", "-flto=thin", "-c", "value.c", flags="-passes=bump --at=end")
    project.run("clang-22", "-O1", "-flto=thin", "-fuse-ld=lld", "-Wl,--thinlto-index-only", "-shared", "value.o")
    assert (project.folder / "value.o.thinlto.bc").exists()


def test_the_whole_program_leaves_the_files_of_a_unit_alone(project):
    flags = "--whole-program -passes=bump"
    assert "gcov" in project.cc("--coverage", "-c", "value.c", flags=flags, status=1).stderr
    project.cc("-fstack-usage", "main.c", "value.c", "-O1", "-c", flags=flags)
    project.cc("main.o", "value.o", flags=flags)
    assert "value" not in (project.folder / "main.su").read_text()


def test_probes_get_clangs_answers(project):
    project.write({"conftest.c": "int main(void) { return 0; }"})
    assert project.cc("conftest.c", flags="-passes=crash").stderr == ""
    assert project.cc("--version").stdout == project.run("clang-22", "--version").stdout


def test_a_failed_pass_names_the_source_and_leaves_a_reproducer_but_no_object(project):
    project.write({"value.o": "stale"})
    message = project.cc("-c", "value.c", flags="-passes=crash --reproducer-dir=out", status=1).stderr
    assert message.startswith("passmgr: error: value.c: ") and "oops" in message
    assert not (project.folder / "value.o").exists()
    assert "oops" in project.run("sh", "-c", message.splitlines()[-1], status=1).stderr


def test_a_clang_that_is_missing_or_too_old(project):
    assert "cannot find clang-99" in project.cc("-c", "value.c", flags="--clang clang-99", status=1).stderr
    project.write({"old": "#!/bin/sh\necho 'clang version 11.0.1' | tee /dev/stderr"})
    (project.folder / "old").chmod(0o755)
    assert "is clang 11" in project.cc("-c", "value.c", flags="--clang=./old", status=1).stderr
    assert "is clang 11" in project.build("--clang=./old", "true", status=1).stderr


@pytest.mark.parametrize("stop", [lambda pid: os.killpg(pid, signal.SIGINT), lambda pid: os.kill(pid, signal.SIGTERM)])
def test_stopping_leaves_nothing_behind(project, stop):
    before = set(project.folder.iterdir())
    command = ["passmgr", "build", "-load-pass-plugin=passes.py", "-passes=stall", "--", "passmgr-cc", "-c", "value.c"]
    with subprocess.Popen(
        command,
        cwd=project.folder,
        env=project.environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == b"stalled\n"
        stop(process.pid)
        assert b"Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode > 128
    assert {path.name for path in set(project.folder.iterdir()) - before} <= {"__pycache__"}
    assert not list(project.temporary.iterdir())
