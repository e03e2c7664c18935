"""Splits one job of the compiler in two, and runs the passes in between.

    at the start:   source -> IR -> passes -> LLVM's optimiser -> code
    at the end:     source -> LLVM's optimiser -> IR -> passes -> code

Both halves get the flags that the driver chose for the whole, so the build's level, target and sanitizers hold.
"""

from __future__ import annotations

import contextlib
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from passmgr.ir import Module
from passmgr.manager.files import encode, parse
from passmgr.toolchain.depfiles import add_dependencies
from passmgr.toolchain.driver import Job, show
from passmgr.toolchain.settings import Settings

NO_OPTIMISER = "-disable-llvm-passes"
_DONE = "passmgr.done"  # Named metadata of IR that we wrote, so that compiling it later does not run the passes again.
_KIND_OF_DIAGNOSTIC = re.compile(rb"\[-[WR][^]\s]+\]")
_COLOUR = re.compile(rb"\x1b\[[0-9;]*m")
# Given IR, clang takes an offset into the source for one into the IR, and quotes whatever line it finds there.
_FALSE_LOCATION = re.compile(rb"^<stdin>:\d+:\d+: (.*\n)(?: *\d* \|.*\n)*", re.MULTILINE)


class Unit(NamedTuple):
    """A job of the compiler, with what it needs to run."""

    job: Job
    source: str
    """What the user knows it by."""
    scratch: Path
    stdin: bytes | None = None
    variant: str = ""


def compile_with_passes(unit: Unit, settings: Settings) -> int:
    """Do what the job does, with the passes at their place. Return the exit status."""
    job, path = unit.job, unit.scratch / "unit.ll"
    front = front_half(job, path, optimised=settings.at_end).run(unit.scratch, unit.stdin, quietly=True)
    if front.returncode:
        show(front.stderr)
        return front.returncode
    module = parse(path.read_bytes(), path=f"<the IR of {unit.source}>")
    try:
        if _DONE in module.metadata.names:
            settings.pass_through(unit.source, "IR that has been through the passes")
            changed = False
        else:
            with contextlib.redirect_stdout(sys.stderr if job.output == "-" else sys.stdout):
                changed = settings.transform(module, unit.source, unit.variant)
    except BaseException:
        show(front.stderr)
        raise
    if changed:
        if job.action in ("-emit-llvm", "-emit-llvm-bc"):
            module.metadata.set_named(_DONE, [])
        status = back_half(unit, module, front, optimised=settings.at_end)
    else:
        # Text does not keep the order of use lists, which sways LLVM. So this is the way to get clang's own code.
        status = job.run(unit.scratch, unit.stdin).returncode
    depend_on_the_passes(job, settings)
    return status


def front_half(job: Job, path: Path, *, optimised: bool) -> Job:
    """The job that writes the IR on which the passes run. At -O0 that is not marked `optnone`."""
    front = job.emitting_ir(path).adding("-disable-O0-optnone")
    return front if optimised else front.without(valued=["-opt-record-file"]).adding(NO_OPTIMISER)


def back_half(unit: Unit, module: Module, front: subprocess.CompletedProcess[bytes], *, optimised: bool) -> int:
    """Finish a unit from its module, and show what both halves said.

    Without the source, clang cannot say where a diagnostic of its back end belongs. So when there is one, clang also
    compiles the unit alone, and if it finds the same faults, its account is the one shown.
    """
    back = generate_code(unit.job, module, unit.scratch, optimised=optimised)
    messages = front.stderr + back.stderr
    if back.stderr and b"[-R" not in back.stderr:  # Remarks are about the code that the passes left.
        alone = unit.job.run(unit.scratch, unit.stdin, quietly=True)
        kinds = [sorted(_KIND_OF_DIAGNOSTIC.findall(each)) for each in (messages, alone.stderr)]
        if kinds[0] == kinds[1] and alone.returncode == back.returncode:
            messages = alone.stderr
        else:
            name = os.fsencode(unit.source)
            plain = _COLOUR.sub(b"", back.stderr)
            messages = front.stderr + _FALSE_LOCATION.sub(lambda found: name + b": " + found[1], plain)
        if not back.returncode:  # Its files have been overwritten.
            back = generate_code(unit.job, module, unit.scratch, optimised=optimised)
    show(messages, front.stdout + back.stdout)
    return back.returncode


def generate_code(job: Job, module: Module, scratch: Path, *, optimised: bool) -> subprocess.CompletedProcess[bytes]:
    """Quietly finish the job from a module, which LLVM has `optimised` already or will now."""
    if job.level == "0" and job.language != "ir" and "-disable-O0-optnone" not in job.words:
        for function in module.definitions:  # As clang marks them, for the sake of a link with LTO.
            attributes = function.attributes
            if attributes.has("noinline") and not any(map(attributes.has, ("optsize", "minsize", "optdebug"))):
                function.attributes = attributes.adding("optnone")
    back = job.reading_ir()
    if optimised and job.action == "-emit-llvm-bc" and any(word.startswith("-flto") for word in job.words):
        back = _only_summarising(back)
    elif optimised:
        back = back.without(valued=["-opt-record-file"]).adding(NO_OPTIMISER)
    return back.run(scratch, encode(str(module)), quietly=True)


def _only_summarising(job: Job) -> Job:
    """A job that writes bitcode for LTO at -O0, with no flag that instruments. `NO_OPTIMISER` omits the summary."""
    valued = ("-triple", "-target-abi", "-target-cpu", "-target-feature", "-o", "-x")
    alone = ("-cc1", "-emit-llvm", "-flto", "-fsplit-lto-unit", "-funified-lto", "-fthin-link-bitcode", "-Wno-")
    pairs = zip(job.words, job.words[1:-1], strict=False)
    kept = [word for before, word in pairs if before in valued or word in valued or word.startswith(alone)]
    return Job((job.words[0], *kept, job.source))


def depend_on_the_passes(job: Job, settings: Settings) -> None:
    """Have the build run this job again when a pass is edited."""
    depfile = job.value_of("-dependency-file")
    if depfile not in (None, "-") and Path(str(depfile)).is_file():
        add_dependencies(Path(str(depfile)), settings.files_of_the_passes())
