"""Splits one job of the compiler in two, and runs the passes in between.

    at the start:   source -> IR -> passes -> LLVM's optimiser -> code
    at the end:     source -> LLVM's optimiser -> IR -> passes -> code

Both halves get the flags that the driver chose for the whole, so the build's level, target and sanitizers hold.
"""

from __future__ import annotations

import contextlib
import sys
from pathlib import Path
from typing import NamedTuple

from passmgr.ir import Module
from passmgr.manager.files import parse, write
from passmgr.toolchain.depfiles import add_dependencies
from passmgr.toolchain.driver import Job, show
from passmgr.toolchain.settings import Settings

NO_OPTIMISER = "-disable-llvm-passes"
_DONE = "passmgr.done"  # Named metadata of IR that we wrote, so that compiling it later does not run the passes again.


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
        show(front.stderr)
        if job.action in ("-emit-llvm", "-emit-llvm-bc"):
            module.metadata.set_named(_DONE, [])
        status = generate_code(job, module, unit.scratch, optimised=settings.at_end)
    else:
        # Text does not keep the order of use lists, which sways LLVM. So this is the way to get clang's own code.
        status = job.run(unit.scratch, unit.stdin).returncode
    depend_on_the_passes(job, settings)
    return status


def front_half(job: Job, path: Path, *, optimised: bool) -> Job:
    """The job that writes the IR on which the passes run. At -O0 that is not marked `optnone`."""
    front = job.emitting_ir(path).adding("-disable-O0-optnone")
    return front if optimised else front.without(valued=["-opt-record-file"]).adding(NO_OPTIMISER)


def generate_code(job: Job, module: Module, scratch: Path, *, optimised: bool) -> int:
    """Finish the job from a module, which LLVM has `optimised` already or will now."""
    if job.level == "0" and job.language != "ir" and "-disable-O0-optnone" not in job.words:
        for function in module.definitions:  # As clang marks them, for the sake of a link with LTO.
            attributes = function.attributes
            if attributes.has("noinline") and not any(map(attributes.has, ("optsize", "minsize", "optdebug"))):
                function.attributes = attributes.adding("optnone")
    path = scratch / "passed.ll"
    write(module, path)
    back = job.reading_ir(path)
    if optimised:
        back = back.without(valued=["-opt-record-file"]).adding(NO_OPTIMISER)
    return back.run(scratch).returncode


def depend_on_the_passes(job: Job, settings: Settings) -> None:
    """Have the build run this job again when a pass is edited."""
    depfile = job.value_of("-dependency-file")
    if depfile not in (None, "-") and Path(str(depfile)).is_file():
        add_dependencies(Path(str(depfile)), settings.files_of_the_passes())
