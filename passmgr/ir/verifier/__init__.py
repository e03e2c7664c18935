"""Checks the rules of LLVM IR that a pass can break, and names the place. docs/verifier.md lists them."""

from __future__ import annotations

from contextlib import suppress

from passmgr.errors import Error
from passmgr.ir.functions.function import Function
from passmgr.ir.modules.module import Module
from passmgr.ir.verifier.findings import Memo
from passmgr.ir.verifier.structure import check_body
from passmgr.ir.verifier.symbols import check_outside_bodies

__all__ = ["verify"]


def verify(subject: Function | Module) -> None:
    """Raise `VerifyError` at the first broken rule. What has passed is not checked again until it changes."""
    if isinstance(subject, Module):
        verify_outside_bodies(subject)
    for function in subject.functions if isinstance(subject, Module) else (subject,):
        if not function.is_declaration and not function._body.is_verified:
            check_body(function, _memo_of(function.module))
            function._body.mark_verified()


def verify_outside_bodies(module: Module) -> None:
    """Check the globals, the functions' headers and the module's own metadata."""
    memo = _memo_of(module)
    if memo.revision != module.revision:
        check_outside_bodies(module, memo)
        memo.revision = module.revision


def _memo_of(module: Module) -> Memo:
    memo: Memo | None = module._verifier_memo
    if memo is None:
        memo = module._verifier_memo = Memo(module, _audit)
    elif memo.edits != (module._structural_edits, module._renames):
        memo.forget()
    return memo


def _audit(module: Module) -> None:
    """Meet every flaw that can be excused, whatever else is wrong."""
    with suppress(Error):
        verify_outside_bodies(module)
    for function in module.definitions:
        with suppress(Error):
            verify(function)
