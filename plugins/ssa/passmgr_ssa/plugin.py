"""What this plugin offers to passmgr."""

from passmgr import Deferred, Offer, hookimpl

PASSMGR_KEEPS_NAMES = ("aliased-ssa", "dse", "mem2reg", "sroa")  # Later ones yield to users' own.


@hookimpl
def passmgr_passes() -> list[Deferred]:
    """The passes to register."""
    return [
        Deferred("mem2reg", "passmgr_ssa.mem2reg:Mem2Reg"),
        Deferred("sroa", "passmgr_ssa.sroa:SROA"),
        Deferred("memcpyopt", "passmgr_ssa.memcpyopt:MemCpyOpt"),
        Deferred("dse", "passmgr_ssa.dse:DSE"),
    ]


@hookimpl
def passmgr_analyses() -> list[Deferred]:
    """The analyses to register."""
    return [Deferred("aliased-ssa", "passmgr_ssa.aliased:AliasedSSA")]


@hookimpl
def passmgr_default_passes() -> list[Offer]:
    return [
        Offer("promote", "sroa"),
        Offer("optimize", "dse", order=55, levels=("default",)),
        Offer("after-loops", "sroa", order=20),
        Offer("after-loops", "memcpyopt", order=68),
        Offer("after-loops", "dse", order=70),
    ]
