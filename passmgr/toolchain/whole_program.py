"""Runs the passes once, on all that a link joins.

Each unit is compiled as usual, and its object also carries its IR. At the link, a trial with those objects lets the
linker itself say which members of archives the program needs: their IR ends up in the trial's output. That IR is
joined, goes through the passes, and becomes one object, which takes the place of all that carried it.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from passmgr.ir import Module
from passmgr.manager.files import encode, parse
from passmgr.toolchain.carrying import Carried, carried_lines, carry, decode
from passmgr.toolchain.compiling import Unit, back_half, depend_on_the_passes, front_half, generate_code
from passmgr.toolchain.driver import Job, ToolchainError, run, show, tool_beside, write_response_file
from passmgr.toolchain.ledger import CARRIED
from passmgr.toolchain.relinking import Relink
from passmgr.toolchain.settings import Settings
from passmgr.transforms import link

_LEVELS = ("0", "g", "1", "z", "s", "2", "3", "fast")
_OF_ONE_UNIT = (
    "-o",
    "-split-dwarf-file",
    "-split-dwarf-output",
    "-opt-record-file",
    "-stack-usage-file",
    "-include-pch",
)
_NAME = re.compile(r"[\w.$]+")


def compile_carrying_ir(unit: Unit, settings: Settings) -> int:
    """Compile a unit without the passes, to an object that carries its IR."""
    job, path = unit.job, unit.scratch / "unit.ll"
    lto = [word for word in job.words if word.startswith("-flto")]
    if lto and job.action == "-emit-llvm-bc":  # We do what LTO would.
        job = job.without(*lto, "-emit-llvm-bc", "-fwhole-program-vtables").adding("-emit-obj")
    if job.action not in ("-emit-obj", "-S"):
        settings.pass_through(unit.source, "compiled to IR, which is never linked")
        return job.run(unit.scratch, unit.stdin).returncode
    if any(word.startswith(("-coverage-notes-file", "-coverage-data-file")) for word in job.words):
        raise ToolchainError(
            f"{unit.source}: --whole-program would mix up the units in gcov's files;"
            " use -fprofile-instr-generate -fcoverage-mapping in place of --coverage"
        )
    front = front_half(job, path, optimised=False).run(unit.scratch, unit.stdin, quietly=True)
    if front.returncode:
        show(front.stderr)
        return front.returncode
    text = path.read_bytes().decode("utf-8", "surrogateescape")
    module = parse(text, path=f"<the IR of {unit.source}>")
    traces = [word for word in job.words if word.startswith("-ftime-trace")]
    flags = job.without(*traces, valued=(*_OF_ONE_UNIT, "-dependency-file", "-MT")).words[1:]
    carry(module, [Carried(unit.source, list(flags), text).encode()])
    settings.pass_through(unit.source, CARRIED)
    status = back_half(unit._replace(job=job), module, front, optimised=False)
    depend_on_the_passes(job, settings)
    return status


def link_whole_program(job: Job, clang: Sequence[str], scratch: Path, settings: Settings) -> int:
    """Do what the linker's job does, with the passes run on all the IR that it would link."""
    job, trial = Job(tuple(_expanded(job.words))), scratch / "trial"
    lenient = ("-t", "--unresolved-symbols=ignore-all")  # A pass may yet define what is missing.
    tried = Job((*job.without(valued=["-o"]).words, *lenient, "-o", str(trial))).run(scratch, quietly=True)
    lines = [] if tried.returncode or "-r" in job.words else carried_lines(trial.read_bytes())
    if not lines:
        return job.run(scratch).returncode
    whole = scratch / "whole.o"
    relink = Relink(job, os.fsdecode(tried.stdout), set(lines), clang[0], scratch)
    words = relink.words_with(whole)
    for line in lines:
        if line not in relink.taken_out:
            settings.pass_through(decode(line, job.output or "").source, "in an object that cannot be replaced")
    if not (lines := [line for line in lines if line in relink.taken_out]):
        return job.run(scratch).returncode
    units = [decode(line, job.output or "") for line in lines]
    # One set of flags has to serve for all: that of a unit with sanitizers, and with the most optimisation.
    jobs = [Job((clang[0], *unit.flags)).adding("-o", str(whole)) for unit in units]
    best = max(jobs, key=lambda each: (any(w.startswith("-fsanitize=") for w in each.words), _rank(each.level)))
    best = best.without("-S", "-emit-obj").adding("-emit-obj", "-w")  # Each unit has had its warnings.

    wrapped = re.findall(r"(?:^|\0)--?wrap[=\0]([^\0]+)", "\0".join(job.words))
    module = link(_with_wrappers(unit.module(), wrapped) for unit in units)
    needed = {*_names_in_flags(job), *(f"__wrap_{name}" for name in wrapped)}
    needed |= _symbols(relink.others(), clang[0], scratch) | _symbols([trial], clang[0], scratch, "-D")
    pinned = [item for name in sorted(needed) if (item := module.get(name)) and not item.is_declaration]
    pinned = [item for item in pinned if not item.is_local and item not in module.used]
    # The linker, other objects or the loader may ask for these, so no pass may make them local or remove them.
    if pinned:
        module.used = (*module.used, *pinned)
    if settings.at_end:
        module = _optimised(best, module, scratch)
    settings.transform(module, job.output or "a.out")
    if names := {item.name for item in pinned}:
        module.used = [item for item in module.used if item.name not in names]
    carry(module, lines)
    compiled = generate_code(best, module, scratch, optimised=settings.at_end)
    show(compiled.stderr)
    return compiled.returncode or Job(words).run(scratch).returncode


