"""Trip counts and the classic loop passes. See docs/loops.md."""

from passmgr_loops.form import LCSSA, LoopSimplify
from passmgr_loops.licm import LICM
from passmgr_loops.rotate import LoopRotate

__all__ = ["LCSSA", "LICM", "LoopRotate", "LoopSimplify"]
