"""The examples that instrument or harden a program, each run on real C before and after, with and without -g."""

import subprocess
from pathlib import Path

import pytest

import passmgr

HERE = Path(__file__).parent
PROGRAM = r"""#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const greetings[] = {"good morning", "good night"};
static const struct { int code; char text[16]; } errors[] = {{1, "disk is full"}, {2, "no such user"}};

static int collatz(long n, int verbose, const char *label) {
  int steps = 0;
  for (; n != 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
  return steps;
}
static int longest(int limit, int verbose) {
  int best = 0;
  for (int n = 1; n < limit; n++) {
    int steps = collatz(n, verbose, "n");
    switch (steps % 3) { case 0: best += 2; break; case 1: continue; default: if (steps > best) best = steps; }
  }
  return best;
}
static int by_value(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
static int first(const void *a, const void *unused) { return *(const int *)a; }
int (*volatile chosen)(const void *, const void *) = first;

int main(int argc, char **argv) {
  const char *mode = argc > 1 ? argv[1] : "";
  int *numbers = malloc(4 * sizeof(int));
  for (int i = 0; i < 4; i++) numbers[i] = longest(40 - 7 * i, argc);
  qsort(numbers, 4, sizeof(int), by_value);
  if (!strcmp(mode, "overflow")) numbers[argc + 2] = 1;
  printf("%s %s %d %d\n", greetings[argc % 2], errors[argc % 2].text, chosen(numbers, 0), numbers[3]);
  free(numbers);
  return strcmp(mode, "dangling") ? 0 : numbers[argc];
}
"""


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    return done.returncode, done.stdout, done.stderr


@pytest.fixture(params=["-g0", "-g"])
def debug(request):
    return request.param


@pytest.fixture
def build(tool, tmp_path, monkeypatch, debug):
    """Compile the program through an example, and check that it still prints the same. Give the module and binary."""
    monkeypatch.chdir(tmp_path)
    clang = tool("clang-22")

    def through(example, passes, runtime=None):
        Path("a.c").write_text(PROGRAM)
        assert run(clang, "-w", "-O1", debug, "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm", "a.c")[0] == 0
        module = passmgr.read("a.ll")
        passmgr.PassManager(passes, plugins=[HERE / example], verify_each=True).run(module)
        passmgr.write(module, "b.ll")
        assert run(clang, "a.ll", "-o", "before") == (0, "", "")
        assert run(clang, "b.ll", *([HERE / "runtime" / runtime] if runtime else []), "-o", "after") == (0, "", "")
        assert run("./after")[:2] == run("./before")[:2] == (0, "good night no such user 20 38\n")
        return module

    return through


def test_edge_coverage_grows_with_a_new_path(build):
    build("edge_coverage.py", "edge-coverage,default", "coverage.c")
    same, again, more = (int(run("./after", mode)[2].split()[0]) for mode in ("plain", "simple", "overflow"))
    assert more > same == again > 20


def test_the_checker_reports_file_and_line(build, debug):
    build("check_accesses.py", "sroa,check-accesses,default", "accesses.c")
    overflow, dangling = ("a.c:30", "a.c:33") if debug == "-g" else ("main:0", "main:0")
    assert run("./after", "overflow") == (1, "", f"{overflow}: store out of bounds\n")
    assert run("./after", "dangling")[::2] == (1, f"{dangling}: load after free\n")


def test_no_string_is_left_in_the_binary(build):
    build("encrypt_strings.py", "encrypt-strings,default")
    for text in (b"good morning", b"disk is full", b"%s %s"):
        assert text in Path("before").read_bytes() and text not in Path("after").read_bytes()


def test_a_flattened_function_has_one_dispatcher(build):
    function = build("flatten.py", "sroa,flatten").function("longest")
    dispatcher = function.blocks[1]
    assert len(dispatcher.successors) == dispatcher.predecessor_count > 8
    assert all(block.predecessors == (dispatcher,) for block in dispatcher.successors)


def test_dead_arguments_go_unless_the_address_is_taken(build):
    module = build("dead_arguments.py", "sroa,dead-arguments")
    counts = {function.name: len(function.arguments) for function in module.definitions}
    assert counts == {"main": 2, "longest": 1, "collatz": 1, "by_value": 2, "first": 2}
