"""What this plugin offers to passmgr."""

from typing import Any

import passmgr_loops as loops
from passmgr import FunctionAnalysis, FunctionPass, LoopPass, Offer, hookimpl
from passmgr_loops.effects import LoopEffects

PASSMGR_API = 1
PASSMGR_KEEPS_NAMES = ()  # All of them yield to users' own.


@hookimpl
def passmgr_passes() -> list[type[LoopPass | FunctionPass]]:
    """The passes to register."""
    return [loops.LCSSA, loops.LICM, loops.LoopRotate, loops.LoopSimplify]


@hookimpl
def passmgr_analyses() -> list[type[FunctionAnalysis[Any]]]:
    """The analyses to register."""
    return [LoopEffects]


@hookimpl
def passmgr_default_passes() -> list[Offer]:
    """Their places in `default<O2>` and the other levels. Plain `default` has none of these stages."""
    return [Offer("loops", "loop(loop-rotate,licm)", order=10)]
