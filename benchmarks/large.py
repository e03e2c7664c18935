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
_STATEMENT = " if( zLeft==zRight ) return 0;"
_EDITS = {"within a line": _STATEMENT, "that adds a line": "\n" + _STATEMENT}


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
    plain, peer = race((*ours, "-passes=default"), (*theirs, f"-passes={PEER}"), repeat=repeat)
    yield _row(f"`default`{label}", plain, peer)
    cached = *ours, "-passes=default", "--cache", folder / f"cache{label}"
    yield _row(f"`default`{label}, filling the cache", race(cached, repeat=1)[0], peer)
    for name, edit in _EDITS.items():
        _compiled(folder, source.replace(_FUNCTION, _FUNCTION + edit), flags)
        yield _row(f"`default`{label}, after an edit {name}", race(cached, repeat=1)[0], peer)


def _compiled(folder: Path, source: str, flags: list[str]) -> Path:
    (folder / "sqlite3.c").write_text(source)
    subprocess.run([*_CLANG.split(), *flags, "sqlite3.c"], cwd=folder, check=True)
    return folder / "sqlite3.ll"


def _row(job: str, ours: Cost, theirs: Cost) -> list[object]:
    ratio = ours.cpu_seconds / theirs.cpu_seconds
    return [job, ours.cpu_seconds, theirs.cpu_seconds, ratio, round(ours.megabytes), round(theirs.megabytes)]
