"""Takes the objects whose IR has been joined out of a link, and puts the whole program's object in their place."""

from __future__ import annotations

import io
import os
import re
from itertools import islice
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from passmgr.toolchain import archives
from passmgr.toolchain.carrying import carried_lines
from passmgr.toolchain.driver import Job

_SYSTEM_FOLDERS = ("/usr/lib/", "/usr/lib32/", "/usr/lib64/", "/lib/", "/lib32/", "/lib64/")


class Relink:
    """The linker's inputs, less the objects whose IR has been joined."""

    def __init__(self, job: Job, trace: str, joined: set[bytes], clang: str, scratch: Path) -> None:
        self.taken_out: set[bytes] = set()
        """The units whose objects `words_with` left out. It cannot reach those that a linker script names."""
        self._job, self._joined, self._clang, self._scratch = job, joined, clang, scratch
        # A linker names an archive by itself, as `lib.a(member.o)`, or as `(lib.a)member.o`.
        traced = [re.sub(r"^\((.*)\).*$|\(.*\)$", lambda found: found[1] or "", line) for line in trace.splitlines()]
        self._traced = list(dict.fromkeys(traced))
        self._by_name = {os.path.basename(path): path for path in reversed(traced)}
        self._stand_ins: dict[str, list[str] | None] = {}

    def words_with(self, whole: Path) -> tuple[str, ...]:
        """The linker's command, with `whole` where the first object with IR was."""
        words, waiting = [self._job.words[0]], [str(whole)]
        for before, word in zip(self._job.words, self._job.words[1:], strict=False):
            library = word[3:] if word.startswith("-l:") else f"lib{word[2:]}.a"
            path = self._by_name.get(library, "") if word.startswith("-l") else word
            if before != "-o" and path not in self._stand_ins:
                self._stand_ins[path] = self._without_joined(Path(path))
            stand_in = None if before == "-o" else self._stand_ins[path]
            words += [word] if stand_in is None else [*waiting, *stand_in]
            waiting = waiting if stand_in is None else []
        return (*words, *waiting)

    def others(self) -> list[Path]:
        """The objects and archives that are still linked, with those that the linker finds by itself."""
        stand_ins = {os.path.realpath(path): files for path, files in self._stand_ins.items() if files is not None}
        paths = [Path(each) for path in self._traced for each in stand_ins.get(os.path.realpath(path), [path])]
        return [path for path in paths if archives.is_archive(path) or _is_object(path)]

    def _without_joined(self, path: Path) -> list[str] | None:
        """What to link in place of a file, or None if that is the file itself."""
        if not archives.is_archive(path):
            return [] if self._take_out(path) else None
        if os.path.realpath(path).startswith(_SYSTEM_FOLDERS):
            return None
        folder = self._scratch / f"archive{len(self._stand_ins)}"
        members = archives.unpack(path, folder / "members", self._clang)
        kept = [member for member in members if not self._take_out(member)]
        if len(kept) == len(members):
            return None
        folder.mkdir(exist_ok=True)
        archives.pack(folder / path.name, kept, self._scratch, self._clang)
        return [str(folder / path.name)]

    def _take_out(self, path: Path) -> bool:
        """Whether the joined IR holds all of an object. After `ld -r`, it may have code from other sources too."""
        data = path.read_bytes() if _is_object(path) else b""
        lines = carried_lines(data)
        if not data.startswith(b"\x7fELF") or self._joined.isdisjoint(lines):
            return False
        tables = [each for each in ELFFile(io.BytesIO(data)).iter_sections() if isinstance(each, SymbolTableSection)]
        local = [symbol for table in tables for symbol in islice(table.iter_symbols(), table["sh_info"])]
        if sum(symbol["st_info"]["type"] == "STT_FILE" and bool(symbol.name) for symbol in local) > len(lines):
            return False
        self.taken_out.update(lines)
        self._stand_ins[str(path)] = []  # A linker names the members of a thin archive as it does other objects.
        return True


def _is_object(path: Path) -> bool:
    """Whether a file is bitcode or a relocatable ELF object."""
    start = archives.first_bytes(path)
    if not start.startswith(b"\x7fELF"):
        return start.startswith(b"BC\xc0\xde")
    with path.open("rb") as file:
        return file.read(18)[16:] in (b"\1\0", b"\0\1")
