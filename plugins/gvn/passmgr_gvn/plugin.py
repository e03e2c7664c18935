"""What this plugin offers to passmgr."""

from passmgr import Deferred, Offer, hookimpl

PASSMGR_API = 1
PASSMGR_KEEPS_NAMES = ("gvn", "invariants")  # Later ones yield to users' own.


@hookimpl
def passmgr_passes() -> list[Deferred]:
    """The passes to register."""
    return [Deferred("gvn", "passmgr_gvn.gvn:GVN")]


@hookimpl
def passmgr_analyses() -> list[Deferred]:
    """The analyses to register."""
    return [
        Deferred("gvn", "passmgr_gvn.numbering:ValueNumbers"),
        Deferred("invariants", "passmgr_gvn.invariants.analysis:Invariants"),
    ]


@hookimpl
def passmgr_default_passes() -> list[Offer]:
    """The place of `gvn` in the default pipelines."""
    return [
        Offer("optimize", "gvn", order=40, levels=("default",)),
        Offer("after-loops", "gvn<no-invariants;rounds=1>", order=40, levels=("O2", "Os")),
        Offer("after-loops", "gvn", order=40, levels=("O3",)),
    ]
