"""Carries a unit's IR in its object file, in a section that the linker joins to those of the other objects.

The section holds one line for each unit: a mark, and then in base64 the compressed JSON of its source's name, its IR
and the flags that it was compiled with. It is not loaded when the program runs.
"""

from __future__ import annotations

import base64
import json
import re
import zlib
from typing import NamedTuple

from passmgr.ir import Module
from passmgr.manager.files import parse
from passmgr.toolchain.driver import ToolchainError

_MARK = "passmgr-ir-1 "
_LINE = re.compile(re.escape(_MARK.encode()) + rb"([A-Za-z0-9+/=]{16,})\n")


class Carried(NamedTuple):
    """What an object carries of one unit."""

    source: str
    flags: list[str]
    text: str

    def module(self) -> Module:
        return parse(self.text, path=self.source)

    def encode(self) -> bytes:
        return base64.b64encode(zlib.compress(json.dumps(self).encode(), 1))


def carry(module: Module, lines: list[bytes]) -> None:
    """Put encoded units in the object that a module will be compiled to."""
    if any(system in module.triple for system in ("apple", "windows", "wasm")):
        raise ToolchainError(f"--whole-program needs a target with ELF objects, which {module.triple} is not")
    strings = "".join(f'.ascii "{_MARK}{line.decode()}\\n"\n' for line in lines)
    module.assembly += f'.pushsection .passmgr.ir,"R",%progbits\n{strings}.popsection\n'


def carried_lines(data: bytes) -> list[bytes]:
    """The encoded units in an object, an archive or a program."""
    return _LINE.findall(data)


def decode(line: bytes, path: str) -> Carried:
    try:
        return Carried(*json.loads(zlib.decompress(base64.b64decode(line))))
    except (ValueError, TypeError, zlib.error):
        raise ToolchainError(f"the IR that {path} carries is damaged") from None
