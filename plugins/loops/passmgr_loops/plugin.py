"""What this plugin offers to passmgr."""

from passmgr import Deferred, Offer, hookimpl

PASSMGR_API = 1
PASSMGR_KEEPS_NAMES = ()  # All of them yield to users' own.


@hookimpl
def passmgr_passes() -> list[Deferred]:
    """The passes to register."""
    return [
        Deferred("indvars", "passmgr_loops.indvars:IndVars"),
        Deferred("lcssa", "passmgr_loops.form:LCSSA"),
        Deferred("licm", "passmgr_loops.licm:LICM"),
        Deferred("loop-deletion", "passmgr_loops.deletion:LoopDeletion"),
        Deferred("loop-idiom", "passmgr_loops.idiom:LoopIdiom"),
        Deferred("loop-rotate", "passmgr_loops.rotate:LoopRotate"),
        Deferred("loop-simplify", "passmgr_loops.form:LoopSimplify"),
        Deferred("loop-unroll", "passmgr_loops.unrolling:LoopUnroll"),
        Deferred("loop-unroll-full", "passmgr_loops.unrolling:LoopUnrollFull"),
        Deferred("simple-loop-unswitch", "passmgr_loops.unswitch:SimpleLoopUnswitch"),
    ]


@hookimpl
def passmgr_analyses() -> list[Deferred]:
    """The analyses to register."""
    return [
        Deferred("loop-effects", "passmgr_loops.effects:LoopEffects"),
        Deferred("loop-recurrences", "passmgr_loops.evolution:LoopRecurrences"),
        Deferred("scalar-evolution", "passmgr_loops.evolution:ScalarEvolution"),
    ]


@hookimpl
def passmgr_default_passes() -> list[Offer]:
    """Their places in `default<O2>` and the other levels. Plain `default` has none of these stages."""
    return [
        Offer("loops", "loop(loop-rotate,licm,simple-loop-unswitch)", order=10, levels=("O1", "O2", "Os")),
        Offer("loops", "loop(loop-rotate,licm,simple-loop-unswitch<nontrivial>)", order=10, levels=("O3",)),
        Offer("late-loop", "loop-idiom,indvars,loop-deletion", order=10),
        Offer("late-loop", "loop-unroll-full", order=90, levels=("O2",)),
        Offer("late-loop", "loop-unroll-full<threshold=300>", order=90, levels=("O3",)),
        Offer("late-loop", "loop-unroll-full<threshold=0>", order=90, levels=("O1", "Os")),
        Offer("function-optimize", "loop(loop-rotate,licm)", order=20, levels=("O3",)),
        Offer("function-optimize", "loop-unroll", order=30, levels=("O2",)),
        Offer("function-optimize", "loop-unroll<threshold=300>", order=30, levels=("O3",)),
        Offer("function-optimize", "loop-unroll<only-when-forced>", order=30, levels=("O1", "Os")),
    ]
