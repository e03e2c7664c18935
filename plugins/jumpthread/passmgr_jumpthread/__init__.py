"""Jump threading, and the ranges of values on edges."""

from passmgr_jumpthread.jump_threading import JumpThreading
from passmgr_jumpthread.ranges import EdgeRanges, RangeOracle

__all__ = ["EdgeRanges", "JumpThreading", "RangeOracle"]