def extract(data: bytes, path: str) -> Module:
    """The IR that a program, a library or an object carries, as one module."""
    lines = carried_lines(data)
    if not lines:
        raise ToolchainError(f"{path} carries no IR; build it with 'passmgr build --whole-program'")
    return link(decode(line, path).module() for line in lines)


def _expanded(words: Iterable[str]) -> Iterator[str]:
    """A linker's words, with those of each `@file` in its place."""
    for word in words:
        if word.startswith("@") and os.path.isfile(word[1:]):
            try:
                yield from _expanded(shlex.split(os.fsdecode(Path(word[1:]).read_bytes())))
            except ValueError as error:
                raise ToolchainError(f"cannot read {word[1:]}: {error}") from None
        else:
            yield word


def _with_wrappers(module: Module, wrapped: Iterable[str]) -> Module:
    """Do what `--wrap` does to a unit's undefined symbols, since joining resolves them before the linker can."""
    for name in wrapped:
        if (item := module.get(name)) and item.is_declaration:
            if wrapper := module.get(f"__wrap_{name}"):
                item.replace_uses(wrapper)
            else:
                item.name = f"__wrap_{name}"
    return module


def _names_in_flags(job: Job) -> Iterator[str]:
    """All that may be a symbol in the linker's flags and scripts, as with `-e`, `-u` and `--defsym`."""
    yield "_start"
    for before, word in zip(job.words, job.words[1:], strict=False):
        script = word if before in ("-T", "--script") else "".join(re.findall(r"^(?:-T|--script=)(.+)", word))
        if os.path.isfile(script):
            yield from _NAME.findall(os.fsdecode(Path(script).read_bytes()))
        elif before != "-o" and not os.path.exists(word):
            yield from _NAME.findall(re.sub(r"^-[eu]", "", word))


def _symbols(files: Sequence[Path], clang: str, scratch: Path, *flags: str) -> set[str]:
    """The global symbols that files use or define. A definition counts, since it may override a weak one in the IR."""
    if not files:
        return set()
    listed = write_response_file(scratch / "symbols", map(str, files))
    done = run([tool_beside(clang, "llvm-nm") or "nm", "-g", "-P", *flags, listed], quietly=True)
    return set(re.findall(r"^[^\s@]+", os.fsdecode(done.stdout), re.MULTILINE))


def _optimised(job: Job, module: Module, scratch: Path) -> Module:
    after = scratch / "optimised.ll"
    done = job.reading_ir().emitting_ir(after).run(scratch, encode(str(module)), quietly=True)
    show(done.stderr)
    if done.returncode:
        raise ToolchainError("clang could not optimise the whole program")
    return parse(after.read_bytes(), path=module.path)


def _rank(level: str) -> int:
    return _LEVELS.index(level) if level in _LEVELS else len(_LEVELS)
