"""Asks clang's driver what it would run, and runs it."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from passmgr.errors import Error
from passmgr.toolchain.shortcuts import OLDEST_CLANG

_WORD = r'"((?:[^"\\]|\\.)*)"'
_JOB = re.compile(rf"^(?: {_WORD})+\n", re.MULTILINE | re.DOTALL)
_BANNER = re.compile(
    r"^(?:.*clang version |Target: |Thread model: |InstalledDir: |Build config: |.*onfiguration file"
    r"| \(in-process\)).*\n",
    re.MULTILINE,
)
_VERSION = re.compile(r"clang version ([0-9]+)")
_CODE_ACTIONS = ("-emit-obj", "-S", "-emit-llvm", "-emit-llvm-bc")
_LONGEST_COMMAND = 100_000


class ToolchainError(Error):
    """A compiler or a linker is missing, or cannot do what was asked."""


@dataclass(frozen=True)
class Job:
    """One command that the driver would run: a compiler, an assembler or a linker."""

    words: tuple[str, ...]

    @property
    def is_compiler(self) -> bool:
        return self.words[1:2] == ("-cc1",)

    @property
    def is_linker(self) -> bool:
        return bool(re.search(r"(?:^|-)(?:ld|mold)(?:$|[.\-0-9])", os.path.basename(self.words[0])))

    @property
    def action(self) -> str | None:
        """The flag that makes a compiler generate code or IR, if it does."""
        actions = [word for word in self.words if word in (*_CODE_ACTIONS, "-emit-pch", "-fsyntax-only", "-E")]
        return actions[-1] if self.is_compiler and actions and actions[-1] in _CODE_ACTIONS else None

    @property
    def language(self) -> str:
        """That of a compiler's input, as `-x` names it."""
        return self.value_of("-x") or ""

    @property
    def source(self) -> str:
        """A compiler's or an assembler's input."""
        return self.words[-1]

    @property
    def output(self) -> str | None:
        return self.value_of("-o")

    @property
    def level(self) -> str:
        """What follows the last `-O`."""
        return next((word[2:] for word in reversed(self.words) if re.fullmatch(r"-O([0-9sgz]|fast)", word)), "0")

    def value_of(self, flag: str) -> str | None:
        """The word after the last use of a flag."""
        pairs = zip(reversed(self.words[:-1]), reversed(self.words), strict=False)
        return next((value for word, value in pairs if word == flag), None)

    def without(self, *flags: str, valued: Iterable[str] = ()) -> Job:
        """The job less some flags, and less those in `valued` with the word after each."""
        valued, kept, words = set(valued), [], iter(self.words)
        for word in words:
            if word in valued:
                next(words, None)
            elif word not in flags:
                kept.append(word)
        return Job(tuple(kept))

    def adding(self, *flags: str) -> Job:
        """A compiler's job with more flags, before its `-x LANGUAGE SOURCE`."""
        return Job((*self.words[:-3], *flags, *self.words[-3:]))

    def reading_ir(self) -> Job:
        """A compiler's job on IR from standard input. What it said of its flags is not said again.

        The name of a temporary file would end up in the object, as AddressSanitizer's name for the module.
        """
        job = self.without("-discard-value-names", valued=("-dependency-file", "-MT", "-serialize-diagnostic-file"))
        return Job((*job.words[:-3], "-Wno-unknown-warning-option", "-Wno-override-module", "-x", "ir", "-"))

    def emitting_ir(self, path: Path) -> Job:
        """A compiler's job with IR as text for its output."""
        job = self.without(*_CODE_ACTIONS, "-emit-llvm-uselists", valued=("-o", "-split-dwarf-output"))
        return job.adding("-emit-llvm", "-o", str(path))

    def run(
        self, scratch: Path, stdin: bytes | None = None, quietly: bool = False
    ) -> subprocess.CompletedProcess[bytes]:
        """Run it. With `quietly`, what it prints is returned and not shown."""
        words = list(self.words)
        if sum(map(len, words)) > _LONGEST_COMMAND:
            words[1 + self.is_compiler :] = [write_response_file(scratch / "arguments", words[1 + self.is_compiler :])]
        return run(words, stdin, quietly)


@dataclass(frozen=True)
class Plan:
    """The jobs of one call of clang, and what the driver itself had to say."""

    jobs: list[Job]
    messages: str


def plan(clang: Sequence[str], words: Sequence[str], scratch: Path) -> Plan | None:
    """What clang would run, with its temporary files in `scratch`. None if it would refuse the call."""
    # The driver cannot see the terminal through our pipe.
    colour = ["-fcolor-diagnostics"] * (sys.stderr.isatty() and not os.environ.get("NO_COLOR"))
    done = run([*clang, *colour, "-###", *words], b"", quietly=True, environment={"TMPDIR": str(scratch)})
    text = os.fsdecode(done.stderr)
    check_version(clang[0], text)
    rest = _JOB.sub("", text)
    if done.returncode or re.search(r"error: ", rest):
        return None
    listed = [re.findall(_WORD, found[0], re.DOTALL) for found in _JOB.finditer(text)]
    jobs = [Job(tuple([re.sub(r"\\(.)", r"\1", word, flags=re.DOTALL) for word in each])) for each in listed]
    return Plan(jobs, text if "-v" in words else _BANNER.sub("", rest))


def check_version(clang: str, banner: str) -> str:
    """Refuse a clang whose IR we cannot read, given what it says of itself. Return its major version, if it says."""
    found = _VERSION.search(banner)
    if found is None and "clang" not in banner:
        raise ToolchainError(f"{clang} is not a clang; name one with --clang or PASSMGR_CLANG")
    if found is not None and int(found[1]) < OLDEST_CLANG:
        raise ToolchainError(
            f"{clang} is clang {found[1]}, and passmgr needs {OLDEST_CLANG} or later;"
            " name a newer one with --clang or PASSMGR_CLANG"
        )
    return found[1] if found else ""


def run(
    words: Sequence[str],
    stdin: bytes | None = None,
    quietly: bool = False,
    environment: Mapping[str, str] | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """Run a tool. It inherits our open files, among which is make's job server."""
    sys.stdout.flush()
    sys.stderr.flush()
    try:
        return subprocess.run(
            words,
            input=stdin,
            capture_output=quietly,
            env=os.environ | (environment or {}),
            close_fds=False,
            check=False,
        )
    except OSError as error:
        raise ToolchainError(f"cannot run {words[0]}: {error.strerror}") from None


def show(messages: bytes, output: bytes = b"") -> None:
    """Pass on what a tool said, and what it wrote to standard output."""
    for stream, data in ((sys.stdout, output), (sys.stderr, messages)):
        stream.flush()
        stream.buffer.write(data)
        stream.flush()


def tool_beside(clang: str, name: str) -> str | None:
    """The path of one of LLVM's tools, from the same release as a clang."""
    return shutil.which(name, path=os.path.dirname(os.path.realpath(clang)))


def write_response_file(path: Path, words: Iterable[str]) -> str:
    """Put words in a file, and return the one word that stands for them."""
    path.write_bytes(os.fsencode("\n".join(re.sub(r"""([\s"'\\])""", r"\\\1", word) or '""' for word in words)))
    return f"@{path}"
