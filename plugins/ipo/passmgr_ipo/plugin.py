"""What this plugin offers to passmgr."""

from typing import Any

import passmgr_ipo as ipo
from passmgr import CGSCCPass, ModuleAnalysis, ModulePass, Offer, hookimpl
from passmgr_ipo.inlining.advice import InlineAdvice

PASSMGR_API = 1
PASSMGR_KEEPS_NAMES = ()  # All of them yield to users' own.


@hookimpl
def passmgr_passes() -> list[type[CGSCCPass | ModulePass]]:
    """The passes to register."""
    return [ipo.AlwaysInline, ipo.EliminateAvailableExternally, ipo.GlobalDCE, ipo.Inline]


@hookimpl
def passmgr_analyses() -> list[type[ModuleAnalysis[Any]]]:
    """The analyses to register."""
    return [InlineAdvice]


@hookimpl
def passmgr_default_passes() -> list[Offer]:
    """Their places in `default<O2>` and the other levels. Plain `default` has none of these stages."""
    return [
        Offer("interprocedural", "globaldce", order=10),
        Offer("inline", "inline", levels=("O1", "O2")),
        Offer("inline", "inline<threshold=250>", levels=("O3",)),
        Offer("inline", "inline<threshold=50>", levels=("Os",)),
        Offer("module-optimize", "always-inline,elim-avail-extern,globaldce", order=10),
        Offer("module-cleanup", "globaldce"),
    ]
