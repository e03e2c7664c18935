"""What this plugin offers to passmgr."""

from passmgr import FunctionPass, Offer, hookimpl
from passmgr_ssa import DSE, SROA, AliasedSSA, Mem2Reg

PASSMGR_KEEPS_NAMES = ("aliased-ssa", "dse", "mem2reg", "sroa")  # Later ones yield to users' own.


@hookimpl
def passmgr_passes() -> list[type[FunctionPass]]:
    return [Mem2Reg, SROA, DSE]


@hookimpl
def passmgr_analyses() -> list[type[AliasedSSA]]:
    return [AliasedSSA]


@hookimpl
def passmgr_default_passes() -> list[Offer]:
    return [Offer("promote", "sroa"), Offer("optimize", "dse", order=55)]
