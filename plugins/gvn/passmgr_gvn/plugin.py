"""What this plugin offers to passmgr."""

from typing import Any

from passmgr import FunctionAnalysis, Offer, hookimpl
from passmgr_gvn import GVN, Invariants, ValueNumbers

PASSMGR_API = 1


@hookimpl
def passmgr_passes() -> list[type[GVN]]:
    return [GVN]


@hookimpl
def passmgr_analyses() -> list[type[FunctionAnalysis[Any]]]:
    return [ValueNumbers, Invariants]


@hookimpl
def passmgr_default_passes() -> list[Offer]:
    return [Offer("optimize", "gvn", order=40)]
