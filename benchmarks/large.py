"""SQLite in one process beside opt-22: from cold, and with the cache after an edit."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.levels import NO_VECTORISERS
from benchmarks.measure import PASSMGR, Cost, race, table
from benchmarks.programs import PEER

_CLANG = "clang-22 -w -O2 -Xclang -disable-llvm-passes -S -emit-llvm"
_FUNCTION = "SQLITE_API int sqlite3_stricmp(const char *zLeft, const char *zRight){"
_NEW_LINE = "\n  if( zLeft==zRight ) return 0;"
# Runs a command after making the second folder a copy of the first, so that each run finds the same cache.
_FROM_A_COPY = "sh", "-c", 'rm -rf "$1" && cp -r "$0" "$1" && shift && exec "$@"'


def report(folder: Path, repeat: int) -> None:
    if "SQLITE_SOURCE" not in os.environ:
        print("SQLite is left out: set SQLITE_SOURCE to its sqlite3.c")
        return
    source = Path(os.environ["SQLITE_SOURCE"]).read_text()
    header = ["Job", "CPU s", "opt-22, CPU s", "Ratio", "MB", "opt-22, MB"]
    table("SQLite", header, (row for flags in ([], ["-g"]) for row in _rows(folder, source, flags, repeat)))


def _rows(folder: Path, source: str, flags: list[str], repeat: int) -> Iterator[list[object]]:
    module, label = _compiled(folder, source, flags), "".join(f", `{flag}`" for flag in flags)
    files = module, "-o", folder / "out.ll"
    ours, theirs = (PASSMGR, "opt", "-j1", *files), ("opt-22", "-S", *NO_VECTORISERS, *files)
    if not flags:
        for passes, runs in ("verify", repeat), ("default<O2>", 1):
            costs = race((*ours, f"-passes={passes}"), (*theirs, f"-passes={passes}"), repeat=runs)
            yield _row(f"`{passes}`", *costs)
    default, matching = (*ours, "-passes=default"), (*theirs, f"-passes={PEER}")
    empty, filled, used = (folder / f"{name}{''.join(flags)}" for name in ("empty", "filled", "used"))
    empty.mkdir()
    cold = *_FROM_A_COPY, empty, filled, *default, "--cache", filled
    warm = *_FROM_A_COPY, filled, used, *default, "--cache", used
    plain, filling, peer = race(default, cold, matching, repeat=repeat)
    yield _row(f"`default`{label}", plain, peer)
    yield _row(f"`default`{label}, filling the cache", filling, peer)
    _compiled(folder, source.replace(_FUNCTION, _FUNCTION + _NEW_LINE), flags)
    yield _row(f"`default`{label}, after an edit", *race(warm, matching, repeat=repeat))


def _compiled(folder: Path, source: str, flags: list[str]) -> Path:
    (folder / "sqlite3.c").write_text(source)
    subprocess.run([*_CLANG.split(), *flags, "sqlite3.c"], cwd=folder, check=True)
    return folder / "sqlite3.ll"


def _row(job: str, ours: Cost, theirs: Cost) -> list[object]:
    ratio = ours.cpu_seconds / theirs.cpu_seconds
    return [job, ours.cpu_seconds, theirs.cpu_seconds, ratio, round(ours.megabytes), round(theirs.megabytes)]
