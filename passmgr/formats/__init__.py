"""The ways of storing a module: LLVM's text, LLVM's bitcode, and ami."""

from passmgr.formats.base import Format

__all__ = ["Format"]
