"""Trip counts and the classic loop passes. See docs/loops.md."""

from typing import TYPE_CHECKING

from passmgr import export_lazily

if TYPE_CHECKING:
    from passmgr_loops.deletion import LoopDeletion
    from passmgr_loops.evolution import ScalarEvolution
    from passmgr_loops.evolution.algebra import Recurrence
    from passmgr_loops.evolution.emission import Emitter
    from passmgr_loops.evolution.result import Evolution
    from passmgr_loops.evolution.trips import Count
    from passmgr_loops.form import LCSSA, LoopSimplify
    from passmgr_loops.idiom import LoopIdiom
    from passmgr_loops.indvars import IndVars
    from passmgr_loops.licm import LICM
    from passmgr_loops.rotate import LoopRotate
    from passmgr_loops.unrolling import LoopUnroll, LoopUnrollFull
    from passmgr_loops.unrolling.copies import peel, unroll, unrolling_obstacle, version
    from passmgr_loops.unswitch import SimpleLoopUnswitch

__all__ = [
    "LCSSA",
    "LICM",
    "Count",
    "Emitter",
    "Evolution",
    "IndVars",
    "LoopDeletion",
    "LoopIdiom",
    "LoopRotate",
    "LoopSimplify",
    "LoopUnroll",
    "LoopUnrollFull",
    "Recurrence",
    "ScalarEvolution",
    "SimpleLoopUnswitch",
    "peel",
    "unroll",
    "unrolling_obstacle",
    "version",
]

export_lazily(
    __name__,
    {
        ".deletion": "LoopDeletion",
        ".evolution": "ScalarEvolution",
        ".evolution.algebra": "Recurrence",
        ".evolution.emission": "Emitter",
        ".evolution.result": "Evolution",
        ".evolution.trips": "Count",
        ".form": "LCSSA LoopSimplify",
        ".idiom": "LoopIdiom",
        ".indvars": "IndVars",
        ".licm": "LICM",
        ".rotate": "LoopRotate",
        ".unrolling": "LoopUnroll LoopUnrollFull",
        ".unrolling.copies": "peel unroll unrolling_obstacle version",
        ".unswitch": "SimpleLoopUnswitch",
    },
)
