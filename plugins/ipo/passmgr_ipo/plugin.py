"""What this plugin offers to passmgr."""

from passmgr import Deferred, Offer, hookimpl

PASSMGR_API = 1
PASSMGR_KEEPS_NAMES = ()  # All of them yield to users' own.


@hookimpl
def passmgr_passes() -> list[Deferred]:
    """The passes to register."""
    return [
        Deferred("always-inline", "passmgr_ipo.inlining.passes:AlwaysInline"),
        Deferred("elim-avail-extern", "passmgr_ipo.globaldce:EliminateAvailableExternally"),
        Deferred("globaldce", "passmgr_ipo.globaldce:GlobalDCE"),
        Deferred("inline", "passmgr_ipo.inlining.passes:Inline"),
    ]


@hookimpl
def passmgr_analyses() -> list[Deferred]:
    """The analyses to register."""
    return [Deferred("inline-advisor", "passmgr_ipo.inlining.advice:InlineAdvice")]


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
