"""Run a build, and the passes on each C, C++ or Rust module that it compiles.

examples:
  passmgr build -load-pass-plugin=coverage.py -passes=coverage -- make -j8
  passmgr build --pipeline harden.yaml -- cargo build --release
"""

from __future__ import annotations

import argparse
import contextlib
import hashlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from pathlib import Path
from time import perf_counter

from passmgr.cli import build_flags, compilers
from passmgr.cli.compiler_process import STOPPING_SIGNALS
from passmgr.cli.console import Parser, tell, warn
from passmgr.manager.reuse.store import default_folder
from passmgr.toolchain import driver, ledger
from passmgr.toolchain.driver import ToolchainError
from passmgr.toolchain.shortcuts import find_clang

_SECONDS_TO_STOP = 1
_TOOLS_OF_CMAKE = ("llvm-ar", "llvm-ranlib", "clang-scan-deps")


def add_arguments(parser: Parser) -> None:
    parser.usage = "passmgr build [FLAGS] -- COMMAND ..."
    build_flags.add_arguments(parser)


def parse_arguments(parser: Parser, words: Sequence[str]) -> argparse.Namespace:
    """The flags end at `--`, and the command is all that follows."""
    end = words.index("--") if "--" in words else len(words)
    if not words[end + 1 :] and not {"-h", "-help", "--help"} & set(words):
        parser.error("give the build's command after --, as in: passmgr build -passes=default -- make")
    arguments = build_flags.parse(parser, words[:end])
    arguments.flags, arguments.command = words[:end], words[end + 1 :]
    return arguments


def run(arguments: argparse.Namespace) -> int:
    for warning in build_flags.make_manager(arguments).warnings:
        warn(warning)
    named = arguments.clang or os.environ.get(compilers.CLANG)
    clang = find_clang(named)
    if clang is None:
        raise ToolchainError(compilers.NO_CLANG.format(named or "clang"))
    version = driver.check_version(clang, os.fsdecode(driver.run([clang, "--version"], b"", quietly=True).stdout))

    started = perf_counter()
    with tempfile.TemporaryDirectory(prefix="passmgr-build-", ignore_cleanup_errors=True) as folder:
        status = _run_command(arguments.command, _environment(arguments, clang, version, folder))
        entries = list(ledger.read(Path(folder)).values())
    tell(f"passmgr: {ledger.summary(entries, perf_counter() - started, failed=status != 0)}")
    if arguments.report is not None and os.path.isdir(arguments.report):
        ledger.write_index(Path(arguments.report))
        tell(f"  reports: {os.path.join(arguments.report, 'index.html')}")
    return status


def _environment(arguments: argparse.Namespace, clang: str, version: str, ledger_folder: str) -> dict[str, str]:
    folders = [os.path.dirname(os.path.abspath(sys.argv[0])), sysconfig.get_path("scripts"), *os.get_exec_path()]
    found = shutil.which("passmgr-cc", path=os.pathsep.join(folders))
    if found is None:
        raise ToolchainError("cannot find passmgr-cc, which is installed with passmgr")
    folder = os.path.dirname(found)
    # Builds split CC at spaces. And a build may name the compilers itself.
    prefix = "" if " " in folder else os.path.join(folder, "")
    wrapper = os.path.join(folder, "passmgr-rustc")
    variables = {
        "PATH": os.pathsep.join(dict.fromkeys([*os.get_exec_path(), folder, _tools_for_cmake(clang, version)])),
        "CC": f"{prefix}passmgr-cc",
        "CXX": f"{prefix}passmgr-c++",
        "RUSTC_WORKSPACE_WRAPPER": wrapper,
        "CCACHE_DISABLE": "1",  # ccache knows nothing of the passes, and would give objects made by other ones.
        compilers.FLAGS: shlex.join(arguments.flags),
        compilers.HOME: os.getcwd(),
        compilers.LEDGER: ledger_folder,
        compilers.CLANG: clang,
    }
    if arguments.dependencies:
        variables["RUSTC_WRAPPER"] = wrapper
    theirs = [os.environ.get(name, "") for name in ("RUSTC_WORKSPACE_WRAPPER", "RUSTC_WRAPPER") if name in variables]
    if other := next((each for each in theirs if each and each != wrapper), None):
        variables[compilers.OTHER_RUSTC_WRAPPER] = other
    return os.environ | variables


def _tools_for_cmake(clang: str, version: str) -> str:
    """A folder of links to the tools that CMake needs for LTO and C++20, under the names by which it looks for them.

    It takes the `passmgr-` of our compilers for a cross compiler's prefix. It remembers the links, so they must last.
    """
    folder = default_folder().parent.absolute() / "tools" / hashlib.sha256(os.fsencode(clang)).hexdigest()[:8]
    for name in _TOOLS_OF_CMAKE:
        if tool := driver.tool_beside(clang, name) or shutil.which(f"{name}-{version}"):
            with contextlib.suppress(OSError):  # The link is there already, or the build has to do without.
                folder.mkdir(parents=True, exist_ok=True)
                (folder / f"passmgr-{name}-{version}").symlink_to(tool)
    return str(folder)


def _run_command(command: Sequence[str], environment: dict[str, str]) -> int:
    """Wait for the command even if we are told to stop, so that its compilers can clean up."""
    try:
        process = subprocess.Popen(command, env=environment, close_fds=False)
    except OSError as error:
        raise ToolchainError(f"cannot run {command[0]}: {error.strerror}") from None
    received: list[int] = []
    handlers = {each: signal.signal(each, lambda number, _: received.append(number)) for each in STOPPING_SIGNALS}
    try:
        while process.returncode is None:
            was_told = bool(received)
            try:
                process.wait(_SECONDS_TO_STOP)
            except subprocess.TimeoutExpired:
                if was_told:  # Ctrl-C reaches the command by itself, but a signal that is sent to us does not.
                    process.terminate()
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return (
        128 + received[0] if received else process.returncode if process.returncode >= 0 else 128 - process.returncode
    )
