"""Checks the rules of LLVM IR that a pass can break, and names the function and the instruction."""

from __future__ import annotations

from passmgr.ir.function import Function
from passmgr.ir.module import Module
from passmgr.ir.verifier.structure import check_function

__all__ = ["verify"]


def verify(subject: Function | Module) -> None:
    """Raise `VerifyError` at the first broken rule. A function is not checked again until it changes."""
    for function in subject.functions if isinstance(subject, Module) else (subject,):
        if not function.is_declaration and function._verified != (function.revision, function.module._edits):
            check_function(function)
            function._verified = function.revision, function.module._edits
