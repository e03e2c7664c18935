"""Predicated global value numbering and loop invariants for passmgr."""

from passmgr_gvn.gvn import GVN
from passmgr_gvn.invariants import Invariants, LoopFacts
from passmgr_gvn.numbering import Congruences, ValueNumbers

__all__ = ["GVN", "Congruences", "Invariants", "LoopFacts", "ValueNumbers"]
