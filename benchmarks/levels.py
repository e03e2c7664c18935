"""The programs through `default<O2>` and `default<Os>`, beside opt-22 at the same level with its vectorisers off."""

from __future__ import annotations

import subprocess
from pathlib import Path
from statistics import median

from benchmarks.executed import count_executed, count_static, link
from benchmarks.measure import PASSMGR, table
from benchmarks.programs import emit

NO_VECTORISERS = "-vectorize-loops=false", "-vectorize-slp=false"
# A program runs for less time than it takes to start, so this times `main` alone, in milliseconds.
_DRIVER = r"""
#include <stdio.h>
#include <time.h>
int __real_main(int, char **);
int __wrap_main(int count, char **words) {
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  int status = __real_main(count, words);
  clock_gettime(CLOCK_MONOTONIC, &end);
  fprintf(stderr, "\n%f", (end.tv_sec - start.tv_sec) * 1e3 + (end.tv_nsec - start.tv_nsec) / 1e6);
  return status;
}
"""


def report(folder: Path, repeat: int) -> None:
    header = ["Program", "Executed / opt", "Size / opt", "Runs, ms", "After opt-22, ms", "Size / opt at `Os`"]
    table("The levels", header, (_compare(module, repeat) for module in emit(folder)))


def _compare(module: Path, repeat: int) -> list[object]:
    ours, theirs = _optimised(module, "O2")
    mine, peer = count_executed(ours), count_executed(theirs)
    if mine.output != peer.output:
        raise SystemExit(f"{module.name} prints something else once optimised")
    size = count_static(ours) / count_static(theirs)
    programs = _compiled(ours), _compiled(theirs)
    rounds = [list(map(_milliseconds, programs)) for _ in range(50 * repeat)]
    small, peer_small = map(count_static, _optimised(module, "Os"))
    milliseconds = map(median, zip(*rounds, strict=True))
    return [module.name, mine.executed / peer.executed, size, *milliseconds, small / peer_small]


def _optimised(module: Path, level: str) -> tuple[Path, Path]:
    ours, theirs, passes = module.with_stem("ours"), module.with_stem("theirs"), f"-passes=default<{level}>"
    subprocess.run([PASSMGR, "opt", passes, module, "-o", ours], check=True)
    subprocess.run(["opt-22", "-S", passes, *NO_VECTORISERS, module, "-o", theirs], check=True)
    return ours, theirs


def _compiled(module: Path) -> Path:
    code, program = module.with_suffix(".o"), module.with_suffix("")
    subprocess.run(["llc-22", "-O2", "-relocation-model=pic", "-filetype=obj", module, "-o", code], check=True)
    (driver := module.with_name("driver.c")).write_text(_DRIVER)
    link(module, program, code, driver, "-Wl,--wrap=main")
    return program


def _milliseconds(program: Path) -> float:
    return float(subprocess.run([program], capture_output=True, check=True).stderr.split()[-1])
