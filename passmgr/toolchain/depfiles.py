"""Makes a build depend on the passes, through the files in which compilers list what they read."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

_END_OF_RULE = re.compile(rb"(?<!\\)\n|\Z")


def add_dependencies(depfile: Path, files: Iterable[Path], *, for_cargo: bool = False) -> None:
    """Add files to the first rule. Each also gets an empty rule, so that make goes on if it is deleted."""
    special = rb"( )" if for_cargo else rb"([ #])"
    names = [re.sub(special, rb"\\\1", os.fsencode(file)) for file in files]
    names = names if for_cargo else [name.replace(b"$", b"$$") for name in names]
    text = depfile.read_bytes()
    end = next(_END_OF_RULE.finditer(text)).start()
    empty_rules = b"".join(b"\n" + name + b":\n" for name in names)
    depfile.write_bytes(b" ".join([text[:end], *names]) + text[end:] + empty_rules)


def add_variable(depfile: Path, name: str) -> None:
    """Tell cargo to rebuild when a variable of the environment changes."""
    value = os.environ.get(name)
    escaped = "" if value is None else "=" + value.replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "\\r")
    with depfile.open("ab") as file:
        file.write(os.fsencode(f"\n# env-dep:{name}{escaped}\n"))
