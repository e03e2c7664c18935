"""What this plugin offers to passmgr."""

from passmgr import Command, Deferred, Offer, hookimpl

PASSMGR_API = 1
PASSMGR_KEEPS_NAMES = ()  # All of them yield to users' own.


@hookimpl
def passmgr_passes() -> list[Deferred]:
    """The passes to register."""
    return [
        Deferred("always-inline", "passmgr_ipo.inlining.passes:AlwaysInline"),
        Deferred("argpromotion", "passmgr_ipo.argpromotion:ArgPromotion"),
        Deferred("deadargelim", "passmgr_ipo.deadargelim:DeadArgElim"),
        Deferred("elim-avail-extern", "passmgr_ipo.globaldce:EliminateAvailableExternally"),
        Deferred("function-attrs", "passmgr_ipo.attributes.function_attrs:FunctionAttrs"),
        Deferred("globaldce", "passmgr_ipo.globaldce:GlobalDCE"),
        Deferred("globalopt", "passmgr_ipo.globalopt:GlobalOpt"),
        Deferred("inferattrs", "passmgr_ipo.attributes.library:InferAttrs"),
        Deferred("inline", "passmgr_ipo.inlining.passes:Inline"),
        Deferred("internalize", "passmgr_ipo.internalize:Internalize"),
        Deferred("ipsccp", "passmgr_ipo.ipsccp:IPSCCP"),
        Deferred("tailcallelim", "passmgr_ipo.tailcallelim:TailCallElim"),
    ]


@hookimpl
def passmgr_analyses() -> list[Deferred]:
    """The analyses to register."""
    return [
        Deferred("callgraph", "passmgr_ipo.callgraph:FullCallGraph"),
        Deferred("inline-advisor", "passmgr_ipo.inlining.advice:InlineAdvice"),
    ]


@hookimpl
def passmgr_commands() -> list[Command]:
    """The commands to register."""
    return [Command("link", "join modules into one", "passmgr_ipo.link")]


@hookimpl
def passmgr_default_passes() -> list[Offer]:
    """Their places in `default<O2>` and the other levels. Plain `default` has none of these stages."""
    return [
        Offer("pipeline-start", "inferattrs", order=90),
        Offer("interprocedural", "ipsccp,globalopt"),
        # Our alias analysis makes no use of scopes, and their declarations would stand in the way of other passes.
        Offer("inline", "inline<no-noalias-scopes>", levels=("O1", "O2")),
        Offer("inline", "inline<threshold=250;no-noalias-scopes>", levels=("O3",)),
        Offer("inline", "inline<threshold=50;no-noalias-scopes>", levels=("Os",)),
        Offer("inline", "function-attrs<only-recursive>", order=40),
        Offer("loops", "tailcallelim<no-mark-calls>", order=0, levels=("O2", "O3", "Os")),
        Offer("after-inline", "function-attrs"),
        Offer("module-optimize", "always-inline,elim-avail-extern,globalopt,deadargelim", order=10),
        Offer("module-optimize", "argpromotion", order=20, levels=("O3",)),
        # A call that is marked `tail` may never be handed a slot, so the marks come after the passes that move slots.
        Offer("late", "tailcallelim", order=100, levels=("O1", "O2", "O3", "Os")),
        Offer("module-cleanup", "globaldce"),
    ]
