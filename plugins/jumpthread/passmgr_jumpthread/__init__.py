"""Jump threading. `EdgeRanges` and `RangeOracle` are those of `passmgr.analyses`."""

from typing import TYPE_CHECKING

from passmgr import export_lazily

if TYPE_CHECKING:
    from passmgr.analyses import EdgeRanges, RangeOracle
    from passmgr_jumpthread.jump_threading import JumpThreading

__all__ = ["EdgeRanges", "JumpThreading", "RangeOracle"]

export_lazily(
    __name__,
    {
        "passmgr.analyses": "EdgeRanges RangeOracle",
        ".jump_threading": "JumpThreading",
    },
)
