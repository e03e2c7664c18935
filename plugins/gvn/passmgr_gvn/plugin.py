"""What this plugin offers to passmgr."""

from typing import Any

from passmgr import FunctionAnalysis, Offer, hookimpl
from passmgr_gvn import GVN, Invariants, ValueNumbers

PASSMGR_API = 1
PASSMGR_KEEPS_NAMES = ("gvn", "invariants")  # Later ones yield to users' own.


@hookimpl
def passmgr_passes() -> list[type[GVN]]:
    """The passes to register."""
    return [GVN]


@hookimpl
def passmgr_analyses() -> list[type[FunctionAnalysis[Any]]]:
    """The analyses to register."""
    return [ValueNumbers, Invariants]


@hookimpl
def passmgr_default_passes() -> list[Offer]:
    """The place of `gvn` in the `default` pipeline."""
    return [Offer("optimize", "gvn", order=40)]
