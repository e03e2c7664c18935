"""Takes static archives apart and puts them together, with the `ar` that goes with clang."""

from __future__ import annotations

import contextlib
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from passmgr.toolchain.driver import ToolchainError, run, tool_beside, write_response_file


def is_archive(path: Path) -> bool:
    return first_bytes(path) in (b"!<arch>\n", b"!<thin>\n")


def first_bytes(path: Path) -> bytes:
    """Enough to tell what kind of file it is; nothing if it is no file."""
    if not os.path.isfile(path):
        return b""
    with path.open("rb") as file:
        return file.read(8)


def unpack(archive: Path, folder: Path, clang: str) -> list[Path]:
    """Each member as a file, in order. Members may share a name, so a later one goes in a folder of its own."""
    names = os.fsdecode(_ar(clang, "t", archive)).splitlines()
    if first_bytes(archive) == b"!<thin>\n":
        return list(map(Path, names))
    archive, total, seen, members = archive.absolute(), Counter(names), Counter[str](), []
    folder.mkdir(parents=True)
    with contextlib.chdir(folder):
        _ar(clang, "x", archive)
    for name in names:
        seen[name] += 1
        place = folder if total[name] == 1 else folder / f"{seen[name]}.copy"
        if total[name] > 1:
            place.mkdir(exist_ok=True)
            with contextlib.chdir(place):
                _ar(clang, "xN", str(seen[name]), archive, name)
        members.append(place / name)
    return members


def pack(archive: Path, members: Sequence[Path], scratch: Path, clang: str) -> None:
    """Write an archive anew, with an index of its symbols."""
    archive.write_bytes(b"!<arch>\n")
    if members:
        _ar(clang, "qsD", archive, write_response_file(scratch / "members", map(str, members)))


def _ar(clang: str, *words: str | Path) -> bytes:
    done = run([tool_beside(clang, "llvm-ar") or "ar", *map(str, words)], quietly=True)
    if done.returncode:
        raise ToolchainError(f"ar failed: {os.fsdecode(done.stderr).strip()}")
    return done.stdout
