"""Stands in for one call of rustc, on stable Rust.

rustc is told to leave a crate's code as unoptimised bitcode where it would put machine code. The passes and clang
then finish that: in the library once rustc has written it, or, for a program, in a step that poses as its linker.
"""

from __future__ import annotations

import dataclasses
import hashlib
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from passmgr.toolchain import archives, depfiles, driver
from passmgr.toolchain.driver import ToolchainError
from passmgr.toolchain.settings import Settings
from passmgr.toolchain.wrapping import run_clang

LINKING = "PASSMGR_RUSTC_LINKING"
"""The variable that tells our stand-in for the linker which crate it links."""
_MESSAGES = "messages"
_AS_BITCODE = ("linker-plugin-lto", "no-prepopulate-passes", "codegen-units=1")
_REPLACED = ("incremental", "codegen-units", "lto", "linker", "linker-plugin-lto", "embed-bitcode")


@dataclasses.dataclass(frozen=True)
class Crate:
    """One call of rustc: its arguments, with each `--flag=value` and `-Cvalue` as two words."""

    words: list[str]

    @classmethod
    def of(cls, words: Sequence[str]) -> Crate:
        split: list[str] = []
        for word in [part for given in words for part in _expanded(given)]:
            found = re.fullmatch(r"(--[a-z-]+)=(.*)|(-C)(.+)", word, re.DOTALL)
            split += [found[1] or found[3], found[2] if found[1] else found[4]] if found else [word]
        return cls(["-C" if word == "--codegen" else word for word in split])

    def values(self, flag: str) -> list[str]:
        return [value for word, value in zip(self.words, self.words[1:], strict=False) if word == flag]

    def option(self, name: str) -> str | None:
        """The value of the last `-C name`; "" if it has none."""
        options = dict(value.partition("=")[::2] for value in self.values("-C"))
        return options.get(name)

    @property
    def source(self) -> str:
        return next((word for word in self.words if word.endswith(".rs")), "")

    @property
    def stem(self) -> str:
        """The name of its outputs, less their prefix and suffix."""
        return "".join(self.values("--crate-name")[-1:]) + (self.option("extra-filename") or "")

    @property
    def is_part_of_the_product(self) -> bool:
        """Whether it makes code, and that is not a build script or a procedural macro."""
        is_tool = self.stem.startswith("build_script_") or "proc-macro" in self.values("--crate-type")
        is_tool |= "proc_macro" in self.values("--extern")  # The tests of a procedural macro.
        makes_code = "link" in ",".join(self.values("--emit")).split(",") and not self.values("--print")
        return makes_code and bool(self.source and self.values("--out-dir")) and not is_tool

    def output(self, prefix: str, suffix: str) -> Path:
        return Path(self.values("--out-dir")[-1], prefix + self.stem + suffix)


def run_rustc(rustc: Sequence[str], crate: Crate, clang: str, scratch: Path, settings: Settings, ourselves: str) -> int:
    """Do what `rustc` does for a crate, with the passes. `ourselves` is the program that calls `run_linker`."""
    if reason := settings.excludes(crate.source):
        settings.pass_through(crate.source, reason)
    if reason and not _uses_lto(crate):  # rustc's own LTO would look for bitcode in the libraries that we finished.
        status = driver.run([*rustc, *crate.words]).returncode
    else:
        options = [*_AS_BITCODE, f"linker={ourselves}"]
        options += ["split-debuginfo=off"] * (crate.option("split-debuginfo") is not None)
        words = [*_without_options(crate.words, _REPLACED), *(f"-C{option}" for option in options)]
        messages = scratch / _MESSAGES
        messages.touch()
        told = {LINKING: json.dumps([str(scratch), crate.words])}
        status = driver.run([*rustc, *words], environment=told).returncode
        driver.show(messages.read_bytes())
        for library in (crate.output("lib", ".rlib"), crate.output("lib", ".a")):
            if not status and library.exists():
                _finish_library(library, crate, clang, scratch, settings)
    if (depfile := crate.output("", ".d")).exists():
        depfiles.add_dependencies(depfile, settings.files_of_the_passes(), for_cargo=True)
        depfiles.add_variable(depfile, "PASSMGR_FLAGS")
    return status


