"""Stands in for one call of clang: runs each job that its driver would, and the passes in those that make IR."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from passmgr.toolchain import driver
from passmgr.toolchain.compiling import Unit, compile_with_passes
from passmgr.toolchain.driver import Job
from passmgr.toolchain.settings import Settings

_LANGUAGES = (
    "c",
    "c++",
    "objective-c",
    "objective-c++",
    "cpp-output",
    "c++-cpp-output",
    "ir",
    "objective-c-cpp-output",
    "objective-c++-cpp-output",
)


def run_clang(
    clang: Sequence[str], words: Sequence[str], scratch: Path, settings: Settings, source: str = "", variant: str = ""
) -> int:
    """Do what `clang words` does, with the passes. Return the exit status.

    `source` is the name to give the input, and `variant` tells it from other modules of that source.
    """
    plan = driver.plan(clang, words, scratch)
    if plan is None or not plan.jobs:
        return driver.run([*clang, *words]).returncode
    stdin = sys.stdin.buffer.read() if any(job.source == "-" for job in plan.jobs) else None
    driver.show(os.fsencode(plan.messages))
    _write_compilation_database(clang, words)

    origins: dict[str | None, str] = {}  # The source behind each file that a job makes.
    lost: set[str | None] = set()
    status = 0
    for job in plan.jobs:
        if not lost.isdisjoint(job.words[1:]):  # As clang does, go on with the jobs that do not need a failed one.
            lost.add(job.output)
            continue
        is_first = job.source not in origins
        name = origins[job.output] = origins.get(job.source, source or job.source)
        feeds_compiler = any(later.is_compiler and later.source == job.output != "-" for later in plan.jobs)
        code = 1
        try:
            if job.is_linker:
                code = _link(job, clang, scratch, settings)
            elif job.action is None or feeds_compiler:
                if is_first and not feeds_compiler and not job.language.endswith("header"):
                    settings.pass_through(name, "assembly" if _is_assembly(job) else "makes no code")
                # With -save-temps, this job writes the IR on which the passes will run.
                step = job.adding("-disable-O0-optnone") if feeds_compiler and job.action else job
                code = step.run(scratch, stdin if job.source == "-" else None).returncode
            else:
                output = os.path.abspath(job.output or "")
                which = variant or ("" if output.startswith(str(scratch)) else output)
                code = _compile(Unit(job, name, scratch, stdin if job.source == "-" else None, which), settings)
        finally:
            if code and job.output and os.path.isfile(job.output) and not job.output.startswith("/dev/"):
                os.unlink(job.output)  # It is stale or half written, and make would take it for up to date.
        if code:
            status = status or code
            lost.add(job.output)
    return status


def _write_compilation_database(clang: Sequence[str], words: Sequence[str]) -> None:
    """The driver writes the file of `-MJ` itself, in no job."""
    names = [word[3:] or after for word, after in zip(words, [*words[1:], ""], strict=True) if word.startswith("-MJ")]
    if names:
        driver.run([*clang, *words, "-fdriver-only"], b"", quietly=True)
        if (path := Path(names[-1])).is_file():
            path.write_bytes(path.read_bytes().replace(b', "-fdriver-only"', b""))


def _compile(unit: Unit, settings: Settings) -> int:
    job, source = unit.job, unit.source
    reason = settings.excludes(source)
    if job.language not in _LANGUAGES or any(word.startswith("-fthinlto-index") for word in job.words):
        reason = f"written in {job.language}"
    if reason:
        settings.pass_through(source, reason)
        return job.run(unit.scratch, unit.stdin).returncode
    if settings.whole_program:
        from passmgr.toolchain.whole_program import compile_carrying_ir

        return compile_carrying_ir(unit, settings)
    return compile_with_passes(unit, settings)


def _link(job: Job, clang: Sequence[str], scratch: Path, settings: Settings) -> int:
    if settings.whole_program:
        from passmgr.toolchain.whole_program import link_whole_program

        code = link_whole_program(job, clang, scratch, settings)
    else:
        code = job.run(scratch).returncode
    if code:
        name = os.path.basename(clang[0])
        driver.show(f"{name}: error: linker command failed with exit code {code} (use -v to see invocation)\n".encode())
    return code


def _is_assembly(job: Job) -> bool:
    return not job.is_compiler or job.language.startswith("assembler")
