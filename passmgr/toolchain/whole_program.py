"""Runs the passes once, on all that a link joins.

Each unit is compiled as usual, and its object also carries its IR. At the link, a trial with those objects lets the
linker itself say which members of archives the program needs: their IR ends up in the trial's output. That IR is
joined, goes through the passes, and becomes one object, which takes the place of all that carried it.
"""

from __future__ import annotations

import io
import os
import re
from collections.abc import Sequence
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from passmgr.ir import Module
from passmgr.manager.files import parse, write
from passmgr.toolchain import archives
from passmgr.toolchain.carrying import Carried, carried_lines, carry, decode
from passmgr.toolchain.compiling import Unit, depend_on_the_passes, front_half, generate_code
from passmgr.toolchain.driver import Job, ToolchainError, show
from passmgr.toolchain.ledger import CARRIED
from passmgr.toolchain.settings import Settings
from passmgr.transforms import link

_LEVELS = ("0", "g", "1", "z", "s", "2", "3", "fast")
_OF_ONE_UNIT = ("-o", "-split-dwarf-file", "-split-dwarf-output", "-opt-record-file", "-include-pch")
_SYSTEM_FOLDERS = ("/usr/lib", "/lib")


def compile_carrying_ir(unit: Unit, settings: Settings) -> int:
    """Compile a unit without the passes, to an object that carries its IR."""
    job, path = unit.job, unit.scratch / "unit.ll"
    lto = [word for word in job.words if word.startswith("-flto")]
    if lto and job.action == "-emit-llvm-bc":  # We do what LTO would.
        job = job.without(*lto, "-emit-llvm-bc", "-fwhole-program-vtables").adding("-emit-obj")
    if job.action not in ("-emit-obj", "-S"):
        settings.pass_through(unit.source, "compiled to IR, which is never linked")
        return job.run(unit.scratch, unit.stdin).returncode
    if status := front_half(job, path, optimised=False).run(unit.scratch, unit.stdin).returncode:
        return status
    text = path.read_bytes().decode("utf-8", "surrogateescape")
    module = parse(text, path=f"<the IR of {unit.source}>")
    flags = job.without(valued=(*_OF_ONE_UNIT, "-dependency-file", "-MT")).words[1:]
    carry(module, [Carried(unit.source, list(flags), text).encode()])
    settings.pass_through(unit.source, CARRIED)
    status = generate_code(job, module, unit.scratch, optimised=False)
    depend_on_the_passes(job, settings)
    return status


def link_whole_program(job: Job, clang: Sequence[str], scratch: Path, settings: Settings) -> int:
    """Do what the linker's job does, with the passes run on all the IR that it would link."""
    trial = scratch / "trial"
    lenient = ("-t", "--unresolved-symbols=ignore-all")  # A pass may yet define what is missing.
    tried = Job((*job.without(valued=["-o"]).words, *lenient, "-o", str(trial))).run(scratch, quietly=True)
    lines = [] if tried.returncode or "-r" in job.words else carried_lines(trial.read_bytes())
    if not lines:
        return job.run(scratch).returncode
    whole = scratch / "whole.o"
    relink = _Relink(job, os.fsdecode(tried.stdout), set(lines), clang[0], scratch)
    words = relink.words_with(whole)
    units = [decode(line, job.output or "") for line in lines]
    # One set of flags has to serve for all: that of a unit with sanitizers, and with the most optimisation.
    jobs = [Job((clang[0], *unit.flags)).adding("-o", str(whole)) for unit in units]
    best = max(jobs, key=lambda each: (any(w.startswith("-fsanitize=") for w in each.words), _rank(each.level)))
    best = best.without("-S", "-emit-obj").adding("-emit-obj")

    module = link(unit.module() for unit in units)
    pinned = [item for name in sorted(relink.needed) if (item := module.get(name)) and not item.is_declaration]
    pinned = [item for item in pinned if not item.is_local and item not in module.used]
    if pinned:  # Objects without IR name these, so no pass may make them local or remove them.
        module.used = (*module.used, *pinned)
    if settings.at_end:
        module = _optimised(best, module, scratch)
    settings.transform(module, job.output or "a.out")
    if names := {item.name for item in pinned}:
        module.used = [item for item in module.used if item.name not in names]
    carry(module, lines)
    return generate_code(best, module, scratch, optimised=settings.at_end) or Job(words).run(scratch).returncode


def extract(data: bytes, path: str) -> Module:
    """The IR that a program, a library or an object carries, as one module."""
    lines = carried_lines(data)
    if not lines:
        raise ToolchainError(f"{path} carries no IR; build it with 'passmgr build --whole-program'")
    return link(decode(line, path).module() for line in lines)


class _Relink:
    """The linker's inputs, less the objects whose IR has been joined."""

    def __init__(self, job: Job, trace: str, joined: set[bytes], clang: str, scratch: Path) -> None:
        self.needed: set[str] = set()
        """The symbols that the remaining objects leave undefined."""
        self._job, self._joined, self._clang, self._scratch = job, joined, clang, scratch
        # A linker names an archive by itself, as `lib.a(member.o)`, or as `(lib.a)member.o`.
        traced = [re.sub(r"^\((.*)\).*$|\(.*\)$", lambda found: found[1] or "", line) for line in trace.splitlines()]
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

    def _without_joined(self, path: Path) -> list[str] | None:
        """What to link in place of a file, or None if that is the file itself."""
        is_archive = archives.is_archive(path)
        if not is_archive:
            return None if not archives.first_bytes(path).startswith(b"\x7fELF") or self._stays(path) else []
        if os.path.realpath(path).startswith(_SYSTEM_FOLDERS):
            return None
        folder = self._scratch / f"archive{len(self._stand_ins)}"
        members = archives.unpack(path, folder / "members", self._clang)
        kept = [member for member in members if self._stays(member)]
        if len(kept) == len(members):
            return None
        folder.mkdir(exist_ok=True)
        archives.pack(folder / path.name, kept, self._scratch, self._clang)
        return [str(folder / path.name)]

    def _stays(self, path: Path) -> bool:
        data = path.read_bytes()
        if not data.startswith(b"\x7fELF"):
            return True
        elf = ELFFile(io.BytesIO(data))
        if elf["e_type"] == "ET_REL" and self._joined.intersection(carried_lines(data)):
            return False
        if not os.path.realpath(path).startswith(_SYSTEM_FOLDERS) or elf["e_type"] == "ET_REL":
            for table in elf.iter_sections():
                symbols = table.iter_symbols() if isinstance(table, SymbolTableSection) else ()
                self.needed.update(symbol.name for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF")
        return True


def _optimised(job: Job, module: Module, scratch: Path) -> Module:
    before, after = scratch / "joined.ll", scratch / "optimised.ll"
    write(module, before)
    done = job.reading_ir(before).emitting_ir(after).run(scratch, quietly=True)
    show(done.stderr)
    if done.returncode:
        raise ToolchainError("clang could not optimise the whole program")
    return parse(after.read_bytes(), path=module.path)


def _rank(level: str) -> int:
    return _LEVELS.index(level) if level in _LEVELS else len(_LEVELS)