def linked_crate() -> tuple[Crate, Path]:
    """In the stand-in for the linker: the crate, and the scratch folder of the stand-in for rustc.

    rustc hides a linker's messages, so from here on they go to a file there.
    """
    scratch, words = json.loads(os.environ[LINKING])
    with Path(scratch, _MESSAGES).open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    return Crate(words), Path(scratch)


def run_linker(words: Sequence[str], crate: Crate, clang: str, scratch: Path, settings: Settings) -> int:
    """Finish the bitcode among a linker's inputs, and then run the linker that rustc would have."""
    if len(words) == 1 and words[0].startswith("@"):
        words = [re.sub(r"\\(.)", r"\1", line) for line in _expanded(words[0])]
    finished = []
    for word in words:
        path = Path(word)
        if _is_bitcode(path):
            finished.append(str(_finish(path, crate, clang, scratch, settings)))
        elif word.endswith(".rlib") and _uses_lto(crate) and "rustlib" not in path.parts:
            finished.append(shutil.copy(path, tempfile.mkdtemp(dir=scratch)))
            _finish_library(Path(finished[-1]), crate, clang, scratch, settings)
        elif not word.startswith("-Wl,-plugin-opt="):
            finished.append(word)
    return driver.Job((crate.option("linker") or "cc", *finished)).run(scratch).returncode


def _finish_library(library: Path, crate: Crate, clang: str, scratch: Path, settings: Settings) -> None:
    members = archives.unpack(library, Path(tempfile.mkdtemp(dir=scratch), "members"), clang)
    try:
        if bitcode := list(filter(_is_bitcode, members)):
            for member in bitcode:
                shutil.copyfile(_finish(member, crate, clang, scratch, settings), member)
            archives.pack(library, members, scratch, clang)
    except BaseException:
        library.unlink(missing_ok=True)
        raise


def _finish(bitcode: Path, crate: Crate, clang: str, scratch: Path, settings: Settings) -> Path:
    """Compile bitcode as rustc would have. Only the crate's own goes through the passes."""
    folder = scratch / hashlib.sha256(bitcode.read_bytes()).hexdigest()
    finished = folder / "finished.o"
    if finished.exists():  # A crate of several types has the same code in each.
        return finished
    folder.mkdir()
    level = crate.option("opt-level") or ("3" if "-O" in crate.words else "0")
    words = ["-c", f"-O{level}", "-ffunction-sections", "-fdata-sections", "-fno-addrsig", "-Wno-override-module"]
    words += ["-fno-pic" if crate.option("relocation-model") == "static" else "-fPIC", "-mllvm", "-trap-unreachable"]
    words += [f"--target={target}" for target in map(_for_clang, crate.values("--target"))]
    words += [each for value in (crate.option("llvm-args") or "").split() for each in ("-mllvm", value)]
    words += ["-o", str(finished), "-x", "ir", str(bitcode)]
    if bitcode.name.startswith(f"{crate.stem}.") and "-cgu." in bitcode.name and not settings.excludes(crate.source):
        own = dataclasses.replace(settings, whole_program=False, only=())
        status = run_clang([clang], words, folder, own, crate.source, crate.stem)
    else:
        status = driver.run([clang, *words]).returncode
    if status:
        raise ToolchainError(
            f"{crate.source}: {clang} could not compile rustc's IR."
            " It must be at least as new as the LLVM that 'rustc -vV' names"
        )
    return finished


def _for_clang(target: str) -> str:
    """Rust names a RISC-V target by its extensions too, which the IR states for itself."""
    return re.sub(r"^(riscv(?:32|64))[a-z]+", r"\1", target)


def _uses_lto(crate: Crate) -> bool:
    """If so, cargo had its dependencies compiled to bitcode."""
    return crate.option("lto") not in (None, "off", "no", "n", "false") or crate.option("linker-plugin-lto") is not None


def _is_bitcode(path: Path) -> bool:
    return path.suffix == ".o" and archives.first_bytes(path).startswith((b"BC\xc0\xde", b"\xde\xc0\x17\x0b"))


def _without_options(words: list[str], names: Sequence[str]) -> list[str]:
    dropped = {at for at in range(1, len(words)) if words[at - 1] == "-C" and words[at].partition("=")[0] in names}
    return [word for at, word in enumerate(words) if at not in dropped and at + 1 not in dropped]


def _expanded(word: str) -> list[str]:
    """The lines of the file that `@file` names."""
    return os.fsdecode(Path(word[1:]).read_bytes()).splitlines() if word.startswith("@") else [word]
