"""Jump threading. `EdgeRanges` and `RangeOracle` are those of `passmgr.analyses`."""

from passmgr.analyses import EdgeRanges, RangeOracle
from passmgr_jumpthread.jump_threading import JumpThreading

__all__ = ["EdgeRanges", "JumpThreading", "RangeOracle"]
