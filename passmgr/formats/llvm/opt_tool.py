"""Find and run LLVM's own `opt`: the one that `PASSMGR_OPT` names, or else the newest on the PATH."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from passmgr.errors import Error

OLDEST_VERSION = 15
_VERSION_TIMEOUT = 30
_SHOWN_LINES = 12
_OPT_NAME = re.compile(r"opt(?:-?(\d+)(?:\.\d+)*)?(?:\.exe)?", re.IGNORECASE)
_ADVICE = f"install LLVM {OLDEST_VERSION} or later, or set PASSMGR_OPT to its opt"


class Opt(NamedTuple):
    """An installed `opt`, with LLVM's major version."""

    path: str
    version: int


class Said(NamedTuple):
    """What `opt` wrote beside the module."""

    stdout: bytes
    stderr: bytes


def run_opt(arguments: Sequence[str], data: bytes, *, purpose: str) -> bytes:
    """Pipe `data` through `opt` and return its output. `purpose` completes "cannot ..." in a message."""
    return _run([*arguments, "-o", "-"], data, purpose).stdout


def run_opt_passes(passes: str, text: bytes) -> tuple[bytes, Said]:
    """The text that LLVM's `passes` make of `text`, and what they print. Some print to standard output."""
    purpose = f"run llvm<{passes}>"
    try:
        with tempfile.TemporaryDirectory(prefix="passmgr-") as folder:
            output = Path(folder, "module.ll")
            said = _run(["-S", f"-passes={passes}", "-o", str(output)], text, purpose)
            return output.read_bytes(), said
    except OSError as error:
        raise Error(f"cannot {purpose}: {error}") from None


def _run(arguments: Sequence[str], data: bytes, purpose: str) -> Said:
    opt = find_opt(purpose)
    try:
        done = subprocess.run([opt.path, *arguments, "-"], input=data, capture_output=True, check=False)
    except OSError as error:
        raise Error(f"cannot {purpose}: {opt.path}: {error.strerror}") from None
    if done.returncode:
        said = "\n".join(done.stderr.decode(errors="replace").strip().splitlines()[:_SHOWN_LINES])
        raise Error(f"cannot {purpose}: {opt.path} (LLVM {opt.version}) exited with status {done.returncode}\n{said}")
    return Said(done.stdout, done.stderr)


def find_opt(purpose: str) -> Opt:
    """Return the `opt` to use, or raise an `Error` that says why none will do."""
    if chosen := os.environ.get("PASSMGR_OPT"):
        path = shutil.which(chosen)
        if path is None:
            raise Error(f"cannot {purpose}: PASSMGR_OPT is {chosen!r}, which is not a program")
        opt = Opt(path, _version(path))
        if not opt.version:
            raise Error(f"cannot {purpose}: PASSMGR_OPT is {chosen!r}, which does not report an LLVM version")
    else:
        opt = _newest_on_path()
        if not opt.version:
            raise Error(f"cannot {purpose}: LLVM's opt is not on the PATH; {_ADVICE}")
    if opt.version < OLDEST_VERSION:
        raise Error(f"cannot {purpose}: {opt.path} is from LLVM {opt.version}, which is too old; {_ADVICE}")
    return opt


def _newest_on_path() -> Opt:
    newest = Opt("", 0)
    for folder in os.get_exec_path():
        try:
            names = sorted(os.listdir(folder))
        except OSError:
            continue
        for match in filter(None, map(_OPT_NAME.fullmatch, names)):
            path = os.path.join(folder, match[0])
            if os.path.isfile(path) and os.access(path, os.X_OK):
                version = int(match[1]) if match[1] else _version(path)
                if version > newest.version:
                    newest = Opt(path, version)
    return newest


def _version(path: str) -> int:
    """The major version that the program reports, or 0."""
    return _ask_version(path, os.stat(path).st_mtime_ns)


@lru_cache(maxsize=32)
def _ask_version(path: str, modified: int) -> int:
    """`modified` is only a key of the cache, so that a replaced program is asked again."""
    try:
        done = subprocess.run(
            [path, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=_VERSION_TIMEOUT, check=False
        )
    except (OSError, subprocess.TimeoutExpired):
        return 0
    match = re.search(rb"LLVM version (\d+)", done.stdout)
    return int(match[1]) if match else 0
