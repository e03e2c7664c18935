"""ami, the toy language of A-Mini. The reader and the writer are imported on first use."""

from __future__ import annotations

from typing import TYPE_CHECKING

from passmgr.formats.ami import intrinsics  # noqa: F401  LLVM text can call them too, so they are registered at once.
from passmgr.formats.base import Format

if TYPE_CHECKING:
    from passmgr.ir import Module

__all__ = ["AmiFormat"]


class AmiFormat(Format):
    """Programs in ami, the language of A-Mini."""

    name = "ami"
    suffixes = (".ami",)

    def read(self, data: bytes, path: str) -> Module:
        from passmgr.formats.ami.loader import load
        from passmgr.formats.ami.lowering import lower
        from passmgr.formats.llvm.bodies import collector_paused

        with collector_paused():
            return lower(load(data, path))

    def write(self, module: Module) -> bytes:
        from passmgr.formats.ami.writer import write_module
        from passmgr.formats.llvm.bodies import collector_paused

        with collector_paused():
            return write_module(module).encode()
