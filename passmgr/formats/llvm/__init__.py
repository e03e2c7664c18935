"""LLVM's text and bitcode. The reader is imported on first use, so listing the formats costs nothing."""

from __future__ import annotations

from typing import TYPE_CHECKING

from passmgr.formats.base import Format

if TYPE_CHECKING:
    from passmgr.ir import Module

__all__ = ["BitcodeFormat", "LLVMFormat"]

_BITCODE_MAGIC = b"BC\xc0\xde", b"\xde\xc0\x17\x0b"  # Bare, and in the wrapper that Apple's targets use.


class LLVMFormat(Format):
    """The text of LLVM 15 to 22. Given bitcode, under whatever name, it reads that too."""

    name = "llvm"
    suffixes = (".ll",)

    def read(self, data: bytes, path: str) -> Module:
        if data.startswith(_BITCODE_MAGIC):
            return BitcodeFormat().read(data, path)

        from passmgr.formats.llvm.reader import read_module

        return read_module(data, path)

    def write(self, module: Module) -> bytes:
        text = str(module)
        if "@ami." in text:
            from passmgr.formats.ami.runtime import with_runtime

            text = with_runtime(module, text)
        return text.encode("utf-8", "surrogateescape")


class BitcodeFormat(Format):
    """LLVM's bitcode, read and written by an installed `opt`."""

    name = "bitcode"
    suffixes = (".bc",)

    def read(self, data: bytes, path: str) -> Module:
        from passmgr.formats.llvm.opt_tool import run_opt

        return LLVMFormat().read(run_opt(["-S"], data, purpose=f"read {path}"), f"{path} (as text)")

    def write(self, module: Module) -> bytes:
        from passmgr.formats.llvm.opt_tool import run_opt

        return run_opt([], LLVMFormat().write(module), purpose="write bitcode")
