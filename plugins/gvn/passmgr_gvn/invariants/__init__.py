"""Inductive invariants of loops, and the comparisons that they and the branches above settle."""

from passmgr_gvn.invariants.analysis import Invariants, LoopFacts

__all__ = ["Invariants", "LoopFacts"]
