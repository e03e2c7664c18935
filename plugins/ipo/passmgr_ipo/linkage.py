"""What a global's linkage lets a pass assume."""

from __future__ import annotations

from passmgr.ir import Function, Global

_DISCARDABLE = ("internal", "private", "linkonce", "linkonce_odr", "available_externally")
_INEXACT = ("linkonce_odr", "weak_odr", "available_externally")


def is_discardable(item: Global) -> bool:
    """Whether it may be removed once this module has no use for it."""
    return item.linkage in _DISCARDABLE or item.is_declaration


def has_exact_body(function: Function) -> bool:
    """Whether this very body is what runs, so that callers may rely on facts that are drawn from it.

    The linker may take another module's copy of a `linkonce_odr` function. That has the same source, but may still hold
    a load, a store or a throw that was optimised out of this one.
    """
    if function.is_declaration or function.is_interposable or function.linkage in _INEXACT:
        return False
    return not function.attributes.has("naked")
